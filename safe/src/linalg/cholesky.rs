//! Cholesky factors.

use super::Status;
use super::factor::{Factored, Method, factor_methods, substitute};
use super::solve::typed;
use super::status::checked;
use crate::error::AtCaller;
use crate::{Element, Matrix, MatrixView, Refused, Result};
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
    factored: Factored,
    element: PhantomData<T>,
}

impl<T: Element> Matrix<T> {
    /// The Cholesky factor. Only the lower triangle is read, and only the real part of the diagonal.
    ///
    /// It waits for the device. The error names the first matrix that is
    /// [`NotPositiveDefinite`](crate::Error::NotPositiveDefinite) or [`NotFinite`](crate::Error::NotFinite).
    #[track_caller]
    pub fn cholesky(&self) -> Result<Cholesky<T>> {
        checked(self.cholesky_each())
    }

    /// [`cholesky`](Self::cholesky) without waiting. A failed matrix's factor is NaN; the others are right.
    #[track_caller]
    pub fn cholesky_each(&self) -> Result<(Cholesky<T>, Status)> {
        Factored::new(Method::Cholesky, &self.array).map(Cholesky::with_status).at_caller()
    }

    /// [`cholesky`](Self::cholesky) in the matrix's own memory. An error hands that memory back:
    /// unchanged if the shape was wrong, and otherwise partly overwritten.
    #[track_caller]
    pub fn into_cholesky(self) -> Result<Cholesky<T>, Refused<Self>> {
        Factored::in_place(Method::Cholesky, self).map(Cholesky::wrap)
    }
}

factor_methods!(Cholesky);

impl<T: Element> Cholesky<T> {
    /// The logarithms of A's determinants, as a batch of 1×1 matrices.
    #[track_caller]
    pub fn log_determinant(&self) -> Result<Matrix<T::Real>> {
        self.factored.determinant(true).map(|(_, log, _)| Matrix::wrap(log)).at_caller()
    }

    /// L, with zeros above its diagonal.
    pub fn l(&self) -> MatrixView<'_, T> {
        MatrixView::of(&self.factored.array)
    }
}
