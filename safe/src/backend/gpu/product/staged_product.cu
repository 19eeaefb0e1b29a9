// Products with a small result and long sums, by the split-K method: C = alpha op(A) op(B) + beta C.
//
// A block takes one part of the terms of one product. It passes them through shared memory a stage at a time,
// so each element is read from global memory once, however the operands are stored. The block's threads form
// teams, which take a stage's terms in turn. A team covers the whole result, and each of its threads has SIDE
// × SIDE elements, whose rows and columns are spread evenly over that result.
//
// A "line" is a row of op(A) or a column of op(B), and a "term" is a position along a line.
//
//   THREADS   The threads of a block, which are at least one team.
//   SIDE      The rows and the columns of C for one thread.
//   PASSES    The most elements of each operand that a thread brings in for one stage.
//   PADDING   The most elements that padding adds to one operand's stage.
//   RESIDENT  The blocks that a multiprocessor must have registers for.
//
// `StagedArguments` and `StagedOperand` are defined in staged.rs.
#include "arguments.cuh"

constexpr int STAGE_ELEMENTS = THREADS * PASSES + PADDING;

// One operand on its way through shared memory, where it keeps the order in which it is stored.
//
// If each line is a column, a stage is a short piece of every column, and a pass of the block copies some
// whole pieces. Otherwise a stage is one run of memory, and a pass copies the next THREADS elements of it.
class Stream {
    const StagedOperand& operand;
    // This thread's first element of the next stage, and that element's position in shared memory.
    const Scalar* source;
    Scalar* target;
    // How far both move on with each pass.
    u64 source_step;
    u32 target_step;
    // The thread's row in each piece, and the number of passes in which it copies if the piece has that row.
    u32 row;
    int passes_over_pieces;

    Scalar held[PASSES];
    int held_count;

public:
    INLINE Stream(const StagedArguments& arguments, const StagedOperand& operand, Scalar* stage, u64 matrix,
                  u64 first_term)
        : operand(operand) {
        bool has_pieces = operand.are_lines_columns;
        u32 height = has_pieces ? arguments.terms_in_stage : THREADS;
        u32 cols_in_pass = THREADS / height;
        u32 col = threadIdx.x / height;
        row = threadIdx.x % height;
        passes_over_pieces = (operand.lines + cols_in_pass - 1 - col) / cols_in_pass;
        source = operand.elements + matrix * operand.matrix_stride + first_term * operand.term_stride;
        source += col * arguments.depth + row;
        target = stage + col * operand.pitch + row;
        source_step = has_pieces ? cols_in_pass * arguments.depth : THREADS;
        target_step = has_pieces ? cols_in_pass * operand.pitch : THREADS;
    }

    // Starts reading the next `terms` terms into registers.
    INLINE void fetch(u32 terms) {
        u32 height = terms * operand.term_stride;
        int passes_over_run = (height + THREADS - 1 - row) / THREADS;
        held_count = operand.are_lines_columns && row < height ? passes_over_pieces : passes_over_run;
        const Scalar* element = source;
        UNROLL for (int pass = 0; pass < PASSES; pass++) {
            if (pass < held_count) held[pass] = *element;
            element += source_step;
        }
        source += height;
    }

    INLINE void keep() const {
        UNROLL for (int pass = 0; pass < PASSES; pass++) {
            Scalar value = operand.conjugates ? conjugated(held[pass]) : held[pass];
            if (pass < held_count) target[pass * target_step] = value;
        }
    }
};

// The SIDE lines of one operand that a thread needs. A line past the edge repeats the last.
struct ThreadLines {
    const Scalar* starts[SIDE];
    u32 term_stride;

    INLINE ThreadLines(const StagedOperand& operand, const Scalar* stage, u32 tile)
        : term_stride(operand.term_stride) {
        UNROLL for (int i = 0; i < SIDE; i++) {
            starts[i] = stage + min(tile + i * operand.tiles, operand.lines - 1) * operand.pitch;
        }
    }

