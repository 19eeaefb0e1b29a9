// One pass of a reduction. The input is (outer, len, stride) and the output (outer, parts, stride):
// a thread folds every `parts`-th element of a run, which keeps neighbouring threads' reads together.
#pragma once
#include "status.cuh"

KERNEL void reduce(void* out, const Scalar* a, u64 count, u64 len, u64 stride, u64 parts, u32 fold, u64 divisor) {
    u64 at = thread_index();
    if (at >= count) return;
    a += at / stride / parts * len * stride + at % stride;
    Scalar sum = scalar(0);
    Real total = 0;
    for (u64 step = at / stride % parts; step < len; step += parts) {
        Scalar value = a[step * stride];
        if (fold == SUM) {
            sum = sum + value;
            continue;
        }
        Real size = magnitude(value);
        if (fold == SUM_ABS) total += size;
        else if (fold == HYPOT) total = hypot(total, size);
        else if (size > total || size != size) total = size;
    }
    if (fold == SUM) static_cast<Scalar*>(out)[at] = scalar(real_part(sum) / Real(divisor), imaginary_part(sum) / Real(divisor));
    else static_cast<Real*>(out)[at] = total;
}
