// The screen of backend/screen.rs for the eliminations that work in global memory. The kernels have no
// compile-time parameters, and their PTX is committed.
//
// The arguments are defined in judge.rs.
#include "arguments.cuh"
#include "equilibrate.cuh"
#include "screen.cuh"

// Gives each matrix the verdict on its pivots. `lane_count` neighbouring threads take one matrix.
KERNEL void judge_pivots(JudgePivotsArguments arguments) {
    Lanes lanes(arguments.lane_count);
    u64 matrix = thread_index() / lanes.count;
    if (matrix >= arguments.batch) return;
    int n = arguments.n;
    const Scalar* pivots = arguments.pivots + matrix * arguments.pivots_stride;
    Real rounding = 0;
    bool has_last_grown = false;
    bool has_earlier_grown = false;
    UNROLL_BY(8) for (int k = lanes.lane; k < n; k += lanes.count) {
        Real stored = rank(pivots[k * arguments.pivots_step]);
        Real pivot = arguments.are_reciprocals ? 1 / stored : stored;
        Real column_size = arguments.column_sizes[matrix * n + k];
        rounding = fmax(rounding, rounding_of(pivot, column_size, n));
        // A column of zeros has no pivot, and an inversion puts 1 in its place.
        bool is_grown = column_size > 0 && has_grown(pivot, column_size, n);
        has_last_grown |= is_grown && k == n - 1;
        has_earlier_grown |= is_grown && k < n - 1;
    }
    rounding = lanes.greatest(rounding);
    Code verdict =
        verdict_on_factors(arguments.codes[matrix], lanes.any(has_last_grown), lanes.any(has_earlier_grown));
    if (lanes.lane != 0) return;
    arguments.verdicts[matrix] = verdict;
    if (arguments.roundings) arguments.roundings[matrix] = rounding;
}

// Marks the matrices as suspects whose inverse is too large, or which were equilibrated. The squares of a
// matrix's witnesses add up to about the squared norm of its inverse. `lane_count` neighbouring threads take
// one matrix.
KERNEL void judge_condition(JudgeConditionArguments arguments) {
    Lanes lanes(arguments.lane_count);
    u64 matrix = thread_index() / lanes.count;
    if (matrix >= arguments.batch) return;
    const Real* witnesses = arguments.witnesses + matrix * arguments.witnesses_stride;
    // Each factor alone could overflow when it is squared.
    Real rounding = arguments.roundings[matrix];
    Real squares = 0;
    UNROLL_BY(8) for (u64 at = lanes.lane; at < arguments.witness_count; at += lanes.count) {
        Real scaled = witnesses[at] * rounding;
        squares = fma(scaled, scaled, squares);
    }
    squares = lanes.sum(squares);
    if (lanes.lane != 0 || arguments.verdicts[matrix] != Code::Ok) return;
    if (arguments.inverse_codes && arguments.inverse_codes[matrix] != Code::Ok) {
        arguments.verdicts[matrix] = arguments.inverse_codes[matrix];
    } else if (is_suspect(1, squares) || Shifts::of(arguments.shifts, matrix, arguments.n).flag()) {
        arguments.verdicts[matrix] = Code::Suspect;
    }
}

// Copies the leading columns of each matrix, and fills any others with probes. A thread takes one element.
KERNEL void copy_with_probes(CopyWithProbesArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.count) return;
    u64 matrix = at / arguments.size;
    u64 place = at % arguments.size;
    arguments.out[at] = place < arguments.copied ? arguments.source[matrix * arguments.source_stride + place]
                                                 : scalar(probe_entry(place - arguments.copied));
}
