// The inverse, the LU factors or a solve of each matrix in a batch, in one launch, with partial pivoting.
//
// The inverse is Gauss-Jordan elimination. A solve is LU followed by substitution, since only that keeps
// the residual small. Both pass the screen of backend/screen.rs. A matrix that cannot be settled here is left
// as `Suspect` for careful.cu, as is one whose size is extreme.
//
//   GOAL                   What is computed.
//   N                      The order of the matrices, or the largest order of a size class.
//   IS_EXACT               Whether the order is N. Otherwise it is an argument.
//   LANES, WARPS, THREADS  The group of threads for a matrix, and the block; see tile.cuh.
//   SHARES_PIVOT_ROW       Whether the pivot row passes through shared memory. Otherwise it is shuffled.
//   PITCH, STRIDE          The elements between a tile's columns, and between tiles.
//
// `EliminateArguments` and `Goal` are defined in in_registers.rs.
#include "arguments.cuh"
#include "confirm_in_tile.cuh"
#include "early_launch.cuh"
#include "elimination.cuh"

// A zero pivot makes the matrix singular, unless an earlier pivot had overflowed.
INLINE bool is_singular(const MatrixTile& tile) {
    NO_UNROLL for (int k = 0; k < tile.rows(); k++) {
        Scalar pivot = stored_pivot(tile, k, tile.extra().pivot_rows[k]);
        if (!is_finite(pivot)) return false;
        if (equals(pivot, 0)) break;
    }
    return true;
}

// Writes the order of the rows as LAPACK's swaps. It overwrites the tile's `steps`.
INLINE void write_swaps(const MatrixTile& tile, int* pivots) {
    u8* swaps = tile.extra().steps;
    NO_UNROLL for (int k = 0; k < tile.rows(); k++) {
        // A row that an earlier step swapped out of its position went to that step's pivot's position.
        int position = tile.extra().pivot_rows[k];
        while (position < k) {
            position = swaps[position];
        }
        swaps[k] = position;
        pivots[k] = position + 1;
    }
}

INLINE void keep_shifts(Shifts kept, Shifts shifts, bool is_scaled) {
    kept.flag() = is_scaled && shifts.flag();
    NO_UNROLL for (int k = 0; k < shifts.n && is_scaled; k++) {
        kept.row(k) = shifts.row(k);
        kept.col(k) = shifts.col(k);
    }
}

// The blocks that should fit on a multiprocessor, or 0 to leave that to the compiler. For the largest solve
// within a warp, the compiler would take 242 registers for each thread where 168 are enough. In the largest
// size class, it would save registers by computing addresses again in each step.
constexpr bool IS_LARGEST_SOLVE = GOAL == Goal::Solve && N == 32 && WARPS == 1 && sizeof(Scalar) == 16;
// No card has shared memory for two of these tiles, but the compiler would spill registers to fit two blocks.
constexpr bool IS_TILE_ALONE = STRIDE * sizeof(Scalar) > 114 * 1024;
constexpr int RESIDENT_BLOCKS =
    IS_LARGEST_SOLVE ? 65536 / 168 / THREADS : (!IS_EXACT && N > 64) || IS_TILE_ALONE;

// What the steps have recorded about this lane's rows.
struct RowRecords {
    // The step of which the row is the pivot, and that pivot.
    int steps[ROWS];
    Scalar pivots[ROWS];
    // For row k, the pivot row of step k.
    int origins[ROWS];

    INLINE explicit RowRecords(const MatrixTile& tile) {
        UNROLL for (int r = 0; r < ROWS; r++) {
            int row = tile.row_or_last(r);
            steps[r] = tile.extra().steps[row];
            origins[r] = tile.extra().pivot_rows[row];
            pivots[r] = stored_pivot(tile, steps[r], row);
        }
    }
};

// Eliminates the matrix in the tile, and gives the sum of the squares of this thread's entries.
INLINE Real run_steps(Elimination& elimination) {
    Real squares = elimination.read_tile();
    // The steps overwrite the tile, which every lane must have read first.
    elimination.tile.group.sync();
    elimination.run<0>();
    // Every lane needs the order and the pivots that other lanes have recorded.
    elimination.tile.group.sync();
    return squares;
}

// For each of this lane's rows k, finds the largest entry of column k.
INLINE void measure_columns(const MatrixTile& tile, Real (&sizes)[ROWS]) {
    // Each lane starts in its own row, which spreads the reads over the banks if the pitch is even.
    int row = PITCH % 2 == 0 ? tile.row_or_last(0) : 0;
    UNROLL_BY(4) for (int step = 0; step < tile.rows(); step++) {
        UNROLL for (int r = 0; r < ROWS; r++) sizes[r] = fmax(sizes[r], abs1(tile(row, tile.row_or_last(r))));
        row = row + 1 < tile.rows() ? row + 1 : 0;
    }
}

