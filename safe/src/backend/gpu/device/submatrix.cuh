// A rectangle within a column-major matrix in global memory.
#pragma once
#include "scalar.cuh"
#include "shared_types.cuh"

struct Submatrix {
    Scalar* corner;
    // The elements from one column to the next, which LAPACK calls the leading dimension.
    u64 pitch;

    INLINE Submatrix(SubmatrixBatch batch, u64 matrix)
        : corner(batch.corner + matrix * batch.stride), pitch(batch.pitch) {}

    INLINE Scalar& operator()(u64 row, u64 col) const { return corner[col * pitch + row]; }

    // The element that is `cols` columns to the right of `element`. A column has less than 4 GiB, so the
    // address takes one 32-bit multiply-add.
    INLINE Scalar& beside(Scalar* element, u32 cols) const {
        u64 bytes = u64(cols) * u32(pitch * sizeof(Scalar));
        return *reinterpret_cast<Scalar*>(reinterpret_cast<char*>(element) + bytes);
    }
};
