// The exponentials of a large batch of tiny matrices, by the method of exponential.cuh. Each thread takes one
// matrix, and a warp moves its matrices through shared memory.
//
//   ORDER       The order of the matrices.
//   WARP_BYTES  The shared memory of one warp, which holds its matrices and then their exponentials.
//
// `ThreadsArguments` is defined in in_threads.rs.
#include "arguments.cuh"
#include "exponential_in_registers.cuh"
#include "own_matrix.cuh"

KERNEL void __launch_bounds__(128) exponential(ThreadsArguments arguments) {
    Warp warp(arguments.batch, WARP_BYTES);
    if (warp.count == 0) return;

    Small<Scalar, ORDER, ORDER> out;
    Code code = find_exponential(load_own<ORDER, ORDER>(warp, arguments.a), out);
    if (warp.lane < warp.count) report(arguments.outcomes, thread_index(), code);
    store_own(warp, arguments.out, out);
}
