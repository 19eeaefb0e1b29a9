//! Which part of a matrix an operation reads, and in which orientation.

use super::DType;
use crate::shared_enum;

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
    #[doc(hidden)]
    pub fn is_lower(self) -> bool {
        matches!(self, Self::Lower | Self::UnitLower)
    }

    /// Where the same entries are in the transpose.
    #[doc(hidden)]
    pub fn transposed(self) -> Self {
        match self {
            Self::Lower => Self::Upper,
            Self::Upper => Self::Lower,
            Self::UnitLower => Self::UnitUpper,
            Self::UnitUpper => Self::UnitLower,
        }
    }

    #[doc(hidden)]
    pub fn is_unit(self) -> bool {
        matches!(self, Self::UnitLower | Self::UnitUpper)
    }
}

shared_enum! {
    /// How an operand is read.
    pub enum Op: u32 {
        Plain = 0,
        Transposed = 1,
        Adjoint = 2,
    }
}

impl Op {
    /// The equivalent `Op` for elements of `dtype`. The adjoint of a real matrix is its transpose.
    pub fn for_dtype(self, dtype: DType) -> Self {
        if self == Self::Adjoint && !dtype.is_complex() { Self::Transposed } else { self }
    }
}
