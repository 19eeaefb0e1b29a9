// For the generated kernels that keep each problem's small matrices in registers.
#pragma once
#include "problem.cuh"

template <Op LEFT, Op RIGHT, class T, int ROWS, int COLS, int A_ROWS, int A_COLS, class B>
INLINE void multiply(Small<T, ROWS, COLS>& c, const Small<T, A_ROWS, A_COLS>& a, const B& b) {
    constexpr int TERMS = LEFT == Op::Plain ? A_COLS : A_ROWS;
    UNROLL for (int col = 0; col < COLS; col++) {
        UNROLL for (int row = 0; row < ROWS; row++) {
            T sum = entry<LEFT>(a, row, 0) * entry<RIGHT>(b, 0, col);
            UNROLL for (int term = 1; term < TERMS; term++) sum =
                plus_product(sum, entry<LEFT>(a, row, term), entry<RIGHT>(b, term, col));
            c(row, col) = sum;
        }
    }
}
