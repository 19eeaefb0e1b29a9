//! Banded systems, by Gaussian elimination with partial pivoting. The GPU has the same in
//! `banded_in_order.cu`.
//!
//! Each row is scaled to a largest entry near 1. Beside the right-hand sides, a random one is solved, the
//! probe. A system is suspect if the probe's solution is large, a pivot small, or an entry has grown. All
//! solutions of a suspect are refined from residuals in twice the precision, and must converge, which the
//! probe's cannot if the matrix is singular. The units of the columns may have misled the pivoting. So a
//! system that is refused is tried once more, with each row scaled by its share of |A| |z| for the probe's
//! solution z (Skeel, 1979).

mod factors;

use super::batch::{Chunk, Inputs};
use super::residual::RowResidual;
use super::scalar::{Scalar, all_finite};
use super::screen::probe_entry;
use crate::backend::screen::{BandedLimits, CONVERGED_ERROR, MOST_ERROR};
use crate::storage::{Array, Codes, zeroed_vec};
use crate::types::Code;
use crate::{Result, Shape};
use factors::{Band, Factors, Findings};

/// The right-hand sides that are solved at once, if there are more than half as many. Fewer go in pairs.
const GROUP: usize = 8;

pub(super) fn solve<T: Scalar>(
    x: &mut Array,
    bands: &Array,
    below: usize,
    b: &Array,
    codes: &mut Codes,
) -> Result<()> {
    let (Shape { batch, rows: n, cols }, diagonals) = (x.shape, bands.shape.cols);
    let band = Band { n, below, above: diagonals - 1 - below };
    let (matrices, right_sides) = (Inputs::<T>::of(bands), Inputs::<T>::of(b));
    let is_shared = bands.shape.batch < batch;
    let chunk = Chunk::new(batch, x.span.host_mut::<T>()).with_codes(codes, ());
    chunk.spread(n.saturating_mul(diagonals).saturating_mul(2 * below + 4 * cols + 20), &|chunk, _| {
        let mut solver = Solver::new(band, if is_shared { chunk.count * cols } else { cols })?;
        // Systems with one matrix are one system with many sides, unless some need a verdict of their own.
        if is_shared {
            let b = &b.span.host()[chunk.first * n * cols..][..chunk.values.len()];
            let findings = solver.factors.compute(matrices.at(0), None);
            if solver.substitute_and_screen(chunk.values, b, findings) && all_finite(chunk.values) {
                return Ok(());
            }
        }
        chunk.try_each(|index, x, ()| {
            let operands = [matrices.at(index), right_sides.at(index)];
            match solver.attempt(x, operands, false) {
                Code::Singular => solver.attempt(x, operands, true),
                code => code,
            }
        });
        Ok(())
    })
}

/// Workspace that is reused for each system of a chunk.
struct Solver<T> {
    factors: Factors<T>,
    /// Room for the sides that are solved at once, row after row.
    interleaved: Vec<T>,
    /// The probe's solution, which only a suspect keeps.
    probe: Vec<T>,
}

impl<T: Scalar> Solver<T> {
    fn new(band: Band, most_sides: usize) -> Result<Self> {
        let at_once = if most_sides > GROUP / 2 { GROUP } else { 2 };
        Ok(Self {
            factors: Factors::new(band)?,
            interleaved: zeroed_vec(band.padded_rows() * at_once)?,
            probe: zeroed_vec(band.n)?,
        })
    }

    fn attempt(&mut self, x: &mut [T], [bands, b]: [&[T]; 2], is_weighted: bool) -> Code {
        let findings = self.factors.compute(bands, is_weighted.then_some(&self.probe));
        if !findings.is_finite {
            return Code::NotFinite;
        }
        if self.substitute_and_screen(x, b, findings) && !is_weighted {
            return if all_finite(x) { Code::Ok } else { Code::NotFinite };
        }

        let Self { factors, interleaved, probe } = self;
        let n = probe.len();
        let probe_side = |row: usize| T::of(probe_entry(row));
        probe.copy_from_slice(solve_one(factors, interleaved, &probe_side));
        if findings.has_zero_pivot || !all_finite(probe) {
            return Code::Singular;
        }
        if !all_finite(x) {
            return Code::NotFinite;
        }
        let is_accepted = refine(factors, probe, interleaved, bands, &probe_side)
            && x.chunks_exact_mut(n)
                .zip(b.chunks_exact(n))
                .all(|(x, b)| refine(factors, x, interleaved, bands, &|row| factors.scaled(b[row], row)));
        if is_accepted { Code::Ok } else { Code::Singular }
    }

