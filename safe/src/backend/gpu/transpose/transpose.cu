// Transposes each matrix of a batch.
//
// A block takes a box through shared memory: a tile of one matrix, or several whole ones. Its threads go
// through the box in the order of the source as they read, and in that of the result as they write, so both
// are contiguous at any shape. There are no compile-time parameters, and the PTX is committed.
//
// `TransposeArguments` is defined in mod.rs.
#include "arguments.cuh"
#include "division.cuh"

constexpr int THREADS = 256;
constexpr int PER_THREAD = 64 / sizeof(Scalar);

KERNEL void __launch_bounds__(THREADS) transpose(TransposeArguments arguments) {
    // An odd pitch puts the elements of a row on different banks. At worst, it adds half as many again.
    __shared__ Scalar box[THREADS * PER_THREAD * 3 / 2];
    u64 rows = arguments.rows;
    u64 cols = arguments.cols;
    u64 top = u64(blockIdx.x % arguments.boxes_down) * arguments.box_rows;
    u64 left = u64(blockIdx.x / arguments.boxes_down % arguments.boxes_across) * arguments.box_cols;
    u64 first = u64(blockIdx.x / arguments.boxes_down / arguments.boxes_across) * arguments.box_matrices;
    SmallDivisor height(min(rows - top, u64(arguments.box_rows)));
    SmallDivisor width(min(cols - left, u64(arguments.box_cols)));
    u32 matrices = min(arguments.batch - first, u64(arguments.box_matrices));
    u32 pitch = height.divisor | 1;
    // If a box has several matrices they are whole, so that it is one contiguous range of lines.
    const Scalar* source = arguments.a + (first * cols + left) * rows + top;
    Scalar* target = arguments.out + (first * rows + top) * cols + left;

    // Phase 1: read the box column by column, with all of a thread's reads in flight together.
    u32 count = matrices * width.divisor * height.divisor;
    Scalar values[PER_THREAD];
    UNROLL for (int turn = 0; turn < PER_THREAD; turn++) {
        u32 at = turn * THREADS + threadIdx.x;
        if (at < count) values[turn] = source[height.quotient(at) * rows + height.remainder(at)];
    }
    UNROLL for (int turn = 0; turn < PER_THREAD; turn++) {
        u32 at = turn * THREADS + threadIdx.x;
        if (at < count) box[height.quotient(at) * pitch + height.remainder(at)] = values[turn];
    }
    // Each thread writes elements that others have read.
    __syncthreads();

    // Phase 2: write it row by row. The rows of all its matrices are counted together.
    UNROLL for (int turn = 0; turn < PER_THREAD; turn++) {
        u32 at = turn * THREADS + threadIdx.x;
        if (at >= count) return;
        u32 row = width.quotient(at);
        u32 col = width.remainder(at);
        Scalar value = box[(height.quotient(row) * width.divisor + col) * pitch + height.remainder(row)];
        target[row * cols + col] = arguments.conjugates ? conjugated(value) : value;
    }
}
