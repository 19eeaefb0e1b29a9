// Unblocked LU with a warp for each matrix, in global memory. It stands in for cuBLAS's batched
// complex LU, which takes a pivot for zero once its square underflows.
#pragma once
#include "scalar.cuh"

KERNEL void plain_lu(Scalar* a, u64 batch, u32 n, int* pivots, int* info) {
    u64 matrix = thread_index() / 32;
    if (matrix >= batch) return;
    a += matrix * n * n;
    u32 lane = threadIdx.x % 32, first_zero = 0;
    NO_UNROLL for (u32 k = 0; k < n; k++) {
        Scalar* column = a + k * n;
        u32 best = k;
        NO_UNROLL for (u32 row = k + lane; row < n; row += 32) best = rank(column[row]) > rank(column[best]) ? row : best;
        NO_UNROLL for (u32 distance = 16; distance > 0; distance /= 2) {
            u32 other = __shfl_down_sync(WHOLE_WARP, best, distance);
            if (rank(column[other]) > rank(column[best])) best = other;
        }
        best = __shfl_sync(WHOLE_WARP, best, 0);
        Scalar pivot = column[best], scale = reciprocal(pivot);
        if (first_zero == 0 && equals(pivot, 0)) first_zero = k + 1;
        if (lane == 0) pivots[matrix * n + k] = best + 1;
        __syncwarp();
        NO_UNROLL for (u32 col = lane; col < n; col += 32) {
            Scalar top = a[col * n + best];
            a[col * n + best] = a[col * n + k];
            a[col * n + k] = top;
        }
        __syncwarp();
        NO_UNROLL for (u32 row = k + 1 + lane; row < n; row += 32) {
            Scalar multiplier = column[row] = column[row] * scale;
            for (u32 col = k + 1; col < n; col++) a[col * n + row] = minus_product(a[col * n + row], multiplier, a[col * n + k]);
        }
        __syncwarp();
    }
    if (lane == 0) info[matrix] = first_zero;
}
