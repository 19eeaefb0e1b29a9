// What comes before and after the decomposition of a scaled copy, in cuSOLVER or through another
// problem. Unless a kernel says otherwise, a thread takes one element. The kernels have no compile-time
// parameters, and their PTX is committed.
//
// The arguments are defined in support.rs.
#include "any_place.cuh"
#include "arguments.cuh"
#include "spectral.cuh"
#include "status.cuh"

// Copies the lower triangle and the real part of the diagonal, with zeros above.
KERNEL void copy_hermitian(PrepareArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.places.count) return;
    auto [matrix, row, col] = place_of(at, arguments.places);
    Scalar entry = row >= col ? arguments.a[at] : scalar(0);
    arguments.out[at] = row == col ? scalar(real_part(entry)) : entry;
}

// An entry of a matrix whose largest one is brought near 1. An identity stands in for a matrix that is zero
// or not finite.
INLINE Scalar scaled_entry(const PrepareArguments& arguments, u64 at, AnyPlace place) {
    Real largest = arguments.largest[place.matrix];
    bool is_usable = largest > 0 && is_finite(largest);
    if (!is_usable) return scalar(place.row == place.col);
    return PowerOfTwo::bringing(largest, 0).applied(arguments.a[at]);
}

KERNEL void scale(PrepareArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.places.count) return;
    arguments.out[at] = scaled_entry(arguments, at, place_of(at, arguments.places));
}

// cuSOLVER's batched routine gives wrong results, and no error, if it meets a column whose squares are
// subnormal. These two keep its columns longer than that, at a cost of far less than a rounding. The first is
// the least size of an entry that is not zero.
constexpr Real LEAST_ENTRY = ULP * ULP;
// The second is added to the diagonal. Without it, what remains of a matrix of ones would shrink by a factor
// of ulp with each reflector.
constexpr Real SHIFT = 16 * ULP;

KERNEL void scale_and_guard(PrepareArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.places.count) return;
    AnyPlace place = place_of(at, arguments.places);
    Scalar entry = scaled_entry(arguments, at, place);
    bool is_tiny = size_of(entry) > 0 && size_of(entry) < LEAST_ENTRY;
    Scalar raised = is_tiny ? scalar(LEAST_ENTRY) : entry;
    arguments.out[at] = place.row == place.col ? entry + scalar(SHIFT) : raised;
}

KERNEL void copy_real(CopyRealArguments arguments) {
    u64 at = thread_index();
    if (at < arguments.len) arguments.out[at] = scalar(arguments.a[at]);
}

// Takes the shift from cuSOLVER's eigenvalues, and rejects each matrix whose values are not finite and
// ascending. Those of a cluster may be out of order by some roundings, so each becomes the greatest so far. A
// thread takes one value.
KERNEL void judge_values(JudgeValuesArguments arguments) {
    constexpr Real MOST_DISORDER = 32 * ULP;
    u64 at = thread_index();
    if (at >= arguments.places.count) return;
    auto [matrix, row, col] = place_of(at, arguments.places);
    int n = arguments.places.rows.value;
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

// Undoes the scaling, applies the rule for phases, and reports each matrix. Some lanes take one column.
KERNEL void finish(FinishArguments arguments) {
    Lanes lanes(arguments.lanes);
    u64 column = thread_index() / lanes.count;
    if (column >= arguments.columns.count) return;
    auto [matrix, col, unused] = place_of(column, arguments.columns);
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
