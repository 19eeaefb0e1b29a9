//! Eigenvalues and eigenvectors of Hermitian matrices.

use super::expect_square;
use crate::backend::{Spectral, Spectrum};
use crate::expr::as_operation;
use crate::status::checked;
use crate::storage::Array;
use crate::types::error::AtCaller;
use crate::{Element, Expr, Matrix, Operand, Result, Status};
use std::fmt;

/// A = V · diag(values) · Vᴴ for each Hermitian matrix of a batch.
///
/// In each vector, the first entry whose magnitude is at least 0.9 of the largest is real and positive. So an
/// eigenvalue that is apart from the others has the same vector on every device, up to rounding.
///
/// From [`generalised_eigh`](Matrix::generalised_eigh), it is A · V = B · V · diag(values) with Vᴴ · B · V =
/// I instead.
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[2.0f64, 1.0, 1.0, 2.0])?;
/// let e = a.eigh()?;
/// assert!((e.values().get(0, 1, 0)? - 3.0).abs() < 1e-14);
/// assert!((e.vectors().get(0, 0, 1)? - 0.5f64.sqrt()).abs() < 1e-14);
/// # Ok::<(), cusafe::Error>(())
/// ```
pub struct Eigh<T: Element> {
    values: Matrix<T::Real>,
    vectors: Matrix<T>,
    /// Whether it solves A · x = λ · B · x, in which case the vectors are not orthonormal.
    pub(crate) is_generalised: bool,
}

impl<T: Element> Eigh<T> {
    /// The eigenvalues in ascending order, as one column for each matrix.
    pub fn values(&self) -> &Matrix<T::Real> {
        &self.values
    }

    /// The eigenvectors, in columns.
    pub fn vectors(&self) -> &Matrix<T> {
        &self.vectors
    }

    /// Takes ownership of `(values, vectors)`.
    pub fn into_parts(self) -> (Matrix<T::Real>, Matrix<T>) {
        (self.values, self.vectors)
    }
}

impl<T: Element> fmt::Debug for Eigh<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Eigh({} on {})", self.vectors.array.shape, self.vectors.array.device())
    }
}

/// These read only the lower triangle of a Hermitian matrix, and only the real part of its diagonal.
impl<T: Element> Matrix<T> {
    /// The eigenvalues and orthonormal eigenvectors. It waits for the device.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) unless the matrices are square, and
    /// [`Unsupported`](crate::Error::Unsupported) beyond cuSOLVER's limit, which is at most order 32,767.
    /// Otherwise the error names the first matrix that failed: [`NotFinite`](crate::Error::NotFinite) for
    /// NaN, infinity or an eigenvalue that overflows, and [`NotConverged`](crate::Error::NotConverged) if no
    /// method converged.
    #[track_caller]
    pub fn eigh(&self) -> Result<Eigh<T>> {
        checked(self.eigh_each())
    }

    /// [`eigh`](Self::eigh) without waiting, unless the work goes to cuSOLVER. All results from a failed
    /// matrix are NaN; the others are right.
    ///
    /// # Errors
    /// As for [`eigh`](Self::eigh), except that a matrix that fails is reported in the status.
    #[track_caller]
    pub fn eigh_each(&self) -> Result<(Eigh<T>, Status)> {
        expect_square(&self.array, "eigh").at_caller()?;
        let mut vectors = self.array.sibling(self.array.shape).at_caller()?;
        let (values, status) =
            decompose(&self.array, Spectral::Eigen, [None, Some(&mut vectors)]).at_caller()?;
        Ok((
            Eigh { values: Matrix::wrap(values), vectors: Matrix::wrap(vectors), is_generalised: false },
            status,
        ))
    }

