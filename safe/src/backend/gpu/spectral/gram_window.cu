// Prepares a round's window of columns for its products and its eigenproblem. Unless a kernel says otherwise,
// a thread takes one element.
//
// The arguments are defined in gram_window.rs. There are no macros, and the PTX is committed.
#include "arguments.cuh"
#include "gram_round.cuh"
#include "wide_coordinates.cuh"

// Moves the open columns to the window. They leave zeros behind, to which a product adds them again.
KERNEL void take_open_columns(TakeArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    auto [matrix, row, col] = coordinates_of(at, arguments.extents);
    const Round& round = arguments.round;
    u64 whole_col = round.order - round.width + col;
    Scalar& entry = arguments.whole[(matrix * round.order + whole_col) * round.order + row];
    bool is_open = col >= padding(round, matrix);
    arguments.window[at] = is_open ? entry : scalar(0);
    if (is_open) entry = scalar(0);
}

// Divides the inner products with each settled column by that column's squared length, and zeroes the other
// inner products.
KERNEL void divide_by_squares(WeighArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    auto [matrix, row, col] = coordinates_of(at, arguments.extents);
    const Round& round = arguments.round;
    int open = open_columns(round, matrix);
    Scalar weight = scalar(0);
    if (open > 0 && row < round.order - open) {
        Real length = arguments.reals[matrix * round.order + row];
        weight = arguments.matrices[at] / (length * length);
    }
    arguments.matrices[at] = weight;
}

// Gives the padding a positive eigenvalue, so that its vectors come last and mix with no others. The
// eigenvalue is no larger than the matrix's own entries, and so costs no accuracy. A thread takes one entry
// of a diagonal.
KERNEL void pad_gram(WeighArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    auto [matrix, row, unused] = coordinates_of(at, arguments.extents);
    if (row >= padding(arguments.round, matrix)) return;
    Real largest = arguments.reals[matrix];
    arguments.matrices[at * arguments.round.width + row] = scalar(largest > 0 ? largest : 1);
}

// The eigenvectors of the open columns come first, but those columns come last in the window. So this moves
// the vectors right by the padding, whose own columns become zero.
KERNEL void arrange_rotation(ArrangeArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    auto [matrix, row, col] = coordinates_of(at, arguments.extents);
    int width = arguments.round.width;
    int position = int(col) - padding(arguments.round, matrix);
    const Scalar* eigenvectors = arguments.eigenvectors + matrix * width * width;
    arguments.rotation[at] = position >= 0 ? eigenvectors[u64(position) * width + row] : scalar(0);
}
