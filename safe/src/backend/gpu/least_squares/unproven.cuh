// Goes through the problems that full_rank.cu could not prove to have full rank, and solves them again by the
// method of pivoted.cuh. A group takes some neighbouring problems, one after another.
//
// `PivotedArguments` is defined in pivoted.rs.
#pragma once
#include "arguments.cuh"
#include "pivoted.cuh"
#include "submatrix.cuh"

// pivoted.rs counts on two such blocks for each multiprocessor.
constexpr int THREADS = 256;
// The bound of a problem that an earlier launch has solved again.
constexpr Real SETTLED = -1;

// `find_rank` gets a solver, the number of its problem, and the group's spare memory.
template <class FindRank> INLINE void solve_unproven(const PivotedArguments& arguments, FindRank find_rank) {
    extern __shared__ Offer block_memory[];
    __shared__ Scalar warp_sums[THREADS / 32];
    u64 rows = arguments.rows;
    u64 cols = arguments.cols;
    u64 rhs_count = arguments.rhs_count;
    Cutoff cutoff(real_part(arguments.cutoff.value), arguments.original_rows, arguments.original_cols);
    const GroupShape& shape = arguments.group;
    u64 index = thread_index() / shape.size;
    u8* own = shape.memory ? static_cast<u8*>(shape.memory) + index * shape.bytes
                           : reinterpret_cast<u8*>(block_memory) + threadIdx.x / shape.size * shape.bytes;
    CooperativeGroup group(shape.size, reinterpret_cast<Offer*>(own), warp_sums, shape.arrivals);
    SolverMemory memory = {reinterpret_cast<Scalar*>(own + shape.scalars),
                           reinterpret_cast<Real*>(own + shape.lengths),
                           reinterpret_cast<u64*>(own + shape.indices)};

    u64 first = index * arguments.per_group;
    NO_UNROLL for (u64 matrix = first; matrix < min(first + arguments.per_group, arguments.batch); matrix++) {
        Real bound = arguments.bounds[matrix];
        if (bound == SETTLED) continue;
        RankFinding finding = {rows, false};
        Proof proof = proof_from(bound, cutoff.relative, rows, cols);
        if (proof != Proof::All) {
            ReducedProblem problem = {Submatrix(arguments.a, matrix).corner,
                                      arguments.a.pitch,
                                      arguments.is_triangle,
                                      Submatrix(arguments.b, matrix).corner,
                                      arguments.b.pitch,
                                      arguments.x + matrix * rhs_count * cols,
                                      arguments.residuals + matrix * rhs_count,
                                      proof};
            PivotedSolver solver(problem, group, memory, rows, cols, rhs_count, cutoff);
            finding = find_rank(solver, matrix, reinterpret_cast<Scalar*>(own + shape.spare));
            if (finding.needs_solving) solver.solve_independent_rows();
            // The next problem overwrites the memory.
            group.sync();
        }
        if (group.thread == 0) arguments.ranks[matrix] = finding.rank;
        if (group.thread == 0 && finding.needs_solving) arguments.bounds[matrix] = SETTLED;
    }
}
