// The eigenvalues of small and middling Hermitian matrices, without their vectors. Householder's method makes
// a matrix tridiagonal, as LAPACK's hetd2 does. Each eigenvalue is then found by bisection, as in stebz, so
// nothing can fail to converge.
//
// In the reduction, a team takes one column at a time. In the bisection, each thread takes some eigenvalues.
// spectral_tile.cuh describes the threads and the memory, and has more parameters.
//
//   AT_ONCE  The eigenvalues that a thread finds together.
#include "column_norm.cuh"
#include "spectral_tile.cuh"

// An entry beside the diagonal counts as at least this, where the largest entry of the matrix is about 1.
constexpr Real LEAST_COUPLING = ULP / 256;

// Only the diagonal and the entries just under it are of use afterwards.
INLINE void make_tridiagonal(const Workers& workers, const Tile& tile) {
    constexpr Real NEGLIGIBLE = UNIT * ULP * ULP;
    const Lanes& lanes = workers.lanes;
    int n = tile.cols;
    Scalar* p = tile.scratch();
    NO_UNROLL for (int top = 1; top < n - 1; top++) {
        // Each team makes the same reflector, whose vector replaces the column.
        Scalar* v = tile.column(top - 1);
        Real squares = sum_of_squares(lanes, v + top, n - top);
        Reflector reflector(v[top], squares > NEGLIGIBLE * NEGLIGIBLE ? squares : 0);
        // Every team has read the column.
        workers.sync();
        for (int row = top + workers.thread; row < n; row += GROUP_SIZE)
            v[row] = row == top ? scalar(1) : v[row] * reflector.scale;
        // Each team reads all of v.
        workers.sync();

        auto product_with_v = [&](const Scalar* x) {
            Scalar sum = scalar(0);
            UNROLL_BY(4) for (int row = top + lanes.lane; row < n; row += LANES) {
                sum = plus_product(sum, conjugated(x[row]), v[row]);
            }
            return reflector.tau * lanes.sum(sum);
        };
        for (int col = top + workers.team; col < n; col += workers.teams) {
            Scalar product = product_with_v(tile.column(col));
            if (lanes.lane == 0) p[col] = product;
        }
        // Each team reads all of p, which is τ A v.
        workers.sync();

        // A becomes A − v pᴴ − p vᴴ + overlap v vᴴ.
        Real overlap = real_part(product_with_v(p));
        for (int col = top + workers.team; col < n; col += workers.teams) {
            Scalar weight_of_v = conjugated(p[col] - v[col] * overlap);
            Scalar weight_of_p = conjugated(v[col]);
            Scalar* __restrict__ column = tile.column(col);
            UNROLL_BY(4) for (int row = top + lanes.lane; row < n; row += LANES) {
                Scalar entry = minus_product(column[row], v[row], weight_of_v);
                column[row] = minus_product(entry, p[row], weight_of_p);
            }
        }
        // The next step reads a column that another team has updated, and v is no longer needed.
        workers.sync();
        if (workers.thread == 0) v[top] = scalar(reflector.beta);
    }
    // Another thread reads the last β.
    workers.sync();
}

// The real tridiagonal matrix with the same eigenvalues, divided by UNIT. It lies in the tile.
struct Tridiagonal {
    const Tile& tile;

    INLINE Real& diagonal(int k) const { return *reinterpret_cast<Real*>(tile.column(k) + k); }
    // The square of the entry between rows k and k + 1. The last one lies in the column of zeros.
    INLINE Real& coupling(int k) const { return *reinterpret_cast<Real*>(tile.column(k + 1) + k); }

    INLINE Tridiagonal(const Workers& workers, const Tile& tile) : tile(tile) {
        for (int k = workers.thread; k < tile.cols; k += GROUP_SIZE) {
            diagonal(k) /= UNIT;
            if (k + 1 == tile.cols) break;
            Real square = squared_magnitude(tile.column(k)[k + 1] / UNIT);
            coupling(k) = fmax(square, LEAST_COUPLING * LEAST_COUPLING);
        }
        // Each thread reads all rows.
        workers.sync();
    }
};

// Counts the eigenvalues under x, by the changes of sign among the leading minors of T − x I. No coupling is
// zero, so no two minors in a row are.
struct SturmCount {
    // Over this many rows, the larger of two neighbouring minors stays in range.
    static constexpr int ROWS_IN_RANGE = DOUBLE ? 8 : 2;
    Real x;
    Real minor = 1;
    Real previous = 0;
    u32 count = 0;

