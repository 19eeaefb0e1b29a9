// Products of middling real matrices: C (M × N) = alpha op(A) op(B) + beta C, with sums of K terms.
// Both precisions sum on the double-precision tensor cores, which outrun the single-precision units.
// A block takes tiles of C in turn, and each warp keeps WARP_ROWS × WARP_COLS of a tile in registers.
// The operands pass through a ring of STAGES slices in shared memory, DEPTH terms each, which runs on across tiles.
// With one stage, that holds all terms, and a block takes only one tile.
#include "status.cuh"
#include "tensor_core.cuh"

constexpr int THREADS = 32 * WARPS_DOWN * WARPS_ACROSS, TILE_ROWS = WARP_ROWS * WARPS_DOWN, TILE_COLS = WARP_COLS * WARPS_ACROSS;
constexpr int DOWN = (M + TILE_ROWS - 1) / TILE_ROWS, ACROSS = (N + TILE_COLS - 1) / TILE_COLS, STEPS = (K + DEPTH - 1) / DEPTH;
static_assert(!COMPLEX && (STAGES > 1 || STEPS == 1) && WARP_ROWS % 16 == 0 && WARP_ROWS % (8 * RUN) == 0 && WARP_COLS % 8 == 0 && DEPTH % 8 == 0, "bad shape");

template <int COUNT> struct alignas(COUNT * sizeof(Scalar)) Run {
    Scalar values[COUNT];
};

// HEIGHT × WIDTH elements of a stored ROWS × COLS matrix, with zeros beyond its edges.
template <int ROWS, int COLS, int HEIGHT, int WIDTH, int PITCH> struct Patch {
    alignas(16) Scalar values[WIDTH][PITCH];

    // VECTOR elements at a time, which divides ROWS and the matrix's address.
    INLINE void fetch(const Scalar* matrix, u32 top, u32 left) {
        constexpr int LANES = HEIGHT / VECTOR < THREADS ? HEIGHT / VECTOR : THREADS, TOGETHER = THREADS / LANES;
        u32 first_row = threadIdx.x % LANES * VECTOR, first_col = threadIdx.x / LANES;
        if (THREADS % LANES != 0 && first_col >= TOGETHER) return;
        const Scalar* first = matrix + (left + first_col) * ROWS + top + first_row;
        UNROLL for (int across = 0; across < WIDTH; across += TOGETHER) {
            UNROLL for (int down = 0; down < HEIGHT; down += LANES * VECTOR) {
                u32 row = first_row + down, col = first_col + across;
                if ((down + LANES * VECTOR > HEIGHT && row >= HEIGHT) || (across + TOGETHER > WIDTH && col >= WIDTH)) continue;
                bool is_inside = (ROWS % HEIGHT == 0 || top + row < ROWS) && (COLS % WIDTH == 0 || left + col < COLS);
                start_copy<VECTOR * sizeof(Scalar)>(&values[col][row], first + across * ROWS + down, is_inside);
            }
        }
    }

    template <int COUNT> INLINE Run<COUNT> read(u32 row, u32 col) const { return *reinterpret_cast<const Run<COUNT>*>(&values[col][row]); }
};

// DEPTH terms of PART lines, where an operand has LINES lines: the rows of op(A), or the columns of op(B).
// A lane reads the terms 2t and 2t + 1 for the instruction's t and t + 4, since a sum may take any order.
template <int LINES, int PART, int PITCH, bool LINES_ARE_COLUMNS> struct Slice : Patch<K, LINES, DEPTH, PART, PITCH> {
    INLINE void fetch_from(const Scalar* matrix, u32 line, u32 term) { this->fetch(matrix, term, line); }

    template <int COUNT> INLINE void read_lines(double (*terms)[2], u32 line, u32 term) const {
        UNROLL for (int i = 0; i < COUNT; i++) {
            Run<2> pair = this->template read<2>(term, line + i);
            UNROLL for (int j = 0; j < 2; j++) terms[i][j] = pair.values[j];
        }
    }
};

template <int LINES, int PART, int PITCH> struct Slice<LINES, PART, PITCH, false> : Patch<LINES, K, PART, DEPTH, PITCH> {
    INLINE void fetch_from(const Scalar* matrix, u32 line, u32 term) { this->fetch(matrix, line, term); }

    template <int COUNT> INLINE void read_lines(double (*terms)[2], u32 line, u32 term) const {
        UNROLL for (int j = 0; j < 2; j++) {
            Run<COUNT> run = this->template read<COUNT>(line, term + j);
            UNROLL for (int i = 0; i < COUNT; i++) terms[i][j] = run.values[i];
        }
    }
};

struct Stage {
    Slice<M, TILE_ROWS, PITCH_A, OP_A != PLAIN> left;
    Slice<N, TILE_COLS, PITCH_B, OP_B == PLAIN> right;
};

// Where a block is in its work.
struct Cursor {
    u32 tile = blockIdx.x, step = 0, stage = 0;

