//! Eigenvalues and singular values, with or without their vectors. Each matrix is scaled and goes to faer,
//! and to [`jacobi`](super::jacobi) if none of faer's methods succeeds.

use super::batch::{Chunk, Inputs, PerMatrix};
use super::householder::{self, Q};
use super::jacobi;
use super::range::{exponent_of, shifted};
use super::scalar::{Scalar, all_finite};
use super::with_faer::{Results, WithFaer};
use crate::backend::{Spectral, Spectrum};
use crate::storage::{Array, Codes, zeroed_vec};
use crate::types::Code;
use crate::{Element, Result, Shape};
use compiler::types::Factoring;
use faer::Par;

/// A vector's leading entry is the first whose squared magnitude is at least this part of the largest. It is
/// made real and positive, as in the GPU's `spectral.cuh`.
pub(super) const LEADING_SQUARE: f64 = 0.81;

/// The same decomposition of matrices of shape `a` as a formula has it, with its results in that order.
pub(super) fn as_factoring<'a>(
    spectral: Spectral,
    out: &'a Spectrum<&mut Array>,
    a: Shape,
) -> (Factoring, Vec<&'a Array>) {
    let mut results: Vec<_> = [out.tall.as_deref(), out.square.as_deref()].into_iter().flatten().collect();
    if a.rows < a.cols {
        results.reverse();
    }
    results.push(out.values);
    let factoring = match (spectral, out.square.is_some()) {
        (Spectral::Eigen, true) => Factoring::Eigh,
        (Spectral::Eigen, false) => Factoring::Eigenvalues,
        (Spectral::Singular, true) => Factoring::Svd,
        (Spectral::Singular, false) => Factoring::SingularValues,
    };
    (factoring, results)
}

pub(super) fn decompose<T: Scalar>(
    spectral: Spectral,
    out: Spectrum<&mut Array>,
    a: &Array,
    codes: &mut Codes,
) -> Result<()>
where
    <T as Element>::Real: Scalar,
{
    let (shape @ Shape { batch, rows, cols }, matrices) = (a.shape, Inputs::<T>::of(a));
    let has_vectors = out.square.is_some();
    let [tall, square] = [out.tall, out.square].map(|vectors| {
        PerMatrix::<T>::new(vectors.map_or(&mut [], |vectors| vectors.span.host_mut()), batch)
    });
    let chunk = Chunk::new(batch, out.values.span.host_mut::<<T as Element>::Real>())
        .with_codes(codes, (tall, square));
    chunk.spread(shape.size().saturating_mul(20 * rows.min(cols) + 200), &|chunk, par| {
        let mut solver = Solver::new(spectral, shape, has_vectors, par)?;
        chunk.try_each_with_memory(|index, values, (tall, square)| {
            let code = solver.decompose(matrices.at(index), values, tall, square)?;
            if code != Code::Ok {
                tall.fill(T::not_a_number());
                square.fill(T::not_a_number());
            }
            Ok(code)
        })
    })
}

/// Workspace that is reused for each matrix of a chunk.
struct Solver<T> {
    spectral: Spectral,
    shape: Shape,
    /// The scaled matrix, or its adjoint if it is wide.
    scaled: Vec<T>,
    values: Vec<T>,
    /// The R and the taus of a tall matrix's QR, and the left singular vectors of that R. All are empty
    /// unless the matrix is first reduced by QR.
    reduced: [Vec<T>; 3],
    with_faer: WithFaer,
    par: Par,
}

impl<T: Scalar> Solver<T> {
    fn new(spectral: Spectral, shape: Shape, has_vectors: bool, par: Par) -> Result<Self> {
        let (height, order) = (shape.rows.max(shape.cols), shape.rows.min(shape.cols));
        // faer would take a taller matrix through its own QR, which skips small columns.
        let is_reduced = 2 * height > 3 * order;
        let lens = [order * order, order, if has_vectors { order * order } else { 0 }];
        let [r, taus, u] = lens.map(|len| zeroed_vec(if is_reduced { len } else { 0 }));
        Ok(Self {
            spectral,
            shape,
            scaled: zeroed_vec(shape.size())?,
            values: zeroed_vec(order)?,
            reduced: [r?, taus?, u?],
            with_faer: WithFaer::new::<T>(
                spectral,
                [if is_reduced { order } else { height }, order],
                has_vectors,
                par,
            )?,
            par,
        })
    }

