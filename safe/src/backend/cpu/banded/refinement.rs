//! Refines the solutions of a suspect banded system, and judges them by their corrections.

use super::factors::Factors;
use crate::backend::cpu::range::ExponentLimits;
use crate::backend::cpu::residual::RowResidual;
use crate::backend::cpu::scalar::{Scalar, all_finite};
use crate::backend::screen::{BandedLimits, CONVERGED_ERROR, MOST_ERROR};

pub(super) struct Refinement<'a, T> {
    pub(super) factors: &'a Factors<T>,
    pub(super) bands: &'a [T],
    /// Room for one correction.
    pub(super) room: &'a mut [T],
    /// Whether the rows are scaled for the probe's solution.
    pub(super) is_weighted: bool,
}

impl<T: Scalar> Refinement<'_, T> {
    /// Improves a solution, and returns whether it is then accurate.
    pub(super) fn improve(&mut self, x: &mut [T], right_side: &dyn Fn(usize) -> T) -> bool {
        let (factors, bands, n, ulp) = (self.factors, self.bands, x.len(), T::DTYPE.ulp());
        let scaled = |row: usize| {
            factors.band.entries(bands, row).map(move |(col, entry)| (col, factors.scaled(entry, row)))
        };
        let size_in =
            |row: usize, x: &[T]| scaled(row).map(|(col, entry)| entry.size() * x[col].size()).sum::<f64>();
        // The residual of a solution that is given as a sum.
        let residual_in = |row: usize, terms: &[&[T]]| -> T {
            let mut residual = RowResidual::starting_at(right_side(row).widen());
            for term in terms {
                scaled(row).for_each(|(col, entry)| residual.subtract(entry, term[col]));
            }
            residual.value()
        };
        // A row in which the solution vanishes never gets a digit, so the lenient error measures it against
        // a rounding of the largest row. Weights can shrink a row that much by themselves.
        let vanishing_share = if self.is_weighted { ulp * ulp } else { ulp };
        // The residual of a row that is this small is blurred by underflow.
        let negligible = ExponentLimits::of::<T>().safe_max().powi(-2);
        // The limit for an error that is only estimated, from a residual or from the rate of convergence.
        let cautious_error = MOST_ERROR * MOST_ERROR;
        let (mut previous, mut error, mut lenient_error) = (0.0, f64::INFINITY, f64::INFINITY);
        let mut has_stalled = false;
        for _ in 0..BandedLimits::REFINEMENTS {
            let correction = factors.solve_one(self.room, &|row| residual_in(row, &[x]));
            if !all_finite(correction) {
                return false;
            }
            let least = vanishing_share * (0..n).map(|row| size_in(row, x)).fold(0.0, f64::max);
            (previous, error, lenient_error, has_stalled) = (error, 0.0, 0.0, false);
            for row in 0..n {
                let (of_correction, of_solution) = (size_in(row, correction), size_in(row, x));
                // A row is at least as large as its right-hand side, so it can vanish only with that.
                let may_vanish = right_side(row).size() < negligible;
                let lenient_size = of_solution + if may_vanish { least } else { 0.0 };
                error = error.max(of_correction / of_solution);
                lenient_error = lenient_error.max(of_correction / lenient_size);
                // Unstable factors leave part of the residual unsolved. That hides an error of up to the
                // condition times as much, and the condition can be near 1 / ulp.
                let unsolved = residual_in(row, &[x, correction]).size();
                has_stalled |= unsolved > cautious_error * ulp * (lenient_size + negligible);
            }
            x.iter_mut().zip(correction).for_each(|(entry, &change)| *entry += change);
            if error <= ulp.sqrt() && !has_stalled {
                return true;
            }
        }
        // The error that is left is the sum of all further corrections, which shrink by the last ratio.
        !has_stalled
            && (lenient_error <= CONVERGED_ERROR || error <= cautious_error * (1.0 - error / previous))
    }
}
