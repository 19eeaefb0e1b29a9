// Reduces Hermitian matrices to real tridiagonal ones by Householder's method, as LAPACK's hetd2 does. Each
// matrix is scaled first.
//
// A block takes one matrix, and holds its lower triangle in registers. The matrix is cut into squares of SIDE
// × SIDE entries, and each thread has the same entry of every square on and under the diagonal. So the work
// stays even while the finished rows and columns drop out. The SIDE neighbouring lanes that have the same
// columns are a team.
//
//   SIDE   The rows and columns of a square: 8 or 16. A block has SIDE × SIDE threads.
//   SPANS  The squares along each side, at most SIDE. Zeros pad the matrix to that size.
//
// `TridiagonalArguments` is defined in through_real.rs.
#include "arguments.cuh"
#include "spectral.cuh"

constexpr int ORDER = SIDE * SPANS;
constexpr int THREADS = SIDE * SIDE;
// In single precision, half of the registers are enough, and other blocks then fill the waits at the
// barriers.
constexpr int BLOCKS_AT_ONCE = DOUBLE ? 1 : 512 / THREADS;

// A column shorter than this counts as zero, where the largest entry of the matrix is about 1.
constexpr Real NEGLIGIBLE = ULP * ULP;

// through_real.rs computes the size of this struct, and must match it.
struct Shared {
    // Each row of A v has a share from each thread in its row, and one from each thread in its column, whose
    // entries stand for their mirror images. The odd pitch spreads both kinds over the banks.
    Scalar shares[2 * SIDE][ORDER + 1];
    // Even and odd steps have separate reflectors, so that one can be made while the last is still being
    // read.
    Scalar v[2][ORDER];
    Scalar tau[2];
    // τ A v.
    Scalar p[ORDER];
    Real diagonal[ORDER];
    Real subdiagonal[ORDER];
    Real largest_in_warp[THREADS / 32];
};

struct Reduction {
    const TridiagonalArguments& arguments;
    Shared& shared;
    int n = arguments.order;
    u64 first_entry = u64(blockIdx.x) * n * n;
    Lanes team = Lanes::in_step(SIDE);
    // This thread's position in each square.
    int own_row = threadIdx.x % SIDE;
    int own_col = threadIdx.x / SIDE;
    // By the square's row and column. Those above the diagonal are never used.
    Scalar a[SPANS][SPANS];

    INLINE int row(int span) const { return span * SIDE + own_row; }
    INLINE int col(int span) const { return span * SIDE + own_col; }

    template <class Visit> INLINE void for_each_square(Visit visit) {
        UNROLL for (int c = 0; c < SPANS; c++) { UNROLL for (int r = c; r < SPANS; r++) visit(r, c); }
    }

    // The squares on the diagonal get their upper triangles too.
    INLINE void load() {
        const Scalar* source = arguments.a + first_entry;
        for_each_square([&](int r, int c) {
            int lower_row = max(row(r), col(c));
            int lower_col = min(row(r), col(c));
            a[r][c] = lower_row < n ? source[lower_col * n + lower_row] : scalar(0);
        });
        UNROLL for (int span = 0; span < SPANS; span++) {
            Scalar& entry = a[span][span];
            if (own_row < own_col) entry = conjugated(entry);
            if (own_row == own_col) entry = scalar(real_part(entry));
        }
    }

    // Brings the largest entry near 1. A matrix that is not finite becomes zero.
    INLINE void scale() {
        Real largest = 0;
        for_each_square([&](int r, int c) { largest = larger(largest, size_of(a[r][c])); });
        largest = largest_across(Lanes::in_step(32), largest);
        if (threadIdx.x % 32 == 0) shared.largest_in_warp[threadIdx.x / 32] = largest;
        // Each thread reads the maxima of all warps.
        __syncthreads();
        for (Real of_warp : shared.largest_in_warp)
            largest = larger(largest, of_warp);
        if (threadIdx.x == 0) arguments.largest[blockIdx.x] = largest;
        PowerOfTwo power = PowerOfTwo::bringing(largest, 0);
        for_each_square(
            [&](int r, int c) { a[r][c] = is_finite(largest) ? power.applied(a[r][c]) : scalar(0); });
    }

    // Stores one team's reflector, whose 1 is in row `top`, as column `top` of the packed factors of a QR
    // factorisation.
    INLINE void store_reflector(int top, const Scalar (&v)[SPANS], Scalar tau) const {
        Scalar* column = arguments.factors + first_entry + top * n;
        UNROLL for (int r = 0; r < SPANS; r++) {
            if (row(r) < n) column[row(r)] = v[r];
        }
        if (own_row == 0) arguments.taus[u64(blockIdx.x) * n + top] = tau;
    }

    // Makes the reflector of column k, which lies in the span FIRST. The whole warp that holds the column
    // calls this.
    template <int FIRST> INLINE void make_reflector(int k) const {
        int top = k + 1;
        Scalar alpha = scalar(0);
        Real squares = 0;
        UNROLL for (int r = FIRST; r < SPANS; r++) {
            if (row(r) == top) alpha = a[r][FIRST];
            if (row(r) >= top) squares = plus_square(squares, a[r][FIRST]);
        }
        squares = real_part(team.sum(scalar(squares)));
        Reflector reflector(team.sum(alpha), squares > NEGLIGIBLE * NEGLIGIBLE ? squares : 0);
        // The warp's other teams have other columns, and took part only for the sake of the shuffles.
        if (col(FIRST) != k) return;

        Scalar v[SPANS] = {};
        UNROLL for (int r = FIRST; r < SPANS; r++) {
            v[r] = row(r) > top ? a[r][FIRST] * reflector.scale : scalar(row(r) == top);
            shared.v[k % 2][row(r)] = v[r];
        }
        if (row(FIRST) == k) {
            shared.tau[k % 2] = reflector.tau;
            shared.diagonal[k] = real_part(a[FIRST][FIRST]);
            shared.subdiagonal[k] = reflector.beta;
        }
        if (top < n) store_reflector(top, v, reflector.tau);
    }

