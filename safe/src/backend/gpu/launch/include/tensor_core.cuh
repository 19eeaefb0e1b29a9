// The instructions that feed and drive the double-precision tensor cores, from sm_90 on.
#pragma once
#include "scalar.cuh"

// Starts an asynchronous copy to shared memory. Unless `is_inside`, it reads nothing and writes zeros.
template <int BYTES> INLINE void start_copy(void* shared, const void* global, bool is_inside) {
    u32 target = __cvta_generic_to_shared(shared);
    u32 bytes_read = is_inside ? BYTES : 0;
    // Only a copy of 16 bytes may bypass the first-level cache.
    if constexpr (BYTES == 16) {
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
                     :
                     : "r"(target), "l"(global), "r"(bytes_read)
                     : "memory");
    } else {
        asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], %2, %3;"
                     :
                     : "r"(target), "l"(global), "n"(BYTES), "r"(bytes_read)
                     : "memory");
    }
}

// Makes one group of this thread's copies since the last call.
INLINE void end_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all of this thread's groups but the LATEST ones.
template <int LATEST> INLINE void await_copy_groups() {
    asm volatile("cp.async.wait_group %0;" ::"n"(LATEST) : "memory");
}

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
