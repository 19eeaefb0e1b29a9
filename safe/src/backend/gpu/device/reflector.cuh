// Householder reflectors, in LAPACK's convention: H = I − τ v vᴴ, where the first entry of v is 1. For a
// column x with first entry α, Hᴴ x is β e₁, and β is real. The CPU has the same in householder.rs.
#pragma once
#include "magnitude.cuh"

// Between these, a sum of squares has neither overflowed nor lost digits to underflow.
constexpr Real LEAST_SQUARES = DOUBLE ? 0x1p-900 : 0x1p-80;
constexpr Real MOST_SQUARES = DOUBLE ? 0x1p900 : 0x1p100;

INLINE bool are_squares_in_range(Real squares) {
    return (squares >= LEAST_SQUARES) & (squares <= MOST_SQUARES);
}

// The power of two by which to scale a vector whose sum of squares came out as `squares`. The scaled vector's
// sum is in range, unless the vector is zero or its norm is not finite.
INLINE Real rescuing_factor(Real squares) {
    constexpr Real UP = DOUBLE ? 0x1p600 : 0x1p88;
    constexpr Real DOWN = DOUBLE ? 0x1p-600 : 0x1p-72;
    return are_squares_in_range(squares) ? 1 : squares < 1 ? UP : DOWN;
}

// The number of magnitude 1 in the value's direction. It is 1 for zero, and NaN for NaN.
INLINE Scalar phase_of(Scalar value) {
    if (imaginary_part(value) != 0) {
        // The magnitude of a subnormal number has too few digits to divide by.
        value = value * rescuing_factor(squared_magnitude(value));
        return value / sqrt(squared_magnitude(value));
    }
    Real re = real_part(value);
    return scalar(re >= 0 ? 1 : re < 0 ? -1 : re);
}

// This and `quick_reciprocal_root` are accurate to a few roundings for a number far from both ends of the
// range. Unlike a division or `sqrt`, they have no branch, so that they overlap with other work.
template <class R> INLINE R quick_reciprocal(R value) {
    R guess;
    if constexpr (IS_DOUBLE<R>) {
        asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(value));
    } else {
        asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(guess) : "f"(value));
    }
    // The guess has about 20 bits. A Newton step doubles that, and one more term of the series triples it.
    R error = fma(-value, guess, R(1));
    return fma(guess, IS_DOUBLE<R> ? fma(error, error, error) : error, guess);
}

INLINE Real quick_reciprocal_root(Real value) {
    Real guess;
#if DOUBLE
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(value));
    Real error = fma(-value * guess, guess, 1.0);
    return fma(guess * error, fma(error, 0.375, 0.5), guess);
#else
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(guess) : "f"(value));
    return guess;
#endif
}

struct Reflector {
    Scalar tau;
    Real beta;
    // The entries of x after the first, times this, are those of v.
    Scalar scale;

    // `squares` is the sum over all of x, and is in range or zero. β has the opposite sign to α, so that
    // their difference does not cancel.
    INLINE Reflector(Scalar alpha, Real squares) {
        bool is_zero = squares == 0;
        if (is_zero) squares = 1;
        // The norm and τ are each corrected by their residual, which leaves little more than one rounding.
        Real inverse = quick_reciprocal_root(squares);
        Real rough_norm = squares * inverse;
        Real norm = fma(fma(-rough_norm, rough_norm, squares), inverse / 2, rough_norm);
        Real signed_norm = copysign(norm, real_part(alpha));
        Real signed_inverse = copysign(inverse, real_part(alpha));
        Scalar head = alpha + scalar(signed_norm);
        auto over_norm = [&](Real part) {
            Real rough = part * signed_inverse;
            return fma(fma(-rough, signed_norm, part), signed_inverse, rough);
        };
        beta = is_zero ? 0 : -signed_norm;
        tau = is_zero ? scalar(0) : scalar(over_norm(real_part(head)), over_norm(imaginary_part(head)));
#if COMPLEX
        scale = conjugated(head) * quick_reciprocal(squared_magnitude(head));
#else
        scale = quick_reciprocal(head);
#endif
    }
};
