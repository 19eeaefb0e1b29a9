// The columns that a block owns in reduction.cu, and its pass over them in each step.
#pragma once
#include "async_copy.cuh"
#include "reduction_exchange.cuh"
#include "spectral.cuh"
#include "vector.cuh"

// The lanes of a warp that have one matrix.
constexpr int GROUP_LANES = HOLDER == Holder::Lanes ? 8 : 32;
constexpr bool HAS_ONE_BLOCK = HOLDER == Holder::Lanes || HOLDER == Holder::Block;

// These keep a value in a register. The compiler would otherwise read it from a special register at each use,
// which takes as long as a load.
INLINE int pinned(int value) {
    asm volatile("" : "+r"(value));
    return value;
}

INLINE char* pinned(const void* shared) {
    return static_cast<char*>(__cvta_shared_to_generic(u32(pinned(int(__cvta_generic_to_shared(shared))))));
}

// A block's share of the part of one matrix that earlier stages have left. Rows and columns are counted from
// that part's corner.
struct Share {
    const ReductionArguments& arguments;
    u64 matrix;
    // The last step's update is A − v wᴴ − w vᴴ.
    Scalar* v;
    int order = arguments.order;
    // The rows with the zeros that fill the last vector.
    int length = (order + VECTOR - 1) / VECTOR * VECTOR;
    Scalar* w = v + length;
    // The column from which the step makes its reflector, with zeros down to the row of that reflector's 1.
    Scalar* x = w + length;
    int blocks = HAS_ONE_BLOCK ? 1 : arguments.blocks;
    int block = blockIdx.x % blocks;
    int own_cols = (order - block + blocks - 1) / blocks;
    Lanes lanes = Lanes::in_step(GROUP_LANES);
    Threads threads = HOLDER == Holder::Lanes ? Threads{lanes.lane, GROUP_LANES}
                                              : Threads{pinned(threadIdx.x), int(blockDim.x)};
    Threads warps = {threads.own / GROUP_LANES, threads.count / GROUP_LANES};

    INLINE int col(int own) const { return own * blocks + block; }

    // A column in the global memory that holds the matrix between stages.
    INLINE Scalar* trailing(int col) const {
        return arguments.trailing +
               (matrix * arguments.n + arguments.first + col) * arguments.trailing_pitch + arguments.first;
    }

    // Where the input has this entry or its mirror image.
    INLINE const Scalar* input(int row, int col) const {
        return arguments.a + (matrix * order + min(row, col)) * order + max(row, col);
    }

    // Calls `visit` with the own number, the row and the column of each entry, including the last zeros.
    template <class Visit> INLINE void for_each_entry(int first_own, int first_row, Visit visit) const {
        NO_UNROLL for (int own = first_own + warps.own; own < own_cols; own += warps.count) {
            NO_UNROLL for (int row = first_row + lanes.lane; row < length; row += GROUP_LANES)
                visit(own, row, col(own));
        }
    }
};

// Brings the largest entry of the input near 1. A matrix that is not finite becomes zero.
struct Scaling {
    Real largest;
    PowerOfTwo power = PowerOfTwo::bringing(largest, 0);

    INLINE Scalar applied(Scalar stored, int row, int col) const {
        Scalar entry = row == col ? scalar(real_part(stored)) : row < col ? conjugated(stored) : stored;
        return is_finite(largest) ? power.applied(entry) : scalar(0);
    }
};

// Columns in shared memory. One pass applies the last update to them and multiplies them by x.
class HeldColumns {
    Share share;
    Scalar* entries;

    INLINE Scalar* column(int own) const { return entries + own * share.arguments.pitch; }

    template <class Source> INLINE void fetch_all(Source source) const {
        share.for_each_entry(0, 0, [&](int own, int row, int col) {
            if (row < share.order) {
                fetch(column(own) + row, source(row, col));
            } else {
                column(own)[row] = scalar(0);
            }
        });
        await_fetches();
    }

public:
    INLINE HeldColumns(const Share& share, void* memory)
        : share(share), entries(static_cast<Scalar*>(memory)) {}

    INLINE void load_input(Scaling scaling) const {
        fetch_all([&](int row, int col) { return share.input(row, col); });
        share.for_each_entry(0, 0, [&](int own, int row, int col) {
            column(own)[row] = scaling.applied(column(own)[row], row, col);
        });
    }

    INLINE void load_trailing() const {
        fetch_all([&](int row, int col) { return share.trailing(col) + row; });
    }

