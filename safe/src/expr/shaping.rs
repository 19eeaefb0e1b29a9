//! Transposes, blocks, concatenation, diagonals and triangles.

use super::recording::Handles;
use super::{Expr, expect};
use crate::storage::within;
use crate::types::shapes;
use crate::{Axis, Element, Shape, Triangle, Value};
use compiler::ops::{Constant, Operation};
use std::ops::RangeBounds;

/// Other arrangements of the same elements. Inside a kernel, they move no data.
///
/// ```
/// use cusafe::{Axis, Device, Expr, Layout, Matrix};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[1.0, 2.0, 3.0, 4.0])?;
/// let b = a.map(|a| Expr::concat(Axis::Cols, &[a.block(..1, ..).t(), a.diagonal()]))?;
/// assert_eq!(b.to_vec(Layout::RowMajor)?, [1.0, 1.0, 2.0, 4.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
impl<T: Value> Expr<T> {
    /// The transpose.
    #[track_caller]
    pub fn t(self) -> Self {
        Self::of(Operation::Transpose, &[self.handle])
    }

    /// Some rows and columns of each matrix.
    #[track_caller]
    pub fn block(self, rows: impl RangeBounds<usize>, cols: impl RangeBounds<usize>) -> Self {
        let whole = self.known_shape();
        let (rows, cols) = (expect(within(rows, whole.rows)), expect(within(cols, whole.cols)));
        Self::of(
            Operation::Block { row: rows.start, col: cols.start, rows: rows.len(), cols: cols.len() },
            &[self.handle],
        )
    }

    /// One element of each matrix, as a block of 1×1.
    #[track_caller]
    pub fn at(self, row: usize, col: usize) -> Self {
        self.block(row..=row, col..=col)
    }

    /// The pieces one after another along the batch, the rows or the columns. They broadcast along the other
    /// two.
    #[track_caller]
    pub fn concat(axis: Axis, pieces: &[Self]) -> Self {
        let handles: Handles = pieces.iter().map(|piece| piece.handle).collect();
        Self::of(Operation::Concat(axis), &handles)
    }

    /// The same elements in column-major order, in another shape. `(rows, cols)` with the size of one matrix
    /// keeps the batch.
    #[track_caller]
    pub fn reshape(self, shape: impl Into<Shape>) -> Self {
        Self::of(Operation::Reshape(shape.into()), &[self.handle])
    }

    /// The diagonal of each matrix, as a column.
    #[track_caller]
    pub fn diagonal(self) -> Self {
        Self::of(Operation::Diagonal, &[self.handle])
    }

    /// Square matrices with these columns, or rows, on their diagonals, and zeros elsewhere.
    #[track_caller]
    pub fn from_diagonal(diagonal: Self) -> Self {
        let order = expect(shapes::diagonal_order(diagonal.known_shape()));
        Expr::<bool>::identity((order, order)).select(diagonal, Self::zeros((1, 1)))
    }

    /// One triangle of each matrix, with zeros elsewhere. A unit triangle has ones on its diagonal.
    #[track_caller]
    pub fn triangle(self, triangle: Triangle) -> Self {
        let (row, col) = (self.index(Axis::Rows), self.index(Axis::Cols));
        let is_inside = if triangle.is_lower() { col.le(row) } else { row.le(col) };
        let kept = is_inside.select(self, Self::zeros((1, 1)));
        if triangle.is_unit() {
            row.eq(col).select(Self::constant(Constant::One, (1, 1).into()), kept)
        } else {
            kept
        }
    }
}

impl<T: Element> Expr<T> {
    /// The conjugate transpose.
    #[track_caller]
    pub fn adjoint(self) -> Self {
        self.conj().t()
    }
}
