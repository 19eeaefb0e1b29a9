// The sweeps of the one-sided Jacobi method, on a tile in memory. jacobi.cu describes the parameters.
//
// The columns form an even number of blocks, which meet in pairs as in a round-robin tournament. For one such
// visit, a team holds both blocks in registers, and rotates each column of one against each of the other. In
// the first round of a sweep, it also rotates the pairs within each block.
#pragma once
#include "rotation.cuh"
#include "spectral_tile.cuh"

constexpr int HELD_ROWS = ROWS + SQUARE_ROWS;
// A step has WIDTH rotations. So many neighbouring lanes each make another one, and they do that in turns.
constexpr int MAKERS = LANES < WIDTH ? LANES : WIDTH;
constexpr int TURNS = WIDTH / MAKERS;

// Some neighbouring rows, which a lane moves with one instruction.
struct alignas(CHUNK * sizeof(Scalar)) Chunk {
    Scalar rows[CHUNK];
};

template <class T> INLINE T from_lane_across(T value, int distance) {
    Lanes warp = Lanes::in_step(LANES);
    Real re = warp.across(real_part(value), distance);
    return from_parts<T>(re, IS_COMPLEX<T> ? warp.across(imaginary_part(value), distance) : 0);
}

// Adds up each of MAKERS values over a team, and gives each lane the sum that it is the maker for.
template <class T> INLINE T sum_for_maker(T (&values)[MAKERS]) {
    // In each of these rounds, a lane hands half of its values over to its partner.
    UNROLL for (int half = MAKERS / 2; half > 0; half /= 2) {
        bool keeps_upper = threadIdx.x & half;
        UNROLL for (int at = 0; at < half; at++) {
            T kept = keeps_upper ? values[at + half] : values[at];
            values[at] = kept + from_lane_across(keeps_upper ? values[at] : values[at + half], half);
        }
    }
    UNROLL for (int distance = MAKERS; distance < LANES; distance *= 2) {
        values[0] = values[0] + from_lane_across(values[0], distance);
    }
    return values[0];
}

// In step `partner`, each column meets the one whose place differs by those bits. This is the first of a
// pair.
INLINE constexpr int first_of(int pair, int partner) {
    int top_bit = partner >= 4 ? 4 : partner >= 2 ? 2 : 1;
    return pair / top_bit * 2 * top_bit + pair % top_bit;
}

// One lane's share of two blocks. The whole warp makes each call.
struct Visit {
    Scalar columns[2 * WIDTH][HELD_ROWS];
    // The tile's column at each place, which is the one of zeros if there is no such.
    int places[2 * WIDTH];
    // For each pair of the step that this lane is the maker of, the squared lengths of its columns.
    Real squares[2][TURNS];

    // The row of the tile in which this lane has its `r`-th one.
    static INLINE int row(int r) { return (r / CHUNK * LANES + threadIdx.x % LANES) * CHUNK + r % CHUNK; }

    // The blocks take the columns in turn. So neighbouring teams have neighbouring columns, in different
    // banks.
    INLINE Visit(const Tile& tile, int blocks, int first_block, int second_block, bool exists) {
        UNROLL for (int c = 0; c < 2 * WIDTH; c++) {
            int col = (c < WIDTH ? first_block : second_block) + c % WIDTH * blocks;
            places[c] = exists ? min(col, tile.cols) : tile.cols;
            UNROLL for (int r = 0; r < HELD_ROWS; r += CHUNK) {
                Chunk chunk = *reinterpret_cast<Chunk*>(tile.column(places[c]) + row(r));
                UNROLL for (int at = 0; at < CHUNK; at++) columns[c][r + at] = chunk.rows[at];
            }
        }
    }

    INLINE void store(const Tile& tile) const {
        UNROLL for (int c = 0; c < 2 * WIDTH; c++) {
            UNROLL for (int r = 0; r < HELD_ROWS; r += CHUNK) {
                Chunk chunk;
                UNROLL for (int at = 0; at < CHUNK; at++) chunk.rows[at] = columns[c][r + at];
                if (places[c] < tile.cols) *reinterpret_cast<Chunk*>(tile.column(places[c]) + row(r)) = chunk;
            }
        }
    }

    INLINE void measure(int partner) {
        UNROLL for (int side = 0; side < 2; side++) {
            UNROLL for (int turn = 0; turn < TURNS; turn++) {
                Real sums[MAKERS] = {};
                UNROLL for (int maker = 0; maker < MAKERS; maker++) {
                    int c = first_of(turn * MAKERS + maker, partner) ^ side * partner;
                    UNROLL for (int r = 0; r < ROWS; r++) sums[maker] =
                        plus_square(sums[maker], columns[c][r]);
                }
                squares[side][turn] = sum_for_maker(sums);
            }
        }
    }

