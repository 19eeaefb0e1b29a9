// Products of small matrices: C (M × N) = alpha op(A) op(B) + beta C, with sums of K terms.
// A block takes MATRICES of them through shared memory, which keeps global accesses contiguous.
// A thread computes TILE_ROWS × TILE_COLS elements, its rows and columns spread evenly over C.
#include "status.cuh"

constexpr int DOWN = (M + TILE_ROWS - 1) / TILE_ROWS, ACROSS = (N + TILE_COLS - 1) / TILE_COLS;
static_assert(MATRICES * DOWN * ACROSS <= THREADS, "too few threads");

// COUNT stored matrices in shared memory, with odd strides against bank conflicts.
template <int HEIGHT, int WIDTH, int COUNT> struct Tiles {
    static constexpr int SIZE = HEIGHT * WIDTH, PITCH = HEIGHT % 8 == 0 ? HEIGHT + 1 : HEIGHT, STRIDE = PITCH * WIDTH | 1;
    static constexpr int PASSES = (COUNT * SIZE + THREADS - 1) / THREADS;
    Scalar values[COUNT * STRIDE];

    INLINE Scalar& at(int matrix, int row, int col) { return values[(COUNT == 1 ? 0 : matrix * STRIDE) + col * PITCH + row]; }
    INLINE Scalar& linear(u32 index) { return values[index + index / SIZE * (STRIDE - PITCH * WIDTH) + index / HEIGHT * (PITCH - HEIGHT)]; }

    template <u32 op> INLINE Scalar read(int matrix, int row, int col) {
        return op == PLAIN ? at(matrix, row, col) : op == TRANSPOSED ? at(matrix, col, row) : conjugated(at(matrix, col, row));
    }

    // In two halves, so that the loads of both operands are in flight together.
    static INLINE void fetch(Scalar (&held)[PASSES], const Scalar* source, int matrices) {
        UNROLL for (int pass = 0; pass < PASSES; pass++) {
            u32 index = pass * THREADS + threadIdx.x;
            held[pass] = index < min(matrices, COUNT) * SIZE ? source[index] : scalar(0);
        }
    }

    INLINE void keep(const Scalar (&held)[PASSES]) {
        UNROLL for (int pass = 0; pass < PASSES; pass++) {
            if (pass * THREADS + threadIdx.x < COUNT * SIZE) linear(pass * THREADS + threadIdx.x) = held[pass];
        }
    }
};

// REPEATS_A and REPEATS_B are set for an operand that is one matrix for the whole batch.
typedef Tiles<OP_A == PLAIN ? M : K, OP_A == PLAIN ? K : M, REPEATS_A ? 1 : MATRICES> Left;
typedef Tiles<OP_B == PLAIN ? K : N, OP_B == PLAIN ? N : K, REPEATS_B ? 1 : MATRICES> Right;
typedef Tiles<M, N, MATRICES> Result;

KERNEL void __launch_bounds__(THREADS) product(Scalar* c, const Scalar* a, const Scalar* b, u64 batch, Scalar alpha, Scalar beta) {
    __shared__ union {
        struct {
            Left left;
            Right right;
        } operands;
        Result result;
    } shared;
    u64 first = u64(blockIdx.x) * MATRICES;
    int matrices = min(batch - first, u64(MATRICES));
    Scalar from_a[Left::PASSES], from_b[Right::PASSES];
    Left::fetch(from_a, a + (REPEATS_A ? 0 : first * Left::SIZE), matrices);
    Right::fetch(from_b, b + (REPEATS_B ? 0 : first * Right::SIZE), matrices);
    shared.operands.left.keep(from_a);
    shared.operands.right.keep(from_b);
    __syncthreads();

    int matrix = threadIdx.x / (DOWN * ACROSS), row = threadIdx.x % DOWN, col = threadIdx.x / DOWN % ACROSS;
    Scalar sums[TILE_ROWS][TILE_COLS] = {};
    if (matrix < matrices) {
        _Pragma("unroll 8") for (int k = 0; k < K; k++) {
            UNROLL for (int i = 0; i < TILE_ROWS; i++) {
                UNROLL for (int j = 0; j < TILE_COLS; j++) {
                    Scalar left = shared.operands.left.read<OP_A>(matrix, M % DOWN == 0 ? row + i * DOWN : min(row + i * DOWN, M - 1), k);
                    Scalar right = shared.operands.right.read<OP_B>(matrix, k, N % ACROSS == 0 ? col + j * ACROSS : min(col + j * ACROSS, N - 1));
                    sums[i][j] = plus_product(sums[i][j], left, right);
                }
            }
        }
    }
    __syncthreads();
    UNROLL for (int i = 0; i < TILE_ROWS; i++) {
        UNROLL for (int j = 0; j < TILE_COLS; j++) {
            if (matrix < matrices && row + i * DOWN < M && col + j * ACROSS < N) shared.result.at(matrix, row + i * DOWN, col + j * ACROSS) = sums[i][j];
        }
    }
    __syncthreads();

    c += first * Result::SIZE;
    Scalar old[Result::PASSES];
    if (!equals(beta, 0)) Result::fetch(old, c, matrices);
    UNROLL for (int pass = 0; pass < Result::PASSES; pass++) {
        u32 index = pass * THREADS + threadIdx.x;
        if (index >= matrices * Result::SIZE) return;
        Scalar value = equals(alpha, 1) ? shared.result.linear(index) : alpha * shared.result.linear(index);
        c[index] = equals(beta, 0) ? value : plus_product(value, beta, old[pass]);
    }
}
