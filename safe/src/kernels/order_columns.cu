// The column swaps that end an inversion.
#include "status.cuh"

// Moves column k to `origins[k]`, and marks the matrices that are not finite. A block takes STRIP
// rows at a time through its own part of `scratch`.
KERNEL void __launch_bounds__(1024) order_columns(Scalar* x, u64 batch, u32 n, const int* origins, Scalar* scratch, u8* codes) {
    u32 strips = (n + STRIP - 1) / STRIP, lane = threadIdx.x % STRIP, step = blockDim.x / STRIP;
    scratch += u64(blockIdx.x) * STRIP * n + lane;
    for (u64 strip = blockIdx.x; strip < batch * strips; strip += gridDim.x) {
        u64 matrix = strip / strips, row = strip % strips * STRIP + lane;
        Scalar* line = x + matrix * n * n + row;
        Real taint = 0;
        for (int back = 0; back < 2; back++) {
            for (u32 start = threadIdx.x / STRIP; start < n && row < n; start += 4 * step) {
                Scalar values[4];
                u64 targets[4];
                UNROLL for (u32 c = 0, col = start; c < 4; c++, col += step) {
                    values[c] = col >= n ? scalar(0) : back ? scratch[col * STRIP] : line[u64(col) * n];
                    targets[c] = back && col < n ? origins[matrix * n + col] : col;
                }
                UNROLL for (u32 c = 0; c < 4; c++) {
                    taint = tainted(taint, values[c]);
                    if (targets[c] < n) (back ? line[targets[c] * n] : scratch[targets[c] * STRIP]) = values[c];
                }
            }
            __syncthreads();
        }
        if (taint != 0) fail(codes + matrix, NOT_FINITE);
    }
}
