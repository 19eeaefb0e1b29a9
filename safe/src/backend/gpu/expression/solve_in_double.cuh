// Examines a suspect in single precision by solving it again in double, in one thread.
//
// A large batch nearly always has a few matrices that are merely ill-conditioned, and the kernel ends only
// when they are settled. This takes a tenth of the time of careful.cuh, most of which is spent fetching its
// code.
#pragma once
#include "careful.cuh"

template <int N> class DoubleSolver {
#if COMPLEX
    typedef Complex<double> Wider;
#else
    typedef double Wider;
#endif

    // The factors of the matrix with its rows equilibrated, column by column. The diagonal has reciprocals.
    Wider lu[N][N];
    int origins[N];
    Real row_scales[N];
    Real column_sizes[N];

    static INLINE Wider widened(Scalar value) {
        return from_parts<Wider>(real_part(value), imaginary_part(value));
    }

    // Gives whether the mean exponents of the equilibrated rows are alike.
    INLINE bool load(Square a) {
        Real highest = -real_infinity();
        Real lowest = real_infinity();
        NO_UNROLL for (int col = 0; col < N; col++) column_sizes[col] = 0;
        NO_UNROLL for (int row = 0; row < N; row++) {
            Real size = 0;
            NO_UNROLL for (int col = 0; col < N; col++) size = fmax(size, abs1(a(row, col)));
            row_scales[row] = unit_scale(size);
            origins[row] = row;
            MeanExponent mean;
            NO_UNROLL for (int col = 0; col < N; col++) {
                Scalar entry = a(row, col) * row_scales[row];
                mean.see(entry);
                column_sizes[col] = fmax(column_sizes[col], abs1(entry));
                lu[col][row] = widened(a(row, col)) * double(row_scales[row]);
            }
            highest = fmax(highest, mean.value());
            lowest = fmin(lowest, mean.value());
        }
        return highest - lowest <= BALANCED_EXPONENTS;
    }

    // Gives false at a pivot that could be the rounding of a zero.
    INLINE bool factor() {
        constexpr double LEAST_PIVOT = 0x1p-36;
        NO_UNROLL for (int k = 0; k < N; k++) {
            int best = k;
            NO_UNROLL for (int row = k + 1; row < N; row++) best =
                abs1(lu[k][row]) > abs1(lu[k][best]) ? row : best;
            if (!(abs1(lu[k][best]) > LEAST_PIVOT * column_sizes[k])) return false;
            CarefulMatrix::exchange(origins[k], origins[best]);
            NO_UNROLL for (int col = 0; col < N; col++) CarefulMatrix::exchange(lu[col][k], lu[col][best]);
            lu[k][k] = reciprocal(lu[k][k]);
            NO_UNROLL for (int row = k + 1; row < N; row++) lu[k][row] = lu[k][row] * lu[k][k];
            NO_UNROLL for (int col = k + 1; col < N; col++) subtract(lu[col], k, k + 1, N);
        }
        return true;
    }

    // Subtracts the multiple `x[k]` of column k from these rows of `x`.
    INLINE void subtract(Wider* x, int k, int first, int end) const {
        Wider known = x[k];
        NO_UNROLL for (int row = first; row < end; row++) x[row] = minus_product(x[row], lu[k][row], known);
    }

    // Replaces `x` by the solution for `b`. Gives `Singular` if it had no correct digit.
    INLINE Code correct(Scalar* x, const Scalar* b) const {
        Wider right[N];
        NO_UNROLL for (int row = 0; row < N; row++) {
            right[row] = widened(b[origins[row]]) * double(row_scales[origins[row]]);
        }
        NO_UNROLL for (int k = 0; k < N; k++) subtract(right, k, k + 1, N);
        double error = 0;
        double size = 0;
        Real taint = 0;
        NO_UNROLL for (int k = N - 1; k >= 0; k--) {
            right[k] = right[k] * lu[k][k];
            subtract(right, k, 0, k);
            error += column_sizes[k] * abs1(right[k] - widened(x[k]));
            size += column_sizes[k] * abs1(right[k]);
            x[k] = scalar(real_part(right[k]), imaginary_part(right[k]));
            taint = tainted(taint, x[k]);
        }
        // Near the end of the range, an overflow on the way may have been at fault.
        if (taint != 0 || size > double(SAFE_MAX) * SAFE_MAX) return Code::Suspect;
        return error <= MOST_ERROR * size ? Code::Ok : Code::Singular;
    }

public:
    // `x` has the solutions for `b` from a stable elimination. Gives `Ok` and corrects them, or `Singular`,
    // or `Suspect` if another elimination could do better.
    static RARE Code examine(Square a, Columns x, Columns b) {
        DoubleSolver solver;
        bool is_balanced = solver.load(a);
        if (!solver.factor()) return Code::Suspect;
        NO_UNROLL for (u32 col = 0; col < x.count; col++) {
            Code code = solver.correct(x[col], b[col]);
            if (code != Code::Ok) return is_balanced ? code : Code::Suspect;
        }
        return Code::Ok;
    }
};
