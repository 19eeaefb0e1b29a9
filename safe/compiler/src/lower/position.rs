//! The position of an element in a batch.

use crate::kernel::Register;
use crate::types::{Axis, Shape};

/// A row or a column. Unless its guard holds, it may be out of range, and nothing is read there.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Coordinate {
    pub(super) index: Register,
    pub(super) guard: Option<Register>,
}

impl From<Register> for Coordinate {
    fn from(index: Register) -> Self {
        Self { index, guard: None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Position {
    pub(super) matrix: Register,
    pub(super) row: Coordinate,
    pub(super) col: Coordinate,
}

impl Position {
    pub(super) fn new(matrix: Register, [row, col]: [Register; 2]) -> Self {
        Self { matrix, row: row.into(), col: col.into() }
    }

    /// Where matrices of `shape` are read for this position, since each extent of 1 repeats.
    pub(super) fn within(self, shape: Shape, zero: Register) -> Self {
        let along = |extent, own: Coordinate| if extent == 1 { zero.into() } else { own };
        let matrix = if shape.batch == 1 { zero } else { self.matrix };
        Self { matrix, row: along(shape.rows, self.row), col: along(shape.cols, self.col) }
    }

    /// Another position in the same matrix.
    pub(super) fn with(self, row: impl Into<Coordinate>, col: impl Into<Coordinate>) -> Self {
        Self { row: row.into(), col: col.into(), ..self }
    }

    /// The same position, but for an index along one axis that is in range.
    pub(super) fn moved_to(self, axis: Axis, index: Register) -> Self {
        match axis {
            Axis::Batch => Self { matrix: index, ..self },
            Axis::Cols => self.with(self.row, index),
            Axis::Rows | Axis::All => self.with(index, self.col),
        }
    }

    pub(super) fn indices(self) -> [Register; 2] {
        [self.row.index, self.col.index]
    }
}
