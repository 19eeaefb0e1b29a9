// Inverses of order 2, with partial pivoting. With so few bytes to a matrix, the tiles and the pivot
// order of eliminate.cu cost more than the memory does. A thread takes PER_THREAD, THREADS apart.
#include "status.cuh"

struct alignas(16) Square {
    Scalar columns[2][2];
};

INLINE Real taint_of(Square a) {
    return tainted(tainted(tainted(tainted(0, a.columns[0][0]), a.columns[0][1]), a.columns[1][0]), a.columns[1][1]);
}

INLINE u8 invert(Square& a) {
    bool is_bad = taint_of(a) != 0, swaps = rank(a.columns[0][1]) > rank(a.columns[0][0]);
    auto entry = [&](int row, int col) { return swaps ? a.columns[col][1 - row] : a.columns[col][row]; };
    Scalar first = entry(0, 0), first_scale = reciprocal(first), below = entry(1, 0) * first_scale;
    Scalar second = minus_product(entry(1, 1), below, entry(0, 1)), second_scale = reciprocal(second);
    Scalar above = entry(0, 1) * second_scale;
    Scalar left[] = {plus_product(scalar(1), above, below) * first_scale, -below * second_scale};
    Scalar right[] = {-above * first_scale, second_scale};
    UNROLL for (int row = 0; row < 2; row++) {
        a.columns[0][row] = swaps ? right[row] : left[row];
        a.columns[1][row] = swaps ? left[row] : right[row];
    }
    bool is_singular = equals(first, 0) || equals(second, 0);
    return is_bad ? NOT_FINITE : is_singular ? SINGULAR : tainted(taint_of(a), second) != 0 ? NOT_FINITE : OK;
}

// `x` may be `a`.
KERNEL void __launch_bounds__(THREADS) invert_2x2(Square* x, const Square* a, u64 batch, u8* codes, u32* alarm) {
    u64 first = u64(blockIdx.x) * (PER_THREAD * THREADS) + threadIdx.x;
    Square held[PER_THREAD];
    UNROLL for (int step = 0; step < PER_THREAD; step++) {
        if (first + step * THREADS < batch) held[step] = a[first + step * THREADS];
    }
    UNROLL for (int step = 0; step < PER_THREAD; step++) {
        u64 matrix = first + step * THREADS;
        if (matrix >= batch) return;
        u8 outcome = invert(held[step]);
        Scalar nan = not_a_number();
        x[matrix] = outcome == OK ? held[step] : Square{nan, nan, nan, nan};
        report(codes + matrix, outcome, alarm);
    }
}
