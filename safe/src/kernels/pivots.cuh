// Choosing pivots, and following the swaps that they cause.
#pragma once
#include "scalar.cuh"

// A candidate's leading bits above its index, so that one maximum finds both; the lower index wins a
// tie. NaN ranks highest, and no key is 0, which stands for "no candidate".
template <int INDEX_BITS> struct Keys {
    static constexpr u32 MASK = (1u << INDEX_BITS) - 1;

    static INLINE u32 reindexed(u32 key, u32 index) { return (key | MASK) - index; }
    static INLINE u32 index(u32 key) { return ~key & MASK; }
    static INLINE u32 of(Scalar value, u32 index) {
#if DOUBLE
        return reindexed(u32(__double2hiint(rank(value))) << 1, index);
#else
        return reindexed(__float_as_uint(rank(value)) << 1, index);
#endif
    }
};

// The maximum over each GROUP neighbouring lanes.
template <int GROUP> INLINE u32 greatest(u32 key) {
#if __CUDA_ARCH__ >= 800
    if (GROUP == 32) return __reduce_max_sync(WHOLE_WARP, key);
#endif
    UNROLL for (int distance = 1; distance < GROUP; distance *= 2) key = max(key, __shfl_xor_sync(WHOLE_WARP, key, distance));
    return key;
}

// Where the row that ends at `place` was before the swaps of steps `first` to `first + count`.
// `pivots` starts at step `first`, and counts rows from 1.
INLINE int origin_of(int place, const int* pivots, int first, int count) {
    _Pragma("unroll 4") for (int step = count - 1; step >= 0; step--) {
        int other = pivots[step] - 1;
        place = place == first + step ? other : place == other ? first + step : place;
    }
    return place;
}
