// The slow path, for the matrices that do not pass the screen. backend/screen.rs has the method. The CPU
// has the same in its folder `careful`.
//
// Every thread of the group makes each call, and gets the same answer.
#pragma once
#include "careful_matrix.cuh"
#include "pivots.cuh"

// Some columns, each as long as the matrix that goes with them.
struct Columns {
    Scalar* start;
    u64 pitch;
    u64 count;

    INLINE Scalar* operator[](u64 col) const { return start + col * pitch; }
};

// The outcome of the fast path's elimination with partial pivoting.
struct FirstTry {
    // `Suspect` if the elimination produced a result, and otherwise the reason why it failed.
    Code verdict = Code::Suspect;
    // Whether the work matrix holds that result: the inverse, or the factors with these pivots. The shifts
    // are then the ones that it used. Otherwise the elimination is repeated.
    bool is_kept = false;
    const int* pivots = nullptr;
};

enum class Probing {
    // The probe's solution as it is. It is dominated by a null vector, if there is one.
    Plain,
    // Its entries are multiplied by pseudo-random numbers, so that it favours no direction.
    Scrambled,
    // For an inverse. An entry that is small only by cancellation is measured as the largest of its terms.
    BesideTerms,
};

struct CarefulSolver : CarefulMatrix {
    // How refinement converged in the latest attempt.
    Convergence convergence;
    // Whether that attempt reused the fast path's result.
    bool is_first_try = false;

    INLINE CarefulSolver(CooperativeGroup& group, Square a, Square work, CarefulMemory memory)
        : CarefulMatrix{group, a, work, memory} {}

    // Solves for a probe, which is a pseudo-random right-hand side, and measures how refinement converges.
    RARE Convergence refine_probe(Probing probing) {
        const bool is_scrambled = probing == Probing::Scrambled;
        Scalar* error = memory.solution;
        for_each_index([&](int at) { error[at] = scalar(1); });
        sync();
        find_residual(memory.residual, error, Yardstick::Replaced);
        for_each_index([&](int row) { memory.residual[row] = scalar(memory.sizes[row] * probe_entry(row)); });
        sync();
        const bool has_terms = probing == Probing::BesideTerms;
        solve_for_residual(error);
        if (has_terms) find_residual(memory.scratch, error, Yardstick::Replaced);
        for_each_index(
            [&](int at) { error[at] = memory.residual[at] * (is_scrambled ? probe_entry(a.n + at) : 1); });
        sync();

        find_residual(memory.residual, error, has_terms ? Yardstick::Raised : Yardstick::Replaced);
        Convergence found;
        while (!found.is_over) {
            solve_for_residual();
            for_each_index([&](int at) { error[at] = error[at] + memory.residual[at]; });
            sync();
            found.see(find_residual(memory.residual, error, Yardstick::Kept));
        }
        return found;
    }

    INLINE void adopt(Content wanted, FirstTry first) {
        if (!shifts().flag()) clear_shifts();
        content = wanted == Content::Factors ? wanted : Content::InverseInOriginalUnits;
        for_each_index([&](int at) {
            memory.origins[at] = first.pivots ? origin_of(at, first.pivots, 0, at + 1) : at;
            memory.origins[a.n + at] = at;
        });
        sync();
    }

    // Makes attempts until the work matrix holds factors or an inverse that can be trusted.
    RARE Code settle(Content wanted, FirstTry first) {
        Rows rows = survey_rows();
        convergence = {};
        is_first_try = false;
        if (!rows.are_finite) return Code::NotFinite;
        if (rows.has_zero_row) return Code::Singular;
        auto is_settled = [&](Real most_error) {
            convergence = refine_probe(Probing::Plain);
            if (wanted == Content::Factors) return convergence.has_converged && convergence.is_quick;
            if (convergence.proves(most_error)) return true;
            return convergence.may_be_overstated() &&
                   refine_probe(Probing::BesideTerms).first_error <= most_error;
        };

        // If the columns were scaled, the probe of an inverse misses the errors from badly scaled rows.
        bool is_shifted = !first.is_kept || shifts().flag();
        bool can_tell = wanted == Content::Factors ? rows.spread <= MOST_REFINED_SPREAD
                                                   : rows.spread <= MIXED_EXPONENTS || !is_shifted;
        Code verdict = first.verdict;
        if (can_tell && first.is_kept && verdict == Code::Suspect) {
            is_first_try = true;
            adopt(wanted, first);
            if (is_settled(most_inverse_error(rows.spread))) return Code::Ok;
        }
        if (can_tell && !first.is_kept) {
            clear_shifts();
            shift(Lines::Columns, Aim::Greatest);
            verdict = eliminate(wanted, Strategy::Partial);
            if (verdict == Code::Ok && is_settled(MOST_ERROR)) return Code::Ok;
        }

        // Complete pivoting can do better only if partial pivoting was unstable.
        bool is_sound = verdict == Code::Ok || verdict == Code::Suspect || verdict == Code::Singular;
        bool is_balanced = rows.spread <= BALANCED_EXPONENTS && are_means_balanced();
        NO_UNROLL for (int left = is_balanced ? !is_sound : 2; left > 0; left--) {
            is_first_try = false;
            convergence = {};
            equilibrate(left == 2 ? Aim::Mean : Aim::Greatest);
            if (eliminate(wanted, Strategy::Complete) == Code::Ok && is_settled(MOST_ERROR)) return Code::Ok;
        }
        // With slow refinement, `solve_column` checks that each solution has a correct digit.
        return wanted == Content::Factors && convergence.has_converged ? Code::Ok : Code::Singular;
    }

