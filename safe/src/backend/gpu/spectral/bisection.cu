// The eigenvalues of real tridiagonal matrices, without their vectors. Each is found by bisection, as in
// LAPACK's stebz, so nothing can fail to converge. On an idle card, several lanes try a point each.
//
//   THREADS  The threads of a block.
//
// `BisectionArguments` is defined in bisection.rs.
#include "arguments.cuh"
#include "spectral.cuh"

// An entry beside the diagonal counts as at least this, where the largest entry of the matrix is about 1.
constexpr Real LEAST_COUPLING = ULP / 256;

// A row of a tridiagonal matrix.
struct alignas(2 * sizeof(Real)) Row {
    Real diagonal;
    Real below;
};

// Counts the eigenvalues under x, by the changes of sign among the leading minors of T − x I. No coupling is
// zero, so no two minors in a row are.
class SturmCount {
    // Over this many rows, the larger of two neighbouring minors stays in range.
    static constexpr int ROWS_IN_RANGE = DOUBLE ? 8 : 2;
    static constexpr int ROWS_AT_ONCE = 8;
    Real x;
    Real minor = 1;
    Real previous = 0;
    // The square of the entry above the next row.
    Real coupling = 0;
    // A bit for each of the last minors.
    u32 signs = 0;

    static INLINE u32 top_word(Real value) { return DOUBLE ? __double2hiint(value) : __float_as_uint(value); }

    INLINE void add(Row row) {
        Real next = fma(row.diagonal - x, minor, -coupling * previous);
        signs = __funnelshift_l(top_word(next), signs, 1);
        previous = minor;
        minor = next;
        coupling = fma(row.below, row.below, LEAST_COUPLING * LEAST_COUPLING);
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

    INLINE int changes_in_last(int rows) const { return __popc((signs ^ signs >> 1) & ((1 << rows) - 1)); }

public:
    INLINE explicit SturmCount(Real x) : x(x) {}

    INLINE int of(const Row* rows, int n) {
        int count = 0, first = 0;
        UNROLL_BY(2) for (; first + ROWS_AT_ONCE <= n; first += ROWS_AT_ONCE) {
            UNROLL for (int at = 0; at < ROWS_AT_ONCE; at++) {
                add(rows[first + at]);
                if ((at + 1) % ROWS_IN_RANGE == 0) rescale();
            }
            count += changes_in_last(ROWS_AT_ONCE);
        }
        UNROLL for (int at = 0; at < ROWS_AT_ONCE - 1; at++) {
            if (first + at >= n) break;
            add(rows[first + at]);
            if ((at + 1) % ROWS_IN_RANGE == 0) rescale();
        }
        return count + changes_in_last(n - first);
    }
};

// An eigenvalue that is indistinguishable from a diagonal entry is replaced by that entry, so a diagonal
// matrix gets exact eigenvalues.
INLINE Real nearest_within(const Row* rows, int n, Real value, Real distance) {
    // Distances round, so only the neighbours on either side are compared. That keeps the values in order.
    Real under = value - 2 * distance, over = value + 2 * distance;
    UNROLL_BY(4) for (int k = 0; k < n; k++) {
        Real entry = rows[k].diagonal;
        if (entry <= value) under = fmax(under, entry);
        if (entry >= value) over = fmin(over, entry);
    }
    if (fmin(value - under, over - value) > distance) return value;
    return value - under <= over - value ? under : over;
}

KERNEL void __launch_bounds__(THREADS) bisect(BisectionArguments arguments) {
    Lanes lanes(arguments.lanes);
    u32 at = thread_index() / lanes.count, matrix = at / arguments.n;
    if (matrix >= arguments.batch) return;
    int n = arguments.n, number = at % n;
    const Row* rows = reinterpret_cast<const Row*>(arguments.tridiagonal) + u64(matrix) * n;
    Real bound = arguments.bounds[matrix] * (1 + 8 * ULP) + 2 * LEAST_COUPLING;
    // All lanes of a matrix cut the same intervals until they part, so their values are in order.
    Real low = -bound, high = bound, share = Real(1) / (lanes.count + 1);
    NO_UNROLL for (Real width = 1; width > ULP / 8; width *= share) {
        Real start = low, section = (high - low) * share;
        auto point = [&](int lane) { return fmin(fma(section, Real(lane + 1), start), high); };
        bool is_above = SturmCount(point(lanes.lane)).of(rows, n) > number;
        u32 above = (__ballot_sync(lanes.callers, is_above) & lanes.mask) >> (threadIdx.x % 32 - lanes.lane);
        int first_above = above ? __ffs(above) - 1 : lanes.count;
        low = point(first_above - 1);
        if (first_above < lanes.count) high = point(first_above);
    }
    if (lanes.lane != 0) return;
    Real middle = (low + high) / 2;
    arguments.values[at] =
        nearest_within(rows, n, middle, ULP * (fabs(middle) + bound / 4) + 2 * LEAST_COUPLING);
    if (number == 0) arguments.rejections[matrix] = 0;
}