    /// Solves for all sides, and returns whether the system passes the screen.
    fn substitute_and_screen(&mut self, x: &mut [T], b: &[T], findings: Findings) -> bool {
        let Band { n, .. } = self.factors.band;
        let ((first_x, other_x), (first_b, other_b)) = (x.split_at_mut(n), b.split_at(n));
        let pairs = &mut self.interleaved.as_chunks_mut().0[..self.factors.band.padded_rows()];
        for (row, (pair, &entry)) in pairs.iter_mut().zip(first_b).enumerate() {
            *pair = [self.factors.scaled(entry, row), T::of(probe_entry(row))];
        }
        self.factors.substitute(pairs);
        let (most, mut is_probe_small) = (BandedLimits::of(T::DTYPE).probe, true);
        for (out, &[unknown, of_probe]) in first_x.iter_mut().zip(&*pairs) {
            *out = unknown;
            is_probe_small &= of_probe.size() <= most;
        }

        if other_x.len() >= GROUP / 2 * n {
            self.substitute_in_groups::<GROUP>(other_x, other_b);
        } else {
            self.substitute_in_groups::<2>(other_x, other_b);
        }
        findings.is_finite && !findings.is_suspect && is_probe_small
    }

    fn substitute_in_groups<const SIDES: usize>(&mut self, x: &mut [T], b: &[T]) {
        let Band { n, .. } = self.factors.band;
        let rows = &mut self.interleaved.as_chunks_mut::<SIDES>().0[..self.factors.band.padded_rows()];
        for (x, b) in x.chunks_mut(SIDES * n).zip(b.chunks(SIDES * n)) {
            // A short group repeats its last side.
            let sides: [&[T]; SIDES] = std::array::from_fn(|side| &b[(side * n).min(b.len() - n)..][..n]);
            for (row, entries) in rows[..n].iter_mut().enumerate() {
                *entries = sides.map(|side| self.factors.scaled(side[row], row));
            }
            self.factors.substitute(rows);
            for (side, x) in x.chunks_exact_mut(n).enumerate() {
                x.iter_mut().zip(&*rows).for_each(|(out, unknowns)| *out = unknowns[side]);
            }
        }
    }
}

/// `right_side` gives each row, already scaled.
fn solve_one<'a, T: Scalar>(
    factors: &Factors<T>,
    room: &'a mut [T],
    right_side: &dyn Fn(usize) -> T,
) -> &'a [T] {
    let (n, x) = (factors.band.n, &mut room[..factors.band.padded_rows()]);
    x[..n].iter_mut().enumerate().for_each(|(row, entry)| *entry = right_side(row));
    factors.substitute::<1>(x.as_chunks_mut().0);
    &x[..n]
}

/// Improves a solution, and returns whether it is then accurate.
fn refine<T: Scalar>(
    factors: &Factors<T>,
    x: &mut [T],
    room: &mut [T],
    bands: &[T],
    right_side: &dyn Fn(usize) -> T,
) -> bool {
    let scaled = |row: usize| {
        factors.band.entries(bands, row).map(move |(col, entry)| (col, factors.scaled(entry, row)))
    };
    let size_in =
        |row: usize, x: &[T]| scaled(row).map(|(col, entry)| entry.size() * x[col].size()).sum::<f64>();
    let (mut error, mut previous) = (f64::INFINITY, 0.0);
    for _ in 0..BandedLimits::REFINEMENTS {
        previous = error;
        let correction = solve_one(factors, room, &|row| {
            let mut residual = RowResidual::starting_at(right_side(row).widen());
            scaled(row).for_each(|(col, entry)| residual.subtract(entry, x[col]));
            residual.value()
        });
        if !all_finite(correction) {
            return false;
        }
        // A row in which the solution vanishes is measured against a rounding of the largest.
        let least = T::DTYPE.ulp() * (0..x.len()).map(|row| size_in(row, x)).fold(0.0, f64::max);
        error =
            (0..x.len()).map(|row| size_in(row, correction) / (size_in(row, x) + least)).fold(0.0, f64::max);
        x.iter_mut().zip(correction).for_each(|(entry, &change)| *entry += change);
        if error * error <= T::DTYPE.ulp() {
            return true;
        }
    }
    // The error that is left is the sum of all further corrections, which shrink by the last ratio.
    error <= CONVERGED_ERROR || error <= MOST_ERROR * (1.0 - error / previous)
}
