//! What a reduction or a norm computes.

use crate::Shape;
use crate::types::{DType, shared_enum};

#[derive(Clone, Copy)]
pub(crate) enum Reduction {
    Sum {
        divisor: usize,
    },
    SumAbs,
    MaxAbs,
    /// The root of the sum of squares, without overflow on the way.
    Hypot,
}

impl Reduction {
    /// The type of the result for elements of `dtype`.
    pub(crate) fn result(self, dtype: DType) -> DType {
        if matches!(self, Self::Sum { .. }) { dtype } else { dtype.real() }
    }
}

/// The direction in which a norm adds up magnitudes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Line {
    Row,
    Column,
}

impl Line {
    /// The number of rows or columns, the length of each, and the stride between its elements.
    pub(crate) fn layout(self, Shape { rows, cols, .. }: Shape) -> (usize, usize, usize) {
        match self {
            Self::Row => (rows, cols, rows),
            Self::Column => (cols, rows, 1),
        }
    }
}

shared_enum! {
    /// What a search gives for each extreme.
    pub(crate) enum Wanted: u32 {
        Values,
        /// The first index along the run that has the value, as a `u32`.
        Indices,
    }
}
