// The cheap error estimate after an elimination, and the parts of the residual test for matrices that fail
// it. backend/screen.rs has the method and its limits. The CPU's version is in screen.rs and residual.rs.
#pragma once
#include "range.cuh"
#include "status.cuh"

constexpr Real UNIT_ROUNDOFF = DOUBLE ? 0x1p-53 : 0x1p-24;
constexpr int MOST_REFINED_SPREAD = MOST_SPREAD_PER_BIT * (DOUBLE ? 53 : 24);

// Whether a result could lack a correct digit. The arguments are the squares of the elimination's backward
// error, in unit roundoffs, and of the norm of the inverse. NaN is suspect too.
INLINE bool is_suspect(Real squared_rounding, Real squared_inverse) {
    constexpr Real LIMIT = SUSPECT_ERROR / UNIT_ROUNDOFF;
    return !(squared_rounding * squared_inverse <= LIMIT * LIMIT);
}

// Whether a matrix with this sum of squares can be eliminated without equilibration.
INLINE bool has_ordinary_size(Real squares) {
    return squares > SAFE_MIN * SAFE_MIN && squares < SAFE_MAX * SAFE_MAX;
}

INLINE bool has_grown(Real pivot_size, Real column_size, int n) {
    return pivot_size > GROWTH_PER_ORDER * n * column_size;
}

// One step's backward error in unit roundoffs. The estimate for a factorisation is the maximum over its
// steps.
INLINE Real rounding_of(Real pivot_size, Real column_size, int n) {
    return fmax(pivot_size, sqrt(Real(n)) * column_size);
}

// Whether LU factors can be solved with, and otherwise why not. Growth can be the cause of a zero pivot.
INLINE Code verdict_on_factors(Code outcome, bool has_last_grown, bool has_earlier_grown) {
    if (has_earlier_grown && outcome != Code::NotFinite) return Code::Ruined;
    return outcome == Code::Ok && has_last_grown ? Code::Grown : outcome;
}

// Entry `at` of the probe, a fixed pseudo-random right-hand side. Its magnitude is from 0.5 to 1.5.
__device__ constexpr Real probe_entry(u32 at) {
    u32 spread = (at + 1) * 0x9e3779b9;
    u32 bits = (spread ^ spread >> 15) * 0x85ebca6b;
    Real magnitude = 0.5f + (bits >> 15 & 0xffff) / 65536.0f;
    return bits >> 31 ? -magnitude : magnitude;
}

// Adds ±`by` to a sum, with the sign that makes it larger. A substitution that chooses its right-hand side in
// this way finds a solution about as large as the inverse, as in LINPACK's condition estimator.
INLINE Scalar pushed(Scalar sum, Real by) {
    return scalar(real_part(sum) + copysign(by, real_part(sum)), imaginary_part(sum));
}

// The power of two that brings an ordinary size to between 1 and 2.
INLINE Real unit_scale(Real size) {
#if DOUBLE
    return __hiloint2double(0x7fe00000 - (__double2hiint(size) & 0x7ff00000), 0);
#else
    return __int_as_float(0x7f000000 - (__float_as_int(size) & 0x7f800000));
#endif
}

// The mean exponent of the entries of a row that are not zero.
struct MeanExponent {
    Real sum = 0;
    Real count = 0;

    INLINE void see(Scalar entry) {
        if (equals(entry, 0)) return;
        sum += exponent_of(entry);
        count++;
    }

    INLINE void merge(const Lanes& lanes) {
        sum = lanes.sum(sum);
        count = lanes.sum(count);
    }

    INLINE Real value() const { return sum / count; }
};

// A sum of products of real numbers, in twice the working precision.
struct PreciseSum {
    double sum;
    // In double precision, the rounding errors that the sum has made.
    double errors;

    INLINE void add(double term, double error_of_term) {
        double total = __dadd_rn(sum, term);
        double added = total - sum;
        if (DOUBLE) errors += (sum - (total - added)) + (term - added) + error_of_term;
        sum = total;
    }

