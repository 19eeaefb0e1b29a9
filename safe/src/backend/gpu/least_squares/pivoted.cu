// Finds the rank of each problem of unproven.cuh from its own columns. The kernel has no compile-time
// parameters, and its PTX is committed.
#include "unproven.cuh"

KERNEL void __launch_bounds__(THREADS, 2) pivoted(PivotedArguments arguments) {
    solve_unproven(arguments, [](PivotedSolver& solver, u64, Scalar*) { return solver.find_rank(); });
}