INLINE void factor(const EliminateArguments& arguments, const MatrixTile& tile) {
    const ThreadGroup& group = tile.group;
    int n = tile.rows();

    // Phase 1: load the matrix, and equilibrate it if it has extreme entries.
    RangeCheck check = tile.load(arguments.a, Uplo::Whole);
    Shifts shifts = {tile.extra().shifts, n};
    bool has_bad_input = false;
    // All neighbours take part, and the ordinary ones get shifts of zero.
    bool is_scaled = group.any_neighbour(check.has_extreme());
    if (__builtin_expect(is_scaled, 0)) {
        has_bad_input = !equilibrate(group.in_step(), tile.square(), shifts, arguments.keeps_shifts);
    }
    Real column_sizes[ROWS] = {};
    if (group.warp == 0) measure_columns(tile, column_sizes);

    // Phase 2: eliminate in registers.
    Elimination elimination = {tile};
    run_steps(elimination);

    // Phase 3: check the pivots.
    Real taint = 0;
    Real rounding = 0;
    bool has_zero_pivot = false;
    bool has_last_grown = false;
    bool has_earlier_grown = false;
    UNROLL for (int r = 0; r < ROWS; r++) {
        int step = tile.row_or_last(r);
        Scalar pivot = stored_pivot(tile, step, tile.extra().pivot_rows[step]);
        has_zero_pivot |= equals(pivot, 0);
        taint = tainted(taint, pivot);
        rounding = fmax(rounding, rounding_of(abs1(pivot), column_sizes[r], n));
        bool is_grown = group.warp == 0 && has_grown(abs1(pivot), column_sizes[r], n);
        has_last_grown |= is_grown && step == n - 1;
        has_earlier_grown |= is_grown && step < n - 1;
    }
    if (__builtin_expect(has_zero_pivot, 0)) has_zero_pivot = is_singular(tile);
    // The next phase overwrites the pivots or the steps.
    group.sync();

    // Phase 4: undo the scaling, or keep it.
    if (arguments.keeps_shifts) {
        rounding = Lanes::in_step(LANES).greatest(rounding);
        if (group.leads()) {
            keep_shifts(Shifts::of(arguments.shifts, group.matrix, n), shifts, is_scaled);
            arguments.roundings[group.matrix] = rounding;
        }
    } else if (is_scaled) {
        tile.square().for_each(group.in_step(), [&](int row, int col) {
            int row_of_u = tile.extra().steps[row];
            if (row_of_u > col) return;
            tile(row, col) = shifted(tile(row, col), -shifts.col(col));
            taint = tainted(taint, tile(row, col));
            has_zero_pivot |= row_of_u == col && equals(tile(row, col), 0);
        });
        // Writing the swaps overwrites the steps.
        group.sync();
    }
    if (group.leads()) write_swaps(tile, arguments.pivots + group.matrix * n);

    // Phase 5: record the outcome, and store the factors or NaN.
    Code outcome = group.outcome(has_bad_input, has_zero_pivot, Code::Singular, taint);
    const Lanes lanes = Lanes::in_step(LANES);
    Code verdict = verdict_on_factors(outcome, lanes.any(has_last_grown), lanes.any(has_earlier_grown));
    if (group.leads()) {
        report(arguments.outcomes, group.matrix, outcome);
        arguments.verdicts[group.matrix] = verdict;
    }
    tile.store_permuted(arguments.out, outcome,
                        [](const Bookkeeping& extra, u32 row) { return extra.pivot_rows[row]; });
}

typedef SuspectInTile<MatrixTile, INVERTS> Suspect;

// The warp that solves for the probe and examines a suspect. The last warp has the fewest right-hand sides.
constexpr int PROBING_WARP = WARPS - 1;

// Solves for the probe, and beside it for any column `x`.
INLINE void solve_for_probe(const MatrixTile& tile, const int (&origins)[ROWS], Suspect::Column& probe,
                            Scalar* x) {
    Probe<ROWS> pushing = {};
    UNROLL for (int r = 0; r < ROWS; r++) pushing.pushes[r] = probe_entry(tile.row(r));
    solve_triangle<Direction::Forward>(tile, Op::Plain, Diagonal::Unit, x, origins, &pushing);
    UNROLL for (int r = 0; r < ROWS; r++) {
        pushing.pushes[r] = abs1(pushing.values[r]);
        pushing.values[r] = scalar(0);
    }
    solve_triangle<Direction::Backward>(tile, Op::Plain, Diagonal::Stored, x, origins, &pushing);
    UNROLL for (int r = 0; r < ROWS; r++) probe.at[r] = tile.has_row(r) ? pushing.values[r] : scalar(0);
}

