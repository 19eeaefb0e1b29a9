// Inverse, LU or solve of matrices that fit in registers, with partial pivoting.
//
// Each warp of a team (see team.cuh) holds COLS neighbouring columns. Rows never move: a pivot row
// is only marked, and the order is applied on the way out. Each step shifts the columns one register
// to the left, so the pivot column is always the first and the loop needs no unrolling.
// The inverse is Gauss and Jordan's, with the pivot rows scaled last. A solve substitutes instead,
// since that alone keeps the residual small.
#include "pivots.cuh"
#include "triangles.cuh"

enum Goal { INVERSE, LU, SOLVE };

constexpr int COLS = (N + WARPS - 1) / WARPS;
static_assert(STRIDE * sizeof(Scalar) >= N * PITCH * sizeof(Scalar) + 6 * N + 2, "the shifts need room behind the pivot order");

struct Elimination {
    const Team& team;
    Scalar values[ROWS][COLS];
    // A bit for each row that can be no pivot any more.
    u32 spent;

    // Finds the pivot of the first column, and turns that column into multipliers.
    INLINE u32 choose(int k, Scalar (&multipliers)[ROWS]) {
        OwnCandidate own;
        UNROLL for (int r = 0; r < ROWS; r++) own.consider(!(spent >> r & 1), values[r][0], team.row(r));
        PivotSearch<LANES, N> search(own.key(), own.row);
        Scalar own_scale = reciprocal(own.value);
        u32 pivot = search.favourite;
        Scalar scale = shuffled<LANES>(own_scale, pivot % LANES);
        if (__builtin_expect(search.is_tied, 0)) {
            pivot = search.compare_in_full();
            scale = shuffled<LANES>(own_scale, pivot % LANES);
        }
        if (team.lane == pivot % LANES) {
            team.order[k] = pivot;
            team.step_of[pivot] = k;
            if (GOAL == INVERSE) team.tile[k] = own.value;
        }
        UNROLL for (int r = 0; r < ROWS; r++) {
            bool rests = team.row(r) == pivot || (GOAL != INVERSE && spent >> r & 1);
            multipliers[r] = rests ? scalar(0) : values[r][0] * scale;
            if (GOAL == INVERSE) values[r][0] = scalar(team.row(r) == pivot);
            else if (team.has_row(r)) team.tile[k * PITCH + team.row(r)] = rests ? values[r][0] : multipliers[r];
        }
        return pivot;
    }

    // One step, on the first LIVE columns.
    template <int LIVE> INLINE void step(int k) {
        Scalar multipliers[ROWS];
        u32 pivot;
        if constexpr (WARPS == 1) {
            pivot = choose(k, multipliers);
        } else {
            __shared__ Scalar published[2][ROWS * LANES];
            if (k / COLS == team.warp) {
                choose(k, multipliers);
                UNROLL for (int r = 0; r < ROWS; r++) published[k % 2][team.row(r)] = multipliers[r];
            }
            __syncthreads();
            if (GOAL != INVERSE && (team.warp + 1) * COLS <= k + 1) return;
            pivot = team.order[k];
            UNROLL for (int r = 0; r < ROWS; r++) multipliers[r] = published[k % 2][team.row(r)];
        }
        int holder = pivot % LANES, held = pivot / LANES;
        if (team.lane == holder) spent |= 1 << held;

        constexpr bool WRAPS = GOAL == INVERSE || WARPS > 1;
        Scalar wrapped[ROWS];
        UNROLL for (int c = WRAPS ? 0 : 1; c < LIVE; c++) {
            Scalar top = values[0][c];
            UNROLL for (int r = 1; r < ROWS; r++) top = held == r ? values[r][c] : top;
            top = shuffled<LANES>(top, holder);
            UNROLL for (int r = 0; r < ROWS; r++) (c == 0 ? wrapped[r] : values[r][max(c - 1, 0)]) = minus_product(values[r][c], multipliers[r], top);
        }
        UNROLL for (int r = 0; r < ROWS && WRAPS; r++) values[r][COLS - 1] = wrapped[r];
    }

    // The steps from FIRST on. One warp's LU leaves finished columns out, a few at a time.
    template <int FIRST> INLINE void run() {
        constexpr int STAGE = GOAL == INVERSE || WARPS > 1 ? N : N <= 8 ? 1 : N <= 16 ? 2 : (N + 7) / 8;
        constexpr int END = FIRST + STAGE < N ? FIRST + STAGE : N;
        NO_UNROLL for (int k = FIRST; k < END; k++) step<COLS - FIRST>(k);
        if constexpr (END < N) run<END>();
    }
};

// LAPACK's form of the order. A row that is swapped out of place k goes to the pivot's place.
INLINE void write_pivots(const Team& team, int* pivots) {
    u8* swaps = team.step_of;
    NO_UNROLL for (int k = 0; k < N; k++) {
        int place = team.order[k];
        while (place < k) place = swaps[place];
        swaps[k] = place;
        pivots[k] = place + 1;
    }
}

