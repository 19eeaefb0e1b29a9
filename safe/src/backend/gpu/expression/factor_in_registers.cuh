// Solves, determinants and Cholesky factors in one thread's registers, for expressions. Each loop is
// unrolled. The rare matrix with extreme entries is copied to local memory, and goes to factor_in_memory.cuh.
#pragma once
#include "factor_in_memory.cuh"
#include "problem.cuh"

INLINE Group this_thread_alone() { return {Lanes(1), 0, 1}; }

template <int ROWS, int COLS> INLINE void see_all(RangeCheck& check, const Small<Scalar, ROWS, COLS>& a) {
    UNROLL for (int at = 0; at < ROWS * COLS; at++) check.see(a.values[at]);
}

// A matrix whose address is taken lives in local memory, so only such a copy may go to another function.
template <int ROWS, int COLS> struct LocalCopy {
    Scalar values[ROWS * COLS];

    INLINE explicit LocalCopy(const Small<Scalar, ROWS, COLS>& a) {
        UNROLL for (int at = 0; at < ROWS * COLS; at++) values[at] = a.values[at];
    }

    INLINE void copy_to(Small<Scalar, ROWS, COLS>& a) const {
        UNROLL for (int at = 0; at < ROWS * COLS; at++) a.values[at] = values[at];
    }

    INLINE Square square() { return {values, ROWS, ROWS}; }
    INLINE Columns columns() { return {values, ROWS, COLS}; }
};

__device__ __noinline__ Code solve_alone(Square a, Columns x, short* shifts, Wide* determinant) {
    return solve_in_memory(this_thread_alone(), a, x, shifts, determinant);
}

__device__ __noinline__ Code cholesky_alone(Square a, short* shifts) {
    return cholesky_in_memory(this_thread_alone(), a, shifts);
}

__device__ __noinline__ Code substitute_alone(Factors factors, Columns x, Columns b) {
    return substitute_in_memory(this_thread_alone(), factors, x, b);
}

INLINE void swap_if(bool swaps, Scalar& a, Scalar& b) {
    Scalar old = a;
    a = swaps ? b : a;
    b = swaps ? old : b;
}

// Makes `a` upper triangular by elimination with partial pivoting, and does the same to the first SIDES
// columns of `x`. `is_odd` gets the parity of the row swaps.
template <int SIDES, int N, int COLS>
INLINE Code eliminate(Small<Scalar, N, N>& a, Small<Scalar, N, COLS>& x, bool& is_odd) {
    Code code = Code::Ok;
    is_odd = false;
    UNROLL for (int k = 0; k < N; k++) {
        // Registers cannot be indexed at run time, so each better candidate changes places with row k.
        UNROLL for (int row = k + 1; row < N; row++) {
            bool swaps = rank(a(row, k)) > rank(a(k, k));
            UNROLL for (int col = k; col < N; col++) swap_if(swaps, a(k, col), a(row, col));
            UNROLL for (int col = 0; col < SIDES; col++) swap_if(swaps, x(k, col), x(row, col));
            is_odd ^= swaps;
        }
        judge_pivot(code, a(k, k));
        Scalar scale = reciprocal(a(k, k));
        UNROLL for (int row = k + 1; row < N; row++) {
            Scalar multiplier = a(row, k) * scale;
            UNROLL for (int col = k + 1; col < N; col++) a(row, col) =
                minus_product(a(row, col), multiplier, a(k, col));
            UNROLL for (int col = 0; col < SIDES; col++) x(row, col) =
                minus_product(x(row, col), multiplier, x(k, col));
        }
    }
    return code;
}

template <Region REGION, Op OP, int N, int COLS>
INLINE void substitute(const Small<Scalar, N, N>& a, Small<Scalar, N, COLS>& x) {
    constexpr bool IS_FORWARD = has_below(REGION) == (OP == Op::Plain);
    UNROLL for (int step = 0; step < N; step++) {
        int k = IS_FORWARD ? step : N - 1 - step;
        Scalar scale = reciprocal(entry<OP>(a, k, k));
        UNROLL for (int col = 0; col < COLS; col++) {
            if (has_diagonal(REGION)) x(k, col) = x(k, col) * scale;
            UNROLL for (int later = step + 1; later < N; later++) {
                int row = IS_FORWARD ? later : N - 1 - later;
                x(row, col) = minus_product(x(row, col), entry<OP>(a, row, k), x(k, col));
            }
        }
    }
}

