// For the generated kernels that keep each problem's small matrices in registers.
#pragma once
#include "problem.cuh"

template <Op LEFT, Op RIGHT, int ROWS, int COLS, int TERMS, class A, class B>
INLINE auto product(const A& a, const B& b) {
    typedef decltype(entry<LEFT>(a, 0, 0)) T;
    Small<T, ROWS, COLS> c;
    UNROLL for (int col = 0; col < COLS; col++) {
        UNROLL for (int row = 0; row < ROWS; row++) {
            T sum = entry<LEFT>(a, row, 0) * entry<RIGHT>(b, 0, col);
            UNROLL for (int term = 1; term < TERMS; term++) sum =
                plus_product(sum, entry<LEFT>(a, row, term), entry<RIGHT>(b, term, col));
            c(row, col) = sum;
        }
    }
    return c;
}

// The 32 problems of a warp in which each lane has its own, and the warp's part of shared memory.
struct Warp {
    u64 first;
    // It is not positive if the whole warp is past the end of the batch.
    int count;
    int lane;
    char* memory;

    INLINE Warp(u64 batch, int bytes)
        : lane(threadIdx.x % 32), memory(shared_memory + threadIdx.x / 32 * bytes) {
        first = thread_index() - lane;
        count = first < batch ? min(batch - first, u64(32)) : 0;
    }
};

// The matrices of one operand for a warp, on their way between global memory and the lanes' registers. In
// global memory they are one contiguous run, which the lanes move together.
template <class T, int ROWS, int COLS> class Staged {
    static constexpr int SIZE = ROWS * COLS;
    static constexpr int BYTES = SIZE * sizeof(T);
    // A lane moves its own matrix in the widest pieces that divide it. With an odd number of pieces from one
    // matrix to the next, the lanes meet in no bank.
    static constexpr int PIECE_BYTES = BYTES % 16 == 0 ? 16 : BYTES & -BYTES;
    static constexpr int PITCH = BYTES % 32 == 0 ? BYTES + 16 : BYTES;
    static constexpr int WORDS = 32 * BYTES / 16;

    struct alignas(PIECE_BYTES) Piece {
        T values[PIECE_BYTES / sizeof(T)];
    };

    const Warp& warp;
    char* memory;

    // Where byte `offset` of the run lies in shared memory.
    INLINE char* place_of(int offset) const { return memory + offset + offset / BYTES * (PITCH - BYTES); }

    INLINE Piece* own_pieces() const {
        return reinterpret_cast<Piece*>(memory + min(warp.lane, warp.count - 1) * PITCH);
    }

    // The last warp, and matrices that start within a word, move one element at a time.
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
                    fetch(reinterpret_cast<uint4*>(place_of(16 * word)),
                          reinterpret_cast<const uint4*>(run) + word);
            }
        } else {
            NO_UNROLL for (int at = warp.lane; at < warp.count * SIZE; at += 32) {
                fetch(reinterpret_cast<T*>(place_of(at * sizeof(T))), run + at);
            }
        }
    }

    INLINE Small<T, ROWS, COLS> take_own() const {
        constexpr int IN_PIECE = PIECE_BYTES / sizeof(T);
        Small<T, ROWS, COLS> own;
        UNROLL for (int at = 0; at < SIZE; at += IN_PIECE) {
            Piece piece = own_pieces()[at / IN_PIECE];
            UNROLL for (int within = 0; within < IN_PIECE; within++) own.values[at + within] =
                piece.values[within];
        }
        return own;
    }

    INLINE void put_own(const Small<T, ROWS, COLS>& own) const {
        constexpr int IN_PIECE = PIECE_BYTES / sizeof(T);
        if (warp.lane >= warp.count) return;
        UNROLL for (int at = 0; at < SIZE; at += IN_PIECE) {
            Piece piece;
            UNROLL for (int within = 0; within < IN_PIECE; within++) piece.values[within] =
                own.values[at + within];
            own_pieces()[at / IN_PIECE] = piece;
        }
    }

    INLINE void store(T* matrices) const {
        T* run = matrices + warp.first * SIZE;
        if (moves_words(run)) {
            UNROLL for (int first = 0; first < WORDS; first += 32) {
                int word = first + warp.lane;
                if (word < WORDS)
                    reinterpret_cast<uint4*>(run)[word] = *reinterpret_cast<uint4*>(place_of(16 * word));
            }
        } else {
            NO_UNROLL for (int at = warp.lane; at < warp.count * SIZE; at += 32) {
                run[at] = *reinterpret_cast<T*>(place_of(at * sizeof(T)));
            }
        }
    }
};
