//! The rank of one matrix, and solutions of least norm, by a complete orthogonal decomposition.
//!
//! 1. QR with column pivoting, on columns of length 1, gives the rank: the number of pivots that are further than
//!    the cut-off from the span of those before them. The other rows are dropped.
//! 2. The remaining rows are factored again, with the pivots chosen in the original units. If a column comes
//!    within the cut-off of the span, its remainder is set to zero. Otherwise the rounding errors of a long,
//!    dependent column would outweigh a short, real one. This is Hough and Vavasis's method.
//! 3. Each pivot is then the largest entry of its row. So QR of the adjoint is accurate in every unknown, and
//!    gives the solution of least norm.
//! 4. The pivots' unknowns are found once more from the others, by substitution on the columns of length 1. A term
//!    that has underflowed in step 3 can still matter there, since its unknown may be huge.
//!
//! The GPU has the same in `pivoted.cuh`.

use super::householder::{self, Q, dot, make_reflector, norm_of, reflect};
use super::scalar::Scalar;
use super::solve::solve_triangle;
use crate::backend::cores;
use crate::storage::zeroed_vec;
use crate::types::Op;
use crate::{Complex64, Result, Triangle};
use faer::Par;

/// Factors as [`householder`] packs them.
struct Packed<T> {
    entries: Vec<T>,
    rows: usize,
    taus: Vec<T>,
}

impl<T: Scalar> Packed<T> {
    fn q(&self) -> Q<'_, T> {
        Q { factors: &self.entries, rows: self.rows, taus: &self.taus }
    }

    /// The rows of R that have a pivot, in the first `cols` columns.
    fn r(&self, cols: usize) -> Result<Vec<T>> {
        let rank = self.taus.len();
        let mut r = zeroed_vec(rank * cols)?;
        householder::copy_r(&mut r, rank, &self.entries, self.rows);
        Ok(r)
    }

    /// QR with column pivoting, which stops once each remaining column is within its cut-off of the pivots'
    /// span. The next pivot is the column with the largest distance times `weight`.
    fn with_pivoting(
        mut entries: Vec<T>,
        rows: usize,
        order: &mut [usize],
        cutoffs: &[f64],
        weight: impl Fn(usize) -> f64,
        par: Par,
    ) -> Result<Self> {
        // Gives a column's distance from the span, and clears what is left of it if that is within the
        // cut-off.
        let measure = |unfinished: &mut [T], cutoff: f64| {
            let distance = dot(unfinished, unfinished).widen().re.sqrt();
            if distance <= cutoff {
                unfinished.fill(T::of(0.0));
            }
            distance
        };
        let mut distances = zeroed_vec::<f64>(order.len())?;
        for (col, distance) in distances.iter_mut().enumerate() {
            *distance = measure(&mut entries[col * rows..][..rows], cutoffs[order[col]]);
        }

        let mut taus = Vec::new();
        for k in 0..rows {
            let key = |col: usize| distances[col] * weight(order[col]);
            let candidates = (k..order.len()).filter(|&col| distances[col] > cutoffs[order[col]]);
            let Some(pivot) = candidates.rev().max_by(|&a, &b| key(a).total_cmp(&key(b))) else { break };
            order.swap(k, pivot);
            (0..rows).for_each(|row| entries.swap(k * rows + row, pivot * rows + row));

            let (column, trailing) = entries[k * rows..].split_at_mut(rows);
            let tau = make_reflector(&mut column[k..]);
            let v = &column[k..];
            let update = |((columns, distances), order): ((&mut [T], &mut [f64]), &[usize])| {
                for ((other, distance), &col) in columns.chunks_exact_mut(rows).zip(distances).zip(order) {
                    reflect(&mut other[k..], v, tau.conjugated());
                    *distance = measure(&mut other[k + 1..], cutoffs[col]);
                }
                Ok(())
            };
            let (distances, order) = (&mut distances[k + 1..], &order[k + 1..]);
            if matches!(par, Par::Seq) || trailing.len() < 1 << 16 {
                update(((trailing, distances), order))?;
            } else {
                let together = (1usize << 14).div_ceil(rows);
                let columns = trailing.chunks_mut(together * rows);
                let parts = columns.zip(distances.chunks_mut(together)).zip(order.chunks(together));
                cores::try_for_each(parts, update)?;
            }
            taus.push(tau);
        }
        Ok(Self { entries, rows, taus })
    }
}

/// How near to the span of the others a column counts as dependent.
#[derive(Clone, Copy)]
pub(super) struct Cutoff {
    pub(super) relative: f64,
    /// The error that rounding to subnormal numbers may have left in a column.
    pub(super) absolute: f64,
}

impl Cutoff {
    /// The cut-off for a column, relative to its `length`. It is capped, since a wide angle to the span shows
    /// independence however few digits a subnormal column has.
    pub(super) fn of_column(self, length: f64) -> f64 {
        self.relative.max((self.absolute / length).min(0.125))
    }
}