// Turns the right-hand sides in `x` into the solutions.
template <int N, int COLS> INLINE Code solve(Small<Scalar, N, N> a, Small<Scalar, N, COLS>& x) {
    RangeCheck check;
    see_all(check, a);
    see_all(check, x);
    if (__builtin_expect(check.has_extreme(), 0)) {
        LocalCopy<N, N> matrix(a);
        LocalCopy<N, COLS> sides(x);
        short shifts[2 * N + 1 + COLS];
        Code code = solve_alone(matrix.square(), sides.columns(), shifts, nullptr);
        sides.copy_to(x);
        return code;
    }
    bool is_odd;
    Code code = eliminate<COLS>(a, x, is_odd);
    substitute<Region::Upper, Op::Plain>(a, x);
    if (!are_all_finite(x)) fail(&code, Code::NotFinite);
    return conclude(x, code);
}

template <int N> INLINE Code invert(const Small<Scalar, N, N>& a, Small<Scalar, N, N>& x) {
    UNROLL for (int at = 0; at < N * N; at++) x.values[at] = scalar(at % N == at / N);
    return solve(a, x);
}

template <int N> INLINE Code find_determinant(Small<Scalar, N, N> a, Wide& determinant) {
    RangeCheck check;
    see_all(check, a);
    if (__builtin_expect(check.has_extreme(), 0)) {
        LocalCopy<N, N> matrix(a);
        short shifts[2 * N + 1];
        Wide found(scalar(1));
        Code code = solve_alone(matrix.square(), {nullptr, 0, 0}, shifts, &found);
        determinant = found;
        return settle_determinant(determinant, code);
    }
    Small<Scalar, N, 1> no_sides;
    bool is_odd;
    Code code = eliminate<0>(a, no_sides, is_odd);
    determinant = Wide(is_odd ? -a(0, 0) : a(0, 0));
    UNROLL for (int k = 1; k < N; k++) determinant = determinant * Wide(a(k, k));
    return settle_determinant(determinant, code);
}

// Overwrites the lower triangle of `a` with its Cholesky factor, and the rest with zeros.
template <int N> INLINE Code cholesky(Small<Scalar, N, N>& a) {
    bool has_tiny_diagonal = false;
    UNROLL for (int col = 0; col < N; col++) {
        UNROLL for (int row = 0; row < col; row++) a(row, col) = scalar(0);
        a(col, col) = scalar(real_part(a(col, col)));
        has_tiny_diagonal |= is_tiny_diagonal(a(col, col));
    }
    if (__builtin_expect(has_tiny_diagonal, 0)) {
        LocalCopy<N, N> matrix(a);
        short shifts[N];
        Code code = cholesky_alone(matrix.square(), shifts);
        matrix.copy_to(a);
        return code;
    }
    Code code = are_all_finite(a) ? Code::Ok : Code::NotFinite;
    UNROLL for (int k = 0; k < N; k++) {
        // Overflow on the way ends in a pivot that is not positive.
        Real pivot = real_part(a(k, k));
        if (!(pivot > 0)) fail(&code, Code::NotPositiveDefinite);
        Real root = sqrt(pivot);
        Real scale = 1 / root;
        a(k, k) = scalar(root);
        UNROLL for (int row = k + 1; row < N; row++) a(row, k) = a(row, k) * scale;
        UNROLL for (int col = k + 1; col < N; col++) {
            UNROLL for (int row = col; row < N; row++) a(row, col) =
                minus_product(a(row, col), a(row, k), conjugated(a(col, k)));
        }
    }
    return conclude(a, code);
}

// Solves with a triangle or a Cholesky factor for `b` into `x`.
template <Form FORM, Region REGION, Op OP, int N, int COLS>
INLINE Code solve_from_factor(const Small<Scalar, N, N>& a, Small<Scalar, N, COLS>& x,
                              const Small<Scalar, N, COLS>& b) {
    RangeCheck check;
    UNROLL for (int k = 0; k < N; k++) {
        if (has_diagonal(REGION)) check.see(a(k, k));
    }
    see_all(check, b);
    UNROLL for (int at = 0; at < N * COLS; at++) x.values[at] = b.values[at];
    substitute<REGION, OP>(a, x);
    if (FORM == Form::Cholesky) substitute<Region::Lower, Op::Adjoint>(a, x);
    if (__builtin_expect(!check.has_extreme() && are_all_finite(x), 1)) return Code::Ok;

    LocalCopy<N, N> factor(a);
    LocalCopy<N, COLS> sides(b);
    LocalCopy<N, COLS> solutions(b);
    Code code = substitute_alone({factor.values, N, N, FORM, REGION, OP, nullptr}, solutions.columns(),
                                 sides.columns());
    solutions.copy_to(x);
    return code;
}
