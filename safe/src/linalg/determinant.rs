//! Determinants of matrices, and of their factors.

use super::{combine, expect_square, scaled_array};
use crate::backend::{Determinand, Notation};
use crate::status::checked;
use crate::storage::Array;
use crate::types::error::AtCaller;
use crate::{Element, Matrix, Result, Status};

impl<T: Element> Matrix<T> {
    /// The determinant of each matrix, as a batch of 1×1 matrices. It waits for the device.
    ///
    /// A matrix with an exactly zero pivot gives 0. A determinant beyond the type's range rounds to
    /// zero or infinity; [`log_determinant`](Self::log_determinant) has no such limit.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the matrices are not square, and
    /// [`NotFinite`](crate::Error::NotFinite) for the first one that holds NaN or infinity.
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let values = [1.0, 2.0, 2.0, 4.0, 0.0, 2.0, 4.0, 1.0];
    /// let a = Matrix::from_slice(&Device::best()?, (2, 2, 2), Layout::RowMajor, &values)?;
    /// assert_eq!(a.determinant()?.to_vec(Layout::RowMajor)?, [0.0, -8.0]);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn determinant(&self) -> Result<Self> {
        checked(self.determinant_each())
    }

    /// [`determinant`](Self::determinant) without waiting. A matrix that is not finite gives NaN.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the matrices are not square.
    #[track_caller]
    pub fn determinant_each(&self) -> Result<(Self, Status)> {
        expect_square(&self.array, "determinant").at_caller()?;
        let (value, status) = determinant(Determinand::Matrices(&self.array)).at_caller()?;
        Ok((Self::wrap(value), status))
    }

    /// `(sign, log)` with determinant = sign · exp(log), each a batch of 1×1 matrices. It waits for
    /// the device. A matrix with an exactly zero pivot has a sign of 0 and a logarithm of −∞.
    ///
    /// # Errors
    /// As for [`determinant`](Self::determinant).
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let a = Matrix::<f64>::identity(&Device::best()?, (3, 3))?.scaled(-1e200)?;
    /// let (sign, log) = a.log_determinant()?;
    /// assert_eq!(sign.to_vec(Layout::RowMajor)?, [-1.0]);
    /// assert!((log.to_vec(Layout::RowMajor)?[0] - 600.0 * 10f64.ln()).abs() < 1e-9);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn log_determinant(&self) -> Result<(Self, Matrix<T::Real>)> {
        checked(self.log_determinant_each())
    }

    /// [`log_determinant`](Self::log_determinant) without waiting. A matrix that is not finite gives NaN.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the matrices are not square.
    #[track_caller]
    #[expect(clippy::type_complexity, reason = "every `_each` form adds a status to the plain form's result")]
    pub fn log_determinant_each(&self) -> Result<((Self, Matrix<T::Real>), Status)> {
        expect_square(&self.array, "log_determinant").at_caller()?;
        let (sign, log, status) = log_determinant(Determinand::Matrices(&self.array)).at_caller()?;
        Ok(((Self::wrap(sign), Matrix::wrap(log)), status))
    }
}

pub(super) fn determinant(of: Determinand<'_>) -> Result<(Array, Status)> {
    determinant_in(Notation::Plain, of)
}

/// The determinants' signs, and the logarithms of their magnitudes.
pub(super) fn log_determinant(of: Determinand<'_>) -> Result<(Array, Array, Status)> {
    let array = of.array();
    let mut logarithms = Array::zeros(array.place(), array.dtype.real(), (array.shape.batch, 1, 1).into())?;
    let (signs, status) = determinant_in(Notation::Logarithmic(&mut logarithms), of)?;
    Ok((signs, logarithms, status))
}

fn determinant_in(notation: Notation<&mut Array>, of: Determinand<'_>) -> Result<(Array, Status)> {
    let array = of.array();
    let mut value = array.sibling((array.shape.batch, 1, 1).into())?;
    let status = if array.is_empty() {
        combine(
            &mut value,
            scaled_array(1.0, &Array::scalar(array.device(), array.dtype, 1.0.into())?),
            None,
        )?;
        Status::new(array.device(), array.shape.batch, Vec::new())
    } else {
        Status::of(&mut value, |device, value, codes| {
            device.backend().determinant(value, notation, of, codes)
        })?
    };
    Ok((value, status))
}
