// Solves narrow banded systems in parallel, by Gaussian elimination with row pivoting in the order of nested
// dissection.
//
// Any run of rows has unknowns that appear in no other row. Eliminating those leaves its "summary": WIDTH
// equations in the WIDTH unknowns at its left end and the WIDTH at its right end. A lane summarises ROWS
// rows, and the lanes of a group then merge neighbouring summaries in a tree. The last summary gives the
// ends, and substitution goes down the tree again. A system that is longer than a group has further levels:
// one launch writes each group's summary, others solve for their ends, and a last one repeats the elimination
// and substitutes.
//
// Each right-hand side is a system of its own, beside the probes of screen.cuh. A group is part of a warp or
// a whole block.
//
//   WIDTH            At least the diagonals beside the main one. Zeros pad those above it.
//   ROWS             The rows of a lane: a power of two above WIDTH, and at most 32.
//   SIDES            The right-hand side and the probes.
//   TAKES_SUMMARIES  Whether the kernel is for the further levels. Apart, the two compile side by side.
//
// `PartsArguments` is defined in in_parts.rs.
#include "banded_staging.cuh"

#if !TAKES_SUMMARIES
// Asking for 3 or 4 resident blocks limits a thread to 168 or 128 registers. A tridiagonal system then spills
// little, and more warps hide its latency. A wider band or the widest elements need all 255.
constexpr int LEAST_BLOCKS = WIDTH > 2 || sizeof(Scalar) == 16 ? 1 : sizeof(Scalar) == 8 ? 3 : 4;

// A lane counts its unknowns from the first column of its first row. Its left end is the first WIDTH of them.
KERNEL void __launch_bounds__(32 * MOST_WARPS, LEAST_BLOCKS) solve_level(PartsArguments arguments) {
    extern __shared__ Scalar memory[];
    Tree tree = {arguments};
    StagedRows staged(tree, memory);
    staged.load();

    // Phase 1: the first rows are a summary as they are, and each further row moves its right end on by one.
    Summary summary = {};
    UNROLL for (int row = 0; row < WIDTH; row++) {
        Equation<WIDTH + 1> own = staged.equation(row);
        UNROLL for (int at = 0; at <= WIDTH; at++) summary.rows[row].at[(row + at + WIDTH) % (2 * WIDTH)] =
            own.at[at];
        UNROLL for (int side = 0; side < SIDES; side++) summary.rows[row].at[2 * WIDTH + side] =
            own.at[WIDTH + 1 + side];
    }
    // These have the right end, the unknown after it, and the left end.
    Pivots pivots(staged);
    UNROLL for (int row = WIDTH; row < ROWS; row++) {
        Equation<WIDTH + 1> own = staged.equation(row);
        // The new row comes last, and has nothing of the left end. The summary has nothing of the new
        // unknown, and its equation number HALF, which has the diagonal entry, comes first.
        Equation<2 * WIDTH + 1> rows[WIDTH + 1] = {};
        UNROLL for (int at = 0; at <= WIDTH + SIDES; at++) rows[WIDTH].at[at <= WIDTH ? at : WIDTH + at] =
            own.at[at];
        UNROLL for (int at = 0; at < WIDTH * (2 * WIDTH + SIDES); at++) {
            int from = at % WIDTH, col = at / WIDTH;
            int to = from == HALF ? 0 : from + (from < HALF);
            rows[to].at[col + (col >= WIDTH)] = summary.rows[from].at[col];
        }
        tree.elimination.eliminate(rows, 0);
        pivots.set(row, rows[0]);
        // The other equations, without the eliminated unknown, are the next summary.
        UNROLL for (int at = 0; at < WIDTH * (2 * WIDTH + SIDES); at++) {
            summary.rows[at % WIDTH].at[at / WIDTH] = rows[1 + at % WIDTH].at[1 + at / WIDTH];
        }
    }

    // Phase 2: find the ends, and substitute for the unknowns between them.
    Ends ends;
    if (!tree.find_ends(summary, ends)) return;
    Unknown unknowns[ROWS + WIDTH];
    UNROLL for (int k = 0; k < WIDTH; k++) {
        unknowns[ROWS + k] = ends.at[k];
        unknowns[k] = ends.at[WIDTH + k];
    }
    UNROLL for (int row = ROWS - 1; row >= WIDTH; row--) {
        unknowns[row] = substituted(
            pivots.of(row), 0, [&](int col) { return unknowns[col <= WIDTH ? row + col : col - WIDTH - 1]; });
    }

    // Phase 3: judge and store them.
    Real taint = 0, largest = 0;
    UNROLL for (int k = 0; k < ROWS + WIDTH; k++) {
        UNROLL for (int side = 0; side < SIDES; side++) {
            taint = tainted(taint, unknowns[k].at[side]);
            if (side > 0) largest = fmax(largest, abs1(unknowns[k].at[side]));
        }
        int row = k - arguments.below;
        if (row >= 0 && row < ROWS) staged.own(row, 0) = unknowns[k].at[0];
    }
    tree.judge(taint != 0 || largest > MOST_BANDED_PROBE);
    staged.store();
}
#else
// A lane takes a summary that an earlier launch has written, and gives it its ends.
KERNEL void __launch_bounds__(32 * MOST_WARPS, 1) solve_level(PartsArguments arguments) {
    Tree tree = {arguments};
    u64 own = u64(tree.system) * arguments.n + tree.part;
    bool exists = tree.part < arguments.n;
    Summary summary = {};
    if (exists) {
        summary = static_cast<const Summary*>(arguments.own_summaries)[own];
    } else {
        // Rows of the identity have only the unknowns that lie within their run.
        UNROLL for (int k = 0; k < WIDTH; k++) {
            summary.rows[k].at[k] = scalar(k < arguments.below);
            summary.rows[k].at[WIDTH + k] = scalar(k >= arguments.below);
        }
    }
    Ends ends;
    if (!tree.find_ends(summary, ends)) return;
    tree.judge(false);
    if (exists && tree.writes) static_cast<Ends*>(arguments.own_ends)[own] = ends;
}
#endif