// Solves for each right-hand side and for the `probe`. Gives the taint of the solutions.
INLINE Real solve_and_probe(const TileSystem<MatrixTile>& system, const int (&origins)[ROWS],
                            Suspect::Column& probe) {
    const MatrixTile& tile = system.tile;
    if (WARPS > 1 && tile.group.warp == PROBING_WARP) solve_for_probe(tile, origins, probe, nullptr);
    return system.solve_each(origins, {}, false, [&](Scalar(&x)[ROWS], u32 col) {
        if (WARPS == 1 && col == 0) return solve_for_probe(tile, origins, probe, x);
        solve_triangle<Direction::Forward>(tile, Op::Plain, Diagonal::Unit, x, origins);
        solve_triangle<Direction::Backward>(tile, Op::Plain, Diagonal::Stored, x, origins);
    });
}

INLINE void invert_or_solve(const EliminateArguments& arguments, const MatrixTile& tile) {
    const ThreadGroup& group = tile.group;
    int n = tile.rows();
    TileSystem<MatrixTile> system = {tile, arguments.systems};

    // Phase 1: load the matrix, and eliminate in registers.
    if (!INVERTS) system.prefetch();
    tile.load(arguments.a, Uplo::Whole);
    Elimination elimination = {tile};
    Real squares = run_steps(elimination);
    RowRecords records(tile);
    Suspect::Column pivot_sizes;
    Real largest_pivot = 0;
    UNROLL for (int r = 0; r < ROWS; r++) {
        pivot_sizes.at[r] = scalar(abs1(stored_pivot(tile, tile.row_or_last(r), records.origins[r])));
        largest_pivot = fmax(largest_pivot, abs1(records.pivots[r]));
    }

    // Phase 2: finish the goal, and find how large the inverse is.
    Real inverse_squares = 0;
    Real taint = 0;
    Suspect::Column probe = {};
    if constexpr (INVERTS) {
        // The inverse overwrites the pivots.
        group.sync();
        inverse_squares = elimination.write_inverse(records.steps, records.pivots);
    } else {
        taint = solve_and_probe(system, records.origins, probe);
        UNROLL for (int r = 0; r < ROWS; r++) inverse_squares = plus_square(inverse_squares, probe.at[r]);
    }

    // Phase 3: screen the result. No entry is larger than the norm, so a pivot that is far beyond that has
    // grown.
    group.add_up(squares, inverse_squares);
    Real squared_pivot = largest_pivot * largest_pivot;
    bool is_hopeless = !has_ordinary_size(squares) || !is_finite(inverse_squares) ||
                       squared_pivot > GROWTH_PER_ORDER * GROWTH_PER_ORDER * squares;
    bool is_in_doubt = is_suspect(fmax(squares, squared_pivot), inverse_squares);
    Code outcome = Code::Ok;
    if (__builtin_expect(group.any_neighbour(group.exists && (is_hopeless || is_in_doubt || taint != 0)),
                         0)) {
        // The examination reads the results of all warps.
        group.sync();
        is_hopeless = group.any(is_hopeless);
        bool has_overflow = group.any(taint != 0);
        is_in_doubt = group.any(is_in_doubt);
        outcome = is_hopeless || is_in_doubt ? Code::Suspect : has_overflow ? Code::NotFinite : Code::Ok;
        is_in_doubt &= group.exists && !is_hopeless && !has_overflow;
        if (group.warp == PROBING_WARP && __any_sync(WHOLE_WARP, is_in_doubt)) {
            Code found = Suspect::examine({arguments.a, arguments.batch, n}, is_in_doubt, pivot_sizes, probe,
                                          arguments.systems);
            outcome = is_in_doubt ? found : outcome;
        }
        if constexpr (WARPS > 1) {
            __shared__ Code examined;
            if (group.warp == PROBING_WARP && group.lane == 0) examined = outcome;
            __syncthreads();
            outcome = examined;
        }
        // An inverse in place must leave its suspects as they were. No lane may still be reading the tile.
        group.sync();
        if (INVERTS && outcome == Code::Suspect && group.exists) {
            const Scalar* original = arguments.a + group.matrix * n * n;
            tile.square().for_each(group.in_step(),
                                   [&](int row, int col) { tile(row, col) = original[col * n + row]; });
        }
    }

    // Phase 4: record the outcome, and store the result or NaN.
    if (group.leads() && outcome == Code::Suspect) arguments.outcomes.codes[group.matrix] = outcome;
    if (outcome == Code::Suspect) {
        outcome = Code::Ok;
    } else if (group.leads()) {
        report(arguments.outcomes, group.matrix, outcome);
    }
    if constexpr (INVERTS) {
        tile.store(arguments.out, outcome);
    } else if (outcome != Code::Ok) {
        system.fill_with_nan();
    }
}

KERNEL void __launch_bounds__(THREADS, RESIDENT_BLOCKS) eliminate(EliminateArguments arguments) {
    ThreadGroup group(arguments.batch);
    MatrixTile tile(group, arguments.n, arguments.n);
    if constexpr (GOAL == Goal::Lu) {
        factor(arguments, tile);
    } else {
        // Admitting the next kernel takes about 2 ns for each block, which the smallest matrices cannot
        // spare.
        if (gridDim.x <= 4096) admit_next_kernel();
        invert_or_solve(arguments, tile);
    }
}
