// Examines a suspect whose inverse or factors are still in its tile; see backend/screen.rs.
//
// A large batch in single precision nearly always has a few matrices that are merely ill-conditioned. Here they
// get their verdict in a few microseconds, beside the others' work, where careful.cuh would start again after it.
//
// One warp makes each call, with all its neighbours in step. Nothing is inlined, and each function finds its own
// way to the tile, so that the usual path keeps its values in registers.
#pragma once
#include "substitution.cuh"

// `FactorTile` has the order of the pivot rows in its `Extra`, unless it holds the inverse.
template <class FactorTile, bool HOLDS_INVERSE> struct SuspectInTile {
    static constexpr int ROWS = FactorTile::ROWS_PER_LANE;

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
    struct Place {
        ThreadGroup group;
        FactorTile tile;
        // The original matrix. A group past the end of the batch has the last one.
        const Scalar* a;
        // The original place of each of this lane's rows.
        int origins[ROWS];

        INLINE explicit Place(SuspectInTile suspect) : group(suspect.batch), tile(group, suspect.order, suspect.order) {
            a = suspect.all_matrices + min(group.matrix, suspect.batch - 1) * tile.rows() * tile.rows();
            UNROLL for (int r = 0; r < ROWS; r++) {
                origins[r] = HOLDS_INVERSE ? tile.row_or_last(r) : tile.extra().pivot_rows[tile.row_or_last(r)];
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
        constexpr int AT_ONCE = LANES < 16 ? 1 : 16 / sizeof(Scalar) * (ROWS > 2 ? 1 : 2);
        Place place(suspect);
        const int n = place.tile.rows();
        RowResidual sums[ROWS];
        UNROLL for (int r = 0; r < ROWS; r++) {
            if (b) sums[r].start_at(b[place.origins[r]]);
        }
        UNROLL_BY(AT_ONCE) for (int k = 0; k < n; k++) {
            Scalar unknown = place.element(x, k);
            UNROLL for (int r = 0; r < ROWS; r++) sums[r].subtract(place.a[k * n + place.origins[r]], unknown);
        }
        Residual found;
        UNROLL for (int r = 0; r < ROWS; r++) {
            found.values.at[r] = sums[r].value();
            found.sizes[r] = sums[r].size;
        }
        return found;
    }

    static __device__ __noinline__ Column solved(SuspectInTile suspect, Column b) {
        Place place(suspect);
        if constexpr (HOLDS_INVERSE) {
            Column x = {};
            NO_UNROLL for (int k = 0; k < place.tile.rows(); k++) {
                Scalar factor = place.element(b, k);
                UNROLL for (int r = 0; r < ROWS; r++) {
                    x.at[r] = plus_product(x.at[r], place.tile(place.origins[r], k), factor);
                }
            }
            return x;
        }
        solve_triangle<Direction::Forward>(place.tile, Op::Plain, Diagonal::Unit, b.at, place.origins);
        solve_triangle<Direction::Backward>(place.tile, Op::Plain, Diagonal::Stored, b.at, place.origins);
        return b;
    }

    static INLINE Real relative_to(const Residual& own, const Residual& unit) {
        Real error = 0;
        UNROLL for (int r = 0; r < ROWS; r++) error = fmax(error, relative_size(own.sizes[r], unit.sizes[r]));
        return Lanes::in_step(LANES).greatest(error);
    }

    // Whether partial pivoting was stable: the rows are alike in size, and no pivot has grown. `pivot_sizes` has
    // the real parts of the steps that match this lane's rows. `row_sizes` gets the largest entry of each row.
    static INLINE bool is_stable(const Place& place, const Column& pivot_sizes, Real (&row_sizes)[ROWS]) {
        const Lanes lanes = Lanes::in_step(LANES);
        const int n = place.tile.rows();
        Real column_sizes[ROWS] = {};
        UNROLL for (int r = 0; r < ROWS; r++) row_sizes[r] = 0;
        UNROLL_BY(LANES < 16 ? 1 : 4) for (int k = 0; k < n; k++) {
            UNROLL for (int r = 0; r < ROWS; r++) {
                int line = place.tile.row_or_last(r);
                row_sizes[r] = fmax(row_sizes[r], rank(place.a[k * n + line]));
                column_sizes[r] = fmax(column_sizes[r], rank(place.a[line * n + k]));
            }
        }
        Real largest = 0;
        UNROLL for (int r = 0; r < ROWS; r++) largest = fmax(largest, row_sizes[r]);
        largest = lanes.greatest(largest);
        bool is_unstable = false;
        UNROLL for (int r = 0; r < ROWS; r++) {
            is_unstable |= row_sizes[r] * (1 << BALANCED_EXPONENTS) < largest;
            is_unstable |= has_grown(real_part(pivot_sizes.at[r]), column_sizes[r], n);
        }
        return !lanes.any(is_unstable);
    }

    // Gives `Ok`, `Singular`, or `Suspect` if another elimination could do better. A solve has its `probe`, and
    // its solutions get one step of refinement. Only the groups that are `in_doubt` change anything.
    static __device__ __noinline__ Code examine(SuspectInTile suspect, bool is_in_doubt, Column pivot_sizes,
                                                Column probe, Systems systems) {
        Place place(suspect);
        const FactorTile& tile = place.tile;
        Real row_sizes[ROWS];
        Code refusal = is_stable(place, pivot_sizes, row_sizes) ? Code::Singular : Code::Suspect;
        if constexpr (HOLDS_INVERSE) {
            UNROLL for (int r = 0; r < ROWS; r++) probe.at[r] = scalar(row_sizes[r] * probe_entry(tile.row(r)));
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
        if (HOLDS_INVERSE) return convergence.proves_a_digit() ? Code::Ok : refusal;

        // Phase 2: refine each solution. Unless the probe had a digit, the solution must show its own.
        TileSystem<FactorTile> system = {tile, systems};
        bool is_accepted = is_in_doubt && convergence.has_converged;
        NO_UNROLL for (u32 col = 0; col < systems.cols && __any_sync(WHOLE_WARP, is_accepted); col++) {
            Column x = {};
            UNROLL for (int r = 0; r < ROWS; r++) {
                if (is_accepted && tile.has_row(r)) x.at[r] = system.solution(col)[tile.row(r)];
            }
            start = residual(suspect, x, is_accepted ? system.side(col) : nullptr);
            Column correction = solved(suspect, start.values);
            Real error = relative_to(residual(suspect, correction, nullptr), start);
            // An overflow or a very large error may come from the range of the right-hand side.
            if (is_accepted && error > 8) refusal = Code::Suspect;
            is_accepted &= error <= MOST_ERROR || (convergence.proves_a_digit() && error <= 8);
            UNROLL for (int r = 0; r < ROWS; r++) {
                if (is_accepted && tile.has_row(r)) system.solution(col)[tile.row(r)] = x.at[r] + correction.at[r];
            }
        }
        return is_accepted ? Code::Ok : refusal;
    }
};