    // Writes this thread's partial sums of A v to shared memory. `own_v` has the entries of v for its rows.
    template <int FIRST> INLINE void share_product(const Scalar* v, const Scalar (&own_v)[SPANS]) const {
        Scalar row_sums[SPANS] = {};
        UNROLL for (int c = FIRST; c < SPANS; c++) {
            Scalar weight = v[col(c)];
            Scalar mirrored_sum = scalar(0);
            UNROLL for (int r = c; r < SPANS; r++) {
                row_sums[r] = plus_product(row_sums[r], a[r][c], weight);
                if (r > c) mirrored_sum = plus_product(mirrored_sum, conjugated(a[r][c]), own_v[r]);
            }
            shared.shares[own_col][row(c)] = row_sums[c];
            shared.shares[SIDE + own_row][col(c)] = mirrored_sum;
        }
    }

    // Each thread adds up the shares of one row.
    template <int FIRST> INLINE void add_shares(Scalar tau) const {
        int at = FIRST * SIDE + threadIdx.x;
        if (at >= ORDER) return;
        Scalar sums[2] = {};
        UNROLL_BY(4) for (int share = 0; share < SIDE; share++) {
            sums[0] = sums[0] + shared.shares[share][at];
            sums[1] = sums[1] + shared.shares[SIDE + share][at];
        }
        shared.p[at] = tau * (sums[0] + sums[1]);
    }

    // A becomes A − v wᴴ − w vᴴ, where w is p − ½ τ (pᴴ v) v.
    template <int FIRST> INLINE void update(const Scalar* v, const Scalar (&own_v)[SPANS], Scalar tau) {
        Scalar own_w[SPANS];
        Scalar overlap = scalar(0);
        UNROLL for (int r = FIRST; r < SPANS; r++) {
            own_w[r] = shared.p[row(r)];
            overlap = plus_product(overlap, conjugated(own_w[r]), own_v[r]);
        }
        // This is ½ τ pᴴ v. It is real, since A is Hermitian.
        Real correction = real_part(team.sum(scalar(real_part(tau * overlap)))) / 2;
        UNROLL for (int r = FIRST; r < SPANS; r++) own_w[r] = own_w[r] - own_v[r] * correction;
        UNROLL for (int c = FIRST; c < SPANS; c++) {
            Scalar column_v = conjugated(v[col(c)]);
            Scalar column_w = conjugated(shared.p[col(c)]) - column_v * correction;
            UNROLL for (int r = c; r < SPANS; r++) {
                a[r][c] = minus_product(minus_product(a[r][c], own_v[r], column_w), own_w[r], column_v);
            }
        }
    }

    // Takes the columns from the span FIRST on. Each span has its own code, since registers need constant
    // indices.
    template <int FIRST> INLINE void reduce_from() {
        NO_UNROLL for (int k = FIRST * SIDE; k < min(n, (FIRST + 1) * SIDE); k++) {
            // Column k is with the team k % SIDE, whose warp makes the reflector.
            if (threadIdx.x / 32 == k % SIDE * SIDE / 32) make_reflector<FIRST>(k);
            // Every team reads the reflector.
            __syncthreads();
            const Scalar* v = shared.v[k % 2];
            Scalar tau = shared.tau[k % 2];
            Scalar own_v[SPANS];
            UNROLL for (int r = FIRST; r < SPANS; r++) own_v[r] = v[row(r)];
            share_product<FIRST>(v, own_v);
            // The shares of a row come from all warps.
            __syncthreads();
            add_shares<FIRST>(tau);
            // Every team reads all of p.
            __syncthreads();
            update<FIRST>(v, own_v, tau);
        }
        if constexpr (FIRST + 1 < SPANS) reduce_from<FIRST + 1>();
    }

    // The entries above the diagonal are zero, since only a lower triangle is read.
    INLINE void store_tridiagonal() const {
        Real* out = arguments.tridiagonal + first_entry;
        for (int c = own_col; c < n; c += SIDE) {
            for (int r = own_row; r < n; r += SIDE)
                out[c * n + r] = r == c ? shared.diagonal[c] : r == c + 1 ? shared.subdiagonal[c] : 0;
        }
    }
};

KERNEL void __launch_bounds__(THREADS, BLOCKS_AT_ONCE) tridiagonal(TridiagonalArguments arguments) {
    extern __shared__ uint4 memory[];
    Reduction reduction = {arguments, *reinterpret_cast<Shared*>(memory)};

    // Phase 1: load and scale the matrix.
    reduction.load();
    reduction.scale();

    // Phase 2: reflect it. The reflector of column k starts in row k + 1, which is where a QR factorisation
    // has its reflector k + 1. So reflector 0 is the identity.
    if (reduction.own_col == 0) reduction.store_reflector(0, {}, scalar(0));
    reduction.reduce_from<0>();

    // Phase 3: store the tridiagonal matrix. The barriers of the last step have made it visible.
    reduction.store_tridiagonal();
}
