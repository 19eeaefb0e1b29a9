// Fails the matrices whose results are not finite.
//
// The arguments are defined in non_finite.rs. There are no macros, and the PTX is committed.
#include "arguments.cuh"
#include "status.cuh"
#include "submatrix.cuh"
#include "wide_coordinates.cuh"

// Fails each matrix that has NaN or infinity in the checked rows of its result, or among its norms.
KERNEL void mark_non_finite(NonFiniteArguments arguments) {
    u64 at = thread_index();
    if (at < arguments.checked.count) {
        auto [matrix, row, col] = coordinates_of(at, arguments.checked);
        if (!is_finite(Submatrix(arguments.result, matrix)(row, col)))
            fail(&arguments.outcomes.codes[matrix], Code::NotFinite);
    }
    if (at < arguments.batch * arguments.norms_each && !is_finite(arguments.norms[at]))
        fail(&arguments.outcomes.codes[at / arguments.norms_each], Code::NotFinite);
}

// Reports the failed matrices, and fills their results with NaN. `fillers` threads take each matrix.
KERNEL void fill_failed(NonFiniteArguments arguments) {
    u64 matrix = thread_index() >> arguments.log_fillers;
    u64 fillers = u64(1) << arguments.log_fillers;
    u64 first = thread_index() & (fillers - 1);
    if (matrix >= arguments.batch) return;
    bool has_failed = arguments.outcomes.codes[matrix] != Code::Ok;
    if (arguments.ranks && first == 0)
        arguments.ranks[matrix] =
            has_failed ? 0 : arguments.found_ranks[matrix * arguments.found_rank_stride];
    if (!has_failed) return;
    if (first == 0) *arguments.outcomes.failure_flag = 1;
    Scalar* result = Submatrix(arguments.result, matrix).corner;
    u64 size = arguments.result.pitch * arguments.checked.cols.value;
    for (u64 at = first; at < size; at += fillers)
        result[at] = not_a_number();
    Real* norms = arguments.norms + matrix * arguments.norms_each;
    for (u64 at = first; at < arguments.norms_each; at += fillers)
        norms[at] = real_nan();
}
