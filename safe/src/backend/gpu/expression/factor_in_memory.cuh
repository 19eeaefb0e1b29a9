// Solves, determinants and Cholesky factors of small matrices in shared or local memory, for expressions.
// They have the pivoting and the range of the ordinary operations, and leave NaN in a result that fails.
//
// A group of threads takes one matrix, and all its members get the same code. The operands must be visible to
// the whole group before a call, and the results are visible to it after the next barrier.
#pragma once
#include "equilibrate.cuh"
#include "wide_substitution.cuh"

// Some columns, each as long as the matrix that goes with them.
struct Columns {
    Scalar* start;
    int pitch;
    int count;

    INLINE Scalar* operator[](int col) const { return start + col * pitch; }
};

// Whether `holds` in any of the threads that must take the same branch as this group. It is a barrier for
// them.
INLINE bool any_in_step(const Group& group, bool holds) {
    if (group.warps > 1) return __syncthreads_or(holds);
    group.sync();
    return __any_sync(group.lanes.callers, holds);
}

// The first bad pivot decides, since a zero after an overflow says nothing about the matrix.
INLINE void judge_pivot(Code& code, Scalar pivot) {
    if (equals(pivot, 0)) fail(&code, Code::Singular);
    if (!is_finite(pivot)) fail(&code, Code::NotFinite);
}

// The value of a determinant whose elimination ended with `code`. A singular matrix is no failure here.
INLINE Code settle_determinant(Wide& determinant, Code code) {
    if (code != Code::Ok) determinant = Wide(code == Code::Singular ? scalar(0) : not_a_number());
    return code == Code::Singular ? Code::Ok : code;
}

INLINE Scalar sign_of(Wide determinant) {
    Scalar fraction = determinant.fraction;
    return equals(fraction, 0) ? fraction : fraction / magnitude(fraction);
}

INLINE Real logarithm_of(Wide determinant) {
    constexpr Real LN_2 = 0.6931471805599453;
    return fma(Real(determinant.exponent), LN_2, log(magnitude(determinant.fraction)));
}

// Fails the matrix if any member has met a value that is not finite, and fills the result of a failed one
// with NaN.
INLINE Code conclude(const Group& group, Columns result, int n, Code code, bool has_non_finite) {
    if (group.any(has_non_finite)) fail(&code, Code::NotFinite);
    if (code == Code::Ok) return code;
    NO_UNROLL for (int at = group.member(); at < n * result.count; at += group.size())
        result[at / n][at % n] = not_a_number();
    return code;
}

// Scales a system with extreme entries. After the matrix's own shifts, `shifts` gets one for each column of
// `x`. Gives false if the matrix holds NaN or infinity.
__device__ __noinline__ bool equilibrate_system(Group group, Square a, Columns x, Shifts shifts) {
    bool is_finite_matrix = equilibrate(group, a, shifts, true);
    NO_UNROLL for (int col = group.member(); col < x.count; col += group.size()) {
        ExponentRange range;
        NO_UNROLL for (int row = 0; row < a.n; row++) range.see(x[col][row], shifts.row(row));
        int shift = range.column_shift();
        shifts.col(a.n + col) = shift;
        NO_UNROLL for (int row = 0; row < a.n; row++) x[col][row] =
            shifted(x[col][row], shifts.row(row) + shift);
    }
    // Other members eliminate these columns.
    group.sync();
    return is_finite_matrix;
}

