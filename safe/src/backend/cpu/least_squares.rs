//! Least squares at any rank. Each problem is first solved by QR without pivoting, which also gives a bound
//! that proves full rank unless the columns are nearly dependent. The other problems go to
//! [`pivoted`](super::pivoted).

use super::batch::{Chunk, Inputs, PerMatrix, alone};
use super::householder::{self, Q, norm_of};
use super::pivoted::{Cutoff, Pivoted};
use super::range::{ExponentLimits, exponent_of, is_ordinary, shifted};
use super::scalar::{Scalar, all_finite};
use super::solve::solve_triangle;
use crate::backend::Fit;
use crate::storage::{Array, Codes, zeroed_vec};
use crate::types::element::sealed::Element as _;
use crate::types::{Code, Op};
use crate::{Element, Result, Shape, Triangle};
use faer::Par;

type Real<T> = <T as Element>::Real;

/// QR of a wide matrix's adjoint has a small normwise error. That is good enough for each column if the ratio
/// of the columns' lengths is at most this, or the condition bound is at most this times the order. The GPU
/// has the same in `pivoted.cuh`.
const MOST_IMBALANCE: f64 = 64.0;

pub(super) fn least_squares<T: Scalar>(
    Fit { x, residuals, ranks }: Fit<'_>,
    a: &Array,
    b: &Array,
    cutoff: f64,
    codes: &mut Codes,
) -> Result<()> {
    let (shape, Shape { batch, cols: rhs_count, .. }) = (a.shape, x.shape);
    let (matrices, right_sides) = (Inputs::<T>::of(a), Inputs::<T>::of(b));
    let steps = shape.rows.min(shape.cols);
    let shared = (shape.batch < batch).then(|| {
        let mut factored = Factored::new(shape)?;
        alone(shape.size().saturating_mul(2 * steps), |par| factored.factor(matrices.at(0), cutoff, par))
            .map(|()| factored)
    });
    let shared = shared.transpose()?;

    let residuals = PerMatrix::<Real<T>>::new(residuals.span.host_mut(), batch);
    let ranks = PerMatrix::<u32>::new(ranks.host_mut(), batch);
    let chunk = Chunk::new(batch, x.span.host_mut()).with_codes(codes, (residuals, ranks));
    let cost = shape.size().saturating_mul(4 * rhs_count + if shared.is_some() { 0 } else { 2 * steps });
    chunk.spread(cost, &|chunk, par| {
        let mut own = Factored::new(if shared.is_some() { (0, 0).into() } else { shape })?;
        let mut reflected = zeroed_vec::<T>(shape.rows * rhs_count)?;
        let mut norms = zeroed_vec::<f64>(rhs_count)?;
        chunk.try_each_with_memory(|index, x, (residuals, rank)| {
            if shared.is_none() {
                own.factor(matrices.at(index), cutoff, par)?;
            }
            reflected.copy_from_slice(right_sides.at(index));
            let found = shared.as_ref().unwrap_or(&own).solve(x, &mut reflected, &mut norms, par)?;
            residuals.iter_mut().zip(&norms).for_each(|(out, &norm)| *out = Real::<T>::narrow(norm.into()));
            let found =
                found.filter(|_| all_finite(x) && residuals.iter().all(|norm| norm.widen().is_finite()));
            rank[0] = found.unwrap_or(0) as u32;
            if found.is_none() {
                residuals.fill(Real::<T>::narrow(f64::NAN.into()));
            }
            Ok(if found.is_some() { Code::Ok } else { Code::NotFinite })
        })
    })
}

/// The factorisation of one matrix. Its memory is reused for the next.
struct Factored<T> {
    rows: usize,
    cols: usize,
    /// The packed QR factors of the matrix, or of its adjoint if it is wide.
    factors: Vec<T>,
    taus: Vec<T>,
    r: Vec<T>,
    /// R with its columns scaled, and the inverse of that.
    scratch: Vec<T>,
    /// What each column of R was divided by. A wide matrix has one number for all.
    lengths: Vec<f64>,
    /// The exponent by which the matrix was scaled.
    lift: i32,
    verdict: Verdict<T>,
}