pub(super) struct Pivoted<T> {
    pub(super) rank: usize,
    by_angle: Packed<T>,
    by_distance: Packed<T>,
    adjoint: Packed<T>,
    /// The R of `adjoint`.
    triangle: Vec<T>,
    /// The original position of each column.
    order: Vec<usize>,
    /// The length of each column, in the original order.
    lengths: Vec<f64>,
}

impl<T: Scalar> Pivoted<T> {
    /// `a` is finite, and has no more `rows` than columns.
    pub(super) fn new(a: &[T], rows: usize, cutoff: Cutoff, par: Par) -> Result<Self> {
        let cols = a.len() / rows;
        let (mut unit, mut lengths, mut order) =
            (zeroed_vec::<T>(a.len())?, zeroed_vec(cols)?, zeroed_vec(cols)?);
        for (col, (out, column)) in unit.chunks_exact_mut(rows).zip(a.chunks_exact(rows)).enumerate() {
            let length = norm_of(column);
            (order[col], lengths[col]) = (col, length);
            if length > 0.0 {
                out.iter_mut().zip(column).for_each(|(out, value)| *out = T::narrow(value.widen() / length));
            }
        }

        // A column with a large cut-off is pivoted late. Otherwise its errors would make an accurate column
        // seem independent.
        let cutoffs = &Vec::from_iter(lengths.iter().map(|&length| cutoff.of_column(length)));
        let by_angle =
            Packed::with_pivoting(unit, rows, &mut order, cutoffs, |col| cutoffs[col].recip(), par)?;
        let rank = by_angle.taus.len();
        let by_distance =
            Packed::with_pivoting(by_angle.r(cols)?, rank, &mut order, cutoffs, |col| lengths[col], par)?;

        let equations = by_distance.taus.len();
        let entry = |row: usize, col: usize| by_distance.entries[col * rank + row].widen();
        let mut entries = zeroed_vec::<T>(cols * equations)?;
        for (k, column) in entries.chunks_exact_mut(cols).enumerate() {
            // Zeros are skipped, since the ratio of the lengths could overflow and turn them into NaN.
            for (col, out) in
                column.iter_mut().enumerate().skip(k).filter(|&(col, _)| entry(k, col) != Complex64::ZERO)
            {
                *out = T::narrow(
                    entry(k, col).conj() * (lengths[order[col]] / lengths[order[k]]) / entry(k, k).re,
                );
            }
        }
        let mut taus = zeroed_vec(equations)?;
        householder::factor(&mut entries, cols, &mut taus, par)?;
        let adjoint = Packed { entries, rows: cols, taus };
        Ok(Self { rank, triangle: adjoint.r(equations)?, by_angle, by_distance, adjoint, order, lengths })
    }

    /// Writes the minimum-norm solutions to `x`, and destroys `b`. The part of each right-hand side in the
    /// dropped rows is added to its residual norm.
    pub(super) fn solve(&self, x: &mut [T], b: &mut [T], residuals: &mut [f64], par: Par) -> Result<()> {
        let (cols, rhs_count, equations) = (self.order.len(), residuals.len(), self.by_distance.taus.len());
        for factors in [&self.by_angle, &self.by_distance].into_iter().filter(|factors| factors.rows > 0) {
            factors.q().project(b, residuals, par)?;
        }
        if equations == 0 {
            x.fill(T::of(0.0));
            return Ok(());
        }

        let b = &b[..equations * rhs_count];
        let entry = |row: usize, col: usize| self.by_distance.entries[col * self.rank + row].widen();
        let length = |col: usize| self.lengths[self.order[col]];
        let over_pivot = |k: usize, value: Complex64| T::narrow(value / entry(k, k).re / length(k));
        let mut divided = zeroed_vec(b.len())?;
        for (at, (out, value)) in divided.iter_mut().zip(b).enumerate() {
            *out = over_pivot(at % equations, value.widen());
        }
        solve_triangle(&mut divided, &self.triangle, equations, Triangle::Upper, Op::Adjoint, par);
        self.adjoint.q().apply_thin(x, &divided, par)?;

        let (mut permuted, mut sums) = (zeroed_vec(cols)?, zeroed_vec::<Complex64>(equations)?);
        for (column, rhs) in x.chunks_exact_mut(cols).zip(b.chunks_exact(equations)) {
            permuted.copy_from_slice(column);
            sums.iter_mut().zip(rhs).for_each(|(sum, value)| *sum = value.widen());
            for col in (0..cols).rev() {
                if col < equations {
                    permuted[col] = over_pivot(col, sums[col]);
                }
                let scaled = permuted[col].widen() * length(col);
                (0..col.min(equations)).for_each(|row| sums[row] -= entry(row, col) * scaled);
            }
            self.order.iter().zip(&permuted).for_each(|(&position, &value)| column[position] = value);
        }
        Ok(())
    }
}
