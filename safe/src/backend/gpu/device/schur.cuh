// The Schur form of a general matrix whose largest entry is about 1: Householder's reduction to Hessenberg
// form, and then Francis's QR steps with two shifts. A real matrix keeps a 2×2 block for each pair of complex
// eigenvalues. The CPU has the same in eig/schur.rs.
#pragma once
#include "balance.cuh"

// An eigenvalue, or an entry of an eigenvector.
typedef Complex<Real> Value;

INLINE Value as_value(Scalar entry) { return {real_part(entry), imaginary_part(entry)}; }

// The eigenvalues of a 2×2 matrix are d + offsets[0] and d + offsets[1], where d is its last entry. The
// second is the nearer to d.
struct TwoByTwo {
    Value offsets[2];

    INLINE TwoByTwo(Scalar a, Scalar b, Scalar c, Scalar d) {
        Value half_gap = as_value(a - d) * Real(0.5);
        Real unit = abs1(half_gap) + sqrt(abs1(b)) * sqrt(abs1(c)), inverse = unit > SAFE_MIN ? 1 / unit : 1;
        half_gap = half_gap * inverse;
        Value product = as_value((b * inverse) * (c * inverse)), square = half_gap * half_gap + product;
        // The root's larger part comes first, and the other from that, so that nothing cancels.
        Real large =
            sqrt(((COMPLEX ? sqrt(squared_magnitude(square)) : fabs(square.re)) + fabs(square.re)) / 2);
        Real small = COMPLEX && large > 0 ? square.im / (2 * large) : 0;
        Value root = square.re >= 0 ? Value{large, small} : Value{small, large};
        Value far = half_gap.re * root.re + half_gap.im * root.im < 0 ? half_gap - root : half_gap + root;
        Value near = !COMPLEX && far.im != 0 ? conjugated(far)
                     : abs1(far) > SAFE_MIN  ? -quotient(product, far)
                                             : far;
        unit = unit > SAFE_MIN ? unit : 1;
        offsets[0] = far * unit;
        offsets[1] = near * unit;
    }

    INLINE bool is_pair() const { return !COMPLEX && offsets[0].im != 0; }
};

// The entries of one row or column that a step of the QR method changes.
struct Three {
    Scalar first;
    Scalar second;
    Scalar third;
};

class Schur {
    // The steps for one eigenvalue: until a coupling is compared with the whole matrix, and in all.
    static constexpr int PATIENT_STEPS = 30;
    static constexpr int MOST_STEPS = 300;
    static constexpr int STEPS_FOR_EXCEPTION = 10;
    // A reflector is made of nothing smaller.
    static constexpr Real LEAST_SIZE = DOUBLE ? 0x1p-1000 : 0x1p-120;

    const Similarity& matrix;
    // Without vectors, Z is left alone, and so is T outside the block that is being worked on.
    bool has_vectors;
    // That block's first and last row.
    int top = 0;
    int bottom = matrix.n - 1;

    INLINE Scalar& t(int row, int col) const { return matrix.t(row, col); }

