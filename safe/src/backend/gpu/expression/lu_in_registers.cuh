// LU factors with partial pivoting in one thread's registers, and solves from them. Each loop is unrolled.
#pragma once
#include "factor_in_registers.cuh"

// Registers cannot be indexed at run time, so each row is a candidate for the swap.
template <int N, int COLS> INLINE void swap_rows(Small<Scalar, N, COLS>& a, int k, u32 pivot) {
    UNROLL for (int row = k + 1; row < N; row++) {
        UNROLL for (int col = 0; col < COLS; col++) swap_if(pivot == row + 1, a(k, col), a(row, col));
    }
}

// The factors are packed, and the pivots counted from 1, as in LAPACK. Factors that have grown fail, since a
// solve from them could lack a correct digit.
template <int N>
INLINE Code find_lu(const Small<Scalar, N, N>& a, Small<Scalar, N, N>& lu, Small<u32, N, 1>& pivots) {
    lu = a;
    Code code = are_all_finite(a) ? Code::Ok : Code::NotFinite;
    UNROLL for (int k = 0; k < N; k++) {
        Real largest = abs1(lu(k, k));
        pivots(k, 0) = k + 1;
        UNROLL for (int row = k + 1; row < N; row++) {
            if (abs1(lu(row, k)) > largest) {
                largest = abs1(lu(row, k));
                pivots(k, 0) = row + 1;
            }
        }
        swap_rows(lu, k, pivots(k, 0));
        judge_pivot(code, lu(k, k));
        if (has_grown(largest, column_size(a, k), N)) fail(&code, Code::Singular);
        // The reciprocal of an extreme pivot may be out of range, so both sides of the division are scaled.
        Real scale = largest < SAFE_MIN ? SAFE_MAX : largest > SAFE_MAX ? SAFE_MIN : 1;
        Scalar inverse = reciprocal(lu(k, k) * scale);
        UNROLL for (int row = k + 1; row < N; row++) {
            lu(row, k) = lu(row, k) * scale * inverse;
            UNROLL for (int col = k + 1; col < N; col++) {
                lu(row, col) = minus_product(lu(row, col), lu(row, k), lu(k, col));
            }
        }
    }
    if (!are_all_finite(lu)) fail(&code, Code::NotFinite);
    return conclude(lu, code);
}

template <int N, int COLS>
INLINE Code solve_from_lu(const Small<Scalar, N, N>& lu, const Small<u32, N, 1>& pivots,
                          Small<Scalar, N, COLS> b, Small<Scalar, N, COLS>& x) {
    UNROLL for (int k = 0; k < N; k++) swap_rows(b, k, pivots(k, 0));
    RangeCheck check;
    UNROLL for (int k = 0; k < N; k++) check.see(lu(k, k));
    see_all(check, b);
    x = b;
    substitute<Uplo::StrictLower, Op::Plain>(lu, x);
    substitute<Uplo::Upper, Op::Plain>(lu, x);
    if (__builtin_expect(!check.has_extreme() && are_all_finite(x), 1)) return Code::Ok;

    LocalCopy<N, N> factors(lu);
    LocalCopy<N, COLS> right_sides(b);
    LocalCopy<N, COLS> halfway(b);
    auto triangle = [&](Uplo uplo) {
        return Factors{factors.values, N, N, Form::Triangular, uplo, Op::Plain, nullptr};
    };
    Code code = substitute_alone(triangle(Uplo::StrictLower), halfway.columns(), right_sides.columns());
    fail(&code, substitute_alone(triangle(Uplo::Upper), right_sides.columns(), halfway.columns()));
    right_sides.copy_to(x);
    return code;
}
