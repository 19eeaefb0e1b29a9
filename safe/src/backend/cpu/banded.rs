//! Banded systems, by Gaussian elimination with partial pivoting. The GPU has the same in
//! `banded_in_order.cu`.
//!
//! Each row is scaled to a largest entry near 1. Beside the right-hand sides, a random one is solved, the
//! probe. A system is suspect if the probe's solution is large, a pivot small, or an entry has grown. All
//! solutions of a suspect are refined from residuals in twice the precision, and must converge, which the
//! probe's cannot if the matrix is singular. The units of the columns may have misled the pivoting. So a
//! system that is refused is tried once more, with each row scaled by its share of |A| |z| for the probe's
//! solution z (Skeel, 1979).

use super::batch::{Chunk, Inputs};
use super::range::{ExponentLimits, largest_part, shifted};
use super::residual::RowResidual;
use super::scalar::{Scalar, all_finite};
use super::screen::probe_entry;
use crate::backend::screen::{CONVERGED_ERROR, MOST_ERROR};
use crate::storage::{Array, Codes, zeroed_vec};
use crate::types::{Code, DType};
use crate::{Result, Shape};

const MOST_REFINEMENTS: usize = 8;

pub(super) fn solve<T: Scalar>(
    x: &mut Array,
    bands: &Array,
    below: usize,
    b: &Array,
    codes: &mut Codes,
) -> Result<()> {
    let (Shape { batch, rows: n, cols }, diagonals) = (x.shape, bands.shape.cols);
    let (matrices, right_sides) = (Inputs::<T>::of(bands), Inputs::<T>::of(b));
    let chunk = Chunk::new(batch, x.span.host_mut::<T>()).with_codes(codes, ());
    chunk.spread(n.saturating_mul(diagonals).saturating_mul(2 * below + 4 * cols + 20), &|chunk, _| {
        let mut solver = Solver::new(Band { n, below, above: diagonals - 1 - below })?;
        chunk.try_each(|index, x, ()| {
            match solver.attempt(x, [matrices.at(index), right_sides.at(index)], false) {
                Code::Singular => solver.attempt(x, [matrices.at(index), right_sides.at(index)], true),
                code => code,
            }
        });
        Ok(())
    })
}

/// A system is suspect beyond any of these. `banded.cuh` has the same.
struct Limits {
    probe: f64,
    inverse_pivot: f64,
    growth: f64,
}

fn limits_for(dtype: DType) -> Limits {
    let [probe, inverse_pivot] =
        if dtype.real() == DType::F32 { [340.0, 12f64.exp2()] } else { [4.5e7, 26f64.exp2()] };
    Limits { probe, inverse_pivot, growth: 64.0 }
}

#[derive(Clone, Copy)]
struct Band {
    n: usize,
    below: usize,
    above: usize,
}

impl Band {
    /// The column and the value of each entry of a row that lies in the matrix.
    fn entries<T: Copy>(self, bands: &[T], row: usize) -> impl Iterator<Item = (usize, T)> {
        let cols = row.saturating_sub(self.below)..(row + self.above + 1).min(self.n);
        cols.map(move |col| (col, bands[(col + self.below - row) * self.n + row]))
    }

    /// A row of the factors has room for the fill from pivoting.
    fn row_len(self) -> usize {
        2 * self.below + self.above + 1
    }

    fn position(self, row: usize, col: usize) -> usize {
        row * self.row_len() + col + self.below - row
    }
}

struct Factors<T> {
    band: Band,
    /// They have the reciprocals of the pivots, and the multipliers before their division by those.
    entries: Vec<T>,
    /// The exponent by which each row is scaled, and the row that was swapped into it.
    shifts: Vec<i32>,
    pivots: Vec<usize>,
}

/// Workspace that is reused for each system of a chunk.
struct Solver<T> {
    factors: Factors<T>,
    probe: Vec<T>,
    correction: Vec<T>,
}

