// Eigenvalues and singular values in one thread's registers, by cyclic Jacobi methods: the two-sided one for
// a Hermitian matrix, and the one-sided one of Hestenes for the SVD. Each loop within a sweep is unrolled.
#pragma once
#include "shared_types.cuh"
#include "completion.cuh"
#include "rotation.cuh"
#include "small.cuh"

// Scales the matrix, and gives the factor. A matrix that is not finite is set to zero, and fails.
template <int M, int N> INLINE PowerOfTwo scale_to_unit(Small<Scalar, M, N>& a, Code& code) {
    code = are_all_finite(a) ? Code::Ok : Code::NotFinite;
    Real largest = 0;
    UNROLL for (int at = 0; at < M * N; at++) {
        largest = fmax(largest, fabs(real_part(a.values[at])));
        if (COMPLEX) largest = fmax(largest, fabs(imaginary_part(a.values[at])));
    }
    PowerOfTwo scale = PowerOfTwo::bringing(largest, UNIT_EXPONENT);
    UNROLL for (int at = 0; at < M * N; at++) {
        a.values[at] = code == Code::Ok ? scale.applied(a.values[at]) : scalar(0);
    }
    return scale;
}

template <int N> INLINE Small<Scalar, N, N> small_identity() {
    Small<Scalar, N, N> identity;
    UNROLL for (int at = 0; at < N * N; at++) identity.values[at] = scalar(at % (N + 1) == 0);
    return identity;
}

template <int M, int N> INLINE void rotate_columns(Small<Scalar, M, N>& a, int p, int q, Rotation rotation) {
    UNROLL for (int row = 0; row < M; row++) rotation.apply(a(row, p), a(row, q));
}

template <class T, int M, int N> INLINE void swap_columns_if(bool swaps, Small<T, M, N>& a, int p, int q) {
    UNROLL for (int row = 0; row < M; row++) {
        T old = a(row, p);
        a(row, p) = swaps ? a(row, q) : old;
        a(row, q) = swaps ? old : a(row, q);
    }
}

template <int M, int N> INLINE Real squared_length(const Small<Scalar, M, N>& a, int col) {
    Real squares = 0;
    UNROLL for (int row = 0; row < M; row++) squares = plus_square(squares, a(row, col));
    return squares;
}

template <class Factor, int M, int N>
INLINE void multiply_column(Small<Scalar, M, N>& a, int col, Factor by) {
    UNROLL for (int row = 0; row < M; row++) a(row, col) = a(row, col) * by;
}

// Sorts the values, and the columns of some matrices with them. Equal values keep their order.
template <bool ASCENDS, int N, class... Matrices>
INLINE void sort(Small<Real, 1, N>& values, Matrices&... matrices) {
    UNROLL for (int last = N - 1; last > 0; last--) {
        UNROLL for (int col = 0; col < last; col++) {
            bool swaps = ASCENDS ? values(0, col) > values(0, col + 1) : values(0, col) < values(0, col + 1);
            swap_columns_if(swaps, values, col, col + 1);
            (swap_columns_if(swaps, matrices, col, col + 1), ...);
        }
    }
}

// Makes a unit vector's leading entry (see spectral.cuh) real and positive, and returns the phase applied.
template <int N> INLINE Scalar fix_phase(Small<Scalar, N, N>& v, int col) {
    Real largest = 0;
    UNROLL for (int row = 0; row < N; row++) largest = fmax(largest, squared_magnitude(v(row, col)));
    int leading_row = N - 1;
    Scalar leading = v(N - 1, col);
    UNROLL for (int row = N - 2; row >= 0; row--) {
        if (squared_magnitude(v(row, col)) >= LEADING_SQUARE * largest) {
            leading_row = row;
            leading = v(row, col);
        }
    }
    Scalar phase = LeadingEntry::phase_for(leading);
    UNROLL for (int row = 0; row < N; row++) {
        Scalar entry = v(row, col) * phase;
        v(row, col) = row == leading_row ? scalar(real_part(entry)) : entry;
    }
    return phase;
}

