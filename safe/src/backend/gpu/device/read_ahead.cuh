// Reads for kernels that need all their input, but whose warps take it in small or unaligned pieces.
#pragma once
#include "scalar.cuh"

// Memory is fastest when it is asked for whole lines of 128 bytes, so this brings the rest of the element's
// line into the second-level cache. Nothing may write the element while the kernel runs.
//
// Cards before sm_75 have no such read, and so the committed PTX has none either.
INLINE Scalar read_ahead(const Scalar* element) {
#if __CUDA_ARCH__ < 750
    return *element;
#else
    Real re;
    Real im = 0;
#if DOUBLE && COMPLEX
    asm volatile("ld.global.nc.L2::128B.v2.f64 {%0, %1}, [%2];" : "=d"(re), "=d"(im) : "l"(element));
#elif COMPLEX
    asm volatile("ld.global.nc.L2::128B.v2.f32 {%0, %1}, [%2];" : "=f"(re), "=f"(im) : "l"(element));
#elif DOUBLE
    asm volatile("ld.global.nc.L2::128B.f64 %0, [%1];" : "=d"(re) : "l"(element));
#else
    asm volatile("ld.global.nc.L2::128B.f32 %0, [%1];" : "=f"(re) : "l"(element));
#endif
    return scalar(re, im);
#endif
}
