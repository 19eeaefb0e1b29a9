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
#include "own_matrix.cuh"
#include "small_spectral.cuh"

constexpr int ORDER = A_ROWS < A_COLS ? A_ROWS : A_COLS;

KERNEL void __launch_bounds__(128) in_threads(SpectralArguments arguments) {
    Warp warp(arguments.batch, WARP_BYTES);
    if (warp.count == 0) return;

    // Phase 1: load the matrices.
    Small<Scalar, A_ROWS, A_COLS> a = load_own<A_ROWS, A_COLS>(warp, arguments.a);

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
    store_own(warp, arguments.values, values);
    if (KEEPS_VECTORS && !IS_HERMITIAN)
        store_own(warp, A_ROWS >= A_COLS ? arguments.tall : arguments.square, u);
    if (KEEPS_VECTORS) store_own(warp, A_ROWS >= A_COLS ? arguments.square : arguments.tall, v);
}
