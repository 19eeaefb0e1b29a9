// The routines of factor_in_memory.cuh, as a generated kernel calls them on its matrices in shared memory.
// All threads of the problem make each call, and the results are complete after the next barrier.
#pragma once
#include "factor_in_memory.cuh"
#include "in_shared_memory.cuh"

template <int N> using SharedSquare = Shared<Scalar, N, N>;

template <int N> INLINE Square square_of(SharedSquare<N> a) { return {a.start, a.PITCH, N}; }
template <int N, int COLS> INLINE Columns columns_of(Shared<Scalar, N, COLS> x) {
    return {x.start, x.PITCH, COLS};
}

// Sets each element of `x` to `element(row, col)`.
template <int GROUP_SIZE, int N, int COLS, class Element>
INLINE void fill(const Problem<GROUP_SIZE>& problem, Shared<Scalar, N, COLS> x, Element element) {
    UNROLL_BY(2) for (u32 at = problem.thread; at < N * COLS; at += GROUP_SIZE) {
        x(at % N, at / N) = element(at % N, at / N);
    }
}

// `copy` has room for the matrix, and `memory` for the slow path.
template <int N> INLINE EliminationInMemory elimination_of(SharedSquare<N> a, char* copy, char* memory) {
    return {square_of(a), square_of(SharedSquare<N>(copy)), memory};
}

template <int GROUP_SIZE, int N, int COLS>
INLINE Code find_solution(const Problem<GROUP_SIZE>& problem, SharedSquare<N> a, Shared<Scalar, N, COLS> b,
                          Shared<Scalar, N, COLS> x, char* copy, char* memory) {
    fill(problem, x, b);
    return solve_in_memory(group_of(problem), elimination_of(a, copy, memory), columns_of(x), columns_of(b));
}

template <int GROUP_SIZE, int N>
INLINE Code find_inverse(const Problem<GROUP_SIZE>& problem, SharedSquare<N> a, SharedSquare<N> x, char* copy,
                         char* memory) {
    fill(problem, x, [](int row, int col) { return scalar(row == col); });
    return invert_in_memory(group_of(problem), elimination_of(a, copy, memory), columns_of(x));
}

template <int GROUP_SIZE, int N>
INLINE Code find_determinant(const Problem<GROUP_SIZE>& problem, SharedSquare<N> a, SharedSquare<1> value,
                             char* copy, char* memory) {
    Wide determinant(scalar(1));
    Code code = find_determinant_in_memory(group_of(problem), elimination_of(a, copy, memory), determinant);
    if (problem.thread == 0) value(0, 0) = determinant.narrow();
    return code;
}

template <int GROUP_SIZE, int N>
INLINE Code find_log_determinant(const Problem<GROUP_SIZE>& problem, SharedSquare<N> a, SharedSquare<1> sign,
                                 Shared<Real, 1, 1> logarithm, char* copy, char* memory) {
    Wide determinant(scalar(1));
    Code code = find_determinant_in_memory(group_of(problem), elimination_of(a, copy, memory), determinant);
    if (problem.thread == 0) {
        sign(0, 0) = sign_of(determinant);
        logarithm(0, 0) = logarithm_of(determinant);
    }
    return code;
}

// The factor replaces the matrix, so both are the same memory.
template <int GROUP_SIZE, int N>
INLINE Code find_cholesky(const Problem<GROUP_SIZE>& problem, SharedSquare<N>, SharedSquare<N> l,
                          char* shifts) {
    return cholesky_in_memory(group_of(problem), square_of(l), reinterpret_cast<short*>(shifts));
}

template <Form FORM, Uplo UPLO, Op OP, int GROUP_SIZE, int N, int COLS>
INLINE Code solve_from_factor(const Problem<GROUP_SIZE>& problem, SharedSquare<N> a,
                              Shared<Scalar, N, COLS> b, Shared<Scalar, N, COLS> x) {
    Factors factors = {a.start, a.PITCH, N, FORM, UPLO, OP, nullptr};
    return substitute_in_memory(group_of(problem), factors, columns_of(x), columns_of(b));
}
