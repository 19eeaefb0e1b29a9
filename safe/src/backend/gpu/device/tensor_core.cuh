// The instructions that drive the double-precision tensor cores, from sm_90 on.
#pragma once
#include "async_copy.cuh"
#include "scalar.cuh"

// A warp adds A (16 × 8) times B (8 × 8) to its sums, with IEEE fused multiply-adds. For lane 4g + t:
// a[h][j] is A(g + 8h, t + 4j), b[j] is B(t + 4j, g), and the sums upper[j] and lower[j] are in column 2t + j
// of rows g and g + 8.
INLINE void add_warp_product(double (&upper)[2], double (&lower)[2], const double (*a)[2],
                             const double (&b)[2]) {
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
        : "d"(a[0][0]), "d"(a[1][0]), "d"(a[0][1]), "d"(a[1][1]), "d"(b[0]), "d"(b[1]));
}
