// Marks the solutions of failed systems.
//
// The arguments are defined in fill_failed.rs. There are no macros, and the PTX is committed.
#include "arguments.cuh"
#include "status.cuh"

// Fills the solutions of failed systems with NaN, and raises the failure flag for them. A failure of the
// factors takes the place of the solution's own. `threads_per_matrix` neighbouring threads take a matrix.
KERNEL void fill_failed_with_nan(FillFailedArguments arguments) {
    u64 matrix = thread_index() / arguments.threads_per_matrix;
    u64 thread = thread_index() % arguments.threads_per_matrix;
    if (matrix >= arguments.batch) return;
    Code inherited = arguments.factor_codes[arguments.is_factor_shared ? 0 : matrix];
    Code* code = arguments.outcomes.codes + matrix;
    if (inherited == Code::Ok && *code == Code::Ok) return;
    for (u64 at = thread; at < arguments.size; at += arguments.threads_per_matrix) {
        arguments.x[matrix * arguments.size + at] = not_a_number();
    }
    if (thread != 0) return;
    if (inherited != Code::Ok) *code = inherited;
    *arguments.outcomes.failure_flag = 1;
}