    INLINE void add_product(double a, double b) {
        // The intrinsic keeps the compiler from fusing the product with a sum.
        double product = __dmul_rn(a, b);
        add(product, fma(a, b, -product));
    }

    INLINE void merge(const Lanes& lanes, int distance) {
        add(lanes.across(sum, distance), DOUBLE ? lanes.across(errors, distance) : 0);
    }
};

// One row of b - A x, and of |A| |x|. The latter is the size of `x` in the units of that row.
struct RowResidual {
    PreciseSum re = {};
    PreciseSum im = {};
    Real size = 0;

    INLINE void start_at(Scalar b) {
        re.sum = real_part(b);
        im.sum = imaginary_part(b);
    }

    INLINE void subtract(Scalar entry, Scalar unknown) {
        size = fma(abs1(entry), abs1(unknown), size);
        re.add_product(real_part(entry), -real_part(unknown));
        if (!COMPLEX) return;
        re.add_product(imaginary_part(entry), imaginary_part(unknown));
        im.add_product(real_part(entry), -imaginary_part(unknown));
        im.add_product(imaginary_part(entry), -real_part(unknown));
    }

    // Gives each lane the sums of all.
    INLINE void merge(const Lanes& lanes) {
        NO_UNROLL for (int distance = 1; distance < lanes.count; distance *= 2) {
            size += lanes.across(size, distance);
            re.merge(lanes, distance);
            if (COMPLEX) im.merge(lanes, distance);
        }
    }

    INLINE Scalar value() const { return scalar(re.sum + re.errors, im.sum + im.errors); }
};

// The ratio of two vectors' sizes in one row, where the size of x is |A| |x|. The greatest of these ratios is
// the measure of all errors here, since no scaling of the rows or the columns changes it. NaN counts as
// infinite.
INLINE Real relative_size(Real size, Real unit) { return size == 0 ? 0 : fmin(size / unit, real_infinity()); }

// Tracks iterative refinement for A x = 0, starting from a probe's solution. What remains of x after one step
// is the error that the elimination makes for a solution like it. A null vector would never shrink.
struct Convergence {
    int steps = 0;
    bool is_over = false;
    bool has_converged = false;
    // Whether the error is below MOST_ERROR² within two steps. The first error alone can be large in a row
    // whose unknowns are all but zero.
    bool is_quick = false;
    Real first_error = 0;
    // The part of the first error that the second step leaves.
    Real contraction = 1;

    // Takes the relative size of what is left after the next step.
    INLINE void see(Real error) {
        if (is_over) return;
        steps++;
        if (steps == 1) first_error = error;
        if (steps == 2) contraction = error / first_error;
        if (steps <= 2) is_quick = error <= MOST_ERROR * MOST_ERROR;
        has_converged = error <= CONVERGED_ERROR;
        // After a few steps of grace, each must halve the error.
        is_over = has_converged || error * (1 << steps) > 8;
    }

    // Whether the first error may be misleading. If it is far above the contraction, it may come from an
    // entry which is small only by cancellation.
    INLINE bool may_be_overstated() const { return has_converged && contraction <= MOST_ERROR / 2; }

    INLINE bool proves(Real most_error) const {
        return has_converged && is_quick && first_error <= most_error;
    }
};

// The largest error of a probe with which an inverse from partial pivoting is accepted, if the exponents of
// the matrix's rows have this spread.
INLINE Real most_inverse_error(int row_spread) {
    constexpr Real THREE_QUARTERS_OF_THE_DIGITS = DOUBLE ? 0x1p-40 : 0x1p-18;
    int excess = min(max(row_spread - MIXED_EXPONENTS, 0), 63);
    return fmax(Real(MOST_ERROR) / (u64(1) << excess), THREE_QUARTERS_OF_THE_DIGITS);
}
