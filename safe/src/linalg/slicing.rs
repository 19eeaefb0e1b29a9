//! Parts of matrices, and matrices made from parts.

use crate::backend::{StridedInput, Strides};
use crate::expr::fuse_on;
use crate::storage::{Array, within};
use crate::types::Op;
use crate::types::error::AtCaller;
use crate::types::shapes;
use crate::{Axis, Device, Element, Expr, Matrix, MatrixViewMut, Operand, Result, Shape, fuse};
use std::ops::RangeBounds;

/// Each of these gives new, packed matrices.
///
/// ```
/// use cusafe::{Axis, Device, Layout, Matrix};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[1.0, 2.0, 3.0, 4.0])?;
/// let ones = Matrix::full(a.device(), (2, 1), 1.0)?;
/// let design = Matrix::concat(Axis::Cols, &[&ones, &a.block(.., 1..)?])?.cast::<f32>()?;
/// assert_eq!(design.to_vec(Layout::RowMajor)?, [1.0, 2.0, 1.0, 4.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
impl<T: Element> Matrix<T> {
    /// Matrices with `value` in each element.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    #[track_caller]
    pub fn full(device: &Device, shape: impl Into<Shape>, value: T) -> Result<Self> {
        let shape = shape.into();
        shape.bytes(size_of::<T>())?;
        fuse_on(device, || Expr::<T>::full(shape, value)).at_caller()
    }

    /// Square matrices with these columns, or rows, on their diagonals, and zeros elsewhere.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) unless each matrix is one column or one row.
    #[track_caller]
    pub fn from_diagonal(diagonal: &Self) -> Result<Self> {
        let (batch, order) = (diagonal.batch(), shapes::diagonal_order(diagonal.array.shape)?);
        let mut out = Self::zeros(diagonal.device(), (batch, order, order))?;
        let columns = diagonal.reshape((batch, order, 1))?;
        let to = Strides::packed(out.array.shape).diagonal();
        copy_into(&mut out.array, columns.array.shape, to, Operand::from(&columns)).map(|()| out).at_caller()
    }

    /// Some rows and columns of each matrix.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if a range is out of bounds.
    #[track_caller]
    pub fn block(&self, rows: impl RangeBounds<usize>, cols: impl RangeBounds<usize>) -> Result<Self> {
        Operand::from(self).block(rows, cols)
    }

    /// The pieces one after another along the batch, the rows or the columns. They broadcast along the other
    /// two.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if there are no pieces or they do not agree, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if they are on different devices.
    #[track_caller]
    pub fn concat(axis: Axis, pieces: &[&Self]) -> Result<Self> {
        fuse(pieces, |pieces| Expr::concat(axis, &pieces)).at_caller()
    }

    /// The same values in another element type, rounded to the nearest. A real type takes the real parts.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn cast<U: Element>(&self) -> Result<Matrix<U>> {
        Operand::from(self).cast()
    }
}

impl<T: Element> Operand<'_, T> {
    /// As [`Matrix::block`].
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if a range is out of bounds.
    #[track_caller]
    pub fn block(self, rows: impl RangeBounds<usize>, cols: impl RangeBounds<usize>) -> Result<Matrix<T>> {
        let operand = self.untyped();
        let (rows, cols) = (within(rows, operand.shape().rows)?, within(cols, operand.shape().cols)?);
        if operand.op == Op::Plain {
            return self.map(|a| a.block(rows, cols)).at_caller();
        }
        // Only the block is transposed, and not the whole matrix.
        self.applied_to(&self.stored().block(cols, rows)?).to_matrix()
    }

    /// As [`Matrix::concat`].
    ///
    /// # Errors
    /// As for [`Matrix::concat`].
    #[track_caller]
    pub fn concat(axis: Axis, pieces: &[Self]) -> Result<Matrix<T>> {
        fuse(pieces, |pieces| Expr::concat(axis, &pieces)).at_caller()
    }

    /// As [`Matrix::cast`].
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn cast<U: Element>(self) -> Result<Matrix<U>> {
        self.map(Expr::cast::<U>).at_caller()
    }
}

macro_rules! in_place {
    ($type:ty $(, $field:ident)?) => {
        impl<T: Element> $type {
            /// Overwrites some rows and columns of each matrix with `source`, whose extents of 1 broadcast.
            ///
            /// # Errors
            /// [`Shape`](crate::Error::Shape) if a range is out of bounds or `source` does not fit, and
            /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if it is on another device.
            #[track_caller]
            pub fn set_block<'a>(
                &mut self,
                rows: impl RangeBounds<usize>,
                cols: impl RangeBounds<usize>,
                source: impl Into<Operand<'a, T>>,
            ) -> Result<()> {
                let out = &mut self$(.$field)?.array;
                let (rows, cols) = (within(rows, out.shape.rows)?, within(cols, out.shape.cols)?);
                let shape = Shape { rows: rows.len(), cols: cols.len(), ..out.shape };
                let to = Strides::packed(out.shape).starting_at([0, rows.start, cols.start]);
                copy_into(out, shape, to, source.into()).at_caller()
            }
        }
    };
}
in_place!(Matrix<T>);
in_place!(MatrixViewMut<'_, T>, part);

/// Broadcasts `source` to `shape`, and writes it where `to` says, which is within `out`.
pub(super) fn copy_into<T: Element>(
    out: &mut Array,
    shape: Shape,
    to: Strides,
    source: Operand<'_, T>,
) -> Result<()> {
    out.device().expect_same(source.untyped().array.device())?;
    source.untyped().shape().expect_fits(shape)?;
    if shape.is_empty() {
        return Ok(());
    }
    let device = out.device().clone();
    source.with_matrix(|source| device.backend().copy(shape, out, to, StridedInput::of(&source.array)))
}
