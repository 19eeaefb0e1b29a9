// The matrix, the row and the column of an element. `Index` is u32 where all the counts allow it, and u64
// otherwise. The structs are defined in extents.rs.
#pragma once
#include "shared_types.cuh"

INLINE u32 divided(u32 dividend, Divisor divisor) {
    return (__umulhi(dividend, divisor.multiplier) + dividend) >> divisor.shift;
}

// Not inlined: a 64-bit division takes many instructions, and an unrolled loop would repeat them.
__device__ __noinline__ u64 long_quotient(u64 dividend, u64 divisor) { return dividend / divisor; }

INLINE u64 divided(u64 dividend, Divisor divisor) { return long_quotient(dividend, divisor.value); }

template <class Index> struct Coordinates {
    Index matrix;
    Index row;
    Index col;

    // The coordinates of element number `at`.
    INLINE Coordinates(Index at, const Extents& extents) {
        Index line = divided(at, extents.rows);
        row = at - line * Index(extents.rows.value);
        matrix = divided(line, extents.cols);
        col = line - matrix * Index(extents.cols.value);
    }

    INLINE Index offset(const Spacing& steps) const {
        return matrix * Index(steps.matrix) + row * Index(steps.row) + col * Index(steps.col);
    }
};
