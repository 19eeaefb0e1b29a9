// The 2-norm of a column in memory. The rows are distributed cyclically over `Threads`, which is `Lanes` or
// the `ColumnThreads` of cooperative_group.cuh.
#pragma once
#include "group.cuh"
#include "reflector.cuh"

// The sum of the squares of the entries times `factor`.
template <class Threads>
INLINE Real sum_of_squares(const Threads& threads, const Scalar* column, u64 rows, Real factor = 1) {
    Real sum = 0;
    UNROLL_BY(4) for (u64 row = threads.lane; row < rows; row += threads.count) {
        sum = plus_square(sum, column[row] * factor);
    }
    return real_part(threads.sum(scalar(sum)));
}

// The 2-norm, with no intermediate overflow.
template <class Threads> INLINE Real norm_of(const Threads& threads, const Scalar* column, u64 rows) {
    Real squares = sum_of_squares(threads, column, rows);
    if (are_squares_in_range(squares)) return sqrt(squares);
    Real factor = rescuing_factor(squares);
    return sqrt(sum_of_squares(threads, column, rows, factor)) / factor;
}