    INLINE void read(Scalar (&values)[SIDE], u32 term) const {
        UNROLL for (int i = 0; i < SIDE; i++) { values[i] = starts[i][term * term_stride]; }
    }
};

KERNEL void __launch_bounds__(THREADS, RESIDENT) product(StagedArguments arguments) {
    __shared__ union {
        Scalar stages[2][STAGE_ELEMENTS];
        Scalar sums_of_teams[THREADS * SIDE * SIDE];
    } shared;

    // Phase 1: find the block's terms, and this thread's team and lines.
    u64 matrix = blockIdx.x / arguments.parts;
    u32 part = blockIdx.x % arguments.parts;
    u64 first_term = u64(part) * arguments.terms_in_part;
    u32 unread = min(arguments.depth - first_term, u64(arguments.terms_in_part));
    Stream left(arguments, arguments.left, shared.stages[0], matrix, first_term);
    Stream right(arguments, arguments.right, shared.stages[1], matrix, first_term);

    u32 team_size = arguments.left.tiles * arguments.right.tiles;
    u32 teams = THREADS / team_size;
    u32 team = threadIdx.x / team_size;
    u32 tile_down = threadIdx.x % arguments.left.tiles;
    u32 tile_across = threadIdx.x % team_size / arguments.left.tiles;
    ThreadLines rows_of_a(arguments.left, shared.stages[0], tile_down);
    ThreadLines cols_of_b(arguments.right, shared.stages[1], tile_across);

    // Phase 2: add up the team's terms. Each stage is read from global memory while the one before is added.
    Scalar sums[SIDE][SIDE] = {};
    u32 staged = 0;
    NO_UNROLL while (true) {
        u32 arriving = min(unread, arguments.terms_in_stage);
        left.fetch(arriving);
        right.fetch(arriving);
        unread -= arriving;

        UNROLL_BY(2) for (u32 term = team; term < staged && team < teams; term += teams) {
            Scalar from_a[SIDE];
            Scalar from_b[SIDE];
            rows_of_a.read(from_a, term);
            cols_of_b.read(from_b, term);
            UNROLL for (int i = 0; i < SIDE; i++) {
                UNROLL for (int j = 0; j < SIDE; j++) {
                    sums[i][j] = plus_product(sums[i][j], from_a[i], from_b[j]);
                }
            }
        }
        // No thread may still be reading the stage when the next one, or the sums, take its memory.
        __syncthreads();
        if (arriving == 0) break;

        left.keep();
        right.keep();
        staged = arriving;
        // Each thread reads elements that others have brought in.
        __syncthreads();
    }

    // Phase 3: lay out each team's sums as a matrix like C.
    u32 rows = arguments.left.lines;
    u32 cols = arguments.right.lines;
    u32 size = rows * cols;
    UNROLL for (int i = 0; i < SIDE; i++) {
        UNROLL for (int j = 0; j < SIDE; j++) {
            u32 row = tile_down + i * arguments.left.tiles;
            u32 col = tile_across + j * arguments.right.tiles;
            if (team < teams && row < rows && col < cols)
                shared.sums_of_teams[team * size + col * rows + row] = sums[i][j];
        }
    }
    // Each thread adds up sums from all teams.
    __syncthreads();

    // Phase 4: add them up, and scale and store the totals. With a beta of zero, the old values are not read.
    Scalar alpha = arguments.alpha.value;
    Scalar beta = arguments.beta.value;
    Scalar* c = arguments.c + (part * arguments.batch + matrix) * size;
    NO_UNROLL for (u32 at = threadIdx.x; at < size; at += THREADS) {
        Scalar total = scalar(0);
        NO_UNROLL for (u32 each = 0; each < teams; each++) {
            total = total + shared.sums_of_teams[each * size + at];
        }
        if (!equals(alpha, 1)) total = alpha * total;
        c[at] = equals(beta, 0) ? total : plus_product(total, beta, c[at]);
    }
}
