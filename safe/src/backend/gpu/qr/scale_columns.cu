// Scales the columns for cuSOLVER's QR, and back. A thread takes one element.
//
// The arguments are defined in scale_columns.rs. There are no macros, and the PTX is committed.
#include "arguments.cuh"
#include "range.cuh"
#include "status.cuh"
#include "wide_coordinates.cuh"

// Multiplies an element by 2 to the power of `sign` times the exponent of its column's largest entry. If that
// entry is not finite, the element becomes `instead`.
INLINE void rescale(const ScaleColumnsArguments& arguments, Uplo uplo, int sign, Scalar instead) {
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    auto [matrix, row, col] = coordinates_of(at, arguments.extents);
    if (row > col && !has_below(uplo)) return;
    Real largest = arguments.largest[matrix * arguments.extents.cols.value + col];
    int exponent = largest == 0 ? 0 : exponent_of(scalar(largest));
    arguments.out[at] = is_finite(largest) ? shifted(arguments.a[at], sign * exponent) : instead;
}

// Brings each column's largest entry near 1, since the vendor's norms overflow and underflow.
KERNEL void scale_columns(ScaleColumnsArguments arguments) { rescale(arguments, Uplo::Whole, -1, scalar(0)); }

// Undoes that in R. The reflectors under it do not depend on the scales.
KERNEL void unscale_columns(ScaleColumnsArguments arguments) {
    rescale(arguments, Uplo::Upper, 1, not_a_number());
}
