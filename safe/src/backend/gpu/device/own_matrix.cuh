// Moves the matrix of each lane between global memory and its registers, one operand at a time. All operands
// pass through the start of the warp's shared memory, and the whole warp makes each call.
#pragma once
#include "small.cuh"

// A lane after the end of the batch gets the last matrix.
template <int ROWS, int COLS, class T>
INLINE Small<T, ROWS, COLS> load_own(const Warp& warp, const T* matrices) {
    Staged<T, ROWS, COLS> staged(warp, 0);
    staged.start_fetching(matrices);
    await_fetches();
    // Each lane's matrix has been fetched by other lanes.
    __syncwarp();
    return staged.take_own();
}

template <class T, int ROWS, int COLS>
INLINE void store_own(const Warp& warp, T* matrices, const Small<T, ROWS, COLS>& own) {
    Staged<T, ROWS, COLS> staged(warp, 0);
    // The lanes are done with what the memory held.
    __syncwarp();
    staged.put_own(own);
    // Each lane stores parts of the other lanes' matrices.
    __syncwarp();
    staged.store(matrices);
}
