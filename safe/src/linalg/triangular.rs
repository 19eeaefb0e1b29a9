//! Solves with one triangle of a matrix.

use super::factor::substitute;
use super::solve::typed;
use crate::backend::{Factor, Form, RightHandSides};
use crate::status::checked;
use crate::types::Op;
use crate::{Element, Matrix, Operand, Result, Status, Triangle};

/// One triangle of each of a batch of square matrices. The other entries are never read.
///
/// An [`Expr`](crate::Expr) has the same methods, with the same meaning.
///
/// ```
/// use cusafe::{Device, Layout, Matrix, Triangle};
///
/// let l = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[2.0, f64::NAN, 1.0, 1.0])?;
/// let b = Matrix::from_slice(l.device(), (2, 1), Layout::RowMajor, &[4.0, 2.0])?;
/// let x = l.triangular(Triangle::Lower).t().solve(&b)?;
/// assert_eq!(x.to_vec(Layout::RowMajor)?, [1.0, 2.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Triangular<'a, T> {
    matrix: &'a Matrix<T>,
    /// The triangle of the stored matrix, before any transposition.
    triangle: Triangle,
    is_transposed: bool,
    is_conjugated: bool,
}

impl<T: Element> Matrix<T> {
    /// This `triangle` of each matrix, to solve with. It copies nothing.
    pub fn triangular(&self, triangle: Triangle) -> Triangular<'_, T> {
        Triangular { matrix: self, triangle, is_transposed: false, is_conjugated: false }
    }

    /// Short for [`triangular`](Self::triangular) and its [`solve`](Triangular::solve).
    ///
    /// # Errors
    /// As for that method.
    #[track_caller]
    pub fn solve_triangular<'a>(&self, triangle: Triangle, b: impl Into<Operand<'a, T>>) -> Result<Self> {
        self.triangular(triangle).solve(b)
    }

    /// [`solve_triangular`](Self::solve_triangular) without waiting.
    ///
    /// # Errors
    /// As for [`Triangular::solve_each`].
    #[track_caller]
    pub fn solve_triangular_each<'a>(
        &self,
        triangle: Triangle,
        b: impl Into<Operand<'a, T>>,
    ) -> Result<(Self, Status)> {
        self.triangular(triangle).solve_each(b)
    }
}

impl<'a, T: Element> Operand<'a, T> {
    /// As [`Matrix::triangular`]. The triangle is that of this value, so the upper one of `l.t()` is stored
    /// as the lower one of `l`.
    pub fn triangular(self, triangle: Triangle) -> Triangular<'a, T> {
        match self.untyped().op {
            Op::Plain => self.stored().triangular(triangle),
            Op::Transposed => self.stored().triangular(triangle.transposed()).t(),
            Op::Adjoint => self.stored().triangular(triangle.transposed()).adjoint(),
        }
    }
}

impl<T: Element> Triangular<'_, T> {
    /// The transpose of the triangle.
    #[must_use]
    pub fn t(self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self }
    }

    /// The conjugate transpose of the triangle.
    #[must_use]
    pub fn adjoint(self) -> Self {
        Self { is_conjugated: !self.is_conjugated && T::DTYPE.is_complex(), ..self.t() }
    }

    /// The `x` with `self · x = b`, by substitution, which leaves a small residual at any condition. It waits
    /// for the device.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the matrices are not square or `b` does not fit them, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the operands are on different devices.
    /// [`Singular`](crate::Error::Singular), for a zero on the diagonal, or
    /// [`NotFinite`](crate::Error::NotFinite) names the first matrix that failed.
    #[track_caller]
    pub fn solve<'b>(self, b: impl Into<Operand<'b, T>>) -> Result<Matrix<T>> {
        checked(self.solve_each(b))
    }

    /// [`solve`](Self::solve) without waiting. A failed matrix is all NaN; the others are right.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the matrices are not square or `b` does not fit them, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the operands are on different devices. A matrix
    /// that fails is reported in the status, and is no error here.
    #[track_caller]
    pub fn solve_each<'b>(self, b: impl Into<Operand<'b, T>>) -> Result<(Matrix<T>, Status)> {
        let op = match (self.is_transposed, self.is_conjugated) {
            (false, false) => Op::Plain,
            (true, false) => Op::Transposed,
            (true, true) => Op::Adjoint,
            // No substitution conjugates without transposing, so this takes a copy.
            (false, true) => {
                let transposed = self.matrix.t().to_matrix()?;
                return transposed.triangular(self.triangle.transposed()).adjoint().solve_each(b);
            }
        };
        let factor =
            Factor { array: &self.matrix.array, form: Form::Triangular(self.triangle, op), codes: None };
        b.into().with_matrix(|b| substitute(factor, RightHandSides::Columns(&b.array)).map(typed))
    }
}
