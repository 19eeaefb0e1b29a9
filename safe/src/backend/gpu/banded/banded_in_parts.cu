// Solves narrow banded systems in parallel, by Gaussian elimination with row pivoting in the order of nested
// dissection.
//
// Any run of rows has unknowns that appear in no other row. Eliminating those leaves its "summary": WIDTH
// equations in the WIDTH unknowns at its left end and the WIDTH at its right end. A lane summarises ROWS
// rows, and the lanes of a group then merge neighbouring summaries in a tree. The last summary gives the
// ends, and substitution goes down the tree again. A system that is longer than a group has further levels:
// one launch writes each group's summary, others solve for their ends, and a last one repeats the elimination
// and substitutes.
//
// Each right-hand side is a system of its own, beside the probes of screen.cuh. A group is part of a warp or
// a whole block.
//
//   WIDTH            At least the diagonals beside the main one. Zeros pad those above it.
//   ROWS             The rows of a lane, which are more than WIDTH.
//   SIDES            The right-hand side and the probes.
//   TAKES_SUMMARIES  Whether the kernel is for the further levels. Apart, the two compile side by side.
//
// `PartsArguments` is defined in in_parts.rs.
#include "arguments.cuh"
#include "async_copy.cuh"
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

// The block's rows in shared memory: each diagonal, and then the right-hand side. The rows past the end are
// the identity's.
class StagedRows {
    static constexpr int PITCH = ROWS + 1;
    const Tree& tree;
    const PartsArguments& arguments = tree.arguments;
    Scalar* of_group;
    u64 group_start = u64(tree.part - tree.lane) * ROWS;

    // Up to ROWS lanes take their rows in turn, so that they move neighbours in global memory. `visit` gets
    // the place of a row, its number, and whether it exists.
    template <class Visit> INLINE void for_each_row(Visit visit) const {
        u32 sharers = min(tree.lanes, ROWS), position = tree.lane & (sharers - 1);
        u32 first = (tree.lane - position) * ROWS + position;
        if (sharers == ROWS && group_start + (first - position) + ROWS * ROWS <= arguments.n) {
            // Here all offsets are constants, which saves a quarter of the kernel's instructions.
            Scalar* staged = of_group + first + first / ROWS;
            UNROLL for (int turn = 0; turn < ROWS; turn++)
                visit(staged + turn * PITCH, group_start + first + turn * ROWS, true);
            return;
        }
        UNROLL_BY(4) for (u32 turn = 0, row = first; turn < ROWS; turn++, row += sharers) {
            visit(of_group + row + row / ROWS, group_start + row, group_start + row < arguments.n);
        }
    }

public:
    INLINE StagedRows(const Tree& tree, Scalar* memory)
        : tree(tree), of_group(memory + (threadIdx.x - tree.lane) * PITCH) {}

    INLINE Scalar& own(int row, int column) const {
        return of_group[(blockDim.x * column + tree.lane) * PITCH + row];
    }

    INLINE void load() const {
        u64 n = arguments.n, matrix = tree.system / arguments.rhs_count;
        const Scalar* bands = arguments.bands + matrix * arguments.bands_stride;
        const Scalar* b = arguments.b + matrix * arguments.b_stride + tree.system % arguments.rhs_count * n;
        int below = arguments.below, above = arguments.above;
        auto is_stored = [&](int column) { return column <= below + above || column > WIDTH; };
        for_each_row([&](Scalar* staged, u64 row, bool exists) {
            UNROLL for (int column = 0; column <= WIDTH + 1; column++) {
                fetch_if(exists && is_stored(column), staged + blockDim.x * PITCH * column,
                         (column > WIDTH ? b : bands + column * n) + row);
            }
        });
        // Each lane fills what is not fetched of its own rows.
        u64 start = u64(tree.part) * ROWS;
        bool is_padded = below + above < WIDTH || start + ROWS > n;
        NO_UNROLL for (int row = 0; row < ROWS && is_padded; row++) {
            UNROLL for (int column = 0; column <= WIDTH + 1; column++) {
                if (start + row >= n || !is_stored(column)) own(row, column) = scalar(column == below);
            }
        }
        await_fetches();
        // Other lanes have fetched this one's rows.
        __syncthreads();
        // The corners lie outside the matrix.
        NO_UNROLL for (int row = 0; row < below && start == 0; row++) {
            NO_UNROLL for (int column = 0; column < below - row; column++) own(row, column) = scalar(0);
        }
        NO_UNROLL for (u64 row = max(start, n - min(n, u64(above))); row < min(start + ROWS, n); row++) {
            NO_UNROLL for (int column = below + (n - row); column <= below + above; column++)
                own(row - start, column) = scalar(0);
        }
    }

    // One of this lane's rows, scaled by the power of two that brings its largest entry near 1.
    INLINE Equation<WIDTH + 1> equation(int row) const {
        constexpr u32 EXPONENT_BITS = DOUBLE ? 0x7ff00000 : 0x7f800000;
        constexpr u32 BITS_OF_PRODUCT = DOUBLE ? 2 * 1023u << 20 : 2 * 127u << 23;
        Equation<WIDTH + 1> equation;
        u32 exponent = 0;
        UNROLL for (int column = 0; column <= WIDTH + 1; column++) equation.at[column] = own(row, column);
        UNROLL for (int column = 0; column <= WIDTH; column++) {
            Real size = abs1(equation.at[column]);
            exponent = max(exponent, DOUBLE ? u32(__double2hiint(size)) : __float_as_uint(size));
        }
        u32 bits = BITS_OF_PRODUCT - (exponent & EXPONENT_BITS);
        Real factor = DOUBLE ? __hiloint2double(bits, 0) : __uint_as_float(bits);
        UNROLL for (int column = 0; column <= WIDTH + 1; column++) equation.at[column] =
            equation.at[column] * factor;
        UNROLL for (int probe = 0; probe < SIDES - 1; probe++) {
            equation.at[WIDTH + 2 + probe] =
                scalar(probe_entry(probe * u32(arguments.n) + tree.part * ROWS + row));
        }
        return equation;
    }

