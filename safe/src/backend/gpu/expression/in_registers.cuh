// For the generated kernels that keep each problem's small matrices in registers.
#pragma once
#include "problem.cuh"

template <Op LEFT, Op RIGHT, int ROWS, int COLS, int TERMS, class A, class B>
INLINE auto product(const A& a, const B& b) {
    typedef decltype(entry<LEFT>(a, 0, 0)) T;
    Small<T, ROWS, COLS> c;
    UNROLL for (int col = 0; col < COLS; col++) {
        UNROLL for (int row = 0; row < ROWS; row++) {
            T sum = entry<LEFT>(a, row, 0) * entry<RIGHT>(b, 0, col);
            UNROLL for (int term = 1; term < TERMS; term++) sum =
                plus_product(sum, entry<LEFT>(a, row, term), entry<RIGHT>(b, term, col));
            c(row, col) = sum;
        }
    }
    return c;
}
