//! Where the elements of a block, a transpose or a broadcast lie in packed matrices.

use crate::storage::Array;
use crate::{Complex64, Shape};

/// The element in matrix `m`, row `r` and column `c` is at `start + m steps[0] + r steps[1] + c steps[2]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Strides {
    pub(crate) start: usize,
    pub(crate) steps: [usize; 3],
}

impl Strides {
    /// The strides of packed column-major matrices. An extent of 1 gets a step of 0, so it broadcasts.
    pub(crate) fn packed(shape: Shape) -> Self {
        let step = |extent, step| if extent == 1 { 0 } else { step };
        Self {
            start: 0,
            steps: [step(shape.batch, shape.size()), step(shape.rows, 1), step(shape.cols, shape.rows)],
        }
    }

    pub(crate) fn offset(self, [matrix, row, col]: [usize; 3]) -> usize {
        self.start + matrix * self.steps[0] + row * self.steps[1] + col * self.steps[2]
    }

    /// One past the last element that is reached within `shape`, which is not empty.
    #[cfg(feature = "cpu")]
    pub(crate) fn end(self, shape: Shape) -> usize {
        self.offset(shape.extents().map(|extent| extent - 1)) + 1
    }

    pub(crate) fn starting_at(self, corner: [usize; 3]) -> Self {
        Self { start: self.offset(corner), ..self }
    }

    pub(crate) fn advanced(self, elements: usize) -> Self {
        Self { start: self.start + elements, ..self }
    }

    pub(crate) fn transposed(self) -> Self {
        let [matrix, row, col] = self.steps;
        Self { steps: [matrix, col, row], ..self }
    }

    /// The diagonal, as a column.
    pub(crate) fn diagonal(self) -> Self {
        let [matrix, row, col] = self.steps;
        Self { steps: [matrix, row + col, 0], ..self }
    }
}

/// Where an operation finds each element of an operand.
#[derive(Clone, Copy)]
pub(crate) enum StridedInput<'a> {
    Stored(&'a Array, Strides),
    /// It is converted to the operand's type.
    Constant(Complex64),
}

impl<'a> StridedInput<'a> {
    pub(crate) fn of(values: &'a Array) -> Self {
        Self::Stored(values, Strides::packed(values.shape))
    }

    pub(crate) fn stored(self) -> Option<&'a Array> {
        match self {
            Self::Stored(values, _) => Some(values),
            Self::Constant(_) => None,
        }
    }
}
