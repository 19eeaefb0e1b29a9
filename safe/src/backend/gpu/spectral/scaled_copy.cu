// Makes the scaled copy that cuSOLVER or an inner decomposition works on, and scales the results back. Unless
// a kernel says otherwise, a thread takes one element.
//
// The arguments are defined in scaled_copy.rs. There are no macros, and the PTX is committed.
#include "arguments.cuh"
#include "scaled_entry.cuh"
#include "status.cuh"

// Copies the lower triangle and the real part of the diagonal, with zeros above.
KERNEL void copy_hermitian(PrepareArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    auto [matrix, row, col] = coordinates_of(at, arguments.extents);
    Scalar entry = row >= col ? arguments.a[at] : scalar(0);
    arguments.out[at] = row == col ? scalar(real_part(entry)) : entry;
}

KERNEL void scale(PrepareArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    arguments.out[at] = scaled_entry(arguments, at, coordinates_of(at, arguments.extents));
}

// Measures each column of a Hermitian matrix from the diagonal down. A group of lanes takes each.
KERNEL void find_largest_in_columns(LargestArguments arguments) {
    Lanes lanes(arguments.lanes);
    u64 column = thread_index() / lanes.count;
    if (column >= arguments.columns.count) return;
    auto [matrix, col, unused] = coordinates_of(column, arguments.columns);
    int n = arguments.columns.rows.value;
    Real largest = 0;
    UNROLL_BY(4) for (int row = col + lanes.lane; row < n; row += lanes.count) {
        Scalar entry = arguments.a[column * n + row];
        largest = larger(largest, size_of(row == col ? scalar(real_part(entry)) : entry));
    }
    largest = largest_across(lanes, largest);
    if (lanes.lane == 0) arguments.largest[column] = largest;
}

// Undoes the scaling, applies the phase convention of spectral.cuh, and reports each matrix's status. A group
// of lanes takes each column.
KERNEL void finish(FinishArguments arguments) {
    Lanes lanes(arguments.lanes);
    u64 column = thread_index() / lanes.count;
    if (column >= arguments.columns.count) return;
    auto [matrix, col, unused] = coordinates_of(column, arguments.columns);
    int n = arguments.columns.rows.value;
    Real largest = arguments.largest[matrix];
    const Real* scaled = arguments.scaled_values + matrix * n;
    auto value = [&](int k) { return largest == 0 ? 0 : PowerOfTwo::bringing(largest, 0).undone(scaled[k]); };

    // Another column's lane may have reported this matrix already, but only with the code that this one
    // finds.
    Code code = arguments.rejections ? Code::Ok : arguments.outcomes.codes[matrix];
    if (!is_finite(largest)) code = Code::NotFinite;
    if (arguments.rejections && arguments.rejections[matrix] != 0) fail(&code, Code::NotConverged);
    if (!is_finite(value(0)) || !is_finite(value(n - 1))) fail(&code, Code::NotFinite);
    if (lanes.lane == 0) arguments.values[column] = code == Code::Ok ? value(col) : real_nan();
    if (lanes.lane == 0 && col == 0) report(arguments.outcomes, matrix, code);
    if (!arguments.square) return;

    Scalar* ruled = arguments.square + column * n;
    LeadingEntry leading(lanes, ruled, n);
    for (int row = lanes.lane; row < n; row += lanes.count) {
        ruled[row] = code == Code::Ok ? leading.turned(ruled[row], row) : not_a_number();
        if (!arguments.tall) continue;
        Scalar& follower = arguments.tall[column * n + row];
        follower = code == Code::Ok ? follower * leading.phase : not_a_number();
    }
}
