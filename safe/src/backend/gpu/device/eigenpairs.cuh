// The order of a general matrix's eigenvalues, and the length, the phase and the residual of its
// eigenvectors. The CPU has the same in eig/mod.rs.
#pragma once
#include "schur.cuh"

// The residuals that stand without a second attempt, in units of n ‖A‖ ulp.
constexpr Real MOST_RESIDUAL = 5;

// The place of value k in the results. In a real matrix, the values of a pair are neighbours, and stay so.
INLINE int place_of(const Value* values, int n, int k) {
    Value own = values[k];
    // Complex values that differ only in this sign have the negative one first.
    auto last_key = [&](int at) { return COMPLEX && values[at].im > 0 ? n + at : at; };
    int place = 0;
    NO_UNROLL for (int at = 0; at < n; at++) {
        Value other = values[at];
        place += other.re != own.re               ? other.re < own.re
                 : fabs(other.im) != fabs(own.im) ? fabs(other.im) < fabs(own.im)
                                                  : last_key(at) < last_key(k);
    }
    return place;
}

// Gives a vector length 1, and the phase of spectral.cuh. Returns whether it had a direction.
INLINE bool normalise_eigenvector(const Lanes& lanes, Value* y, int n) {
    Real largest = 0, squares = 0, largest_square = 0;
    NO_UNROLL for (int row = lanes.lane; row < n; row += lanes.count) largest = larger(largest, abs1(y[row]));
    largest = largest_across(lanes, largest);
    PowerOfTwo power = PowerOfTwo::bringing(largest, 0);
    NO_UNROLL for (int row = lanes.lane; row < n; row += lanes.count) {
        y[row] = power.applied(y[row]);
        squares += squared_magnitude(y[row]);
        largest_square = fmax(largest_square, squared_magnitude(y[row]));
    }
    Real least = LEADING_SQUARE * lanes.greatest(largest_square);
    int leading = n - 1;
    NO_UNROLL for (int row = lanes.lane; row < n; row += lanes.count) {
        if (squared_magnitude(y[row]) >= least) leading = min(leading, row);
    }
    NO_UNROLL for (int distance = 1; distance < lanes.count; distance *= 2) leading =
        min(leading, lanes.across(leading, distance));
    // Each lane reads the leading entry, which another then overwrites.
    lanes.sync();
    Value factor = conjugated(y[leading]) * (1 / sqrt(squared_magnitude(y[leading]) * lanes.sum(squares)));
    lanes.sync();
    NO_UNROLL for (int row = lanes.lane; row < n; row += lanes.count) {
        Value entry = y[row] * factor;
        y[row] = {entry.re, row == leading ? 0 : entry.im};
    }
    lanes.sync();
    return largest > 0 && is_finite(largest);
}