    static INLINE u32 top_word(Real value) { return DOUBLE ? __double2hiint(value) : __float_as_uint(value); }

    INLINE void add_row(Real diagonal, Real coupling) {
        Real next = fma(diagonal - x, minor, -coupling * previous);
        count += (top_word(next) ^ top_word(minor)) >> 31;
        previous = minor;
        minor = next;
    }

    // Brings the larger minor to between 1 and 2, by arithmetic on the bits of its exponent.
    INLINE void rescale() {
        constexpr u32 EXPONENT_BITS = DOUBLE ? 0x7ff00000 : 0x7f800000;
        constexpr u32 BITS_OF_PRODUCT = DOUBLE ? 2 * 1023u << 20 : 2 * 127u << 23;
        u32 bits = BITS_OF_PRODUCT - max(top_word(minor) & EXPONENT_BITS, top_word(previous) & EXPONENT_BITS);
        Real factor = DOUBLE ? __hiloint2double(bits, 0) : __uint_as_float(bits);
        minor *= factor;
        previous *= factor;
    }
};

// An eigenvalue that is indistinguishable from a diagonal entry is replaced by that entry, so a diagonal
// matrix gets exact eigenvalues.
INLINE Real best_within(const Tridiagonal& t, Real low, Real high) {
    Real middle = (low + high) / 2;
    Real best = middle;
    Real distance = high - low + 2 * LEAST_COUPLING;
    for (int k = 0; k < t.tile.cols; k++) {
        if (fabs(t.diagonal(k) - middle) > distance) continue;
        best = t.diagonal(k);
        distance = fabs(best - middle);
    }
    return best;
}

// All eigenvalues lie within `bound` of zero.
INLINE void bisect(const Workers& workers, const Tridiagonal& t, Real bound) {
    constexpr int HALVINGS = DOUBLE ? 55 : 26;
    int n = t.tile.cols;
    NO_UNROLL for (int first = workers.thread * AT_ONCE; first < n; first += GROUP_SIZE * AT_ONCE) {
        Real low[AT_ONCE];
        Real high[AT_ONCE];
        UNROLL for (int at = 0; at < AT_ONCE; at++) {
            low[at] = -bound;
            high[at] = bound;
        }
        NO_UNROLL for (int halving = 0; halving < HALVINGS; halving++) {
            SturmCount counts[AT_ONCE];
            UNROLL for (int at = 0; at < AT_ONCE; at++) counts[at].x = (low[at] + high[at]) / 2;
            Real coupling = 0;
            auto add_row = [&](int k) {
                UNROLL for (int at = 0; at < AT_ONCE; at++) counts[at].add_row(t.diagonal(k), coupling);
                coupling = t.coupling(k);
            };
            int k = 0;
            UNROLL_BY(2) for (; k + SturmCount::ROWS_IN_RANGE <= n; k += SturmCount::ROWS_IN_RANGE) {
                UNROLL for (int row = 0; row < SturmCount::ROWS_IN_RANGE; row++) add_row(k + row);
                UNROLL for (int at = 0; at < AT_ONCE; at++) counts[at].rescale();
            }
            NO_UNROLL for (; k < n; k++) add_row(k);
            UNROLL for (int at = 0; at < AT_ONCE; at++) {
                bool is_above = counts[at].count > first + at;
                high[at] = is_above ? counts[at].x : high[at];
                low[at] = is_above ? low[at] : counts[at].x;
            }
        }
        UNROLL for (int at = 0; at < AT_ONCE; at++) {
            if (first + at < n) t.tile.values()[first + at] = UNIT * best_within(t, low[at], high[at]);
        }
    }
    // Each thread reads all values.
    workers.sync();
}

KERNEL void __launch_bounds__(SHARERS) bisection(TileArguments arguments) {
    for_each_neighbours(arguments, [&](Neighbours& neighbours) {
        // Phase 1: reduce the matrix.
        make_tridiagonal(neighbours.workers, neighbours.tile);
        Tridiagonal t(neighbours.workers, neighbours.tile);

        // Phase 2: bound its eigenvalues by Gershgorin's theorem, and find them.
        Real bound = neighbours.largest_over_columns([&](int k) {
            return fabs(t.diagonal(k)) + sqrt(t.coupling(k)) + (k > 0 ? sqrt(t.coupling(k - 1)) : 0);
        });
        bisect(neighbours.workers, t, bound * (1 + 8 * ULP));

        // Phase 3: store them.
        neighbours.sort_values();
        neighbours.conclude();
    });
}