    // Applies the reflector that takes x to a multiple of e₁, in two or three rows from k on. If x is a
    // bulge, it is in the column before k.
    INLINE void reflect(int k, Scalar (&x)[3], bool is_bulge) const {
        bool has_third = k + 2 <= bottom;
        auto sum_of_squares = [&] { return plus_square(plus_square(squared_magnitude(x[0]), x[1]), x[2]); };
        Real squares = sum_of_squares(), unit = 1;
        // Each reflector waits for the one before, so only an x that needs it takes the time to be scaled.
        if (!are_squares_in_range(squares)) {
            unit = abs1(x[0]) + abs1(x[1]) + abs1(x[2]);
            Real inverse = unit > LEAST_SIZE ? quick_reciprocal(unit) : 0;
            UNROLL for (int at = 0; at < 3; at++) x[at] = x[at] * inverse;
            squares = sum_of_squares();
        }
        Reflector reflector(x[0], squares);
        Scalar v1 = x[1] * reflector.scale, v2 = x[2] * reflector.scale;
        // Three entries y become y − τ v (vᴴ y).
        auto reflected = [](Three y, Scalar tau, Scalar v1, Scalar v2) -> Three {
            Scalar weight =
                tau * plus_product(plus_product(y.first, conjugated(v1), y.second), conjugated(v2), y.third);
            return {y.first - weight, minus_product(y.second, v1, weight),
                    minus_product(y.third, v2, weight)};
        };
        auto from_left = [&](Three y) { return reflected(y, conjugated(reflector.tau), v1, v2); };
        auto from_right = [&](Three y) {
            return reflected(y, reflector.tau, conjugated(v1), conjugated(v2));
        };
        auto load = [&](const Scalar* y, int step) -> Three {
            return {y[0], y[step], has_third ? y[2 * step] : scalar(0)};
        };
        auto store = [&](Scalar* y, int step, Three entries) {
            y[0] = entries.first;
            y[step] = entries.second;
            if (has_third) y[2 * step] = entries.third;
        };
        // All lanes have read what x was made of.
        if (!is_bulge) matrix.lanes.sync();
        if (has_vectors) {
            // A row of Z goes with each column of T, so that their latencies overlap.
            matrix.share(0, matrix.n, [&](int at) {
                Three of_z = load(&matrix.z(at, k), matrix.pitch), of_t = load(&t(k, at), 1);
                store(&matrix.z(at, k), matrix.pitch, from_right(of_z));
                if (at >= k) store(&t(k, at), 1, from_left(of_t));
            });
        } else {
            matrix.share(k, bottom + 1,
                         [&](int col) { store(&t(k, col), 1, from_left(load(&t(k, col), 1))); });
        }
        // The lanes go from columns to rows, and all have read the bulge.
        matrix.lanes.sync();
        if (is_bulge && matrix.lanes.lane == 0) {
            t(k, k - 1) = scalar(reflector.beta * unit);
            t(k + 1, k - 1) = scalar(0);
            if (has_third) t(k + 2, k - 1) = scalar(0);
        }
        matrix.share(has_vectors ? 0 : top, min(k + 3, bottom) + 1, [&](int row) {
            store(&t(row, k), matrix.pitch, from_right(load(&t(row, k), matrix.pitch)));
        });
        matrix.lanes.sync();
    }

    // Sets `top` to the first row of the block that ends at `bottom`.
    INLINE void find_block(int steps) {
        const Lanes& lanes = matrix.lanes;
        Real least = steps < PATIENT_STEPS ? ULP * ULP : ULP;
        // Each lane finds the last negligible coupling among its rows, and the last of those counts.
        NO_UNROLL for (top = bottom - lanes.lane; top > 0; top -= lanes.count) {
            Real neighbours = abs1(t(top - 1, top - 1)) + abs1(t(top, top));
            if (abs1(t(top, top - 1)) <= fmax(ULP / 2 * neighbours, least)) break;
        }
        NO_UNROLL for (int distance = 1; distance < lanes.count; distance *= 2) {
            top = max(top, lanes.across(top, distance));
        }
        lanes.sync();
        if (top > 0 && lanes.lane == 0) t(top, top - 1) = scalar(0);
        lanes.sync();
    }

    INLINE TwoByTwo corner() const {
        return {t(bottom - 1, bottom - 1), t(bottom - 1, bottom), t(bottom, bottom - 1), t(bottom, bottom)};
    }

    // The start of the first column of (T − s₁ I) (T − s₂ I), up to a factor. The shifts are given as offsets
    // from the block's last entry.
    INLINE void start_sweep(Scalar (&x)[3], Value first, Value second, int steps) const {
        // Where the usual shifts stall, as on a cyclic shift, LAPACK's exceptional ones break the symmetry.
        if (steps % STEPS_FOR_EXCEPTION == 0) {
            Real size = abs1(t(bottom, bottom - 1)) + abs1(t(bottom - 1, bottom - 2));
            first = Value{Real(0.75), Real(0.6614)} * size;
            second = COMPLEX ? first : conjugated(first);
        } else if (COMPLEX ? steps > STEPS_FOR_EXCEPTION / 2 : first.im == 0) {
            // Two shifts may each cancel the other's progress, if they lie symmetrically among the
            // eigenvalues.
            first = second;
        }
        Value corner = as_value(t(top, top) - t(bottom, bottom)),
              next = as_value(t(top + 1, top + 1) - t(bottom, bottom));
        Real inverse = 1 / (abs1(corner - second) + abs1(t(top + 1, top)));
        Scalar coupling = t(top + 1, top) * inverse;
        Value product = (corner - first) * ((corner - second) * inverse),
              sum = (corner - first) + (next - second);
        x[0] = plus_product(scalar(product.re, product.im), coupling, t(top, top + 1));
        x[1] = coupling * scalar(sum.re, sum.im);
        x[2] = coupling * t(top + 2, top + 1);
    }

public:
    INLINE Schur(const Similarity& matrix, bool has_vectors) : matrix(matrix), has_vectors(has_vectors) {}

