// Operations that pass over the elements once. Unless a kernel says otherwise, a thread takes one element of
// the output. The kernels have no compile-time parameters, and their PTX is committed.
//
// The arguments are defined in mod.rs.
#include "arguments.cuh"
#include "status.cuh"

// A real scale multiplies each part by itself, since its imaginary zero would turn an infinity into NaN.
INLINE Scalar scaled(Scalar scale, Scalar value) {
    return imaginary_part(scale) == 0 ? value * real_part(scale) : scale * value;
}

// A term that is shorter than the output repeats.
INLINE Scalar element_of(const Term& term, u64 at) {
    return term.values[at < term.count ? at : at % term.count];
}

// The sum of one or two scaled terms, which may be the output itself. A thread takes four elements.
KERNEL void combine(CombineArguments arguments) {
    auto sum = [&](Scalar left, Scalar right) {
        Scalar alpha = arguments.first.scale.value;
        Scalar beta = arguments.second.scale.value;
        return arguments.has_second ? scaled(alpha, left) + scaled(beta, right) : scaled(alpha, left);
    };
    u64 first = u64(blockIdx.x) * 4 * blockDim.x + threadIdx.x;
    Scalar lefts[4];
    Scalar rights[4];
    UNROLL for (int step = 0; step < 4; step++) {
        u64 at = first + step * blockDim.x;
        if (at >= arguments.count) break;
        lefts[step] = element_of(arguments.first, at);
        rights[step] = arguments.has_second ? element_of(arguments.second, at) : scalar(0);
    }
    UNROLL for (int step = 0; step < 4; step++) {
        u64 at = first + step * blockDim.x;
        if (at >= arguments.count) break;
        Scalar value = sum(lefts[step], rights[step]);
        if (!is_finite(value)) {
            // If the result is in range, no product on the way to it is four times too large.
            Scalar again = sum(lefts[step] * Real(0.25), rights[step] * Real(0.25)) * Real(4);
            Real re = isfinite(real_part(value)) ? real_part(value) : real_part(again);
            Real im = isfinite(imaginary_part(value)) ? imaginary_part(value) : imaginary_part(again);
            value = scalar(re, im);
        }
        arguments.out[at] = value;
    }
}

// Where entry `at` of all the diagonals together lies in the batch.
INLINE u64 place_in(const Diagonals& diagonals, u64 at) {
    u64 matrix = at / diagonals.len;
    u64 k = at % diagonals.len;
    return matrix * diagonals.matrix_size + k * (diagonals.rows + 1);
}

KERNEL void add_to_diagonal(AddToDiagonalArguments arguments) {
    if (thread_index() >= arguments.diagonals.count) return;
    Scalar& entry = arguments.a[place_in(arguments.diagonals, thread_index())];
    entry = entry + arguments.addend.value;
}

KERNEL void copy_diagonal(CopyDiagonalArguments arguments) {
    u64 at = thread_index();
    if (at < arguments.diagonals.count) arguments.out[at] = arguments.a[place_in(arguments.diagonals, at)];
}

// Copies a region of square matrices, and writes the identity's elements elsewhere.
KERNEL void copy_region(CopyRegionArguments arguments) {
    u64 at = thread_index();
    u64 row = at % arguments.n;
    u64 col = at / arguments.n % arguments.n;
    if (at < arguments.count)
        arguments.out[at] = is_in(arguments.region, row, col) ? arguments.a[at] : scalar(row == col);
}

// For matrices with a short side, whose scattered reads stay within a few cache lines.
KERNEL void transpose(TransposeArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.count) return;
    u64 within_matrix = at % (arguments.rows * arguments.cols);
    u64 source_col = within_matrix % arguments.cols;
    u64 source_row = within_matrix / arguments.cols;
    Scalar value = arguments.a[at - within_matrix + source_col * arguments.rows + source_row];
    arguments.out[at] = arguments.conjugates ? conjugated(value) : value;
}

// A block of 256 threads takes a 32 × 32 tile through shared memory, so that both its reads and its writes
// are contiguous.
KERNEL void transpose_tiles(TransposeArguments arguments) {
    // The extra column puts the elements of a row on different banks.
    __shared__ Scalar tile[32][33];
    u64 rows = arguments.rows;
    u64 cols = arguments.cols;
    u64 tiles_down = (rows + 31) / 32;
    u64 tiles_across = (cols + 31) / 32;
    u64 top = blockIdx.x % tiles_down * 32;
    u64 left = blockIdx.x / tiles_down % tiles_across * 32;
    u64 start = blockIdx.x / tiles_down / tiles_across * rows * cols;
    u32 lane = threadIdx.x % 32;
    for (u32 col = threadIdx.x / 32; col < 32; col += 8) {
        if (top + lane < rows && left + col < cols)
            tile[col][lane] = arguments.a[start + (left + col) * rows + top + lane];
    }
    // Each warp writes rows of the tile, whose columns came from all warps.
    __syncthreads();
    for (u32 row = threadIdx.x / 32; row < 32; row += 8) {
        if (top + row >= rows || left + lane >= cols) continue;
        Scalar value = tile[lane][row];
        arguments.out[start + (top + row) * cols + left + lane] =
            arguments.conjugates ? conjugated(value) : value;
    }
}
