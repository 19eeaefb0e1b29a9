// The Cholesky factor of each matrix in a batch, by the right-looking unblocked method.
//
// Some lanes of a warp (see tile.cuh) hold one matrix in registers, and each has ROWS of its rows. A finished
// column goes to the tile, where the other lanes read it. All loops are unrolled, so most elements above the
// diagonal take no register.
//
//   N                      The order of the matrices.
//   LANES, WARPS, THREADS  The group of threads for a matrix, and the block; see tile.cuh. WARPS is 1.
//   PITCH, STRIDE          The elements between a tile's columns, and between tiles.
//
// `CholeskyArguments` is defined in mod.rs.
#include "arguments.cuh"
#include "tile.cuh"

// Stored after each tile in shared memory.
struct Scaling {
    short row_shifts[N];
};

typedef Tile<N, N, PITCH, STRIDE, Scaling> MatrixTile;
constexpr int ROWS = MatrixTile::ROWS_PER_LANE;

KERNEL void __launch_bounds__(THREADS) cholesky(CholeskyArguments arguments) {
    ThreadGroup group(arguments.batch);
    MatrixTile tile(group);

    // Phase 1: load the lower triangle, and scale it if its diagonal has tiny entries.
    tile.load(arguments.a, Uplo::Lower);
    bool has_tiny_diagonal = false;
    UNROLL for (int r = 0; r < ROWS; r++) {
        int row = tile.row_or_last(r);
        has_tiny_diagonal |= is_tiny_diagonal(tile(row, row));
    }
    bool is_scaled = group.any_neighbour(has_tiny_diagonal);
    short* row_shifts = tile.extra().row_shifts;
    if (__builtin_expect(is_scaled, 0))
        equilibrate_hermitian(group.in_step(), tile.square(), tile.elements, row_shifts);

    // Phase 2: read it into registers. Only the real part of the diagonal counts.
    Scalar values[ROWS][N];
    Real input_taint = 0;
    UNROLL for (int c = 0; c < N; c++) {
        UNROLL for (int r = c / LANES; r < ROWS; r++) {
            values[r][c] = tile.has_row(r) ? tile(tile.row(r), c) : scalar(0);
            if (COMPLEX && tile.row(r) == c) values[r][c] = scalar(real_part(values[r][c]));
            input_taint = tainted(input_taint, values[r][c]);
        }
    }

    // Phase 3: finish one column after another. An overflow on the way ends in a pivot that is not positive.
    bool is_definite = true;
    UNROLL for (int k = 0; k < N; k++) {
        Real pivot = real_part(shuffled<LANES>(values[k / LANES][k], k % LANES));
        Real root = sqrt(pivot);
        Real scale = 1 / root;
        is_definite &= pivot > 0;
        UNROLL for (int r = k / LANES; r < ROWS; r++) {
            values[r][k] = tile.row(r) == k ? scalar(root) : values[r][k] * scale;
            if (tile.row(r) >= k && tile.has_row(r)) tile(tile.row(r), k) = values[r][k];
        }
        // Every lane reads the whole finished column.
        if (LANES > 1) group.sync();
        UNROLL for (int c = k + 1; c < N; c++) {
            Scalar mirrored = conjugated(LANES == 1 ? values[c / LANES][k] : tile(c, k));
            UNROLL for (int r = c / LANES; r < ROWS; r++) {
                values[r][c] = minus_product(values[r][c], values[r][k], mirrored);
            }
        }
    }

    // Phase 4: undo the scaling, record the outcome, and store the factor or NaN.
    if (__builtin_expect(is_scaled, 0)) {
        // No lane may still be reading the last columns.
        group.sync();
        unscale_cholesky(group.in_step(), tile.square(), row_shifts);
    }
    Code outcome = group.outcome(input_taint != 0, !is_definite, Code::NotPositiveDefinite, 0);
    if (group.leads()) report(arguments.outcomes, group.matrix, outcome);
    tile.store(arguments.l, outcome);
}