    // A team of lanes takes each column from the own number `first` on. Neighbouring lanes are in different
    // teams and have the same rows, so that they share their reads of the vectors.
    template <class Exchange> INLINE void pass(const Exchange& exchange, int first, int top) const {
        // All loads of a round come before its stores, which might overlap them for all that the compiler
        // knows.
        constexpr int ROUND = HAS_ONE_BLOCK ? 2 : 4;
        int team_bits = HOLDER == Holder::Lanes ? 3 : share.arguments.team_bits, teams = 1 << team_bits;
        int lane = share.threads.own & (GROUP_LANES - 1);
        Threads team = {lane >> team_bits, GROUP_LANES >> team_bits};
        NO_UNROLL for (int start = first + share.warps.own * teams; start < share.own_cols;
                       start += share.warps.count * teams) {
            // A team without a column takes part only for the sake of the shuffles.
            int wanted = start + (lane & (teams - 1)), own = min(wanted, share.own_cols - 1);
            int col = share.col(own), end = own == wanted ? share.length / VECTOR : 0;
            Vector* vectors = reinterpret_cast<Vector*>(column(own));
            Scalar weight_of_v = conjugated(share.w[col]), weight_of_w = conjugated(share.v[col]);
            Scalar sums[VECTOR] = {};
            auto update = [&](Vector& entries, int place) {
                auto part_of = [&](const Scalar* whole) {
                    return reinterpret_cast<const Vector*>(whole)[place];
                };
                Vector v = part_of(share.v), w = part_of(share.w), x = part_of(share.x);
                UNROLL for (int i = 0; i < VECTOR; i++) {
                    Scalar& entry = entries.at[i];
                    entry = minus_product(minus_product(entry, v.at[i], weight_of_v), w.at[i], weight_of_w);
                    sums[i] = plus_product(sums[i], conjugated(entry), x.at[i]);
                }
            };
            int place = top / VECTOR + team.own;
            NO_UNROLL for (; place + (ROUND - 1) * team.count < end; place += ROUND * team.count) {
                Vector entries[ROUND];
                UNROLL for (int r = 0; r < ROUND; r++) entries[r] = vectors[place + r * team.count];
                UNROLL for (int r = 0; r < ROUND; r++) update(entries[r], place + r * team.count);
                UNROLL for (int r = 0; r < ROUND; r++) vectors[place + r * team.count] = entries[r];
            }
            NO_UNROLL for (; place < end; place += team.count) {
                Vector entries = vectors[place];
                update(entries, place);
                vectors[place] = entries;
            }
            // Each lane reads the row `top`, which mirrors the next column.
            __syncwarp();
            Scalar entry = conjugated(column(own)[top]);
            UNROLL for (int i = 1; i < VECTOR; i++) sums[0] = sums[0] + sums[i];
            UNROLL for (int distance = GROUP_LANES / 2; distance > 1; distance /= 2) {
                if (distance >= teams) sums[0] = sums[0] + share.lanes.scalar_across(sums[0], distance);
            }
            if (own == wanted) exchange.send(top, col, {sums[0], entry}, team);
        }
    }

    // Leaves the rows and columns from `top` on for the next stage, with the last update.
    INLINE void store(int first, int top) const {
        share.for_each_entry(first, top, [&](int own, int row, int col) {
            Scalar entry = minus_product(column(own)[row], share.v[row], conjugated(share.w[col]));
            if (row < share.order)
                share.trailing(col)[row] = minus_product(entry, share.w[row], conjugated(share.v[col]));
        });
    }
};

// Columns that stay in global memory, and are only read. As in LAPACK's latrd, the stage's updates are
// gathered in a panel, for one product to subtract afterwards: the current matrix is A − Lᴴ Rᴴ. Each update
// adds vᴴ and wᴴ to the rows of L, and w and v to the columns of R. Both start as zeros.
//
// The blocks own the columns of R in turn too, and send messages for them as for those of A.
class StreamedColumns {
    // A warp reads so many vectors of a column at once. stage.rs has their product.
    static constexpr int LOADS = 8;
    static constexpr int PIECE = 32 * LOADS;
    static constexpr int TEAM_LANES = 16;

    Share share;
    int width = 2 * share.arguments.steps;
    int own_panel_cols = (width - share.block + share.blocks - 1) / share.blocks;
    int most_pieces = (share.length / VECTOR + PIECE - 1) / PIECE;
    Message* of_panel;
    // The sum of each piece of each own column, with those of R first.
    Scalar* sums = reinterpret_cast<Scalar*>(of_panel + width);

    INLINE Scalar* left(int col) const {
        return share.arguments.left + (share.matrix * share.order + col) * width;
    }
    INLINE Scalar* right(int col) const {
        return share.arguments.right + (share.matrix * width + col) * share.length;
    }

