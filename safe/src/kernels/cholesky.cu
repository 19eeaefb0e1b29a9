// Cholesky factors of matrices that fit the registers of part of a warp (see team.cuh).
// Each finished column goes to the tile, where the other lanes read it. All loops are unrolled, so
// the elements above the diagonal mostly take no register.
#include "team.cuh"

KERNEL void __launch_bounds__(THREADS) cholesky(Scalar* l, const Scalar* a, u64 batch, u8* codes, u32* alarm) {
    Team team(batch);
    team.load<BELOW | DIAGONAL>(a);
    bool has_tiny_diagonal = false;
    UNROLL for (int r = 0; r < ROWS; r++) has_tiny_diagonal |= is_tiny_diagonal(team.tile[min(team.row(r), N - 1) * (PITCH + 1)]);
    bool is_scaled = team.any_nearby(has_tiny_diagonal);
    // There is no pivot order, so the shifts take its place.
    short* row_shifts = reinterpret_cast<short*>(team.order);
    if (__builtin_expect(is_scaled, 0)) equilibrate_hermitian(team.group(), team.square(), team.tile, row_shifts);
    Scalar values[ROWS][N];
    Real input_taint = 0;
    UNROLL for (int c = 0; c < N; c++) {
        UNROLL for (int r = c / LANES; r < ROWS; r++) {
            values[r][c] = team.has_row(r) ? team.tile[c * PITCH + team.row(r)] : scalar(0);
            if (COMPLEX && team.row(r) == c) values[r][c] = scalar(real_part(values[r][c]));
            input_taint = tainted(input_taint, values[r][c]);
        }
    }
    // Overflow on the way ends in a pivot that is not positive.
    bool is_definite = true;
    UNROLL for (int k = 0; k < N; k++) {
        Real pivot = real_part(shuffled<LANES>(values[k / LANES][k], k % LANES)), root = sqrt(pivot), scale = 1 / root;
        is_definite &= pivot > 0;
        Scalar* column = team.tile + k * PITCH;
        UNROLL for (int r = k / LANES; r < ROWS; r++) {
            values[r][k] = team.row(r) == k ? scalar(root) : values[r][k] * scale;
            if (team.row(r) >= k && team.has_row(r)) column[team.row(r)] = values[r][k];
        }
        if (LANES > 1) team.sync();
        UNROLL for (int c = k + 1; c < N; c++) {
            Scalar top = conjugated(LANES == 1 ? values[c / LANES][k] : column[c]);
            UNROLL for (int r = c / LANES; r < ROWS; r++) values[r][c] = minus_product(values[r][c], values[r][k], top);
        }
    }
    if (__builtin_expect(is_scaled, 0)) {
        team.group().sync();
        unscale_cholesky(team.group(), team.square(), row_shifts);
    }
    u8 outcome = team.judge(input_taint != 0, !is_definite, NOT_POSITIVE_DEFINITE, 0);
    if (team.leads()) report(codes + team.matrix, outcome, alarm);
    team.store<false>(l, outcome);
}