enum Verdict<T> {
    FullRank,
    /// The pivoted decomposition of R, or of the matrix itself if it is wide.
    Unproven(Box<Pivoted<T>>),
    NotFinite,
}

/// Scales up values that are all tiny, so that their products are not subnormal. Returns the exponent of the
/// scale factor.
fn lift<T: Scalar>(values: &mut [T]) -> i32 {
    let safe = ExponentLimits::of::<T>().safe;
    // Nearly always, the first value ends the search.
    if values.iter().any(|&value| value != T::of(0.0) && is_ordinary(value)) {
        return 0;
    }
    let top = values.iter().filter_map(|&value| exponent_of(value)).max().unwrap_or(0);
    let lift = if top < -safe { -top } else { 0 };
    values.iter_mut().for_each(|value| *value = shifted(*value, lift));
    lift
}

/// Whether the columns that are not zero have about the same length.
fn is_balanced<T: Scalar>(a: &[T], rows: usize) -> bool {
    let lengths = a.chunks_exact(rows).map(norm_of).filter(|&length| length > 0.0);
    let (least, most) =
        lengths.fold((f64::INFINITY, 0.0), |(least, most), length| (length.min(least), length.max(most)));
    most <= MOST_IMBALANCE * least
}

impl<T: Scalar> Factored<T> {
    fn new(shape @ Shape { rows, cols, .. }: Shape) -> Result<Self> {
        let order = rows.min(cols);
        let [factors, taus, r, scratch] =
            [shape.size(), order, order * order, 2 * order * order].map(zeroed_vec);
        let lengths = zeroed_vec(if rows < cols { 1 } else { order })?;
        Ok(Self {
            rows,
            cols,
            factors: factors?,
            taus: taus?,
            r: r?,
            scratch: scratch?,
            lengths,
            lift: 0,
            verdict: Verdict::NotFinite,
        })
    }

    fn is_wide(&self) -> bool {
        self.rows < self.cols
    }

    fn factor(&mut self, a: &[T], cutoff: f64, par: Par) -> Result<()> {
        let (height, order) = (self.rows.max(self.cols), self.taus.len());
        if self.is_wide() {
            for (row, column) in self.factors.chunks_exact_mut(height).enumerate() {
                column
                    .iter_mut()
                    .zip(a[row..].iter().step_by(order))
                    .for_each(|(out, a)| *out = a.conjugated());
            }
        } else {
            self.factors.copy_from_slice(a);
        }
        self.lift = lift(&mut self.factors);
        householder::factor(&mut self.factors, height, &mut self.taus, par)?;
        householder::copy_r(&mut self.r, order, &self.factors, height);

        if !all_finite(&self.r) {
            self.verdict = Verdict::NotFinite;
            return Ok(());
        }
        let bound = self.bound_condition(par);
        let cutoff = Cutoff { relative: cutoff, absolute: self.subnormal_error() };
        let shortest = self.lengths.iter().copied().fold(f64::INFINITY, f64::min);
        let is_accurate =
            || !self.is_wide() || bound <= MOST_IMBALANCE * order as f64 || is_balanced(a, order);
        self.verdict = if bound * cutoff.of_column(shortest) < 1.0 && is_accurate() {
            Verdict::FullRank
        } else {
            if self.is_wide() {
                // The factors of the adjoint are of no more use.
                self.factors.iter_mut().zip(a).for_each(|(out, &entry)| *out = shifted(entry, self.lift));
            }
            let pivoted =
                Pivoted::new(if self.is_wide() { &self.factors } else { &self.r }, order, cutoff, par)?;
            // The solution from R is the only one, unless R is singular.
            let is_regular = pivoted.rank == self.cols && bound.is_finite();
            if is_regular { Verdict::FullRank } else { Verdict::Unproven(Box::new(pivoted)) }
        };
        Ok(())
    }

