// The kernels that scale matrices in global memory before a blocked or a vendor's routine, and scale its
// results back. See equilibrate.cuh.
#pragma once
#include "equilibrate.cuh"
#include "wide_substitution.cuh"

// What a scaled matrix is factored for.
enum Scaled : u32 {
    // Rows and columns are shifted. The result is a general inverse, or factors that stay scaled.
    SCALED_FOR_SOLVING = 0,
    // Only columns are shifted, so that the pivots are those of the original matrix.
    SCALED_FOR_LU = 1,
    SCALED_FOR_CHOLESKY = 2,
};

// Equilibrates the matrices whose flag `screen` has set. A block looks at `per_block` flags, which is at
// most its number of threads, and then takes the flagged matrices in turn.
KERNEL void __launch_bounds__(1024) equilibrate_flagged(Scalar* a, u64 batch, int n, short* all_shifts, u32 purpose, u32 per_block) {
    Group group = Group::whole_block();
    u64 first = u64(blockIdx.x) * per_block;
    u64 end = min(first + per_block, batch);
    bool is_flagged = first + threadIdx.x < end && Shifts::of(all_shifts, first + threadIdx.x, n).flag();
    if (!group.any(is_flagged)) return;
    for (u64 matrix = first; matrix < end; matrix++) {
        Shifts shifts = Shifts::of(all_shifts, matrix, n);
        // All threads must read the flag before any of them changes it.
        if (!group.any(shifts.flag())) continue;
        Square square = {a + matrix * n * n, u64(n), n};
        if (purpose != SCALED_FOR_CHOLESKY) {
            equilibrate(group, square, shifts, purpose == SCALED_FOR_SOLVING);
            continue;
        }
        bool has_tiny_diagonal = false;
        for (int k = group.member(); k < n; k += group.size()) has_tiny_diagonal |= is_tiny_diagonal(square(k, k));
        if (group.any(has_tiny_diagonal)) {
            equilibrate_hermitian(group, square, square.start, &shifts.row(0));
        } else if (group.member() == 0) {
            shifts.flag() = false;
        }
    }
}

// Turns the inverse or the factors of each scaled matrix into those of the original one.
// `lane_count` neighbouring threads take a column.
KERNEL void unscale(Scalar* x, u64 batch, int n, short* all_shifts, u32 purpose, int lane_count, u8* codes) {
    Lanes lanes(lane_count);
    u64 column = thread_index() / lane_count;
    u64 matrix = column / n;
    int col = column % n;
    if (matrix >= batch) return;
    Shifts shifts = Shifts::of(all_shifts, matrix, n);
    if (!shifts.apply()) return;
    x += column * n;
    for (int row = lanes.lane; row < n; row += lanes.count) {
        int shift = 0;
        if (purpose == SCALED_FOR_SOLVING) shift = shifts.col(row) + shifts.row(col);
        if (purpose == SCALED_FOR_LU && row <= col) shift = -shifts.col(col);
        if (purpose == SCALED_FOR_CHOLESKY) shift = -shifts.row(row);
        x[row] = shifted(x[row], shift);
        if (!is_finite(x[row])) fail(codes + matrix, NOT_FINITE);
        if (purpose == SCALED_FOR_LU && row == col && equals(x[row], 0)) fail(codes + matrix, SINGULAR);
    }
}

// The columns of a batch of solves from factors. `lane_count` neighbouring threads take a column.
struct Sides {
    Scalar* x;
    // Null for the identity.
    const Scalar* b;
    // The elements from one matrix of `b` to the next.
    u64 b_stride;
    u64 batch;
    u64 cols;
    // The factors' shifts, or null.
    short* factor_shifts;
    // One shift for each column of `x`. The identity needs none.
    short* side_shifts;
    // 0 if all systems share one factor, and 1 otherwise.
    int factor_step;
    int n;
    int lane_count;
    int unused;
};

