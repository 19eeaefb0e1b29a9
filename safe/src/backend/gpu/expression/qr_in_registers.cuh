// QR factors and least squares in one thread's registers, for expressions. Each loop is unrolled. The rare
// problem whose rank is not proven is copied to local memory, and goes to pivoted.cuh.
#pragma once
#include "factor_in_registers.cuh"
#include "pivoted.cuh"

// A matrix factored by Householder's method, and packed as in LAPACK.
template <int M, int N> struct SmallQr {
    static constexpr int STEPS = M < N ? M : N;
    Small<Scalar, M, N> packed;
    Scalar taus[STEPS];

    INLINE explicit SmallQr(const Small<Scalar, M, N>& a) : packed(a) {
        UNROLL for (int k = 0; k < STEPS; k++) {
            make_reflector(k);
            UNROLL for (int col = k + 1; col < N; col++) reflect(k, conjugated(taus[k]), packed, col);
        }
    }

    INLINE Real squares_from_diagonal(int k) const {
        Real squares = 0;
        UNROLL for (int row = k; row < M; row++) squares = plus_square(squares, packed(row, k));
        return squares;
    }

    INLINE void make_reflector(int k) {
        Real squares = squares_from_diagonal(k);
        Real unscaling = 1;
        if (__builtin_expect(!are_squares_in_range(squares), 0)) {
            Real factor = rescuing_factor(squares);
            UNROLL for (int row = k; row < M; row++) packed(row, k) = packed(row, k) * factor;
            squares = squares_from_diagonal(k);
            unscaling = 1 / factor;
        }
        Reflector reflector(packed(k, k), squares);
        UNROLL for (int row = k + 1; row < M; row++) packed(row, k) = packed(row, k) * reflector.scale;
        packed(k, k) = scalar(reflector.beta * unscaling);
        taus[k] = reflector.tau;
    }

    // Multiplies one column of `b` by I − `tau` v vᴴ, with the vector of step k.
    template <int COLS> INLINE void reflect(int k, Scalar tau, Small<Scalar, M, COLS>& b, int col) const {
        Scalar dot = b(k, col);
        UNROLL for (int row = k + 1; row < M; row++) dot =
            plus_product(dot, conjugated(packed(row, k)), b(row, col));
        Scalar weight = tau * dot;
        b(k, col) = b(k, col) - weight;
        UNROLL for (int row = k + 1; row < M; row++) b(row, col) =
            minus_product(b(row, col), packed(row, k), weight);
    }

    // What row k of R, and column k of Q, are multiplied by so that the diagonal is not negative.
    INLINE Real sign(int k) const { return real_part(packed(k, k)) < 0 ? -1 : 1; }

    INLINE Small<Scalar, STEPS, N> triangle(bool is_signed) const {
        Small<Scalar, STEPS, N> r;
        UNROLL for (int col = 0; col < N; col++) {
            UNROLL for (int row = 0; row < STEPS; row++) {
                r(row, col) = row > col   ? scalar(0)
                              : is_signed ? packed(row, col) * sign(row)
                                          : packed(row, col);
            }
        }
        return r;
    }

    INLINE Code outcome() const { return are_all_finite(packed) ? Code::Ok : Code::NotFinite; }
};

template <int M, int N, int K> INLINE Code find_r(const Small<Scalar, M, N>& a, Small<Scalar, K, N>& r) {
    SmallQr<M, N> factors(a);
    r = factors.triangle(true);
    return conclude(r, factors.outcome());
}

template <int M, int N, int K>
INLINE Code find_q_and_r(const Small<Scalar, M, N>& a, Small<Scalar, M, K>& q, Small<Scalar, K, N>& r) {
    SmallQr<M, N> factors(a);
    r = factors.triangle(true);
    UNROLL for (int col = 0; col < K; col++) {
        UNROLL for (int row = 0; row < M; row++) q(row, col) = scalar(row == col ? factors.sign(col) : 0);
        // The later reflectors leave this column as it is.
        UNROLL for (int k = col; k >= 0; k--) factors.reflect(k, factors.taus[k], q, col);
    }
    return conclude(q, conclude(r, factors.outcome()));
}