    /// Vectors that are not wanted are empty.
    fn decompose<R: Scalar>(
        &mut self,
        a: &[T],
        values: &mut [R],
        tall: &mut [T],
        square: &mut [T],
    ) -> Result<Code> {
        self.load(a);
        if !all_finite(&self.scaled) {
            return Ok(Code::NotFinite);
        }
        let exponent = self.scale();
        if !self.solve(tall, square)? {
            return Ok(Code::NotConverged);
        }
        for (out, value) in values.iter_mut().zip(&self.values) {
            *out = R::of(shifted(value.widen().re, exponent));
        }
        fix_phases(tall, square, values.len());
        Ok(if all_finite(values) { Code::Ok } else { Code::NotFinite })
    }

    fn load(&mut self, a: &[T]) {
        let Shape { rows, cols, .. } = self.shape;
        if self.spectral == Spectral::Singular && rows >= cols {
            return self.scaled.copy_from_slice(a);
        }
        for (col, column) in self.scaled.chunks_exact_mut(cols).enumerate() {
            for (row, out) in column.iter_mut().enumerate() {
                *out = match self.spectral {
                    Spectral::Eigen if row > col => a[col * rows + row],
                    Spectral::Eigen if row == col => T::of(a[col * rows + row].widen().re),
                    _ => a[row * rows + col].conjugated(),
                };
            }
        }
    }

    /// Brings the largest entry near 1, and gives the shift that undoes that.
    fn scale(&mut self) -> i32 {
        let exponent = self.scaled.iter().filter_map(|&value| exponent_of(value)).max().unwrap_or(0);
        self.scaled.iter_mut().for_each(|value| *value = shifted(*value, -exponent));
        exponent
    }

    /// Gives whether a method has converged.
    fn solve(&mut self, tall: &mut [T], square: &mut [T]) -> Result<bool> {
        let Self { spectral, scaled, values, reduced: [r, taus, u], with_faer, par, .. } = self;
        let (order, par) = (values.len(), *par);
        let mut solve = |a: &[T], tall: &mut [T]| -> Result<bool> {
            let results = &mut Results { values, tall, square };
            Ok(with_faer.decompose(a, results)? || jacobi::decompose(*spectral, a, results, par)?)
        };
        if r.is_empty() {
            return solve(scaled, tall);
        }
        let height = scaled.len() / order;
        householder::factor(scaled, height, taus, par)?;
        householder::copy_r(r, order, scaled, height);
        let has_converged = solve(r, u)?;
        Q { factors: scaled, rows: height, taus }.apply_thin(tall, u, par).map(|()| has_converged)
    }
}

/// Makes the leading entry of each column of `square` real and positive, and multiplies the matching column
/// of `tall` by the same phase.
fn fix_phases<T: Scalar>(tall: &mut [T], square: &mut [T], order: usize) {
    let height = tall.len() / order;
    for (col, vector) in square.chunks_exact_mut(order).enumerate() {
        let squared = |entry: &T| entry.widen().norm_sqr();
        let least = LEADING_SQUARE * vector.iter().map(squared).fold(0.0, f64::max);
        let row = vector.iter().position(|entry| squared(entry) >= least).unwrap_or(0);
        let (leading, magnitude) = (vector[row].widen(), squared(&vector[row]).sqrt());
        let phase = T::narrow(leading.conj() / magnitude);
        vector.iter_mut().chain(&mut tall[col * height..][..height]).for_each(|entry| *entry *= phase);
        vector[row] = T::of(magnitude);
    }
}