impl<T: Scalar> Solver<T> {
    fn new(band @ Band { n, .. }: Band) -> Result<Self> {
        let factors = Factors {
            band,
            entries: zeroed_vec(n * band.row_len())?,
            shifts: zeroed_vec(n)?,
            pivots: zeroed_vec(n)?,
        };
        Ok(Self { factors, probe: zeroed_vec(n)?, correction: zeroed_vec(n)? })
    }

    fn attempt(&mut self, x: &mut [T], operands: [&[T]; 2], is_weighted: bool) -> Code {
        // The usual widths get code of their own, in which the short loops are unrolled.
        match self.factors.band {
            band @ Band { below: 1, above: 1, .. } => {
                self.attempt_for(Band { below: 1, above: 1, ..band }, x, operands, is_weighted)
            }
            band @ Band { below: 2, above: 2, .. } => {
                self.attempt_for(Band { below: 2, above: 2, ..band }, x, operands, is_weighted)
            }
            band => self.attempt_for(band, x, operands, is_weighted),
        }
    }

    #[inline(always)]
    fn attempt_for(&mut self, band: Band, x: &mut [T], [bands, b]: [&[T]; 2], is_weighted: bool) -> Code {
        let Self { factors, probe, correction } = self;
        let n = probe.len();
        if !factors.load(band, bands, is_weighted.then_some(probe)) {
            return Code::NotFinite;
        }
        let (is_singular, is_suspect) = factors.eliminate(band);
        let factors = &*factors;
        let right_side = |side: usize| move |row: usize| shifted(b[side * n + row], factors.shifts[row]);
        let probe_side = |row: usize| T::of(probe_entry(row));
        factors.solve(band, probe, probe_side);
        for (side, x) in x.chunks_exact_mut(n).enumerate() {
            factors.solve(band, x, right_side(side));
        }
        if is_singular || !all_finite(probe) {
            return Code::Singular;
        }
        if !all_finite(x) {
            return Code::NotFinite;
        }
        let most = limits_for(T::DTYPE).probe;
        let is_trusted = !is_weighted && !is_suspect && probe.iter().all(|entry| entry.size() <= most);
        let mut refine =
            |x: &mut [T], right_side: &dyn Fn(usize) -> T| factors.refine(x, correction, bands, right_side);
        let is_accepted = is_trusted
            || (refine(probe, &probe_side)
                && x.chunks_exact_mut(n).enumerate().all(|(side, x)| refine(x, &right_side(side))));
        if is_accepted { Code::Ok } else { Code::Singular }
    }
}

impl<T: Scalar> Factors<T> {
    /// Scales each row by its largest entry, or by its share of |A| |`weights`|. Gives whether all are
    /// finite.
    #[inline(always)]
    fn load(&mut self, band: Band, bands: &[T], weights: Option<&[T]>) -> bool {
        let most_shift = ExponentLimits::of::<T>().safe;
        self.entries.fill(T::of(0.0));
        for row in 0..band.n {
            let largest = largest_part(band.entries(bands, row).map(|(_, entry)| entry));
            let mut shift = if largest > 0.0 && largest.is_finite() { -libm::ilogb(largest) } else { 0 };
            let share = |weights: &[T]| {
                band.entries(bands, row)
                    .map(|(col, entry)| shifted(entry, shift).size() * weights[col].size())
                    .sum()
            };
            if let Some(weighted) =
                weights.map(share).filter(|&weighted: &f64| weighted > 0.0 && weighted.is_finite())
            {
                shift -= libm::ilogb(weighted).clamp(-most_shift, most_shift);
            }
            self.shifts[row] = shift;
            band.entries(bands, row)
                .for_each(|(col, entry)| self.entries[band.position(row, col)] = shifted(entry, shift));
        }
        all_finite(&self.entries)
    }

