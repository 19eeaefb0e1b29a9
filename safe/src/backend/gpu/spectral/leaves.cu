// The eigenvalues of small real tridiagonal matrices by the implicit QL method, and their vectors if they are
// the leaves of divide_and_conquer.cu. A block is one warp. A few threads take each leaf, and each repeats
// the sweeps for its own rows of the vectors. So they need nothing from each other.
//
//   LEAF_ROWS  The rows of the vectors that one thread has.
//
// `LeafArguments` is defined in leaves.rs.
#include "arguments.cuh"
#include "spectral.cuh"

// One thread's memory for a leaf: both diagonals, and its rows of the vectors. A warp's lanes are
// interleaved.
template <int ROWS> struct LeafShare {
    Real* memory;

    INLINE Real& d(int k) const { return memory[32 * (ROWS + 2) * k]; }
    INLINE Real& e(int k) const { return memory[32 * ((ROWS + 2) * k + 1)]; }
    INLINE Real& vector(int row, int k) const { return memory[32 * ((ROWS + 2) * k + 2 + row)]; }

    // One sweep of the implicit QL method over an unreduced block, with Wilkinson's shift from its top.
    // Returns a bit for each of the block's couplings that is still above the tolerance.
    INLINE u32 sweep(int top, int bottom, Real tolerance) const {
        Real g = (d(top + 1) - d(top)) / (2 * e(top)), below = d(bottom);
        g = below - d(top) + e(top) / (g + copysign(sqrt(fma(g, g, Real(1))), g));
        // This is the recurrence of EISPACK's imtql2, whose p, f and b are `change`, `bulge` and `beside`.
        Real sine = 1, cosine = 1, change = 0, right[ROWS + 1], next_d = d(bottom - 1),
             next_e = e(bottom - 1);
        UNROLL for (int row = 0; row < ROWS; row++) right[row] = vector(row, bottom);
        u32 coupled = 0;
        NO_UNROLL for (int i = bottom - 1; i >= top; i--) {
            // The loads come first, so that the recurrence never waits for one.
            Real own_d = next_d, bulge = sine * next_e, beside = cosine * next_e, left[ROWS + 1];
            next_d = d(max(i - 1, 0));
            next_e = e(max(i - 1, 0));
            UNROLL for (int row = 0; row < ROWS; row++) left[row] = vector(row, i);
            // A bulge that has all but vanished ends the rotations.
            Real squares = fma(bulge, bulge, g * g);
            bool is_rotated = squares > LEAST_SQUARES;
            Real scale = quick_reciprocal_root(squares);
            if (!DOUBLE) scale = fma(fma(-squares * scale, scale, Real(1)), scale / 2, scale);
            sine = is_rotated ? bulge * scale : 0;
            cosine = is_rotated ? g * scale : 1;
            Real coupling = is_rotated ? squares * scale : 0;
            g = below - change;
            Real mixed = fma(own_d - g, sine, 2 * cosine * beside);
            change = sine * mixed;
            d(i + 1) = g + change;
            e(i + 1) = coupling;
            coupled |= u32(coupling > tolerance) << (i + 1);
            g = fma(cosine, mixed, -beside);
            UNROLL for (int row = 0; row < ROWS; row++) {
                vector(row, i + 1) = fma(sine, left[row], cosine * right[row]);
                right[row] = fma(cosine, left[row], -sine * right[row]);
            }
            below = own_d;
        }
        UNROLL for (int row = 0; row < ROWS; row++) vector(row, top) = right[row];
        d(top) -= change;
        e(top) = g;
        return coupled & ~(1u << bottom) | u32(fabs(g) > tolerance) << top;
    }

    // The number of values before value k in rising order.
    INLINE int place_of(int k, int order) const {
        int place = 0;
        UNROLL_BY(4)
        for (int other = 0; other < order; other++)
            place += d(other) < d(k) || (d(other) == d(k) && other < k);
        return place;
    }
};

// Each of a leaf's `threads` has ROWS rows of its vectors.
template <int ROWS, class Value> INLINE void solve(const LeafArguments& arguments, u32 threads) {
    constexpr int MOST_SWEEPS = 30 * 32;
    extern __shared__ Real shares[];
    LeafShare<ROWS> own = {shares + threadIdx.x};
    int order = arguments.order, n = arguments.n;
    u32 first = u32(thread_index()) / threads * order;
    if (first >= arguments.batch * arguments.padded) return;
    int matrix = first / arguments.padded, start = first % arguments.padded;
    int first_row = u32(thread_index()) % threads * ROWS;
    const Real* entries = arguments.tridiagonal + 2 * u64(matrix) * n;
    Real tolerance = ULP / 8 * arguments.bounds[matrix], padding = 2 * arguments.bounds[matrix] + 1;
    // A bit for each entry beside the diagonal that is not negligible.
    u32 coupled = 0;
    UNROLL_BY(4) for (int k = 0; k < order; k++) {
        own.d(k) = start + k < n ? entries[2 * (start + k)] : padding;
        own.e(k) = start + k < n ? entries[2 * (start + k) + 1] : 0;
        coupled |= u32(k + 1 < order && fabs(own.e(k)) > tolerance) << k;
        UNROLL for (int row = 0; row < ROWS; row++) own.vector(row, k) = first_row + row == k;
    }
    // Tearing takes the magnitude of each coupling from the two diagonal entries beside it.
    if (start > 0 && start < n) own.d(0) -= fabs(entries[2 * start - 1]);
    own.d(order - 1) -= fabs(own.e(order - 1));

    NO_UNROLL for (int sweeps = 0; coupled != 0 && sweeps < MOST_SWEEPS; sweeps++) {
        int top = __ffs(coupled) - 1, bottom = top + __ffs(~(coupled >> top)) - 1;
        coupled = coupled >> bottom << bottom | own.sweep(top, bottom, tolerance);
    }
    if (coupled != 0) arguments.rejections[matrix] = 1;

    NO_UNROLL for (int k = 0; k < order; k++) {
        u64 place = first + own.place_of(k, order);
        if (first_row == 0) static_cast<Value*>(arguments.values)[place] = own.d(k);
        UNROLL for (int row = 0; row < ROWS; row++) {
            if (first_row + row < order)
                arguments.vectors[place * order + first_row + row] = own.vector(row, k);
        }
    }
}

KERNEL void solve_leaves(LeafArguments arguments) {
    solve<LEAF_ROWS, double>(arguments, (arguments.order + LEAF_ROWS - 1) / LEAF_ROWS);
}

KERNEL void find_values(LeafArguments arguments) { solve<0, Real>(arguments, 1); }
