// The exponentials of a large batch of tiny matrices, by the method of exponential.cuh. Each thread takes one
// matrix, and a warp moves its matrices through shared memory.
//
//   ORDER       The order of the matrices.
//   WARP_BYTES  The shared memory of one warp, which holds its matrices and then their exponentials.
//
// `ThreadsArguments` is defined in in_threads.rs.
#include "arguments.cuh"
#include "exponential_in_registers.cuh"

KERNEL void __launch_bounds__(128) exponential(ThreadsArguments arguments) {
    Warp warp(arguments.batch, WARP_BYTES);
    if (warp.count == 0) return;

    Staged<Scalar, ORDER, ORDER> staged(warp, 0);
    staged.start_fetching(arguments.a);
    await_fetches();
    // Each lane's matrix has been fetched by other lanes.
    __syncwarp();
    Small<Scalar, ORDER, ORDER> out;
    Code code = find_exponential(staged.take_own(), out);
    if (warp.lane < warp.count) report(arguments.outcomes, thread_index(), code);

    // The lanes after the end of the batch have read the last matrix.
    __syncwarp();
    staged.put_own(out);
    // Each lane stores parts of the other lanes' matrices.
    __syncwarp();
    staged.store(arguments.out);
}
