//! Shapes and host layouts.

use crate::types::error::checked_bytes;
use crate::{Error, Result};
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
    /// The number of matrices.
    ///
    /// ```
    /// let shape = cusafe::Shape::from((5, 2, 3));
    /// assert_eq!((shape.batch(), shape.rows(), shape.cols()), (5, 2, 3));
    /// ```
    pub fn batch(self) -> usize {
        self.batch
    }

    /// The rows of each matrix.
    pub fn rows(self) -> usize {
        self.rows
    }

    /// The columns of each matrix.
    pub fn cols(self) -> usize {
        self.cols
    }

    #[cfg(feature = "cpu")]
    pub(crate) fn from_extents([batch, rows, cols]: [usize; 3]) -> Self {
        Self { batch, rows, cols }
    }

    pub(crate) fn extents(self) -> [usize; 3] {
        [self.batch, self.rows, self.cols]
    }

    /// The shape that both have once each extent of 1 repeats, if they agree on the others.
    pub(crate) fn broadcast(self, other: Self) -> Option<Self> {
        let common = |own, other| match (own, other) {
            (1, extent) | (extent, 1) => Some(extent),
            _ => (own == other).then_some(own),
        };
        let batch = common(self.batch, other.batch)?;
        Some(Self { batch, rows: common(self.rows, other.rows)?, cols: common(self.cols, other.cols)? })
    }

    /// Checks that repeating some of its extents of 1 gives `target`.
    #[track_caller]
    pub(crate) fn expect_fits(self, target: Self) -> Result<()> {
        if self.broadcast(target) == Some(target) {
            return Ok(());
        }
        Err(Error::shape(format!("{self} does not fit into {target}")))
    }

    /// Checks that `len` elements fill this shape.
    #[track_caller]
    pub(crate) fn expect_len(self, len: usize) -> Result<()> {
        match self.bytes(1) {
            Ok(needed) if needed == len => Ok(()),
            Ok(needed) => {
                Err(Error::shape(format!("the shape {self} needs {needed} elements, but there are {len}")))
            }
            Err(_) => Err(Error::shape(format!("the shape {self} is larger than any memory"))),
        }
    }

    /// Whether a slice in `layout` has the elements in the device's order.
    pub(crate) fn is_col_major(self, layout: Layout) -> bool {
        layout == Layout::ColMajor || self.rows == 1 || self.cols == 1
    }

    /// The result of reshaping to `wanted`. If `wanted` is a single matrix with as many elements as each of
    /// these, the batch is kept.
    #[track_caller]
    pub(crate) fn reshaped(self, wanted: Self) -> Result<Self> {
        match wanted.bytes(1) {
            Ok(_) if wanted.batch == 1 && wanted.size() == self.size() => {
                Ok(Self { batch: self.batch, ..wanted })
            }
            Ok(len) if len == self.len() => Ok(wanted),
            _ => Err(Error::shape(format!("cannot reshape {self} to {wanted}"))),
        }
    }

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

/// Returns `extent` if it fits in a `u32`, so that every index below it does too.
#[track_caller]
pub(crate) fn expect_indexable(extent: usize) -> Result<usize> {
    match u32::try_from(extent) {
        Ok(_) => Ok(extent),
        Err(_) => Err(Error::shape(format!("{extent} positions are more than a u32 index can tell apart"))),
    }
}
