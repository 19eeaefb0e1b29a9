// Determinants from a factor's diagonal. `lanes` neighbouring threads, a power of two up to 32, share a matrix.
#pragma once
#include "status.cuh"

// Mantissa and exponent are kept apart, so that only the final value can overflow.
struct Product {
    Scalar mantissa;
    long long exponent;

    INLINE Scalar split(Scalar value) {
        int shift;
        frexp(fmax(fabs(real_part(value)), fabs(imaginary_part(value))), &shift);
        exponent += shift;
        return scalar(ldexp(real_part(value), -shift), ldexp(imaginary_part(value), -shift));
    }

    INLINE void multiply(Scalar value) { mantissa = split(mantissa * split(value)); }
};

// Without pivots, the factor is Cholesky's. With `log_abs`, `value` gets only the sign.
KERNEL void determinant(Scalar* value, Real* log_abs, const Scalar* a, const int* pivots, u64 batch, u64 n, u32 lanes) {
    u64 matrix = thread_index() / lanes;
    Product product = {scalar(1), 0};
    for (u64 k = threadIdx.x % lanes; k < n && matrix < batch; k += lanes) {
        Scalar entry = a[(matrix * n + k) * n + k];
        product.multiply(pivots && pivots[matrix * n + k] != k + 1 ? -entry : entry);
        if (!pivots) product.multiply(entry);
    }
    for (u32 distance = 1; distance < lanes; distance *= 2) {
        Real re = __shfl_xor_sync(WHOLE_WARP, real_part(product.mantissa), distance);
        Real im = __shfl_xor_sync(WHOLE_WARP, imaginary_part(product.mantissa), distance);
        product.exponent += __shfl_xor_sync(WHOLE_WARP, product.exponent, distance);
        product.multiply(scalar(re, im));
    }
    if (matrix >= batch || threadIdx.x % lanes != 0) return;
    Real re = real_part(product.mantissa), im = imaginary_part(product.mantissa), size = magnitude(product.mantissa);
    if (log_abs) {
        log_abs[matrix] = log(double(size)) + product.exponent * 0.6931471805599453;
        value[matrix] = scalar(re / size, im / size);
    } else {
        int shift = max(-4000LL, min(product.exponent, 4000LL));
        value[matrix] = scalar(ldexp(re, shift), ldexp(im, shift));
    }
}