// A zero pivot makes the matrix singular, unless an earlier pivot had overflowed.
INLINE u8 reason_for_zero_pivot(const Team& team) {
    NO_UNROLL for (int k = 0; k < N; k++) {
        Scalar pivot = team.tile[GOAL == INVERSE ? k : k * PITCH + team.order[k]];
        if (!is_finite(pivot)) return NOT_FINITE;
        if (equals(pivot, 0)) break;
    }
    return SINGULAR;
}

// `systems.x` is the output for every goal, and may be `a`. If `kept_shifts` is not null, the LU factors
// stay those of the equilibrated matrix, and its shifts go there.
KERNEL void __launch_bounds__(THREADS) eliminate(Systems systems, const Scalar* a, u64 batch, int* pivots, short* kept_shifts, u8* codes, u32* alarm) {
    Team team(batch);
    if (GOAL == SOLVE) systems.prefetch(team);
    RangeCheck check = team.load<WHOLE>(a);
    Shifts shifts = {reinterpret_cast<short*>(team.step_of + N), N};
    bool has_bad_input = false;
    // This is the same for all teams nearby, of which some may have shifts of zero.
    bool is_scaled = team.any_nearby(check.has_extreme());
    if (__builtin_expect(is_scaled, 0)) has_bad_input = !equilibrate(team.group(), team.square(), shifts, GOAL != LU || kept_shifts);

    Elimination elimination = {team};
    auto& values = elimination.values;
    auto has_col = [&](int c) { return WARPS * COLS == N || team.warp * COLS + c < N; };
    UNROLL for (int r = 0; r < ROWS; r++) {
        elimination.spent |= !team.has_row(r) << r;
        UNROLL for (int c = 0; c < COLS; c++) {
            if (team.has_row(r) && has_col(c)) values[r][c] = team.tile[(team.warp * COLS + c) * PITCH + team.row(r)];
        }
    }
    team.sync();
    elimination.run<0>();
    team.sync();

    Real taint = 0;
    bool has_zero_pivot = false;
    int steps[ROWS], origins[ROWS];
    Scalar row_pivots[ROWS];
    UNROLL for (int r = 0; r < ROWS; r++) {
        int row = min(team.row(r), N - 1);
        steps[r] = team.step_of[row];
        origins[r] = team.order[row];
        row_pivots[r] = team.tile[GOAL == INVERSE ? steps[r] : steps[r] * PITCH + row];
        has_zero_pivot |= equals(row_pivots[r], 0);
        taint = tainted(taint, row_pivots[r]);
    }
    if (__builtin_expect(has_zero_pivot, 0)) has_zero_pivot = reason_for_zero_pivot(team) == SINGULAR;
    team.sync();

    Square tile = team.square();
    if constexpr (GOAL == INVERSE) {
        UNROLL for (int r = 0; r < ROWS; r++) row_pivots[r] = reciprocal(row_pivots[r]);
        UNROLL for (int c = 0; c < COLS; c++) {
            if (!has_col((c + N) % COLS)) continue;
            Scalar* column = team.tile + team.order[team.warp * COLS + (c + N) % COLS] * PITCH;
            UNROLL for (int r = 0; r < ROWS; r++) {
                if (team.has_row(r)) taint = tainted(taint, column[steps[r]] = values[r][c] * row_pivots[r]);
            }
        }
        if (__builtin_expect(is_scaled, 0)) {
            team.group().sync();
            tile.for_each(team.group(), [&](int row, int col) {
                tile(row, col) = shifted(tile(row, col), shifts.col(row) + shifts.row(col));
                taint = tainted(taint, tile(row, col));
            });
        }
    } else if constexpr (GOAL == SOLVE) {
        taint += systems.solve_each(team, origins, shifts, is_scaled, [&](Scalar (&x)[ROWS]) {
            solve_triangle<BELOW, PLAIN>(team, x, origins);
            solve_triangle<ABOVE | DIAGONAL, PLAIN>(team, x, origins);
        });
    } else {
        if (kept_shifts && team.leads()) {
            Shifts kept = Shifts::of(kept_shifts, team.matrix, N);
            kept.flag() = is_scaled && shifts.flag();
            NO_UNROLL for (int k = 0; k < N && is_scaled; k++) {
                kept.row(k) = shifts.row(k);
                kept.col(k) = shifts.col(k);
            }
        } else if (!kept_shifts && is_scaled) {
            tile.for_each(team.group(), [&](int row, int col) {
                if (team.step_of[row] > col) return;
                tile(row, col) = shifted(tile(row, col), -shifts.col(col));
                taint = tainted(taint, tile(row, col));
                has_zero_pivot |= team.step_of[row] == col && equals(tile(row, col), 0);
            });
            team.group().sync();
        }
        if (team.leads()) write_pivots(team, pivots + team.matrix * N);
    }

    u8 outcome = team.judge(has_bad_input, has_zero_pivot, SINGULAR, taint);
    if (team.leads()) report(codes + team.matrix, outcome, alarm);
    if (GOAL != SOLVE) team.store<GOAL == LU>(systems.x, outcome);
    else if (outcome != OK) systems.spoil(team);
}
