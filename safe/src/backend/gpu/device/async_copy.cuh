// Copies from global to shared memory that pass through no register, from sm_80 on.
#pragma once
#include "numbers.cuh"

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

// Copies one value on any card. It has arrived once this thread has called `await_fetches`.
template <class T> INLINE void fetch(T* shared, const T* global) {
    if constexpr (__CUDA_ARCH__ >= 800 && sizeof(T) >= 4) {
        start_copy<sizeof(T)>(shared, global, true);
    } else {
        *shared = *global;
    }
}

// A predicated `fetch`. A branch round each copy would take longer than the copy.
template <class T> INLINE void fetch_if(bool is_wanted, T* shared, const T* global) {
#if __CUDA_ARCH__ >= 800
    asm volatile("{ .reg .pred wanted;"
                 "setp.ne.u32 wanted, %2, 0;"
                 "@wanted cp.async.ca.shared.global.L2::128B [%0], [%1], %3; }"
                 :
                 : "r"(u32(__cvta_generic_to_shared(shared))), "l"(global), "r"(u32(is_wanted)),
                   "n"(sizeof(T))
                 : "memory");
#else
    if (is_wanted) *shared = *global;
#endif
}

INLINE void await_fetches() {
    if constexpr (__CUDA_ARCH__ >= 800) {
        end_copy_group();
        await_copy_groups<0>();
    }
}
