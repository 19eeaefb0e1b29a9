//! One attempt at a suspect matrix: its factors or its inverse under one scaling, and iterative refinement
//! with them.

use super::units::Units;
use crate::Result;
use crate::backend::RightHandSides;
use crate::backend::cpu::equilibrate::shift_column;
use crate::backend::cpu::factor::eliminate_column;
use crate::backend::cpu::range::{Wide, column_shift};
use crate::backend::cpu::residual::Residual;
use crate::backend::cpu::scalar::{Scalar, all_finite};
use crate::backend::cpu::screen::probe_entry;
use crate::backend::cpu::solve::{Factors, judge};
use crate::backend::screen::{CONVERGED_ERROR, MOST_ERROR};
use crate::storage::zeroed_vec;
use crate::types::Code;
use faer::Par;

/// LU factors of a matrix whose columns may have been swapped as well as its rows.
pub(super) struct Lu<T> {
    packed: Vec<T>,
    /// Both count from 1, as LAPACK's pivots do.
    row_swaps: Vec<i32>,
    col_swaps: Vec<i32>,
}

impl<T: Scalar> Lu<T> {
    pub(super) fn copy_of(factors: Factors<'_, T>) -> Result<Self> {
        Ok(Self { packed: copy_of(factors.a)?, row_swaps: factors.pivots.to_vec(), col_swaps: Vec::new() })
    }

    /// Complete pivoting keeps growth small. There are no factors if a pivot is zero.
    pub(super) fn with_complete_pivoting(mut a: Vec<T>, n: usize) -> Option<Self> {
        let (mut row_swaps, mut col_swaps) = (Vec::new(), Vec::new());
        for k in 0..n {
            let positions = (k..n).flat_map(|col| (k..n).map(move |row| col * n + row));
            let best =
                positions.fold(k * n + k, |best, at| if a[at].abs1() > a[best].abs1() { at } else { best });
            if a[best] == T::of(0.0) {
                return None;
            }
            let (pivot_row, pivot_col) = (best % n, best / n);
            (0..n).for_each(|row| a.swap(k * n + row, pivot_col * n + row));
            eliminate_column(&mut a, n, k, pivot_row);
            row_swaps.push(pivot_row as i32 + 1);
            col_swaps.push(pivot_col as i32 + 1);
        }
        Some(Self { packed: a, row_swaps, col_swaps })
    }

    pub(super) fn solve(&self, x: &mut [T], b: RightHandSides<&[T]>) {
        // Refinement finds a solution that is not finite.
        _ = Factors::lu(&self.packed, &self.row_swaps, None).solve(x, b, Par::Seq);
        for column in x.chunks_exact_mut(self.row_swaps.len()) {
            self.col_swaps
                .iter()
                .enumerate()
                .rev()
                .for_each(|(k, &other)| column.swap(k, other as usize - 1));
        }
    }

    pub(super) fn determinant(&self) -> Wide {
        let swaps = self.col_swaps.iter().zip(1..).filter(|&(&other, col)| other != col).count();
        let of_rows = Factors::lu(&self.packed, &self.row_swaps, None).determinant();
        of_rows * Wide::new(if swaps % 2 == 0 { 1.0 } else { -1.0 }, 0)
    }
}

pub(super) fn copy_of<T: Scalar>(values: &[T]) -> Result<Vec<T>> {
    let mut copy = zeroed_vec(values.len())?;
    copy.copy_from_slice(values);
    Ok(copy)
}

/// How quickly iterative refinement reduces the error in the solution for the probe, a test right-hand side.
#[derive(Clone, Copy)]
pub(super) struct Convergence {
    /// The relative error before any refinement.
    pub(super) first_error: f64,
    /// Whether two steps bring the error down to `MOST_ERROR` squared, as two acceptable solves would. The
    /// first error alone can be large in a row whose unknowns are nearly zero.
    pub(super) is_quick: bool,
    /// Whether the second step shrinks the error by `MOST_ERROR / 2` or better. A much larger first error may
    /// then come from an entry that is small only by cancellation.
    pub(super) may_be_overstated: bool,
}

