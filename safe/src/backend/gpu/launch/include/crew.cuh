// The threads that work on one matrix in global memory: some lanes of a warp, a block, or a whole grid.
#pragma once
#include "group.cuh"

// A column that is offered as a pivot. One with a negative key is no offer.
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

// Some lanes of a crew that take one column at a time: the columns `index`, `index + count` and so on.
struct Team {
    Lanes lanes;
    u64 index;
    u64 count;
};

class Crew {
    // The members in this thread's warp.
    Lanes warp;
    u32 warps;
    // Even and odd rounds have separate offers, so that one barrier for each round is enough.
    Offer* offers;
    u32 rounds = 0;
    // How often the blocks of a grid have come to its barrier in all, and how often they will have at its
    // next end.
    u32* arrivals;
    u32 awaited_arrivals = 0;

    INLINE Offer best_of_warp(Offer offer) const {
        for (int distance = 1; distance < warp.count; distance *= 2) {
            offer.consider({warp.across(offer.key, distance), warp.across(offer.squares, distance),
                            warp.across(offer.col, distance)});
        }
        return offer;
    }

public:
    u32 size;
    u32 member;

    // A crew of several warps needs room for two offers from each. A grid also needs a counter that starts at
    // zero.
    INLINE Crew(u32 size, Offer* offers, u32* arrivals)
        : warp(min(size, 32u)), warps(size / 32), offers(offers), arrivals(arrivals), size(size),
          member(thread_index() % size) {}

    // Makes each member's earlier writes visible to all.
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

    // Synchronises, and gives every member the best of their offers.
    INLINE Offer best(Offer own) {
        Offer best = best_of_warp(own);
        Offer* round = offers + rounds++ % 2 * warps;
        if (size > 32 && warp.lane == 0) round[member / 32] = best;
        sync();
        if (size <= 32) return best;
        for (u32 at = warp.lane; at < warps; at += 32)
            best.consider(round[at]);
        return best_of_warp(best);
    }

    // This member's team, when the columns have so many rows.
    INLINE Team team_for(u64 rows) const {
        int lanes = 1;
        while (lanes < warp.count && 4 * lanes < rows)
            lanes *= 2;
        return {Lanes(lanes), member / lanes, size / lanes};
    }
};
