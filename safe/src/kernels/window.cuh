// Part of each matrix of a batch.
#pragma once
#include "scalar.cuh"

struct Window {
    Scalar* corner;
    u64 pitch, stride;

    INLINE Window of(u64 matrix) const { return {corner + matrix * stride, pitch, stride}; }
    INLINE Scalar& operator()(u64 row, u64 col) const { return corner[col * pitch + row]; }
};
