// Substitution with the factors in a team's tile. A lane holds its rows of one right-hand side,
// and each warp of the team takes other right-hand sides.
#pragma once
#include "team.cuh"

// Solves with `part` of the tile, read through `op`. Row `row(r)` of the factor is at `source[r]`.
template <u32 part, u32 op> INLINE void solve_triangle(const Team& team, Scalar (&x)[ROWS], const int (&source)[ROWS]) {
    constexpr bool FORWARD = bool(part & BELOW) == (op == PLAIN), UNIT = !(part & DIAGONAL);
    auto entry = [&](int r, int k) {
        Scalar value = team.tile[op == PLAIN ? k * PITCH + source[r] : source[r] * PITCH + k];
        return op == ADJOINT ? conjugated(value) : value;
    };
    Scalar scales[ROWS];
    UNROLL for (int r = 0; r < ROWS; r++) scales[r] = UNIT ? scalar(1) : reciprocal(entry(r, min(team.row(r), N - 1)));
    UNROLL for (int stage = 0; stage < ROWS; stage++) {
        const int own = FORWARD ? stage : ROWS - 1 - stage, lanes = min(LANES, N - own * LANES);
        _Pragma("unroll 8") for (int step = 0; step < lanes; step++) {
            int lane = FORWARD ? step : lanes - 1 - step, k = own * LANES + lane;
            Scalar known = shuffled<LANES>(UNIT ? x[own] : x[own] * scales[own], lane);
            UNROLL for (int r = 0; r < ROWS; r++) {
                bool is_later = r == own ? (FORWARD ? team.lane > lane : team.lane < lane) : FORWARD == (r > own);
                if (is_later) x[r] = minus_product(x[r], entry(r, k), known);
            }
        }
    }
    UNROLL for (int r = 0; r < ROWS; r++) x[r] = UNIT ? x[r] : x[r] * scales[r];
}

// The right-hand sides and solutions of a whole batch. Without `b`, they are the identity's columns.
struct Systems {
    Scalar* x;
    const Scalar* b;
    u64 b_stride, cols;

    // Starts fetching each warp's first right-hand side, so that it has arrived when the factors are ready.
    INLINE void prefetch(const Team& team) const {
        if (!team.exists || team.warp >= cols) return;
        const Scalar* column = b + team.matrix * b_stride + team.warp * N;
        UNROLL for (int r = 0; r < ROWS; r++) {
            // A fetch brings 32 bytes, which cover the rows between the first and the last of a few lanes.
            bool is_needed = r == 0 || r == ROWS - 1 || LANES * sizeof(Scalar) >= 32;
            if (is_needed) asm volatile("prefetch.global.L1 [%0];" ::"l"(column + min(team.row(r), N - 1)));
        }
    }

    // Calls `solve` on each column, whose row `row(r)` is row `origin[r]` of b. Gives the solutions' taint.
    // If `is_scaled`, the factors are those of a matrix with these shifts.
    template <class Solve> INLINE Real solve_each(const Team& team, const int (&origin)[ROWS], Shifts shifts, bool is_scaled, Solve solve) const {
        Real taint = 0;
        NO_UNROLL for (u32 col = team.warp; col < cols; col += WARPS) {
            Scalar values[ROWS];
            RangeCheck check;
            UNROLL for (int r = 0; r < ROWS; r++) {
                values[r] = b && team.exists ? b[team.matrix * b_stride + col * N + origin[r]] : scalar(origin[r] == col);
                check.see(values[r]);
            }
            // The whole warp takes this branch together. It leaves an ordinary column as it is.
            bool is_shifted = __any_sync(WHOLE_WARP, check.has_extreme() || is_scaled);
            int side_shift = 0;
            if (__builtin_expect(is_shifted, 0)) {
                auto row_shift = [&](int r) { return is_scaled ? shifts.row(origin[r]) : 0; };
                ExponentRange range;
                UNROLL for (int r = 0; r < ROWS; r++) range.see(values[r], row_shift(r));
                range.merge(Lanes::in_step(LANES));
                side_shift = range.column_shift();
                UNROLL for (int r = 0; r < ROWS; r++) values[r] = shifted(values[r], row_shift(r) + side_shift);
            }
            solve(values);
            if (__builtin_expect(is_shifted, 0)) {
                UNROLL for (int r = 0; r < ROWS; r++) {
                    int column_shift = is_scaled ? shifts.col(min(team.row(r), N - 1)) : 0;
                    values[r] = shifted(values[r], column_shift - side_shift);
                }
            }
            UNROLL for (int r = 0; r < ROWS; r++) {
                if (!team.exists || !team.has_row(r)) continue;
                taint = tainted(taint, values[r]);
                x[(team.matrix * cols + col) * N + team.row(r)] = values[r];
            }
        }
        return taint;
    }

    INLINE void spoil(const Team& team) const {
        NO_UNROLL for (u32 col = team.warp; col < cols && team.exists; col += WARPS) {
            NO_UNROLL for (int row = team.lane; row < N; row += LANES) x[(team.matrix * cols + col) * N + row] = not_a_number();
        }
    }
};
