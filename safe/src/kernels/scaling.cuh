// The kernels that scale matrices in global memory before a blocked or a vendor's routine, and scale its
// results back. See equilibrate.cuh.
#pragma once
#include "checks.cuh"
#include "equilibrate.cuh"
#include "wide_substitution.cuh"

// What a scaled matrix is factored for.
enum Scaled : u32 {
    // Rows and columns are shifted, and the LU factors stay scaled.
    SCALED_FOR_SOLVING = 0,
    // Only columns are shifted, so that the pivots are those of the original matrix.
    SCALED_FOR_LU = 1,
    SCALED_FOR_CHOLESKY = 2,
    SCALED_FOR_INVERSE = 3,
};

// What `screen_input` found in a matrix. It lies in the place of the shifts' flag, which starts as zero.
struct Findings {
    bool is_extreme;
    bool is_not_finite;

    static INLINE Findings& in(Shifts shifts) { return *reinterpret_cast<Findings*>(shifts.start); }
};

// Copies `part` of the square matrices `a`, and notes which of them are extreme or not finite.
KERNEL void screen_input(Scalar* copy, const Scalar* a, u64 count, u64 n, u32 part, short* all_shifts) {
    screen_elements(copy, a, count, n, part, [&](u64 at, Scalar value) {
        if (!is_extreme(value)) return;
        Findings& findings = Findings::in(Shifts::of(all_shifts, at / (n * n), n));
        bool& finding = is_finite(value) ? findings.is_extreme : findings.is_not_finite;
        // Most threads of an extreme matrix come here, and reading is cheaper than writing.
        if (!finding) finding = true;
    });
}

// The matrices that a block looks after, of which only the rare ones need work. Each of its threads
// checks one of them, and then the whole block takes those that need it in turn.
struct SquareBatch {
    Scalar* a;
    u64 batch;
    short* shifts;
    u8* codes;
    int n;
    // At most the block's number of threads.
    u32 per_block;
    u32 purpose;
    u32 unused;

    INLINE u64 first() const { return u64(blockIdx.x) * per_block; }
    INLINE u64 end() const { return min(first() + per_block, batch); }
    INLINE Square square(u64 matrix) const { return {a + matrix * n * n, u64(n), n}; }
    INLINE Shifts shifts_of(u64 matrix) const { return Shifts::of(shifts, matrix, n); }
};

// Turns what `screen_input` found into each matrix's code, and equilibrates the extreme matrices.
KERNEL void __launch_bounds__(1024) equilibrate_flagged(SquareBatch matrices) {
    Group group = Group::whole_block();
    u64 own = matrices.first() + threadIdx.x;
    bool is_extreme = false;
    if (own < matrices.end()) {
        Findings findings = Findings::in(matrices.shifts_of(own));
        is_extreme = findings.is_extreme;
        matrices.codes[own] = findings.is_not_finite ? NOT_FINITE : OK;
        matrices.shifts_of(own).flag() = is_extreme;
    }
    if (!group.any(is_extreme)) return;
    for (u64 matrix = matrices.first(); matrix < matrices.end(); matrix++) {
        Shifts shifts = matrices.shifts_of(matrix);
        // All threads must read the flag before any of them changes it.
        if (!group.any(shifts.flag())) continue;
        Square a = matrices.square(matrix);
        if (matrices.purpose != SCALED_FOR_CHOLESKY) {
            equilibrate(group, a, shifts, matrices.purpose != SCALED_FOR_LU);
            continue;
        }
        bool has_tiny_diagonal = false;
        for (int k = group.member(); k < a.n; k += group.size()) has_tiny_diagonal |= is_tiny_diagonal(a(k, k));
        if (group.any(has_tiny_diagonal)) {
            equilibrate_hermitian(group, a, a.start, &shifts.row(0));
        } else if (group.member() == 0) {
            shifts.flag() = false;
        }
    }
}

// Turns the result for a scaled matrix into that for the original one, and gives its outcome.
INLINE u8 unscale(const Group& group, Square x, Shifts shifts, u32 purpose) {
    if (purpose == SCALED_FOR_CHOLESKY) {
        unscale_cholesky(group, x, &shifts.row(0));
        return OK;
    }
    bool has_overflow = false;
    bool has_zero_pivot = false;
    x.for_each(group, [&](int row, int col) {
        int shift_of_u = row <= col ? -shifts.col(col) : 0;
        Scalar value = shifted(x(row, col), purpose == SCALED_FOR_LU ? shift_of_u : shifts.col(row) + shifts.row(col));
        has_overflow |= !is_finite(value);
        has_zero_pivot |= purpose == SCALED_FOR_LU && row == col && equals(value, 0);
        x(row, col) = value;
    });
    return group.any(has_zero_pivot) ? SINGULAR : group.any(has_overflow) ? NOT_FINITE : OK;
}

// Ends a factorisation or an inversion: scales the results back, and fills the failed ones with NaN.
KERNEL void __launch_bounds__(1024) finish_factoring(SquareBatch matrices, u32* alarm) {
    Group group = Group::whole_block();
    auto is_scaled = [&](u64 matrix) { return matrices.purpose != SCALED_FOR_SOLVING && matrices.shifts_of(matrix).flag(); };
    u64 own = matrices.first() + threadIdx.x;
    if (!group.any(own < matrices.end() && (matrices.codes[own] != OK || is_scaled(own)))) return;
    for (u64 matrix = matrices.first(); matrix < matrices.end(); matrix++) {
        Square x = matrices.square(matrix);
        u8 outcome = matrices.codes[matrix];
        if (outcome == OK && is_scaled(matrix)) {
            outcome = unscale(group, x, matrices.shifts_of(matrix), matrices.purpose);
            // All threads have read the code by now, since a failure is found by a vote.
            if (outcome != OK && threadIdx.x == 0) matrices.codes[matrix] = outcome;
        }
        if (outcome == OK) continue;
        x.for_each(group, [&](int row, int col) { x(row, col) = not_a_number(); });
        if (threadIdx.x == 0) *alarm = 1;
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
