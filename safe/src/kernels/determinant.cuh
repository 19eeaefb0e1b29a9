// Determinants from a factor's diagonal. The product has an unbounded exponent, so only the final
// value can overflow.
#pragma once
#include "equilibrate.cuh"

// `lane_count` neighbouring threads share a matrix. If `log_abs` is not null, `value` gets only the sign.
// A singular matrix has the determinant 0 and is no failure; `all_shifts` may be null.
KERNEL void determinant(Scalar* value, Real* log_abs, const Scalar* a, u32 form, const int* pivots, short* all_shifts, const u8* factor_codes, u64 batch, int n, int lane_count, u8* codes, u32* alarm) {
    Lanes lanes(lane_count);
    u64 matrix = thread_index() / lane_count;
    if (matrix >= batch) return;
    Shifts shifts = Shifts::of(all_shifts, matrix, n);
    bool is_scaled = shifts.apply();

    Wide product(scalar(1));
    for (int k = lanes.lane; k < n; k += lanes.count) {
        Scalar entry = a[(matrix * n + k) * n + k];
        bool is_swapped = form == LU_FORM && pivots[matrix * n + k] != k + 1;
        Wide factor(is_swapped ? -entry : entry, is_scaled ? -shifts.row(k) - shifts.col(k) : 0);
        product = product * factor;
        if (form == CHOLESKY_FORM) product = product * factor;
    }
    for (int distance = 1; distance < lanes.count; distance *= 2) product = product * product.across(lanes, distance);
    if (lanes.lane != 0) return;

    // The factors of a failed matrix are NaN, which the product passes on.
    bool is_singular = factor_codes[matrix] == SINGULAR;
    report(codes + matrix, is_singular ? u8(OK) : factor_codes[matrix], alarm);
    if (!log_abs) {
        value[matrix] = is_singular ? scalar(0) : product.narrow();
        return;
    }
    constexpr double LN_2 = 0.6931471805599453;
    Real size = magnitude(product.fraction);
    Scalar sign = scalar(real_part(product.fraction) / size, imaginary_part(product.fraction) / size);
    value[matrix] = is_singular ? scalar(0) : sign;
    log_abs[matrix] = is_singular ? -real_infinity() : log(double(size)) + product.exponent * LN_2;
}
