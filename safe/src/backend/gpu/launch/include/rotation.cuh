// The plane rotations of Jacobi's method, and when that has converged.
#pragma once
#include "spectral.cuh"

// Takes the columns x and y to c x − s̄ y and s x + c y.
struct Rotation {
    // For complex columns, this is c. For real ones it is the tangent of half the angle, with which the
    // rotation is three shears, and takes three multiplications instead of four.
    Real weight;
    Scalar s;

    INLINE void apply(Scalar& x, Scalar& y) const {
#if COMPLEX
        Scalar old = x;
        x = minus_product(x * weight, conjugated(s), y);
        y = plus_product(y * weight, s, old);
#else
        x = fma(-weight, y, x);
        y = fma(s, x, y);
        x = fma(-weight, y, x);
#endif
    }
};

// The rotation by the smaller angle that makes the Hermitian matrix [α γ; γ̄ β] diagonal.
struct Diagonalising : Rotation {
    // What moves from α to β.
    Real shift;

    // Unless it `is_wanted`, it is exactly the identity.
    INLINE Diagonalising(Real alpha, Real beta, Scalar gamma, bool is_wanted) {
        Real gap = is_wanted ? beta - alpha : 1;
        Scalar twice = is_wanted ? gamma + gamma : scalar(0);
        // The gap over this radius is the cosine of twice the angle.
        Real inverse_radius = quick_reciprocal_root(plus_square(gap * gap, twice));
        Real c_squared = fma(fabs(gap) / 2, inverse_radius, Real(0.5));
        Real inverse_c = quick_reciprocal_root(c_squared);
        s = twice * (copysign(inverse_radius / 2, gap) * inverse_c);
        // A Newton step fits c to s, so that the lengths of the columns do not drift.
        Real rough = c_squared * inverse_c;
        Real excess = plus_square(fma(rough, rough, Real(-1)), s);
        Real c = fma(-excess, inverse_c / 2, rough);
        weight = COMPLEX ? (is_wanted ? c : 1) : real_part(s) * quick_reciprocal(1 + c);
        shift = real_part(conjugated(s) * gamma) * inverse_c;
    }
};

// The sweeps of each of the two attempts. A dense matrix takes about 10, and an ill-conditioned one about 25.
constexpr int MOST_SWEEPS = 40;

// When two columns count as orthogonal. The second attempt goes on from the first, with limits that are above
// all rounding errors and still within the accuracy that is promised.
struct Tolerance {
    // The largest cosine of their angle.
    Real cosine;
    // A column that is no longer than this is left alone. It gets another direction at the end.
    Real negligible;

    static INLINE Tolerance of_attempt(int attempt) {
        return attempt == 0 ? Tolerance{2 * ULP, UNIT * ULP / 256} : Tolerance{8 * ULP, UNIT * ULP};
    }
};

// The rotation that makes two columns orthogonal, from their squared lengths and their product γ = xᴴ y.
struct Orthogonalising : Diagonalising {
    // Whether it may disturb other pairs. After a sweep without such a rotation, all pairs are orthogonal.
    bool needs_another_sweep;

    static INLINE bool is_wanted(Real alpha, Real beta, Scalar gamma, Tolerance tolerance) {
        Real least = tolerance.negligible * tolerance.negligible;
        return (alpha > least) & (beta > least) &
               (squared_magnitude(gamma) > tolerance.cosine * tolerance.cosine * alpha * beta);
    }

    // A rotation changes the cosine of another pair by a product of two small numbers. `share` is the part of
    // the tolerance that each such product may take.
    INLINE Orthogonalising(Real alpha, Real beta, Scalar gamma, Tolerance tolerance, Real share)
        : Diagonalising(alpha, beta, gamma, is_wanted(alpha, beta, gamma, tolerance)) {
        Real small = tolerance.cosine * share;
        bool is_large = (squared_magnitude(s) > small) | (squared_magnitude(gamma) > small * alpha * beta);
        needs_another_sweep = is_large & is_wanted(alpha, beta, gamma, tolerance);
    }
};
