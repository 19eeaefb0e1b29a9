// Scales and checks the solutions after a substitution in global memory.
//
// The arguments are defined in surroundings.rs. There are no macros, and the PTX is committed.
#include "arguments.cuh"
#include "equilibrate.cuh"
#include "solution_column.cuh"
#include "wide_substitution.cuh"

// Scales the solutions back, solves again those that ordinary arithmetic may have lost, and fails the
// matrices whose solution is still not finite.
KERNEL void finish_solutions(ColumnsArguments arguments) {
    Column column(arguments);
    const Lanes& lanes = column.lanes;
    FactorBatch all = arguments.factors;
    if (column.matrix >= arguments.batch || all.codes[column.factor] != Code::Ok) return;
    int n = arguments.n;
    Scalar* x = column.x;
    Shifts shifts = Shifts::of(all.shifts, column.factor, n);
    bool is_scaled = all.has_shifts && shifts.flag();

    // Phase 1: undo the scaling. A column of the identity was not scaled. That equals scaling it by the
    // inverse of the row shift at its 1.
    int identity_shift = is_scaled && arguments.systems.is_identity ? -shifts.row(column.col) : 0;
    int rhs_shift = arguments.systems.is_identity ? identity_shift : arguments.rhs_shifts[column.index];
    if (is_scaled || rhs_shift != 0) {
        NO_UNROLL for (int row = lanes.lane; row < n; row += lanes.count) {
            x[row] = shifted(x[row], (is_scaled ? shifts.col(row) : 0) - rhs_shift);
        }
    }

    // Phase 2: check the solution.
    Factors factors = {all.a + column.factor * n * n, u64(n), n, all.form, all.uplo, all.op,
                       all.pivots + column.factor * n};
    Real taint = 0;
    UNROLL_BY(8) for (int row = lanes.lane; row < n; row += lanes.count) { taint = tainted(taint, x[row]); }
    bool has_extreme_pivot = arguments.inspection.has_extreme_pivot[column.factor];
    bool is_solved = !lanes.any(taint != 0);

    // Phase 3: solve again with unbounded exponents if need be. Scaled factors are in range already.
    if (!is_scaled && (!is_solved || has_extreme_pivot)) {
        is_solved = solve_wide(lanes, factors, x, {arguments.systems.is_identity, column.b, int(column.col)});
    }
    if (!is_solved && lanes.lane == 0) fail(arguments.codes + column.matrix, Code::NotFinite);
}
