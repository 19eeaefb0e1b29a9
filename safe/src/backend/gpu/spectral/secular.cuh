// The roots of the secular equation 1/ρ + Σ zᵢ² / (dᵢ − λ) = 0, which are the eigenvalues of D + ρ z zᵀ.
#pragma once
#include "group.cuh"
#include "reflector.cuh"

struct Pole {
    double value;
    // Its entry of z, which is positive.
    double weight;
    // The entry for which the computed roots are exact, by Gu and Eisenstat's formula, but for a common
    // factor.
    double exact_weight;
};

// A root is kept as its offset from the nearer pole, so that its distance from every pole has all digits.
struct Root {
    double origin;
    double offset;

    INLINE double value() const { return origin + offset; }
    INLINE double distance_to(double pole) const { return (pole - origin) - offset; }
};

// The lanes share the poles, which rise strictly.
struct SecularEquation {
    const Lanes& lanes;
    const Pole* poles;
    int count;
    double rho;

    // The terms of the poles up to `last_below` and of the others, and the slopes of both.
    struct Sums {
        double terms[2] = {};
        double slopes[2] = {};
    };

    INLINE Sums at(Root root, int last_below) const {
        Sums sums;
        UNROLL for (int side = 0; side < 2; side++) {
            int end = side == 0 ? last_below + 1 : count;
            UNROLL_BY(4) for (int i = side * (last_below + 1) + lanes.lane; i < end; i += lanes.count) {
                double ratio = poles[i].weight * quick_reciprocal(root.distance_to(poles[i].value));
                sums.terms[side] = fma(poles[i].weight, ratio, sums.terms[side]);
                sums.slopes[side] = fma(ratio, ratio, sums.slopes[side]);
            }
        }
        for (int distance = 1; distance < lanes.count; distance *= 2) {
            UNROLL for (int side = 0; side < 2; side++) {
                sums.terms[side] += lanes.across(sums.terms[side], distance);
                sums.slopes[side] += lanes.across(sums.slopes[side], distance);
            }
        }
        return sums;
    }

    // Finds the root above pole `j`, and returns whether it has converged. Each step takes the root of a
    // function with only the two neighbouring poles, which matches the sums of each side and their slopes
    // (Li's middle way).
    INLINE bool solve(int j, Root& root) const {
        constexpr int MOST_STEPS = 200;
        // The corrected weights make up for the error of a root, which need only be far below the type's own.
        constexpr double ROUNDING = DOUBLE ? 0x1p-53 : 0x1p-32;
        double constant = 1 / rho;
        // z is no longer than 1, so the last root is at most ρ above its pole.
        bool is_last = j == count - 1;
        double gap = is_last ? 4 * rho : poles[j + 1].value - poles[j].value;
        root = {poles[j].value, gap / 2};
        Sums sums = at(root, j);
        bool is_above_middle = !is_last && constant + sums.terms[0] + sums.terms[1] < 0;
        if (is_above_middle) {
            gap = -gap;
            root = {poles[j + 1].value, gap / 2};
        }
        // The offset lies between these shares of the gap.
        double share = 0.5, low = 0, high = 0.5;
        NO_UNROLL for (int step = 0; step < MOST_STEPS; step++) {
            double value = constant + sums.terms[0] + sums.terms[1];
            double noise = constant - sums.terms[0] + sums.terms[1] +
                           fabs(root.offset) * (sums.slopes[0] + sums.slopes[1]);
            if (fabs(value) <= 4 * ROUNDING * noise) return true;
            ((value > 0) != is_above_middle ? high : low) = share;
            if (high - low <= 4 * ROUNDING * high) return true;

            // The next share s solves quadratic · s² − linear · s + near_weight = 0. Bisection takes over if
            // that leaves the bracket.
            double to_near = -root.offset, to_far = gap - root.offset;
            double near_slope = is_above_middle ? sums.slopes[1] : sums.slopes[0];
            double far_slope = is_above_middle ? sums.slopes[0] : sums.slopes[1];
            double near_weight = near_slope * to_near * to_near, far_weight = far_slope * to_far * to_far;
            double quadratic = (value - near_slope * to_near - far_slope * to_far) * gap;
            double linear = quadratic + near_weight + far_weight;
            double spread = sqrt(fabs(linear * linear - 4 * quadratic * near_weight));
            double next = (linear > 0 ? 2 * near_weight : linear - spread) /
                          (linear > 0 ? linear + spread : 2 * quadratic);
            if (fabs(next - share) <= 2 * ROUNDING * share) return true;
            share = next > low && next < high ? next : (low + high) / 2;
            root.offset = share * gap;
            sums = at(root, j);
        }
        return false;
    }
};
