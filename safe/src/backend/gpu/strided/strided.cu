// Copies of blocks, broadcasts and selected slices. They move words of 1, 4, 8 or 16 bytes, with a kernel for
// each size. A block takes THREADS × TURNS neighbouring words of the shape, and a thread reads all of its own
// before it writes any.
//
// There are no compile-time parameters, and the PTX is committed. The arguments are defined in mod.rs.
#include "arguments.cuh"
#include "coordinates.cuh"

constexpr int THREADS = 256;
template <class Word> constexpr int TURNS = sizeof(Word) <= 4 ? 8 : 32 / sizeof(Word);

template <class Word> INLINE Word word_of(const ScalarSlot& slot) {
    Word word;
    memcpy(&word, &slot, sizeof(Word));
    return word;
}

// Where one word comes from, if it is read, and where it goes, if it is written.
template <class Index> struct Move {
    Index to;
    Index from;
    bool reads;
    bool writes;
};

// `move_of` gives the move for each position of the shape. A word that is written but not read is `missing`.
template <class Word, class Index, class MoveOf>
INLINE void move_words(void* out, const void* source, const Extents& extents, Word missing, MoveOf move_of) {
    Index first = Index(blockIdx.x) * THREADS * TURNS<Word> + threadIdx.x;
    Move<Index> moves[TURNS<Word>];
    Word words[TURNS<Word>];
    UNROLL for (int turn = 0; turn < TURNS<Word>; turn++) {
        Index at = first + turn * THREADS;
        bool is_inside = at < Index(extents.count);
        moves[turn] = move_of(Coordinates<Index>(is_inside ? at : 0, extents));
        moves[turn].reads &= is_inside;
        moves[turn].writes &= is_inside;
        words[turn] = missing;
    }
    UNROLL for (int turn = 0; turn < TURNS<Word>; turn++) {
        if (moves[turn].reads) words[turn] = static_cast<const Word*>(source)[moves[turn].from];
    }
    UNROLL for (int turn = 0; turn < TURNS<Word>; turn++) {
        if (moves[turn].writes) static_cast<Word*>(out)[moves[turn].to] = words[turn];
    }
}

template <class Word, class Index> INLINE void copy(const CopyArguments& arguments) {
    move_words<Word, Index>(arguments.out, arguments.source, arguments.extents, Word(),
                            [&](Coordinates<Index> coordinates) {
                                return Move<Index>{coordinates.offset(arguments.to),
                                                   coordinates.offset(arguments.from), true, true};
                            });
}

template <class Word, class Index> INLINE void fill(const FillArguments& arguments) {
    Word word = word_of<Word>(arguments.value);
    Index first = Index(blockIdx.x) * THREADS * TURNS<Word> + threadIdx.x;
    UNROLL for (int turn = 0; turn < TURNS<Word>; turn++) {
        Index at = first + turn * THREADS;
        if (at >= Index(arguments.extents.count)) return;
        static_cast<Word*>(arguments.out)[Coordinates<Index>(at, arguments.extents).offset(arguments.to)] =
            word;
    }
}

// The positions are those of the selected slices: a slice is a column, and a group of them is a matrix.
template <class Word, class Index> INLINE void select(const SelectionArguments& arguments) {
    Index width = arguments.extents.rows.value;
    Index count = arguments.extents.cols.value;
    Word missing = word_of<Word>(arguments.missing);
    move_words<Word, Index>(
        arguments.out, arguments.source, arguments.extents, missing, [&](Coordinates<Index> coordinates) {
            u32 index = arguments.indices[coordinates.col];
            bool is_in_range = index < arguments.extent;
            Index in_whole = (coordinates.matrix * Index(arguments.extent) + index) * width + coordinates.row;
            Index in_slices = (coordinates.matrix * count + coordinates.col) * width + coordinates.row;
            if (!arguments.scatters) return Move<Index>{in_slices, in_whole, is_in_range, true};
            bool counts = is_in_range && arguments.last_positions[index] == coordinates.col;
            return Move<Index>{in_whole, in_slices, counts, counts};
        });
}

#define DEFINE_KERNEL(name, Arguments, bytes, Word)                                                          \
    KERNEL void __launch_bounds__(THREADS) name##_##bytes(Arguments arguments) {                             \
        name<Word, u32>(arguments);                                                                          \
    }                                                                                                        \
    KERNEL void __launch_bounds__(THREADS) wide_##name##_##bytes(Arguments arguments) {                      \
        name<Word, u64>(arguments);                                                                          \
    }

#define DEFINE_KERNELS(bytes, Word)                                                                          \
    DEFINE_KERNEL(copy, CopyArguments, bytes, Word)                                                          \
    DEFINE_KERNEL(fill, FillArguments, bytes, Word)                                                          \
    DEFINE_KERNEL(select, SelectionArguments, bytes, Word)

DEFINE_KERNELS(1, u8)
DEFINE_KERNELS(4, u32)
DEFINE_KERNELS(8, u64)
DEFINE_KERNELS(16, uint4)