/// A matrix with its rows and columns scaled by `units`.
pub(super) struct Scaled<T> {
    pub(super) a: Vec<T>,
    pub(super) units: Units,
}

impl<T: Scalar> Scaled<T> {
    pub(super) fn new(a: &[T], units: Units) -> Result<Self> {
        let mut scaled = zeroed_vec(a.len())?;
        units.scale(&mut scaled, a);
        Ok(Self { a: scaled, units })
    }

    /// A right-hand side without any pattern. Its solution leans towards a null vector, if there is one.
    pub(super) fn probe(&self) -> Vec<T> {
        let row_sizes = Residual::of(&self.a, &vec![T::of(1.0); self.units.rows.len()], None).sizes;
        row_sizes.iter().enumerate().map(|(row, size)| T::of(size * probe_entry(row))).collect()
    }

    /// Refines `error` as a solution of A x = 0, with `solve` in the place of the inverse. What is left after
    /// one step is the error that `solve` makes for a solution like it. A null vector would never shrink.
    ///
    /// With `largest_terms`, an entry that is small only by cancellation is measured against its largest
    /// term.
    pub(super) fn convergence(
        &self,
        mut error: Vec<T>,
        largest_terms: Option<&[T]>,
        solve: impl Fn(&[T]) -> Vec<T>,
    ) -> Option<Convergence> {
        let mut start = Residual::of(&self.a, &error, None);
        if let Some(terms) = largest_terms {
            let least_sizes = Residual::of(&self.a, terms, None).sizes;
            start.sizes.iter_mut().zip(least_sizes).for_each(|(size, least)| *size = size.max(least));
        }
        let (mut correction, mut sizes) = (solve(&start.values), Vec::new());
        loop {
            add(&mut error, &correction);
            let residual = Residual::of(&self.a, &error, None);
            let size = residual.relative_to(&start);
            sizes.push(size);
            if size <= CONVERGED_ERROR {
                let is_quick = sizes.get(1).is_none_or(|&second| second <= MOST_ERROR.powi(2));
                let may_be_overstated =
                    sizes.get(1).is_some_and(|&second| second <= sizes[0] * MOST_ERROR / 2.0);
                return Some(Convergence { first_error: sizes[0], is_quick, may_be_overstated });
            }
            // The bound on the error is 4 after the first step, and halves with each further one.
            if size > 2f64.powi(3 - sizes.len() as i32) {
                return None;
            }
            correction = solve(&residual.values);
        }
    }

    /// Solves for the column `b` into `x`, both unscaled, and refines until the error is at most `MOST_ERROR`
    /// if `is_quick`, and `CONVERGED_ERROR` otherwise. Unless `is_quick`, an error above `MOST_ERROR` gives
    /// `Singular`.
    pub(super) fn solve_column(
        &self,
        x: &mut [T],
        b: &[T],
        solve: impl Fn(&[T]) -> Vec<T>,
        is_quick: bool,
    ) -> Code {
        /// Rows whose unknowns are exactly zero never converge. The other rows have converged after this many
        /// steps.
        const MOST_STEPS: usize = 8;
        if !all_finite(b) {
            return Code::NotFinite;
        }
        let (mut rhs, rhs_shift) = (b.to_vec(), column_shift(b, |row| self.units.rows[row]));
        shift_column(&mut rhs, |row| self.units.rows[row] + rhs_shift);
        x.copy_from_slice(&solve(&rhs));
        for _ in 0..MOST_STEPS {
            let residual = Residual::of(&self.a, x, Some(&rhs));
            let correction = solve(&residual.values);
            let error = Residual::of(&self.a, &correction, None).relative_to(&residual);
            if error > MOST_ERROR && !is_quick {
                return Code::Singular;
            }
            // A residual can overflow where the solution does not.
            if all_finite(&correction) {
                add(x, &correction);
            }
            if error <= if is_quick { MOST_ERROR } else { CONVERGED_ERROR } {
                break;
            }
        }
        shift_column(x, |row| self.units.cols[row] - rhs_shift);
        judge(x)
    }
}

fn add<T: Scalar>(x: &mut [T], correction: &[T]) {
    x.iter_mut().zip(correction).for_each(|(value, &change)| *value += change);
}
