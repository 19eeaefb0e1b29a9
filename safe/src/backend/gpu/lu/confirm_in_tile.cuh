// Examines a suspect whose inverse or factors are still in its tile; see backend/screen.rs.
//
// A large batch in single precision nearly always has a few matrices that are merely ill-conditioned. Here
// they get their verdict in a few microseconds, while the other matrices are still being eliminated.
// careful.cuh would start them from scratch after the whole batch.
//
// One warp makes each call, with all its neighbours in step. Nothing is inlined, and each function rebuilds
// its `Context`, so that the fast path keeps its values in registers.
#pragma once
#include "substitution.cuh"

// `FactorTile` has the order of the pivot rows in its `Extra`, unless it holds the inverse.
template <class FactorTile, bool HOLDS_INVERSE> struct SuspectInTile {
    static constexpr int ROWS = FactorTile::ROWS_PER_LANE;
    // The columns of the original matrix that are in flight. A small matrix has no registers to spare.
    static constexpr int AT_ONCE = LANES < 16 ? 1 : 32 / sizeof(Scalar);

    // This lane's rows of a vector.
    struct Column {
        Scalar at[ROWS];
    };

    // b - A x and |A| |x|, in the order of the factors' rows.
    struct Residual {
        Column values;
        Real sizes[ROWS];
    };

    const Scalar* all_matrices;
    u64 batch;
    int order;

    // The group's threads and its tile.
    struct Context {
        ThreadGroup group;
        FactorTile tile;
        // The original matrix. A group past the end of the batch has the last one.
        const Scalar* a;
        // The original position of each of this lane's rows.
        int origins[ROWS];

        INLINE explicit Context(SuspectInTile suspect)
            : group(suspect.batch), tile(group, suspect.order, suspect.order) {
            a = suspect.all_matrices + min(group.matrix, suspect.batch - 1) * tile.rows() * tile.rows();
            UNROLL for (int r = 0; r < ROWS; r++) {
                origins[r] =
                    HOLDS_INVERSE ? tile.row_or_last(r) : tile.extra().pivot_rows[tile.row_or_last(r)];
            }
        }

        // Gives element `k` of a vector to every lane.
        INLINE Scalar element(const Column& x, int k) const {
            Scalar own = x.at[0];
            UNROLL for (int r = 1; r < ROWS; r++) own = k / LANES == r ? x.at[r] : own;
            return shuffled<LANES>(own, k % LANES);
        }
    };

    // Without `b`, the right-hand side is zero.
    static __device__ __noinline__ Residual residual(SuspectInTile suspect, Column x, const Scalar* b) {
        Context context(suspect);
        const int n = context.tile.rows();
        RowResidual sums[ROWS];
        UNROLL for (int r = 0; r < ROWS; r++) {
            if (b) sums[r].start_at(b[context.origins[r]]);
        }
        UNROLL_BY(AT_ONCE) for (int k = 0; k < n; k++) {
            Scalar unknown = context.element(x, k);
            UNROLL for (int r = 0; r < ROWS; r++) sums[r].subtract(context.a[k * n + context.origins[r]],
                                                                   unknown);
        }
        Residual found;
        UNROLL for (int r = 0; r < ROWS; r++) {
            found.values.at[r] = sums[r].value();
            found.sizes[r] = sums[r].size;
        }
        return found;
    }

    static __device__ __noinline__ Column solved(SuspectInTile suspect, Column b) {
        Context context(suspect);
        if constexpr (HOLDS_INVERSE) {
            Column x = {};
            UNROLL_BY(LANES < 16 ? 1 : 4) for (int k = 0; k < context.tile.rows(); k++) {
                Scalar factor = context.element(b, k);
                UNROLL for (int r = 0; r < ROWS; r++) {
                    x.at[r] = plus_product(x.at[r], context.tile(context.origins[r], k), factor);
                }
            }
            return x;
        }
        solve_triangle<Direction::Forward, FEW_STEPS_UNROLLED>(context.tile, Op::Plain, Diagonal::Unit, b.at,
                                                               context.origins);
        solve_triangle<Direction::Backward, FEW_STEPS_UNROLLED>(context.tile, Op::Plain, Diagonal::Stored,
                                                                b.at, context.origins);
        return b;
    }

    static INLINE Real relative_to(const Residual& own, const Residual& unit) {
        Real error = 0;
        UNROLL for (int r = 0; r < ROWS; r++) error = fmax(error, relative_size(own.sizes[r], unit.sizes[r]));
        return Lanes::in_step(LANES).greatest(error);
    }

    // Writes the largest entry of each of this lane's rows to `sizes`. Returns the range of those entries'
    // exponents over the whole matrix.
    static INLINE int measure_rows(const Context& context, Real (&sizes)[ROWS]) {
        const Lanes lanes = Lanes::in_step(LANES);
        const int n = context.tile.rows();
        UNROLL_BY(AT_ONCE) for (int k = 0; k < n; k++) {
            UNROLL for (int r = 0; r < ROWS; r++) sizes[r] =
                fmax(sizes[r], abs1(context.a[k * n + context.tile.row_or_last(r)]));
        }
        Real largest = 0;
        Real least = real_infinity();
        UNROLL for (int r = 0; r < ROWS; r++) {
            largest = fmax(largest, sizes[r]);
            least = fmin(least, sizes[r]);
        }
        return exponent_of(scalar(lanes.greatest(largest))) - exponent_of(scalar(-lanes.greatest(-least)));
    }

    // Whether the mean exponents of the rows are alike, and no pivot has grown. For each of this lane's rows
    // k, `pivot_sizes` has the size of pivot k as its real part.
    static __device__ __noinline__ bool is_stable(SuspectInTile suspect, Column pivot_sizes) {
        Context context(suspect);
        const Lanes lanes = Lanes::in_step(LANES);
        const int n = context.tile.rows();
        Real highest = -real_infinity();
        Real lowest = real_infinity();
        bool is_grown = false;
        NO_UNROLL for (int r = 0; r < ROWS; r++) {
            int line = context.tile.row_or_last(r);
            MeanExponent mean;
            Real column_size = 0;
            UNROLL_BY(LANES < 16 ? 1 : 4) for (int k = 0; k < n; k++) {
                mean.see(context.a[k * n + line]);
                column_size = fmax(column_size, abs1(context.a[line * n + k]));
            }
            highest = fmax(highest, mean.value());
            lowest = fmin(lowest, mean.value());
            is_grown |= has_grown(real_part(pivot_sizes.at[r]), column_size, n);
        }
        Real spread = lanes.greatest(highest) + lanes.greatest(-lowest);
        return !lanes.any(is_grown) && spread <= BALANCED_EXPONENTS;
    }

    // Gives `Ok`, `Singular`, or `Suspect` if another elimination could do better. For a solve, `probe` is
    // the probe's solution, and each solution gets one step of refinement. Only the groups with `is_in_doubt`
    // write anything.
    static __device__ __noinline__ Code examine(SuspectInTile suspect, bool is_in_doubt, Column pivot_sizes,
                                                Column probe, Systems systems) {
        Context context(suspect);
        const FactorTile& tile = context.tile;
        Real row_sizes[ROWS] = {};
        const int row_spread = measure_rows(context, row_sizes);
        auto verdict = [&](bool is_accepted, bool could_do_better) {
            if (!__any_sync(WHOLE_WARP, is_in_doubt && !is_accepted)) return Code::Ok;
            bool is_final =
                is_stable(suspect, pivot_sizes) && row_spread <= BALANCED_EXPONENTS && !could_do_better;
            return is_accepted ? Code::Ok : is_final ? Code::Singular : Code::Suspect;
        };
        if constexpr (HOLDS_INVERSE) {
            UNROLL for (int r = 0; r < ROWS; r++) probe.at[r] =
                scalar(row_sizes[r] * probe_entry(tile.row(r)));
            probe = solved(suspect, probe);
        }

        // Phase 1: refine the probe.
        Residual start = residual(suspect, probe, nullptr);
        Residual latest = start;
        Convergence convergence;
        while (__any_sync(WHOLE_WARP, is_in_doubt && !convergence.is_over)) {
            Column correction = solved(suspect, latest.values);
            UNROLL for (int r = 0; r < ROWS; r++) probe.at[r] = probe.at[r] + correction.at[r];
            latest = residual(suspect, probe, nullptr);
            convergence.see(relative_to(latest, start));
        }
        if constexpr (HOLDS_INVERSE) {
            return verdict(convergence.proves(most_inverse_error(row_spread)),
                           convergence.may_be_overstated());
        }

        // Phase 2: refine each solution. It needs a correct digit, unless the probe has proven one already.
        TileSystem<FactorTile> system = {tile, systems};
        bool is_accepted = is_in_doubt && convergence.has_converged && row_spread <= MOST_REFINED_SPREAD;
        bool could_do_better = false;
        NO_UNROLL for (u32 col = 0; col < systems.cols && __any_sync(WHOLE_WARP, is_accepted); col++) {
            Column x = {};
            UNROLL for (int r = 0; r < ROWS; r++) {
                if (is_accepted && tile.has_row(r)) x.at[r] = system.solution(col)[tile.row(r)];
            }
            start = residual(suspect, x, is_accepted ? system.rhs(col) : nullptr);
            Column correction = solved(suspect, start.values);
            Real error = relative_to(residual(suspect, correction, nullptr), start);
            // An overflow or a very large error may come from the range of the right-hand side.
            bool is_out_of_range = error > 8;
            bool has_digit = error <= MOST_ERROR || convergence.proves(MOST_ERROR);
            bool needs_more_steps = has_digit && error > (convergence.is_quick ? 1 : CONVERGED_ERROR);
            could_do_better |= is_accepted && (is_out_of_range || needs_more_steps);
            is_accepted &= has_digit && !needs_more_steps;
            UNROLL for (int r = 0; r < ROWS; r++) {
                if (is_accepted && tile.has_row(r))
                    system.solution(col)[tile.row(r)] = x.at[r] + correction.at[r];
            }
        }
        return verdict(is_accepted, could_do_better);
    }
};
