// The 1-norm and the infinity norm in one pass, and the steps around them that give a condition number. The
// kernels have no compile-time parameters, and their PTX is committed.
//
// The arguments are defined in mod.rs.
#include "arguments.cuh"
#include "magnitude.cuh"
#include "range.cuh"
#include "segments.cuh"

// Adds up `len` numbers that lie `step` apart, four at a time to keep the chain of roundings short.
INLINE Real sum_of(const Real* terms, int len, u32 step) {
    Real total = 0;
    NO_UNROLL for (; len > 0; len -= 4) {
        Real round = 0;
        UNROLL for (int at = 0; at < 4; at++) { round += at < len ? terms[at * step] : 0; }
        total += round;
        terms += 4 * step;
    }
    return total;
}

// The largest sum of magnitudes along the short lines of each matrix, which are its rows or its columns. A
// line has at least two terms.
//
// A block takes some whole matrices, or one part of the lines of a large one. A thread adds up each line, and
// a few neighbouring lanes then find the largest sum of each matrix.
KERNEL void __launch_bounds__(THREADS, 5) largest_line_sum(LineSumArguments arguments) {
    // Padding adds at most one element to every two.
    __shared__ Real magnitudes[MOST_COPIED * 3 / 2];
    __shared__ Real sums[MOST_COPIED / 2];

    // Phase 1: copy the magnitudes of the block's lines, as pieces of the columns in which they are stored.
    u32 part = blockIdx.x % arguments.parts;
    u64 first_matrix = u64(blockIdx.x / arguments.parts) * arguments.matrices_in_block;
    u64 first_line = u64(part) * arguments.lines_in_part;
    u32 matrices = min(arguments.batch - first_matrix, u64(arguments.matrices_in_block));
    u32 lines = min(arguments.lines - first_line, u64(arguments.lines_in_part));
    u32 len = arguments.len;
    const Scalar* start = arguments.a + first_matrix * arguments.lines * len;
    u32 elements = matrices * lines * len;
    Segments pieces = arguments.are_lines_columns
                          ? Segments{start + first_line * len, elements, len, len}
                          : Segments{start + first_line, elements, lines, arguments.lines};
    pieces.copy_to(magnitudes, [](Scalar value) { return quick_magnitude(value); });
    // Each thread reads elements that others have copied.
    __syncthreads();

    // Phase 2: add up each line.
    SmallDivisor by_lines(lines);
    u32 pitch = pieces.pitch();
    NO_UNROLL for (u32 line = threadIdx.x; line < matrices * lines; line += THREADS) {
        u32 start_of_row = by_lines.quotient(line) * len * pitch + by_lines.remainder(line);
        bool is_column = arguments.are_lines_columns;
        sums[line] =
            sum_of(magnitudes + (is_column ? line * pitch : start_of_row), len, is_column ? 1 : pitch);
    }
    // Each lane reads sums that others have formed.
    __syncthreads();

    // Phase 3: store the largest sum of each matrix.
    Lanes lanes(1 << arguments.lane_bits);
    NO_UNROLL for (u32 matrix = threadIdx.x >> arguments.lane_bits; matrix < matrices;
                   matrix += THREADS >> arguments.lane_bits) {
        Real largest = 0;
        UNROLL_BY(4) for (u32 line = lanes.lane; line < lines; line += lanes.count) {
            largest = larger(largest, sums[matrix * lines + line]);
        }
        NO_UNROLL for (int distance = 1; distance < lanes.count; distance *= 2) {
            largest = larger(largest, lanes.across(largest, distance));
        }
        if (lanes.lane == 0) arguments.out[(first_matrix + matrix) * arguments.parts + part] = largest;
    }
}

// Scales each matrix whose largest magnitude is far from 1 by a power of two that brings it near. A thread
// takes one element.
KERNEL void normalise(NormaliseArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.count) return;
    Real largest = arguments.largest[at / arguments.matrix_size];
    // A complex entry's magnitude may overflow. NaN belongs to a failed matrix, which needs no scaling.
    int exponent = largest == real_infinity() ? MAX_EXPONENT : exponent_of(scalar(largest));
    if (exponent != NO_EXPONENT && abs(exponent) > SAFE_EXPONENT / 4)
        arguments.a[at] = shifted(arguments.a[at], -exponent);
}

// Replaces each norm by the reciprocal of its product with the inverse's norm. A thread takes one matrix.
KERNEL void reciprocal_conditions(ConditionArguments arguments) {
    u64 matrix = thread_index();
    if (matrix >= arguments.batch) return;
    double condition = double(arguments.norms[matrix]) * arguments.inverse_norms[matrix];
    // NaN is a failed factor or an inverse that overflowed, and zero is an empty matrix.
    arguments.norms[matrix] = condition != condition ? 0 : fmin(1 / condition, 1.0);
}
