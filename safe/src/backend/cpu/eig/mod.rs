//! Eigenvalues and eigenvectors of general matrices, in double precision.
//!
//! A matrix is balanced, and goes to faer if it is large, or else to [`schur`] and [`vectors`]. Balancing can
//! raise the residual of the original matrix, and faer reports no failure. So those results are checked, and
//! the next way in line takes a matrix that misses.

mod balance;
mod schur;
mod square;
mod vectors;
mod with_faer;

use super::batch::{Chunk, Inputs, PerMatrix};
use super::range::{exponent_of, largest_part, shifted};
use super::scalar::{Scalar, all_finite};
use super::spectral::LEADING_SQUARE;
use crate::storage::{Array, Codes, zeroed_vec};
use crate::types::{Code, DType};
use crate::{Complex32, Complex64, Error, Result, Shape};
use balance::Balancing;
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use square::Square;
use with_faer::Precise;

/// The residuals that stand without another attempt, in units of n ‖A‖ ulp.
const MOST_RESIDUAL: f64 = 5.0;
/// Above this order, faer's blocked methods are faster.
const LARGEST_UNBLOCKED: usize = 64;
/// Below this order, several threads take longer for a matrix than one, since most of its steps are short.
const LEAST_SHARED: usize = 1500;

/// `values` and `vectors` are complex.
pub(super) fn decompose(
    values: &mut Array,
    vectors: Option<&mut Array>,
    a: &Array,
    codes: &mut Codes,
) -> Result<()> {
    match a.dtype {
        DType::F32 => decompose_as::<f32, f64, Complex32>(values, vectors, a, codes),
        DType::F64 => decompose_as::<f64, f64, Complex64>(values, vectors, a, codes),
        DType::C32 => decompose_as::<Complex32, Complex64, Complex32>(values, vectors, a, codes),
        DType::C64 => decompose_as::<Complex64, Complex64, Complex64>(values, vectors, a, codes),
        other @ (DType::Bool | DType::Index) => Err(Error::not_a_number_type(other)),
    }
}

/// The matrices have the type `T`, the work `W`, and the results `C`.
fn decompose_as<T: Scalar, W: Precise, C: Scalar>(
    values: &mut Array,
    vectors: Option<&mut Array>,
    a: &Array,
    codes: &mut Codes,
) -> Result<()> {
    let (Shape { batch, rows: n, .. }, matrices) = (a.shape, Inputs::<T>::of(a));
    let has_vectors = vectors.is_some();
    let vectors = PerMatrix::<C>::new(vectors.map_or(&mut [], |vectors| vectors.span.host_mut()), batch);
    let chunk = Chunk::new(batch, values.span.host_mut::<C>()).with_codes(codes, vectors);
    let may_share = batch == 1 && n >= LEAST_SHARED;
    chunk.spread_or_share(a.shape.size().saturating_mul(30 * n + 200), may_share, &|chunk, par| {
        let mut solver = Solver::<W>::new(n, has_vectors, T::DTYPE.ulp(), par)?;
        chunk.try_each_with_memory(|index, values, vectors| {
            let code = solver.decompose(matrices.at(index), values, vectors)?;
            if code != Code::Ok {
                vectors.fill(C::not_a_number());
            }
            Ok(code)
        })
    })
}

/// Brings the largest entry near 1, and gives the shift that undoes that.
fn scale<W: Scalar>(entries: &mut [W]) -> i32 {
    let exponent = exponent_of(largest_part(entries.iter().copied())).unwrap_or(0);
    if exponent != 0 {
        entries.iter_mut().for_each(|entry| *entry = shifted(*entry, -exponent));
    }
    exponent
}

/// Workspace that is reused for each matrix of a chunk.
struct Solver<W> {
    /// The scaled matrix.
    a: Square<W>,
    /// It starts as the balanced matrix, and becomes its Schur form Z⁻¹ A Z.
    t: Square<W>,
    z: Square<W>,
    balancing: Balancing,
    /// The results for the scaled matrix. Of a real matrix's pair, the value with the negative imaginary part
    /// comes first.
    values: Vec<Complex64>,
    vectors: Square<Complex64>,
    order: Vec<usize>,
    has_vectors: bool,
    /// That of the results.
    ulp: f64,
    par: Par,
}

impl<W: Precise> Solver<W> {
    fn new(n: usize, has_vectors: bool, ulp: f64, par: Par) -> Result<Self> {
        Ok(Self {
            a: Square::zeros(n)?,
            t: Square::zeros(n)?,
            z: Square::zeros(n)?,
            balancing: Balancing::new(n),
            values: zeroed_vec(n)?,
            vectors: Square::zeros(n)?,
            order: (0..n).collect(),
            has_vectors,
            ulp,
            par,
        })
    }