// Copies `b` to `x` with the factors' row shifts, and brings each extreme column near 1.
KERNEL void scale_sides(Sides sides) {
    Lanes lanes(sides.lane_count);
    u64 column = thread_index() / lanes.count;
    u64 matrix = column / sides.cols;
    if (matrix >= sides.batch) return;
    int n = sides.n;
    const Scalar* b = sides.b + matrix * sides.b_stride + column % sides.cols * n;
    Scalar* x = sides.x + column * n;
    Shifts shifts = Shifts::of(sides.factor_shifts, matrix * sides.factor_step, n);
    bool has_row_shifts = shifts.apply();

    RangeCheck check;
    for (int top = lanes.lane; top < n; top += 8 * lanes.count) {
        // All eight loads are in flight before the first store.
        Scalar values[8];
        UNROLL for (int step = 0; step < 8; step++) {
            int row = top + step * lanes.count;
            values[step] = row < n ? b[row] : scalar(0);
        }
        UNROLL for (int step = 0; step < 8; step++) {
            int row = top + step * lanes.count;
            check.see(values[step]);
            if (row < n) x[row] = values[step];
        }
    }
    int shift = 0;
    if (lanes.any(check.has_extreme()) || has_row_shifts) {
        auto row_shift = [&](int row) { return has_row_shifts ? shifts.row(row) : 0; };
        ExponentRange range;
        NO_UNROLL for (int row = lanes.lane; row < n; row += lanes.count) range.see(b[row], row_shift(row));
        range.merge(lanes);
        shift = range.column_shift();
        NO_UNROLL for (int row = lanes.lane; row < n; row += lanes.count) x[row] = shifted(b[row], row_shift(row) + shift);
    }
    if (lanes.lane == 0) sides.side_shifts[column] = shift;
}

// Scales the solutions back, solves again those that ordinary arithmetic may have lost, and marks the
// ones that are still not finite. `factors` describes the first matrix.
KERNEL void finish_solutions(Sides sides, Factors factors, const u8* factor_codes, u8* codes) {
    Lanes lanes(sides.lane_count);
    u64 column = thread_index() / lanes.count;
    u64 matrix = column / sides.cols;
    u64 col = column % sides.cols;
    u64 factor = matrix * sides.factor_step;
    if (matrix >= sides.batch || factor_codes[factor] != OK) return;
    int n = sides.n;
    Scalar* x = sides.x + column * n;
    Shifts shifts = Shifts::of(sides.factor_shifts, factor, n);
    bool is_scaled = shifts.apply();

    // A column of the identity is left as it is, which amounts to undoing the shift of its one row.
    int side_shift = sides.b ? sides.side_shifts[column] : is_scaled ? -shifts.row(col) : 0;
    if (is_scaled || side_shift != 0) {
        NO_UNROLL for (int row = lanes.lane; row < n; row += lanes.count) {
            x[row] = shifted(x[row], (is_scaled ? shifts.col(row) : 0) - side_shift);
        }
    }
    Real taint = 0;
    RangeCheck diagonal;
    factors.start += factor * n * n;
    factors.pivots += factor * n;
    _Pragma("unroll 8") for (int row = lanes.lane; row < n; row += lanes.count) {
        taint = tainted(taint, x[row]);
        diagonal.see(factors.entry(row, row, PLAIN));
    }
    bool has_extreme_pivot = factors.part & DIAGONAL && lanes.any(diagonal.has_extreme());
    bool is_solved = !lanes.any(taint != 0);

    // Scaled factors are in range already.
    if (!is_scaled && (!is_solved || has_extreme_pivot)) {
        const Scalar* b = sides.b ? sides.b + matrix * sides.b_stride + col * n : nullptr;
        is_solved = solve_wide(lanes, factors, x, b, col);
    }
    if (!is_solved && lanes.lane == 0) fail(codes + matrix, NOT_FINITE);
}
