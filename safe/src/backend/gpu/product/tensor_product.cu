// Large batches of real products, on the double-precision tensor cores:
// C = alpha op(A) op(B) + beta C. Single precision uses them too, since they outrun the FP32 units.
//
// C is cut into tiles, and a block takes tiles in turn. Each of its warps keeps WARP_ROWS × WARP_COLS sums of
// a tile in registers. The operands arrive DEPTH terms at a time, by asynchronous copies into a ring of
// STAGES buffers in shared memory. The ring runs on from one tile to the next, so the pipeline never drains.
// If there is only one stage, it holds all terms, and a block takes only one tile.
//
// A "line" is a row of op(A) or a column of op(B), and a "term" is a position along a line.
//
//   M, N, K                   The rows and columns of C, and the terms of each sum.
//   MATRIX_ROWS               M, unless each op(A) and C is a stack of matrices of this many rows.
//   OP_A, OP_B                How each operand is read: Op::Plain or Op::Transposed.
//   WARP_ROWS, WARP_COLS      The sums for one warp: multiples of 16 and of 8.
//   WARPS_DOWN, WARPS_ACROSS  The warps of a block, which together cover a tile.
//   DEPTH                     The terms in one stage, a multiple of 8.
//   STAGES                    The stages of the ring.
//   VECTOR                    The elements of one copy. It divides the operands' alignment and heights.
//   RUN                       The neighbouring rows of C that a lane stores with one instruction.
//   PITCH_A, PITCH_B          Each operand's leading dimension in shared memory.
//   RESIDENT                  The blocks that a multiprocessor must have registers for.
//
// `TensorArguments` is defined in tensor.rs.
#include "arguments.cuh"
#include "tensor_core.cuh"

constexpr int THREADS = 32 * WARPS_DOWN * WARPS_ACROSS;
constexpr int TILE_ROWS = WARP_ROWS * WARPS_DOWN;
constexpr int TILE_COLS = WARP_COLS * WARPS_ACROSS;
constexpr int TILES_DOWN = (M + TILE_ROWS - 1) / TILE_ROWS;
constexpr int TILES_ACROSS = (N + TILE_COLS - 1) / TILE_COLS;
// The stages that one tile's terms fill.
constexpr int STEPS = (K + DEPTH - 1) / DEPTH;

static_assert(!COMPLEX, "the elements must be real");
static_assert(STAGES > 1 || STEPS == 1, "a single stage must hold all terms");
static_assert(WARP_ROWS % 16 == 0 && WARP_COLS % 8 == 0 && DEPTH % 8 == 0, "an instruction is 16 × 8 × 8");
static_assert(WARP_ROWS % (8 * RUN) == 0, "a lane's rows must be whole runs");

// Neighbouring elements that one instruction reads or writes.
template <int COUNT> struct alignas(COUNT * sizeof(Scalar)) Run {
    Scalar values[COUNT];
};

// Where an element lies in a stack of matrices of PART_ROWS × COLS, which are stored one after another.
template <int PART_ROWS, int COLS> INLINE u32 position_in_stack(u32 row, u32 col) {
    return (row / PART_ROWS * COLS + col) * PART_ROWS + row % PART_ROWS;
}

// HEIGHT × WIDTH elements of a stored ROWS × COLS matrix, with zeros beyond that matrix's edges. The matrix
// may be a stack of smaller ones.
template <int ROWS, int COLS, int HEIGHT, int WIDTH, int PITCH, int PART_ROWS = ROWS> struct Patch {
    alignas(16) Scalar values[WIDTH][PITCH];

    // Starts the copies for the patch whose corner is at (top, left). All threads of the block call this.
    INLINE void fetch(const Scalar* matrix, u32 top, u32 left) {
        // This many threads go down a column, and the block covers this many columns at a time.
        constexpr int DOWN = HEIGHT / VECTOR < THREADS ? HEIGHT / VECTOR : THREADS;
        constexpr int ACROSS = THREADS / DOWN;
        u32 first_row = threadIdx.x % DOWN * VECTOR;
        u32 first_col = threadIdx.x / DOWN;
        if (THREADS % DOWN != 0 && first_col >= ACROSS) return;
        const Scalar* first = matrix + (left + first_col) * ROWS + top + first_row;
        UNROLL for (int across = 0; across < WIDTH; across += ACROSS) {
            UNROLL for (int down = 0; down < HEIGHT; down += DOWN * VECTOR) {
                u32 row = first_row + down;
                u32 col = first_col + across;
                // In each test, the first half is known when compiling, and usually removes the second.
                if (down + DOWN * VECTOR > HEIGHT && row >= HEIGHT) continue;
                if (across + ACROSS > WIDTH && col >= WIDTH) continue;
                bool is_inside =
                    (ROWS % HEIGHT == 0 || top + row < ROWS) && (COLS % WIDTH == 0 || left + col < COLS);
                const Scalar* source =
                    PART_ROWS == ROWS ? first + across * ROWS + down
                                      : matrix + position_in_stack<PART_ROWS, COLS>(top + row, left + col);
                start_copy<VECTOR * sizeof(Scalar)>(&values[col][row], source, is_inside);
            }
        }
    }

    template <int COUNT> INLINE Run<COUNT> read(u32 row, u32 col) const {
        return *reinterpret_cast<const Run<COUNT>*>(&values[col][row]);
    }
};

