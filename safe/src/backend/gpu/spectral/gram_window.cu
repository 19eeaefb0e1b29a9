// Prepares a round's window of columns for its products and its eigenproblem. Unless a kernel says otherwise,
// a thread takes one element.
//
// The arguments are defined in gram_window.rs. There are no macros, and the PTX is committed.
#include "arguments.cuh"
#include "gram_round.cuh"
#include "wide_coordinates.cuh"

// Calls `visit` with this thread's entry of a window, and with the same entry of its member, or with null in
// the padding.
template <class Visit> INLINE void visit_entry(const MoveArguments& arguments, Visit visit) {
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    auto [window, row, col] = coordinates_of(at, arguments.extents);
    const Round& round = arguments.round;
    u64 whole_col = u64(member_of(round, window)) * round.order + round.order - round.width + col;
    visit(arguments.window[at],
          col >= padding(round, window) ? arguments.whole + whole_col * round.order + row : nullptr);
}

KERNEL void take_open_columns(MoveArguments arguments) {
    visit_entry(arguments,
                [](Scalar& entry, const Scalar* of_whole) { entry = of_whole ? *of_whole : scalar(0); });
}

KERNEL void put_open_columns(MoveArguments arguments) {
    visit_entry(arguments, [](Scalar entry, Scalar* of_whole) {
        if (of_whole) *of_whole = entry;
    });
}

// Copies the settled columns of each member at length 1, and zeros for the others.
KERNEL void take_directions(DirectionsArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    auto [window, row, col] = coordinates_of(at, arguments.extents);
    const Round& round = arguments.round;
    int open = open_columns(round, window);
    u64 whole_col = u64(member_of(round, window)) * round.order + col;
    bool is_settled = open > 0 && col < round.order - open;
    arguments.directions[at] =
        is_settled ? arguments.whole[whole_col * round.order + row] / arguments.values[whole_col] : scalar(0);
}

// Gives the padding a positive eigenvalue, so that its vectors come last and mix with no others. The
// eigenvalue is no larger than the matrix's own entries, and so costs no accuracy. A thread takes one entry
// of a diagonal.
KERNEL void pad_gram(PadArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    auto [matrix, row, unused] = coordinates_of(at, arguments.extents);
    if (row >= padding(arguments.round, matrix)) return;
    Real largest = arguments.largest[matrix];
    arguments.gram[at * arguments.round.width + row] = scalar(largest > 0 ? largest : 1);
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
