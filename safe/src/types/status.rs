//! Why a matrix of a batch failed.

use super::shared_enum;
use crate::{Error, Result};

/// One matrix that failed.
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 1, 1), Layout::RowMajor, &[4.0, -1.0])?;
/// let (_, status) = a.cholesky_each()?;
/// assert_eq!(status.failures()?[0].index, 1);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// Its index in the batch.
    pub index: usize,
    /// Why it failed.
    pub reason: Reason,
}

/// Why a matrix failed.
///
/// ```
/// use cusafe::{Device, Layout, Matrix, Reason};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 1, 1), Layout::RowMajor, &[4.0, -1.0])?;
/// let (_, status) = a.cholesky_each()?;
/// assert_eq!(status.failures()?[0].reason, Reason::NotPositiveDefinite);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// The matrix is singular, or so nearly that the result would have no correct digit.
    Singular,
    /// The input holds NaN or infinity, or the result overflowed.
    NotFinite,
    /// A Cholesky pivot is not positive, or the B of a generalised eigenproblem is all but singular.
    NotPositiveDefinite,
    /// No method for the eigenvalues or the singular values converged, or the test of a
    /// [`repeat_while`](crate::repeat_while) still holds after its last step.
    NotConverged,
    /// An index in a formula is out of range.
    OutOfRange,
    /// A derivative does not exist or cannot be found, as that of an eigenvector whose value is repeated.
    NoDerivative,
    /// An exponential is so sensitive to roundings that it may have no correct digit.
    IllConditioned,
}

impl From<Failure> for Error {
    fn from(Failure { index, reason }: Failure) -> Self {
        match reason {
            Reason::Singular => Self::Singular { index },
            Reason::NotFinite => Self::NotFinite { index },
            Reason::NotPositiveDefinite => Self::NotPositiveDefinite { index },
            Reason::NotConverged => Self::NotConverged { index },
            Reason::NoDerivative => Self::NoDerivative { index },
            Reason::OutOfRange => Self::OutOfRange { index },
            Reason::IllConditioned => Self::IllConditioned { index },
        }
    }
}

shared_enum! {
    /// The outcome for one matrix, as the backends store it.
    #[derive(bytemuck::CheckedBitPattern)]
    pub(crate) enum Code: u8 {
        Ok = 0,
        Singular = 1,
        NotFinite = 2,
        NotPositiveDefinite = 3,
        NotConverged = 4,
        /// An elimination that has not passed the screen. It is examined before any caller sees its code.
        Suspect = 5,
        /// LU factors whose last pivot has grown. Their determinant is right, but a solve from them is not.
        Grown = 6,
        /// LU factors with an earlier pivot that has grown, which spoils the later ones.
        Ruined = 7,
        OutOfRange = 8,
        NoDerivative = 9,
        IllConditioned = 10,
    }
}

impl Code {
    /// Why the matrix failed, if it did.
    pub(crate) fn reason(self) -> Option<Reason> {
        match self {
            Self::Ok => None,
            Self::Singular | Self::Suspect | Self::Grown | Self::Ruined => Some(Reason::Singular),
            Self::NotFinite => Some(Reason::NotFinite),
            Self::NotPositiveDefinite => Some(Reason::NotPositiveDefinite),
            Self::NotConverged => Some(Reason::NotConverged),
            Self::NoDerivative => Some(Reason::NoDerivative),
            Self::OutOfRange => Some(Reason::OutOfRange),
            Self::IllConditioned => Some(Reason::IllConditioned),
        }
    }

    /// The codes that a backend stored. A byte that is no code is an error, and is never taken for one.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<&[Self]> {
        bytemuck::checked::try_cast_slice(bytes).map_err(|_| {
            Error::unavailable(
                "the status of a batch",
                "it holds an unknown code, so its memory was overwritten",
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use compiler::types::SharedEnum;

    #[test]
    fn every_code_is_read_back_and_no_other_byte_is() {
        for byte in 0..=u8::MAX {
            let is_declared = Code::VARIANTS.iter().any(|variant| variant.1 == u32::from(byte));
            assert_eq!(
                Code::from_bytes(&[byte]).ok().map(|codes| codes[0] as u8),
                is_declared.then_some(byte)
            );
        }
    }
}
