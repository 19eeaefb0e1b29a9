//! Which part of a matrix an operation reads, and in which orientation.

use super::shared_enum;

/// The part of a square matrix that a triangular solve reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Triangle {
    /// The diagonal and below.
    Lower,
    /// The diagonal and above.
    Upper,
    /// Below the diagonal, which is taken to be ones.
    UnitLower,
    /// Above the diagonal, which is taken to be ones.
    UnitUpper,
}

impl Triangle {
    pub(crate) fn is_lower(self) -> bool {
        matches!(self, Self::Lower | Self::UnitLower)
    }

    pub(crate) fn is_unit(self) -> bool {
        matches!(self, Self::UnitLower | Self::UnitUpper)
    }
}

shared_enum! {
    /// How an operand is read.
    pub(crate) enum Op: u32 {
        Plain = 0,
        Transposed = 1,
        Adjoint = 2,
    }
}
