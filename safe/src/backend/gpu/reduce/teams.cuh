// How the threads of a reduction share the runs. The input is (outer, len, stride) and the output (outer,
// parts, stride). A "run" is the `len` elements with the same outer and inner index, which are `stride`
// apart.
//
// A block has some teams of `across` × `along` threads. A team takes one part of each of `across`
// neighbouring runs, and its `along` threads take the elements of a run in turn, so that a warp's reads are
// contiguous.
#pragma once
#include "arguments.cuh"

// Where a run's first element lies, if each run has `len` elements.
INLINE u64 start_of(u64 run, u64 len, u64 stride) {
    return stride == 1 ? run * len : run + run / stride * (len - 1) * stride;
}

// One thread's share of a pass.
struct ThreadShare {
    u64 run;
    bool has_run;
    u32 part;
    // Its position among the threads along the run.
    u32 position;
    // It has `count` inputs that lie `step` apart from `start` on. The first is number `first` of the run.
    u64 first;
    int count;
    u64 start;
    u64 step;

    INLINE explicit ThreadShare(const ReductionPass& pass) {
        u32 line = threadIdx.x / pass.across;
        position = line % pass.along;
        u32 team = line / pass.along;
        part = blockIdx.x / pass.blocks_per_part;
        u64 first_team = u64(blockIdx.x % pass.blocks_per_part) * pass.teams;
        run = (first_team + team) * pass.across + threadIdx.x % pass.across;
        has_run = team < pass.teams && run < pass.runs;

        u64 part_start = u64(part) * pass.part_len;
        u32 part_len = min(pass.len - part_start, u64(pass.part_len));
        count = has_run ? (part_len + pass.along - 1 - position) / pass.along : 0;
        first = part_start + position;
        start = start_of(run, pass.len, pass.stride) + first * pass.stride;
        step = pass.along * pass.stride;
    }

    // Halves the threads along each run until one holds the total, and returns whether that is the calling
    // thread. The whole block calls this, and `accumulators` has a slot in shared memory for each thread.
    template <class Accumulator>
    INLINE bool merge(const ReductionPass& pass, Accumulator& total, Accumulator* accumulators) const {
        NO_UNROLL for (u32 live = pass.along; live > 1;) {
            u32 kept = (live + 1) / 2;
            if (position >= kept && position < live) accumulators[threadIdx.x] = total;
            // Each thread writes its accumulator once and then drops out, so one barrier for each level is
            // enough.
            __syncthreads();
            if (has_run && position + kept < live) total.add(accumulators[threadIdx.x + kept * pass.across]);
            live = kept;
        }
        return has_run && position == 0;
    }

    // Stores the part's accumulator for the next pass.
    template <class Accumulator>
    INLINE void pass_on(const ReductionPass& pass, const Accumulator& total) const {
        static_cast<Accumulator*>(pass.out)[start_of(run, pass.parts, pass.stride) + part * pass.stride] =
            total;
    }
};
