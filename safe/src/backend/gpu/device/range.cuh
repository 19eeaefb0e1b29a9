// Exponents, and arithmetic that neither overflows nor underflows. The CPU has the same in range.rs.
#pragma once
#include "group.cuh"

// The exponents of the least and the greatest normal number.
constexpr int MIN_EXPONENT = DOUBLE ? -1022 : -126;
constexpr int MAX_EXPONENT = DOUBLE ? 1023 : 127;

// A number within 2^±SAFE_EXPONENT is ordinary: the product or quotient of two such is far from both
// ends of the range. Any other number, except zero, is extreme.
constexpr int SAFE_EXPONENT = DOUBLE ? 448 : 48;
constexpr Real SAFE_MAX = DOUBLE ? 0x1p448 : 0x1p48;
constexpr Real SAFE_MIN = 1 / SAFE_MAX;

// Stands for the exponent of zero, and is below all others.
constexpr int NO_EXPONENT = -30000;

// The exponent of the larger part. NaN and infinity have 0, so that they pass through unchanged.
INLINE int exponent_of(Scalar value) {
    if (!is_finite(value)) return 0;
    Real size = fmax(fabs(real_part(value)), fabs(imaginary_part(value)));
    return size == 0 ? NO_EXPONENT : ilogb(size);
}

// The value times 2^shift.
INLINE Scalar shifted(Scalar value, int shift) {
    return scalar(ldexp(real_part(value), shift), COMPLEX ? ldexp(imaginary_part(value), shift) : 0);
}

// One shift for many values, at two multiplications each, which is several times cheaper than `shifted`. It
// takes two factors, since the power itself may be out of range.
class PowerOfTwo {
    int half;
    int rest;

    static INLINE Real power(int exponent) {
        return DOUBLE ? __hiloint2double((1023 + exponent) << 20, 0) : __int_as_float((127 + exponent) << 23);
    }

public:
    INLINE explicit PowerOfTwo(int exponent) : half(exponent / 2), rest(exponent - half) {}

    // The power that scales `largest` to the given exponent, or 1 if `largest` is zero or not finite.
    static INLINE PowerOfTwo bringing(Real largest, int exponent) {
        return PowerOfTwo(largest > 0 && is_finite(largest) ? exponent - ilogb(largest) : 0);
    }

    template <class T> INLINE T applied(T value) const { return value * power(half) * power(rest); }
    INLINE Real undone(Real value) const { return value * power(-half) * power(-rest); }
};

// Notices extreme numbers, NaN and infinity at a few instructions each. It may also report a set of
// ordinary numbers whose sum is extreme.
class RangeCheck {
    Real total = 0;
#if DOUBLE
    bool is_any_tiny = false;
    INLINE void see_size(Real size) { is_any_tiny |= (size < SAFE_MIN) & (size != 0); }
    INLINE bool has_tiny() const { return is_any_tiny; }
#else
    // Doubling the bits drops the sign, and subtracting one turns zero into the greatest word.
    static INLINE u32 word_of(Real size) { return __float_as_uint(size) * 2 - 1; }
    u32 least_word = ~0u;
    INLINE void see_size(Real size) { least_word = min(least_word, word_of(size)); }
    INLINE bool has_tiny() const { return least_word < word_of(SAFE_MIN); }
#endif

public:
    INLINE void see(Scalar value) {
        total += abs1(value);
        see_size(COMPLEX || DOUBLE ? abs1(value) : real_part(value));
    }

    INLINE bool has_extreme() const { return has_tiny() | !(total < SAFE_MAX); }
};

INLINE bool is_extreme(Scalar value) {
    RangeCheck check;
    check.see(value);
    return check.has_extreme();
}

// The greatest and the least exponent among the non-zero entries of a column.
struct ExponentRange {
    int top = NO_EXPONENT;
    int bottom = -NO_EXPONENT;

    // Counts the value times 2^shift.
    INLINE void see(Scalar value, int shift) {
        int exponent = exponent_of(value);
        if (exponent == NO_EXPONENT) return;
        top = max(top, exponent + shift);
        bottom = min(bottom, exponent + shift);
    }

    // Gives each lane the range that all of them have seen.
    INLINE void merge(const Lanes& lanes) {
        NO_UNROLL for (int distance = 1; distance < lanes.count; distance *= 2) {
            top = max(top, lanes.across(top, distance));
            bottom = min(bottom, lanes.across(bottom, distance));
        }
    }

    // The shift that brings an extreme column near 1, as far as its least entry stays normal. That
    // also lifts subnormal entries, which have no reciprocal, while the greatest entry has room to grow.
    INLINE int column_shift() const {
        if (top == NO_EXPONENT) return 0;
        constexpr int ROOM_TO_GROW = 8;
        int wanted = abs(top) > SAFE_EXPONENT ? -top : 0;
        int keeps_bottom_normal = MIN_EXPONENT - bottom;
        int keeps_top_finite = max(MAX_EXPONENT - ROOM_TO_GROW - top, min(MAX_EXPONENT - top, 0));
        return max(wanted, min(keeps_bottom_normal, keeps_top_finite));
    }
};

// A number as fraction × 2^exponent, where the fraction's larger part is from 1 to 2.
struct Wide {
    Scalar fraction;
    int exponent;

    // The value times 2^shift.
    INLINE explicit Wide(Scalar value, int shift = 0) {
        int unshifted = exponent_of(value);
        fraction = shifted(value, -unshifted);
        exponent = unshifted == NO_EXPONENT ? NO_EXPONENT : unshifted + shift;
    }

    INLINE Scalar narrow() const { return shifted(fraction, exponent); }

    INLINE Wide operator*(Wide other) const {
        return Wide(fraction * other.fraction, exponent + other.exponent);
    }
    INLINE Wide operator/(Wide other) const {
        return Wide(quotient(fraction, other.fraction), exponent - other.exponent);
    }

    INLINE Wide operator+(Wide other) const {
        int larger = max(exponent, other.exponent);
        return Wide(shifted(fraction, exponent - larger) + shifted(other.fraction, other.exponent - larger),
                    larger);
    }

    // The value of the lane whose position differs from this one's by the bit `distance`.
    INLINE Wide across(const Lanes& lanes, int distance) const {
        Wide other = *this;
        other.fraction = lanes.scalar_across(fraction, distance);
        other.exponent = lanes.across(exponent, distance);
        return other;
    }
};