    // Stores the first column as the solution.
    INLINE void store() const {
        // Each lane stores rows that others have solved.
        __syncthreads();
        Scalar* x = arguments.x + tree.system * arguments.n;
        for_each_row([&](const Scalar* staged, u64 row, bool exists) {
            if (tree.writes && exists) x[row] = *staged;
        });
    }
};

#if !TAKES_SUMMARIES
// A lane counts its unknowns from the first column of its first row. Its left end is the first WIDTH of them.
KERNEL void __launch_bounds__(32 * MOST_WARPS, 1) solve_level(PartsArguments arguments) {
    extern __shared__ Scalar memory[];
    Tree tree = {arguments};
    StagedRows staged(tree, memory);
    staged.load();

    // Phase 1: the first rows are a summary as they are, and each further row moves its right end on by one.
    Summary summary = {};
    UNROLL for (int row = 0; row < WIDTH; row++) {
        Equation<WIDTH + 1> own = staged.equation(row);
        UNROLL for (int at = 0; at <= WIDTH; at++) summary.rows[row].at[(row + at + WIDTH) % (2 * WIDTH)] =
            own.at[at];
        UNROLL for (int side = 0; side < SIDES; side++) summary.rows[row].at[2 * WIDTH + side] =
            own.at[WIDTH + 1 + side];
    }
    // These have the right end, the unknown after it, and the left end.
    Equation<2 * WIDTH + 1> pivots[ROWS - WIDTH];
    UNROLL for (int row = WIDTH; row < ROWS; row++) {
        Equation<WIDTH + 1> own = staged.equation(row);
        // The new row comes last, and has nothing of the left end. The summary has nothing of the new
        // unknown, and its equation number HALF, which has the diagonal entry, comes first.
        Equation<2 * WIDTH + 1> rows[WIDTH + 1] = {};
        UNROLL for (int at = 0; at <= WIDTH + SIDES; at++) rows[WIDTH].at[at <= WIDTH ? at : WIDTH + at] =
            own.at[at];
        UNROLL for (int at = 0; at < WIDTH * (2 * WIDTH + SIDES); at++) {
            int from = at % WIDTH, col = at / WIDTH;
            int to = from == HALF ? 0 : from + (from < HALF);
            rows[to].at[col + (col >= WIDTH)] = summary.rows[from].at[col];
        }
        tree.elimination.eliminate(rows, 0);
        pivots[row - WIDTH] = rows[0];
        // The other equations, without the eliminated unknown, are the next summary.
        UNROLL for (int at = 0; at < WIDTH * (2 * WIDTH + SIDES); at++) {
            summary.rows[at % WIDTH].at[at / WIDTH] = rows[1 + at % WIDTH].at[1 + at / WIDTH];
        }
    }

    // Phase 2: find the ends, and substitute for the unknowns between them.
    Ends ends;
    if (!tree.find_ends(summary, ends)) return;
    Unknown unknowns[ROWS + WIDTH];
    UNROLL for (int k = 0; k < WIDTH; k++) {
        unknowns[ROWS + k] = ends.at[k];
        unknowns[k] = ends.at[WIDTH + k];
    }
    UNROLL for (int row = ROWS - 1; row >= WIDTH; row--) {
        unknowns[row] = substituted(pivots[row - WIDTH], 0, [&](int col) {
            return unknowns[col <= WIDTH ? row + col : col - WIDTH - 1];
        });
    }

    // Phase 3: judge and store them.
    Real taint = 0, largest = 0;
    UNROLL for (int k = 0; k < ROWS + WIDTH; k++) {
        UNROLL for (int side = 0; side < SIDES; side++) {
            taint = tainted(taint, unknowns[k].at[side]);
            if (side > 0) largest = fmax(largest, abs1(unknowns[k].at[side]));
        }
        int row = k - arguments.below;
        if (row >= 0 && row < ROWS) staged.own(row, 0) = unknowns[k].at[0];
    }
    tree.judge(taint != 0 || largest > MOST_BANDED_PROBE);
    staged.store();
}
#else
// A lane takes a summary that an earlier launch has written, and gives it its ends.
KERNEL void __launch_bounds__(32 * MOST_WARPS, 1) solve_level(PartsArguments arguments) {
    Tree tree = {arguments};
    u64 own = u64(tree.system) * arguments.n + tree.part;
    bool exists = tree.part < arguments.n;
    Summary summary = {};
    if (exists) {
        summary = static_cast<const Summary*>(arguments.own_summaries)[own];
    } else {
        // Rows of the identity have only the unknowns that lie within their run.
        UNROLL for (int k = 0; k < WIDTH; k++) {
            summary.rows[k].at[k] = scalar(k < arguments.below);
            summary.rows[k].at[WIDTH + k] = scalar(k >= arguments.below);
        }
    }
    Ends ends;
    if (!tree.find_ends(summary, ends)) return;
    tree.judge(false);
    if (exists && tree.writes) static_cast<Ends*>(arguments.own_ends)[own] = ends;
}
#endif
