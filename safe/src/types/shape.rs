//! Shapes and host layouts.

use crate::Result;
use crate::types::error::checked_bytes;
use std::fmt;

/// The shape of a batch of matrices, written `(rows, cols)` or `(batch, rows, cols)`.
///
/// ```
/// use cusafe::{Device, Matrix};
///
/// let a = Matrix::<f32>::zeros(&Device::best()?, (2, 3))?;
/// assert_eq!(a.shape(), (1, 2, 3));
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub(crate) batch: usize,
    pub(crate) rows: usize,
    pub(crate) cols: usize,
}

impl Shape {
    /// The bytes of the whole batch. Once this has passed, no product of the extents overflows.
    pub(crate) fn bytes(self, element: usize) -> Result<usize> {
        let extents = [self.rows, self.cols, self.batch];
        extents.iter().try_fold(element, |bytes, &extent| checked_bytes(extent.max(1), bytes))?;
        Ok(self.len() * element)
    }

    /// The elements of one matrix.
    pub(crate) fn size(self) -> usize {
        self.rows * self.cols
    }

    pub(crate) fn len(self) -> usize {
        self.batch * self.size()
    }

    pub(crate) fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows, ..self }
    }
}

impl From<(usize, usize)> for Shape {
    fn from((rows, cols): (usize, usize)) -> Self {
        Self { batch: 1, rows, cols }
    }
}

impl From<(usize, usize, usize)> for Shape {
    fn from((batch, rows, cols): (usize, usize, usize)) -> Self {
        Self { batch, rows, cols }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.batch != 1 {
            write!(f, "{} of ", self.batch)?;
        }
        write!(f, "{}×{}", self.rows, self.cols)
    }
}

/// The order of one matrix's elements in a slice. The matrices of a batch follow one another.
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[1.0, -2.0, 3.0, 4.0])?;
/// assert_eq!(a.to_vec(Layout::ColMajor)?, [1.0, 3.0, -2.0, 4.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Row after row, as in C and NumPy.
    RowMajor,
    /// Column after column, as in LAPACK and on the device.
    ColMajor,
}
