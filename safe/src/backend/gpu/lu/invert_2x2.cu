// The inverse of each 2 × 2 matrix in a batch of `f32`, by Gauss-Jordan elimination with partial pivoting.
//
// With so few bytes to a matrix, the tiles and the pivot order of eliminate.cu cost more than the memory
// does. Here a thread loads whole matrices straight into registers, and its matrices are THREADS apart.
//
//   THREADS     The threads of a block.
//   PER_THREAD  The matrices for one thread.
//
// `Invert2x2Arguments` is defined in in_registers.rs.
#include "arguments.cuh"
#include "range.cuh"
#include "status.cuh"

static_assert(!DOUBLE && !COMPLEX, "extreme entries rely on a wider type");

struct alignas(16) Matrix2x2 {
    float columns[2][2];

    INLINE Real taint() const {
        return tainted(tainted(tainted(tainted(0, columns[0][0]), columns[0][1]), columns[1][0]),
                       columns[1][1]);
    }
};

// Inverts a finite matrix, with intermediate values of type `Work`.
template <class Work> INLINE Code invert_in(Matrix2x2& a) {
    bool swaps = rank(a.columns[0][1]) > rank(a.columns[0][0]);
    auto entry = [&](int row, int col) -> Work {
        return swaps ? a.columns[col][1 - row] : a.columns[col][row];
    };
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
    if (first_pivot == 0 || second_pivot == 0) return Code::Singular;
    return a.taint() == 0 ? Code::Ok : Code::NotFinite;
}

INLINE Code invert(Matrix2x2& a) {
    RangeCheck check;
    UNROLL for (int at = 0; at < 4; at++) check.see(a.columns[at / 2][at % 2]);
    if (__builtin_expect(!check.has_extreme(), 1)) return invert_in<float>(a);
    // Double precision has the range for every step.
    return a.taint() == 0 ? invert_in<double>(a) : Code::NotFinite;
}

KERNEL void __launch_bounds__(THREADS) invert_2x2(Invert2x2Arguments arguments) {
    const Matrix2x2* a = reinterpret_cast<const Matrix2x2*>(arguments.a);
    Matrix2x2* x = reinterpret_cast<Matrix2x2*>(arguments.x);
    u64 first = u64(blockIdx.x) * (PER_THREAD * THREADS) + threadIdx.x;

    // Phase 1: start all loads.
    Matrix2x2 held[PER_THREAD];
    UNROLL for (int step = 0; step < PER_THREAD; step++) {
        u64 matrix = first + step * THREADS;
        if (matrix < arguments.batch) held[step] = a[matrix];
    }

    // Phase 2: invert and store each matrix.
    UNROLL for (int step = 0; step < PER_THREAD; step++) {
        u64 matrix = first + step * THREADS;
        if (matrix >= arguments.batch) return;
        Code outcome = invert(held[step]);
        Scalar nan = not_a_number();
        x[matrix] = outcome == Code::Ok ? held[step] : Matrix2x2{nan, nan, nan, nan};
        report(arguments.outcomes, matrix, outcome);
    }
}
