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
typedef Keys<(N < 8 ? 3 : N < 32 ? 5 : 8)> RowKeys;

struct Elimination {
    const Team& team;
    Scalar values[ROWS][COLS];
    // A bit for each row that can be no pivot any more.
    u32 spent;

    // Finds the pivot of the first column, and turns that column into multipliers.
    INLINE int choose(int k, Scalar (&multipliers)[ROWS]) {
        u32 own = 0;
        Scalar best = scalar(1);
        UNROLL for (int r = 0; r < ROWS; r++) {
            u32 key = spent >> r & 1 ? 0 : RowKeys::of(values[r][0], team.row(r));
            if (key > own) best = values[r][0];
            own = max(own, key);
        }
        u32 key = greatest<LANES>(own);
        int pivot = RowKeys::index(key);
        Scalar scale = shuffled<LANES>(reciprocal(best), pivot % LANES);
        if (own == key) {
            team.order[k] = pivot;
            team.step_of[pivot] = k;
            if (GOAL == INVERSE) team.tile[k] = best;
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
        int pivot;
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

// `systems.x` is the output for every goal, and may be `a`.
KERNEL void __launch_bounds__(THREADS) eliminate(Systems systems, const Scalar* a, u64 batch, int* pivots, u8* codes, u32* alarm) {
    Team team(batch);
    team.load<WHOLE>(a);
    Elimination elimination = {team};
    auto& values = elimination.values;
    auto has_col = [&](int c) { return WARPS * COLS == N || team.warp * COLS + c < N; };
    Real input_taint = 0, taint = 0;
    UNROLL for (int r = 0; r < ROWS; r++) {
        elimination.spent |= !team.has_row(r) << r;
        UNROLL for (int c = 0; c < COLS; c++) {
            if (team.has_row(r) && has_col(c)) values[r][c] = team.tile[(team.warp * COLS + c) * PITCH + team.row(r)];
            input_taint = tainted(input_taint, values[r][c]);
        }
    }
    team.sync();
    elimination.run<0>();
    team.sync();

    bool is_singular = false;
    int steps[ROWS], origins[ROWS];
    Scalar row_pivots[ROWS];
    UNROLL for (int r = 0; r < ROWS; r++) {
        int row = min(team.row(r), N - 1);
        steps[r] = team.step_of[row];
        origins[r] = team.order[row];
        row_pivots[r] = team.tile[GOAL == INVERSE ? steps[r] : steps[r] * PITCH + row];
        is_singular |= equals(row_pivots[r], 0);
        taint = tainted(taint, row_pivots[r]);
    }
    team.sync();

    if constexpr (GOAL == INVERSE) {
        UNROLL for (int r = 0; r < ROWS; r++) row_pivots[r] = reciprocal(row_pivots[r]);
        UNROLL for (int c = 0; c < COLS; c++) {
            if (!has_col((c + N) % COLS)) continue;
            Scalar* column = team.tile + team.order[team.warp * COLS + (c + N) % COLS] * PITCH;
            UNROLL for (int r = 0; r < ROWS; r++) {
                if (team.has_row(r)) taint = tainted(taint, column[steps[r]] = values[r][c] * row_pivots[r]);
            }
        }
    } else if constexpr (GOAL == SOLVE) {
        taint += systems.solve_each(team, origins, [&](Scalar (&x)[ROWS]) {
            solve_triangle<BELOW, PLAIN>(team, x, origins);
            solve_triangle<ABOVE | DIAGONAL, PLAIN>(team, x, origins);
        });
    } else if (team.leads()) {
        write_pivots(team, pivots + team.matrix * N);
    }

    u8 outcome = team.judge(input_taint, is_singular, SINGULAR, taint);
    if (team.leads()) report(codes + team.matrix, outcome, alarm);
    if (GOAL != SOLVE) team.store<GOAL == LU>(systems.x, outcome);
    else if (outcome != OK) systems.spoil(team);
}
