// The equations of banded_in_parts.cu, their elimination, and the tree in which a group merges its summaries.
#pragma once
#include "arguments.cuh"
#include "screen.cuh"
#include "spectral.cuh"

constexpr int MOST_WARPS = 4;
// Of a symmetric band's summary, this many equations come from each end of its run.
constexpr int HALF = WIDTH / 2;

// An equation in COUNT unknowns, followed by its right-hand sides. Once it is a pivot's, it has that pivot's
// reciprocal.
template <int COUNT> struct Equation {
    Scalar at[COUNT + SIDES];
};

// The unknowns of the right end come first.
struct Summary {
    Equation<2 * WIDTH> rows[WIDTH];
};

struct Unknown {
    Scalar at[SIDES];
};

// The unknowns in the order of a summary.
struct Ends {
    Unknown at[2 * WIDTH];
};

class Elimination {
    Real largest_inverse = 0;
    Real largest_entry = 0;

public:
    // Eliminates unknown `k` from the equations after the k-th, and makes that one the pivot's.
    template <int EQUATIONS, int COUNT> INLINE void eliminate(Equation<COUNT> (&rows)[EQUATIONS], int k) {
        Equation<COUNT>& pivot = rows[k];
        bool is_beaten = false;
        UNROLL for (int other = k + 1; other < EQUATIONS; other++) is_beaten |=
            abs1(rows[other].at[k]) > abs1(pivot.at[k]);
        // The callers put the diagonal's equation first, so a dominant diagonal needs no swaps.
        if (__any_sync(WHOLE_WARP, is_beaten)) {
            UNROLL for (int other = k + 1; other < EQUATIONS; other++) {
                bool swaps = abs1(rows[other].at[k]) > abs1(pivot.at[k]);
                UNROLL for (int col = k; col < COUNT + SIDES; col++) {
                    Scalar old = pivot.at[col];
                    pivot.at[col] = swaps ? rows[other].at[col] : old;
                    rows[other].at[col] = swaps ? old : rows[other].at[col];
                }
            }
        }
        Scalar entry = pivot.at[k];
        pivot.at[k] = COMPLEX ? conjugated(entry) * quick_reciprocal(squared_magnitude(entry))
                              : scalar(quick_reciprocal(real_part(entry)));
        largest_inverse = fmax(largest_inverse, abs1(pivot.at[k]));
        UNROLL for (int other = k + 1; other < EQUATIONS; other++) {
            Scalar multiplier = rows[other].at[k] * pivot.at[k];
            UNROLL for (int col = k + 1; col < COUNT + SIDES; col++) {
                rows[other].at[col] = minus_product(rows[other].at[col], multiplier, pivot.at[col]);
            }
        }
    }

    INLINE void watch(const Summary& summary) {
        UNROLL for (int at = 0; at < 2 * WIDTH * WIDTH; at++) {
            largest_entry = fmax(largest_entry, abs1(summary.rows[at % WIDTH].at[at / WIDTH]));
        }
    }

    // A pivot of zero or NaN shows in the probe.
    INLINE bool is_suspect() const {
        return largest_inverse > MOST_BANDED_INVERSE_PIVOT || largest_entry > MOST_BANDED_GROWTH;
    }
};

// Solves a pivot's equation for unknown `k`. `later` gives each unknown after it.
template <int COUNT, class Later>
INLINE Unknown substituted(const Equation<COUNT>& pivot, int k, Later later) {
    Unknown unknown;
    UNROLL for (int side = 0; side < SIDES; side++) {
        Scalar sum = pivot.at[COUNT + side];
        UNROLL for (int col = COUNT - 1; col > k; col--) sum =
            minus_product(sum, pivot.at[col], later(col).at[side]);
        unknown.at[side] = sum * pivot.at[k];
    }
    return unknown;
}

// The lanes that have some neighbouring rows or summaries of one system.
struct Tree {
    const PartsArguments& arguments;
    u32 lanes = arguments.lanes;
    u32 lane = threadIdx.x & (lanes - 1);
    // Lanes past the end repeat the last group, and write nothing.
    bool writes = thread_index() / lanes < arguments.groups;
    u32 group = min(thread_index() / lanes, arguments.groups - 1);
    u32 system = group / arguments.groups_in_system;
    // The run of rows or the summary that this lane has, counted within its system.
    u32 part = group % arguments.groups_in_system * lanes + lane;
    Elimination elimination;

