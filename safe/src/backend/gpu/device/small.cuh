// Matrices that one thread holds in its registers, and how a warp moves them from and to global memory.
#pragma once
#include "async_copy.cuh"
#include "status.cuh"

extern __shared__ __align__(16) char shared_memory[];

// A matrix in one thread's registers. Every index must be known once the loops are unrolled.
template <class T, int ROWS, int COLS> struct Small {
    T values[ROWS * COLS];

    INLINE T& operator()(int row, int col) { return values[col * ROWS + row]; }
    INLINE const T& operator()(int row, int col) const { return values[col * ROWS + row]; }
};

template <int ROWS, int COLS> INLINE bool are_all_finite(const Small<Scalar, ROWS, COLS>& a) {
    Real taint = 0;
    UNROLL for (int at = 0; at < ROWS * COLS; at++) taint = tainted(taint, a.values[at]);
    return taint == 0;
}

template <int ROWS, int COLS> INLINE Code conclude(Small<Scalar, ROWS, COLS>& result, Code code) {
    UNROLL for (int at = 0; at < ROWS * COLS; at++) result.values[at] =
        code == Code::Ok ? result.values[at] : not_a_number();
    return code;
}

// The 32 problems of a warp in which each lane has its own, and the warp's part of shared memory.
struct Warp {
    u64 first;
    // The problems that exist, which is 0 if the whole warp is past the end of the batch.
    int count;
    int lane;
    char* memory;

    INLINE Warp(u64 batch, int bytes, u64 thread = thread_index())
        : lane(threadIdx.x % 32), memory(shared_memory + threadIdx.x / 32 * bytes) {
        first = thread - lane;
        count = first < batch ? min(batch - first, u64(32)) : 0;
    }
};

// One of the widest pieces, up to 16 bytes, into which SIZE elements divide.
template <class T, int SIZE> struct PieceOf {
    static constexpr int WHOLE_BYTES = SIZE * sizeof(T);
    static constexpr int BYTES = WHOLE_BYTES % 16 == 0 ? 16 : WHOLE_BYTES & -WHOLE_BYTES;
    static constexpr int ELEMENTS = BYTES / sizeof(T);

    alignas(BYTES) T values[ELEMENTS];
};

// Reads a matrix from memory that is aligned for its pieces.
template <class T, int ROWS, int COLS> INLINE Small<T, ROWS, COLS> read_pieces(const char* memory) {
    typedef PieceOf<T, ROWS * COLS> Piece;
    Small<T, ROWS, COLS> matrix;
    UNROLL for (int at = 0; at < ROWS * COLS; at += Piece::ELEMENTS) {
        Piece piece = reinterpret_cast<const Piece*>(memory)[at / Piece::ELEMENTS];
        UNROLL for (int within = 0; within < Piece::ELEMENTS; within++) {
            matrix.values[at + within] = piece.values[within];
        }
    }
    return matrix;
}

template <class T, int ROWS, int COLS>
INLINE void write_pieces(char* memory, const Small<T, ROWS, COLS>& matrix) {
    typedef PieceOf<T, ROWS * COLS> Piece;
    UNROLL for (int at = 0; at < ROWS * COLS; at += Piece::ELEMENTS) {
        Piece piece;
        UNROLL for (int within = 0; within < Piece::ELEMENTS; within++) {
            piece.values[within] = matrix.values[at + within];
        }
        reinterpret_cast<Piece*>(memory)[at / Piece::ELEMENTS] = piece;
    }
}

// The matrices of one operand for a warp, on their way between global memory and the lanes' registers. In
// global memory they are one contiguous run, which the lanes move together.
template <class T, int ROWS, int COLS> class Staged {
    static constexpr int SIZE = ROWS * COLS;
    static constexpr int BYTES = SIZE * sizeof(T);
    // A lane moves its own matrix in the widest pieces that divide it. With an odd number of pieces from one
    // matrix to the next, there are no bank conflicts.
    static constexpr int PITCH = BYTES % 32 == 0 ? BYTES + 16 : BYTES;
    static constexpr int WORDS = 32 * BYTES / 16;

    const Warp& warp;
    char* memory;

    // Where byte `offset` of the run lies in shared memory.
    INLINE char* address_of(int offset) const { return memory + offset + offset / BYTES * (PITCH - BYTES); }

    INLINE char* own_memory() const { return memory + min(warp.lane, warp.count - 1) * PITCH; }

    // A partly filled warp, or a run that is not aligned to 16 bytes, moves one element at a time.
    INLINE bool moves_words(const T* run) const {
        return warp.count == 32 && reinterpret_cast<u64>(run) % 16 == 0;
    }

public:
    INLINE Staged(const Warp& warp, int offset) : warp(warp), memory(warp.memory + offset) {}

    INLINE void start_fetching(const T* matrices) const {
        const T* run = matrices + warp.first * SIZE;
        if (moves_words(run)) {
            UNROLL for (int first = 0; first < WORDS; first += 32) {
                int word = first + warp.lane;
                if (word < WORDS)
                    fetch(reinterpret_cast<uint4*>(address_of(16 * word)),
                          reinterpret_cast<const uint4*>(run) + word);
            }
        } else {
            NO_UNROLL for (int at = warp.lane; at < warp.count * SIZE; at += 32) {
                fetch(reinterpret_cast<T*>(address_of(at * sizeof(T))), run + at);
            }
        }
    }

    INLINE Small<T, ROWS, COLS> take_own() const { return read_pieces<T, ROWS, COLS>(own_memory()); }

    INLINE void put_own(const Small<T, ROWS, COLS>& own) const {
        if (warp.lane < warp.count) write_pieces(own_memory(), own);
    }

    INLINE void store(T* matrices) const {
        T* run = matrices + warp.first * SIZE;
        if (moves_words(run)) {
            UNROLL for (int first = 0; first < WORDS; first += 32) {
                int word = first + warp.lane;
                if (word < WORDS)
                    reinterpret_cast<uint4*>(run)[word] = *reinterpret_cast<uint4*>(address_of(16 * word));
            }
        } else {
            NO_UNROLL for (int at = warp.lane; at < warp.count * SIZE; at += 32) {
                run[at] = *reinterpret_cast<T*>(address_of(at * sizeof(T)));
            }
        }
    }
};
