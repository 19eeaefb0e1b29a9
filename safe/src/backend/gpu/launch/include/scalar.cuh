// Arithmetic that is written once for all four element types. Every kernel has these two parameters:
//
//   DOUBLE   1 for double precision, and 0 for single. `Real` is that floating-point type.
//   COMPLEX  1 for complex elements, and 0 for real ones. `Scalar` is the element type.
#pragma once

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__
#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define PRAGMA(text) _Pragma(#text)
#define UNROLL_BY(count) PRAGMA(unroll count)

constexpr u32 WHOLE_WARP = 0xffffffff;

#if DOUBLE
typedef double Real;
#else
typedef float Real;
#endif

INLINE u64 thread_index() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
INLINE Real real_nan() { return __int_as_float(0x7fc00000); }
INLINE Real real_infinity() { return __int_as_float(0x7f800000); }

#if COMPLEX

struct alignas(2 * sizeof(Real)) Scalar {
    Real re;
    Real im;
};

INLINE Scalar scalar(Real re, Real im = 0) { return {re, im}; }
INLINE Real real_part(Scalar a) { return a.re; }
INLINE Real imaginary_part(Scalar a) { return a.im; }
INLINE Scalar operator+(Scalar a, Scalar b) { return {a.re + b.re, a.im + b.im}; }
INLINE Scalar operator-(Scalar a) { return {-a.re, -a.im}; }
INLINE Scalar operator*(Scalar a, Real b) { return {a.re * b, a.im * b}; }
INLINE Scalar operator*(Scalar a, Scalar b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
INLINE Scalar plus_product(Scalar sum, Scalar a, Scalar b) {
    return {fma(-a.im, b.im, fma(a.re, b.re, sum.re)), fma(a.im, b.re, fma(a.re, b.im, sum.im))};
}
INLINE Real magnitude(Scalar a) { return hypot(a.re, a.im); }
INLINE bool is_finite(Scalar a) { return (fabs(a.re) < real_infinity()) & (fabs(a.im) < real_infinity()); }

// The size by which pivots are ranked, as in LAPACK.
INLINE Real rank(Scalar a) { return fabs(a.re) + fabs(a.im); }

// The number is scaled first, since the squared magnitude overflows long before the reciprocal does.
INLINE Scalar reciprocal(Scalar a) {
    Real scale = 1 / rank(a);
    Scalar unit = a * scale;
    return Scalar{unit.re, -unit.im} * (scale / (unit.re * unit.re + unit.im * unit.im));
}

INLINE Scalar quotient(Scalar a, Scalar b) { return a * reciprocal(b); }

#else

typedef Real Scalar;

INLINE Scalar scalar(Real re, Real = 0) { return re; }
INLINE Real real_part(Scalar a) { return a; }
INLINE Real imaginary_part(Scalar) { return 0; }
INLINE Scalar plus_product(Scalar sum, Scalar a, Scalar b) { return fma(a, b, sum); }
INLINE Real magnitude(Scalar a) { return fabs(a); }
INLINE bool is_finite(Scalar a) { return fabs(a) < real_infinity(); }
INLINE Real rank(Scalar a) { return fabs(a); }
INLINE Scalar reciprocal(Scalar a) { return 1 / a; }
INLINE Scalar quotient(Scalar a, Scalar b) { return a / b; }

#endif

// An element among a kernel's arguments. It takes 16 bytes whatever its type.
struct alignas(16) ScalarSlot {
    Scalar value;
};

INLINE Scalar minus_product(Scalar sum, Scalar a, Scalar b) { return plus_product(sum, -a, b); }
INLINE Scalar conjugated(Scalar a) { return scalar(real_part(a), -imaginary_part(a)); }
INLINE Scalar not_a_number() { return scalar(real_nan(), real_nan()); }
INLINE bool equals(Scalar a, Real b) { return real_part(a) == b && imaginary_part(a) == 0; }

// A taint starts as 0, and turns into NaN once it has seen NaN or infinity, since those times 0 are NaN.
// This costs one instruction for each part of a number.
INLINE Real tainted(Real taint, Scalar a) {
    taint = fma(real_part(a), Real(0), taint);
    return COMPLEX ? fma(imaginary_part(a), Real(0), taint) : taint;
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