// Gaussian elimination with partial pivoting, which overwrites `a`, and turns the right-hand sides in `x`
// into the solutions. A member takes a column at a time. `shift_memory` has room for 2n + 1 + x.count
// numbers. If `determinant` is not null, it gets the determinant of a matrix that does not fail.
INLINE Code solve_in_memory(const Group& group, Square a, Columns x, short* shift_memory, Wide* determinant) {
    int n = a.n;
    int cols = n + x.count;
    auto column_of = [&](int col) { return col < n ? &a(0, col) : x[col - n]; };

    // Phase 1: scale the system if it is extreme. That changes nothing in the others of the warp.
    RangeCheck check;
    NO_UNROLL for (int col = group.member(); col < cols; col += group.size()) {
        UNROLL_BY(4) for (int row = 0; row < n; row++) check.see(column_of(col)[row]);
    }
    Shifts shifts = {shift_memory, n};
    bool is_scaled = any_in_step(group, check.has_extreme());
    Code code = !is_scaled || equilibrate_system(group, a, x, shifts) ? Code::Ok : Code::NotFinite;

    // Phase 2: eliminate. Each member searches the pivot's column for itself, and no one writes to that
    // column.
    Wide product(scalar(1));
    NO_UNROLL for (int k = 0; k < n; k++) {
        Scalar displaced = a(k, k);
        Scalar pivot = displaced;
        int pivot_row = k;
        UNROLL_BY(4) for (int row = k + 1; row < n; row++) {
            Scalar candidate = a(row, k);
            if (rank(candidate) > rank(pivot)) {
                pivot = candidate;
                pivot_row = row;
            }
        }
        judge_pivot(code, pivot);
        if (determinant) {
            int shift = is_scaled ? -shifts.row(k) - shifts.col(k) : 0;
            product = product * Wide(pivot_row == k ? pivot : -pivot, shift);
        }
        Scalar scale = reciprocal(pivot);
        NO_UNROLL for (int col = k + 1 + group.member(); col < cols; col += group.size()) {
            Scalar* column = column_of(col);
            Scalar top = column[pivot_row];
            column[pivot_row] = column[k];
            column[k] = top;
            UNROLL_BY(4) for (int row = k + 1; row < n; row++) {
                Scalar multiplier = (row == pivot_row ? displaced : a(row, k)) * scale;
                column[row] = minus_product(column[row], multiplier, top);
            }
        }
        // The next column is complete, and no member still reads this one.
        group.sync();
        if (group.member() == 0) a(k, k) = scale;
    }
    if (determinant) *determinant = product;
    // The diagonal now holds the reciprocals of the pivots.
    group.sync();

    // Phase 3: substitute back, and undo the scaling.
    bool has_non_finite = false;
    NO_UNROLL for (int col = group.member(); col < x.count; col += group.size()) {
        Scalar* column = x[col];
        NO_UNROLL for (int k = n - 1; k >= 0; k--) {
            Scalar sum = column[k];
            UNROLL_BY(4)
            for (int known = k + 1; known < n; known++)
                sum = minus_product(sum, a(k, known), column[known]);
            column[k] = sum * a(k, k);
        }
        NO_UNROLL for (int row = 0; row < n && is_scaled; row++) {
            column[row] = shifted(column[row], shifts.col(row) - shifts.col(n + col));
        }
        UNROLL_BY(4) for (int row = 0; row < n; row++) has_non_finite |= !is_finite(column[row]);
    }
    return conclude(group, x, n, code, has_non_finite);
}

__device__ __noinline__ void scale_tiny_diagonal(Group group, Square a, short* row_shifts) {
    equilibrate_hermitian(group, a, a.start, row_shifts);
}

