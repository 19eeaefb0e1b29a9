// The steps of an elimination with partial pivoting in registers, for eliminate.cu, which has the parameters.
//
// A group of threads (see tile.cuh) holds one matrix in registers. Each of its warps has COLS neighbouring
// columns, and each lane ROWS of their rows. Rows never move: a pivot row is only marked, and the order is
// applied on the way out. Each step shifts the columns one register to the left, so that the pivot column
// is always the first and the loop over the steps needs no unrolling.
#pragma once
#include "arguments.cuh"
#include "pivots.cuh"
#include "screen.cuh"
#include "tile.cuh"

// Stored after each tile in shared memory.
struct Bookkeeping {
    // The row that is the pivot of each step.
    u8 pivot_rows[N];
    // The step of which each row is the pivot.
    u8 steps[N];
    // For LU, the storage for `Shifts`.
    short shifts[GOAL == Goal::Lu ? 2 * N + 1 : 1];
};

typedef Tile<N, N, PITCH, STRIDE, Bookkeeping, IS_EXACT> MatrixTile;

constexpr int ROWS = MatrixTile::ROWS_PER_LANE;
constexpr int COLS = (N + WARPS - 1) / WARPS;
constexpr bool INVERTS = GOAL == Goal::Inverse;

// Whether this warp's `c`-th column exists.
INLINE bool has_col(const MatrixTile& tile, int c) {
    return (IS_EXACT && WARPS * COLS == N) || tile.group.warp * COLS + c < tile.cols();
}

// An inversion keeps the pivots in the tile's first column. The other goals leave L and U in the tile, with
// the rows in their original order.
INLINE Scalar stored_pivot(const MatrixTile& tile, int step, int row) {
    return INVERTS ? tile(step, 0) : tile(row, step);
}

// The entries that one access to shared memory moves.
struct alignas(16) Packet {
    static constexpr int SIZE = 16 / sizeof(Scalar);
    Scalar at[SIZE];

    // This is PTX because the compiler would merge plain stores from several branches into one, fed by
    // selects.
    INLINE void store_in_shared(Packet* packets, int index) const {
        u32 address = u32(__cvta_generic_to_shared(packets)) + index * sizeof(Packet);
        const Real* parts = reinterpret_cast<const Real*>(at);
#if DOUBLE
        asm volatile("st.shared.v2.f64 [%0], {%1, %2};" ::"r"(address), "d"(parts[0]), "d"(parts[1])
                     : "memory");
#else
        asm volatile("st.shared.v4.f32 [%0], {%1, %2, %3, %4};" ::"r"(address), "f"(parts[0]), "f"(parts[1]),
                     "f"(parts[2]), "f"(parts[3])
                     : "memory");
#endif
    }
};

struct Elimination {
    const MatrixTile& tile;
    Scalar values[ROWS][COLS];
    // A bit for each of this lane's rows that has been a pivot or does not exist.
    u32 used_rows;

    // Gives the sum of the squares of this thread's entries.
    INLINE Real read_tile() {
        Real squares = 0;
        UNROLL for (int r = 0; r < ROWS; r++) {
            used_rows |= !tile.has_row(r) << r;
            UNROLL for (int c = 0; c < COLS; c++) {
                if (!tile.has_row(r) || !has_col(tile, c)) continue;
                values[r][c] = tile(tile.row(r), tile.group.warp * COLS + c);
                squares = plus_square(squares, values[r][c]);
            }
        }
        return squares;
    }

    // Finds the pivot of step k in this warp's first column, and turns that column into multipliers.
    INLINE u32 choose_pivot(int k, Scalar (&multipliers)[ROWS]) {
        Candidate candidate;
        UNROLL for (int r = 0; r < ROWS; r++) {
            candidate.consider(!(used_rows >> r & 1), values[r][0], tile.row(r));
        }
        PivotSearch<LANES, N> search(candidate.key(), candidate.row);
        // Every lane inverts its own candidate while the search is under way.
        Scalar candidate_scale = reciprocal(candidate.value);
        u32 pivot_row = search.favourite;
        Scalar scale = shuffled<LANES>(candidate_scale, pivot_row % LANES);
        if (__builtin_expect(search.is_tied, 0)) {
            pivot_row = search.compare_in_full();
            scale = shuffled<LANES>(candidate_scale, pivot_row % LANES);
        }

        if (tile.group.lane == pivot_row % LANES) {
            tile.extra().pivot_rows[k] = pivot_row;
            tile.extra().steps[pivot_row] = k;
            if (INVERTS) tile(k, 0) = candidate.value;
        }
        UNROLL for (int r = 0; r < ROWS; r++) {
            // Gauss-Jordan also eliminates from the earlier pivot rows, which in LU are finished rows of U.
            bool is_pivot = tile.row(r) == pivot_row;
            bool stays = is_pivot || (!INVERTS && used_rows >> r & 1);
            multipliers[r] = stays ? scalar(0) : values[r][0] * scale;
            if (INVERTS) {
                // The finished column makes way for the matching column of the identity.
                values[r][0] = scalar(is_pivot);
            } else if (tile.has_row(r)) {
                tile(tile.row(r), k) = stays ? values[r][0] : multipliers[r];
            }
        }
        return pivot_row;
    }