    /// `vectors` is empty if it is not wanted.
    fn decompose<T: Scalar, C: Scalar>(
        &mut self,
        a: &[T],
        values: &mut [C],
        vectors: &mut [C],
    ) -> Result<Code> {
        if !all_finite(a) {
            return Ok(Code::NotFinite);
        }
        self.a.entries.iter_mut().zip(a).for_each(|(out, entry)| *out = W::narrow(entry.widen()));
        let exponent = scale(&mut self.a.entries);
        if !self.solve()? {
            return Ok(Code::NotConverged);
        }

        // The order is that of the rounded values. A real matrix's pairs stay together.
        self.values.iter_mut().for_each(|value| *value = C::narrow(shifted(*value, exponent)).widen());
        let key = |k: usize| {
            let Complex64 { re, im } = self.values[k];
            (re, im.abs(), T::DTYPE.is_complex() && im > 0.0, k)
        };
        self.order
            .sort_unstable_by(|&one, &other| key(one).partial_cmp(&key(other)).unwrap_or(one.cmp(&other)));
        values.iter_mut().zip(&self.order).for_each(|(out, &k)| *out = C::narrow(self.values[k]));
        for (column, &k) in vectors.chunks_exact_mut(values.len()).zip(&self.order) {
            column.iter_mut().zip(self.vectors.column(k)).for_each(|(out, &entry)| *out = C::narrow(entry));
        }
        Ok(if all_finite(values) { Code::Ok } else { Code::NotFinite })
    }

    /// Gives whether some way's results were accepted.
    fn solve(&mut self) -> Result<bool> {
        let ways: &[bool] = if self.a.n > LARGEST_UNBLOCKED { &[true, false] } else { &[false] };
        for &uses_faer in ways {
            if self.attempt(uses_faer, true)?
                || (self.balancing.has_scaled() && self.attempt(uses_faer, false)?)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn attempt(&mut self, uses_faer: bool, equalises: bool) -> Result<bool> {
        self.t.entries.copy_from_slice(&self.a.entries);
        self.balancing.balance(&mut self.t, equalises);
        let exponent = scale(&mut self.t.entries);
        let has_vectors = self.has_vectors || self.balancing.has_scaled();
        let vectors = has_vectors.then_some(&mut self.vectors);
        if uses_faer {
            W::decompose(&self.t, &mut self.values, vectors, self.par)?;
        } else {
            if !schur::decompose(&mut self.t, has_vectors.then_some(&mut self.z), &mut self.values) {
                return Ok(false);
            }
            if let Some(vectors) = vectors {
                vectors::find(vectors, [&self.t, &self.z], &self.values);
            }
        }
        self.values.iter_mut().for_each(|value| *value = shifted(*value, exponent));
        if !all_finite(&self.values) || !has_vectors {
            return Ok(all_finite(&self.values));
        }
        for vector in self.vectors.entries.chunks_exact_mut(self.a.n) {
            self.balancing.undo(vector);
            normalise(vector);
        }
        let is_checked = uses_faer || self.balancing.has_scaled();
        Ok(all_finite(&self.vectors.entries) && (!is_checked || self.has_small_residuals()?))
    }

    fn has_small_residuals(&self) -> Result<bool> {
        let n = self.a.n;
        let (mut a, mut product) = (zeroed_vec::<Complex64>(n * n)?, zeroed_vec::<Complex64>(n * n)?);
        a.iter_mut().zip(&self.a.entries).for_each(|(out, entry)| *out = entry.widen());
        let [left, right] =
            [&a, &self.vectors.entries].map(|entries| MatRef::from_column_major_slice(entries, n, n));
        matmul(
            MatMut::from_column_major_slice_mut(&mut product, n, n),
            Accum::Replace,
            left,
            right,
            Complex64::ONE,
            self.par,
        );
        let norm =
            a.chunks_exact(n).map(|column| column.iter().map(Complex64::l1_norm).sum()).fold(0.0, f64::max);
        let residual = |k: usize| -> f64 {
            product[k * n..]
                .iter()
                .zip(self.vectors.column(k))
                .map(|(image, entry)| (image - self.values[k] * entry).l1_norm())
                .sum()
        };
        Ok((0..n).all(|k| residual(k) <= MOST_RESIDUAL * n as f64 * self.ulp * norm))
    }
}

/// Gives a vector length 1, and makes its leading entry real and positive. One of zeros becomes NaN.
fn normalise(vector: &mut [Complex64]) {
    scale(vector);
    let least = LEADING_SQUARE * vector.iter().map(Complex64::norm_sqr).fold(0.0, f64::max);
    let row = vector.iter().position(|entry| entry.norm_sqr() >= least).unwrap_or(0);
    // The roundings of one long sum of equal terms would add up.
    let squares: f64 = vector.chunks(16).map(|run| run.iter().map(Complex64::norm_sqr).sum::<f64>()).sum();
    let factor = vector[row].conj() / (vector[row].norm_sqr() * squares).sqrt();
    vector.iter_mut().for_each(|entry| *entry *= factor);
    vector[row].im = 0.0;
}
