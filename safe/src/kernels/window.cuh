// Part of each matrix of a batch.
#pragma once
#include "scalar.cuh"

struct Window {
    Scalar* corner;
    u64 pitch, stride;

    INLINE Window of(u64 matrix) const { return {corner + matrix * stride, pitch, stride}; }
    INLINE Scalar& operator()(u64 row, u64 col) const { return corner[col * pitch + row]; }

    // The element so many columns to the right, in one instruction. A column has under 4 GiB.
    INLINE Scalar& beside(Scalar* element, u32 cols) const {
        return *reinterpret_cast<Scalar*>(reinterpret_cast<char*>(element) + u64(cols) * u32(pitch * sizeof(Scalar)));
    }
};