// DEPTH terms of a tile's TILE_LINES lines, for an operand with LINES lines in all. This form is for an
// operand that stores each line as a column.
//
// The instruction wants the terms t and t + 4 from a lane. A sum may take any order, so the lane gives it the
// neighbours 2t and 2t + 1 of both operands instead, which can be read together.
template <int LINES, int TILE_LINES, int PITCH, int PART_LINES, bool LINES_ARE_COLUMNS>
struct Slice : Patch<K, LINES, DEPTH, TILE_LINES, PITCH> {
    INLINE void fetch_from(const Scalar* matrix, u32 line, u32 term) { this->fetch(matrix, term, line); }

    // Reads the terms `term` and `term + 1` of COUNT neighbouring lines.
    template <int COUNT> INLINE void read_lines(double (*terms)[2], u32 line, u32 term) const {
        UNROLL for (int i = 0; i < COUNT; i++) {
            Run<2> pair = this->template read<2>(term, line + i);
            UNROLL for (int j = 0; j < 2; j++) { terms[i][j] = pair.values[j]; }
        }
    }
};

// The same, for an operand that stores each line as a row.
template <int LINES, int TILE_LINES, int PITCH, int PART_LINES>
struct Slice<LINES, TILE_LINES, PITCH, PART_LINES, false>
    : Patch<LINES, K, TILE_LINES, DEPTH, PITCH, PART_LINES> {
    INLINE void fetch_from(const Scalar* matrix, u32 line, u32 term) { this->fetch(matrix, line, term); }

    template <int COUNT> INLINE void read_lines(double (*terms)[2], u32 line, u32 term) const {
        UNROLL for (int j = 0; j < 2; j++) {
            Run<COUNT> run = this->template read<COUNT>(line, term + j);
            UNROLL for (int i = 0; i < COUNT; i++) { terms[i][j] = run.values[i]; }
        }
    }
};

// One buffer of the ring.
struct PipelineStage {
    Slice<M, TILE_ROWS, PITCH_A, MATRIX_ROWS, OP_A != Op::Plain> left;
    Slice<N, TILE_COLS, PITCH_B, N, OP_B == Op::Plain> right;
};

// A position in a block's work. The copies have one cursor, and the sums have another that follows it.
struct Cursor {
    // The tiles of the whole batch are numbered in turn, and a block takes every gridDim.x-th.
    u32 tile = blockIdx.x;
    // Which DEPTH terms of that tile, and which buffer of the ring holds them.
    u32 step = 0;
    u32 stage = 0;

    INLINE u64 matrix() const { return tile / (TILES_DOWN * TILES_ACROSS); }
    INLINE u32 top() const { return tile % TILES_DOWN * TILE_ROWS; }
    INLINE u32 left() const { return tile / TILES_DOWN % TILES_ACROSS * TILE_COLS; }

    INLINE void advance() {
        stage = stage + 1 == STAGES ? 0 : stage + 1;
        step++;
        if (step == STEPS) {
            step = 0;
            tile += gridDim.x;
        }
    }
};

// A lane's share of its warp's sums. Lane 4g + t has the columns 2t and 2t + 1 of every eight, and the g-th
// run of RUN rows of every eight runs.
struct Sums {
    // Indexed by the lane's row, by the group of eight columns, and by the column of the pair.
    double values[WARP_ROWS / 8][WARP_COLS / 8][2] = {};

    // The tile's row for the lane's row `i`, which must start a run.
    static INLINE u32 row(int i) {
        u32 top_of_warp = threadIdx.x / 32 % WARPS_DOWN * WARP_ROWS;
        return top_of_warp + threadIdx.x % 32 / 4 * RUN + 8 * i;
    }

    // The tile's column at which the warp's `j`-th group of eight starts.
    static INLINE u32 col(int j) { return threadIdx.x / 32 / WARPS_DOWN * WARP_COLS + 8 * j; }

    // The lane's first of eight columns, and likewise of eight terms.
    static INLINE u32 pair() { return threadIdx.x % 4 * 2; }

    // A lane's share of both operands for the eight terms from `first` on.
    struct Terms {
        double a[WARP_ROWS / 8][2];
        double b[WARP_COLS / 8][2];

        INLINE Terms(const PipelineStage& stage, int first) {
            UNROLL for (int j = 0; j < WARP_COLS / 8; j++) {
                stage.right.read_lines<1>(b + j, col(j) + threadIdx.x % 32 / 4, first + pair());
            }
            UNROLL for (int i = 0; i < WARP_ROWS / 8; i += RUN) {
                stage.left.read_lines<RUN>(a + i, row(i), first + pair());
            }
        }
    };

