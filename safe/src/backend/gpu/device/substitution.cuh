// Forward and back substitution with square factors in a tile; see tile.cuh.
//
// A lane holds its rows of one right-hand side in registers. If several warps share the matrix, each of
// them takes other right-hand sides.
//
// A kernel that includes this has the parameter IS_EXACT, which is false if it serves a size class.
#pragma once
#include "screen.cuh"
#include "tile.cuh"

// Unrolling takes time to compile, so size classes and code that seldom runs do less of it.
constexpr int FEW_STEPS_UNROLLED = 2;
constexpr int STEPS_UNROLLED = IS_EXACT ? 8 : FEW_STEPS_UNROLLED;

// This lane's rows of an extra right-hand side, whose solution estimates the norm of the inverse. Each step
// pushes its unknown away from zero; see `pushed` in screen.cuh.
template <int ROWS> struct Probe {
    Scalar values[ROWS];
    Real pushes[ROWS];
};

// A probe needs few digits, so in double precision only the upper word of each part is shuffled.
INLINE Scalar roughly_shuffled(Scalar value, int from) {
    if (!DOUBLE || LANES == 1) return shuffled<LANES>(value, from);
    auto part = [&](Real own) {
        return __hiloint2double(__shfl_sync(WHOLE_WARP, __double2hiint(own), from, LANES), 0);
    };
    return scalar(part(real_part(value)), COMPLEX ? part(imaginary_part(value)) : 0);
}

// Overwrites the column `x`, the `probe` or both with their solutions for a triangle of the tile, which is
// read through `op`. This lane's `r`-th row of the factor is row `tile_rows[r]` of the tile.
template <Direction DIRECTION, int UNROLLED = STEPS_UNROLLED, class FactorTile, int ROWS>
INLINE void solve_triangle(const FactorTile& tile, Op op, Diagonal diagonal, Scalar* x,
                           const int (&tile_rows)[ROWS], Probe<ROWS>* probe = nullptr) {
    constexpr bool IS_FORWARD = DIRECTION == Direction::Forward;
    const bool is_unit = diagonal == Diagonal::Unit;
    auto entry = [&](int r, int k) {
        Scalar value = op == Op::Plain ? tile(tile_rows[r], k) : tile(k, tile_rows[r]);
        return op == Op::Adjoint ? conjugated(value) : value;
    };
    Scalar scales[ROWS];
    UNROLL for (int r = 0; r < ROWS; r++) {
        scales[r] = is_unit ? scalar(1) : reciprocal(entry(r, tile.row_or_last(r)));
    }
    auto scaled = [&](int r, Scalar sum) { return is_unit ? sum : sum * scales[r]; };
    auto probe_unknown = [&](int r) { return scaled(r, pushed(probe->values[r], probe->pushes[r])); };
    // A stage solves for the unknowns that the lanes hold in the same register.
    UNROLL for (int stage = 0; stage < ROWS; stage++) {
        const int solved = IS_FORWARD ? stage : ROWS - 1 - stage;
        const int lanes = min(LANES, tile.rows() - solved * LANES);
        UNROLL_BY(UNROLLED) for (int step = 0; step < lanes; step++) {
            int lane = IS_FORWARD ? step : lanes - 1 - step;
            int k = solved * LANES + lane;
            Scalar known = x ? shuffled<LANES>(scaled(solved, x[solved]), lane) : scalar(0);
            Scalar known_of_probe = probe ? roughly_shuffled(probe_unknown(solved), lane) : scalar(0);
            bool is_later_lane = IS_FORWARD ? tile.group.lane > lane : tile.group.lane < lane;
            UNROLL for (int r = 0; r < ROWS; r++) {
                bool is_later = r == solved ? is_later_lane : IS_FORWARD == (r > solved);
                if (!is_later) continue;
                Scalar factor = entry(r, k);
                if (x) x[r] = minus_product(x[r], factor, known);
                if (probe) probe->values[r] = minus_product(probe->values[r], factor, known_of_probe);
            }
        }
    }
    UNROLL for (int r = 0; r < ROWS; r++) {
        if (x) x[r] = scaled(r, x[r]);
        if (probe) probe->values[r] = probe_unknown(r);
    }
}