    /// The eigenvalues alone, which costs less. They may differ from those of [`eigh`](Self::eigh) by
    /// rounding. It waits for the device.
    ///
    /// # Errors
    /// As for [`eigh`](Self::eigh).
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[4.0f64, 0.0, 0.0, -2.0])?;
    /// assert!((a.eigvalsh()?.get(0, 0, 0)? + 2.0).abs() < 1e-14);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn eigvalsh(&self) -> Result<Matrix<T::Real>> {
        checked(self.eigvalsh_each())
    }

    /// [`eigvalsh`](Self::eigvalsh), with a status as from [`eigh_each`](Self::eigh_each).
    ///
    /// # Errors
    /// As for [`eigh_each`](Self::eigh_each).
    #[track_caller]
    pub fn eigvalsh_each(&self) -> Result<(Matrix<T::Real>, Status)> {
        expect_square(&self.array, "eigvalsh").at_caller()?;
        let (values, status) = decompose(&self.array, Spectral::Eigen, [None, None]).at_caller()?;
        Ok((Matrix::wrap(values), status))
    }

    /// The solutions of A · x = λ · B · x for a positive definite `b`. It waits for the device.
    ///
    /// With B = L · Lᴴ, the vectors Lᴴ · x are orthonormal and follow the rule of [`Eigh`]. The errors grow
    /// with the condition number of B.
    ///
    /// # Errors
    /// As for [`eigh`](Self::eigh). Also [`Shape`](crate::Error::Shape) if `b` does not fit the matrices,
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if it is on another device, and
    /// [`NotPositiveDefinite`](crate::Error::NotPositiveDefinite), also for a `b` that is so nearly singular
    /// that an eigenvalue could lose all its digits.
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let stiffness = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[8.0f64, 0.0, 0.0, 3.0])?;
    /// let mass = Matrix::from_slice(stiffness.device(), (2, 2), Layout::RowMajor, &[4.0, 0.0, 0.0, 1.0])?;
    /// assert!((stiffness.generalised_eigh(&mass)?.values().get(0, 0, 0)? - 2.0).abs() < 1e-14);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn generalised_eigh<'a>(&self, b: impl Into<Operand<'a, T>>) -> Result<Eigh<T>> {
        checked(self.generalised_eigh_each(b))
    }

    /// [`generalised_eigh`](Self::generalised_eigh), with a status as from [`eigh_each`](Self::eigh_each).
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) or [`DeviceMismatch`](crate::Error::DeviceMismatch) if the operands do
    /// not fit each other. A matrix that fails is reported in the status.
    #[track_caller]
    pub fn generalised_eigh_each<'a>(&self, b: impl Into<Operand<'a, T>>) -> Result<(Eigh<T>, Status)> {
        let ((values, vectors), status) = as_operation((self, b.into()), |(a, b)| {
            let e = a.generalised_eigh(b);
            (e.values(), e.vectors())
        })?;
        Ok((Eigh { values, vectors, is_generalised: true }, status))
    }

    /// V · diag(`function`(values)) · Vᴴ: the square root of a matrix, say, or its logarithm or exponential.
    /// It waits for the device.
    ///
    /// `function` gets the eigenvalues as one ascending column for each matrix. A zero eigenvalue may come
    /// out slightly negative, so the root of a semi-definite matrix is `|w| w.max(0.0).sqrt()`.
    ///
    /// # Errors
    /// As for [`eigh`](Self::eigh), and the first error in the expression that `function` builds.
    /// [`NotFinite`](crate::Error::NotFinite) also names a matrix with an eigenvalue outside the function's
    /// domain.
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[5.0f64, 4.0, 4.0, 5.0])?;
    /// let root = a.map_eigenvalues(|w| w.sqrt())?;
    /// assert!((root.get(0, 0, 0)? - 2.0).abs() < 1e-14);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn map_eigenvalues(&self, function: impl FnOnce(Expr<T::Real>) -> Expr<T::Real>) -> Result<Self> {
        checked(self.map_eigenvalues_each(function))
    }

    /// [`map_eigenvalues`](Self::map_eigenvalues), with a status as from [`eigh_each`](Self::eigh_each).
    ///
    /// # Errors
    /// As for [`eigh_each`](Self::eigh_each), and the first error in the expression that `function` builds.
    #[track_caller]
    pub fn map_eigenvalues_each(
        &self,
        function: impl FnOnce(Expr<T::Real>) -> Expr<T::Real>,
    ) -> Result<(Self, Status)> {
        let (mut result, status) = as_operation(self, |a| a.map_eigenvalues(function))?;
        status.and_finite(&mut result.array).map(|status| (result, status)).at_caller()
    }
}

/// Gives the values, and writes the tall and the square factor where those are wanted.
pub(super) fn decompose(
    a: &Array,
    spectral: Spectral,
    [tall, square]: [Option<&mut Array>; 2],
) -> Result<(Array, Status)> {
    let shape = (a.shape.batch, a.shape.rows.min(a.shape.cols), 1).into();
    let mut values = Array::scratch(a.place(), a.dtype.real(), shape)?;
    let status = Status::of(&mut values, |device, values, codes| {
        device.backend().decompose(spectral, Spectrum { values, tall, square }, a, codes)
    })?;
    Ok((values, status))
}
