// One stage of Householder's reduction of Hermitian matrices to real tridiagonal ones. The first stage scales
// each matrix.
//
// A group of threads takes a matrix, and if it has several blocks, they own the whole columns in turn. In
// each step, a pass multiplies the columns by x, the column that is to be reflected. The owners exchange
// those products and the next column. Meanwhile each block makes the reflector I − τ v vᴴ for itself, where v
// is a multiple of x below its 1. That gives A v, the update, and the next x.
//
//   HOLDER  What holds a matrix; see stage.rs.
//
// `ReductionArguments` is defined in reduction.rs.
#include "reduction_columns.cuh"

// stage.rs has the same.
constexpr int MOST_WARPS = 16;
// A column shorter than this counts as zero, where the largest entry of the matrix is about 1.
constexpr Real NEGLIGIBLE = ULP * ULP;

template <Holder> struct Methods {
    typedef HeldColumns Columns;
    typedef WithinBlock Exchange;
};

template <> struct Methods<Holder::Grid> : Methods<Holder::Block> {
    typedef WithinGrid Exchange;
};

template <> struct Methods<Holder::GlobalMemory> : Methods<Holder::Grid> {
    typedef StreamedColumns Columns;
};

// What one thread finds in a step for all others of its group. It comes first in the group's memory, and
// stage.rs has its size.
struct alignas(16) Findings {
    // The entry of the reflected column in the row of the reflector's 1.
    Scalar alpha;
    // That row of τ A v.
    Scalar product;
    // A term from each warp for the two sums of a step, so that each sum needs one barrier.
    alignas(16) Real terms[2][HOLDER == Holder::Lanes ? 2 : MOST_WARPS];
};

class Reduction {
    const ReductionArguments& arguments;
    Share share;
    // One block of a group stores its results. Lanes past the end of the batch repeat the last matrix.
    bool writes;
    Methods<HOLDER>::Exchange exchange = {arguments, share.matrix, share.x + share.length};
    Methods<HOLDER>::Columns columns = {share, share.v + arguments.columns_offset};
    Findings& findings = reinterpret_cast<Findings*>(share.v)[-1];
    Real* tridiagonal = arguments.tridiagonal + 2 * share.matrix * arguments.n;

    // A warp without rows only keeps to the barriers, and so leaves the others its time.
    INLINE bool has_rows(int top) const { return top + share.warps.own * GROUP_LANES < share.order; }

