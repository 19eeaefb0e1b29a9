//! Refines the solutions of a suspect banded system, and judges them by their corrections.

use super::factors::Factors;
use crate::backend::cpu::residual::RowResidual;
use crate::backend::cpu::scalar::{Scalar, all_finite};
use crate::backend::cpu::screen::probe_entry;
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
        // A row in which the solution vanishes never gets a digit, so the lenient error measures it against
        // a rounding of the largest row. Weights can shrink a row that much by themselves.
        let vanishing_share = if self.is_weighted { ulp * ulp } else { ulp };
        let tolerance = ulp.sqrt();
        // Stable factors undo a nudge with a correction that is well within the tolerance.
        let nudge = tolerance / 8.0;
        let (mut previous, mut error, mut lenient_error) = (0.0, f64::INFINITY, f64::INFINITY);
        for step in 0..BandedLimits::REFINEMENTS {
            if self.is_weighted {
                for (row, entry) in x.iter_mut().enumerate() {
                    *entry += *entry * T::of(nudge * probe_entry(step * n + row));
                }
            }
            let correction = factors.solve_one(self.room, &|row| {
                let mut residual = RowResidual::starting_at(right_side(row).widen());
                scaled(row).for_each(|(col, entry)| residual.subtract(entry, x[col]));
                residual.value()
            });
            if !all_finite(correction) {
                return false;
            }
            let least = vanishing_share * (0..n).map(|row| size_in(row, x)).fold(0.0, f64::max);
            (previous, error, lenient_error) = (error, 0.0, 0.0);
            for row in 0..n {
                let (of_correction, of_solution) = (size_in(row, correction), size_in(row, x));
                error = error.max(of_correction / of_solution);
                lenient_error = lenient_error.max(of_correction / (of_solution + least));
            }
            x.iter_mut().zip(correction).for_each(|(entry, &change)| *entry += change);
            if error <= tolerance {
                return true;
            }
        }
        // The error that is left is the sum of all further corrections, which shrink by the last ratio. That
        // ratio is rough, so the limit is squared.
        lenient_error <= CONVERGED_ERROR || error <= MOST_ERROR * MOST_ERROR * (1.0 - error / previous)
    }
}