    // Between two steps across the blocks, the second columns move to the pairs whose places differ by
    // `change`.
    INLINE void pass_squares_on(int change) {
        Real old[TURNS];
        UNROLL for (int turn = 0; turn < TURNS; turn++) old[turn] = squares[1][turn ^ change / MAKERS];
        UNROLL for (int turn = 0; turn < TURNS; turn++) {
            squares[1][turn] = change % MAKERS ? from_lane_across(old[turn], change % MAKERS) : old[turn];
        }
    }

    // Gives whether one of this lane's rotations needs another sweep.
    INLINE bool step(int partner, Tolerance tolerance, Real share) {
        bool needs_another_sweep = false;
        UNROLL for (int turn = 0; turn < TURNS; turn++) {
            Scalar products[MAKERS] = {};
            UNROLL for (int maker = 0; maker < MAKERS; maker++) {
                int c = first_of(turn * MAKERS + maker, partner);
                UNROLL for (int r = 0; r < ROWS; r++) {
                    products[maker] =
                        plus_product(products[maker], conjugated(columns[c][r]), columns[c ^ partner][r]);
                }
            }
            Orthogonalising own(squares[0][turn], squares[1][turn], sum_for_maker(products), tolerance,
                                share);
            needs_another_sweep |= own.needs_another_sweep;
            squares[0][turn] -= own.shift;
            squares[1][turn] += own.shift;
            UNROLL for (int maker = 0; maker < MAKERS; maker++) {
                int c = first_of(turn * MAKERS + maker, partner);
                Rotation rotation = {MAKERS > 1 ? shuffled_part<MAKERS>(own.c, maker) : own.c,
                                     shuffled<MAKERS>(own.s, maker)};
                UNROLL for (int r = 0; r < HELD_ROWS; r++)
                    rotation.apply(columns[c][r], columns[c ^ partner][r]);
            }
        }
        return needs_another_sweep;
    }

    INLINE bool rotate(bool is_first_round, Tolerance tolerance, Real share) {
        bool needs_another_sweep = false;
        if (is_first_round) {
            UNROLL for (int partner = 1; partner < WIDTH; partner++) {
                measure(partner);
                needs_another_sweep |= step(partner, tolerance, share);
            }
        }
        measure(WIDTH);
        UNROLL for (int partner = WIDTH; partner < 2 * WIDTH; partner++) {
            if (partner > WIDTH) pass_squares_on(partner ^ (partner - 1));
            needs_another_sweep |= step(partner, tolerance, share);
        }
        return needs_another_sweep;
    }
};

// The visits of one round.
INLINE int visits_for(const Tile& tile) { return (tile.cols + 2 * WIDTH - 1) / (2 * WIDTH); }

// Calls `work` with each visit of this team, and with whether it exists. The teams of a warp stay in step.
template <class Work> INLINE void for_each_visit(const Workers& workers, const Tile& tile, Work work) {
    constexpr int TEAMS_IN_STEP = (MEMBERS < 32 ? MEMBERS : 32) / LANES;
    int place = workers.team % TEAMS_IN_STEP;
    NO_UNROLL for (int first = workers.team - place; first < visits_for(tile); first += workers.teams) {
        work(first + place, first + place < visits_for(tile));
    }
}

// Whether it holds for any of the workers. All sharers call this.
INLINE bool holds_for_any(const Workers& workers, const Tile& tile, bool holds) {
    if constexpr (MEMBERS <= 32) return Lanes::in_step(min(MEMBERS, 32)).any(holds);
    if constexpr (BLOCKS == 1) return __syncthreads_or(holds);
    bool holds_in_block = __syncthreads_or(holds);
    if (threadIdx.x == 0) tile.order()[blockIdx.x % BLOCKS] = holds_in_block;
    // Each block reads what the others have found. The next sweep has a barrier before they write again.
    sync_sharers();
    return __any_sync(WHOLE_WARP, tile.order()[threadIdx.x % BLOCKS]);
}

// Makes the tile's columns orthogonal, and gives the length up to which a column was left alone. All sharers
// call this. A matrix that has converged is not changed while its neighbours go on.
INLINE Real orthogonalise(Neighbours& neighbours) {
    const Tile& tile = neighbours.tile;
    const Workers& workers = neighbours.workers;
    int most_sweeps = neighbours.arguments.most_sweeps;
    // The last block stays where it is, and the others go round it.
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
        NO_UNROLL for (int round = 0; round < last; round++) {
            for_each_visit(workers, tile, [&](int index, bool exists) {
                int ahead = round + index < last ? round + index : round + index - last;
                int behind = index == 0 ? last : round >= index ? round - index : round - index + last;
                Visit visit(tile, last + 1, ahead, behind, exists);
                needs_another_sweep |= visit.rotate(round == 0, tolerance, share);
                visit.store(tile);
            });
            // The blocks go to other teams.
            sync_sharers();
        }
        has_converged = !holds_for_any(workers, tile, needs_another_sweep);
    }
    if (!has_converged) fail(&neighbours.code, Code::NotConverged);
    // A column that was left alone may be a rounding longer when it is measured again.
    return 2 * Tolerance::of_attempt(attempt).negligible;
}
