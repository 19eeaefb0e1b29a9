// The SVD of small and middling matrices, and their eigenvectors, by the one-sided Jacobi method of Hestenes.
//
// Rotations make the columns of A orthogonal. Their lengths are then the singular values, and their
// directions U. The rotations are not kept, which would double the work. Instead, Aᴴ U is V Σ, with errors of
// about a rounding of the largest value. Those matter only to the direction of a short column. So each column
// is made orthogonal to the longer ones, which changes it by no more than such an error, and takes one or two
// sweeps at full rank.
//
// A Hermitian matrix is first shifted so that it is positive definite and well conditioned. U then holds its
// eigenvectors. Each eigenvalue is the Rayleigh quotient of its vector with the original matrix, in which the
// shift's rounding has no part.
//
// spectral_tile.cuh describes the threads and the memory, and has more parameters. The sweeps are in
// jacobi_sweep.cuh.
//
//   ROWS          The rows that one lane holds.
//   CHUNK         The neighbouring rows that it moves together.
//   WIDTH         The columns of a column block; see jacobi_sweep.cuh.
//   ROUGH_SWEEPS  The initial sweeps in which only the first round computes the squared column norms.
//                 The other rounds update them.
#include "completion.cuh"
#include "jacobi_sweep.cuh"

// Shifts the diagonal. By Gershgorin's theorem, the eigenvalues are then at least an eighth of the largest
// entry.
INLINE void make_positive_definite(const Neighbours& neighbours) {
    const Tile& tile = neighbours.tile;
    const Workers& workers = neighbours.workers;
    Real shift = UNIT / 4 + neighbours.largest_over_columns([&](int col) {
        Real sum = 0;
        UNROLL_IF_CHEAP for (int row = workers.lanes.lane; row < tile.rows; row += LANES) {
            Scalar entry = tile.column(col)[row];
            Real size = COMPLEX ? sqrt(squared_magnitude(entry)) : magnitude(entry);
            sum += row == col ? -real_part(entry) : size;
        }
        return real_part(workers.lanes.sum(scalar(sum)));
    });
    UNROLL_IF_CHEAP for (int col = workers.thread; col < tile.cols; col += GROUP_SIZE) tile.column(col)[col] =
        tile.column(col)[col] + scalar(shift);
}

// Stores the columns' lengths in `tile.values()`. If the vectors are wanted, the first `rows` rows of the
// columns become orthonormal.
INLINE void normalise(const Neighbours& neighbours, int rows, Real negligible) {
    const Tile& tile = neighbours.tile;
    const Workers& workers = neighbours.workers;
    const Lanes& lanes = workers.lanes;
    UNROLL_IF_CHEAP for (int col = workers.team; col < tile.cols; col += workers.teams) {
        Scalar* column = tile.column(col);
        Real length = norm_of(lanes, column, rows);
        Real factor = length > negligible ? 1 / length : 1;
        UNROLL_IF_CHEAP for (int row = lanes.lane; row < rows; row += LANES) column[row] =
            column[row] * factor;
        if (lanes.lane == 0) tile.values()[col] = length;
    }
    // The next steps give the columns to other teams.
    workers.sync();
    if (IS_HERMITIAN || !neighbours.arguments.square || !neighbours.is_usable()) return;
    bool is_any_negligible = false;
    UNROLL_IF_CHEAP for (int col = lanes.lane; col < tile.cols; col += LANES) is_any_negligible |=
        tile.values()[col] <= negligible;
    if (lanes.any(is_any_negligible))
        complete(workers, {tile.entries, PITCH, rows, tile.cols, tile.values(), negligible, tile.scratch()});
}

// Short columns leave registers to read several at once, which overlaps their latencies.
constexpr int COLUMNS_READ_AHEAD = (ROWS <= 2 ? 4 : 1) * (IS_HERMITIAN ? 2 : 1);

// The matrix as the tile first had it, read again from the input. A failed matrix reads as zero.
struct Original {
    const Neighbours& neighbours;
    const Scalar* a = neighbours.arguments.a +
                      (neighbours.first_matrix + neighbours.own) * neighbours.rows * neighbours.cols;
    int rows = neighbours.is_usable() ? neighbours.rows : 0;

    // The rows before `top` count as zero.
    INLINE Scalar entry(int row, int col, int top) const {
        bool is_wide = neighbours.a_rows < neighbours.a_cols;
        int at = is_wide ? row * neighbours.cols + col : col * neighbours.rows + row;
        Scalar stored = row >= top && row < rows ? a[at] : scalar(0);
        return neighbours.scale.applied(is_wide ? conjugated(stored) : stored);
    }
};

// Stores each unit column's Rayleigh quotient in `tile.values()`. All threads of the block call
// this.
INLINE void find_rayleigh_quotients(const Neighbours& neighbours) {
    const Tile& tile = neighbours.tile;
    int n = tile.cols;
    Original original = {neighbours};
    for_each_visit(neighbours.workers, tile, [&](int index, bool exists) {
        Visit visit(tile, 2 * visits_for(tile), {2 * index, 2 * index + 1, exists});
        Real quotients[2 * WIDTH] = {};
        UNROLL_BY(COLUMNS_READ_AHEAD) for (int col = 0; col < n; col++) {
            Scalar sums[2 * WIDTH] = {};
            UNROLL for (int r = 0; r < ROWS; r++) {
                // An entry under the diagonal counts for its mirror image too.
                int row = Visit::row(r);
                Scalar entry = original.entry(row, col, col);
                entry = row == col ? scalar(real_part(entry)) : entry + entry;
                UNROLL for (int c = 0; c < 2 * WIDTH; c++) {
                    sums[c] = plus_product(sums[c], conjugated(visit.columns[c][r]), entry);
                }
            }
            UNROLL for (int c = 0; c < 2 * WIDTH; c++) {
                quotients[c] += real_part(sums[c] * tile.column(visit.positions[c])[col]);
            }
        }
        UNROLL for (int c = 0; c < 2 * WIDTH; c++) {
            Real quotient = real_part(Lanes::in_step(LANES).sum(scalar(quotients[c])));
            if (neighbours.workers.lanes.lane == 0 && visit.positions[c] < n)
                tile.values()[visit.positions[c]] = quotient;
        }
    });
    // The next steps give the columns to other teams.
    sync_block();
}

