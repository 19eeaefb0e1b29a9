//! Batches of matrices of indices.

use crate::{Buffer, Shape};
use std::fmt;
use std::ops::Deref;

/// A batch of matrices of `u32`, on a device. It is how an `Expr<u32>` is stored.
///
/// A later expression reads it in the shape that it had. It dereferences to a buffer in column-major order,
/// as [`Matrix::gather`](crate::Matrix::gather) takes it.
///
/// ```
/// use cusafe::{Axis, Device, Indices, Layout, Matrix};
///
/// let x = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[1.0, 5.0, 3.0, 2.0])?;
/// let indices: Indices = x.map(|x| x.argmax(Axis::Rows))?;
/// assert_eq!((indices.shape(), indices.to_vec()?), ((1, 1, 2), vec![1, 0]));
/// # Ok::<(), cusafe::Error>(())
/// ```
pub struct Indices {
    /// Its length must match `shape`, so it is never lent out mutably.
    pub(crate) buffer: Buffer<u32>,
    pub(crate) shape: Shape,
}

impl Indices {
    /// `(batch, rows, cols)`.
    pub fn shape(&self) -> (usize, usize, usize) {
        self.shape.extents().into()
    }

    /// The same memory without its shape.
    pub fn into_buffer(self) -> Buffer<u32> {
        self.buffer
    }
}

impl Deref for Indices {
    type Target = Buffer<u32>;

    fn deref(&self) -> &Buffer<u32> {
        &self.buffer
    }
}

impl fmt::Debug for Indices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Indices({} on {})", self.shape, self.device())
    }
}
