//! Matrices read as they are, transposed or adjoint, without a copy.

use crate::backend::Side;
use crate::types::Op;
use crate::types::error::AtCaller;
use crate::{Axis, Buffer, Element, LeastSquares, Lu, Matrix, Qr, Result, Status, Svd};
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
        Operand { matrix: self, op: Op::Adjoint.for_kind(T::KIND) }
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
    pub(super) fn with_matrix<R>(self, work: impl FnOnce(&Matrix<T>) -> Result<R>) -> Result<R> {
        if self.op == Op::Plain { work(self.matrix) } else { work(&self.to_matrix()?) }.at_caller()
    }

    /// Another matrix, read in the same way.
    pub(super) fn applied_to(self, matrix: &Matrix<T>) -> Operand<'_, T> {
        Operand { matrix, op: self.op }
    }

    /// The matrix as it is stored.
    pub(super) fn stored(self) -> &'a Matrix<T> {
        self.matrix
    }

    pub(crate) fn side(self) -> Side<'a> {
        Side { array: &self.matrix.array, op: self.op }
    }
}

/// Defines methods that write the operand out and call the method of [`Matrix`] with the same name.
macro_rules! as_for_a_matrix {
    ($($name:ident$(<$life:lifetime>)?($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        impl<T: Element> Operand<'_, T> {$(
            #[doc = concat!("As [`Matrix::", stringify!($name), "`].\n\n# Errors\nAs for that method.")]
            #[track_caller]
            pub fn $name$(<$life>)?(self, $($argument: $type),*) -> Result<$result> {
                self.with_matrix(|matrix| matrix.$name($($argument),*))
            }
        )*}
    };
}

as_for_a_matrix! {
    inverse() -> Matrix<T>;
    inverse_each() -> (Matrix<T>, Status);
    solve<'b>(b: impl Into<Operand<'b, T>>) -> Matrix<T>;
    solve_each<'b>(b: impl Into<Operand<'b, T>>) -> (Matrix<T>, Status);
    lu() -> Lu<T>;
    lu_each() -> (Lu<T>, Status);
    qr() -> Qr<T>;
    qr_each() -> (Qr<T>, Status);
    least_squares<'b>(b: impl Into<Operand<'b, T>>) -> LeastSquares<T>;
    least_squares_each<'b>(b: impl Into<Operand<'b, T>>) -> (LeastSquares<T>, Status);
    least_squares_with_cutoff<'b>(b: impl Into<Operand<'b, T>>, cutoff: f64) -> LeastSquares<T>;
    least_squares_with_cutoff_each<'b>(b: impl Into<Operand<'b, T>>, cutoff: f64) -> (LeastSquares<T>, Status);
    svd() -> Svd<T>;
    svd_each() -> (Svd<T>, Status);
    singular_values() -> Matrix<T::Real>;
    singular_values_each() -> (Matrix<T::Real>, Status);
    pseudo_inverse() -> Matrix<T>;
    pseudo_inverse_each() -> (Matrix<T>, Status);
    pseudo_inverse_with_cutoff(cutoff: f64) -> Matrix<T>;
    pseudo_inverse_with_cutoff_each(cutoff: f64) -> (Matrix<T>, Status);
    rank() -> Vec<usize>;
    rank_each() -> (Buffer<u32>, Status);
    rank_with_cutoff(cutoff: f64) -> Vec<usize>;
    rank_with_cutoff_each(cutoff: f64) -> (Buffer<u32>, Status);
    nearest_orthogonal() -> Matrix<T>;
    nearest_orthogonal_each() -> (Matrix<T>, Status);
    gather(axis: Axis, indices: &Buffer<u32>) -> Matrix<T>;
    gather_or(axis: Axis, indices: &Buffer<u32>, missing: T) -> Matrix<T>;
    scaled(factor: T) -> Matrix<T>;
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
