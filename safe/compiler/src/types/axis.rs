//! The directions of a batch of matrices.

use super::Shape;

/// One extent of a batch of matrices, or all of them. A sum or a mean brings it down to one, and
/// concatenation and gathering go along it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Axis {
    /// Over the batch. A sum leaves one matrix.
    Batch,
    /// Over the rows. A sum leaves one row of each matrix.
    Rows,
    /// Over the columns. A sum leaves one column of each matrix.
    Cols,
    /// Over everything, in column-major order. A sum leaves one number.
    All,
}

impl Axis {
    /// How many positions `shape` has along this axis.
    #[doc(hidden)]
    pub fn extent(self, shape: Shape) -> usize {
        match self {
            Self::Batch => shape.batch,
            Self::Rows => shape.rows,
            Self::Cols => shape.cols,
            Self::All => shape.len(),
        }
    }

    /// The stride of this axis, in elements.
    #[doc(hidden)]
    pub fn stride(self, shape: Shape) -> usize {
        match self {
            Self::Batch => shape.size(),
            Self::Cols => shape.rows,
            Self::Rows | Self::All => 1,
        }
    }

    /// `shape` with another extent along this axis. For `All`, the result is one column.
    #[doc(hidden)]
    pub fn resized(self, shape: Shape, extent: usize) -> Shape {
        match self {
            Self::Batch => Shape { batch: extent, ..shape },
            Self::Rows => Shape { rows: extent, ..shape },
            Self::Cols => Shape { cols: extent, ..shape },
            Self::All => (extent, 1).into(),
        }
    }

    /// For a reduction, the result's shape, and the length and stride of each run.
    #[doc(hidden)]
    pub fn runs(self, shape: Shape) -> (Shape, usize, usize) {
        (self.resized(shape, 1), self.extent(shape), self.stride(shape))
    }
}
