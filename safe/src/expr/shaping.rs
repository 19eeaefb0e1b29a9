//! Transposes, blocks, concatenation, diagonals and triangles.

use super::Expr;
use crate::backend::expression::{Constant, Function, Operation};
use crate::storage::within;
use crate::types::shapes;
use crate::{Axis, Element, Error, Result, Shape, Triangle, Value};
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
        Self::node(&[self.handle], |own| Ok((Operation::Transpose, own[0].transposed())))
    }

    /// Some rows and columns of each matrix.
    #[track_caller]
    pub fn block(self, rows: impl RangeBounds<usize>, cols: impl RangeBounds<usize>) -> Self {
        Self::node(&[self.handle], |own| {
            let (rows, cols) = (within(rows, own[0].rows)?, within(cols, own[0].cols)?);
            let shape = Shape { rows: rows.len(), cols: cols.len(), ..own[0] };
            Ok((Operation::Block { row: rows.start, col: cols.start }, shape))
        })
    }

    /// The pieces one after another along the batch, the rows or the columns. They broadcast along the other
    /// two.
    #[track_caller]
    pub fn concat(axis: Axis, pieces: &[Self]) -> Self {
        let handles: Vec<_> = pieces.iter().map(|piece| piece.handle).collect();
        Self::node(&handles, |shapes| Ok((Operation::Concat(axis), concatenated(axis, shapes)?)))
    }

    /// The same elements in column-major order, in another shape. `(rows, cols)` with the size of one matrix
    /// keeps the batch.
    #[track_caller]
    pub fn reshape(self, shape: impl Into<Shape>) -> Self {
        let shape = shape.into();
        Self::node(&[self.handle], |own| Ok((Operation::Reshape, own[0].reshaped(shape)?)))
    }

    /// The diagonal of each matrix, as a column.
    #[track_caller]
    pub fn diagonal(self) -> Self {
        Self::node(&[self.handle], |own| {
            Ok((Operation::Diagonal, Shape { rows: own[0].rows.min(own[0].cols), cols: 1, ..own[0] }))
        })
    }

    /// Square matrices with these columns, or rows, on their diagonals, and zeros elsewhere.
    #[track_caller]
    pub fn from_diagonal(diagonal: Self) -> Self {
        let shape = diagonal.known_shape();
        let on_diagonal = Expr::<bool>::node(&[], |_| {
            let order = shapes::diagonal_order(shape)?;
            Ok((Operation::Map(Function::Identity), (order, order).into()))
        });
        on_diagonal.select(diagonal, Self::zeros((1, 1)))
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

fn concatenated(axis: Axis, pieces: &[Shape]) -> Result<Shape> {
    let Some(&first) = pieces.first().filter(|_| axis != Axis::All) else {
        return Err(Error::shape(
            "concatenation needs at least one piece, and goes along the batch, the rows or the columns",
        ));
    };
    pieces[1..].iter().try_fold(first, |so_far, &piece| {
        let across = axis.resized(so_far, 1).broadcast(axis.resized(piece, 1));
        let mismatch = || Error::shape(format!("cannot concatenate {so_far} and {piece} along {axis:?}"));
        Ok(axis.resized(across.ok_or_else(mismatch)?, axis.extent(so_far).saturating_add(axis.extent(piece))))
    })
}
