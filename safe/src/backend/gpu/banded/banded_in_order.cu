// Solves banded systems of any width by Gaussian elimination with partial pivoting, row after row, and
// examines the suspects. The CPU has the same method in cpu/banded, which describes it.
//
// A group of threads takes one system after another. They share each step of the elimination, and then take a
// right-hand side each. `OrderArguments` is defined in in_order.rs. There are no macros, and the PTX is
// committed.
#include "arguments.cuh"
#include "screen.cuh"
#include "spectral.cuh"

// Numbers that lie `step` apart. Groups of one thread interleave theirs, so that a warp reads neighbours.
struct Strided {
    Scalar* first;
    u64 step;

    INLINE Scalar& operator[](u64 at) const { return first[at * step]; }
    INLINE Strided from(u64 at) const { return {first + at * step, step}; }
};

class BandedSystem {
    const OrderArguments& arguments;
    Group group;
    u64 matrix;
    // in_order.rs allocates these. Each row of the factors has room for the fill from pivoting.
    Strided factors;
    long long n = arguments.n;
    int below = arguments.below;
    int above = arguments.above;
    int row_len = 2 * below + above + 1;
    // The exponent by which each row is scaled, and how far below it its pivot was found.
    Strided shifts = factors.from(n * row_len);
    Strided offsets = shifts.from(n);
    // The solutions of the probes, of which only the first is refined and gives weights.
    Strided probes = offsets.from(n);
    Strided correction =
        probes.from(n * (arguments.probe_count + min(u64(group.thread()), arguments.rhs_count)));

    INLINE Scalar& factor(long long row, long long col) const {
        return factors[row * row_len + (col - row + below)];
    }
    INLINE PowerOfTwo scale_of(long long row) const { return PowerOfTwo(int(real_part(shifts[row]))); }

    // Calls `visit` with the column and the value of each entry of a row.
    template <class Visit> INLINE void for_each_entry(long long row, Visit visit) const {
        const Scalar* own = arguments.bands + matrix * arguments.bands_stride + row;
        NO_UNROLL for (long long col = max(row - below, 0ll); col <= min(row + above, n - 1); col++)
            visit(col, own[(col - row + below) * n]);
    }

    // Scales each row by its largest entry, or by its share of |A| |z| for the probe's solution z. Returns
    // whether all are finite.
    INLINE bool load(bool is_weighted) const {
        bool has_non_finite = false;
        NO_UNROLL for (long long row = group.thread(); row < n; row += group.size()) {
            Real largest = 0, weighted = 0;
            for_each_entry(row, [&](long long, Scalar entry) { largest = larger(largest, size_of(entry)); });
            has_non_finite |= !is_finite(largest);
            int shift = largest > 0 && is_finite(largest) ? -ilogb(largest) : 0;
            if (is_weighted)
                for_each_entry(row, [&](long long col, Scalar entry) {
                    weighted += abs1(PowerOfTwo(shift).applied(entry)) * abs1(probes[col]);
                });
            if (weighted > 0 && is_finite(weighted))
                shift -= max(-SAFE_EXPONENT, min(SAFE_EXPONENT, ilogb(weighted)));
            shifts[row] = scalar(shift);
            NO_UNROLL for (int at = 0; at < row_len; at++) factors[row * row_len + at] = scalar(0);
            for_each_entry(row, [&](long long col, Scalar entry) {
                factor(row, col) = PowerOfTwo(shift).applied(entry);
            });
        }
        return !group.any(has_non_finite);
    }

