//! Inverses and solves in one step.

use super::expect_square;
use super::factor::solution_shape;
use crate::backend::Input;
use crate::status::checked;
use crate::storage::Array;
use crate::types::error::AtCaller;
use crate::{Element, Matrix, Operand, Refused, Result, Status};

impl<T: Element> Matrix<T> {
    /// The inverse of each matrix. An inverse that would have no correct digit is refused, and one with two
    /// correct digits is not, however the rows and columns are scaled.
    ///
    /// It waits for the device.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the matrices are not square. [`Singular`](crate::Error::Singular)
    /// names the first matrix that is refused, unless an earlier one holds NaN or infinity or
    /// overflows, which is [`NotFinite`](crate::Error::NotFinite).
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[0.0, 2.0, 4.0, 1.0])?;
    /// assert_eq!(a.inverse()?.to_vec(Layout::RowMajor)?, [-0.125, 0.25, 0.5, 0.0]);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn inverse(&self) -> Result<Self> {
        checked(self.inverse_each())
    }

    /// [`inverse`](Self::inverse) without waiting. A failed matrix is all NaN; the others are right.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the matrices are not square. A matrix that fails is reported in the
    /// status, and is no error here.
    #[track_caller]
    pub fn inverse_each(&self) -> Result<(Self, Status)> {
        inverse(&self.array).map(typed).at_caller()
    }

    /// [`inverse`](Self::inverse) in the matrix's own memory. An error hands that memory back:
    /// unchanged if the shape was wrong, and otherwise partly overwritten.
    ///
    /// While it works, it may hold a copy of one matrix, or of up to 256 MiB of a batch.
    ///
    /// # Errors
    /// As for [`inverse`](Self::inverse).
    #[track_caller]
    pub fn into_inverse(mut self) -> Result<Self, Refused<Self>> {
        let invert = |a: &mut Array| {
            expect_square(a, "inverse")?;
            Status::of(a, |device, x, codes| device.backend().inverse(x, Input::InPlace, codes))?.check()
        };
        match invert(&mut self.array).at_caller() {
            Ok(()) => Ok(self),
            Err(error) => Err(Refused { error, value: self }),
        }
    }

    /// The `x` with `self · x = b`. It waits for the device, and refuses an `x` without a correct digit as
    /// [`inverse`](Self::inverse) does. A solve from [`lu`](Self::lu) gives a small residual at any
    /// condition.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the matrices are not square or `b` does not fit them, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the operands are on different devices.
    /// [`Singular`](crate::Error::Singular) or [`NotFinite`](crate::Error::NotFinite) names the first matrix
    /// that failed.
    #[track_caller]
    pub fn solve<'a>(&self, b: impl Into<Operand<'a, T>>) -> Result<Self> {
        checked(self.solve_each(b))
    }

    /// [`solve`](Self::solve) without waiting. A failed matrix is all NaN; the others are right.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the matrices are not square or `b` does not fit them, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the operands are on different devices. A matrix
    /// that fails is reported in the status, and is no error here.
    #[track_caller]
    pub fn solve_each<'a>(&self, b: impl Into<Operand<'a, T>>) -> Result<(Self, Status)> {
        b.into().with_matrix(|b| solve(&self.array, &b.array).map(typed))
    }
}

pub(super) fn typed<T: Element>((array, status): (Array, Status)) -> (Matrix<T>, Status) {
    (Matrix::wrap(array), status)
}

fn inverse(a: &Array) -> Result<(Array, Status)> {
    expect_square(a, "inverse")?;
    let mut x = a.sibling(a.shape)?;
    Status::of(&mut x, |device, x, codes| device.backend().inverse(x, Input::Separate(a), codes))
        .map(|status| (x, status))
}

fn solve(a: &Array, b: &Array) -> Result<(Array, Status)> {
    let mut x = a.sibling(solution_shape(a, b)?)?;
    Status::of(&mut x, |device, x, codes| device.backend().solve(x, a, b, codes)).map(|status| (x, status))
}
