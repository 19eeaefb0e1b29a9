// What surrounds a substitution in global memory: swapping and scaling the right-hand sides, checking the
// solutions, and filling the failed ones with NaN. The kernels have no compile-time parameters, and their PTX
// is committed.
//
// The arguments are defined in around.rs.
#include "arguments.cuh"
#include "equilibrate.cuh"
#include "wide_substitution.cuh"

// Checks the pivots, and traces the swaps. A thread takes one row of one factor.
KERNEL void inspect_factors(InspectArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.count) return;
    FactorBatch factors = arguments.factors;
    int n = arguments.n;
    u64 factor = at / n;
    int row = at % n;
    if (has_diagonal(factors.region)) {
        Scalar pivot = factors.a[at * n + row];
        if (is_extreme(pivot)) arguments.inspection.has_extreme_pivot[factor] = true;
        if (factors.form == Form::Triangular && equals(pivot, 0))
            fail(arguments.triangle_codes + factor, Code::Singular);
    }
    // No step after a row's own moves it again.
    if (arguments.inspection.has_origins) {
        arguments.inspection.origins[at] = origin_of(row, factors.pivots + factor * n, 0, row + 1);
    }
}

// The column of the solutions that this thread and its `lane_count` neighbours take.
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
        index = thread_index() >> (__ffs(lanes.count) - 1);
        matrix = index / systems.cols;
        col = index % systems.cols;
        factor = arguments.factors.is_shared ? 0 : matrix;
        x = systems.x + index * arguments.n;
        b = systems.b + matrix * systems.b_stride + col * arguments.n;
    }
};

// Copies `b` to `x` with the factors' swaps and row shifts, and brings each extreme column near 1. A column
// of the identity is only swapped.
KERNEL void prepare_sides(ColumnsArguments arguments) {
    Column column(arguments);
    const Lanes& lanes = column.lanes;
    if (column.matrix >= arguments.batch) return;
    int n = arguments.n;
    Shifts shifts = Shifts::of(arguments.factors.shifts, column.factor, n);
    bool is_scaled = arguments.factors.has_shifts && shifts.flag();
    bool is_identity = arguments.systems.is_identity;
    const int* origins = arguments.inspection.origins + column.factor * n;
    auto origin = [&](int row) { return arguments.inspection.has_origins ? origins[row] : row; };
    if (column.col == 0 && lanes.lane == 0) arguments.codes[column.matrix] = Code::Ok;

    // Phase 1: copy the column, with eight loads in flight, and check its range.
    RangeCheck check;
    for (int top = lanes.lane; top < n; top += 8 * lanes.count) {
        int sources[8];
        Scalar values[8];
        UNROLL for (int step = 0; step < 8; step++) {
            sources[step] = origin(min(top + step * lanes.count, n - 1));
        }
        UNROLL for (int step = 0; step < 8; step++) {
            values[step] = is_identity ? scalar(sources[step] == column.col) : column.b[sources[step]];
        }
        UNROLL for (int step = 0; step < 8; step++) {
            int row = top + step * lanes.count;
            check.see(values[step]);
            if (row < n) column.x[row] = values[step];
        }
    }

    // Phase 2: copy it again with shifts, if it needs any.
    if (is_identity) return;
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
            column.x[row] = shifted(column.b[origin(row)], row_shift(origin(row)) + shift);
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

    // Phase 2: check the solution.
    Factors factors = {all.a + column.factor * n * n, u64(n), n, all.form, all.region, all.op,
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
