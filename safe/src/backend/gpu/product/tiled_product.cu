// Products of small matrices in a batch: C = alpha op(A) op(B) + beta C.
//
// A block takes MATRICES products. Their operands and results pass through shared memory, which keeps the
// accesses to global memory contiguous. A thread computes TILE_ROWS × TILE_COLS elements of one result, and
// its rows and columns are spread evenly over that result.
//
//   M, N, K                   The rows and columns of C, and the terms of each sum.
//   OP_A, OP_B                How each operand is read.
//   IS_A_SHARED, IS_B_SHARED  Whether an operand is one matrix for the whole batch.
//   TILE_ROWS, TILE_COLS      The elements of C for one thread.
//   MATRICES                  The products for one block.
//   THREADS                   The threads of a block.
//
// `TiledArguments` is defined in tiled.rs.
#include "arguments.cuh"

// The threads that share one result, down and across.
constexpr int DOWN = (M + TILE_ROWS - 1) / TILE_ROWS;
constexpr int ACROSS = (N + TILE_COLS - 1) / TILE_COLS;
static_assert(MATRICES * DOWN * ACROSS <= THREADS, "too few threads");

// COUNT matrices in shared memory, as they are stored. Odd strides keep neighbouring threads on other banks.
template <int HEIGHT, int WIDTH, int COUNT> struct Tiles {
    static constexpr int SIZE = HEIGHT * WIDTH;
    static constexpr int PITCH = HEIGHT % 8 == 0 ? HEIGHT + 1 : HEIGHT;
    static constexpr int STRIDE = PITCH * WIDTH | 1;
    // The passes in which the block's threads move all elements.
    static constexpr int PASSES = (COUNT * SIZE + THREADS - 1) / THREADS;
    Scalar values[COUNT * STRIDE];

    INLINE Scalar& at(int matrix, int row, int col) {
        return values[(COUNT == 1 ? 0 : matrix * STRIDE) + col * PITCH + row];
    }

    // The element with this index in the packed matrices.
    INLINE Scalar& packed(u32 index) {
        return values[index + index / SIZE * (STRIDE - PITCH * WIDTH) + index / HEIGHT * (PITCH - HEIGHT)];
    }

    template <Op OP> INLINE Scalar read(int matrix, int row, int col) {
        if (OP == Op::Plain) return at(matrix, row, col);
        return OP == Op::Transposed ? at(matrix, col, row) : conjugated(at(matrix, col, row));
    }

    // Loading is split into `fetch` and `keep`, so that the loads of both operands are in flight together.
    static INLINE void fetch(Scalar (&held)[PASSES], const Scalar* source, int matrices) {
        UNROLL for (int pass = 0; pass < PASSES; pass++) {
            u32 index = pass * THREADS + threadIdx.x;
            held[pass] = index < min(matrices, COUNT) * SIZE ? source[index] : scalar(0);
        }
    }

    INLINE void keep(const Scalar (&held)[PASSES]) {
        UNROLL for (int pass = 0; pass < PASSES; pass++) {
            u32 index = pass * THREADS + threadIdx.x;
            if (index < COUNT * SIZE) packed(index) = held[pass];
        }
    }
};

typedef Tiles<OP_A == Op::Plain ? M : K, OP_A == Op::Plain ? K : M, IS_A_SHARED ? 1 : MATRICES> Left;
typedef Tiles<OP_B == Op::Plain ? K : N, OP_B == Op::Plain ? N : K, IS_B_SHARED ? 1 : MATRICES> Right;
typedef Tiles<M, N, MATRICES> Result;

KERNEL void __launch_bounds__(THREADS) product(TiledArguments arguments) {
    __shared__ union {
        struct {
            Left left;
            Right right;
        } operands;
        Result result;
    } shared;
    u64 first = u64(blockIdx.x) * MATRICES;
    int matrices = min(arguments.batch - first, u64(MATRICES));

    // Phase 1: copy the operands into shared memory.
    Scalar from_a[Left::PASSES];
    Scalar from_b[Right::PASSES];
    Left::fetch(from_a, arguments.a + (IS_A_SHARED ? 0 : first * Left::SIZE), matrices);
    Right::fetch(from_b, arguments.b + (IS_B_SHARED ? 0 : first * Right::SIZE), matrices);
    shared.operands.left.keep(from_a);
    shared.operands.right.keep(from_b);
    // Each thread reads elements that others have copied.
    __syncthreads();

    // Phase 2: form the sums in registers. A thread past the edge repeats the last row or column.
    int matrix = threadIdx.x / (DOWN * ACROSS);
    int first_row = threadIdx.x % DOWN;
    int first_col = threadIdx.x / DOWN % ACROSS;
    Scalar sums[TILE_ROWS][TILE_COLS] = {};
    if (matrix < matrices) {
        UNROLL_BY(8) for (int k = 0; k < K; k++) {
            UNROLL for (int i = 0; i < TILE_ROWS; i++) {
                UNROLL for (int j = 0; j < TILE_COLS; j++) {
                    int row = M % DOWN == 0 ? first_row + i * DOWN : min(first_row + i * DOWN, M - 1);
                    Scalar left = shared.operands.left.read<OP_A>(matrix, row, k);
                    int col = N % ACROSS == 0 ? first_col + j * ACROSS : min(first_col + j * ACROSS, N - 1);
                    Scalar right = shared.operands.right.read<OP_B>(matrix, k, col);
                    sums[i][j] = plus_product(sums[i][j], left, right);
                }
            }
        }
    }
    // The results take the operands' memory, which no thread may still be reading.
    __syncthreads();

    // Phase 3: gather the results in shared memory.
    UNROLL for (int i = 0; i < TILE_ROWS; i++) {
        UNROLL for (int j = 0; j < TILE_COLS; j++) {
            int row = first_row + i * DOWN;
            int col = first_col + j * ACROSS;
            if (matrix < matrices && row < M && col < N) shared.result.at(matrix, row, col) = sums[i][j];
        }
    }
    // Each thread stores elements that others have computed.
    __syncthreads();

    // Phase 4: scale and store them. With a beta of zero, the old values are not read.
    Scalar alpha = arguments.alpha.value;
    Scalar beta = arguments.beta.value;
    Scalar* c = arguments.c + first * Result::SIZE;
    Scalar old[Result::PASSES];
    if (!equals(beta, 0)) Result::fetch(old, c, matrices);
    UNROLL for (int pass = 0; pass < Result::PASSES; pass++) {
        u32 index = pass * THREADS + threadIdx.x;
        if (index >= matrices * Result::SIZE) return;
        Scalar value = equals(alpha, 1) ? shared.result.packed(index) : alpha * shared.result.packed(index);
        c[index] = equals(beta, 0) ? value : plus_product(value, beta, old[pass]);
    }
}