// Undoes the scaling, and gives the outcome. A matrix that has failed gets NaN.
template <int N>
INLINE Code finish_values(const Small<Real, 1, N>& scaled, PowerOfTwo scale, Code code,
                          Small<Real, N, 1>& values) {
    UNROLL for (int k = 0; k < N; k++) values(k, 0) = scale.undone(scaled(0, k));
    if (!is_finite(values(0, 0)) || !is_finite(values(N - 1, 0))) fail(&code, Code::NotFinite);
    UNROLL for (int k = 0; k < N; k++) values(k, 0) = code == Code::Ok ? values(k, 0) : real_nan();
    return code;
}

// Reads only the lower triangle. If the vectors are not used, the compiler leaves their work out.
template <int N>
INLINE Code find_eigenpairs(const Small<Scalar, N, N>& lower, Small<Scalar, N, N>& vectors,
                            Small<Real, N, 1>& values, int most_sweeps = MOST_SWEEPS) {
    // Only the upper triangle of `a` is used.
    Small<Scalar, N, N> a;
    UNROLL for (int q = 0; q < N; q++) {
        UNROLL for (int p = 0; p < N; p++) {
            a(p, q) = p < q ? conjugated(lower(q, p)) : scalar(p == q ? real_part(lower(p, p)) : 0);
        }
    }
    Code code;
    PowerOfTwo scale = scale_to_unit(a, code);
    Small<Real, 1, N> diagonal;
    UNROLL for (int k = 0; k < N; k++) diagonal(0, k) = real_part(a(k, k));
    vectors = small_identity<N>();

    NO_UNROLL for (int sweep = 0;; sweep++) {
        Tolerance tolerance = Tolerance::of_attempt(sweep >= most_sweeps);
        Real least = tolerance.negligible * tolerance.negligible;
        // Entry (p, q) is compared with diagonal entries p and q, which keeps small eigenvalues accurate.
        Real share = tolerance.cosine * tolerance.cosine / 16;
        bool is_diagonal = true;
        UNROLL for (int q = 1; q < N; q++) {
            UNROLL for (int p = 0; p < q; p++) {
                is_diagonal &=
                    squared_magnitude(a(p, q)) <= fma(share, fabs(diagonal(0, p) * diagonal(0, q)), least);
            }
        }
        if (is_diagonal) break;
        if (sweep == 2 * most_sweeps) {
            code = Code::NotConverged;
            break;
        }

        UNROLL for (int p = 0; p < N; p++) {
            UNROLL for (int q = p + 1; q < N; q++) {
                Diagonalising rotation(diagonal(0, p), diagonal(0, q), a(p, q),
                                       squared_magnitude(a(p, q)) > least);
                diagonal(0, p) -= rotation.shift;
                diagonal(0, q) += rotation.shift;
                a(p, q) = scalar(0);
                UNROLL for (int row = 0; row < N; row++) {
                    if (row == p || row == q) continue;
                    Scalar& x = a(min(row, p), max(row, p));
                    Scalar& y = a(min(row, q), max(row, q));
                    // An entry under the diagonal is the conjugate of the one that is held.
                    if (row > p) x = conjugated(x);
                    if (row > q) y = conjugated(y);
                    rotation.apply(x, y);
                    if (row > p) x = conjugated(x);
                    if (row > q) y = conjugated(y);
                }
                rotate_columns(vectors, p, q, rotation);
            }
        }
    }

    sort<true>(diagonal, vectors);
    UNROLL for (int col = 0; col < N; col++) fix_phase(vectors, col);
    return conclude(vectors, finish_values(diagonal, scale, code, values));
}

// Handles the rare columns of U that are too short to normalise. Their lengths are measured again, since
// their squares may have underflowed.
template <int M, int N, bool HAS_VECTORS>
INLINE void mend_negligible(Small<Scalar, M, N>& u, Small<Real, 1, N>& lengths, Real negligible) {
    // A matrix whose address is taken lives in local memory, so only a copy may go to another function.
    Small<Scalar, M, N> copy = u;
    Small<Real, 1, N> measured = lengths;
    Scalar overlaps[N];
    NO_UNROLL for (int col = 0; col < N; col++) {
        if (measured(0, col) <= negligible)
            measured(0, col) = fmin(norm_of(Lanes(1), &copy(0, col), M), negligible);
    }
    if (HAS_VECTORS) complete(Alone(), {copy.values, M, M, N, measured.values, negligible, overlaps});
    u = copy;
    lengths = measured;
}

