// Division by a number that is known only at run time.
#pragma once
#include "scalar.cuh"

// Divides in two instructions. The quotient is exact as long as the dividend times the divisor is below 2^31.
struct SmallDivisor {
    u32 divisor;
    u32 multiplier;

    INLINE explicit SmallDivisor(u32 divisor) : divisor(divisor), multiplier(0x7fffffff / divisor + 1) {}

    INLINE u32 quotient(u32 dividend) const { return __umulhi(2 * dividend, multiplier); }
    INLINE u32 remainder(u32 dividend) const { return dividend - quotient(dividend) * divisor; }
};

// Gives `index` modulo `count`, and replaces `index` by the quotient.
INLINE u64 take_digit(u64& index, u64 count) {
    if (count == 1) return 0;
    u64 whole = index;
    index /= count;
    return whole - index * count;
}
