// The threads that work on one matrix in global memory: some lanes of a warp, a block, or a whole grid.
#pragma once
#include "group.cuh"

// A candidate for the pivot column. The greatest key wins, and a negative key means no candidate.
struct alignas(32) Offer {
    Real key;
    // The sum of the squares of its unfinished rows.
    Real squares;
    u64 col;

    static INLINE Offer none() { return {-1, 0, 0}; }

    // Among equal keys the first column wins, so that the choice does not depend on the threads.
    INLINE void consider(Offer other) {
        if (other.key > key || (other.key == key && other.col < col)) *this = other;
    }
};

class CooperativeGroup;

// The threads that take the rows of a column in turn: some lanes of a warp, a whole block, or the grid.
struct ColumnThreads {
    Lanes in_warp;
    int count;
    // This thread's position among them.
    int lane;
    // For a block or more, shared memory with room for a sum from each warp.
    Scalar* warp_sums = nullptr;
    // For the grid, its group.
    CooperativeGroup* grid = nullptr;

    INLINE void sync() const;

    // The sum of all their values, which each of them gets.
    INLINE Scalar sum(Scalar value) const;
};

// Some threads of a group that take one column at a time: the columns `index`, `index + count` and so on.
struct Team {
    ColumnThreads lanes;
    u64 index;
    u64 count;
};

class CooperativeGroup {
    // The threads in this thread's warp.
    Lanes warp;
    u32 warps;
    // Even and odd rounds have separate offers, so that one barrier for each round is enough.
    Offer* offers;
    u32 rounds = 0;
    // The grid barrier's running count of blocks that have arrived, and the count that ends the current wait.
    u32* arrivals;
    u32 awaited_arrivals = 0;
    Scalar* warp_sums;

    INLINE Offer best_of_warp(Offer offer) const {
        for (int distance = 1; distance < warp.count; distance *= 2) {
            offer.consider({warp.across(offer.key, distance), warp.across(offer.squares, distance),
                            warp.across(offer.col, distance)});
        }
        return offer;
    }

public:
    u32 size;
    u32 thread;

    // A group of several warps needs room for two offers from each, and shared memory for a sum from each. A
    // grid also needs a counter that starts at zero.
    INLINE explicit CooperativeGroup(u32 size, Offer* offers = nullptr, Scalar* warp_sums = nullptr,
                                     u32* arrivals = nullptr)
        : warp(min(size, 32u)), warps(size / 32), offers(offers), arrivals(arrivals), warp_sums(warp_sums),
          size(size), thread(thread_index() % size) {}

    // Makes each thread's earlier writes visible to all.
    INLINE void sync() {
        if (size <= 32) return warp.sync();
        __syncthreads();
        if (size == blockDim.x) return;
        // The launch is cooperative, so all blocks are running.
        awaited_arrivals += gridDim.x;
        if (threadIdx.x == 0) {
            __threadfence();
            atomicAdd(arrivals, 1);
            while (int(*static_cast<volatile u32*>(arrivals) - awaited_arrivals) < 0) {
            }
            __threadfence();
        }
        __syncthreads();
    }

    // Synchronises, and gives every thread the best of their offers.
    INLINE Offer best(Offer own) {
        Offer best = best_of_warp(own);
        if (size <= 32) {
            sync();
            return best;
        }
        u32 in_block = blockDim.x / 32;
        Offer* round = offers + rounds++ % 2 * warps;
        Offer* of_block = round + thread / blockDim.x * in_block;
        if (warp.lane == 0) of_block[threadIdx.x / 32] = best;
        // One warp reads the offers of its block, and replaces the first by the best.
        __syncthreads();
        if (threadIdx.x < 32) best = best_of_warp(warp.lane < in_block ? of_block[warp.lane] : best);
        if (threadIdx.x == 0) *of_block = best;
        sync();
        UNROLL_BY(4)
        for (u32 at = warp.lane * in_block; at < warps; at += 32 * in_block)
            best.consider(round[at]);
        return best_of_warp(best);
    }

    // Synchronises the grid, and gives every thread the sum of a term from each block.
    __device__ __noinline__ Scalar sum_over_blocks(Scalar term) {
        Scalar* terms = reinterpret_cast<Scalar*>(offers + rounds++ % 2 * warps);
        if (threadIdx.x == 0) terms[blockIdx.x] = term;
        sync();
        Scalar total = scalar(0);
        UNROLL_BY(4) for (u32 block = warp.lane; block < gridDim.x; block += 32) total = total + terms[block];
        return warp.sum(total);
    }

    // This thread's team for work on a `rows` × `cols` matrix.
    INLINE Team team_for(u64 rows, u64 cols) {
        // A barrier of the grid takes about as long as a block does for so many rows.
        constexpr u64 ROWS_FOR_BARRIER = 8192;
        if (arrivals && rows >= ROWS_FOR_BARRIER * cols)
            return {{warp, int(size), int(thread), warp_sums, this}, 0, 1};
        // A few long columns would leave most warps idle.
        if (rows >= 1024 && 2 * cols <= warps)
            return {
                {warp, int(blockDim.x), int(threadIdx.x), warp_sums}, thread / blockDim.x, size / blockDim.x};
        // Shuffles dominate a short sum. So a team gets more lanes only if they would otherwise be idle, or
        // to coalesce its reads.
        int count = 1;
        while (count < warp.count && 4 * count < rows && (16 * count < rows || 2 * count * cols <= size))
            count *= 2;
        Lanes lanes(count);
        return {{lanes, count, lanes.lane}, thread / count, size / count};
    }
};

INLINE void ColumnThreads::sync() const {
    if (count <= 32) return in_warp.sync();
    // A sum is a barrier too, and its code is there only once.
    if (grid) grid->sum_over_blocks(scalar(0));
    __syncthreads();
}

INLINE Scalar ColumnThreads::sum(Scalar value) const {
    value = in_warp.sum(value);
    if (count <= 32) return value;
    if (in_warp.lane == 0) warp_sums[threadIdx.x / 32] = value;
    // Each thread reads the sums of all warps.
    __syncthreads();
    Scalar total = scalar(0);
    NO_UNROLL for (int warp = 0; warp < blockDim.x / 32; warp++) total = total + warp_sums[warp];
    // The next sum overwrites them.
    __syncthreads();
    return grid ? grid->sum_over_blocks(total) : total;
}
