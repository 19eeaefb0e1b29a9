// Solves from factors that fit a team's tile (see team.cuh). A triangular solve reads PART through OP.
#include "pivots.cuh"
#include "triangles.cuh"

enum Form { LU, CHOLESKY, TRIANGULAR };

// With `repeats`, there is one factor for the whole batch. `earlier` tells how factoring went.
KERNEL void __launch_bounds__(THREADS) substitute(Systems systems, const Scalar* a, u64 batch, bool repeats, const int* pivots, const u8* earlier, u8* codes, u32* alarm) {
    Team team(batch);
    team.load<PART>(a, repeats);
    u64 factor = repeats || !team.exists ? 0 : team.matrix;
    int rows[ROWS], origins[ROWS];
    Real input_taint = 0;
    bool is_singular = false;
    UNROLL for (int r = 0; r < ROWS; r++) {
        rows[r] = min(team.row(r), N - 1);
        origins[r] = FORM == LU ? origin_of(rows[r], pivots + factor * N, 0, N) : rows[r];
        if (FORM != TRIANGULAR) continue;
        is_singular |= PART & DIAGONAL && equals(team.tile[rows[r] * (PITCH + 1)], 0);
        for (int col = team.warp; col < N; col += WARPS) input_taint = tainted(input_taint, team.tile[col * PITCH + rows[r]]);
    }
    Real taint = systems.solve_each(team, origins, [&](Scalar (&x)[ROWS]) {
        if constexpr (FORM == LU) {
            solve_triangle<BELOW, PLAIN>(team, x, rows);
            solve_triangle<ABOVE | DIAGONAL, PLAIN>(team, x, rows);
        } else {
            solve_triangle<PART, OP>(team, x, rows);
            if (FORM == CHOLESKY) solve_triangle<PART, ADJOINT>(team, x, rows);
        }
    });
    u8 outcome = team.judge(input_taint, is_singular, SINGULAR, taint);
    if (FORM != TRIANGULAR && earlier[factor] != OK) outcome = earlier[factor];
    if (team.leads()) report(codes + team.matrix, outcome, alarm);
    if (outcome != OK) systems.spoil(team);
}
