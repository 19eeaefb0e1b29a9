// Magnitudes from their squares, where that is safe.
#pragma once
#include "scalar.cuh"

template <class T> INLINE RealOf<T> squared_magnitude(T value) {
    return real_part(value) * real_part(value) + imaginary_part(value) * imaginary_part(value);
}

// Whether a squared magnitude has neither overflowed nor lost digits to underflow. Its root is then as good
// as `hypot`, and much faster.
template <class T> INLINE bool is_square_in_range(T value, RealOf<T> square) {
    constexpr RealOf<T> LEAST = IS_DOUBLE<T> ? 0x1p-900 : 0x1p-100;
    return (square >= LEAST && square < infinity<RealOf<T>>()) || equals(value, 0);
}

template <class T> INLINE RealOf<T> quick_magnitude(T value) {
    RealOf<T> square = squared_magnitude(value);
    return IS_COMPLEX<T> && __builtin_expect(is_square_in_range(value, square), 1) ? sqrt(square)
                                                                                   : magnitude(value);
}

// The larger size, or NaN if either is.
template <class R> INLINE R larger(R size, R other) { return other > size || other != other ? other : size; }