    INLINE u64 matrix() const { return tile / (DOWN * ACROSS); }
    INLINE u32 top() const { return tile % DOWN * TILE_ROWS; }
    INLINE u32 left() const { return tile / DOWN % ACROSS * TILE_COLS; }

    INLINE void advance() {
        stage = stage + 1 == STAGES ? 0 : stage + 1;
        if (++step == STEPS) step = 0, tile += gridDim.x;
    }
};

// A lane's rows come in runs of RUN neighbours, which it reads and writes at once.
struct Sums {
    double values[WARP_ROWS / 8][WARP_COLS / 8][2] = {};

    static INLINE u32 row(int i) { return threadIdx.x / 32 % WARPS_DOWN * WARP_ROWS + threadIdx.x % 32 / 4 * RUN + 8 * i; }
    static INLINE u32 col(int j) { return threadIdx.x / 32 / WARPS_DOWN * WARP_COLS + 8 * j; }
    static INLINE u32 pair() { return threadIdx.x % 4 * 2; }

    // A lane's share of eight terms.
    struct Terms {
        double a[WARP_ROWS / 8][2], b[WARP_COLS / 8][2];

        INLINE Terms(const Stage& stage, int first) {
            UNROLL for (int j = 0; j < WARP_COLS / 8; j++) stage.right.read_lines<1>(b + j, col(j) + threadIdx.x % 32 / 4, first + pair());
            UNROLL for (int i = 0; i < WARP_ROWS / 8; i += RUN) stage.left.read_lines<RUN>(a + i, row(i), first + pair());
        }
    };

    INLINE void add(const Terms& terms) {
        UNROLL for (int i = 0; i < WARP_ROWS / 8; i += 2) {
            UNROLL for (int j = 0; j < WARP_COLS / 8; j++) add_warp_product(values[i][j], values[i + 1][j], terms.a + i, terms.b[j]);
        }
    }

    template <bool SCALES> INLINE void store(Scalar* matrix, u32 top, u32 left, double alpha, double beta) const {
        Scalar* first = matrix + (left + col(0) + pair()) * M + top + row(0);
        UNROLL for (int j = 0; j < WARP_COLS / 4; j++) {
            UNROLL for (int i = 0; i < WARP_ROWS / 8; i += RUN) {
                int across = j / 2 * 8 + j % 2;
                if ((M % TILE_ROWS != 0 && top + row(i) >= M) || (N % TILE_COLS != 0 && left + col(0) + pair() + across >= N)) continue;
                Run<RUN>& target = *reinterpret_cast<Run<RUN>*>(first + across * M + 8 * i);
                Run<RUN> run = {};
                if (SCALES && beta != 0) run = target;
                UNROLL for (int next = 0; next < RUN; next++) {
                    double sum = values[i + next][j / 2][j % 2];
                    run.values[next] = SCALES ? fma(alpha, sum, beta * run.values[next]) : sum;
                }
                target = run;
            }
        }
    }
};

// An operand that is one matrix for the whole batch has a stride of 0.
KERNEL void __launch_bounds__(THREADS, RESIDENT)
    product(Scalar* c, const Scalar* a, const Scalar* b, u32 stride_a, u32 stride_b, u32 tiles, Scalar alpha, Scalar beta) {
    extern __shared__ Stage ring[];
    Cursor ahead, now;
    auto fetch_next = [&] {
        if (ahead.tile < tiles) {
            ring[ahead.stage].left.fetch_from(a + ahead.matrix() * stride_a, ahead.top(), ahead.step * DEPTH);
            ring[ahead.stage].right.fetch_from(b + ahead.matrix() * stride_b, ahead.left(), ahead.step * DEPTH);
            ahead.advance();
        }
        end_copy_group();
    };
    NO_UNROLL for (int stage = 0; stage < STAGES; stage++) fetch_next();
    await_copy_groups<STAGES - 1>();
    __syncthreads();

    // Terms are read one turn before they are added, so the tensor cores have work across the barrier.
    Sums::Terms terms(ring[0], 0);
    while (now.tile < tiles) {
        Sums sums;
        Cursor start = now;
        auto add_and_read = [&](int first) {
            Sums::Terms next(ring[now.stage], first);
            sums.add(terms);
            terms = next;
        };
        NO_UNROLL for (int step = 0; step < STEPS; step++) {
            UNROLL for (int first = 8; first < DEPTH; first += 8) add_and_read(first);
            now.advance();
#if STAGES == 1
            sums.add(terms);
#else
            await_copy_groups<STAGES - 2>();
            // The next stage has arrived for all threads, and none still reads the last.
            __syncthreads();
            add_and_read(0);
            fetch_next();
#endif
        }
        Scalar* matrix = c + start.matrix() * (M * N);
        if (alpha == 1 && beta == 0) sums.store<false>(matrix, start.top(), start.left(), alpha, beta);
        else sums.store<true>(matrix, start.top(), start.left(), alpha, beta);
        if (STAGES == 1) return;
    }
}