    // Leaves the reciprocals of the pivots, and the multipliers before their division by those. Returns
    // whether the system is suspect. A pivot of zero is replaced, so that the probe can show better weights.
    INLINE bool eliminate(bool& is_singular) const {
        bool is_suspect = false;
        NO_UNROLL for (long long k = 0; k < n; k++) {
            int rows = min(u64(below), u64(n - 1 - k)), cols = min(u64(below + above), u64(n - 1 - k)),
                offset = 0;
            Scalar pivot = factor(k, k), displaced = pivot;
            UNROLL_BY(2) for (int at = 1; at <= rows; at++) {
                Scalar entry = factor(k + at, k);
                if (abs1(entry) > abs1(pivot)) pivot = entry, offset = at;
            }
            is_singular |= equals(pivot, 0);
            Scalar inverse = reciprocal(equals(pivot, 0) ? scalar(ULP * ULP) : pivot);
            is_suspect |= !(abs1(inverse) <= MOST_BANDED_INVERSE_PIVOT && abs1(pivot) <= MOST_BANDED_GROWTH);
            NO_UNROLL for (int at = 1 + group.thread(); at <= cols; at += group.size()) {
                Scalar entry = factor(k + offset, k + at);
                factor(k + offset, k + at) = factor(k, k + at);
                factor(k, k + at) = entry;
                is_suspect |= abs1(entry) > MOST_BANDED_GROWTH;
                UNROLL_BY(2) for (int row = 1; row <= rows; row++) {
                    Scalar multiplier = (row == offset ? displaced : factor(k + row, k)) * inverse;
                    factor(k + row, k + at) = minus_product(factor(k + row, k + at), multiplier, entry);
                }
            }
            // All threads have read column k, and the next step reads another's.
            group.sync();
            if (group.thread() != 0) continue;
            factor(k + offset, k) = displaced;
            factor(k, k) = inverse;
            offsets[k] = scalar(offset);
        }
        return group.any(is_suspect);
    }

    // Returns the largest unknown, or NaN if there is any.
    __device__ __noinline__ Real substitute(Strided x) const {
        NO_UNROLL for (long long k = 0; k < n; k++) {
            int offset = real_part(offsets[k]);
            Scalar entry = x[k + offset], weight = entry * factor(k, k);
            x[k + offset] = x[k];
            x[k] = entry;
            NO_UNROLL for (long long row = k + 1; row <= min(k + below, n - 1); row++) x[row] =
                minus_product(x[row], factor(row, k), weight);
        }
        Real largest = 0;
        NO_UNROLL for (long long k = n - 1; k >= 0; k--) {
            Scalar sum = x[k];
            UNROLL_BY(2)
            for (long long col = min(k + below + above, n - 1); col > k; col--)
                sum = minus_product(sum, factor(k, col), x[col]);
            x[k] = sum = sum * factor(k, k);
            largest = larger(largest, size_of(sum));
        }
        return largest;
    }

    // The probes come after the right-hand sides.
    INLINE Scalar right_side(u64 side, long long row) const {
        if (side >= arguments.rhs_count) return scalar(probe_entry((side - arguments.rhs_count) * n + row));
        return scale_of(row).applied(arguments.b[matrix * arguments.b_stride + side * n + row]);
    }

    INLINE Strided solution(u64 side) const {
        return side >= arguments.rhs_count
                   ? probes.from((side - arguments.rhs_count) * n)
                   : Strided{arguments.x + (matrix * arguments.rhs_count + side) * n, 1};
    }

    // Subtracts a row of A x, and returns that row of |A| |x|.
    INLINE Real subtract_row(RowResidual& residual, long long row, Strided x) const {
        residual.size = 0;
        for_each_entry(row, [&](long long col, Scalar entry) {
            residual.subtract(scale_of(row).applied(entry), x[col]);
        });
        return residual.size;
    }

