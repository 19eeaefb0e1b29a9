// The moves of whole columns in a Gauss-Jordan inversion.
//
//   STRIP  The rows that `order_columns` moves at a time.
//
// The arguments are defined in inverse.rs.
#include "arguments.cuh"
#include "status.cuh"

// The columns that a thread has in flight.
constexpr u32 AT_ONCE = 4;

// Ends an inversion: column k moves to column `origins[k]`, which undoes the row swaps. It also fails the
// matrices whose inverse is not finite.
//
// A block takes a strip of rows at a time. It copies the strip to its own part of the scratch memory, and
// then copies it back with the columns in order. STRIP neighbouring threads take one column of the strip.
KERNEL void __launch_bounds__(1024) order_columns(OrderColumnsArguments arguments) {
    u32 n = arguments.n;
    u32 strips = (n + STRIP - 1) / STRIP;
    u32 row_in_strip = threadIdx.x % STRIP;
    u32 column_step = blockDim.x / STRIP;
    Scalar* scratch = arguments.scratch + u64(blockIdx.x) * STRIP * n + row_in_strip;
    for (u64 strip = blockIdx.x; strip < arguments.batch * strips; strip += gridDim.x) {
        u64 matrix = strip / strips;
        u64 row = strip % strips * STRIP + row_in_strip;
        Scalar* row_of_x = arguments.x + matrix * n * n + row;
        Real taint = 0;
        for (int is_way_back = 0; is_way_back < 2; is_way_back++) {
            for (u32 start = threadIdx.x / STRIP; start < n && row < n; start += AT_ONCE * column_step) {
                Scalar values[AT_ONCE];
                u64 targets[AT_ONCE];
                UNROLL for (u32 c = 0, col = start; c < AT_ONCE; c++, col += column_step) {
                    values[c] = col >= n      ? scalar(0)
                                : is_way_back ? scratch[col * STRIP]
                                              : row_of_x[u64(col) * n];
                    targets[c] = is_way_back && col < n ? arguments.origins[matrix * n + col] : col;
                }
                UNROLL for (u32 c = 0; c < AT_ONCE; c++) {
                    taint = tainted(taint, values[c]);
                    if (targets[c] >= n) continue;
                    Scalar& target = is_way_back ? row_of_x[targets[c] * n] : scratch[targets[c] * STRIP];
                    target = values[c];
                }
            }
            // The whole strip must be saved before any of it is overwritten, and read before the next one is.
            __syncthreads();
        }
        if (taint != 0) fail(arguments.codes + matrix, Code::NotFinite);
    }
}

// Copies the next block's columns out of each matrix, and clears those of the block before it. A thread takes
// four elements of each.
KERNEL void fetch_block(FetchArguments arguments) {
    u64 matrix = blockIdx.x / arguments.blocks_per_matrix;
    u64 first = u64(blockIdx.x % arguments.blocks_per_matrix) * 4 * blockDim.x + threadIdx.x;
    Scalar* x = arguments.x + matrix * arguments.size;
    Scalar* block = arguments.blocks + matrix * arguments.block_size;
    Scalar values[4];
    UNROLL for (int step = 0; step < 4; step++) {
        u64 at = first + step * blockDim.x;
        if (at < arguments.copied_count) values[step] = x[arguments.copied_start + at];
    }
    UNROLL for (int step = 0; step < 4; step++) {
        u64 at = first + step * blockDim.x;
        if (at < arguments.copied_count) block[at] = values[step];
        if (at < arguments.cleared_count) x[arguments.cleared_start + at] = scalar(0);
    }
}
