// What goes around the vendor's routines: screening, pivots, pointer lists and failures.
// A thread takes one element, pivot or matrix.
#pragma once
#include "status.cuh"

// Calls `inspect(at, value)` on four elements of `part` for each thread. The copy, if wanted, has zeros
// outside the part and in place of NaN and infinity, since some of cuSOLVER's routines hang on those.
template <class Inspect> INLINE void screen_elements(Scalar* copy, const Scalar* a, u64 count, u64 rows, u32 part, Inspect inspect) {
    u64 first = u64(blockIdx.x) * 4 * blockDim.x + threadIdx.x;
    Scalar values[4];
    UNROLL for (int step = 0; step < 4; step++) {
        u64 at = first + step * blockDim.x;
        if (at < count) values[step] = a[at];
    }
    UNROLL for (int step = 0; step < 4; step++) {
        u64 at = first + step * blockDim.x;
        if (at >= count) return;
        Scalar value = values[step];
        if (part != WHOLE) {
            u64 row = at % rows, col = at / rows % rows;
            if (!is_in(part, row, col)) value = scalar(0);
            if (row == col && part & REAL_DIAGONAL) value = scalar(real_part(value));
        }
        inspect(at, value);
        if (copy) copy[at] = is_finite(value) ? value : scalar(0);
    }
}

// Fails the matrices whose `part` is not finite, with `reason`.
KERNEL void screen(Scalar* copy, const Scalar* a, u64 count, u64 rows, u64 size, u32 part, u8 reason, u8* codes) {
    screen_elements(copy, a, count, rows, part, [&](u64 at, Scalar value) {
        if (!is_finite(value)) fail(codes + at / size, reason);
    });
}

KERNEL void find_zero_pivots(const Scalar* a, u64 count, u64 n, u8 reason, u8* codes) {
    u64 at = thread_index();
    if (at < count && equals(a[at * n + at % n], 0)) fail(codes + at / n, reason);
}

// With the factors `lu`, a pivot that overflowed earlier is the true cause.
KERNEL void take_info(const int* info, u64 count, u8 reason, const Scalar* lu, u64 n, u8* codes) {
    u64 at = thread_index();
    if (at >= count || info[at] == 0) return;
    for (u64 k = 0; lu && k < min(u64(info[at]), n); k++) {
        if (!is_finite(lu[(at * n + k) * n + k])) reason = NOT_FINITE;
    }
    fail(codes + at, reason);
}

// Leaves the same pivots in both widths, and within range even if a search met NaN.
KERNEL void convert_pivots(int* narrow, long long* wide, bool from_wide, u64 count, u64 n) {
    u64 at = thread_index();
    if (at >= count) return;
    u64 pivot = from_wide ? wide[at] : narrow[at], own = at % n + 1;
    bool is_wild = pivot < own || pivot > n;
    if (is_wild) pivot = own;
    // A finished factor's pivots may be shared, and are never wild.
    if (from_wide || is_wild) narrow[at] = pivot;
    if (wide) wide[at] = pivot;
}

KERNEL void list_pointers(u64* pointers, u64 count, u64 first, u64 stride) {
    u64 at = thread_index();
    if (at < count) pointers[at] = first + at * stride;
}

// Fills failed matrices with NaN, `lanes` threads to each. A failure in `earlier` comes first.
KERNEL void settle(Scalar* x, u64 batch, u64 size, u64 lanes, u8* codes, const u8* earlier, u64 earlier_stride, u32* alarm) {
    u64 matrix = thread_index() / lanes, lane = thread_index() % lanes;
    if (matrix >= batch) return;
    u8 inherited = earlier ? earlier[matrix * earlier_stride] : OK;
    if (inherited == OK && codes[matrix] == OK) return;
    for (u64 at = lane; at < size; at += lanes) x[matrix * size + at] = not_a_number();
    if (lane != 0) return;
    if (inherited != OK) codes[matrix] = inherited;
    *alarm = 1;
}
