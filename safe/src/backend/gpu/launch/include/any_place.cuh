// The place of an element among any number of them, for kernels that have no variant for 32-bit indices.
#pragma once
#include "places.cuh"

struct AnyPlace {
    u64 matrix;
    u64 row;
    u64 col;
};

INLINE AnyPlace place_of(u64 at, const Places& places) {
    // places.rs has the exact limit of the quick division, which is a little greater.
    if (places.count <= 1u << 30) {
        Place<u32> place(at, places);
        return {place.matrix, place.row, place.col};
    }
    Place<u64> place(at, places);
    return {place.matrix, place.row, place.col};
}
