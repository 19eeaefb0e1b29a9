// Magnitudes from their squares, where that is safe.
#pragma once
#include "scalar.cuh"

INLINE Real squared_magnitude(Scalar value) {
    return real_part(value) * real_part(value) + imaginary_part(value) * imaginary_part(value);
}

// Whether a squared magnitude has neither overflowed nor lost digits to underflow. Its root is then as good
// as `hypot`, and much faster.
INLINE bool is_square_in_range(Scalar value, Real square) {
    constexpr Real LEAST = DOUBLE ? 0x1p-900 : 0x1p-100;
    return (square >= LEAST && square < real_infinity()) || equals(value, 0);
}

INLINE Real quick_magnitude(Scalar value) {
    Real square = squared_magnitude(value);
    return COMPLEX && __builtin_expect(is_square_in_range(value, square), 1) ? sqrt(square)
                                                                             : magnitude(value);
}

// The larger size, or NaN if either is.
INLINE Real larger(Real size, Real other) { return other > size || other != other ? other : size; }
