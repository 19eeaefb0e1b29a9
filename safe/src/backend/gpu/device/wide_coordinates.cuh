// The coordinates of an element in a batch of any size, for kernels that have no variant for 32-bit indices.
#pragma once
#include "coordinates.cuh"

struct WideCoordinates {
    u64 matrix;
    u64 row;
    u64 col;
};

INLINE WideCoordinates coordinates_of(u64 at, const Extents& extents) {
    // extents.rs has the exact limit of the quick division, which is a little greater.
    if (extents.count <= 1u << 30) {
        Coordinates<u32> coordinates(at, extents);
        return {coordinates.matrix, coordinates.row, coordinates.col};
    }
    Coordinates<u64> coordinates(at, extents);
    return {coordinates.matrix, coordinates.row, coordinates.col};
}
