// The element type of a kernel. Every kernel has these two parameters:
//
//   DOUBLE   1 for double precision, and 0 for single. `Real` is that floating-point type.
//   COMPLEX  1 for complex elements, and 0 for real ones. `Scalar` is the element type.
#pragma once
#include "numbers.cuh"

#if DOUBLE
typedef double Real;
#else
typedef float Real;
#endif

INLINE Real real_nan() { return __int_as_float(0x7fc00000); }
INLINE Real real_infinity() { return infinity<Real>(); }

#if COMPLEX
typedef Complex<Real> Scalar;
#else
typedef Real Scalar;
#endif

INLINE Scalar scalar(Real re, Real im = 0) { return from_parts<Scalar>(re, im); }

// An element among a kernel's arguments. It takes 16 bytes whatever its type.
struct alignas(16) ScalarSlot {
    Scalar value;
};

INLINE Scalar not_a_number() { return scalar(real_nan(), real_nan()); }

// A taint starts as 0, and turns into NaN once it has seen NaN or infinity, since those times 0 are NaN.
// This costs one instruction for each part of a number.
INLINE Real tainted(Real taint, Scalar a) {
    taint = fma(real_part(a), Real(0), taint);
    return COMPLEX ? fma(imaginary_part(a), Real(0), taint) : taint;
}

INLINE Real plus_square(Real sum, Scalar value) {
    sum = fma(real_part(value), real_part(value), sum);
    return COMPLEX ? fma(imaginary_part(value), imaginary_part(value), sum) : sum;
}

template <int GROUP> INLINE Real shuffled_part(Real value, int from) {
#if DOUBLE
    return __shfl_sync(WHOLE_WARP, value, from, GROUP);
#else
    // `__shfl_sync` turns a float into an integer first. The compiler may then keep the registers that feed
    // it in both types, and copy one set to the other at every step of a loop.
    constexpr int SEGMENT_AND_LAST_LANE = (32 - GROUP) << 8 | 31;
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, %2, -1;"
                 : "+f"(value)
                 : "r"(from), "n"(SEGMENT_AND_LAST_LANE));
    return value;
#endif
}

// The value that lane `from` has, counted within each GROUP neighbouring lanes. The whole warp calls this.
template <int GROUP> INLINE Scalar shuffled(Scalar a, int from) {
    if (GROUP == 1) return a;
    Real re = shuffled_part<GROUP>(real_part(a), from);
    return scalar(re, COMPLEX ? shuffled_part<GROUP>(imaginary_part(a), from) : 0);
}
