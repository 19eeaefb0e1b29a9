// Operations that pass over the elements once. A thread takes one element of the output, or four.
#pragma once
#include "status.cuh"

// A scale's imaginary part of zero would turn an infinity into NaN.
INLINE Scalar term(Scalar scale, Scalar value) { return imaginary_part(scale) == 0 ? value * real_part(scale) : scale * value; }

// out = alpha a + beta b, where a and b repeat and may be `out`. b may be null.
KERNEL void combine(Scalar* out, u64 count, Scalar alpha, const Scalar* a, u64 a_count, Scalar beta, const Scalar* b, u64 b_count) {
    auto sum = [&](Scalar left, Scalar right) { return b ? term(alpha, left) + term(beta, right) : term(alpha, left); };
    u64 first = u64(blockIdx.x) * 4 * blockDim.x + threadIdx.x;
    Scalar lefts[4];
    Scalar rights[4];
    UNROLL for (int step = 0; step < 4; step++) {
        u64 at = first + step * blockDim.x;
        if (at >= count) break;
        lefts[step] = a[at < a_count ? at : at % a_count];
        rights[step] = b ? b[at < b_count ? at : at % b_count] : scalar(0);
    }
    UNROLL for (int step = 0; step < 4; step++) {
        u64 at = first + step * blockDim.x;
        if (at >= count) break;
        Scalar value = sum(lefts[step], rights[step]);
        if (!is_finite(value)) {
            // If the result is in range, no product on the way to it is four times too large.
            Scalar again = sum(lefts[step] * Real(0.25), rights[step] * Real(0.25)) * Real(4);
            Real re = isfinite(real_part(value)) ? real_part(value) : real_part(again);
            Real im = isfinite(imaginary_part(value)) ? imaginary_part(value) : imaginary_part(again);
            value = scalar(re, im);
        }
        out[at] = value;
    }
}

INLINE u64 diagonal_place(u64 at, u64 order, u64 rows, u64 size) { return at / order * size + at % order * (rows + 1); }

KERNEL void add_to_diagonal(Scalar* a, u64 count, u64 order, u64 rows, u64 size, Scalar value) {
    if (thread_index() >= count) return;
    a += diagonal_place(thread_index(), order, rows, size);
    *a = *a + value;
}

KERNEL void diagonal(Scalar* out, const Scalar* a, u64 count, u64 order, u64 rows, u64 size) {
    if (thread_index() < count) out[thread_index()] = a[diagonal_place(thread_index(), order, rows, size)];
}

// Copies `part`. Elsewhere it writes the identity, which is all that an empty part leaves.
KERNEL void triangle(Scalar* out, const Scalar* a, u64 count, u64 n, u32 part) {
    u64 at = thread_index(), row = at % n, col = at / n % n;
    if (at < count) out[at] = is_in(part, row, col) ? a[at] : scalar(row == col);
}

KERNEL void transpose(Scalar* out, const Scalar* a, u64 count, u64 rows, u64 cols, bool conjugate) {
    u64 at = thread_index(), within = at % (rows * cols);
    if (at >= count) return;
    Scalar value = a[at - within + within % cols * rows + within / cols];
    out[at] = conjugate ? conjugated(value) : value;
}

// A block of 256 threads takes a 32 × 32 tile, so that reads and writes are both contiguous.
KERNEL void transpose_tiles(Scalar* out, const Scalar* a, u64 rows, u64 cols, bool conjugate) {
    __shared__ Scalar tile[32][33];
    u64 down = (rows + 31) / 32, across = (cols + 31) / 32;
    u64 top = blockIdx.x % down * 32, left = blockIdx.x / down % across * 32;
    u64 start = blockIdx.x / down / across * rows * cols;
    u32 lane = threadIdx.x % 32;
    for (u32 line = threadIdx.x / 32; line < 32; line += 8) {
        if (top + lane < rows && left + line < cols) tile[line][lane] = a[start + (left + line) * rows + top + lane];
    }
    __syncthreads();
    for (u32 line = threadIdx.x / 32; line < 32; line += 8) {
        if (top + line >= rows || left + lane >= cols) continue;
        out[start + (top + line) * cols + left + lane] = conjugate ? conjugated(tile[lane][line]) : tile[lane][line];
    }
}
