// Lets a kernel's blocks start while the one before it ends, on sm_90 and later.
#pragma once
#include "scalar.cuh"

// A kernel that is launched early calls this before it touches global memory.
INLINE void await_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

INLINE void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}
