// Copies R, or the input of a product with Q, into its place. A thread takes one element.
//
// The arguments are defined in copy_top.rs. There are no macros, and the PTX is committed.
#include "arguments.cuh"
#include "reflector.cuh"
#include "submatrix.cuh"
#include "wide_coordinates.cuh"

// Copies the top of some matrices, with zeros below. The first rows may be multiplied by the phases of the
// factors' diagonal, which gives the Q and R for which the diagonal of R is real and not negative.
KERNEL void copy_top(CopyTopArguments arguments) {
    if (thread_index() >= arguments.extents.count) return;
    auto [matrix, row, col] = coordinates_of(thread_index(), arguments.extents);
    bool is_stored = arguments.part == Part::Whole || (arguments.part == Part::Upper && row <= col);
    Scalar value = scalar(arguments.part == Part::Identity && row == col);
    if (is_stored && row < arguments.source_rows) value = Submatrix(arguments.source, matrix)(row, col);
    if (row < arguments.phased_rows) {
        Scalar phase = phase_of(Submatrix(arguments.factors, matrix)(row, row));
        // Adding to zero leaves no negative zeros.
        value = plus_product(scalar(0), value, arguments.op == Op::Plain ? phase : conjugated(phase));
        if (arguments.part == Part::Upper && row == col && is_finite(value)) value = scalar(real_part(value));
    }
    Submatrix(arguments.out, matrix)(row, col) = value;
}
