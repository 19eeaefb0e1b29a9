// The eigenvalues and eigenvectors of a batch of general matrices, by the method of eig.cuh. A block is one
// warp, of which a few lanes take each matrix.
//
//   IS_SHARED      Whether they work in shared memory, and not in global memory.
//   IS_WHOLE_WARP  Whether they are all 32. A barrier whose mask is known only at run time first compares the
//                  masks of the warp, and each reflector has two barriers.
//
// `EigArguments` is defined in in_groups.rs.
#include "arguments.cuh"
#include "eig.cuh"

KERNEL void __launch_bounds__(32) eig(EigArguments arguments) {
    extern __shared__ __align__(16) Value tiles[];
    Lanes lanes(IS_WHOLE_WARP ? 32 : arguments.lanes);
    int n = arguments.n, pitch = n | 1;
    u64 group = thread_index() / lanes.count, groups = u64(gridDim.x) * 32 / lanes.count;
    Value* columns = IS_SHARED ? tiles + threadIdx.x / lanes.count * arguments.stride
                               : static_cast<Value*>(arguments.memory) + group * arguments.stride;
    Scalar* squares = reinterpret_cast<Scalar*>(columns + 3 * n);
    NO_UNROLL for (u64 matrix = group; matrix < arguments.batch; matrix += groups) {
        Value* vectors = static_cast<Value*>(arguments.vectors);
        Eigenproblem problem = {{lanes, n, pitch, squares, squares + n * pitch},
                                columns,
                                arguments.a + matrix * n * n,
                                static_cast<Value*>(arguments.values) + matrix * n,
                                vectors ? vectors + matrix * n * n : nullptr};
        Code code = problem.solve();
        if (lanes.lane == 0) report(arguments.outcomes, matrix, code);
    }
}
