// The matrix, the row and the column of an element. `Index` is u32 where all the counts allow it, and u64
// otherwise. The structs are defined in places.rs.
#pragma once
#include "shared_types.cuh"

INLINE u32 divided(u32 dividend, Divisor divisor) {
    return (__umulhi(dividend, divisor.multiplier) + dividend) >> divisor.shift;
}

INLINE u64 divided(u64 dividend, Divisor divisor) { return dividend / divisor.value; }

template <class Index> struct Place {
    Index matrix;
    Index row;
    Index col;

    // The place of element number `at`.
    INLINE Place(Index at, const Places& places) {
        Index line = divided(at, places.rows);
        row = at - line * Index(places.rows.value);
        matrix = divided(line, places.cols);
        col = line - matrix * Index(places.cols.value);
    }

    INLINE Index offset(const Steps& steps) const {
        return matrix * Index(steps.matrix) + row * Index(steps.row) + col * Index(steps.col);
    }
};
