// Groups of threads whose size may be known only at run time.
#pragma once
#include "scalar.cuh"

// Neighbouring lanes of one warp, a power of two up to 32 of them.
struct Lanes {
    int count;
    // This thread's position among them.
    int lane;
    u32 mask;
    // The mask for shuffles, votes and barriers: these lanes, or the whole warp after `in_step`.
    u32 callers;

    // The groups of a warp may take different branches.
    INLINE explicit Lanes(int count) : count(count), lane(threadIdx.x & (count - 1)) {
        int first = threadIdx.x % 32 - lane;
        mask = WHOLE_WARP >> (32 - count) << first;
        callers = mask;
    }

    // For code in which all groups of the warp make the same calls. The compiler then knows that the warp
    // stays converged, which makes every later shuffle cheaper.
    static INLINE Lanes in_step(int count) {
        Lanes lanes(count);
        lanes.callers = WHOLE_WARP;
        return lanes;
    }

    INLINE void sync() const { __syncwarp(callers); }
    INLINE bool any(bool holds) const { return count == 1 ? holds : __ballot_sync(callers, holds) & mask; }

    // The value of the lane whose position differs from this one's by the bit `distance`.
    template <class T> INLINE T across(T value, int distance) const {
        return __shfl_xor_sync(callers, value, distance);
    }

    // The same for a real or a complex number.
    template <class T> INLINE T scalar_across(T value, int distance) const {
        RealOf<T> re = across(real_part(value), distance);
        return from_parts<T>(re, IS_COMPLEX<T> ? across(imaginary_part(value), distance) : 0);
    }

    // The value of lane `from`, counted within these lanes.
    INLINE Scalar value_of(Scalar value, int from) const {
        Real re = __shfl_sync(callers, real_part(value), from, count);
        return scalar(re, COMPLEX ? __shfl_sync(callers, imaginary_part(value), from, count) : 0);
    }

    // The greatest of all lanes' values, which each of them gets. NaN is passed over.
    INLINE Real greatest(Real value) const {
        for (int distance = 1; distance < count; distance *= 2) {
            value = fmax(value, across(value, distance));
        }
        return value;
    }

    // The sum of all lanes' values, which each of them gets.
    template <class T> INLINE T sum(T value) const {
        for (int distance = 1; distance < count; distance *= 2) {
            value = value + scalar_across(value, distance);
        }
        return value;
    }
};

// The threads that share one matrix: either some lanes of a warp, or all warps of a block.
struct Group {
    Lanes lanes;
    int warp;
    int warps;

    static INLINE Group whole_block() { return {Lanes(32), int(threadIdx.x / 32), int(blockDim.x / 32)}; }

    INLINE int size() const { return warps * lanes.count; }
    INLINE int thread() const { return warp * lanes.count + lanes.lane; }

    INLINE void sync() const {
        if (warps == 1) {
            lanes.sync();
        } else {
            __syncthreads();
        }
    }

    // This synchronises the group too.
    INLINE bool any(bool holds) const {
        if (warps > 1) return __syncthreads_or(holds);
        lanes.sync();
        return lanes.any(holds);
    }
};
