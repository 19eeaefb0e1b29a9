//! LU factors.

use super::factor::{Factored, Method, factor_methods, substitute};
use super::solve::typed;
use super::status::checked;
use super::{Status, Triangle};
use crate::error::AtCaller;
use crate::{Element, Matrix, Refused, Result};
use std::marker::PhantomData;

/// P · A = L · U for each matrix of a batch, with partial pivoting.
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[0.0, 2.0, 4.0, 1.0])?;
/// let lu = a.lu()?;
/// assert_eq!(lu.determinant()?.to_vec(Layout::RowMajor)?, [-8.0]);
/// assert_eq!(lu.permutation()?, [1, 0]);
/// assert_eq!(lu.rcond()?, [0.4]);
/// # Ok::<(), cusafe::Error>(())
/// ```
pub struct Lu<T> {
    factored: Factored,
    element: PhantomData<T>,
}

impl<T: Element> Matrix<T> {
    /// The LU factors. It waits for the device, and fails as [`inverse`](Self::inverse) does.
    #[track_caller]
    pub fn lu(&self) -> Result<Lu<T>> {
        checked(self.lu_each())
    }

    /// [`lu`](Self::lu) without waiting. A failed matrix's factors are NaN; the others are right.
    /// A singular matrix still has its [`determinant`](Lu::determinant), which is 0.
    #[track_caller]
    pub fn lu_each(&self) -> Result<(Lu<T>, Status)> {
        Factored::lu(&self.array).map(Lu::with_status).at_caller()
    }

    /// [`lu`](Self::lu) in the matrix's own memory. An error hands that memory back: unchanged if
    /// the shape was wrong, and otherwise partly overwritten.
    #[track_caller]
    pub fn into_lu(self) -> Result<Lu<T>, Refused<Self>> {
        Factored::in_place(Method::Lu, self).map(Lu::wrap)
    }
}

factor_methods!(Lu);

impl<T: Element> Lu<T> {
    /// `(sign, log)` with determinant = sign · exp(log), each a batch of 1×1 matrices.
    /// A singular matrix has a sign of 0 and a logarithm of −∞.
    #[track_caller]
    pub fn log_determinant(&self) -> Result<(Matrix<T>, Matrix<T::Real>)> {
        self.factored
            .determinant(true)
            .map(|(sign, log, _)| (Matrix::wrap(sign), Matrix::wrap(log)))
            .at_caller()
    }

    /// A copy of L, which is lower triangular with ones on its diagonal.
    #[track_caller]
    pub fn l(&self) -> Result<Matrix<T>> {
        self.factored.triangle(Triangle::UnitLower).map(Matrix::wrap).at_caller()
    }

    /// A copy of U, which is upper triangular.
    #[track_caller]
    pub fn u(&self) -> Result<Matrix<T>> {
        self.factored.triangle(Triangle::Upper).map(Matrix::wrap).at_caller()
    }

    /// P, as n numbers for each matrix: row `i` of L · U is row `permutation[i]` of A.
    #[track_caller]
    pub fn permutation(&self) -> Result<Vec<usize>> {
        let (shape, mut swaps) = (self.factored.array.shape, Vec::<i32>::new());
        if let Some(pivots) = &self.factored.pivots {
            swaps = pivots.to_vec(shape.batch * shape.rows).at_caller()?;
        }
        let mut permutation = crate::span::zeroed_vec(swaps.len())?;
        for (rows, swaps) in permutation.chunks_mut(shape.rows.max(1)).zip(swaps.chunks(shape.rows.max(1))) {
            rows.iter_mut().zip(0..).for_each(|(row, index)| *row = index);
            swaps.iter().enumerate().for_each(|(step, &pivot)| rows.swap(step, pivot as usize - 1));
        }
        Ok(permutation)
    }
}
