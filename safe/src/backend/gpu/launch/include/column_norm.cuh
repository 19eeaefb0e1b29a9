// The norm of a column in memory, whose rows some lanes take in turn.
#pragma once
#include "group.cuh"
#include "reflector.cuh"

// The sum of the squares of the entries times `factor`.
INLINE Real sum_of_squares(const Lanes& lanes, const Scalar* column, u64 rows, Real factor = 1) {
    Real sum = 0;
    for (u64 row = lanes.lane; row < rows; row += lanes.count)
        sum = plus_square(sum, column[row] * factor);
    for (int distance = 1; distance < lanes.count; distance *= 2)
        sum += lanes.across(sum, distance);
    return sum;
}

// It overflows only if the norm does.
INLINE Real norm_of(const Lanes& lanes, const Scalar* column, u64 rows) {
    Real squares = sum_of_squares(lanes, column, rows);
    if (are_squares_in_range(squares)) return sqrt(squares);
    Real factor = rescuing_factor(squares);
    return sqrt(sum_of_squares(lanes, column, rows, factor)) / factor;
}
