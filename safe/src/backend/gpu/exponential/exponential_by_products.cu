// The steps between the products of large matrices' exponentials, by the method of exponential.cuh. Unless a
// kernel says otherwise, a thread takes one element.
//
// `StepArguments` is defined in by_products.rs. There are no macros, and the PTX is committed.
#include "arguments.cuh"
#include "exponential.cuh"
#include "wide_coordinates.cuh"

KERNEL void halve(StepArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    auto [matrix, row, col] = coordinates_of(at, arguments.extents);
    arguments.x[at] = PowerOfTwo(-first_halvings(arguments.norms[matrix])).applied(arguments.a[at]);
}

// A thread takes each matrix.
KERNEL void count_squarings(StepArguments arguments) {
    u64 matrix = thread_index(), batch = arguments.batch;
    if (matrix >= batch) return;
    const Real* norms = arguments.norms + matrix;
    int further = further_halvings({norms[batch], norms[2 * batch], norms[3 * batch]});
    arguments.halvings[matrix] = further;
    arguments.squarings[matrix] = first_halvings(norms[0]) + further;
    arguments.has_underflow[matrix] = false;
}

KERNEL void add_block(StepArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    auto [matrix, row, col] = coordinates_of(at, arguments.extents);
    HornerStep step(arguments.step, arguments.halvings[matrix]);
    arguments.e[at] = step.entry(row == col, arguments.x[at], arguments.square[at], arguments.product[at]);
}

// Adds its 1 to each diagonal entry that is no longer near it, or has had its last squaring. A thread takes
// each.
KERNEL void take_in_ones(StepArguments arguments) {
    u64 n = arguments.extents.rows.value, at = thread_index(), matrix = at / n;
    if (matrix >= arguments.batch) return;
    Scalar& entry = arguments.e[at * n + at % n];
    Real one = arguments.step == 0 ? 1 : arguments.ones[at];
    bool is_kept = is_near_one(entry) && arguments.step < arguments.squarings[matrix];
    if (!is_kept) entry = entry + scalar(one);
    arguments.ones[at] = is_kept ? one : 0;
}

KERNEL void mark_underflows(StepArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    u64 matrix = coordinates_of(at, arguments.extents).matrix;
    if (underflows(abs1(arguments.a[at]), arguments.squarings[matrix]))
        arguments.has_underflow[matrix] = true;
}

// Fails each matrix whose squarings so far may have left no digit. A thread takes each.
KERNEL void judge(StepArguments arguments) {
    u64 n = arguments.extents.rows.value, matrix = thread_index();
    if (matrix >= arguments.batch || arguments.step > arguments.squarings[matrix]) return;
    int log_time = arguments.step - arguments.halvings[matrix];
    Amplification amplification;
    for (u64 row = 0; row < n; row++) {
        u64 at = (matrix * n + row) * n + row;
        Scalar entry = arguments.e[at] + scalar(arguments.ones[matrix * n + row]);
        amplification.add(abs1(entry), abs1(arguments.square[at]), log_time);
    }
    bool may_show = may_show_underflow(arguments.largest[matrix], arguments.squarings[matrix]);
    if (amplification.is_too_great() || (arguments.has_underflow[matrix] && may_show))
        arguments.codes[matrix] = Code::IllConditioned;
}

KERNEL void finish_squaring(StepArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    auto [matrix, row, col] = coordinates_of(at, arguments.extents);
    if (arguments.step >= arguments.squarings[matrix]) return;
    const Real* ones = arguments.ones + matrix * arguments.extents.rows.value;
    arguments.e[at] = arguments.product[at] + arguments.e[at] * (ones[row] + ones[col]);
}
