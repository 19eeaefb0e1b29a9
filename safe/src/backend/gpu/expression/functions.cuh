// The functions of an expression, under their names in `backend/expression/function.rs`. The CPU has the same
// formulas for complex numbers in `complex.rs`, which says where they come from.
#pragma once
#include "numbers.cuh"

namespace math {

template <class A, class B> constexpr bool IS_SAME = false;
template <class A> constexpr bool IS_SAME<A, A> = true;

template <class To, class From> INLINE To cast(From value) {
    if constexpr (IS_SAME<To, From>) {
        return value;
    } else if constexpr (IS_SAME<To, bool>) {
        return value != From();
    } else if constexpr (IS_SAME<To, u32>) {
        // A conversion saturates on a GPU, but the language does not promise that, and NaN needs its own
        // case.
        RealOf<From> number = real_part(value);
        return number >= RealOf<From>(0x1p32) && !IS_SAME<From, bool> ? ~0u : number > 0 ? u32(number) : 0;
    } else {
        return from_parts<To>(real_part(value), imaginary_part(value));
    }
}

template <class T> INLINE T conj(T a) { return conjugated(a); }
template <class T> INLINE RealOf<T> imag(T a) { return imaginary_part(a); }
template <class T> INLINE RealOf<T> abs(T a) { return magnitude(a); }
template <class T> INLINE RealOf<T> arg(T a) { return ::atan2(imaginary_part(a), real_part(a)); }
template <class T> INLINE bool is_finite(T a) {
    return ::is_finite(real_part(a)) & ::is_finite(imaginary_part(a));
}
template <class T> INLINE bool is_nan(T a) { return a != a; }
template <class T> INLINE T min(T a, T b) { return b < a || b != b ? b : a; }
template <class T> INLINE T max(T a, T b) { return b > a || b != b ? b : a; }

#define REAL_FUNCTION(name, builtin)                                                                         \
    template <class R> INLINE R name(R x) { return ::builtin(x); }

REAL_FUNCTION(sqrt, sqrt)
REAL_FUNCTION(cbrt, cbrt)
REAL_FUNCTION(exp, exp)
REAL_FUNCTION(exp_m1, expm1)
REAL_FUNCTION(ln, log)
REAL_FUNCTION(ln_1p, log1p)
REAL_FUNCTION(log2, log2)
REAL_FUNCTION(log10, log10)
REAL_FUNCTION(sin, sin)
REAL_FUNCTION(cos, cos)
REAL_FUNCTION(tan, tan)
REAL_FUNCTION(asin, asin)
REAL_FUNCTION(acos, acos)
REAL_FUNCTION(atan, atan)
REAL_FUNCTION(sinh, sinh)
REAL_FUNCTION(cosh, cosh)
REAL_FUNCTION(tanh, tanh)
REAL_FUNCTION(asinh, asinh)
REAL_FUNCTION(acosh, acosh)
REAL_FUNCTION(atanh, atanh)

// These round each part of a complex number.
#define ROUNDING(name)                                                                                       \
    template <class T> INLINE T name(T a) {                                                                  \
        return ::from_parts<T>(::name(real_part(a)), ::name(imaginary_part(a)));                             \
    }

ROUNDING(floor)
ROUNDING(ceil)
ROUNDING(round)
ROUNDING(trunc)

template <class R> INLINE R sign(R x) { return x > 0 ? 1 : x < 0 ? -1 : x; }
template <class R> INLINE R divide(R a, R b) { return a / b; }
template <class R> INLINE R pow(R x, R exponent) { return ::pow(x, exponent); }
template <class R> INLINE R atan2(R y, R x) { return ::atan2(y, x); }
template <class R> INLINE R hypot(R x, R y) { return ::hypot(x, y); }

// Opens the definition of a function of the complex number `z`, whose parts have the type `R`.
#define COMPLEX_FUNCTION(name) template <class R> INLINE Complex<R> name(Complex<R> z)

COMPLEX_FUNCTION(times_i) { return {-z.im, z.re}; }
COMPLEX_FUNCTION(over_i) { return {z.im, -z.re}; }
// These keep the sign of a zero imaginary part, which chooses the side of a branch cut.
COMPLEX_FUNCTION(one_minus) { return {1 - z.re, -z.im}; }
COMPLEX_FUNCTION(plus_one) { return {z.re + 1, z.im}; }
COMPLEX_FUNCTION(minus_one) { return {z.re - 1, z.im}; }

template <class R> INLINE Complex<R> from_polar(R size, R angle) {
    return {size * cos(angle), size * sin(angle)};
}

// Smith's method, which forms no square. Halving keeps its sums in range.
template <class R> INLINE Complex<R> divide(Complex<R> a, Complex<R> b) {
    if (b.im == 0) return a / b.re;
    if (!(fabs(b.re) >= fabs(b.im))) {
        a = over_i(a);
        b = over_i(b);
    }
    R scale = fabs(b.re) > 1 ? 0.5 : 1;
    a = a * scale;
    b = b * scale;
    R ratio = b.im / b.re;
    return Complex<R>{a.re + a.im * ratio, a.im - a.re * ratio} / (b.re + b.im * ratio);
}

COMPLEX_FUNCTION(sign) { return equals(z, 0) ? z : z / abs(z); }

COMPLEX_FUNCTION(sqrt) {
    if (equals(z, 0)) return {0, z.im};
    // An even power of two keeps the sum below in range, at both ends.
    bool is_large = abs1(z) > 1;
    Complex<R> scaled = z * R(is_large ? 0.25 : 4);
    R larger = sqrt((abs(scaled) + fabs(scaled.re)) / 2) * R(is_large ? 2 : 0.5);
    R smaller = fabs(z.im) / (2 * larger);
    return z.re >= 0 ? Complex<R>{larger, copysign(smaller, z.im)}
                     : Complex<R>{smaller, copysign(larger, z.im)};
}

COMPLEX_FUNCTION(cbrt) { return from_polar(cbrt(abs(z)), arg(z) / 3); }
COMPLEX_FUNCTION(exp) { return z.im == 0 ? Complex<R>{exp(z.re), z.im} : from_polar(exp(z.re), z.im); }

COMPLEX_FUNCTION(exp_m1) {
    R half_sine = sin(z.im / 2);
    return {exp_m1(z.re) * cos(z.im) - 2 * half_sine * half_sine, exp(z).im};
}

COMPLEX_FUNCTION(ln) { return {ln(abs(z)), arg(z)}; }

COMPLEX_FUNCTION(ln_1p) {
    Complex<R> plain = ln(plus_one(z));
    return {abs1(z) < R(0.5) ? ln_1p(z.re * (2 + z.re) + z.im * z.im) / 2 : plain.re, plain.im};
}

COMPLEX_FUNCTION(log2) { return ln(z) / R(0.6931471805599453); }
COMPLEX_FUNCTION(log10) { return ln(z) / R(2.302585092994046); }

template <class R> INLINE Complex<R> pow(Complex<R> z, Complex<R> exponent) {
    if (equals(exponent, 0)) return {1, 0};
    if (equals(z, 0)) return {exponent.re > 0 ? R(0) : exponent.re < 0 ? infinity<R>() : exp(exponent.re), 0};
    return exp(exponent * ln(z));
}

COMPLEX_FUNCTION(sinh) { return {sinh(z.re) * cos(z.im), cosh(z.re) * sin(z.im)}; }
COMPLEX_FUNCTION(cosh) { return {cosh(z.re) * cos(z.im), sinh(z.re) * sin(z.im)}; }

COMPLEX_FUNCTION(tanh) {
    R sine = sin(z.im);
    R cosine = cos(z.im);
    // Beyond this the real part is ±1 in either precision, and the squares below might overflow.
    if (fabs(z.re) > 20) return {copysign(R(1), z.re), 4 * sine * cosine * exp(-2 * fabs(z.re))};
    R hyperbolic_sine = sinh(z.re);
    return Complex<R>{hyperbolic_sine * cosh(z.re), sine * cosine} /
           (hyperbolic_sine * hyperbolic_sine + cosine * cosine);
}

COMPLEX_FUNCTION(sin) { return over_i(sinh(times_i(z))); }
COMPLEX_FUNCTION(cos) { return cosh(times_i(z)); }
COMPLEX_FUNCTION(tan) { return over_i(tanh(times_i(z))); }

COMPLEX_FUNCTION(asin) {
    Complex<R> below = sqrt(one_minus(z));
    Complex<R> above = sqrt(plus_one(z));
    return {atan2(z.re, (below * above).re), asinh((conj(below) * above).im)};
}

COMPLEX_FUNCTION(acos) {
    Complex<R> below = sqrt(one_minus(z));
    Complex<R> above = sqrt(plus_one(z));
    return {2 * atan2(below.re, above.re), asinh((conj(above) * below).im)};
}

COMPLEX_FUNCTION(acosh) {
    Complex<R> below = sqrt(minus_one(z));
    Complex<R> above = sqrt(plus_one(z));
    return {asinh((conj(below) * above).re), 2 * atan2(below.im, above.re)};
}

COMPLEX_FUNCTION(asinh) { return over_i(asin(times_i(z))); }
COMPLEX_FUNCTION(atanh) { return (ln_1p(z) - ln_1p(-z)) / R(2); }
COMPLEX_FUNCTION(atan) { return over_i(atanh(times_i(z))); }

} // namespace math
