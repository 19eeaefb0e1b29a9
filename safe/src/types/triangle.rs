//! Which part of a matrix an operation reads, and in which orientation.

use super::DType;
use super::shared_enum;

/// The part of a square matrix that a triangular solve reads.
///
/// ```
/// use cusafe::{Device, Layout, Matrix, Triangle};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[1.0, -2.0, 3.0, 4.0])?;
/// let b = Matrix::from_slice(a.device(), (2, 1), Layout::RowMajor, &[1.0, 11.0])?;
/// assert_eq!(a.solve_triangular(Triangle::Lower, &b)?.to_vec(Layout::RowMajor)?, [1.0, 2.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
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

    /// Where the same entries are in the transpose.
    pub(crate) fn transposed(self) -> Self {
        match self {
            Self::Lower => Self::Upper,
            Self::Upper => Self::Lower,
            Self::UnitLower => Self::UnitUpper,
            Self::UnitUpper => Self::UnitLower,
        }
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

impl Op {
    /// The equivalent `Op` for elements of `dtype`. The adjoint of a real matrix is its transpose.
    pub(crate) fn for_dtype(self, dtype: DType) -> Self {
        if self == Self::Adjoint && !dtype.is_complex() { Self::Transposed } else { self }
    }
}