// Overwrites the lower triangle of `a` with its Cholesky factor, and the rest with zeros. A member takes a
// row at a time. `row_shifts` has room for n numbers.
INLINE Code cholesky_in_memory(const Group& group, Square a, short* row_shifts) {
    int n = a.n;

    // Phase 1: screen the triangle, and scale it if its diagonal has a tiny entry.
    bool has_non_finite = false;
    bool has_tiny_diagonal = false;
    NO_UNROLL for (int row = group.member(); row < n; row += group.size()) {
        a(row, row) = scalar(real_part(a(row, row)));
        has_tiny_diagonal |= is_tiny_diagonal(a(row, row));
        UNROLL_BY(4) for (int col = 0; col < n; col++) {
            if (col > row) a(row, col) = scalar(0);
            has_non_finite |= !is_finite(a(row, col));
        }
    }
    Code code = group.any(has_non_finite) ? Code::NotFinite : Code::Ok;
    bool is_scaled = any_in_step(group, has_tiny_diagonal);
    if (is_scaled) scale_tiny_diagonal(group, a, row_shifts);

    // Phase 2: compute one column after another from those on its left. Each member finds the pivot for
    // itself.
    NO_UNROLL for (int k = 0; k < n; k++) {
        Real pivot = real_part(a(k, k));
        UNROLL_BY(4)
        for (int col = 0; col < k; col++)
            pivot = real_part(minus_product(scalar(pivot), a(k, col), conjugated(a(k, col))));
        if (!(pivot > 0)) fail(&code, Code::NotPositiveDefinite);
        Real root = sqrt(pivot);
        Real scale = 1 / root;
        NO_UNROLL for (int row = k + 1 + group.member(); row < n; row += group.size()) {
            Scalar sum = a(row, k);
            UNROLL_BY(4)
            for (int col = 0; col < k; col++)
                sum = minus_product(sum, a(row, col), conjugated(a(k, col)));
            a(row, k) = sum * scale;
        }
        // The column is complete, and no member still reads its diagonal entry.
        group.sync();
        if (group.member() == 0) a(k, k) = scalar(root);
    }
    // The diagonal is complete too.
    group.sync();
    if (is_scaled) unscale_cholesky(group, a, row_shifts);
    return conclude(group, {a.start, int(a.pitch), n}, n, code, false);
}

__device__ __noinline__ bool solve_column_wide(Factors factors, Scalar* x, const Scalar* b) {
    return solve_wide(Lanes(1), factors, x, {false, b, 0});
}

INLINE void substitute_column(const Factors& factors, Region region, Op op, Scalar* x) {
    int n = factors.n;
    bool is_forward = has_below(region) == (op == Op::Plain);
    NO_UNROLL for (int step = 0; step < n; step++) {
        int row = is_forward ? step : n - 1 - step;
        Scalar sum = x[row];
        UNROLL_BY(4) for (int earlier = 0; earlier < step; earlier++) {
            int col = is_forward ? earlier : n - 1 - earlier;
            sum = minus_product(sum, factors.entry(row, col, op), x[col]);
        }
        x[row] = has_diagonal(region) ? quotient(sum, factors.entry(row, row, op)) : sum;
    }
}

// Solves with a triangle or a Cholesky factor for `b` into `x`. A member takes a column at a time. A column
// with extreme entries or pivots, or one that overflows, is solved with unbounded exponents.
INLINE Code substitute_in_memory(const Group& group, const Factors& factors, Columns x, Columns b) {
    int n = factors.n;
    Code code = Code::Ok;
    RangeCheck pivots;
    NO_UNROLL for (int k = 0; k < n && has_diagonal(factors.region); k++) {
        judge_pivot(code, factors.entry(k, k, Op::Plain));
        pivots.see(factors.entry(k, k, Op::Plain));
    }

    bool has_non_finite = false;
    NO_UNROLL for (int col = group.member(); col < x.count && code == Code::Ok; col += group.size()) {
        RangeCheck check = pivots;
        UNROLL_BY(4) for (int row = 0; row < n; row++) {
            x[col][row] = b[col][row];
            check.see(b[col][row]);
        }
        substitute_column(factors, factors.region, factors.op, x[col]);
        if (factors.form == Form::Cholesky) substitute_column(factors, Region::Lower, Op::Adjoint, x[col]);
        bool is_in_doubt = check.has_extreme();
        UNROLL_BY(4) for (int row = 0; row < n; row++) is_in_doubt |= !is_finite(x[col][row]);
        if (is_in_doubt) has_non_finite |= !solve_column_wide(factors, x[col], b[col]);
    }
    return conclude(group, x, n, code, has_non_finite);
}
