// Choosing pivots, and following the swaps that they cause.
#pragma once
#include "scalar.cuh"

// A candidate's `abs1` as an integer that sorts the same way, with NaN highest. The top bit is set, so that
// NO_CANDIDATE is below every candidate.
#if DOUBLE
typedef u64 PivotKey;
INLINE PivotKey key_of_abs1(Real size) { return __double_as_longlong(size) | 1ull << 63; }
INLINE u32 leading_word(PivotKey key) { return key >> 32; }
#else
typedef u32 PivotKey;
INLINE PivotKey key_of_abs1(Real size) { return __float_as_uint(size) | 1u << 31; }
INLINE u32 leading_word(PivotKey key) { return key; }
#endif
constexpr PivotKey NO_CANDIDATE = 0;

// The best pivot among one thread's own rows. The first of equals wins.
struct Candidate {
    bool exists = false;
    Scalar value = scalar(1);
    u32 row = 0;

    INLINE void consider(bool is_eligible, Scalar entry, u32 entry_row) {
        bool is_better = is_eligible & (!exists | (abs1(entry) > abs1(value)));
        value = is_better ? entry : value;
        row = is_better ? entry_row : row;
        exists |= is_eligible;
    }

    INLINE PivotKey key() const { return exists ? key_of_abs1(abs1(value)) : NO_CANDIDATE; }
};

// Whether one instruction finds the maximum over GROUP lanes.
template <int GROUP> constexpr bool REDUCES_IN_HARDWARE = GROUP == 32 && __CUDA_ARCH__ >= 800;

// The maximum over each GROUP neighbouring lanes. The whole warp calls this.
template <int GROUP> INLINE u32 greatest(u32 word) {
    if constexpr (REDUCES_IN_HARDWARE<GROUP>) {
#if __CUDA_ARCH__ >= 800
        word = __reduce_max_sync(WHOLE_WARP, word);
#endif
    } else {
        UNROLL for (int distance = 1; distance < GROUP; distance *= 2) {
            word = max(word, __shfl_xor_sync(WHOLE_WARP, word, distance));
        }
    }
    return word;
}

// Finds the index, below COUNT, of the greatest key among each GROUP neighbouring lanes. The lowest index
// wins among equal keys. All lanes of the warp take part.
//
// The comparison is exact, since anything less would let the entries of a matrix with near-ties double at
// every step. Where an exact comparison is slow, each lane first packs its key's leading bits and its index
// into one word. The maximum of those words decides, unless another key has the same leading bits.
template <int GROUP, int COUNT> class PivotSearch {
    static_assert(COUNT <= 256, "the index has eight bits");
    static constexpr u32 INDEX_MASK = COUNT <= 8 ? 7 : COUNT <= 32 ? 31 : COUNT <= 128 ? 127 : 255;
    PivotKey key;
    u32 index;

public:
    // The winner, unless `is_tied`.
    u32 favourite;
    // Whether the leading bits left a tie. All lanes of the warp agree on this.
    bool is_tied = false;

    INLINE PivotSearch(PivotKey key, u32 index) : key(key), index(index) {
        if constexpr (GROUP == 1 || (REDUCES_IN_HARDWARE<GROUP> && !DOUBLE)) {
            favourite = compare_in_full();
        } else {
            u32 leading = leading_word(key) & ~INDEX_MASK;
            u32 word = leading | (index ^ INDEX_MASK);
            u32 best = greatest<GROUP>(word);
            favourite = ~best & INDEX_MASK;
            if constexpr (REDUCES_IN_HARDWARE<GROUP>) {
                // This finds the highest index with those leading bits, and runs beside the first reduction.
                u32 last = greatest<GROUP>(leading | index);
                is_tied = (best ^ last) != INDEX_MASK && best > INDEX_MASK;
            } else {
                // Two words with the same leading bits differ by 1 to INDEX_MASK.
                is_tied = __any_sync(WHOLE_WARP, (word ^ best) - 1 < INDEX_MASK);
            }
        }
    }

    INLINE u32 winner() const { return __builtin_expect(is_tied, 0) ? compare_in_full() : favourite; }

    INLINE u32 compare_in_full() const {
        if (GROUP == 1) return index;
        bool is_greatest = leading_word(key) == greatest<GROUP>(leading_word(key));
        if constexpr (DOUBLE) {
            u32 trailing = is_greatest ? u32(key) : 0;
            is_greatest &= trailing == greatest<GROUP>(trailing);
        }
        return ~greatest<GROUP>(is_greatest ? ~index : 0) & INDEX_MASK;
    }
};

// Where the row that ends at `position` was before the swaps of steps `first` to `first + count`.
// `pivots` starts at step `first`, and counts rows from 1.
INLINE int origin_of(int position, const int* pivots, int first, int count) {
    UNROLL_BY(4) for (int step = count - 1; step >= 0; step--) {
        int other = pivots[step] - 1;
        position = position == first + step ? other : position == other ? first + step : position;
    }
    return position;
}
