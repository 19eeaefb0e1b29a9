// The eigenvalues or the singular values of a large batch of tiny matrices, by the methods of
// small_spectral.cuh. Each thread takes one matrix, and a warp moves its matrices through shared memory.
//
//   A_ROWS, A_COLS  The extents of the matrices.
//   IS_HERMITIAN    Whether eigenvalues are wanted, and not singular values.
//   KEEPS_VECTORS   Whether the vectors are wanted too.
//   WARP_BYTES      The shared memory of one warp, which holds its matrices and then each result.
//
// `SpectralArguments` is defined in problem.rs.
#include "arguments.cuh"
#include "small_spectral.cuh"

constexpr int ORDER = A_ROWS < A_COLS ? A_ROWS : A_COLS;

template <class T, int M, int N> INLINE void store(const Warp& warp, T* matrices, const Small<T, M, N>& own) {
    Staged<T, M, N> staged(warp, 0);
    // The lanes are done with what the memory held.
    __syncwarp();
    staged.put_own(own);
    // Each lane stores parts of the other lanes' matrices.
    __syncwarp();
    staged.store(matrices);
}

KERNEL void __launch_bounds__(128) in_threads(SpectralArguments arguments) {
    Warp warp(arguments.batch, WARP_BYTES);
    if (warp.count == 0) return;

    // Phase 1: load the matrices.
    Staged<Scalar, A_ROWS, A_COLS> staged(warp, 0);
    staged.start_fetching(arguments.a);
    await_fetches();
    // Each lane's matrix has been fetched by other lanes.
    __syncwarp();
    Small<Scalar, A_ROWS, A_COLS> a = staged.take_own();

    // Phase 2: decompose them.
    Small<Scalar, A_ROWS, ORDER> u;
    Small<Scalar, A_COLS, ORDER> v;
    Small<Real, ORDER, 1> values;
#if IS_HERMITIAN
    Code code = find_eigenpairs(a, v, values, arguments.most_sweeps);
#else
    Code code = find_svd<KEEPS_VECTORS>(a, u, v, values, arguments.most_sweeps);
#endif

    // Phase 3: store the results.
    if (warp.lane < warp.count) report(arguments.outcomes, thread_index(), code);
    store(warp, arguments.values, values);
    if (KEEPS_VECTORS && !IS_HERMITIAN) store(warp, A_ROWS >= A_COLS ? arguments.tall : arguments.square, u);
    if (KEEPS_VECTORS) store(warp, A_ROWS >= A_COLS ? arguments.square : arguments.tall, v);
}