// The SVD of a matrix with no fewer rows than columns, which `u` holds at the start.
template <bool HAS_VECTORS, int M, int N>
INLINE Code find_tall_svd(Small<Scalar, M, N>& u, Small<Scalar, N, N>& v, Small<Real, N, 1>& values,
                          int most_sweeps) {
    Code code;
    PowerOfTwo scale = scale_to_unit(u, code);
    v = small_identity<N>();

    Tolerance tolerance;
    bool needs_another_sweep = true;
    NO_UNROLL for (int sweep = 0; needs_another_sweep && sweep < 2 * most_sweeps; sweep++) {
        tolerance = Tolerance::of_attempt(sweep >= most_sweeps);
        needs_another_sweep = false;
        Real squares[N];
        UNROLL for (int col = 0; col < N; col++) squares[col] = squared_length(u, col);
        UNROLL for (int p = 0; p < N; p++) {
            UNROLL for (int q = p + 1; q < N; q++) {
                Scalar product = scalar(0);
                UNROLL for (int row = 0; row < M; row++) {
                    product = plus_product(product, conjugated(u(row, p)), u(row, q));
                }
                Rotating rotation(ColumnPair(squares[p], squares[q], product, tolerance, Real(1) / N));
                needs_another_sweep |= rotation.needs_another_sweep;
                squares[p] -= rotation.shift;
                squares[q] += rotation.shift;
                rotate_columns(u, p, q, rotation);
                rotate_columns(v, p, q, rotation);
            }
        }
    }
    if (needs_another_sweep) code = Code::NotConverged;

    // A column that the last sweep left alone may since have grown by a rounding.
    Real negligible = 2 * tolerance.negligible;
    Small<Real, 1, N> lengths;
    bool is_any_negligible = false;
    UNROLL for (int col = 0; col < N; col++) {
        lengths(0, col) = sqrt(squared_length(u, col));
        bool is_negligible = lengths(0, col) <= negligible;
        multiply_column(u, col, is_negligible ? Real(1) : quick_reciprocal(lengths(0, col)));
        is_any_negligible |= is_negligible;
    }
    if (__builtin_expect(is_any_negligible, 0)) mend_negligible<M, N, HAS_VECTORS>(u, lengths, negligible);
    sort<false>(lengths, u, v);
    UNROLL for (int col = 0; col < N; col++) multiply_column(u, col, fix_phase(v, col));
    return conclude(u, conclude(v, finish_values(lengths, scale, code, values)));
}

// The thin SVD, where K is min(M, N). A wide matrix uses the SVD of its adjoint, with U and V swapped.
template <bool HAS_VECTORS, int M, int N, int K>
INLINE Code find_svd(const Small<Scalar, M, N>& a, Small<Scalar, M, K>& u, Small<Scalar, N, K>& v,
                     Small<Real, K, 1>& values, int most_sweeps = MOST_SWEEPS) {
    if constexpr (M >= N) {
        u = a;
        return find_tall_svd<HAS_VECTORS>(u, v, values, most_sweeps);
    } else {
        UNROLL for (int at = 0; at < M * N; at++) v.values[at] = conjugated(a(at / N, at % N));
        return find_tall_svd<HAS_VECTORS>(v, u, values, most_sweeps);
    }
}

template <int M, int N, int K>
INLINE Code find_singular_values(const Small<Scalar, M, N>& a, Small<Real, K, 1>& values) {
    Small<Scalar, M, K> u;
    Small<Scalar, N, K> v;
    return find_svd<false>(a, u, v, values);
}

template <int N> INLINE Code find_eigenvalues(const Small<Scalar, N, N>& a, Small<Real, N, 1>& values) {
    Small<Scalar, N, N> vectors;
    return find_eigenpairs(a, vectors, values);
}
