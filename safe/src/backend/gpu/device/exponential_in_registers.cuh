// The routine of exponential.cuh, for a matrix in one thread's registers.
#pragma once
#include "exponential.cuh"

// A team of one thread, whose tile is the whole matrix.
template <int N> struct WholeTile {
    Small<Scalar, N, N> left;

    INLINE bool is_diagonal(int row, int col) const { return row == col; }
    INLINE Real largest(Real size) const { return size; }
    INLINE void sum(Real (&)[3]) const {}
    INLINE bool any(bool holds) const { return holds; }
    INLINE void keep_as_left(const Small<Scalar, N, N>& tile) { left = tile; }

    INLINE void share(const Real (&ones)[N], Real (&of_rows)[N], Real (&of_cols)[N]) const {
        UNROLL for (int k = 0; k < N; k++) of_rows[k] = of_cols[k] = ones[k];
    }

    INLINE Small<Scalar, N, N> times(const Small<Scalar, N, N>& right) const {
        Small<Scalar, N, N> product = {};
        UNROLL for (int at = 0; at < N * N; at++) {
            UNROLL for (int k = 0; k < N; k++) product.values[at] =
                plus_product(product.values[at], left(at % N, k), right(k, at / N));
        }
        return product;
    }
};

template <int N> INLINE Code find_exponential(const Small<Scalar, N, N>& a, Small<Scalar, N, N>& out) {
    WholeTile<N> team;
    out = a;
    Code code = exponentiate(team, out);
    return conclude(out, code);
}