    // What lane `source` of the group has. For runs of whole warps, that is the first lane of a warp.
    template <class Value> INLINE Value value_of(Value own, u32 source, int distance) const {
        __shared__ Value of_warps[MOST_WARPS];
        if (distance < 32) {
            Scalar* numbers = reinterpret_cast<Scalar*>(&own);
            UNROLL for (int at = 0; at < sizeof(Value) / sizeof(Scalar); at++) numbers[at] =
                Lanes::in_step(32).value_of(numbers[at], (threadIdx.x - lane + source) % 32);
            return own;
        }
        if (lane % 32 == 0) of_warps[lane / 32] = own;
        // Each warp reads what another has written.
        __syncthreads();
        own = of_warps[source / 32];
        // The next exchange overwrites those.
        __syncthreads();
        return own;
    }

    // Every lane of two neighbouring runs merges them. The first lane of the second run keeps the pivots'
    // equations.
    INLINE void merge(Summary& summary, Equation<3 * WIDTH> (&kept)[WIDTH], int distance) {
        // The columns are WIDTH unknowns each of the joint, the right end and the left end. The joint is the
        // first run's right end and the second run's left end.
        Equation<3 * WIDTH> rows[2 * WIDTH] = {};
        Summary first = value_of(summary, lane & ~distance, distance);
        Summary second = value_of(summary, lane | distance, distance);
        UNROLL for (int row = 0; row < WIDTH; row++) {
            // The equations from the joint between the runs come first too.
            int first_at = row < HALF ? WIDTH + row : row - HALF,
                second_at = row < HALF ? HALF + row : WIDTH + row;
            UNROLL for (int col = 0; col < 2 * WIDTH + SIDES; col++) {
                rows[first_at].at[col < WIDTH ? col : WIDTH + col] = first.rows[row].at[col];
                int of_second = col < WIDTH || col >= 2 * WIDTH ? WIDTH + col : col - WIDTH;
                rows[second_at].at[of_second] = second.rows[row].at[col];
            }
        }
        UNROLL for (int k = 0; k < WIDTH; k++) elimination.eliminate(rows, k);
        UNROLL for (int row = 0; row < WIDTH; row++) {
            if ((lane & (2 * distance - 1)) == distance) kept[row] = rows[row];
            UNROLL for (int col = 0; col < 2 * WIDTH + SIDES; col++) summary.rows[row].at[col] =
                rows[WIDTH + row].at[WIDTH + col];
        }
        elimination.watch(summary);
    }

    // At each position of the two ends of a whole system, one unknown lies outside it and has no
    // coefficients. So both can count as one.
    INLINE Ends solve_whole(const Summary& summary) {
        Equation<WIDTH> rows[WIDTH];
        UNROLL for (int row = 0; row < WIDTH; row++) {
            UNROLL for (int col = 0; col < WIDTH + SIDES; col++) {
                rows[row].at[col] =
                    summary.rows[row].at[WIDTH + col] + (col < WIDTH ? summary.rows[row].at[col] : scalar(0));
            }
        }
        UNROLL for (int k = 0; k < WIDTH; k++) elimination.eliminate(rows, k);
        Ends ends;
        UNROLL for (int k = WIDTH - 1; k >= 0; k--) {
            ends.at[WIDTH + k] = ends.at[k] = substituted(rows[k], k, [&](int col) { return ends.at[col]; });
        }
        return ends;
    }

    // Takes the ends of two merged runs to those of this lane's.
    INLINE void part_ends(Ends& ends, const Equation<3 * WIDTH> (&kept)[WIDTH], int distance) const {
        Unknown middle[WIDTH];
        UNROLL for (int k = WIDTH - 1; k >= 0; k--) {
            middle[k] = substituted(
                kept[k], k, [&](int col) { return col < WIDTH ? middle[col] : ends.at[col - WIDTH]; });
        }
        UNROLL for (int k = 0; k < WIDTH; k++) {
            Unknown value = value_of(middle[k], lane & -2 * distance | distance, distance);
            if (lane & distance) {
                ends.at[WIDTH + k] = value;
            } else {
                ends.at[k] = value;
            }
        }
    }

    // Finds the ends of this lane's run, unless the launch only writes summaries.
    INLINE bool find_ends(Summary summary, Ends& ends) {
        Equation<3 * WIDTH> kept[WIDTH] = {};
        elimination.watch(summary);
        NO_UNROLL for (int distance = 1; distance < lanes; distance *= 2) merge(summary, kept, distance);
        if (arguments.summaries) {
            if (writes && lane == 0) static_cast<Summary*>(arguments.summaries)[group] = summary;
            return false;
        }
        ends = arguments.ends ? static_cast<const Ends*>(arguments.ends)[group] : solve_whole(summary);
        NO_UNROLL for (int distance = lanes / 2; distance > 0; distance /= 2) part_ends(ends, kept, distance);
        return true;
    }

    INLINE void judge(bool is_suspect) const {
        if (is_suspect || elimination.is_suspect()) arguments.suspects[system / arguments.rhs_count] = 1;
    }
};
