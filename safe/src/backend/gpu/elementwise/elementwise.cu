// Operations that pass over the elements once. Unless a kernel says otherwise, a thread takes one element of
// the output. The kernels have no compile-time parameters, and their PTX is committed.
//
// The arguments are defined in mod.rs.
#include "arguments.cuh"
#include "status.cuh"

// A real scale multiplies the real and the imaginary part separately, since its imaginary zero would turn an
// infinity into NaN.
INLINE Scalar scaled(Scalar scale, Scalar value) {
    return imaginary_part(scale) == 0 ? value * real_part(scale) : scale * value;
}

// A term that is shorter than the output repeats.
INLINE Scalar element_of(const ScaledInput& term, u64 at) {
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
            // Retry at a quarter of the scale. If the result is in range, no intermediate product exceeds the
            // range by a factor of four.
            Scalar again = sum(lefts[step] * Real(0.25), rights[step] * Real(0.25)) * Real(4);
            Real re = isfinite(real_part(value)) ? real_part(value) : real_part(again);
            Real im = isfinite(imaginary_part(value)) ? imaginary_part(value) : imaginary_part(again);
            value = scalar(re, im);
        }
        arguments.out[at] = value;
    }
}

// Where entry `at` of all the diagonals together lies in the batch.
INLINE u64 position_in(const Diagonals& diagonals, u64 at) {
    u64 matrix = at / diagonals.len;
    u64 k = at % diagonals.len;
    return matrix * diagonals.matrix_size + k * (diagonals.rows + 1);
}

KERNEL void add_to_diagonal(AddToDiagonalArguments arguments) {
    if (thread_index() >= arguments.diagonals.count) return;
    Scalar& entry = arguments.a[position_in(arguments.diagonals, thread_index())];
    entry = entry + arguments.addend.value;
}

// Copies a triangle of square matrices, and writes the identity's elements elsewhere.
KERNEL void copy_triangle(CopyTriangleArguments arguments) {
    u64 at = thread_index();
    u64 row = at % arguments.n;
    u64 col = at / arguments.n % arguments.n;
    if (at < arguments.count)
        arguments.out[at] = is_in(arguments.uplo, row, col) ? arguments.a[at] : scalar(row == col);
}