    /// The absolute error that underflow may leave in a column: in its entries, and in a GPU's products with
    /// it.
    fn subnormal_error(&self) -> f64 {
        let (rows, steps) = (self.rows as f64, self.taus.len() as f64);
        let roundings = rows / 2.0 + 2.0 * (rows * steps).sqrt();
        shifted(roundings * T::DTYPE.ulp(), ExponentLimits::of::<T>().min + self.lift)
    }

    /// The Frobenius norm of the inverse of R with unit columns, whose reciprocal bounds the least singular
    /// value.
    ///
    /// For a wide matrix, R is scaled as a whole, by its Frobenius norm. No column is longer than that norm,
    /// so a matrix that passes this test also passes it with unit columns.
    fn bound_condition(&mut self, par: Par) -> f64 {
        let order = self.taus.len();
        let together = if self.is_wide() { order * order } else { order };
        let (scaled, inverse) = self.scratch.split_at_mut(order * order);
        let parts = scaled.chunks_exact_mut(together).zip(self.r.chunks_exact(together));
        for ((out, part), length) in parts.zip(&mut self.lengths) {
            *length = norm_of(part);
            out.iter_mut().zip(part).for_each(|(out, value)| *out = T::narrow(value.widen() / *length));
        }
        inverse.fill(T::of(0.0));
        inverse.iter_mut().step_by(order + 1).for_each(|value| *value = T::of(1.0));
        solve_triangle(inverse, scaled, order, Triangle::Upper, Op::Plain, par);
        norm_of(inverse)
    }

    /// Overwrites `b`, and gives the rank if the matrix is finite.
    fn solve(&self, x: &mut [T], b: &mut [T], residuals: &mut [f64], par: Par) -> Result<Option<usize>> {
        let rhs_lift = lift(b);
        let rank = self.solve_lifted(x, b, residuals, par)?;
        if rhs_lift != 0 || self.lift != 0 {
            x.iter_mut().for_each(|value| *value = shifted(*value, self.lift - rhs_lift));
            residuals.iter_mut().for_each(|norm| *norm = shifted(*norm, -rhs_lift));
        }
        Ok(rank)
    }

    fn solve_lifted(
        &self,
        x: &mut [T],
        b: &mut [T],
        residuals: &mut [f64],
        par: Par,
    ) -> Result<Option<usize>> {
        let (rows, order) = (self.rows, self.taus.len());
        let q = Q { factors: &self.factors, rows: rows.max(self.cols), taus: &self.taus };
        residuals.fill(0.0);
        if !self.is_wide() {
            q.project(b, residuals, par)?;
        }
        let b = &mut b[..order * residuals.len()];
        match &self.verdict {
            Verdict::NotFinite => return Ok(None),
            Verdict::Unproven(pivoted) => {
                return pivoted.solve(x, b, residuals, par).map(|()| Some(pivoted.rank));
            }
            Verdict::FullRank if self.is_wide() => {
                self.solve_with_r(b, Op::Adjoint, par);
                q.apply_thin(x, b, par)?;
            }
            Verdict::FullRank => {
                self.solve_with_r(b, Op::Plain, par);
                x.copy_from_slice(b);
            }
        }
        Ok(Some(order))
    }

    /// It solves with the scaled R, since a tiny diagonal entry of R itself may have no reciprocal.
    fn solve_with_r(&self, b: &mut [T], op: Op, par: Par) {
        let order = self.taus.len();
        solve_triangle(b, &self.scratch[..order * order], order, Triangle::Upper, op, par);
        for column in b.chunks_exact_mut(order) {
            column
                .iter_mut()
                .zip(self.lengths.iter().cycle())
                .for_each(|(x, length)| *x = T::narrow(x.widen() / length));
        }
    }
}
