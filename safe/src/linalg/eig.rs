//! Eigenvalues and eigenvectors of general matrices.

use super::expect_square;
use crate::status::checked;
use crate::storage::Array;
use crate::types::error::AtCaller;
use crate::{Element, Matrix, Result, Shape, Status};
use std::fmt;

/// A · V = V · diag(values) for each square matrix of a batch. Both are complex, also for a real matrix.
///
/// The values ascend by their real parts, and then by the magnitudes of their imaginary parts. Of two
/// conjugates, the one with the negative imaginary part comes first. A real matrix's complex values and their
/// vectors are exact conjugates, side by side, and its other values and vectors are exactly real.
///
/// Each vector has length 1, and its first entry whose magnitude is at least 0.9 of the largest is real and
/// positive. The vectors of a defective matrix are nearly parallel.
///
/// ```
/// use cusafe::{Complex64, Device, Layout, Matrix};
///
/// let quarter_turn = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[0.0f64, -1.0, 1.0, 0.0])?;
/// let e = quarter_turn.eig()?;
/// assert!((e.values().get(0, 1, 0)? - Complex64::I).norm() < 1e-14);
/// assert!((e.vectors().get(0, 0, 1)?.re - 0.5f64.sqrt()).abs() < 1e-14);
/// # Ok::<(), cusafe::Error>(())
/// ```
pub struct Eig<T: Element> {
    values: Matrix<T::Complex>,
    vectors: Matrix<T::Complex>,
}

impl<T: Element> Eig<T> {
    /// The eigenvalues, as one column for each matrix.
    pub fn values(&self) -> &Matrix<T::Complex> {
        &self.values
    }

    /// The right eigenvectors, in columns.
    pub fn vectors(&self) -> &Matrix<T::Complex> {
        &self.vectors
    }

    /// Takes ownership of `(values, vectors)`.
    pub fn into_parts(self) -> (Matrix<T::Complex>, Matrix<T::Complex>) {
        (self.values, self.vectors)
    }
}

impl<T: Element> fmt::Debug for Eig<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Eig({} on {})", self.vectors.array.shape, self.vectors.array.device())
    }
}

impl<T: Element> Matrix<T> {
    /// The eigenvalues and right eigenvectors of any square matrices. For Hermitian ones,
    /// [`eigh`](Self::eigh) is faster. It waits for the device.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) unless the matrices are square. Otherwise the error names the first
    /// matrix that failed: [`NotFinite`](crate::Error::NotFinite) for NaN, infinity or an eigenvalue that
    /// overflows, and [`NotConverged`](crate::Error::NotConverged) if no method converged. A large matrix on
    /// a GPU may need the CPU, and is then [`Unsupported`](crate::Error::Unsupported) without the feature
    /// `cpu`.
    #[track_caller]
    pub fn eig(&self) -> Result<Eig<T>> {
        checked(self.eig_each())
    }

    /// [`eig`](Self::eig) with a status. All results from a failed matrix are NaN; the others are right. It
    /// does not wait for matrices up to order 64, unless they take the vendor's route.
    ///
    /// # Errors
    /// As for [`eig`](Self::eig), except that a matrix that fails is reported in the status.
    #[track_caller]
    pub fn eig_each(&self) -> Result<(Eig<T>, Status)> {
        expect_square(&self.array, "eig").at_caller()?;
        let mut vectors = complex_scratch(&self.array, self.array.shape).at_caller()?;
        let (values, status) = decompose(&self.array, Some(&mut vectors)).at_caller()?;
        Ok((Eig { values: Matrix::wrap(values), vectors: Matrix::wrap(vectors) }, status))
    }

    /// The eigenvalues alone, in the order of [`Eig`], which costs less. They may differ from those of
    /// [`eig`](Self::eig) by rounding. It waits for the device.
    ///
    /// # Errors
    /// As for [`eig`](Self::eig).
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// // The roots of x² − 5x + 6 are the eigenvalues of its companion matrix.
    /// let companion = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[5.0f64, -6.0, 1.0, 0.0])?;
    /// assert!((companion.eigvals()?.get(0, 1, 0)? - 3.0).norm() < 1e-14);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn eigvals(&self) -> Result<Matrix<T::Complex>> {
        checked(self.eigvals_each())
    }

    /// [`eigvals`](Self::eigvals), with a status as from [`eig_each`](Self::eig_each).
    ///
    /// # Errors
    /// As for [`eig_each`](Self::eig_each).
    #[track_caller]
    pub fn eigvals_each(&self) -> Result<(Matrix<T::Complex>, Status)> {
        expect_square(&self.array, "eigvals").at_caller()?;
        let (values, status) = decompose(&self.array, None).at_caller()?;
        Ok((Matrix::wrap(values), status))
    }
}

fn complex_scratch(a: &Array, shape: Shape) -> Result<Array> {
    Array::scratch(a.place(), a.dtype.as_complex(), shape)
}

fn decompose(a: &Array, vectors: Option<&mut Array>) -> Result<(Array, Status)> {
    let mut values = complex_scratch(a, Shape { cols: 1, ..a.shape })?;
    let status =
        Status::of(&mut values, |device, values, codes| device.backend().eig(values, vectors, a, codes))?;
    Ok((values, status))
}
