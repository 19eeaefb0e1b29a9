//! Matrices read as they are, transposed or adjoint, without a copy.

use crate::backend::ArrayOperand;
use crate::types::Op;
use crate::types::error::AtCaller;
use crate::{Element, Matrix, Result};
use std::ops::Deref;

/// A matrix as an operation reads it: `&a`, `a.t()` or `a.adjoint()`.
///
/// Products, sums, solves, copies and expressions take one, and it has the methods that read a matrix.
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// let x = Matrix::from_slice(&Device::best()?, (2, 1), Layout::ColMajor, &[3.0, 4.0])?;
/// assert_eq!(x.t().matmul(&x)?.to_vec(Layout::ColMajor)?, [25.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a, T> {
    matrix: &'a Matrix<T>,
    op: Op,
}

impl<T: Element> Matrix<T> {
    /// The transpose.
    pub fn t(&self) -> Operand<'_, T> {
        Operand { matrix: self, op: Op::Transposed }
    }

    /// The conjugate transpose.
    pub fn adjoint(&self) -> Operand<'_, T> {
        Operand { matrix: self, op: Op::Adjoint.for_dtype(T::DTYPE) }
    }
}

impl<'a, T: Element> Operand<'a, T> {
    /// Writes the operand out as a new matrix.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn to_matrix(self) -> Result<Matrix<T>> {
        let array = &self.matrix.array;
        let copy = if self.op == Op::Plain {
            array.to_device(array.device())
        } else {
            array.transpose(self.op == Op::Adjoint)
        };
        copy.map(Matrix::wrap).at_caller()
    }

    /// Gives `work` the operand as a matrix, which is a copy if it is transposed.
    #[track_caller]
    pub(crate) fn with_matrix<R>(self, work: impl FnOnce(&Matrix<T>) -> Result<R>) -> Result<R> {
        if self.op == Op::Plain { work(self.matrix) } else { work(&self.to_matrix()?) }.at_caller()
    }

    /// Another matrix, read in the same way.
    pub(crate) fn applied_to(self, matrix: &Matrix<T>) -> Operand<'_, T> {
        Operand { matrix, op: self.op }
    }

    /// The matrix as it is stored.
    pub(crate) fn stored(self) -> &'a Matrix<T> {
        self.matrix
    }

    pub(crate) fn untyped(self) -> ArrayOperand<'a> {
        ArrayOperand { array: &self.matrix.array, op: self.op }
    }
}

impl<'a, T> From<&'a Matrix<T>> for Operand<'a, T> {
    fn from(matrix: &'a Matrix<T>) -> Self {
        Self { matrix, op: Op::Plain }
    }
}

impl<'a, T> From<&'a mut Matrix<T>> for Operand<'a, T> {
    fn from(matrix: &'a mut Matrix<T>) -> Self {
        Self { matrix, op: Op::Plain }
    }
}

/// A view, a `Box`, an `Arc` or a guard.
impl<'a, T, Holder: Deref<Target = Matrix<T>>> From<&'a Holder> for Operand<'a, T> {
    fn from(matrix: &'a Holder) -> Self {
        Self { matrix, op: Op::Plain }
    }
}
