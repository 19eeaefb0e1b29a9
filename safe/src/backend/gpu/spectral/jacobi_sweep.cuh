// The sweeps of the one-sided Jacobi method, on a tile in memory. jacobi.cu describes the parameters.
//
// The columns form an even number of blocks, which meet in pairs as in a round-robin tournament. For one such
// visit, a team holds both blocks in registers, and rotates each column of one against each of the other. In
// the first round of a sweep, it also rotates the pairs within each block.
#pragma once
#include "rotation.cuh"
#include "spectral_tile.cuh"

// The rotations of one turn have no column in common, so MAKERS neighbouring lanes each compute one of them.
// Such a lane is that rotation's "maker".
constexpr int MOST_MAKERS = WIDTH >= 4 ? 4 : WIDTH >= 2 ? 2 : 1;
constexpr int MAKERS = LANES < MOST_MAKERS ? LANES : MOST_MAKERS;

// Some neighbouring rows, which a lane moves with one instruction.
struct alignas(CHUNK * sizeof(Scalar)) Chunk {
    Scalar rows[CHUNK];
};

// Adds up each of MAKERS values over a team, and gives each lane the sum that it is the maker for.
template <class T> INLINE T sum_for_maker(T (&values)[MAKERS]) {
    Lanes team = Lanes::in_step(LANES);
    // In each of these rounds, a lane hands half of its values over to its partner.
    UNROLL for (int half = MAKERS / 2; half > 0; half /= 2) {
        bool keeps_upper = threadIdx.x & half;
        UNROLL for (int at = 0; at < half; at++) {
            T kept = keeps_upper ? values[at + half] : values[at];
            values[at] = kept + team.scalar_across(keeps_upper ? values[at] : values[at + half], half);
        }
    }
    UNROLL for (int distance = MAKERS; distance < LANES; distance *= 2) {
        values[0] = values[0] + team.scalar_across(values[0], distance);
    }
    return values[0];
}

// The value that this lane is the maker for.
INLINE Real own_of(const Real (&values)[MAKERS]) {
    Real own = values[0];
    UNROLL for (int maker = 1; maker < MAKERS; maker++) {
        // A compiler that saw these choices would make them one index, and move the values to local memory.
        Real candidate = values[maker];
#if DOUBLE
        asm("" : "+d"(candidate));
#else
        asm("" : "+f"(candidate));
#endif
        own = threadIdx.x % MAKERS == maker ? candidate : own;
    }
    return own;
}

INLINE Real from_maker(Real value, int maker) {
    return MAKERS > 1 ? shuffled_part<MAKERS>(value, maker) : value;
}

// Two of the players in a round-robin tournament, or two of the columns that a team holds.
struct Pair {
    int first;
    int second;
    bool exists = true;
};

// Pair number `index` of a round. Player `last`, which is odd, stays fixed while the others rotate.
INLINE Pair meeting(int round, int index, int last) {
    int ahead = round + index < last ? round + index : round + index - last;
    int behind = round >= index ? round - index : round - index + last;
    return {ahead, index == 0 ? last : behind};
}

// Each column of the first block meets each of the second.
struct AcrossBlocks {
    static constexpr int TURNS = (WIDTH * WIDTH + MAKERS - 1) / MAKERS;

    static INLINE Pair pair(int turn, int maker) {
        int number = turn * MAKERS + maker;
        return {number % WIDTH, WIDTH + (number + number / WIDTH) % WIDTH, number < WIDTH * WIDTH};
    }
};

// Each block has a tournament of its own. With an odd width, the pair with the missing last player is left
// out.
struct WithinBlocks {
    static constexpr int ROUNDS = (WIDTH - 1) | 1;
    static constexpr int PAIRS_IN_ROUND = WIDTH / 2 * 2;
    static constexpr int TURNS_IN_ROUND = WIDTH > 1 ? (PAIRS_IN_ROUND + MAKERS - 1) / MAKERS : 1;
    static constexpr int TURNS = WIDTH > 1 ? ROUNDS * TURNS_IN_ROUND : 0;

    static INLINE Pair pair(int turn, int maker) {
        int number = turn % TURNS_IN_ROUND * MAKERS + maker;
        Pair in_block = meeting(turn / TURNS_IN_ROUND, number / 2 + WIDTH % 2, ROUNDS);
        int start = number % 2 * WIDTH;
        return {start + in_block.first, start + in_block.second, number < PAIRS_IN_ROUND};
    }
};

