// The tiles of one pass of a QR factorisation, and reflecting columns that are held in registers. qr/tree.rs
// describes the passes, and defines `Pass`.
#pragma once
#include "arguments.cuh"
#include "group.cuh"

// The rows that a tile on an upper level takes from each tile below it.
constexpr int SEGMENT = 32;

// Where the rows of one tile lie. They are counted from the pass's first row.
struct TileRows {
    u64 top;
    // The rows that this tile has. The last tile of a pass may have few.
    u64 height;
    u64 segment_step;
    // Above the leaves, a tile is a stack of triangles. The entries under each belong to other passes.
    bool has_triangles;

    INLINE TileRows(const Pass& pass, u64 tile)
        : top(tile * pass.tile_step), height(min(pass.rows - top, pass.tile_step)),
          segment_step(pass.segment_step), has_triangles(pass.segment_step > SEGMENT) {
        if (has_triangles) {
            u64 whole_segments = (height - 1) / segment_step;
            height = whole_segments * SEGMENT + min(height - whole_segments * segment_step, u64(SEGMENT));
        }
    }

    INLINE u64 matrix_row(u64 row) const { return top + row / SEGMENT * segment_step + row % SEGMENT; }

    // The distance between a lane's rows, if `lanes` take the rows in turn. A stack needs 32 lanes.
    INLINE u64 step_for(int lanes) const { return lanes == SEGMENT ? segment_step : lanes; }

    // Whether the entry is inside the tile, and not under one of its triangles.
    INLINE bool has(u64 row, u64 col) const {
        return (row < height) & !(has_triangles & (row % SEGMENT > col));
    }
};

// Gives each of COUNT neighbouring lanes the sum of their values. The whole warp calls this.
template <int COUNT> INLINE Real sum_across(Real value) {
    UNROLL for (int distance = 1; distance < COUNT; distance *= 2) {
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    }
    return value;
}

// Replaces the values from FIRST on by their sums over COUNT neighbouring lanes. The whole warp calls this.
template <int COUNT, int FIRST, int END> INLINE void sum_each_across(Scalar (&values)[END]) {
    const Lanes lanes = Lanes::in_step(COUNT);
    if constexpr (COUNT >= 8 && END - FIRST >= 4) {
        // In each of two rounds, a lane hands half of its sums over to its partner. That halves the shuffles.
        bool is_odd = threadIdx.x & 1;
        bool is_in_odd_pair = threadIdx.x & 2;
        auto merged = [&](Scalar even, Scalar odd, bool keeps_odd, int distance) {
            return (keeps_odd ? odd : even) + lanes.scalar_across(keeps_odd ? even : odd, distance);
        };
        Scalar low = merged(values[FIRST], values[FIRST + 1], is_odd, 1);
        Scalar high = merged(values[FIRST + 2], values[FIRST + 3], is_odd, 1);
        Scalar sum = merged(low, high, is_in_odd_pair, 2);
        UNROLL for (int distance = 4; distance < COUNT; distance *= 2) {
            sum = sum + lanes.scalar_across(sum, distance);
        }
        UNROLL for (int at = 0; at < 4; at++) { values[FIRST + at] = shuffled<4>(sum, at); }
        sum_each_across<COUNT, FIRST + 4>(values);
    } else {
        // The values take turns within each round of shuffles, which hides their latency.
        UNROLL for (int distance = 1; distance < COUNT; distance *= 2) {
            UNROLL for (int at = FIRST; at < END; at++) {
                values[at] = values[at] + lanes.scalar_across(values[at], distance);
            }
        }
    }
}

// Multiplies a team's columns by I − `tau` v vᴴ. Each of its TEAM_LANES lanes has some rows of each column.
// It leaves out the rows before FIRST_ROW, where v is zero, the columns before FIRST_COL, and that column too
// if it `spares_first`.
template <int TEAM_LANES, int FIRST_ROW, int FIRST_COL, int OWN_COLS, int OWN_ROWS>
INLINE void reflect(Scalar (&columns)[OWN_COLS][OWN_ROWS], const Scalar (&v)[OWN_ROWS], Scalar tau,
                    bool spares_first) {
    Scalar dots[OWN_COLS];
    UNROLL for (int c = FIRST_COL; c < OWN_COLS; c++) {
        dots[c] = scalar(0);
        UNROLL for (int r = FIRST_ROW; r < OWN_ROWS; r++) {
            dots[c] = plus_product(dots[c], conjugated(v[r]), columns[c][r]);
        }
    }
    sum_each_across<TEAM_LANES, FIRST_COL>(dots);
    Scalar weights[OWN_COLS];
    UNROLL for (int c = FIRST_COL; c < OWN_COLS; c++) {
        weights[c] = c == FIRST_COL && spares_first ? scalar(0) : tau * dots[c];
    }
    UNROLL for (int r = FIRST_ROW; r < OWN_ROWS; r++) {
        UNROLL for (int c = FIRST_COL; c < OWN_COLS; c++) {
            columns[c][r] = minus_product(columns[c][r], v[r], weights[c]);
        }
    }
}
