// Solves from LU factors, a Cholesky factor or a triangular matrix, by forward and back substitution.
//
// A group of threads (see tile.cuh) takes one system, whose factors stay in its tile. A lane holds its rows
// of one right-hand side in registers.
//
//   FORM                   What the matrices are.
//   UPLO                   The triangle of each matrix that is read.
//   OP                     How a triangular matrix is read.
//   N                      The order of the matrices, or the largest order of a size class.
//   IS_EXACT               Whether the four parameters above apply. Otherwise they come from the arguments.
//   LANES, WARPS, THREADS  The group of threads for a system, and the block; see tile.cuh.
//   PITCH, STRIDE          The elements between a tile's columns, and between tiles.
//
// `SubstituteArguments` is defined in in_tile.rs.
#include "arguments.cuh"
#include "pivots.cuh"
#include "substitution.cuh"
#include "wide_substitution.cuh"

struct NoExtra {};

typedef Tile<N, N, PITCH, STRIDE, NoExtra, IS_EXACT> FactorTile;
constexpr int ROWS = FactorTile::ROWS_PER_LANE;

KERNEL void __launch_bounds__(THREADS) substitute(SubstituteArguments arguments) {
    ThreadGroup group(arguments.batch);
    FactorTile tile(group, arguments.n, arguments.n);
    TileSystem<FactorTile> system = {tile, arguments.systems};
    FactorBatch factors = arguments.factors;
    const int n = tile.rows();
    const Form form = IS_EXACT ? FORM : factors.form;
    const Uplo uplo = IS_EXACT ? UPLO : factors.uplo;
    const Op op = IS_EXACT ? OP : factors.op;
    u64 factor = factors.is_shared || !group.exists ? 0 : group.matrix;
    const int* pivots = factors.pivots + factor * n;

    // Phase 1: load the factors, and trace the swaps. A triangular matrix comes from the caller, so it is
    // checked here, whereas factors have a code already.
    tile.load(factors.a, uplo, factors.is_shared);
    int rows[ROWS];
    int origins[ROWS];
    Real input_taint = 0;
    bool has_zero_pivot = false;
    bool has_extreme_pivot = false;
    UNROLL for (int r = 0; r < ROWS; r++) {
        rows[r] = tile.row_or_last(r);
        origins[r] = form == Form::Lu ? origin_of(rows[r], pivots, 0, n) : rows[r];
        has_extreme_pivot |= has_diagonal(uplo) && is_extreme(tile(rows[r], rows[r]));
        if (form != Form::Triangular) continue;
        has_zero_pivot |= has_diagonal(uplo) && equals(tile(rows[r], rows[r]), 0);
        for (int col = group.warp; col < n; col += WARPS) {
            input_taint = tainted(input_taint, tile(rows[r], col));
        }
    }

    // Phase 2: solve for each right-hand side.
    Shifts shifts = Shifts::of(factors.shifts, factor, n);
    bool is_scaled = factors.has_shifts && shifts.flag();
    bool is_lower = has_below(uplo) == (op == Op::Plain);
    Diagonal diagonal = has_diagonal(uplo) ? Diagonal::Stored : Diagonal::Unit;
    Real taint = system.solve_each(origins, shifts, is_scaled, [&](Scalar(&x)[ROWS], u32) {
        if (is_lower || form != Form::Triangular) {
            solve_triangle<Direction::Forward>(tile, op, form == Form::Lu ? Diagonal::Unit : diagonal, x,
                                               rows);
        }
        if (!is_lower || form != Form::Triangular) {
            solve_triangle<Direction::Backward>(tile, form == Form::Cholesky ? Op::Adjoint : op, diagonal, x,
                                                rows);
        }
    });

    // Phase 3: solve again with unbounded exponents if a step may have left the range. Scaled factors are in
    // range already. A failed factor is NaN, which ends this attempt at once.
    bool is_doubtful = Lanes::in_step(LANES).any(has_extreme_pivot || taint != 0);
    if (__builtin_expect(is_doubtful && !is_scaled && group.exists, 0)) {
        Factors in_tile = {tile.elements, PITCH, n, form, uplo, op, pivots};
        taint = 0;
        NO_UNROLL for (u32 col = group.warp; col < arguments.systems.cols; col += WARPS) {
            RhsColumn rhs = {arguments.systems.is_identity, system.rhs(col), int(col)};
            if (!solve_wide(Lanes(LANES), in_tile, system.solution(col), rhs)) taint = real_nan();
        }
    }

    // Phase 4: record the outcome. A factor's own failure comes first.
    Code outcome = group.outcome(input_taint != 0, has_zero_pivot, Code::Singular, taint);
    if (form != Form::Triangular && factors.codes && factors.codes[factor] != Code::Ok)
        outcome = factors.codes[factor];
    if (group.leads()) report(arguments.outcomes, group.matrix, outcome);
    if (outcome != Code::Ok) system.fill_with_nan();
}