// The right-hand sides and solutions of the matrix in a tile.
template <class FactorTile> struct TileSystem {
    static constexpr int ROWS = FactorTile::ROWS_PER_LANE;
    const FactorTile& tile;
    Systems systems;

    INLINE const Scalar* rhs(u32 col) const {
        return systems.b + tile.group.matrix * systems.b_stride + col * tile.rows();
    }
    INLINE Scalar* solution(u32 col) const {
        return systems.x + (tile.group.matrix * systems.cols + col) * tile.rows();
    }

    // Starts fetching each warp's first right-hand side, so that it has arrived when the factors are ready.
    INLINE void prefetch() const {
        if (!tile.group.exists || tile.group.warp >= systems.cols) return;
        UNROLL for (int r = 0; r < ROWS; r++) {
            // A fetch brings 32 bytes, which cover the rows between the first and the last of a few lanes.
            bool is_needed = r == 0 || r == ROWS - 1 || LANES * sizeof(Scalar) >= 32;
            const Scalar* element = rhs(tile.group.warp) + tile.row_or_last(r);
            if (is_needed) asm volatile("prefetch.global.L1 [%0];" ::"l"(element));
        }
    }

    // Calls `solve(values, col)` on each right-hand side, stores the solutions, and gives their taint. This
    // lane's `r`-th row is row `origins[r]` of the right-hand side. If `is_scaled`, the factors are those of
    // a matrix that was equilibrated with these shifts.
    template <class Solve>
    INLINE Real solve_each(const int (&origins)[ROWS], Shifts shifts, bool is_scaled, Solve solve) const {
        Real taint = 0;
        NO_UNROLL for (u32 col = tile.group.warp; col < systems.cols; col += WARPS) {
            Scalar values[ROWS];
            RangeCheck check;
            UNROLL for (int r = 0; r < ROWS; r++) {
                bool is_read = !systems.is_identity && tile.group.exists;
                values[r] = is_read ? rhs(col)[origins[r]] : scalar(origins[r] == col);
                check.see(values[r]);
            }

            // The whole warp scales together, which leaves an ordinary column as it is.
            bool is_shifted = __any_sync(WHOLE_WARP, check.has_extreme() || is_scaled);
            int rhs_shift = 0;
            if (__builtin_expect(is_shifted, 0)) rhs_shift = scale_rhs(values, origins, shifts, is_scaled);
            solve(values, col);
            if (__builtin_expect(is_shifted, 0)) {
                UNROLL for (int r = 0; r < ROWS; r++) {
                    int column_shift = is_scaled ? shifts.col(tile.row_or_last(r)) : 0;
                    values[r] = shifted(values[r], column_shift - rhs_shift);
                }
            }

            UNROLL for (int r = 0; r < ROWS; r++) {
                if (!tile.group.exists || !tile.has_row(r)) continue;
                taint = tainted(taint, values[r]);
                solution(col)[tile.row(r)] = values[r];
            }
        }
        return taint;
    }

    INLINE void fill_with_nan() const {
        NO_UNROLL for (u32 col = tile.group.warp; col < systems.cols && tile.group.exists; col += WARPS) {
            NO_UNROLL for (int row = tile.group.lane; row < tile.rows(); row += LANES) {
                solution(col)[row] = not_a_number();
            }
        }
    }

private:
    // Applies the matrix's row shifts to a right-hand side, brings it near 1, and gives the shift for that.
    INLINE int scale_rhs(Scalar (&values)[ROWS], const int (&origins)[ROWS], Shifts shifts,
                         bool is_scaled) const {
        auto row_shift = [&](int r) { return is_scaled ? shifts.row(origins[r]) : 0; };
        ExponentRange range;
        UNROLL for (int r = 0; r < ROWS; r++) { range.see(values[r], row_shift(r)); }
        range.merge(Lanes::in_step(LANES));
        int rhs_shift = range.column_shift();
        UNROLL for (int r = 0; r < ROWS; r++) { values[r] = shifted(values[r], row_shift(r) + rhs_shift); }
        return rhs_shift;
    }
};
