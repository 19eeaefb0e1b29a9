// Copies short segments of global memory into shared memory, where threads can read them in any order.
#pragma once
#include "division.cuh"

// The threads of a block, and the most elements that it copies, as in segments.rs.
constexpr int THREADS = 256;
constexpr int MOST_COPIED = THREADS * 64 / sizeof(Scalar);

struct Segments {
    const Scalar* first;
    // The elements of all segments together, and of each one.
    u32 elements;
    u32 len;
    // The elements from one segment to the next in global memory.
    u64 stride;

    // The same in shared memory. An odd pitch puts the starts of neighbouring segments on different banks.
    INLINE u32 pitch() const { return len | 1; }

    // All threads of the block call this, and need a barrier after it.
    INLINE void copy_to(Scalar* target) const {
        constexpr int PASSES = MOST_COPIED / THREADS;
        SmallDivisor by_len(len);
        Scalar values[PASSES];
        UNROLL for (int pass = 0; pass < PASSES; pass++) {
            u32 at = pass * THREADS + threadIdx.x;
            values[pass] = at < elements ? first[at + by_len.quotient(at) * (stride - len)] : scalar(0);
        }
        UNROLL for (int pass = 0; pass < PASSES; pass++) {
            u32 at = pass * THREADS + threadIdx.x;
            if (at < elements) target[at + by_len.quotient(at) * (pitch() - len)] = values[pass];
        }
    }
};
