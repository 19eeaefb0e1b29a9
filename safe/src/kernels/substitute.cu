// Solves from factors that fit a team's tile (see team.cuh). A triangular solve reads PART through OP.
#include "pivots.cuh"
#include "triangles.cuh"
#include "wide_substitution.cuh"

// With `repeats`, there is one factor for the whole batch. `earlier` tells how factoring went.
// `all_shifts` is null unless the factors are those of equilibrated matrices.
KERNEL void __launch_bounds__(THREADS) substitute(Systems systems, const Scalar* a, u64 batch, bool repeats, const int* pivots, short* all_shifts, const u8* earlier, u8* codes, u32* alarm) {
    Team team(batch);
    team.load<PART>(a, repeats);
    u64 factor = repeats || !team.exists ? 0 : team.matrix;
    int rows[ROWS], origins[ROWS];
    Real input_taint = 0;
    bool is_singular = false;
    bool has_extreme_pivot = false;
    UNROLL for (int r = 0; r < ROWS; r++) {
        rows[r] = min(team.row(r), N - 1);
        origins[r] = FORM == LU_FORM ? origin_of(rows[r], pivots + factor * N, 0, N) : rows[r];
        has_extreme_pivot |= PART & DIAGONAL && is_extreme(team.tile[rows[r] * (PITCH + 1)]);
        if (FORM != TRIANGULAR_FORM) continue;
        is_singular |= PART & DIAGONAL && equals(team.tile[rows[r] * (PITCH + 1)], 0);
        for (int col = team.warp; col < N; col += WARPS) input_taint = tainted(input_taint, team.tile[col * PITCH + rows[r]]);
    }
    Shifts shifts = Shifts::of(all_shifts, factor, N);
    bool is_scaled = shifts.apply();
    Real taint = systems.solve_each(team, origins, shifts, is_scaled, [&](Scalar (&x)[ROWS]) {
        if constexpr (FORM == LU_FORM) {
            solve_triangle<BELOW, PLAIN>(team, x, rows);
            solve_triangle<ABOVE | DIAGONAL, PLAIN>(team, x, rows);
        } else {
            solve_triangle<PART, OP>(team, x, rows);
            if (FORM == CHOLESKY_FORM) solve_triangle<PART, ADJOINT>(team, x, rows);
        }
    });
    // Scaled factors are in range already. A failed factor is NaN, which ends the second attempt at once.
    if (__builtin_expect(Lanes::in_step(LANES).any(has_extreme_pivot || taint != 0) && !is_scaled && team.exists, 0)) {
        Factors factors = {team.tile, PITCH, N, FORM, PART, OP, pivots + factor * N};
        taint = 0;
        NO_UNROLL for (u32 col = team.warp; col < systems.cols; col += WARPS) {
            Scalar* x = systems.x + (team.matrix * systems.cols + col) * N;
            const Scalar* b = systems.b ? systems.b + team.matrix * systems.b_stride + col * N : nullptr;
            if (!solve_wide(Lanes(LANES), factors, x, b, col)) taint = real_nan();
        }
    }
    u8 outcome = team.judge(input_taint != 0, is_singular, SINGULAR, taint);
    if (FORM != TRIANGULAR_FORM && earlier[factor] != OK) outcome = earlier[factor];
    if (team.leads()) report(codes + team.matrix, outcome, alarm);
    if (outcome != OK) systems.spoil(team);
}