// One lane's share of two blocks. The whole warp makes each call.
struct Visit {
    Scalar columns[2 * WIDTH][ROWS];
    // The tile's column at each position, or its column of zeros if the position is past the end.
    int positions[2 * WIDTH];
    // The squared length of each column.
    Real squares[2 * WIDTH];

    // The tile's row for this lane's `r`-th row.
    static INLINE int row(int r) { return (r / CHUNK * LANES + threadIdx.x % LANES) * CHUNK + r % CHUNK; }

    // The columns are dealt to the column blocks cyclically. So neighbouring teams have neighbouring columns,
    // in different banks.
    static INLINE int position_of(int c, const Tile& tile, int blocks, Pair pair) {
        int col = c < WIDTH ? pair.first + c * blocks : pair.second + (c - WIDTH) * blocks;
        return pair.exists ? min(col, tile.cols) : tile.cols;
    }

    INLINE Visit(const Tile& tile, int blocks, Pair pair) {
        UNROLL for (int c = 0; c < 2 * WIDTH; c++) {
            positions[c] = position_of(c, tile, blocks, pair);
            UNROLL for (int r = 0; r < ROWS; r += CHUNK) {
                Chunk chunk = *reinterpret_cast<Chunk*>(tile.column(positions[c]) + row(r));
                UNROLL for (int at = 0; at < CHUNK; at++) columns[c][r + at] = chunk.rows[at];
            }
        }
    }

    INLINE void store(const Tile& tile) const {
        UNROLL for (int c = 0; c < 2 * WIDTH; c++) {
            UNROLL for (int r = 0; r < ROWS; r += CHUNK) {
                Chunk chunk;
                UNROLL for (int at = 0; at < CHUNK; at++) chunk.rows[at] = columns[c][r + at];
                if (positions[c] < tile.cols)
                    *reinterpret_cast<Chunk*>(tile.column(positions[c]) + row(r)) = chunk;
            }
        }
    }

    INLINE void measure() {
        UNROLL for (int first = 0; first < 2 * WIDTH; first += MAKERS) {
            int count = min(MAKERS, 2 * WIDTH - first);
            Real sums[MAKERS] = {};
            UNROLL for (int at = 0; at < count; at++) {
                UNROLL for (int r = 0; r < ROWS; r++) {
                    sums[at] = plus_square(sums[at], columns[first + at][r]);
                }
            }
            Real own = sum_for_maker(sums);
            UNROLL for (int at = 0; at < count; at++) squares[first + at] = from_maker(own, at);
        }
    }

    // Between two visits, the squared lengths are kept in `tile.values()`.
    INLINE void load_squares(const Tile& tile) {
        UNROLL for (int c = 0; c < 2 * WIDTH; c++) squares[c] =
            positions[c] < tile.cols ? tile.values()[positions[c]] : 0;
    }

    INLINE void store_squares(const Tile& tile) const {
        // The team's other lanes have loaded the old ones.
        if (LANES > 1) __syncwarp();
        UNROLL for (int c = 0; c < 2 * WIDTH; c++) {
            if (threadIdx.x % LANES == 0 && positions[c] < tile.cols)
                tile.values()[positions[c]] = squares[c];
        }
    }

    // Takes the pairs of one of the two schedules, and gives whether one of this lane's steps needs another
    // sweep.
    template <class Schedule, class Step> INLINE bool orthogonalise(Tolerance tolerance, Real share) {
        bool needs_another_sweep = false;
        UNROLL for (int turn = 0; turn < Schedule::TURNS; turn++) {
            Real alphas[MAKERS] = {};
            Real betas[MAKERS] = {};
            Scalar products[MAKERS] = {};
            UNROLL for (int maker = 0; maker < MAKERS; maker++) {
                auto [p, q, exists] = Schedule::pair(turn, maker);
                if (!exists) continue;
                alphas[maker] = squares[p];
                betas[maker] = squares[q];
                UNROLL for (int r = 0; r < ROWS; r++) {
                    products[maker] = plus_product(products[maker], conjugated(columns[p][r]), columns[q][r]);
                }
            }
            Step own(ColumnPair(own_of(alphas), own_of(betas), sum_for_maker(products), tolerance, share));
            needs_another_sweep |= own.needs_another_sweep;
            UNROLL for (int maker = 0; maker < MAKERS; maker++) {
                auto [p, q, exists] = Schedule::pair(turn, maker);
                if (!exists) continue;
                if constexpr (Step::SHIFTS_SQUARES) {
                    Real shift = from_maker(own.shift, maker);
                    squares[p] -= shift;
                    squares[q] += shift;
                }
                auto step = own.template of_lane<MAKERS>(maker);
                UNROLL for (int r = 0; r < ROWS; r++) step.apply(columns[p][r], columns[q][r]);
            }
        }
        return needs_another_sweep;
    }
};

