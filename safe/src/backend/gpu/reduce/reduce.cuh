// One pass of a tree of sums or norms. `teams.cuh` describes the input, and how threads share runs that are
// not short. The first pass reads elements, the last one writes results, and accumulators pass between them.
//
// Each reduction has a file that names its `Accumulator` and then includes this one, so that a call compiles
// only what it needs. Their PTX is committed. `ReductionPass` is defined in passes.rs.
#pragma once
#include "accumulators.cuh"
#include "arguments.cuh"
#include "read_ahead.cuh"
#include "segments.cuh"
#include "teams.cuh"

// Load policies: one for the matrices in global memory, and one for inputs in a cache or in shared memory.
struct FromMatrices {
    static INLINE Scalar read(const Scalar* element) { return read_ahead(element); }
};

struct FromNearby {
    template <class Input> static INLINE Input read(const Input* input) { return *input; }
};

// Folds `count` inputs that lie `step` apart. Each round has all its reads in flight together.
template <class Memory, class Input, int ROUND = sizeof(Input) <= 16 ? 64 / sizeof(Input) : 2>
INLINE Accumulator fold_inputs(const Input* input, int count, u64 step) {
    Accumulator total;
    NO_UNROLL for (; count > 0; count -= ROUND) {
        Input values[ROUND];
        UNROLL for (int turn = 0; turn < ROUND; turn++) {
            // Zeros change no accumulator.
            values[turn] = turn < count ? Memory::read(input) : Input{};
            input += step;
        }
        add_round(total, values);
    }
    return total;
}

// The blocks that must fit on a multiprocessor, as in tuning.rs.
constexpr int RESIDENT = 6 - DOUBLE - COMPLEX;

KERNEL void __launch_bounds__(THREADS, RESIDENT) fold_in_teams(ReductionPass pass) {
    __shared__ alignas(8) char storage[THREADS * sizeof(Accumulator)];
    ThreadShare share(pass);
    Accumulator total =
        pass.is_first ? fold_inputs<FromMatrices>(static_cast<const Scalar*>(pass.input) + share.start,
                                                  share.count, share.step)
                      : fold_inputs<FromNearby>(static_cast<const Accumulator*>(pass.input) + share.start,
                                                share.count, share.step);
    if (!share.merge(pass, total, reinterpret_cast<Accumulator*>(storage))) return;
    if (pass.parts == 1) {
        static_cast<Accumulator::Result*>(pass.out)[share.run] = total.result(pass.divisor);
    } else {
        share.pass_on(pass, total);
    }
}

// One short run would give a thread too little work to repay its index arithmetic, so each thread takes
// several.
KERNEL void __launch_bounds__(THREADS) fold_short_runs(ReductionPass pass) {
    constexpr int ROUND = 4;
    constexpr int RUNS = 16 / sizeof(Scalar);
    u64 first = u64(blockIdx.x) * RUNS * THREADS + threadIdx.x;
    const Scalar* inputs[RUNS];
    UNROLL for (int turn = 0; turn < RUNS; turn++) {
        u64 run = min(first + turn * THREADS, pass.runs - 1);
        inputs[turn] = static_cast<const Scalar*>(pass.input) + start_of(run, pass.len, pass.stride);
    }
    Accumulator totals[RUNS];
    NO_UNROLL for (int count = pass.len; count > 0; count -= ROUND) {
        Scalar values[RUNS][ROUND];
        UNROLL for (int turn = 0; turn < RUNS; turn++) {
            UNROLL for (int at = 0; at < ROUND; at++) {
                values[turn][at] = at < count ? read_ahead(inputs[turn]) : scalar(0);
                inputs[turn] += pass.stride;
            }
        }
        UNROLL for (int turn = 0; turn < RUNS; turn++) { add_round(totals[turn], values[turn]); }
    }
    UNROLL for (int turn = 0; turn < RUNS; turn++) {
        u64 run = first + turn * THREADS;
        if (run < pass.runs)
            static_cast<Accumulator::Result*>(pass.out)[run] = totals[turn].result(pass.divisor);
    }
}

// If each thread read its own short run from global memory, the reads would not coalesce. Here a block copies
// some whole matrices of `stride` × `len` into shared memory first, and a thread then folds each run.
KERNEL void __launch_bounds__(THREADS, RESIDENT) fold_copied_runs(ReductionPass pass) {
    extern __shared__ Scalar copy[];
    u32 len = pass.len;
    u32 stride = pass.stride;
    u64 first = u64(blockIdx.x) * pass.runs_per_block;
    u32 runs = min(pass.runs - first, u64(pass.runs_per_block));
    Segments matrices = {static_cast<const Scalar*>(pass.input) + first * len, runs * len, len * stride,
                         len * stride};
    matrices.copy_to(copy);
    // Each thread reads elements that others have copied.
    __syncthreads();

    SmallDivisor by_stride(stride);
    NO_UNROLL for (u32 run = threadIdx.x; run < runs; run += THREADS) {
        const Scalar* start = copy + by_stride.quotient(run) * matrices.pitch() + by_stride.remainder(run);
        Accumulator total = fold_inputs<FromNearby, Scalar, 4>(start, len, stride);
        static_cast<Accumulator::Result*>(pass.out)[first + run] = total.result(pass.divisor);
    }
}
