//! Banded systems, by Gaussian elimination with partial pivoting. The GPU has the same in
//! `banded_in_order.cu`.
//!
//! Each row is scaled to a largest entry near 1. Beside the right-hand sides, one or two random ones are
//! solved, the probes. A system is suspect if a probe's solution is large, a pivot small, or an entry has
//! grown. The solutions of a suspect are refined from residuals in twice the precision, and must converge,
//! which the first probe's cannot if the matrix is singular. The units of the columns may have misled the
//! pivoting. So a system that is refused is tried once more, with each row scaled by its share of |A| |z| for
//! that probe's solution z (Skeel, 1979).
//!
//! In either attempt the factors can be so unstable that they lose the residual of some rows. Refinement then
//! stalls at a wrong solution, with small corrections. So a correction counts only if it leaves far less than a
//! rounding of each row unsolved, which even a condition of 1 / ulp cannot amplify to a digit.

mod factors;
mod refinement;

use super::batch::{Chunk, Inputs};
use super::scalar::{Scalar, all_finite};
use super::screen::probe_entry;
use crate::backend::screen::BandedLimits;
use crate::storage::{Array, Codes, zeroed_vec};
use crate::types::Code;
use crate::{Result, Shape};
use factors::{Band, Factors, Findings};
use refinement::Refinement;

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
    /// The first probe's solution, which only a suspect keeps.
    probe: Vec<T>,
}

impl<T: Scalar> Solver<T> {
    fn new(band: Band, most_sides: usize) -> Result<Self> {
        let at_once = if most_sides > GROUP / 2 { GROUP } else { 1 + BandedLimits::probe_count(T::DTYPE) };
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
        probe.copy_from_slice(factors.solve_one(interleaved, &probe_side));
        if findings.has_zero_pivot || !all_finite(probe) {
            return Code::Singular;
        }
        if !all_finite(x) {
            return Code::NotFinite;
        }
        let mut refinement = Refinement { factors, bands, room: interleaved, is_weighted };
        let is_accepted = refinement.improve(probe, &probe_side)
            && x.chunks_exact_mut(n)
                .zip(b.chunks_exact(n))
                .all(|(x, b)| refinement.improve(x, &|row| factors.scaled(b[row], row)));
        if is_accepted { Code::Ok } else { Code::Singular }
    }

    /// Solves for all sides, and returns whether the system passes the screen.
    fn substitute_and_screen(&mut self, x: &mut [T], b: &[T], findings: Findings) -> bool {
        let Band { n, .. } = self.factors.band;
        let ((first_x, other_x), (first_b, other_b)) = (x.split_at_mut(n), b.split_at(n));
        let are_probes_small = match BandedLimits::probe_count(T::DTYPE) {
            1 => self.substitute_beside_probes::<2>(first_x, first_b),
            _ => self.substitute_beside_probes::<3>(first_x, first_b),
        };
        if other_x.len() >= GROUP / 2 * n {
            self.substitute_in_groups::<GROUP>(other_x, other_b);
        } else {
            self.substitute_in_groups::<2>(other_x, other_b);
        }
        findings.is_finite && !findings.is_suspect && are_probes_small
    }

    /// Solves for `b` and for `SIDES` − 1 probes, and returns whether the solutions of those are small.
    fn substitute_beside_probes<const SIDES: usize>(&mut self, x: &mut [T], b: &[T]) -> bool {
        let rows = &mut self.interleaved.as_chunks_mut::<SIDES>().0[..self.factors.band.padded_rows()];
        for (row, (entries, &of_b)) in rows.iter_mut().zip(b).enumerate() {
            *entries = std::array::from_fn(|side| match side {
                0 => self.factors.scaled(of_b, row),
                _ => T::of(probe_entry((side - 1) * b.len() + row)),
            });
        }
        self.factors.substitute(rows);
        let (most, mut are_small) = (BandedLimits::of(T::DTYPE).probe, true);
        for (out, unknowns) in x.iter_mut().zip(&*rows) {
            *out = unknowns[0];
            unknowns[1..].iter().for_each(|of_probe| are_small &= of_probe.size() <= most);
        }
        are_small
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