// The visits of one round.
INLINE int visits_for(const Tile& tile) { return (tile.cols + 2 * WIDTH - 1) / (2 * WIDTH); }

// Calls `work` with each visit of this team, and with whether it exists. The teams of a warp stay in step.
template <class Work> INLINE void for_each_visit(const Workers& workers, const Tile& tile, Work work) {
    constexpr int TEAMS_IN_STEP = (GROUP_SIZE < 32 ? GROUP_SIZE : 32) / LANES;
    int position = workers.team % TEAMS_IN_STEP;
    // The shuffle shows the compiler that the warp stays together, so it makes no second copy of the loop.
    int first_of_warp = GROUP_SIZE <= 32 ? 0 : __shfl_sync(WHOLE_WARP, workers.team, 0);
    NO_UNROLL for (int first = first_of_warp; first < visits_for(tile); first += workers.teams) {
        work(first + position, first + position < visits_for(tile));
    }
}

// Whether `holds` is true in any thread of the matrix. All threads of the block call this.
INLINE bool holds_for_any(bool holds) {
    return GROUP_SIZE <= 32 ? Lanes::in_step(min(GROUP_SIZE, 32)).any(holds) : __syncthreads_or(holds);
}

// Makes the tile's columns orthogonal, and gives the length up to which a column was left alone. All threads
// of the block call this. A matrix that has converged is not changed while the others in its warp
// go on.
template <class Step> INLINE Real orthogonalise(Neighbours& neighbours) {
    const Tile& tile = neighbours.tile;
    const Workers& workers = neighbours.workers;
    int most_sweeps = neighbours.arguments.most_sweeps;
    int last = 2 * visits_for(tile) - 1;
    Real share = Real(1) / tile.cols;
    bool has_converged = false;
    int attempt = 0;
    NO_UNROLL for (int sweep = 0; sweep < 2 * most_sweeps && !__all_sync(WHOLE_WARP, has_converged);
                   sweep++) {
        if (!has_converged) attempt = sweep >= most_sweeps;
        Tolerance tolerance = Tolerance::of_attempt(attempt);
        if (has_converged) tolerance.negligible = real_infinity();
        bool needs_another_sweep = false;
        // Large rotations leave errors in the updated squared lengths, which matter only near convergence.
        // The errors cannot fake convergence, since a large rotation asks for another sweep.
        bool is_rough = Step::SHIFTS_SQUARES && ROUGH_SWEEPS > 0 && sweep < ROUGH_SWEEPS;
        NO_UNROLL for (int round = 0; round < last; round++) {
            for_each_visit(workers, tile, [&](int index, bool exists) {
                auto [first, second, unused] = meeting(round, index, last);
                Visit visit(tile, last + 1, {first, second, exists});
                if (is_rough && round > 0) {
                    visit.load_squares(tile);
                } else {
                    visit.measure();
                }
                if (round == 0)
                    needs_another_sweep |= visit.orthogonalise<WithinBlocks, Step>(tolerance, share);
                needs_another_sweep |= visit.orthogonalise<AcrossBlocks, Step>(tolerance, share);
                visit.store(tile);
                if (is_rough) visit.store_squares(tile);
            });
            // The column blocks go to other teams in the next round.
            sync_block();
        }
        has_converged = !holds_for_any(needs_another_sweep);
    }
    if (!has_converged) fail(&neighbours.code, Code::NotConverged);
    // A column that was left alone may be a rounding longer when it is measured again.
    return 2 * Tolerance::of_attempt(attempt).negligible;
}