    // `v` has room for a column.
    INLINE void make_hessenberg(Scalar* v) const {
        const Lanes& lanes = matrix.lanes;
        int n = matrix.n;
        NO_UNROLL for (int first = 1; first + 1 < n; first++) {
            Scalar* x = &t(0, first - 1);
            Real largest = 0, squares = 0;
            matrix.share(first + 1, n, [&](int row) { largest = fmax(largest, abs1(x[row])); });
            largest = lanes.greatest(largest);
            if (largest == 0) continue;
            Real size = largest + abs1(x[first]), inverse = size > LEAST_SIZE ? quick_reciprocal(size) : 0;
            matrix.share(first, n, [&](int row) { squares = plus_square(squares, x[row] * inverse); });
            Reflector reflector(x[first] * inverse, lanes.sum(squares));
            // All lanes have read the column's first entry.
            lanes.sync();
            matrix.share(first, n, [&](int row) {
                v[row] = row == first ? scalar(1) : x[row] * inverse * reflector.scale;
                x[row] = scalar(row == first ? reflector.beta * size : 0);
            });
            lanes.sync();
            auto apply = [&](Scalar* y, int step, bool is_row) {
                auto of_v = [&](int at) { return is_row ? conjugated(v[at]) : v[at]; };
                Scalar weight = scalar(0);
                UNROLL_BY(4)
                for (int at = first; at < n; at++)
                    weight = plus_product(weight, conjugated(of_v(at)), y[at * step]);
                weight = weight * (is_row ? reflector.tau : conjugated(reflector.tau));
                UNROLL_BY(4)
                for (int at = first; at < n; at++)
                    y[at * step] = minus_product(y[at * step], of_v(at), weight);
            };
            matrix.share(first, n, [&](int col) { apply(&t(0, col), 1, false); });
            // The lanes go from columns to rows.
            lanes.sync();
            matrix.share(0, has_vectors ? 2 * n : n, [&](int row) {
                apply(row < n ? &t(row, 0) : &matrix.z(row - n, 0), matrix.pitch, true);
            });
            lanes.sync();
        }
    }

    // Writes the eigenvalues in the order of T's diagonal, and returns whether they have converged. Of a
    // pair, the one with the negative imaginary part comes first.
    INLINE bool iterate(Value* values) {
        bool writes = matrix.lanes.lane == 0;
        NO_UNROLL for (int steps = 1; bottom >= 0 && steps <= MOST_STEPS; steps++) {
            // Finished eigenvalues leave in an inner loop, so that the groups of a warp do their sweeps
            // together.
            NO_UNROLL for (; bottom >= 0; bottom--, steps = 1) {
                find_block(steps);
                if (top < bottom) break;
                if (writes) values[bottom] = as_value(t(bottom, bottom));
            }
            if (bottom < 0) break;
            TwoByTwo last = corner();
            Value d = as_value(t(bottom, bottom));
            bool is_last_step = top + 1 == bottom;
            // An eigenvector of a 2×2 block makes that triangular.
            Scalar x[3] = {scalar(last.offsets[0].re, last.offsets[0].im), t(bottom, bottom - 1), scalar(0)};
            if (!is_last_step) start_sweep(x, last.offsets[0], last.offsets[1], steps);
            NO_UNROLL for (int k = top; k < bottom && !(is_last_step && last.is_pair()); k++) {
                if (k > top) {
                    x[0] = t(k, k - 1);
                    x[1] = t(k + 1, k - 1);
                    x[2] = k + 2 <= bottom ? t(k + 2, k - 1) : scalar(0);
                }
                reflect(k, x, k > top);
            }
            if (!is_last_step) continue;
            Value first = d + last.offsets[0], second = d + last.offsets[1];
            if (writes && !last.is_pair()) {
                t(top, top) = scalar(first.re, first.im);
                t(bottom, bottom) = scalar(second.re, second.im);
            }
            if (writes) {
                values[top] = last.is_pair() ? Value{first.re, -fabs(first.im)} : first;
                values[bottom] = last.is_pair() ? Value{first.re, fabs(first.im)} : second;
            }
            bottom -= 2;
            steps = 0;
        }
        matrix.lanes.sync();
        return bottom < 0;
    }
};
