//! The shape of a batch of matrices.

use super::{Mistake, Result};
use std::fmt;

/// The shape of a batch of matrices, written `(rows, cols)` or `(batch, rows, cols)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    #[doc(hidden)]
    pub batch: usize,
    #[doc(hidden)]
    pub rows: usize,
    #[doc(hidden)]
    pub cols: usize,
}

impl Shape {
    /// The number of matrices.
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

    #[doc(hidden)]
    #[inline]
    pub fn extents(self) -> [usize; 3] {
        [self.batch, self.rows, self.cols]
    }

    /// The shape that both have once each extent of 1 repeats, if they agree on the others.
    #[doc(hidden)]
    #[inline]
    pub fn broadcast(self, other: Self) -> Option<Self> {
        let common = |own, other| match (own, other) {
            (1, extent) | (extent, 1) => Some(extent),
            _ => (own == other).then_some(own),
        };
        let batch = common(self.batch, other.batch)?;
        Some(Self { batch, rows: common(self.rows, other.rows)?, cols: common(self.cols, other.cols)? })
    }

    /// Checks that repeating some of its extents of 1 gives `target`.
    #[doc(hidden)]
    pub fn expect_fits(self, target: Self) -> Result<()> {
        if self.broadcast(target) == Some(target) {
            return Ok(());
        }
        Err(Mistake::Shape(format!("{self} does not fit into {target}")))
    }

    /// Checks that `len` elements fill this shape.
    #[doc(hidden)]
    pub fn expect_len(self, len: usize) -> Result<()> {
        match self.bytes(1) {
            Ok(needed) if needed == len => Ok(()),
            Ok(needed) => {
                Err(Mistake::Shape(format!("the shape {self} needs {needed} elements, but there are {len}")))
            }
            Err(_) => Err(Mistake::Shape(format!("the shape {self} is larger than any memory"))),
        }
    }

    /// The result of reshaping to `wanted`. If `wanted` is a single matrix with as many elements as each of
    /// these, the batch is kept.
    #[doc(hidden)]
    pub fn reshaped(self, wanted: Self) -> Result<Self> {
        match wanted.bytes(1) {
            Ok(_) if wanted.batch == 1 && wanted.size() == self.size() => {
                Ok(Self { batch: self.batch, ..wanted })
            }
            Ok(len) if len == self.len() => Ok(wanted),
            _ => Err(Mistake::Shape(format!("cannot reshape {self} to {wanted}"))),
        }
    }

    /// The bytes of the whole batch. Once this has passed, no product of the extents overflows.
    #[doc(hidden)]
    #[inline]
    pub fn bytes(self, element: usize) -> Result<usize> {
        let extents = [self.rows, self.cols, self.batch];
        let times = |bytes: u64, extent: usize| bytes.saturating_mul(extent.max(1) as u64);
        let bytes = extents.into_iter().fold(element as u64, times);
        if bytes > isize::MAX as u64 {
            return Err(Mistake::TooLarge(bytes));
        }
        Ok(self.len() * element)
    }

    /// The elements of one matrix.
    #[doc(hidden)]
    #[inline]
    pub fn size(self) -> usize {
        self.rows * self.cols
    }

    #[doc(hidden)]
    #[inline]
    pub fn len(self) -> usize {
        self.batch * self.size()
    }

    #[doc(hidden)]
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[doc(hidden)]
    #[inline]
    pub fn transposed(self) -> Self {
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

/// Returns `extent` if it fits in a `u32`, so that every index below it does too.
pub fn expect_indexable(extent: usize) -> Result<usize> {
    match u32::try_from(extent) {
        Ok(_) => Ok(extent),
        Err(_) => Err(Mistake::Shape(format!("{extent} positions are more than a u32 index can tell apart"))),
    }
}