    // Adds the update of step `step` to the block's parts of the panel.
    INLINE void gather(int first, int step) const {
        UNROLL for (int side = 0; side < 2; side++) {
            int col = 2 * (step - 1) + side;
            const Scalar* for_left = side == 0 ? share.v : share.w;
            const Scalar* for_right = side == 0 ? share.w : share.v;
            NO_UNROLL for (int own = first + threadIdx.x; own < share.own_cols; own += blockDim.x) {
                left(share.col(own))[col] = conjugated(for_left[share.col(own)]);
            }
            if (col % share.blocks != share.block) continue;
            NO_UNROLL for (int row = step + threadIdx.x; row < share.order; row += blockDim.x)
                right(col)[row] = for_right[row];
        }
    }

    INLINE void multiply_pieces(int first, int top) const {
        int count = (own_panel_cols + share.own_cols - first) * most_pieces;
        NO_UNROLL for (int turn = share.warps.own; turn < count; turn += share.warps.count) {
            // Every other step goes backwards, and so starts with what is still in the cache.
            int piece = top % 2 ? count - 1 - turn : turn, number = piece / most_pieces;
            const Scalar* column = number < own_panel_cols
                                       ? right(share.col(number))
                                       : share.trailing(share.col(first + number - own_panel_cols));
            int start = piece % most_pieces * PIECE + share.lanes.lane;
            auto is_needed = [&](int place) {
                return place >= top / VECTOR && place < share.length / VECTOR;
            };
            Vector entries[LOADS] = {};
            UNROLL for (int at = 0, place = start; at < LOADS; at++, place += 32) {
                if (is_needed(place)) entries[at] = reinterpret_cast<const Vector*>(column)[place];
            }
            Scalar sum = scalar(0);
            UNROLL for (int at = 0, place = start; at < LOADS; at++, place += 32) {
                Vector x = reinterpret_cast<const Vector*>(share.x)[is_needed(place) ? place : 0];
                UNROLL for (int i = 0; i < VECTOR; i++) sum =
                    plus_product(sum, conjugated(entries[at].at[i]), x.at[i]);
            }
            sum = share.lanes.sum(sum);
            if (share.lanes.lane == 0) sums[piece] = sum;
        }
    }

    INLINE Scalar sum_of(int number, Threads team) const {
        Scalar sum = scalar(0);
        NO_UNROLL for (int at = team.own; at < most_pieces; at += team.count) sum =
            sum + sums[number * most_pieces + at];
        return sum;
    }

public:
    INLINE StreamedColumns(const Share& share, void* memory)
        : share(share), of_panel(static_cast<Message*>(memory)) {}

    INLINE void load_input(Scaling scaling) const {
        share.for_each_entry(0, 0, [&](int, int row, int col) {
            share.trailing(col)[row] =
                row < share.order ? scaling.applied(*share.input(row, col), row, col) : scalar(0);
        });
    }

    INLINE void load_trailing() const {}

    template <class Exchange> INLINE void pass(const Exchange& exchange, int first, int top) const {
        if (top > 1) gather(first, top - 1);
        // Other warps read the panel.
        __syncthreads();
        multiply_pieces(first, top);
        // Other threads add up the pieces.
        __syncthreads();
        NO_UNROLL for (int own = threadIdx.x; own < own_panel_cols; own += blockDim.x) {
            Message message = {sum_of(own, {0, 1}), conjugated(right(share.col(own))[top])};
            exchange.send(top, share.order + share.col(own), message, {0, 1});
        }
        exchange.receive(top, share.order, share.order + width, share.threads,
                         [&](int row, Message message) { of_panel[row - share.order] = message; });
        // Each team reads all of those messages.
        __syncthreads();
        Lanes lanes(TEAM_LANES);
        Threads team = {lanes.lane, TEAM_LANES};
        NO_UNROLL for (int own = first + threadIdx.x / TEAM_LANES; own < share.own_cols;
                       own += blockDim.x / TEAM_LANES) {
            int col = share.col(own);
            Scalar product = sum_of(own_panel_cols + own - first, team);
            Scalar entry = team.own == 0 ? conjugated(share.trailing(col)[top]) : scalar(0);
            UNROLL_BY(4) for (int at = team.own; at < width; at += TEAM_LANES) {
                Scalar weight = conjugated(left(col)[at]);
                product = minus_product(product, weight, of_panel[at].product);
                entry = minus_product(entry, weight, of_panel[at].entry);
            }
            exchange.send(top, col, {lanes.sum(product), lanes.sum(entry)}, team);
        }
    }

    INLINE void store(int first, int top) const { gather(first, top); }
};