    // Improves a solution from its residuals in twice the precision, and returns whether it is then accurate.
    INLINE bool refine(u64 side, bool is_weighted) const {
        Strided x = solution(side);
        // A row in which the solution vanishes never gets a digit, so the lenient error measures it against a
        // rounding of the largest row. Weights can shrink a row that much by themselves.
        Real vanishing_share = is_weighted ? ULP * ULP : ULP;
        // The residual of a row that is this small is blurred by underflow.
        constexpr Real NEGLIGIBLE = SAFE_MIN * SAFE_MIN;
        // The limit for an error that is only estimated, from a residual or from the rate of convergence.
        constexpr Real CAUTIOUS_ERROR = MOST_ERROR * MOST_ERROR;
        Real previous = 1, error = 1, lenient_error = 1;
        bool has_stalled = false;
        NO_UNROLL for (int step = 0; step < MOST_BANDED_REFINEMENTS; step++) {
            Real largest = 0;
            NO_UNROLL for (long long row = 0; row < n; row++) {
                RowResidual residual;
                residual.start_at(right_side(side, row));
                largest = fmax(largest, subtract_row(residual, row, x));
                correction[row] = residual.value();
            }
            if (!is_finite(substitute(correction))) return false;
            previous = error;
            error = lenient_error = 0;
            has_stalled = false;
            NO_UNROLL for (long long row = 0; row < n; row++) {
                Scalar b = right_side(side, row);
                RowResidual unsolved;
                unsolved.start_at(b);
                Real of_solution = subtract_row(unsolved, row, x);
                Real of_correction = subtract_row(unsolved, row, correction);
                // A row is at least as large as its right-hand side, so it can vanish only with that.
                bool may_vanish = abs1(b) < NEGLIGIBLE;
                Real lenient_size = of_solution + (may_vanish ? vanishing_share * largest : 0);
                error = fmax(error, relative_size(of_correction, of_solution));
                lenient_error = fmax(lenient_error, relative_size(of_correction, lenient_size));
                // Unstable factors leave part of the residual unsolved. That hides an error of up to the
                // condition times as much, and the condition can be near 1 / ulp.
                has_stalled |= abs1(unsolved.value()) > CAUTIOUS_ERROR * ULP * (lenient_size + NEGLIGIBLE);
            }
            NO_UNROLL for (long long row = 0; row < n; row++) x[row] = x[row] + correction[row];
            if (error <= sqrt(ULP) && !has_stalled) return true;
        }
        // The error that is left is the sum of all further corrections, which shrink by the last ratio.
        return !has_stalled &&
               (lenient_error <= CONVERGED_ERROR || error <= CAUTIOUS_ERROR * (1 - error / previous));
    }

    INLINE Code attempt(bool is_weighted) const {
        if (!load(is_weighted)) return Code::NotFinite;
        bool is_singular = false, is_suspect = eliminate(is_singular), has_non_finite = false,
             is_refused = false;
        u64 sides = arguments.rhs_count + arguments.probe_count;
        NO_UNROLL for (u64 side = group.thread(); side < sides; side += group.size()) {
            Strided x = solution(side);
            NO_UNROLL for (long long row = 0; row < n; row++) x[row] = right_side(side, row);
            Real largest = substitute(x);
            if (side >= arguments.rhs_count) {
                is_suspect |= !(largest <= MOST_BANDED_PROBE);
                is_singular |= !is_finite(largest);
            } else {
                has_non_finite |= !is_finite(largest);
            }
        }
        if (group.any(is_singular)) return Code::Singular;
        if (group.any(has_non_finite)) return Code::NotFinite;
        if (!is_weighted && !group.any(is_suspect)) return Code::Ok;
        // The last of these sides is the first probe.
        NO_UNROLL for (u64 side = group.thread(); side <= arguments.rhs_count; side += group.size())
            is_refused |= !refine(side, is_weighted);
        return group.any(is_refused) ? Code::Singular : Code::Ok;
    }

public:
    INLINE BandedSystem(const OrderArguments& arguments, Group group, u64 matrix, Strided memory)
        : arguments(arguments), group(group), matrix(matrix), factors(memory) {}

    // A system that fails gets NaN.
    INLINE Code solve() const {
        Code code = Code::Singular;
        NO_UNROLL for (int turn = 0; turn < 2 && code == Code::Singular; turn++) code = attempt(turn == 1);
        u64 size = code == Code::Ok ? 0 : n * arguments.rhs_count;
        NO_UNROLL for (u64 at = group.thread(); at < size; at += group.size())
            arguments.x[matrix * size + at] = not_a_number();
        return code;
    }
};

// A block is one warp, or one group.
KERNEL void solve_in_order(OrderArguments arguments) {
    u32 size = arguments.group_size;
    Group group = size > 32 ? Group::whole_block() : Group{Lanes(size), 0, 1};
    u64 number = thread_index() / size;
    if (number >= arguments.groups) return;
    Strided memory = size == 1 ? Strided{arguments.memory + number, arguments.groups}
                               : Strided{arguments.memory + number * arguments.group_len, 1};
    NO_UNROLL for (u64 matrix = number; matrix < arguments.batch; matrix += arguments.groups) {
        bool is_done = arguments.suspects && !arguments.suspects[matrix];
        Code code = is_done ? Code::Ok : BandedSystem(arguments, group, matrix, memory).solve();
        if (group.thread() == 0) report(arguments.outcomes, matrix, code);
    }
}