    // Whether the fast path's solutions have several correct digits without refinement. A second probe guards
    // against a lucky first one.
    INLINE bool is_refinement_needless() {
        return is_first_try && convergence.first_error <= CONVERGED_ERROR &&
               refine_probe(Probing::Scrambled).first_error <= CONVERGED_ERROR;
    }

    // Solves for the column `b` into `x`, both in the original units, and refines until two digits are right.
    // Unless refinement `is_quick`, it fails if the unrefined solution has no correct digit.
    RARE Code solve_column(Scalar* x, const Scalar* b, bool is_quick) {
        // Rows whose unknowns are truly zero never gain a digit, and the others have theirs by then.
        constexpr int MOST_STEPS = 8;
        Scalar* solution = memory.solution;
        Lanes warp(min(group.size, 32u));
        ExponentRange range;
        bool has_non_finite = false;
        NO_UNROLL for (int row = warp.lane; row < a.n; row += warp.count) {
            range.see(b[row], shifts().row(row));
            has_non_finite |= !is_finite(b[row]);
        }
        if (any(has_non_finite)) return Code::NotFinite;
        range.merge(warp);
        int rhs_shift = range.column_shift();
        for_each_index(
            [&](int row) { memory.residual[row] = shifted(b[row], shifts().row(row) + rhs_shift); });
        sync();
        solve_for_residual();
        for_each_index([&](int at) { solution[at] = memory.residual[at]; });
        sync();

        NO_UNROLL for (int step = 0; step < MOST_STEPS; step++) {
            find_residual(memory.residual, solution, Yardstick::Replaced, b, rhs_shift);
            solve_for_residual();
            Real error = find_residual(memory.scratch, memory.residual, Yardstick::Kept);
            if (error > MOST_ERROR && !is_quick) return Code::Singular;
            // A residual can overflow where the solution does not.
            for_each_index([&](int at) {
                if (is_finite(memory.residual[at])) solution[at] = solution[at] + memory.residual[at];
            });
            sync();
            if (error <= (is_quick ? MOST_ERROR : CONVERGED_ERROR)) break;
        }
        for_each_index([&](int at) {
            x[at] = shifted(solution[at], shifts().col(at) - rhs_shift);
            has_non_finite |= !is_finite(x[at]);
        });
        return any(has_non_finite) ? Code::NotFinite : Code::Ok;
    }

    // Fills the result of a failed matrix with NaN.
    INLINE Code conclude(Columns result, Code outcome) {
        NO_UNROLL for (u64 col = 0; col < result.count && outcome != Code::Ok; col++) {
            for_each_index([&](int row) { result[col][row] = not_a_number(); });
        }
        sync();
        return outcome;
    }

    // Solves for `b` into `x`, after `settle` has given this outcome for the factors.
    INLINE Code solve(Columns x, Columns b, Code outcome) {
        NO_UNROLL for (u64 col = 0; col < x.count && outcome == Code::Ok; col++) {
            outcome = solve_column(x[col], b[col], convergence.is_quick);
        }
        return conclude(x, outcome);
    }

    // Leaves the inverse in the work matrix.
    INLINE Code invert(FirstTry first) {
        Code outcome = settle(Content::Inverse, first);
        if (outcome == Code::Ok && !is_first_try) {
            bool has_overflow = false;
            for_each_column([&](int col, Lanes lanes) {
                NO_UNROLL for (int row = lanes.lane; row < a.n; row += lanes.count) {
                    work(row, col) = shifted(work(row, col), shifts().col(row) + shifts().row(col));
                    has_overflow |= !is_finite(work(row, col));
                }
            });
            if (any(has_overflow)) outcome = Code::NotFinite;
        }
        return conclude({work.start, work.pitch, u64(a.n)}, outcome);
    }

    // Factors the equilibrated matrix. With the shifts undone, the product of the diagonal is the
    // determinant. Partial pivoting is tried first unless growth is known to ruin it, since it finds the same
    // exact zero pivots as the other routes.
    INLINE Code factor_for_determinant(bool is_ruined) {
        if (!survey_rows().are_finite) return Code::NotFinite;
        equilibrate(Aim::Greatest);
        Code outcome = is_ruined ? Code::Ruined : eliminate(Content::Factors, Strategy::Partial);
        if (outcome == Code::Ruined) outcome = eliminate(Content::Factors, Strategy::Complete);
        if (is_odd && group.thread == 0) work(0, 0) = -work(0, 0);
        sync();
        return outcome;
    }
};
