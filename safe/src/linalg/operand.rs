//! Matrices read as they are, transposed or adjoint, without a copy.

use crate::backend::Side;
use crate::types::Op;
use crate::types::error::AtCaller;
use crate::{Element, Matrix, MatrixView, MatrixViewMut, Result};

/// A matrix as a product or a triangular solve reads it: `&a`, `a.t()` or `a.adjoint()`.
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
        Operand { matrix: self, op: if T::KIND.is_complex() { Op::Adjoint } else { Op::Transposed } }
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

    pub(super) fn side(self) -> Side<'a> {
        Side { array: &self.matrix.array, op: self.op }
    }
}

macro_rules! operands {
    ($($type:ty),*) => {$(
        impl<'a, T> From<&'a $type> for Operand<'a, T> {
            fn from(matrix: &'a $type) -> Self {
                Self { matrix, op: Op::Plain }
            }
        }
    )*};
}
operands!(Matrix<T>, MatrixView<'_, T>, MatrixViewMut<'_, T>);
