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
#include "screen.cuh"

static_assert(!DOUBLE && !COMPLEX, "the suspects rely on a wider type");

struct alignas(16) Matrix2x2 {
    float columns[2][2];

    INLINE Real taint() const {
        return tainted(tainted(tainted(tainted(0, columns[0][0]), columns[0][1]), columns[1][0]),
                       columns[1][1]);
    }

    INLINE Real squares() const {
        Real sum = 0;
        UNROLL for (int at = 0; at < 4; at++) sum = plus_square(sum, columns[at / 2][at % 2]);
        return sum;
    }
};

INLINE Matrix2x2 eliminated(const Matrix2x2& a) {
    bool swaps = abs1(a.columns[0][1]) > abs1(a.columns[0][0]);
    auto entry = [&](int row, int col) { return swaps ? a.columns[col][1 - row] : a.columns[col][row]; };
    Real first_scale = 1 / entry(0, 0);
    Real below = entry(1, 0) * first_scale;
    Real second_scale = 1 / fma(-below, entry(0, 1), entry(1, 1));
    Real above = entry(0, 1) * second_scale;
    Real left[] = {fma(above, below, Real(1)) * first_scale, -below * second_scale};
    Real right[] = {-above * first_scale, second_scale};
    // The swap of the rows comes back as a swap of the inverse's columns.
    Matrix2x2 x;
    UNROLL for (int row = 0; row < 2; row++) {
        x.columns[0][row] = swaps ? right[row] : left[row];
        x.columns[1][row] = swaps ? left[row] : right[row];
    }
    return x;
}

// Double precision has the range for every step, and rounds the determinant only once. So this inverse is
// right whatever the units. As on every other route, the matrix is still singular if a single-precision
// elimination would have no correct digit.
INLINE Code invert_suspect(Matrix2x2& a) {
    if (a.taint() != 0) return Code::NotFinite;
    double top_left = a.columns[0][0], bottom_left = a.columns[0][1];
    double top_right = a.columns[1][0], bottom_right = a.columns[1][1];
    double determinant = top_left * bottom_right - top_right * bottom_left;
    if (determinant == 0) return Code::Singular;
    if (top_left != 0 && bottom_left != 0) {
        // The error of the elimination comes from rounding its multiplier, whose exponent does not matter.
        bool swaps = fabs(bottom_left) > fabs(top_left);
        int exponent;
        double multiplier = frexp(swaps ? top_left / bottom_left : bottom_left / top_left, &exponent);
        double rounding = (float(multiplier) - multiplier) / multiplier;
        if (fabs(rounding * top_left * bottom_right) > MOST_ERROR * fabs(determinant)) return Code::Singular;
    }
    double scale = 1 / determinant;
    a = {float(bottom_right * scale), float(-bottom_left * scale), float(-top_right * scale),
         float(top_left * scale)};
    return a.taint() == 0 ? Code::Ok : Code::NotFinite;
}

INLINE Code invert(Matrix2x2& a) {
    Matrix2x2 x = eliminated(a);
    Real squares = a.squares();
    if (__builtin_expect(!has_ordinary_size(squares) || is_suspect(squares, x.squares()), 0))
        return invert_suspect(a);
    a = x;
    return Code::Ok;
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