    // Synchronises the group, and gives the sum of its terms to the warps that have rows from `top` on. No
    // warp has a term unless it had rows a step earlier.
    template <int NUMBER> INLINE Real sum_over_group(Real term, int top) const {
        if (has_rows(top - 1)) term = share.lanes.sum(term);
        if (share.warps.count > 1 && (share.threads.own & 31) == 0)
            findings.terms[NUMBER][share.warps.own] = term;
        __syncthreads();
        if (share.warps.count == 1 || !has_rows(top)) return term;
        Real sums[4] = {};
        UNROLL for (int first = 0; first < MOST_WARPS; first += 4) {
            if (first >= share.warps.count) break;
            UNROLL for (int at = 0; at < 4; at++) sums[at] += findings.terms[NUMBER][first + at];
        }
        return (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }

    INLINE void load() const {
        NO_UNROLL for (int at = share.threads.own; at < 3 * share.length; at += share.threads.count)
            share.v[at] = scalar(0);
        if (HOLDER != Holder::Lanes && threadIdx.x < 2 * MOST_WARPS)
            findings.terms[threadIdx.x % 2][threadIdx.x / 2] = 0;
        if (share.threads.own == 0) findings.alpha = scalar(0);
        if (arguments.first > 0) return columns.load_trailing();
        Real largest = 0;
        UNROLL_BY(4) for (int col = share.lanes.lane; col < share.order; col += GROUP_LANES) {
            largest = larger(largest, arguments.largest_in_columns[share.matrix * share.order + col]);
        }
        largest = largest_across(share.lanes, largest);
        if (writes && share.threads.own == 0) arguments.largest[share.matrix] = largest;
        columns.load_input({largest});
    }

    // Makes the reflector whose 1 is in row `top`. It leaves p = τ A v in `w` and the next column in `x`, and
    // returns this thread's share of τ pᴴ v.
    INLINE Real reflect(int top, Real squares) const {
        Reflector reflector(findings.alpha, squares > NEGLIGIBLE * NEGLIGIBLE ? squares : 0);
        // A stage starts with the identity, since the last one has made the reflector of that row.
        bool stores = writes && (top > 0 || arguments.first == 0);
        u64 number = share.matrix * arguments.n + arguments.first + top,
            first_entry = number * arguments.n + arguments.first;
        if (stores && share.threads.own == 0) {
            if (top > 0) tridiagonal[2 * (arguments.first + top) - 1] = reflector.beta;
            if (arguments.taus) arguments.taus[number] = reflector.tau;
        }
        Scalar overlap = scalar(0);
        Scalar* stored_v = stores && arguments.v ? arguments.v + first_entry : nullptr;
        Scalar* stored_u = stores && arguments.u ? arguments.u + first_entry : nullptr;
        exchange.receive(top, top, share.order, share.threads, [&](int row, Message message) {
            Scalar v = row == top ? scalar(1) : share.x[row] * reflector.scale;
            Scalar p = reflector.tau * plus_product(message.entry, reflector.scale, message.product);
            share.v[row] = v;
            share.w[row] = p;
            share.x[row] = message.entry;
            if (row == top) findings.product = p;
            overlap = plus_product(overlap, conjugated(p), v);
            if (stored_v) stored_v[row] = v;
            if (stored_u) stored_u[row] = v * conjugated(reflector.tau);
        });
        return real_part(reflector.tau * overlap);
    }

    // Makes w = p − ½ τ (pᴴ v) v, as LAPACK's hetd2 does, and updates the next column. Returns this thread's
    // share of its squares under the diagonal.
    INLINE Real update_next_column(int top, Real correction) const {
        Scalar weight_of_v = conjugated(findings.product - scalar(correction));
        Real squares = 0;
        NO_UNROLL for (int row = top + share.threads.own; row < share.order; row += share.threads.count) {
            Scalar v = share.v[row], w = share.w[row] - v * correction;
            Scalar entry = minus_product(share.x[row] - w, v, weight_of_v);
            share.w[row] = w;
            share.x[row] = row > top + 1 ? entry : scalar(0);
            if (row > top) squares = plus_square(squares, entry);
            if (row == top + 1) findings.alpha = entry;
            if (row == top && writes) tridiagonal[2 * (arguments.first + top)] = real_part(entry);
        }
        return squares;
    }

    // Bounds the eigenvalues by Gershgorin's theorem. One warp calls this.
    INLINE void conclude() const {
        int n = arguments.n;
        Real bound = 0;
        UNROLL_BY(2) for (int row = share.lanes.lane; row < n && writes; row += GROUP_LANES) {
            Real above = row > 0 ? tridiagonal[2 * row - 1] : 0,
                 below = row + 1 < n ? tridiagonal[2 * row + 1] : 0;
            bound = fmax(bound, fabs(above) + fabs(tridiagonal[2 * row]) + fabs(below));
        }
        bound = share.lanes.greatest(bound);
        if (!writes || share.lanes.lane != 0) return;
        arguments.bounds[share.matrix] = bound;
        tridiagonal[2 * n - 1] = 0;
    }

public:
    INLINE Reduction(const ReductionArguments& arguments, u64 matrix, const Scalar* memory)
        : arguments(arguments), share{arguments, min(matrix, arguments.batch - 1),
                                      reinterpret_cast<Scalar*>(pinned(memory) + sizeof(Findings))},
          writes(matrix < arguments.batch && share.block == 0) {}

    INLINE void reduce() const {
        load();
        Real squares = 0;
        // The first own column that has not dropped out.
        int first = 0;
        NO_UNROLL for (int top = 0; top <= arguments.steps; top++) {
            first += share.col(first) < top;
            // The pass reads the whole of each vector.
            __syncthreads();
            columns.pass(exchange, first, top);
            squares = sum_over_group<0>(squares, top);
            Real correction = sum_over_group<1>(has_rows(top) ? reflect(top, squares) : 0, top) / 2;
            squares = has_rows(top) ? update_next_column(top, correction) : 0;
        }
        // Both endings read what other threads have written in the last step.
        __syncthreads();
        if (!HAS_ONE_BLOCK || arguments.steps + 1 < share.order) {
            if (share.block > 0 || writes) columns.store(first, arguments.steps);
        } else if (share.warps.own == 0) {
            conclude();
        }
    }
};

// Where several blocks have a multiprocessor, they fill each other's waits.
constexpr int RESIDENT_BLOCKS = HOLDER == Holder::Block && sizeof(Scalar) < 16 ? 2 : 1;

KERNEL void __launch_bounds__(32 * MOST_WARPS, RESIDENT_BLOCKS)
    reduce_to_tridiagonal(ReductionArguments arguments) {
    extern __shared__ Vector memory[];
    if constexpr (HOLDER == Holder::Lanes) {
        int group = threadIdx.x / GROUP_LANES;
        Reduction(arguments, thread_index() / GROUP_LANES, memory->at + group * arguments.stride).reduce();
    } else if constexpr (HOLDER == Holder::Block) {
        Reduction(arguments, blockIdx.x, memory->at).reduce();
    } else {
        u32 groups = gridDim.x / arguments.blocks;
        NO_UNROLL for (u64 matrix = blockIdx.x / arguments.blocks; matrix < arguments.batch;
                       matrix += groups) {
            Reduction(arguments, matrix, memory->at).reduce();
            // The next matrix overwrites the shared memory.
            __syncthreads();
        }
    }
}
