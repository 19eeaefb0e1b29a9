// Finds the rank of each problem that full_rank.cu could not prove to have full rank, and solves it again by
// the method of pivoted.cuh. A group takes some neighbouring problems, one after another. The kernel has no
// compile-time parameters, and its PTX is committed.
//
// `PivotedArguments` is defined in pivoted.rs.
#include "arguments.cuh"
#include "pivoted.cuh"
#include "submatrix.cuh"

constexpr int THREADS = 256;

// pivoted.rs counts on two blocks for each multiprocessor.
KERNEL void __launch_bounds__(THREADS, 2) pivoted(PivotedArguments arguments) {
    extern __shared__ Offer block_memory[];
    __shared__ Scalar warp_sums[THREADS / 32];
    u64 rows = arguments.rows;
    u64 cols = arguments.cols;
    u64 rhs_count = arguments.rhs_count;
    Cutoff cutoff(real_part(arguments.cutoff.value), arguments.original_rows, cols);
    const GroupShape& shape = arguments.group;
    u64 index = thread_index() / shape.size;
    u8* own = shape.memory ? static_cast<u8*>(shape.memory) + index * shape.bytes
                           : reinterpret_cast<u8*>(block_memory) + threadIdx.x / shape.size * shape.bytes;
    CooperativeGroup group(shape.size, reinterpret_cast<Offer*>(own), warp_sums, shape.arrivals);
    SolverMemory memory = {reinterpret_cast<Scalar*>(own + shape.scalars),
                           reinterpret_cast<Real*>(own + shape.lengths),
                           reinterpret_cast<u64*>(own + shape.indices)};

    u64 first = index * arguments.per_group;
    for (u64 matrix = first; matrix < min(first + arguments.per_group, arguments.batch); matrix++) {
        u64 rank = rows;
        Proof proof = proof_from(arguments.bounds[matrix], cutoff.relative, rows, cols);
        if (proof != Proof::All) {
            ReducedProblem problem = {Submatrix(arguments.a, matrix).corner,
                                      arguments.a.pitch,
                                      arguments.is_triangle,
                                      Submatrix(arguments.b, matrix).corner,
                                      arguments.b.pitch,
                                      arguments.x + matrix * rhs_count * cols,
                                      arguments.residuals + matrix * rhs_count,
                                      proof};
            rank = PivotedSolver<true>(problem, group, memory, rows, cols, rhs_count, cutoff).run();
            // The next problem overwrites the memory.
            group.sync();
        }
        if (group.thread == 0) arguments.ranks[matrix] = rank;
    }
}
