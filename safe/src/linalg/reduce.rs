//! Norms, sums and means.

use super::eigen::decompose;
use crate::backend::{Line, Reduction, Spectral};
use crate::storage::Array;
use crate::types::Op;
use crate::types::error::AtCaller;
use crate::{Axis, Element, Error, Matrix, Norm, Operand, Result, Shape};

impl<T: Element> Matrix<T> {
    /// The norm of each matrix, as a batch of 1×1 matrices. A matrix with a NaN has no finite norm.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix, Norm};
    ///
    /// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[1.0, -2.0, 3.0, 4.0])?;
    /// assert_eq!(a.norm(Norm::One)?.to_vec(Layout::RowMajor)?, [6.0]);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn norm(&self, order: Norm) -> Result<Matrix<T::Real>> {
        norm(&self.array, order).map(Matrix::wrap).at_caller()
    }

    /// The sum over `axis`.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn sum(&self, axis: Axis) -> Result<Self> {
        fold(&self.array, axis.runs(self.array.shape), Reduction::Sum { divisor: 1 })
            .map(Self::wrap)
            .at_caller()
    }

    /// The mean over `axis`, which must not be empty.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the axis is empty.
    #[track_caller]
    pub fn mean(&self, axis: Axis) -> Result<Self> {
        let runs @ (shape, len, _) = axis.runs(self.array.shape);
        if len == 0 && !shape.is_empty() {
            return Err(Error::shape(format!("{} has no mean over {axis:?}", self.array.shape)));
        }
        fold(&self.array, runs, Reduction::Sum { divisor: len }).map(Self::wrap).at_caller()
    }
}

impl<T: Element> Operand<'_, T> {
    /// As [`Matrix::norm`].
    ///
    /// # Errors
    /// As for that method.
    #[track_caller]
    pub fn norm(self, order: Norm) -> Result<Matrix<T::Real>> {
        self.stored().norm(match (self.untyped().op, order) {
            (Op::Plain, _) | (_, Norm::Frobenius | Norm::Max | Norm::Spectral | Norm::Nuclear) => order,
            (_, Norm::One) => Norm::Infinity,
            (_, Norm::Infinity) => Norm::One,
        })
    }

    /// As [`Matrix::sum`].
    ///
    /// # Errors
    /// As for that method.
    #[track_caller]
    pub fn sum(self, axis: Axis) -> Result<Matrix<T>> {
        self.reduced(axis, Matrix::sum)
    }

    /// As [`Matrix::mean`].
    ///
    /// # Errors
    /// As for that method.
    #[track_caller]
    pub fn mean(self, axis: Axis) -> Result<Matrix<T>> {
        self.reduced(axis, Matrix::mean)
    }

    /// Reduces the stored matrix, so that only the result is transposed.
    #[track_caller]
    fn reduced(self, axis: Axis, reduce: fn(&Matrix<T>, Axis) -> Result<Matrix<T>>) -> Result<Matrix<T>> {
        let stored_axis = match (self.untyped().op, axis) {
            (Op::Plain, _) => return reduce(self.stored(), axis).at_caller(),
            (_, Axis::Rows) => Axis::Cols,
            (_, Axis::Cols) => Axis::Rows,
            _ => axis,
        };
        self.applied_to(&reduce(self.stored(), stored_axis).at_caller()?).to_matrix()
    }
}

pub(super) fn norm(a: &Array, order: Norm) -> Result<Array> {
    let (batch, size) = (a.shape.batch, a.shape.size());
    let whole = |how| fold(a, ((batch, 1, 1).into(), size, 1), how);
    let largest_sum = |line| {
        let mut out = Array::scratch(a.place(), a.dtype.real(), (batch, 1, 1).into())?;
        a.backend().largest_line_sum(&mut out, a, line).map(|()| out)
    };
    let of_singular_values = |how| {
        // The status is not needed: a failed matrix has NaN singular values.
        let (values, _) = decompose(a, Spectral::Singular, [None, None])?;
        fold(&values, Axis::Rows.runs(values.shape), how)
    };
    match order {
        Norm::Spectral => of_singular_values(Reduction::MaxAbs),
        Norm::Nuclear => of_singular_values(Reduction::Sum { divisor: 1 }),
        Norm::One | Norm::Infinity if a.is_empty() => whole(Reduction::MaxAbs),
        Norm::One => largest_sum(Line::Column),
        Norm::Infinity => largest_sum(Line::Row),
        Norm::Frobenius => whole(Reduction::Hypot),
        Norm::Max => whole(Reduction::MaxAbs),
    }
}

fn fold(a: &Array, (shape, len, stride): (Shape, usize, usize), how: Reduction) -> Result<Array> {
    let dtype = how.result(a.dtype);
    if a.is_empty() {
        return Array::zeros(a.place(), dtype, shape);
    }
    let mut out = Array::scratch(a.place(), dtype, shape)?;
    a.backend().reduce(&mut out, a, len, stride, how).map(|()| out)
}