    // Gives every lane this warp's first LIVE columns of the pivot row, through shared memory.
    template <int LIVE> INLINE const Packet* share_row(u32 pivot_row) const {
        __shared__ Packet packets_of_warps[WARPS][(COLS + Packet::SIZE - 1) / Packet::SIZE];
        Packet* packets = packets_of_warps[tile.group.warp];
        // No lane may still be reading the previous pivot row.
        __syncwarp();
        UNROLL for (int r = 0; r < ROWS; r++) {
            if (tile.row(r) != pivot_row) continue;
            UNROLL for (int first = 0; first < LIVE; first += Packet::SIZE) {
                Packet packet;
                UNROLL for (int c = 0; c < Packet::SIZE; c++) {
                    packet.at[c] = values[r][min(first + c, COLS - 1)];
                }
                packet.store_in_shared(packets, first / Packet::SIZE);
            }
        }
        // Every lane reads what one lane has written.
        __syncwarp();
        return packets;
    }

    // Subtracts the multiples of the pivot row from the first LIVE columns, and shifts those to the left.
    template <int LIVE> INLINE void update(u32 pivot_row, const Scalar (&multipliers)[ROWS]) {
        int pivot_lane = pivot_row % LANES;
        int pivot_register = pivot_row / LANES;
        if (tile.group.lane == pivot_lane) used_rows |= 1 << pivot_register;
        const Packet* packets = nullptr;
        if constexpr (SHARES_PIVOT_ROW) packets = share_row<LIVE>(pivot_row);

        // The first column wraps round to the last register. LU in one warp has finished with it, and drops
        // it.
        constexpr bool WRAPS = INVERTS || WARPS > 1;
        Scalar wrapped[ROWS];
        UNROLL for (int c = WRAPS ? 0 : 1; c < LIVE; c++) {
            Scalar in_pivot_row = values[0][c];
            if constexpr (SHARES_PIVOT_ROW) {
                in_pivot_row = packets[c / Packet::SIZE].at[c % Packet::SIZE];
            } else {
                // Registers cannot be indexed at run time, so the pivot row is picked by selects.
                UNROLL for (int r = 1; r < ROWS; r++) {
                    in_pivot_row = pivot_register == r ? values[r][c] : in_pivot_row;
                }
                in_pivot_row = shuffled<LANES>(in_pivot_row, pivot_lane);
            }
            UNROLL for (int r = 0; r < ROWS; r++) {
                Scalar& target = c == 0 ? wrapped[r] : values[r][max(c - 1, 0)];
                target = minus_product(values[r][c], multipliers[r], in_pivot_row);
            }
        }
        UNROLL for (int r = 0; r < ROWS && WRAPS; r++) { values[r][COLS - 1] = wrapped[r]; }
    }

    template <int LIVE> INLINE void step(int k) {
        Scalar multipliers[ROWS];
        u32 pivot_row;
        if constexpr (WARPS == 1) {
            pivot_row = choose_pivot(k, multipliers);
        } else {
            // Steps alternate between two buffers, so one warp can write while a slower one still reads.
            __shared__ Scalar published[2][ROWS * LANES];
            if (k / COLS == tile.group.warp) {
                choose_pivot(k, multipliers);
                UNROLL for (int r = 0; r < ROWS; r++) { published[k % 2][tile.row(r)] = multipliers[r]; }
            }
            // The other warps wait for the pivot and the multipliers.
            __syncthreads();
            bool has_finished = !INVERTS && (tile.group.warp + 1) * COLS <= k + 1;
            if (has_finished || (!IS_EXACT && !has_col(tile, 0))) return;
            pivot_row = tile.extra().pivot_rows[k];
            UNROLL for (int r = 0; r < ROWS; r++) { multipliers[r] = published[k % 2][tile.row(r)]; }
        }
        update<LIVE>(pivot_row, multipliers);
    }

    // Runs the steps from FIRST on. LU in one warp has fewer live columns at each step, so it goes in
    // stages, each of which is a loop with fewer columns than the last.
    template <int FIRST> INLINE void run() {
        constexpr int LU_STAGE = N <= 8 ? 1 : N <= 16 ? 2 : (N + 7) / 8;
        constexpr int STAGE = INVERTS || WARPS > 1 || !IS_EXACT ? N : LU_STAGE;
        constexpr int END = FIRST + STAGE < N ? FIRST + STAGE : N;
        NO_UNROLL for (int k = FIRST; k < min(END, tile.rows()); k++) { step<COLS - FIRST>(k); }
        if constexpr (END < N) run<END>();
    }

    // Divides each row by its pivot, and writes the inverse into the tile in its final order. `steps` and
    // `pivots` belong to this lane's rows. Gives the sum of the squares of this thread's entries.
    INLINE Real write_inverse(const int (&steps)[ROWS], const Scalar (&pivots)[ROWS]) const {
        Real squares = 0;
        Scalar scales[ROWS];
        UNROLL for (int r = 0; r < ROWS; r++) { scales[r] = reciprocal(pivots[r]); }
        UNROLL for (int c = 0; c < COLS; c++) {
            // The columns have been shifted once for each step, so this register holds another column than at
            // first.
            int first_register = (c + tile.rows()) % COLS;
            if (!has_col(tile, first_register)) continue;
            Scalar* column = &tile(0, tile.extra().pivot_rows[tile.group.warp * COLS + first_register]);
            UNROLL for (int r = 0; r < ROWS; r++) {
                if (!tile.has_row(r)) continue;
                Scalar value = values[r][c] * scales[r];
                column[steps[r]] = value;
                squares = plus_square(squares, value);
            }
        }
        return squares;
    }
};
