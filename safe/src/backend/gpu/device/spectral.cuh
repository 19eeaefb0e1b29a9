// What all kernels for eigenvalues and singular values share: the scaling of a matrix, and the rule for the
// phase of a vector. The CPU has the same in spectral.rs.
#pragma once
#include "group.cuh"
#include "range.cuh"
#include "reflector.cuh"

constexpr Real ULP = DOUBLE ? 0x1p-52 : 0x1p-23;

// A matrix is scaled so that its largest entry is between UNIT and 2 UNIT. Fourth powers then do not
// overflow, and underflow only for negligible entries.
constexpr int UNIT_EXPONENT = 16;
constexpr Real UNIT = 1 << UNIT_EXPONENT;

// The size of the larger part, or NaN if either is.
INLINE Real size_of(Scalar value) {
    return COMPLEX ? larger(fabs(real_part(value)), fabs(imaginary_part(value))) : fabs(real_part(value));
}

// The largest of the lanes' values, or NaN if any is. Each lane gets it.
INLINE Real largest_across(const Lanes& lanes, Real value) {
    for (int distance = 1; distance < lanes.count; distance *= 2)
        value = larger(value, lanes.across(value, distance));
    return value;
}

// A vector's leading entry is the first whose magnitude is at least 0.9 of the largest, and is made real and
// positive. The largest entry itself would not do, since symmetry often gives a vector several.
constexpr Real LEADING_SQUARE = 0.81;

// The leading entry of a unit vector in memory, whose rows the lanes take in turn.
struct LeadingEntry {
    int row;
    // The vector is to be multiplied by this.
    Scalar phase;

    INLINE LeadingEntry(const Lanes& lanes, const Scalar* vector, int rows) : row(rows - 1) {
        Real largest = 0;
        for (int at = lanes.lane; at < rows; at += lanes.count)
            largest = fmax(largest, squared_magnitude(vector[at]));
        Real least = LEADING_SQUARE * largest_across(lanes, largest);
        for (int at = lanes.lane; at < rows; at += lanes.count) {
            if (squared_magnitude(vector[at]) >= least) row = min(row, at);
        }
        for (int distance = 1; distance < lanes.count; distance *= 2)
            row = min(row, lanes.across(row, distance));
        phase = phase_for(vector[row]);
        // The lanes overwrite the vector next.
        lanes.sync();
    }

    static INLINE Scalar phase_for(Scalar leading) {
        if (!COMPLEX) return scalar(copysign(Real(1), real_part(leading)));
        return conjugated(leading) * quick_reciprocal_root(squared_magnitude(leading));
    }

    // Entry `at` times the phase. The leading entry comes out exactly real.
    INLINE Scalar turned(Scalar entry, int at) const {
        entry = entry * phase;
        return at == row ? scalar(real_part(entry)) : entry;
    }
};
