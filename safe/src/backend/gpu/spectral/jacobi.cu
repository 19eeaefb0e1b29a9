// The SVD of small and middling matrices, and their eigenvectors, by the one-sided Jacobi method of Hestenes.
//
// Rotations make the columns of A orthogonal. Their lengths are then the singular values, and their
// directions the left singular vectors. The right ones are an identity under A, which has had the same
// rotations.
//
// A Hermitian matrix is first shifted so that it is positive definite and well conditioned. Its left singular
// vectors are then its eigenvectors, so it needs no identity, and takes half the work. Each eigenvalue is the
// Rayleigh quotient of its vector with the original matrix, in which the shift's rounding has no part.
//
// spectral_tile.cuh describes the threads and the memory, and has more parameters. The sweeps are in
// jacobi_sweep.cuh.
//
//   ROWS         The rows of A that one lane holds.
//   SQUARE_ROWS  Those of the identity under it, or 0 if there is none.
//   CHUNK        The neighbouring rows that a lane moves together. It divides both.
//   WIDTH        The columns of a block.
//   RESIDENT     The blocks of threads that a multiprocessor must have registers for.
#include "completion.cuh"
#include "jacobi_sweep.cuh"

constexpr int SQUARE_TOP = LANES * ROWS;

// By Gershgorin's theorem, the eigenvalues are then at least an eighth of the largest entry.
INLINE void make_positive_definite(const Neighbours& neighbours) {
    const Tile& tile = neighbours.tile;
    const Workers& workers = neighbours.workers;
    Real shift = UNIT / 4 + neighbours.largest_over_columns([&](int col) {
        Real sum = 0;
        for (int row = workers.lanes.lane; row < tile.rows; row += LANES) {
            Scalar entry = tile.column(col)[row];
            sum += row == col ? -real_part(entry)
                   : COMPLEX  ? sqrt(squared_magnitude(entry))
                              : magnitude(entry);
        }
        return real_part(workers.lanes.sum(scalar(sum)));
    });
    for (int col = workers.member; col < tile.cols; col += MEMBERS)
        tile.column(col)[col] = tile.column(col)[col] + scalar(shift);
}

INLINE void multiply(const Lanes& lanes, Scalar* vector, int rows, Real factor) {
    for (int row = lanes.lane; row < rows; row += LANES)
        vector[row] = vector[row] * factor;
}

// Makes the columns' lengths the tile's values, and gives length 1 to those that are not negligible.
INLINE void normalise(const Workers& workers, const Tile& tile, Real negligible) {
    const Lanes& lanes = workers.lanes;
    for (int col = workers.team; col < tile.cols; col += workers.teams) {
        Scalar* column = tile.column(col);
        Real length = norm_of(lanes, column, tile.rows);
        // Both parts of a column have drifted alike from their true lengths.
        Real correction = 1;
        if (SQUARE_ROWS > 0) {
            correction = 1 / sqrt(sum_of_squares(lanes, column + SQUARE_TOP, tile.cols));
            multiply(lanes, column + SQUARE_TOP, tile.cols, correction);
        }
        if (length * correction > negligible) multiply(lanes, column, tile.rows, 1 / length);
        if (lanes.lane == 0) tile.values()[col] = length * correction;
    }
    // The next steps give the columns to other teams.
    workers.sync();
}

