// Inverses of order 2 in single precision, by Gauss-Jordan elimination with partial pivoting.
// With so few bytes to a matrix, the tiles and the pivot order of eliminate.cu cost more than the
// memory does. A thread takes PER_THREAD matrices, THREADS apart.
#include "range.cuh"
#include "status.cuh"

static_assert(!DOUBLE && !COMPLEX, "extreme entries rely on a wider type");

struct alignas(16) Matrix2x2 {
    float columns[2][2];

    INLINE Real taint() const {
        return tainted(tainted(tainted(tainted(0, columns[0][0]), columns[0][1]), columns[1][0]), columns[1][1]);
    }
};

// Inverts a finite matrix, with intermediate values of type `Work`.
template <class Work> INLINE u8 invert_in(Matrix2x2& a) {
    bool swaps = rank(a.columns[0][1]) > rank(a.columns[0][0]);
    auto entry = [&](int row, int col) -> Work { return swaps ? a.columns[col][1 - row] : a.columns[col][row]; };
    Work first_pivot = entry(0, 0);
    Work first_scale = 1 / first_pivot;
    Work below = entry(1, 0) * first_scale;
    Work second_pivot = fma(-below, entry(0, 1), entry(1, 1));
    Work second_scale = 1 / second_pivot;
    Work above = entry(0, 1) * second_scale;
    Work left[] = {fma(above, below, Work(1)) * first_scale, -below * second_scale};
    Work right[] = {-above * first_scale, second_scale};
    // The swap of the rows comes back as a swap of the inverse's columns.
    UNROLL for (int row = 0; row < 2; row++) {
        a.columns[0][row] = swaps ? right[row] : left[row];
        a.columns[1][row] = swaps ? left[row] : right[row];
    }
    if (first_pivot == 0 || second_pivot == 0) return SINGULAR;
    return a.taint() == 0 ? OK : NOT_FINITE;
}

INLINE u8 invert(Matrix2x2& a) {
    RangeCheck check;
    UNROLL for (int at = 0; at < 4; at++) check.see(a.columns[at / 2][at % 2]);
    if (__builtin_expect(!check.has_extreme(), 1)) return invert_in<float>(a);
    // Double precision has the range for every step.
    return a.taint() == 0 ? invert_in<double>(a) : u8(NOT_FINITE);
}

// `x` may be `a`.
KERNEL void __launch_bounds__(THREADS) invert_2x2(Matrix2x2* x, const Matrix2x2* a, u64 batch, u8* codes, u32* alarm) {
    u64 first = u64(blockIdx.x) * (PER_THREAD * THREADS) + threadIdx.x;
    Matrix2x2 held[PER_THREAD];
    UNROLL for (int step = 0; step < PER_THREAD; step++) {
        if (first + step * THREADS < batch) held[step] = a[first + step * THREADS];
    }
    UNROLL for (int step = 0; step < PER_THREAD; step++) {
        u64 matrix = first + step * THREADS;
        if (matrix >= batch) return;
        u8 outcome = invert(held[step]);
        Scalar nan = not_a_number();
        x[matrix] = outcome == OK ? held[step] : Matrix2x2{nan, nan, nan, nan};
        report(codes + matrix, outcome, alarm);
    }
}
