// For the generated kernels in which a group of threads keeps each problem's matrices in shared memory. All
// threads make each call, and none of these functions has a barrier.
#pragma once
#include "problem.cuh"

// Part of a warp, a warp, or the whole block.
template <int GROUP_SIZE> INLINE Group group_of(const Problem<GROUP_SIZE>&) {
    if (GROUP_SIZE <= 32) return {Lanes::in_step(GROUP_SIZE), 0, 1};
    return {Lanes::in_step(32), int(threadIdx.x / 32), GROUP_SIZE / 32};
}

INLINE void prefetch(const void* global) { asm volatile("prefetch.global.L1 [%0];" : : "l"(global)); }

template <class T, int ROWS, int COLS> struct Shared {
    // An odd pitch spreads the elements of a row over the banks.
    static constexpr int PITCH = ROWS | 1;
    T* start;

    INLINE explicit Shared(char* memory) : start(reinterpret_cast<T*>(memory)) {}

    INLINE T& operator()(int row, int col) const { return start[col * PITCH + row]; }

    template <int GROUP_SIZE>
    INLINE void start_fetching(const Problem<GROUP_SIZE>& problem, const T* matrix) const {
        UNROLL_BY(4) for (u32 at = problem.thread; at < ROWS * COLS; at += GROUP_SIZE) {
            fetch(&(*this)(at % ROWS, at / ROWS), matrix + at);
        }
    }
};
