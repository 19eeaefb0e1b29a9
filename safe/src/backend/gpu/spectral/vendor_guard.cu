// Keeps cuSOLVER's eigenproblems from underflowing, and checks their results.
//
// The arguments are defined in vendor_guard.rs and scaled_copy.rs. There are no macros, and the PTX is
// committed.
#include "arguments.cuh"
#include "scaled_entry.cuh"

// cuSOLVER's batched routine gives wrong results, and no error, if it meets a column whose squares are
// subnormal. LEAST_ENTRY and SHIFT keep the columns longer than that.
//
// LEAST_ENTRY is the least size of an entry that is not zero. It costs far less than a rounding.
constexpr Real LEAST_ENTRY = ULP * ULP;
// SHIFT is added to the diagonal, and taken from the eigenvalues afterwards. Without it, what remains of a
// matrix of ones would shrink by a factor of ulp with each reflector.
constexpr Real SHIFT = 16 * ULP;

// A thread takes one element.
KERNEL void scale_and_guard(PrepareArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    WideCoordinates coordinates = coordinates_of(at, arguments.extents);
    Scalar entry = scaled_entry(arguments, at, coordinates);
    bool is_tiny = size_of(entry) > 0 && size_of(entry) < LEAST_ENTRY;
    Scalar raised = is_tiny ? scalar(LEAST_ENTRY) : entry;
    arguments.out[at] = coordinates.row == coordinates.col ? entry + scalar(SHIFT) : raised;
}

// Subtracts the shift from cuSOLVER's eigenvalues, and rejects each matrix whose values are not finite and
// ascending. Clustered eigenvalues may be out of order by some rounding errors, so each is replaced by the
// running maximum. A thread takes one value.
KERNEL void judge_values(JudgeValuesArguments arguments) {
    constexpr Real MOST_DISORDER = 32 * ULP;
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    auto [matrix, row, col] = coordinates_of(at, arguments.extents);
    int n = arguments.extents.rows.value;
    const Real* found = arguments.found + matrix * n;
    Real value = found[row];
    Real greatest = value;
    UNROLL_BY(8) for (int earlier = 0; earlier < int(row); earlier++) {
        greatest = fmax(greatest, found[earlier]);
    }
    Real norm = fmax(fabs(found[0]), fabs(found[n - 1]));
    if (!is_finite(value) || greatest - value > MOST_DISORDER * norm) arguments.rejections[matrix] = 1;
    arguments.values[at] = arguments.is_shifted ? greatest - SHIFT : greatest;
}

// Rejects each matrix whose error is beyond the limit, or is NaN. A thread takes one matrix.
KERNEL void judge_errors(JudgeErrorsArguments arguments) {
    u64 matrix = thread_index();
    if (matrix >= arguments.batch) return;
    if (!(arguments.errors[matrix] <= real_part(arguments.limit.value))) arguments.rejections[matrix] = 1;
}