// Replaces U by Aᴴ U, with zeros under it. All threads of the block call this.
INLINE void multiply_by_adjoint(const Neighbours& neighbours) {
    const Tile& tile = neighbours.tile;
    int n = tile.cols;
    int lane = neighbours.workers.lanes.lane;
    Original original = {neighbours};
    for_each_visit(neighbours.workers, tile, [&](int index, bool exists) {
        int blocks = 2 * visits_for(tile);
        Pair pair = {2 * index, 2 * index + 1, exists};
        Visit visit(tile, blocks, pair);
        // Each lane overwrites rows that the others have loaded.
        __syncwarp();
        UNROLL_BY(COLUMNS_READ_AHEAD) for (int col = 0; col < n; col++) {
            Scalar entries[ROWS];
            UNROLL for (int r = 0; r < ROWS; r++) {
                entries[r] = conjugated(original.entry(Visit::row(r), col, 0));
            }
            UNROLL for (int first = 0; first < 2 * WIDTH; first += MAKERS) {
                Scalar sums[MAKERS] = {};
                UNROLL for (int at = 0; at < min(MAKERS, 2 * WIDTH - first); at++) {
                    UNROLL for (int r = 0; r < ROWS; r++) {
                        sums[at] = plus_product(sums[at], entries[r], visit.columns[first + at][r]);
                    }
                }
                Scalar sum = sum_for_maker(sums);
                int position = Visit::position_of(first + lane, tile, blocks, pair);
                if (lane < MAKERS && first + lane < 2 * WIDTH && position < n)
                    tile.column(position)[col] = sum;
            }
        }
        UNROLL for (int c = 0; c < 2 * WIDTH; c++) {
            UNROLL_IF_CHEAP for (int row = n + lane; row < tile.rows && visit.positions[c] < n; row += LANES)
                tile.column(visit.positions[c])[row] = scalar(0);
        }
    });
    // The sweeps give the columns to other teams.
    sync_block();
}

// Applies the phase convention of spectral.cuh to the square factor, and leaves each column's phase in the
// scratch.
INLINE void fix_phases(const Workers& workers, const Tile& tile) {
    const Lanes& lanes = workers.lanes;
    UNROLL_IF_CHEAP for (int col = workers.team; col < tile.cols; col += workers.teams) {
        Scalar* column = tile.column(col);
        LeadingEntry leading(lanes, column, tile.cols);
        UNROLL_IF_CHEAP for (int row = lanes.lane; row < tile.cols; row += LANES) column[row] =
            leading.turned(column[row], row);
        if (lanes.lane == 0) tile.scratch()[col] = leading.phase;
    }
}

// Gives U the phases of V. Each thread multiplies the entries that it has stored itself.
INLINE void follow_phases(const Neighbours& neighbours) {
    Scalar* u = neighbours.arguments.tall + neighbours.first_matrix * neighbours.rows * neighbours.cols;
    neighbours.for_each_entry(neighbours.rows, neighbours.cols, [&](int at, Tile tile, int, int position) {
        u[at] = u[at] * tile.scratch()[tile.order()[position]];
    });
}

KERNEL void __launch_bounds__(BLOCK_THREADS) jacobi(TileArguments arguments) {
    extern __shared__ uint4 tiles[];
    const SpectralArguments& spectral = arguments.spectral;
    Neighbours neighbours = {spectral, arguments.stride, reinterpret_cast<Scalar*>(tiles),
                             u64(blockIdx.x) * NEIGHBOURS};
    neighbours.load();
    neighbours.prepare();
    bool has_two_factors = !IS_HERMITIAN && spectral.tall;

    // Phase 1: make the columns orthogonal.
    if (IS_HERMITIAN) make_positive_definite(neighbours);
    // The sweeps give the columns to other teams.
    sync_block();
    normalise(neighbours, neighbours.rows, orthogonalise<Rotating>(neighbours));

    // Phase 2: find the values.
    if (IS_HERMITIAN) find_rayleigh_quotients(neighbours);
    neighbours.sort_values();

    // Phase 3: store U, and find V in its place.
    if (has_two_factors) {
        // Each thread stores parts of all the block's matrices.
        sync_block();
        neighbours.store_vectors(spectral.tall, neighbours.rows);
        // All of U is stored before it is replaced.
        sync_block();
        multiply_by_adjoint(neighbours);
        normalise(neighbours, neighbours.cols, orthogonalise<Projecting>(neighbours));
    }

    // Phase 4: store the other results.
    if (spectral.square) fix_phases(neighbours.workers, neighbours.tile);
    neighbours.conclude();
    if (spectral.square) neighbours.store_vectors(spectral.square, neighbours.cols);
    if (has_two_factors) follow_phases(neighbours);
}
