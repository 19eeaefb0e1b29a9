//! The operations that factor or substitute.

use super::{Op, Triangle};

/// An operation that factors or substitutes, and so can fail for some matrices. Its first operand is the
/// matrix or its factors. The right-hand sides, if it has any, are the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Factoring {
    Solve,
    Inverse,
    Determinant,
    /// Gives the sign and the logarithm.
    LogDeterminant,
    /// Gives L and U packed as in LAPACK, and LAPACK's pivots as a column.
    Lu,
    /// Takes both results of `Lu`.
    LuSolve,
    Cholesky,
    CholeskySolve,
    /// The triangle is named before `Op` is applied.
    TriangularSolve(Triangle, Op),
    /// Gives the thin Q, and R.
    Qr,
    /// Gives R without Q.
    R,
    /// Gives the solution of least norm, and the rank. The field holds the bits of the cut-off.
    LeastSquares(u64),
    /// Gives the eigenvectors and the eigenvalues.
    Eigh,
    Eigenvalues,
    /// Gives U, V and the singular values.
    Svd,
    SingularValues,
    /// Gives the complex eigenvectors and eigenvalues of a general matrix.
    Eig,
    GeneralEigenvalues,
    Exponential,
    /// The derivative of `Exponential` at the first operand along the second. Simplification replaces it.
    ExponentialSlope,
    /// The first operand has a column for each diagonal. The field counts those under the main one.
    BandedSolve(usize),
}

/// The algorithm behind a factoring, which decides where it can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Gaussian elimination with the screen, whose slow path reads the operands again.
    ScreenedElimination,
    /// Gaussian elimination whose factors are kept, and substitution with them.
    Lu,
    Cholesky,
    /// Substitution with a triangle or a Cholesky factor.
    Substitution,
    Householder,
    /// An iteration to eigenvalues or singular values.
    Jacobi,
    /// The QR algorithm for a general matrix.
    Schur,
    /// Scaling and squaring.
    Squaring,
    /// Gaussian elimination within a band. Only the CPU has it in a kernel.
    Banded,
}

impl Factoring {
    pub fn method(self) -> Method {
        match self {
            Self::Solve | Self::Inverse | Self::Determinant | Self::LogDeterminant => {
                Method::ScreenedElimination
            }
            Self::Lu | Self::LuSolve => Method::Lu,
            Self::Cholesky => Method::Cholesky,
            Self::CholeskySolve | Self::TriangularSolve(..) => Method::Substitution,
            Self::Qr | Self::R | Self::LeastSquares(_) => Method::Householder,
            Self::Eigh | Self::Eigenvalues | Self::Svd | Self::SingularValues => Method::Jacobi,
            Self::Eig | Self::GeneralEigenvalues => Method::Schur,
            Self::Exponential | Self::ExponentialSlope => Method::Squaring,
            Self::BandedSolve(_) => Method::Banded,
        }
    }

    /// The factoring that gives only this one's last result, if that is less work.
    pub(crate) fn for_last_result(self) -> Option<Self> {
        let cheaper = [
            (Self::Qr, Self::R),
            (Self::Eigh, Self::Eigenvalues),
            (Self::Svd, Self::SingularValues),
            (Self::Eig, Self::GeneralEigenvalues),
        ];
        cheaper.into_iter().find(|pair| pair.0 == self).map(|pair| pair.1)
    }
}