    /// Gives whether a pivot is zero, and whether the system is suspect. Such a pivot is replaced, so that
    /// the probe can show better weights.
    #[inline(always)]
    fn eliminate(&mut self, band @ Band { n, below, above }: Band) -> (bool, bool) {
        let limits = limits_for(T::DTYPE);
        let (mut is_singular, mut is_suspect) = (false, false);
        for k in 0..n {
            // The factors have zeros for the columns past the last.
            let (rows, len) = (k + 1..n.min(k + below + 1), below + above + 1);
            let size = |row: usize| self.entries[band.position(row, k)].size();
            let pivot_row = rows.clone().fold(k, |best, row| if size(row) > size(best) { row } else { best });
            self.pivots[k] = pivot_row;
            if pivot_row != k {
                (k..k + len)
                    .for_each(|col| self.entries.swap(band.position(k, col), band.position(pivot_row, col)));
            }

            let (upper, lower) = self.entries.split_at_mut((k + 1) * band.row_len());
            let own = &mut upper[band.position(k, k)..][..len];
            let is_zero = own[0] == T::of(0.0);
            is_singular |= is_zero;
            is_suspect |= own[0].size() * limits.inverse_pivot < 1.0
                || own.iter().any(|entry| entry.size() > limits.growth);
            own[0] = if is_zero { T::of(T::DTYPE.ulp().powi(2)) } else { own[0] }.reciprocal();
            for row in rows {
                let other = &mut lower[band.position(row, k) - (k + 1) * band.row_len()..][..len];
                let multiplier = other[0] * own[0];
                other[1..]
                    .iter_mut()
                    .zip(&own[1..])
                    .for_each(|(entry, &of_pivot)| *entry -= multiplier * of_pivot);
            }
        }
        (is_singular, is_suspect)
    }

    /// `right_side` gives each row, already scaled.
    #[inline(always)]
    fn solve(&self, band @ Band { n, below, above }: Band, x: &mut [T], right_side: impl Fn(usize) -> T) {
        x.iter_mut().enumerate().for_each(|(row, entry)| *entry = right_side(row));
        for k in 0..n {
            x.swap(k, self.pivots[k]);
            let weight = x[k] * self.entries[band.position(k, k)];
            (k + 1..n.min(k + below + 1))
                .for_each(|row| x[row] -= self.entries[band.position(row, k)] * weight);
        }
        for k in (0..n).rev() {
            let own = &self.entries[band.position(k, k)..][..=below + above];
            x[k] =
                own[1..].iter().zip(&x[k + 1..]).fold(x[k], |sum, (&entry, &unknown)| sum - entry * unknown)
                    * own[0];
        }
    }

    /// Improves a solution, and gives whether it is then accurate.
    fn refine(
        &self,
        x: &mut [T],
        correction: &mut [T],
        bands: &[T],
        right_side: &dyn Fn(usize) -> T,
    ) -> bool {
        let scaled = |row: usize| {
            self.band.entries(bands, row).map(move |(col, entry)| (col, shifted(entry, self.shifts[row])))
        };
        let size_in =
            |row: usize, x: &[T]| scaled(row).map(|(col, entry)| entry.size() * x[col].size()).sum::<f64>();
        let (mut error, mut previous) = (f64::INFINITY, 0.0);
        for _ in 0..MOST_REFINEMENTS {
            previous = error;
            self.solve(self.band, correction, |row| {
                let mut residual = RowResidual::starting_at(right_side(row).widen());
                scaled(row).for_each(|(col, entry)| residual.subtract(entry, x[col]));
                residual.value()
            });
            if !all_finite(correction) {
                return false;
            }
            // A row in which the solution vanishes is measured against a rounding of the largest.
            let least = T::DTYPE.ulp() * (0..x.len()).map(|row| size_in(row, x)).fold(0.0, f64::max);
            error = (0..x.len())
                .map(|row| size_in(row, correction) / (size_in(row, x) + least))
                .fold(0.0, f64::max);
            x.iter_mut().zip(&*correction).for_each(|(entry, &change)| *entry += change);
            if error * error <= T::DTYPE.ulp() {
                return true;
            }
        }
        // The error that is left is the sum of all further corrections, which shrink by the last ratio.
        error <= CONVERGED_ERROR || error <= MOST_ERROR * (1.0 - error / previous)
    }
}
