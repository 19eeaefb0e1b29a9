// Division of small numbers by a divisor that is known only at run time, in two instructions.
#pragma once
#include "scalar.cuh"

// The quotient is exact as long as the dividend times the divisor is below 2^31.
struct SmallDivisor {
    u32 divisor;
    u32 multiplier;

    INLINE explicit SmallDivisor(u32 divisor) : divisor(divisor), multiplier(0x7fffffff / divisor + 1) {}

    INLINE u32 quotient(u32 dividend) const { return __umulhi(2 * dividend, multiplier); }
    INLINE u32 remainder(u32 dividend) const { return dividend - quotient(dividend) * divisor; }
};