// Makes each unit column's Rayleigh quotient its value. All sharers call this.
INLINE void find_rayleigh_quotients(const Neighbours& neighbours) {
    const Tile& tile = neighbours.tile;
    int n = tile.cols;
    bool is_read = neighbours.own < neighbours.existing && neighbours.code == Code::Ok;
    const Scalar* a = neighbours.arguments.a + (neighbours.first_matrix + neighbours.own) * n * n;
    for_each_visit(neighbours.workers, tile, [&](int index, bool exists) {
        Visit visit(tile, 2 * visits_for(tile), {2 * index, 2 * index + 1, exists});
        Real quotients[2 * WIDTH] = {};
        UNROLL_BY(2) for (int col = 0; col < n; col++) {
            Scalar sums[2 * WIDTH] = {};
            UNROLL for (int r = 0; r < ROWS; r++) {
                // An entry under the diagonal counts for its mirror image too.
                int row = Visit::row(r);
                Scalar entry = is_read && row >= col && row < n ? a[col * n + row] : scalar(0);
                entry = neighbours.scale.applied(entry);
                entry = row == col ? scalar(real_part(entry)) : entry + entry;
                UNROLL for (int c = 0; c < 2 * WIDTH; c++) sums[c] =
                    plus_product(sums[c], conjugated(visit.columns[c][r]), entry);
            }
            UNROLL for (int c = 0; c < 2 * WIDTH; c++) quotients[c] +=
                real_part(sums[c] * tile.column(visit.places[c])[col]);
        }
        UNROLL for (int c = 0; c < 2 * WIDTH; c++) {
            Real quotient = real_part(Lanes::in_step(LANES).sum(scalar(quotients[c])));
            if (neighbours.workers.lanes.lane == 0 && visit.places[c] < n)
                tile.values()[visit.places[c]] = quotient;
        }
    });
    // The next steps give the columns to other teams.
    sync_sharers();
}

// The rule is for the square factor, and the other one follows it.
INLINE void fix_phases(const Workers& workers, const Tile& tile) {
    const Lanes& lanes = workers.lanes;
    for (int col = workers.team; col < tile.cols; col += workers.teams) {
        Scalar* column = tile.column(col);
        Scalar* ruled = column + (SQUARE_ROWS > 0 ? SQUARE_TOP : 0);
        LeadingEntry leading(lanes, ruled, tile.cols);
        for (int row = lanes.lane; row < tile.cols; row += LANES)
            ruled[row] = leading.turned(ruled[row], row);
        for (int row = lanes.lane; row < tile.rows && SQUARE_ROWS > 0; row += LANES)
            column[row] = column[row] * leading.phase;
    }
}

KERNEL void __launch_bounds__(SHARERS / BLOCKS, RESIDENT) jacobi(TileArguments arguments) {
    const SpectralArguments& spectral = arguments.spectral;
    for_each_neighbours(arguments, [&](Neighbours& neighbours) {
        const Tile& tile = neighbours.tile;
        const Workers& workers = neighbours.workers;
        bool is_hermitian = SQUARE_ROWS == 0 && neighbours.is_hermitian;

        // Phase 1: set up the columns.
        if (is_hermitian) make_positive_definite(neighbours);
        for (int col = workers.member; col < tile.cols && SQUARE_ROWS > 0; col += MEMBERS)
            tile.column(col)[SQUARE_TOP + col] = scalar(1);
        // The sweeps give the columns to other teams.
        sync_sharers();

        // Phase 2: make them orthogonal.
        Real negligible = orthogonalise(neighbours);

        // Phase 3: turn them into values and vectors.
        normalise(workers, tile, negligible);
        if (is_hermitian) find_rayleigh_quotients(neighbours);
        if (SQUARE_ROWS > 0 && neighbours.own < neighbours.existing && neighbours.code == Code::Ok) {
            bool is_any_negligible = false;
            for (int col = workers.lanes.lane; col < tile.cols; col += LANES)
                is_any_negligible |= tile.values()[col] <= negligible;
            if (workers.lanes.any(is_any_negligible))
                complete(workers, {tile.entries, PITCH, tile.rows, tile.cols, tile.values(), negligible,
                                   tile.scratch()});
        }
        if (spectral.square) fix_phases(workers, tile);
        neighbours.conclude();

        // Phase 4: store them.
        neighbours.store_values();
        if (SQUARE_ROWS > 0) neighbours.store_vectors(spectral.tall, 0, tile.rows);
        if (spectral.square)
            neighbours.store_vectors(spectral.square, SQUARE_ROWS > 0 ? SQUARE_TOP : 0, tile.cols);
    });
}
