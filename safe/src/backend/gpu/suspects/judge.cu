// The screen of backend/screen.rs for the eliminations that work in global memory. The kernels have no
// compile-time parameters, and their PTX is committed.
//
// The arguments are defined in judge.rs.
#include "arguments.cuh"
#include "early_launch.cuh"
#include "equilibrate.cuh"
#include "screen.cuh"

// The threads that judge one matrix: some lanes of a warp, or the whole block.
struct MatrixThreads {
    Lanes lanes;
    int size;
    int thread;
    u64 matrix;

    INLINE explicit MatrixThreads(int size)
        : lanes(min(size, 32)), size(size), thread(threadIdx.x % size), matrix(thread_index() / size) {}

    // Reduces over all the matrix's threads, and gives each the result. `merge` reduces within a warp, and
    // must have zero as its identity.
    template <class Merge> INLINE Real combined(Real own, Merge merge) const {
        __shared__ Real of_warps[32];
        own = merge(own);
        if (size <= 32) return own;
        // No warp may still be reading the last call's values.
        __syncthreads();
        if (lanes.lane == 0) of_warps[thread / 32] = own;
        __syncthreads();
        return merge(lanes.lane < size / 32 ? of_warps[lanes.lane] : 0);
    }

    INLINE Real sum(Real own) const {
        return combined(own, [&](Real value) { return lanes.sum(value); });
    }

    // The values must not be negative.
    INLINE Real greatest(Real own) const {
        return combined(own, [&](Real value) { return lanes.greatest(value); });
    }

    INLINE bool any(bool holds) const { return greatest(holds) > 0; }
};

// Whether the column of U with the first zero pivot has grown. cuSOLVER passes over NaN in its search, and so
// finds a pivot of zero after an overflow.
INLINE bool is_zero_pivot_from_growth(const MatrixThreads& threads, const Scalar* lu,
                                      const Real* column_sizes, int n) {
    int steps_left = 0;
    NO_UNROLL for (int k = threads.thread; k < n; k += threads.size) {
        if (!(abs1(lu[k * (u64(n) + 1)]) > 0)) steps_left = max(steps_left, n - k);
    }
    int step = n - max(int(threads.greatest(steps_left)), 1);
    bool is_grown = false;
    NO_UNROLL for (int row = threads.thread; row < step; row += threads.size) {
        Scalar entry = lu[u64(step) * n + row];
        is_grown |= !is_finite(entry) || has_grown(abs1(entry), column_sizes[step], n);
    }
    return threads.any(is_grown);
}

// Gives each matrix the verdict on its pivots.
KERNEL void __launch_bounds__(1024) judge_pivots(JudgePivotsArguments arguments) {
    MatrixThreads threads(arguments.jury_size);
    const u64 matrix = threads.matrix;
    admit_next_kernel();
    await_earlier_kernel();
    if (matrix >= arguments.batch) return;
    const int n = arguments.n;
    const Scalar* pivots = arguments.pivots + matrix * arguments.pivots_stride;
    const Real* column_sizes = arguments.column_sizes + matrix * n;
    const Code outcome = arguments.codes[matrix];
    Real rounding = 0;
    bool has_last_grown = false;
    bool has_earlier_grown = false;
    UNROLL_BY(4) for (int k = threads.thread; k < n; k += threads.size) {
        Real stored = abs1(pivots[k * arguments.pivots_step]);
        Real pivot = arguments.are_reciprocals ? 1 / stored : stored;
        rounding = fmax(rounding, rounding_of(pivot, column_sizes[k], n));
        // A column of zeros has no pivot, and an inversion puts 1 in its place.
        bool is_grown = column_sizes[k] > 0 && has_grown(pivot, column_sizes[k], n);
        has_last_grown |= is_grown && k == n - 1;
        has_earlier_grown |= is_grown && k < n - 1;
    }
    if (outcome == Code::Singular && !arguments.are_reciprocals) {
        has_earlier_grown |= is_zero_pivot_from_growth(threads, pivots, column_sizes, n);
    }
    rounding = threads.greatest(rounding);
    Code verdict = verdict_on_factors(outcome, threads.any(has_last_grown), threads.any(has_earlier_grown));
    if (threads.thread != 0) return;
    arguments.verdicts[matrix] = verdict;
    if (arguments.roundings) arguments.roundings[matrix] = rounding;
}

// Marks a matrix as suspect if its inverse is too large, or if it was equilibrated. Its witnesses are the
// inverse's column norms or the probes' solutions. Their squares add up to about the inverse's squared norm.
KERNEL void __launch_bounds__(1024) judge_condition(JudgeConditionArguments arguments) {
    MatrixThreads threads(arguments.jury_size);
    const u64 matrix = threads.matrix;
    admit_next_kernel();
    await_earlier_kernel();
    if (matrix >= arguments.batch) return;
    const Real* witnesses = arguments.witnesses + matrix * arguments.witnesses_stride;
    const Code verdict = arguments.verdicts[matrix];
    const Code of_inverse = arguments.inverse_codes ? arguments.inverse_codes[matrix] : Code::Ok;
    const bool is_shifted = Shifts::of(arguments.shifts, matrix, arguments.n).flag();
    // Multiply before squaring, since either number's square alone could overflow.
    Real rounding = arguments.roundings[matrix];
    Real squares = 0;
    UNROLL_BY(8) for (u64 at = threads.thread; at < arguments.witness_count; at += threads.size) {
        Real scaled = witnesses[at] * rounding;
        squares = fma(scaled, scaled, squares);
    }
    squares = threads.sum(squares);
    if (threads.thread != 0 || verdict != Code::Ok) return;
    if (of_inverse != Code::Ok) {
        arguments.verdicts[matrix] = of_inverse;
    } else if (is_suspect(1, squares) || is_shifted) {
        arguments.verdicts[matrix] = Code::Suspect;
    }
}

// Copies the leading columns of each matrix, and fills any others with probes. A thread takes one element.
KERNEL void copy_with_probes(CopyWithProbesArguments arguments) {
    u64 at = thread_index();
    admit_next_kernel();
    await_earlier_kernel();
    if (at >= arguments.count) return;
    u64 matrix = at / arguments.size;
    u64 position = at % arguments.size;
    arguments.out[at] = position < arguments.copied
                            ? arguments.source[matrix * arguments.source_stride + position]
                            : scalar(probe_entry(position - arguments.copied));
}
