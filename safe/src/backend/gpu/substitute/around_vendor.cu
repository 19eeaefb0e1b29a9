// What surrounds the vendor's triangular solves: scaling the right-hand sides, checking the solutions, and
// filling the failed ones with NaN. The kernels have no compile-time parameters, and their PTX is committed.
//
// In the first two kernels, `lane_count` neighbouring threads take one column of the solutions.
// The arguments are defined in vendor.rs.
#include "arguments.cuh"
#include "equilibrate.cuh"
#include "wide_substitution.cuh"

// The column that this thread helps with.
struct Column {
    Lanes lanes;
    // Its place among the columns of the whole batch.
    u64 index;
    u64 matrix;
    u64 col;
    // The matrix of factors that it is solved with.
    u64 factor;
    Scalar* x;
    const Scalar* b;

    INLINE explicit Column(const ColumnsArguments& arguments) : lanes(arguments.lane_count) {
        Systems systems = arguments.systems;
        index = thread_index() / lanes.count;
        matrix = index / systems.cols;
        col = index % systems.cols;
        factor = arguments.factors.is_shared ? 0 : matrix;
        x = systems.x + index * arguments.n;
        b = systems.b + matrix * systems.b_stride + col * arguments.n;
    }
};

// Copies `b` to `x` with the factors' row shifts, and brings each extreme column near 1.
KERNEL void scale_sides(ColumnsArguments arguments) {
    Column column(arguments);
    const Lanes& lanes = column.lanes;
    if (column.matrix >= arguments.batch) return;
    int n = arguments.n;
    Shifts shifts = Shifts::of(arguments.factors.shifts, column.factor, n);
    bool is_scaled = arguments.factors.has_shifts && shifts.flag();

    // Phase 1: copy the column, with eight loads in flight, and check its range.
    RangeCheck check;
    for (int top = lanes.lane; top < n; top += 8 * lanes.count) {
        Scalar values[8];
        UNROLL for (int step = 0; step < 8; step++) {
            int row = top + step * lanes.count;
            values[step] = row < n ? column.b[row] : scalar(0);
        }
        UNROLL for (int step = 0; step < 8; step++) {
            int row = top + step * lanes.count;
            check.see(values[step]);
            if (row < n) column.x[row] = values[step];
        }
    }

    // Phase 2: copy it again with shifts, if it needs any.
    int shift = 0;
    if (lanes.any(check.has_extreme()) || is_scaled) {
        auto row_shift = [&](int row) { return is_scaled ? shifts.row(row) : 0; };
        ExponentRange range;
        NO_UNROLL for (int row = lanes.lane; row < n; row += lanes.count) {
            range.see(column.b[row], row_shift(row));
        }
        range.merge(lanes);
        shift = range.column_shift();
        NO_UNROLL for (int row = lanes.lane; row < n; row += lanes.count) {
            column.x[row] = shifted(column.b[row], row_shift(row) + shift);
        }
    }
    if (lanes.lane == 0) arguments.side_shifts[column.index] = shift;
}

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

    // Phase 1: undo the scaling. A column of the identity was left as it is, which amounts to having
    // cancelled the shift of its one row.
    int identity_shift = is_scaled && arguments.systems.is_identity ? -shifts.row(column.col) : 0;
    int side_shift = arguments.systems.is_identity ? identity_shift : arguments.side_shifts[column.index];
    if (is_scaled || side_shift != 0) {
        NO_UNROLL for (int row = lanes.lane; row < n; row += lanes.count) {
            x[row] = shifted(x[row], (is_scaled ? shifts.col(row) : 0) - side_shift);
        }
    }

    // Phase 2: check the solution and the pivots.
    Factors factors = {all.a + column.factor * n * n, u64(n), n, all.form, all.region, all.op,
                       all.pivots + column.factor * n};
    Real taint = 0;
    RangeCheck diagonal;
    UNROLL_BY(8) for (int row = lanes.lane; row < n; row += lanes.count) {
        taint = tainted(taint, x[row]);
        diagonal.see(factors.entry(row, row, Op::Plain));
    }
    bool has_extreme_pivot = has_diagonal(all.region) && lanes.any(diagonal.has_extreme());
    bool is_solved = !lanes.any(taint != 0);

    // Phase 3: solve again with unbounded exponents if need be. Scaled factors are in range already.
    if (!is_scaled && (!is_solved || has_extreme_pivot)) {
        is_solved = solve_wide(lanes, factors, x, {arguments.systems.is_identity, column.b, int(column.col)});
    }
    if (!is_solved && lanes.lane == 0) fail(arguments.codes + column.matrix, Code::NotFinite);
}

// Fills the solutions of failed systems with NaN, and raises the failure flag for them. A failure of the
// factors takes the place of the solution's own. `threads_per_matrix` neighbouring threads take a matrix.
KERNEL void fill_failed_with_nan(FillFailedArguments arguments) {
    u64 matrix = thread_index() / arguments.threads_per_matrix;
    u64 member = thread_index() % arguments.threads_per_matrix;
    if (matrix >= arguments.batch) return;
    Code inherited = arguments.factor_codes[arguments.is_factor_shared ? 0 : matrix];
    Code* code = arguments.outcomes.codes + matrix;
    if (inherited == Code::Ok && *code == Code::Ok) return;
    for (u64 at = member; at < arguments.size; at += arguments.threads_per_matrix) {
        arguments.x[matrix * arguments.size + at] = not_a_number();
    }
    if (member != 0) return;
    if (inherited != Code::Ok) *code = inherited;
    *arguments.outcomes.failure_flag = 1;
}
