// Arithmetic that is written once for all four element types, and the names that every kernel uses.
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

INLINE u64 thread_index() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }

template <class R> INLINE R infinity() { return __int_as_float(0x7f800000); }

// The functions of complex numbers are friends, so that they win over the templates for real numbers below.
template <class R> struct alignas(2 * sizeof(R)) Complex {
    R re;
    R im;

    friend INLINE R real_part(Complex a) { return a.re; }
    friend INLINE R imaginary_part(Complex a) { return a.im; }
    friend INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
    friend INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
    friend INLINE Complex operator-(Complex a) { return {-a.re, -a.im}; }
    friend INLINE Complex operator*(Complex a, R b) { return {a.re * b, a.im * b}; }
    friend INLINE Complex operator/(Complex a, R b) { return {a.re / b, a.im / b}; }
    friend INLINE Complex operator*(Complex a, Complex b) {
        return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    }
    friend INLINE bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
    friend INLINE bool operator!=(Complex a, Complex b) { return !(a == b); }
    friend INLINE Complex plus_product(Complex sum, Complex a, Complex b) {
        return {fma(-a.im, b.im, fma(a.re, b.re, sum.re)), fma(a.im, b.re, fma(a.re, b.im, sum.im))};
    }
    friend INLINE R magnitude(Complex a) { return hypot(a.re, a.im); }
    friend INLINE bool is_finite(Complex a) {
        return (fabs(a.re) < infinity<R>()) & (fabs(a.im) < infinity<R>());
    }

    // LAPACK's cabs1, by which pivots are compared.
    friend INLINE R abs1(Complex a) { return fabs(a.re) + fabs(a.im); }

    // The number is scaled first, since the squared magnitude overflows long before the reciprocal does.
    friend INLINE Complex reciprocal(Complex a) {
        R scale = 1 / abs1(a);
        Complex unit = a * scale;
        return Complex{unit.re, -unit.im} * (scale / (unit.re * unit.re + unit.im * unit.im));
    }

    friend INLINE Complex quotient(Complex a, Complex b) { return a * reciprocal(b); }
};

template <class R> INLINE R real_part(R a) { return a; }
template <class R> INLINE R imaginary_part(R) { return 0; }
template <class R> INLINE R plus_product(R sum, R a, R b) { return fma(a, b, sum); }
template <class R> INLINE R magnitude(R a) { return fabs(a); }
template <class R> INLINE bool is_finite(R a) { return fabs(a) < infinity<R>(); }
template <class R> INLINE R abs1(R a) { return fabs(a); }
template <class R> INLINE R reciprocal(R a) { return 1 / a; }
template <class R> INLINE R quotient(R a, R b) { return a / b; }

template <class T> struct Parts {
    typedef T Type;
};

template <class R> struct Parts<Complex<R>> {
    typedef R Type;
};

// The type of the real and the imaginary part.
template <class T> using RealOf = typename Parts<T>::Type;
template <class T> constexpr bool IS_COMPLEX = sizeof(T) != sizeof(RealOf<T>);
template <class T> constexpr bool IS_DOUBLE = sizeof(RealOf<T>) == sizeof(double);

// A real type drops the imaginary part.
template <class T> INLINE T from_parts(RealOf<T> re, RealOf<T> im = 0) {
    if constexpr (IS_COMPLEX<T>) {
        return {re, im};
    } else {
        return re;
    }
}

template <class T> INLINE T minus_product(T sum, T a, T b) { return plus_product(sum, -a, b); }
template <class T> INLINE T conjugated(T a) { return from_parts<T>(real_part(a), -imaginary_part(a)); }
template <class T> INLINE bool equals(T a, RealOf<T> b) {
    return real_part(a) == b && imaginary_part(a) == 0;
}