// The Frobenius norm of the inverse of `r` with unit columns, or with a unit norm if it `scales_whole`; see
// least_squares/full_rank.rs. It is infinite for a matrix near the ends of the range.
template <int N> INLINE Real condition_bound(const Small<Scalar, N, N>& r, bool scales_whole) {
    Real squares[N];
    Real total = 0;
    bool is_in_range = true;
    Small<Scalar, N, N> inverse;
    UNROLL for (int col = 0; col < N; col++) {
        squares[col] = 0;
        UNROLL for (int row = 0; row <= col; row++) squares[col] = plus_square(squares[col], r(row, col));
        UNROLL for (int row = 0; row < N; row++) inverse(row, col) = scalar(row == col);
        total += squares[col];
        is_in_range &= are_squares_in_range(squares[col]);
    }
    substitute<Uplo::Upper, Op::Plain>(r, inverse);
    // Dividing a column of the matrix multiplies that row of its inverse.
    Real bound = 0;
    UNROLL for (int row = 0; row < N; row++) {
        Real row_squares = 0;
        UNROLL for (int col = row; col < N; col++) row_squares = plus_square(row_squares, inverse(row, col));
        bound = fma(row_squares, scales_whole ? total : squares[row], bound);
    }
    return is_in_range ? sqrt(bound) : real_infinity();
}

__device__ __noinline__ u32 solve_pivoted_alone(ReducedProblem problem, SolverMemory memory, int rows,
                                                int cols, int rhs_count, Cutoff cutoff) {
    CooperativeGroup group(1);
    return PivotedSolver(problem, group, memory, rows, cols, rhs_count, cutoff).run();
}

// Gives the rank of `a`, which is finite and has no more rows than columns.
template <int M, int N, int K>
INLINE u32 solve_pivoted(const Small<Scalar, M, N>& a, const Small<Scalar, M, K>& b, Cutoff cutoff,
                         Small<Scalar, N, K>& x, Proof proof) {
    LocalCopy<M, N> matrix(a);
    LocalCopy<M, K> right_sides(b);
    LocalCopy<N, K> solutions(x);
    Real residuals[K] = {};
    Scalar scalars[SolverMemory::scalar_count(M, N, K)];
    Real lengths[N];
    u64 indices[SolverMemory::index_count(M, N)];
    ReducedProblem problem = {matrix.values,    M,         false, right_sides.values, M,
                              solutions.values, residuals, proof};
    u32 rank = solve_pivoted_alone(problem, {scalars, lengths, indices}, M, N, K, cutoff);
    solutions.copy_to(x);
    // That is how the solver reports a column whose norm overflows.
    if (residuals[0] != residuals[0]) x(0, 0) = not_a_number();
    return rank;
}

template <int M, int N, int K>
INLINE Code least_squares(const Small<Scalar, M, N>& a, Small<Scalar, M, K> b, Small<Scalar, N, K>& x,
                          Small<u32, 1, 1>& ranks, Real cutoff) {
    bool is_finite_input;
    u32& rank = ranks(0, 0);
    rank = M < N ? M : N;
    if constexpr (M >= N) {
        SmallQr<M, N> factors(a);
        Small<Scalar, N, K> top;
        UNROLL for (int col = 0; col < K; col++) {
            UNROLL for (int k = 0; k < N; k++) factors.reflect(k, conjugated(factors.taus[k]), b, col);
            UNROLL for (int row = 0; row < N; row++) top(row, col) = b(row, col);
        }
        Small<Scalar, N, N> r = factors.triangle(false);
        is_finite_input = are_all_finite(r) && are_all_finite(b);
        x = top;
        substitute<Uplo::Upper, Op::Plain>(r, x);
        Proof proof = proof_from(condition_bound(r, false), cutoff, N, N);
        if (__builtin_expect(is_finite_input && proof != Proof::All, 0))
            rank = solve_pivoted(r, top, {cutoff, M, N}, x, proof);
    } else {
        Small<Scalar, N, M> adjoint;
        UNROLL for (int at = 0; at < M * N; at++) adjoint.values[at] = conjugated(a(at / N, at % N));
        SmallQr<N, M> factors(adjoint);
        Small<Scalar, M, M> r = factors.triangle(false);
        is_finite_input = are_all_finite(r) && are_all_finite(b);
        Small<Scalar, M, K> top = b;
        substitute<Uplo::Upper, Op::Adjoint>(r, top);
        UNROLL for (int col = 0; col < K; col++) {
            UNROLL for (int row = 0; row < N; row++) x(row, col) =
                row < M ? top(min(row, M - 1), col) : scalar(0);
            UNROLL for (int k = M - 1; k >= 0; k--) factors.reflect(k, factors.taus[k], x, col);
        }
        Proof proof = proof_from(condition_bound(r, true), cutoff, M, N);
        if (__builtin_expect(is_finite_input && proof != Proof::All, 0))
            rank = solve_pivoted(a, b, {cutoff, M, N}, x, proof);
    }
    bool has_failed = !is_finite_input || !are_all_finite(x);
    if (has_failed) rank = 0;
    return conclude(x, has_failed ? Code::NotFinite : Code::Ok);
}
