//! Cholesky factors.

use super::determinant::{determinant, log_determinant};
use super::factor::{Decomposition, Factored, factor_methods, substitute, with_ordinary_size};
use super::product::product;
use super::reduce::norm;
use super::solve::typed;
use crate::backend::{ArrayOperand, Factor, Form, Input, RightHandSides};
use crate::status::checked;
use crate::storage::Array;
use crate::types::Op;
use crate::types::error::AtCaller;
use crate::{Element, Matrix, MatrixView, Norm, Refused, Result, Status, Triangle};
use std::marker::PhantomData;

/// A = L · Lᴴ for each matrix of a batch.
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[4.0, 2.0, 2.0, 5.0])?;
/// assert_eq!(a.cholesky()?.l().to_vec(Layout::RowMajor)?, [2.0, 0.0, 1.0, 2.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
pub struct Cholesky<T> {
    factored: Factored<LowerRoot>,
    element: PhantomData<T>,
}

/// A Cholesky factor needs nothing beside L itself.
struct LowerRoot;

impl Decomposition for LowerRoot {
    const NAME: &str = "cholesky";

    fn factor(out: &mut Array, a: Input<'_>) -> Result<(Self, Status)> {
        Ok((Self, Status::of(out, |device, l, codes| device.backend().cholesky(l, a, codes))?))
    }

    fn as_factor(factors: &Factored<Self>) -> Factor<'_> {
        Factor { array: &factors.array, form: Form::Cholesky, codes: factors.status.codes() }
    }

    fn one_norms(factors: &Factored<Self>) -> Result<[Array; 2]> {
        let l = with_ordinary_size(factors.triangle(Triangle::Lower)?)?;
        let norms = norm(
            &product(ArrayOperand { array: &l, op: Op::Plain }, ArrayOperand { array: &l, op: Op::Adjoint })?,
            Norm::One,
        )?;
        let (inverse, _) = substitute(Factor { array: &l, ..factors.as_factor() }, RightHandSides::Identity)?;
        Ok([norms, norm(&inverse, Norm::One)?])
    }
}

impl<T: Element> Matrix<T> {
    /// The Cholesky factor. Only the lower triangle is read, and only the real part of the diagonal.
    ///
    /// It waits for the device.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the matrices are not square.
    /// [`NotPositiveDefinite`](crate::Error::NotPositiveDefinite) or [`NotFinite`](crate::Error::NotFinite)
    /// names the first matrix that failed.
    #[track_caller]
    pub fn cholesky(&self) -> Result<Cholesky<T>> {
        checked(self.cholesky_each())
    }

    /// [`cholesky`](Self::cholesky) without waiting. A failed matrix's factor is NaN; the others are right.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the matrices are not square. A matrix that fails is reported in the
    /// status, and is no error here.
    #[track_caller]
    pub fn cholesky_each(&self) -> Result<(Cholesky<T>, Status)> {
        Factored::new(&self.array).map(Cholesky::with_status).at_caller()
    }

    /// [`cholesky`](Self::cholesky) in the matrix's own memory. An error hands that memory back:
    /// unchanged if the shape was wrong, and otherwise partly overwritten.
    ///
    /// # Errors
    /// As for [`cholesky`](Self::cholesky).
    #[track_caller]
    pub fn into_cholesky(self) -> Result<Cholesky<T>, Refused<Self>> {
        Factored::in_place(self).map(Cholesky::wrap)
    }
}

factor_methods!(Cholesky, LowerRoot);

impl<T: Element> Cholesky<T> {
    /// The logarithms of A's determinants, as a batch of 1×1 matrices.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn log_determinant(&self) -> Result<Matrix<T::Real>> {
        log_determinant(self.factored.determinand()).map(|(_, log, _)| Matrix::wrap(log)).at_caller()
    }

    /// L, with zeros above its diagonal.
    pub fn l(&self) -> MatrixView<'_, T> {
        MatrixView::of(&self.factored.array)
    }
}
