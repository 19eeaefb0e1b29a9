//! The matrix exponential.

use super::expect_square;
use crate::status::checked;
use crate::types::error::AtCaller;
use crate::{Element, Matrix, Result, Status};

impl<T: Element> Matrix<T> {
    /// The matrix exponential I + A + A²/2 + …, by scaling and squaring. It waits for the device.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) unless the matrices are square. [`NotFinite`](crate::Error::NotFinite)
    /// names the first matrix that holds NaN or infinity, or whose exponential overflows.
    /// [`IllConditioned`](crate::Error::IllConditioned) names one whose exponential may have no correct
    /// digit.
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let turning = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[0.0f64, -0.5, 0.5, 0.0])?;
    /// assert!((turning.expm()?.get(0, 1, 0)? - 0.5f64.sin()).abs() < 1e-15);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn expm(&self) -> Result<Self> {
        checked(self.expm_each())
    }

    /// [`expm`](Self::expm) with a status. A failed matrix gets NaN; the others are right. It does not wait
    /// for matrices up to order 64 that fit a GPU's shared memory, unless they take the vendor's route.
    ///
    /// # Errors
    /// As for [`expm`](Self::expm), except that a matrix that fails is reported in the status.
    #[track_caller]
    pub fn expm_each(&self) -> Result<(Self, Status)> {
        let a = &self.array;
        expect_square(a, "expm").at_caller()?;
        let mut out = a.sibling(a.shape).at_caller()?;
        let status = Status::of(&mut out, |device, out, codes| device.backend().exponential(out, a, codes))
            .at_caller()?;
        Ok((Self::wrap(out), status))
    }
}
