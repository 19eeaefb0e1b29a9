// The plane rotations of Jacobi's method, and when that has converged.
#pragma once
#include "spectral.cuh"

// Three shears of the columns x and y. If t is s / (1 + c), they are the rotation to c x − s̄ y and s x + c y.
// For real columns, that takes three multiplications instead of four.
struct Shears {
    Scalar t;
    Scalar s;

    static INLINE Shears rotating(Real c, Scalar s) { return {s * quick_reciprocal(1 + c), s}; }

    INLINE void apply(Scalar& x, Scalar& y) const {
        x = minus_product(x, conjugated(t), y);
        y = plus_product(y, s, x);
        x = minus_product(x, conjugated(t), y);
    }

    // The shears of `lane`, counted within each GROUP neighbouring lanes. The whole warp calls this.
    template <int GROUP> INLINE Shears of_lane(int lane) const {
        return {shuffled<GROUP>(t, lane), shuffled<GROUP>(s, lane)};
    }
};

// The same rotation by its cosine and sine. For complex columns it takes no more multiplications than the
// shears do, since c is real, and it needs no division.
struct Givens {
    Real c;
    Scalar s;

    static INLINE Givens rotating(Real c, Scalar s) { return {c, s}; }

    INLINE void apply(Scalar& x, Scalar& y) const {
        Scalar old_x = x;
        x = minus_product(x * c, conjugated(s), y);
        y = plus_product(y * c, s, old_x);
    }

    template <int GROUP> INLINE Givens of_lane(int lane) const {
        return {GROUP > 1 ? shuffled_part<GROUP>(c, lane) : c, shuffled<GROUP>(s, lane)};
    }
};

#if COMPLEX
using Rotation = Givens;
#else
using Rotation = Shears;
#endif

// The rotation by the smaller angle that makes the Hermitian matrix [α γ; γ̄ β] diagonal.
struct Diagonalising : Rotation {
    // The rotation subtracts this from α and adds it to β.
    Real shift;

    // Unless `is_wanted`, the rotation is exactly the identity. The flag is used late, so that the square
    // roots need not wait for it.
    INLINE Diagonalising(Real alpha, Real beta, Scalar gamma, bool is_wanted) {
        // Added to the squared radius to keep it from zero. For a wanted rotation that costs a rounding or
        // two.
        constexpr Real LEAST_NORMAL = DOUBLE ? 0x1p-1022 : 0x1p-126;
        // γ is the last to be known, so as few steps as possible lie between it and the result.
        Real half_gap = (beta - alpha) / 2;
        // The radius is √(half_gap² + |γ|²), and |half_gap| over it is the cosine of twice the angle.
        Real inverse_radius =
            quick_reciprocal_root(plus_square(fma(half_gap, half_gap, LEAST_NORMAL), gamma));
        Real c_squared = fma(fabs(half_gap) / 2, inverse_radius, Real(0.5));
        Real inverse_c = quick_reciprocal_root(c_squared);
        Real signed_half = is_wanted ? copysign(inverse_radius / 2, half_gap) : 0;
        Scalar sine_times_c = gamma * signed_half;
        Scalar sine = sine_times_c * inverse_c;
        // A Newton step fits c to s, so that the lengths of the columns do not drift.
        Real rough = c_squared * inverse_c;
        Real excess = plus_square(fma(rough, rough, Real(-1)), sine);
        Real c = fma(-excess, inverse_c / 2, rough);
        // Shears without a sine are the identity at any c.
        if (COMPLEX && !is_wanted) c = 1;
        static_cast<Rotation&>(*this) = Rotation::rotating(c, sine);
        shift = real_part(conjugated(sine) * gamma) * inverse_c;
    }
};

// When two columns count as orthogonal. If the first attempt runs out of sweeps, a second continues with
// looser limits. Those are above all rounding errors, and still within the promised accuracy.
struct Tolerance {
    // The largest cosine of their angle.
    Real cosine;
    // A column that is no longer than this is left alone. It gets another direction at the end.
    Real negligible;

    static INLINE Tolerance of_attempt(int attempt) {
        return attempt == 0 ? Tolerance{2 * ULP, UNIT * ULP / 256} : Tolerance{8 * ULP, UNIT * ULP};
    }
};

// Two columns x and y, by their squared lengths and their product γ = xᴴ y.
struct ColumnPair {
    Real alpha;
    Real beta;
    Scalar gamma;
    bool is_oblique;
    // A step changes the cosine of another pair by a product of two small numbers. This is the largest such
    // product that needs no further sweep.
    Real small;

    // `share` is the part of the tolerance that one such product may take.
    INLINE ColumnPair(Real alpha, Real beta, Scalar gamma, Tolerance tolerance, Real share)
        : alpha(alpha), beta(beta), gamma(gamma), small(tolerance.cosine * share) {
        Real least = tolerance.negligible * tolerance.negligible;
        is_oblique =
            (alpha > least) & (beta > least) & has_squared_cosine_above(tolerance.cosine * tolerance.cosine);
    }

    INLINE bool has_squared_cosine_above(Real bound) const {
        return squared_magnitude(gamma) > bound * (alpha * beta);
    }
};

// `Rotating` and `Projecting` each make a pair orthogonal. A step that `needs_another_sweep` may disturb
// other pairs. After a sweep without such a step, all pairs are orthogonal.

// A Jacobi rotation of both columns.
struct Rotating : Diagonalising {
    static constexpr bool SHIFTS_SQUARES = true;
    bool needs_another_sweep;

    INLINE explicit Rotating(const ColumnPair& pair)
        : Diagonalising(pair.alpha, pair.beta, pair.gamma, pair.is_oblique) {
        bool is_large = (squared_magnitude(s) > pair.small) | pair.has_squared_cosine_above(pair.small);
        needs_another_sweep = pair.is_oblique & is_large;
    }
};

// A Gram-Schmidt step, which subtracts from the shorter column its projection on the longer one. That changes
// its length only to second order.
struct Projecting : Shears {
    static constexpr bool SHIFTS_SQUARES = false;
    bool needs_another_sweep;

    INLINE explicit Projecting(const ColumnPair& pair) {
        Scalar weight = pair.gamma * quick_reciprocal(fmax(pair.alpha, pair.beta));
        bool is_first_longer = pair.alpha >= pair.beta;
        t = pair.is_oblique & !is_first_longer ? weight * Real(0.5) : scalar(0);
        s = pair.is_oblique & is_first_longer ? -weight : scalar(0);
        needs_another_sweep = pair.is_oblique & pair.has_squared_cosine_above(pair.small);
    }
};
