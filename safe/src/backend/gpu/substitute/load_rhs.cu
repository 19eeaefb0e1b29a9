// Swaps and scales the right-hand sides before a substitution in global memory.
//
// The arguments are defined in surroundings.rs. There are no macros, and the PTX is committed.
#include "arguments.cuh"
#include "equilibrate.cuh"
#include "solution_column.cuh"
#include "wide_substitution.cuh"

// Checks the pivots, and traces the swaps. A thread takes one row of one factor.
KERNEL void inspect_factors(InspectArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.count) return;
    FactorBatch factors = arguments.factors;
    int n = arguments.n;
    u64 factor = at / n;
    int row = at % n;
    if (has_diagonal(factors.uplo)) {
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

// Copies `b` to `x` with the factors' swaps and row shifts, and brings each extreme column near 1. A column
// of the identity is only swapped.
KERNEL void prepare_rhs(ColumnsArguments arguments) {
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
    if (lanes.lane == 0) arguments.rhs_shifts[column.index] = shift;
}