    INLINE void add(const Terms& terms) {
        UNROLL for (int i = 0; i < WARP_ROWS / 8; i += 2) {
            UNROLL for (int j = 0; j < WARP_COLS / 8; j++) {
                add_warp_product(values[i][j], values[i + 1][j], terms.a + i, terms.b[j]);
            }
        }
    }

    // A lane's runs of C in the tile whose corner is at (top, left), by its row `i` and its column `j`.
    struct Results {
        Scalar* matrix;
        u32 top;
        u32 left;

        // How far the column `j` is from the lane's first.
        static INLINE int across(int j) { return j / 2 * 8 + j % 2; }

        INLINE bool has(int i, int j) const {
            bool has_row = M % TILE_ROWS == 0 || top + row(i) < M;
            return has_row && (N % TILE_COLS == 0 || left + col(0) + pair() + across(j) < N);
        }

        INLINE Run<RUN>& operator()(int i, int j) const {
            Scalar* first = matrix + (left + col(0) + pair()) * M + top + row(0);
            u32 in_stack =
                position_in_stack<MATRIX_ROWS, N>(top + row(i), left + col(0) + pair() + across(j));
            return *reinterpret_cast<Run<RUN>*>(MATRIX_ROWS == M ? first + across(j) * M + 8 * i
                                                                 : matrix + in_stack);
        }
    };

    // Scales the sums and adds beta C. It stores nothing, so that the reads of C can be in flight together.
    INLINE void scale_and_add_old(Results results, double alpha, double beta) {
        UNROLL for (int j = 0; j < WARP_COLS / 4; j++) {
            UNROLL for (int i = 0; i < WARP_ROWS / 8; i += RUN) {
                Run<RUN> old = {};
                if (results.has(i, j) && beta != 0) old = results(i, j);
                UNROLL for (int next = 0; next < RUN; next++) {
                    double& sum = values[i + next][j / 2][j % 2];
                    sum = fma(alpha, sum, beta * old.values[next]);
                }
            }
        }
    }

    INLINE void store(Results results) const {
        UNROLL for (int j = 0; j < WARP_COLS / 4; j++) {
            UNROLL for (int i = 0; i < WARP_ROWS / 8; i += RUN) {
                Run<RUN> run;
                UNROLL for (int next = 0; next < RUN; next++) {
                    run.values[next] = values[i + next][j / 2][j % 2];
                }
                if (results.has(i, j)) results(i, j) = run;
            }
        }
    }
};

KERNEL void __launch_bounds__(THREADS, RESIDENT) product(TensorArguments arguments) {
    extern __shared__ PipelineStage ring[];
    Cursor copying;
    Cursor summing;
    // Past the last tile this commits an empty group, so that the count of groups in flight stays the same.
    auto fetch_next_stage = [&] {
        if (copying.tile < arguments.tiles) {
            PipelineStage& stage = ring[copying.stage];
            stage.left.fetch_from(arguments.a + copying.matrix() * arguments.a_stride, copying.top(),
                                  copying.step * DEPTH);
            stage.right.fetch_from(arguments.b + copying.matrix() * arguments.b_stride, copying.left(),
                                   copying.step * DEPTH);
            copying.advance();
        }
        end_copy_group();
    };

    // Phase 1: fill the ring, and wait for its first stage.
    NO_UNROLL for (int stage = 0; stage < STAGES; stage++) { fetch_next_stage(); }
    await_copy_groups<STAGES - 1>();
    // Each warp reads what all threads have copied.
    __syncthreads();

    // Terms are read one iteration before they are added, so that the tensor cores have work across each
    // barrier.
    Sums::Terms terms(ring[0], 0);
    while (summing.tile < arguments.tiles) {
        // Phase 2: add up one tile, stage by stage, and refill each stage once it has been read.
        Sums sums;
        Cursor start = summing;
        auto add_and_read = [&](int first) {
            Sums::Terms next(ring[summing.stage], first);
            sums.add(terms);
            terms = next;
        };
        NO_UNROLL for (int step = 0; step < STEPS; step++) {
            UNROLL for (int first = 8; first < DEPTH; first += 8) { add_and_read(first); }
            summing.advance();
#if STAGES == 1
            sums.add(terms);
#else
            await_copy_groups<STAGES - 2>();
            // All threads' copies for the next stage have arrived, and no warp still reads the last stage.
            __syncthreads();
            add_and_read(0);
            fetch_next_stage();
#endif
        }

        // Phase 3: store the tile, while the copies for the next one are under way.
        Scalar alpha = arguments.alpha.value;
        Scalar beta = arguments.beta.value;
        Sums::Results results = {arguments.c + start.matrix() * (M * N), start.top(), start.left()};
        if (alpha != 1 || beta != 0) sums.scale_and_add_old(results, alpha, beta);
        sums.store(results);
        if (STAGES == 1) return;
    }
}
