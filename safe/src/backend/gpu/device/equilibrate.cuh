// Equilibration: scaling a matrix by powers of two, so that factoring it neither overflows nor underflows.
// Only matrices with extreme entries (see range.cuh) are scaled. The CPU's version is in equilibrate.rs.
//
// Element (i, j) becomes a(i, j) × 2^(row shift i + column shift j). Column shifts change neither the
// pivots nor any rounding. A row is shifted only if it is negligible in every column, since its
// multipliers could underflow, and never beyond a column's largest entry, which keeps the elimination
// as stable as before.
#pragma once
#include "range.cuh"
#include "status.cuh"

// The shifts of one matrix of order n, stored as a flag, n row shifts and n column shifts.
struct Shifts {
    short* start;
    int n;

    // The shifts of one matrix of a batch.
    static INLINE Shifts of(short* all, u64 matrix, int n) { return {all + matrix * (2 * n + 1), n}; }

    // Whether the matrix was scaled. If it was not, the shifts themselves may be unset.
    INLINE short& flag() const { return start[0]; }
    INLINE short& row(int i) const { return start[1 + i]; }
    INLINE short& col(int j) const { return start[1 + n + j]; }
};

// A square matrix in shared or global memory.
struct Square {
    Scalar* start;
    u64 pitch;
    int n;

    INLINE Scalar& operator()(int row, int col) const { return start[col * pitch + row]; }

    // Calls `visit(row, col)` for each element, a column to each warp of the group.
    template <class Visit> INLINE void for_each(const Group& group, Visit visit) const {
        NO_UNROLL for (int col = group.warp; col < n; col += group.warps) {
            NO_UNROLL for (int row = group.lanes.lane; row < n; row += group.lanes.count) visit(row, col);
        }
    }
};

// Scales `a` if it has an extreme entry, and fills in the shifts. Gives false if `a` holds NaN or infinity.
INLINE bool equilibrate(const Group& group, Square a, Shifts shifts, bool may_shift_rows) {
    const Lanes& lanes = group.lanes;

    // Phase 1: find each column's greatest exponent, and keep it in `shifts.col` for now.
    bool has_non_finite = false;
    bool has_extreme = false;
    NO_UNROLL for (int col = group.warp; col < a.n; col += group.warps) {
        ExponentRange range;
        NO_UNROLL for (int row = lanes.lane; row < a.n; row += lanes.count) {
            has_non_finite |= !is_finite(a(row, col));
            has_extreme |= is_extreme(a(row, col));
            range.see(a(row, col), 0);
        }
        range.merge(lanes);
        if (lanes.lane == 0) shifts.col(col) = range.top;
    }
    // This also lets every thread see those exponents.
    has_non_finite = group.any(has_non_finite);
    has_extreme = group.any(has_extreme);

    // Phase 2: shift each negligible row until it reaches the greatest exponent of some column.
    NO_UNROLL for (int row = group.thread(); row < a.n; row += group.size()) {
        ExponentRange relative;
        NO_UNROLL for (int col = 0; col < a.n && may_shift_rows && has_extreme; col++) {
            relative.see(a(row, col), -shifts.col(col));
            if (relative.top >= -SAFE_EXPONENT) break;
        }
        bool is_negligible = relative.top != NO_EXPONENT && relative.top < -SAFE_EXPONENT;
        shifts.row(row) = is_negligible ? -relative.top : 0;
    }
    // The row shifts are complete, and no thread still reads the exponents of phase 1.
    group.sync();

    // Phase 3: choose each column's shift, and apply both.
    bool has_shift = false;
    NO_UNROLL for (int col = group.warp; col < a.n; col += group.warps) {
        ExponentRange range;
        NO_UNROLL for (int row = lanes.lane; row < a.n; row += lanes.count)
            range.see(a(row, col), shifts.row(row));
        range.merge(lanes);
        int column_shift = has_extreme ? range.column_shift() : 0;
        if (lanes.lane == 0) shifts.col(col) = column_shift;
        NO_UNROLL for (int row = lanes.lane; row < a.n; row += lanes.count) {
            has_shift |= shifts.row(row) != 0 || column_shift != 0;
            a(row, col) = shifted(a(row, col), shifts.row(row) + column_shift);
        }
    }
    has_shift = group.any(has_shift);
    if (group.thread() == 0) shifts.flag() = has_shift;
    // Every thread may now read the flag.
    group.sync();
    return !has_non_finite;
}

// Whether the products of a Cholesky factorisation could underflow beside this diagonal entry.
// They cannot overflow, since the diagonal bounds them.
INLINE bool is_tiny_diagonal(Scalar entry) { return real_part(entry) > 0 && real_part(entry) < SAFE_MIN; }

// Brings the tiny entries on the diagonal of a Hermitian matrix near 1, with the same shift for a row
// and its column. It reads the lower triangle of `source` and writes that of `target`, which may be the
// same. The factor of the result has its rows shifted by `row_shifts`.
INLINE void equilibrate_hermitian(const Group& group, Square target, const Scalar* source,
                                  short* row_shifts) {
    NO_UNROLL for (int k = group.thread(); k < target.n; k += group.size()) {
        Scalar entry = source[k * (target.pitch + 1)];
        row_shifts[k] = is_tiny_diagonal(entry) ? -exponent_of(scalar(real_part(entry))) / 2 : 0;
    }
    // The shifts are complete, and no thread still reads the diagonal.
    group.sync();
    target.for_each(group, [&](int row, int col) {
        if (row < col) return;
        Scalar value = source[col * target.pitch + row];
        if (row == col) value = scalar(real_part(value));
        // Only an indefinite matrix reaches this cap on the shift. An overflow would make its input seem
        // infinite.
        int most = MAX_EXPONENT - exponent_of(value);
        target(row, col) = shifted(value, min(row_shifts[row] + row_shifts[col], most));
    });
    // Every thread may now read the scaled matrix.
    group.sync();
}

// Turns the Cholesky factor of a matrix from `equilibrate_hermitian` into that of the original one.
INLINE void unscale_cholesky(const Group& group, Square l, const short* row_shifts) {
    l.for_each(group, [&](int row, int col) { l(row, col) = shifted(l(row, col), -row_shifts[row]); });
}
