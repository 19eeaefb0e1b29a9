// The scaling of a matrix whose eigenvalues or singular values are wanted.
#pragma once
#include "arguments.cuh"
#include "spectral.cuh"
#include "wide_coordinates.cuh"

// An entry of a matrix whose largest one is brought near 1. An identity stands in for a matrix that is zero
// or not finite.
INLINE Scalar scaled_entry(const PrepareArguments& arguments, u64 at, WideCoordinates coordinates) {
    Real largest = arguments.largest[coordinates.matrix];
    bool is_usable = largest > 0 && is_finite(largest);
    if (!is_usable) return scalar(coordinates.row == coordinates.col);
    return PowerOfTwo::bringing(largest, 0).applied(arguments.a[at]);
}
