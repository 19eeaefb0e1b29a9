// Programmatic dependent launch, on sm_90 and later: a kernel's blocks may start while the kernel before
// it on the stream is still ending, which hides the time of a launch.
#pragma once
#include "scalar.cuh"

// A kernel that is launched early must call this before it touches global memory.
INLINE void await_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Lets the next kernel's blocks start. They still wait for this kernel's end before they read its results.
INLINE void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}
