// The rank of a very wide matrix A from the small triangle of Aᴴ = Q R. Since A = Rᴴ Qᴴ, the solution of
// least norm is Q times that for Rᴴ.
//
// R is accurate for A as a whole, but the rank is defined column by column. So this serves only columns of
// like lengths, and proves the rank from both sides: each pivot is too large for all columns to be within the
// cut-off of the earlier pivots' span, and each column is within the cut-off of the span of them all.
#include "range.cuh"
#include "unproven.cuh"

class VeryWide {
    // Its problem has R for its matrix.
    PivotedSolver& solver;
    CooperativeGroup& group = solver.group;
    u64 rows = solver.rows;
    PackedColumns wide;
    Team team = group.team_for(rows, wide.count);

    // The greatest length of a column, or 0 unless all are of ordinary size and alike.
    INLINE Real common_length() {
        Offer longest = Offer::none(), shortest = Offer::none();
        NO_UNROLL for (u64 col = team.index; col < wide.count; col += team.count) {
            Real length = norm_of(team.lanes, wide[col], rows);
            longest.consider({length < SAFE_MAX ? length : SAFE_MAX, 0, 0});
            if (length > 0) shortest.consider({1 / length, 0, 0});
        }
        Real most = group.best(longest).key, inverse_least = group.best(shortest).key;
        return most > SAFE_MIN && most < SAFE_MAX && most * inverse_least <= MOST_IMBALANCE ? most : 0;
    }

    // All columns of Rᴴ get one unit, since a short one is only rounding.
    INLINE void load_adjoint(Real unit) {
        const ReducedProblem& problem = solver.problem;
        NO_UNROLL for (u64 at = group.thread; at < rows * rows; at += group.size) {
            u64 row = at / rows, col = at % rows;
            solver.a[col][row] =
                col <= row ? conjugated(problem.a[row * problem.a_pitch + col]) / unit : scalar(0);
            if (row == 0) solver.lengths[col] = unit;
        }
        solver.load_right_sides();
        group.sync();
    }

    INLINE bool proves(u64 rank, Scalar* column) {
        const ColumnThreads& lanes = team.lanes;
        Offer complaint = Offer::none();
        // In the solver's unit, the Frobenius norm of A is at most the root of its rows.
        Real least_pivot = 4 * sqrt(Real(rows)) * solver.cutoff.relative;
        NO_UNROLL for (u64 k = group.thread; k < rank; k += group.size) {
            if (!(magnitude(solver.diagonal[k]) > least_pivot)) complaint.key = 0;
        }
        NO_UNROLL for (u64 col = team.index; col < wide.count; col += team.count) {
            Real length = sqrt(sum_of_squares(lanes, wide[col], rows)), squares = 1;
            if (length == 0) continue;
            NO_UNROLL for (u64 row = lanes.lane; row < rows; row += lanes.count) column[row] =
                wide[col][row] / length;
            lanes.sync();
            NO_UNROLL for (u64 k = 0; k < rank; k++) {
                Mirror mirror(solver.a[solver.pivots[k]] + k, rows - k, magnitude(solver.diagonal[k]));
                squares = mirror.reflect(lanes, column + k);
            }
            if (!(sqrt(squares) <= solver.cutoff.relative)) complaint.key = 0;
        }
        return group.best(complaint).key < 0;
    }

public:
    INLINE VeryWide(PivotedSolver& solver, PackedColumns wide) : solver(solver), wide(wide) {}

    // Leaves nothing to solve unless the rank is proven. `spare` has room for a column for each team.
    INLINE RankFinding find_rank(Scalar* spare) {
        Real length = common_length();
        if (length == 0) return {};
        load_adjoint(length * sqrt(Real(wide.count) / rows));
        u64 rank = solver.factor(solver.a, solver.right_sides.count, Pivoting::ByAngle);
        if (!proves(rank, spare + team.index * rows)) return {};
        solver.keep_rows(rank);
        return {rank, true};
    }
};

KERNEL void __launch_bounds__(THREADS, 2) pivoted(PivotedArguments arguments) {
    solve_unproven(arguments, [&](PivotedSolver& solver, u64 matrix, Scalar* spare) {
        Submatrix a(arguments.original, matrix);
        return VeryWide(solver, {a.corner, a.pitch, arguments.rows, arguments.original_cols})
            .find_rank(spare);
    });
}
