// Substitution whose sums have an unbounded exponent, for the rare column that ordinary arithmetic
// cannot solve: one with an extreme pivot, or with a term that overflows. It is many times slower.
#pragma once
#include "pivots.cuh"
#include "range.cuh"
#include "status.cuh"

// One matrix's factors, in shared or global memory.
struct Factors {
    const Scalar* start;
    u64 pitch;
    int n;
    Form form;
    // For Form::Triangular, the triangle that is read, and how.
    Uplo uplo;
    Op op;
    // For Form::Lu.
    const int* pivots;

    INLINE Scalar entry(int row, int col, Op op) const {
        Scalar value = op == Op::Plain ? start[col * pitch + row] : start[row * pitch + col];
        return op == Op::Adjoint ? conjugated(value) : value;
    }
};

// Overwrites the column `x` with the solution for x × 2^shift. Stops and gives false if that overflows.
INLINE bool substitute_triangle_wide(const Lanes& lanes, const Factors& factors, Uplo uplo, Op op, Scalar* x,
                                     int shift) {
    bool is_forward = has_below(uplo) == (op == Op::Plain);
    auto row_of_step = [&](int step) { return is_forward ? step : factors.n - 1 - step; };
    NO_UNROLL for (int step = 0; step < factors.n; step++) {
        int row = row_of_step(step);
        Wide sum(lanes.lane == 0 ? x[row] : scalar(0), shift);
        NO_UNROLL for (int earlier = lanes.lane; earlier < step; earlier += lanes.count) {
            int col = row_of_step(earlier);
            sum = sum + Wide(-factors.entry(row, col, op)) * Wide(x[col]);
        }
        NO_UNROLL for (int distance = 1; distance < lanes.count; distance *= 2) sum =
            sum + sum.across(lanes, distance);
        if (has_diagonal(uplo)) sum = sum / Wide(factors.entry(row, row, op));
        Scalar value = sum.narrow();
        if (lanes.lane == 0) x[row] = value;
        // The next step reads this entry in another lane.
        lanes.sync();
        if (lanes.any(!is_finite(value))) return false;
    }
    return true;
}

// One right-hand side: either column `col` of the identity, or the one at `values`.
struct RhsColumn {
    bool is_identity;
    const Scalar* values;
    int col;

    INLINE Scalar operator()(int row) const { return is_identity ? scalar(row == col) : values[row]; }
};

// Solves for one right-hand side into `x`, and gives whether the solution is finite.
INLINE bool solve_wide(const Lanes& lanes, const Factors& factors, Scalar* x, RhsColumn rhs) {
    int n = factors.n;

    // The result of the first triangle is stored in ordinary numbers, so the column is scaled for it.
    ExponentRange range;
    bool has_non_finite = false;
    NO_UNROLL for (int row = lanes.lane; row < n; row += lanes.count) {
        has_non_finite |= !is_finite(rhs(row));
        range.see(rhs(row), 0);
    }
    if (lanes.any(has_non_finite)) return false;
    range.merge(lanes);
    int shift = range.column_shift();
    NO_UNROLL for (int row = lanes.lane; row < n; row += lanes.count) {
        int origin = factors.form == Form::Lu ? origin_of(row, factors.pivots, 0, n) : row;
        x[row] = shifted(rhs(origin), shift);
    }
    // The substitution reads entries that other lanes have written.
    lanes.sync();

    int triangles = factors.form == Form::Triangular ? 1 : 2;
    NO_UNROLL for (int triangle = 0; triangle < triangles; triangle++) {
        bool is_last = triangle == triangles - 1;
        Uplo uplo = factors.uplo;
        Op op = factors.op;
        if (factors.form == Form::Lu) {
            uplo = is_last ? Uplo::Upper : Uplo::StrictLower;
            op = Op::Plain;
        } else if (factors.form == Form::Cholesky) {
            uplo = Uplo::Lower;
            op = is_last ? Op::Adjoint : Op::Plain;
        }
        if (!substitute_triangle_wide(lanes, factors, uplo, op, x, is_last ? -shift : 0)) return false;
    }
    return true;
}
