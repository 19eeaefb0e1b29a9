//! The singular value decomposition, and what is built on it.

use super::eigen::decompose;
use crate::backend::{Spectral, tall_and_square};
use crate::expr::as_operation;
use crate::status::checked;
use crate::types::cutoff::default_cutoff;
use crate::types::error::AtCaller;
use crate::{Buffer, Element, Matrix, Result, Shape, Status};
use std::fmt;

/// A = U · diag(values) · Vᴴ for each m×n matrix of a batch. Below, k is the lesser of m and n.
///
/// The columns of U and of V are orthonormal at any rank. In each column of V, or of U if A is wide, the
/// first entry whose magnitude is at least 0.9 of the largest is real and positive. So a singular value that
/// is apart from the others and from zero has the same vectors on every device, up to rounding.
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 1), Layout::ColMajor, &[-3.0f64, 4.0])?;
/// let f = a.svd()?;
/// assert!((f.values().get(0, 0, 0)? - 5.0).abs() < 1e-14);
/// assert!((f.u().get(0, 0, 0)? + 0.6).abs() < 1e-14);
/// # Ok::<(), cusafe::Error>(())
/// ```
pub struct Svd<T: Element> {
    u: Matrix<T>,
    values: Matrix<T::Real>,
    v: Matrix<T>,
}

impl<T: Element> Svd<T> {
    /// The left singular vectors, in the columns of an m×k matrix, or an m×m one from
    /// [`full_svd`](Matrix::full_svd).
    pub fn u(&self) -> &Matrix<T> {
        &self.u
    }

    /// The singular values in descending order, as one column for each matrix.
    pub fn values(&self) -> &Matrix<T::Real> {
        &self.values
    }

    /// The right singular vectors, in the columns of an n×k matrix, or an n×n one from
    /// [`full_svd`](Matrix::full_svd). This is V, and not its adjoint.
    pub fn v(&self) -> &Matrix<T> {
        &self.v
    }

    /// Takes ownership of `(u, values, v)`.
    pub fn into_parts(self) -> (Matrix<T>, Matrix<T::Real>, Matrix<T>) {
        (self.u, self.values, self.v)
    }
}

impl<T: Element> fmt::Debug for Svd<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Svd({} on {})", Shape { cols: self.v.rows(), ..self.u.array.shape }, self.u.array.device())
    }
}

impl<T: Element> Matrix<T> {
    /// The thin SVD of matrices of any shape and rank. It waits for the device.
    ///
    /// # Errors
    /// [`Unsupported`](crate::Error::Unsupported) beyond cuSOLVER's limit, which is at most order 32,767.
    /// Otherwise the error names the first matrix that failed: [`NotFinite`](crate::Error::NotFinite) for
    /// NaN, infinity or a singular value that overflows, and [`NotConverged`](crate::Error::NotConverged) if
    /// no method converged.
    #[track_caller]
    pub fn svd(&self) -> Result<Svd<T>> {
        checked(self.svd_each())
    }

    /// [`svd`](Self::svd) with a status. All results from a failed matrix are NaN; the others are right. It
    /// does not wait for matrices up to order 48, unless they take the vendor's route.
    ///
    /// # Errors
    /// As for [`svd`](Self::svd), except that a matrix that fails is reported in the status.
    #[track_caller]
    pub fn svd_each(&self) -> Result<(Svd<T>, Status)> {
        let Shape { batch, rows, cols } = self.array.shape;
        let [u, v] = [rows, cols].map(|height| self.array.sibling((batch, height, rows.min(cols)).into()));
        let (mut u, mut v) = (u.at_caller()?, v.at_caller()?);
        let factors = tall_and_square(&mut u, &mut v);
        let (values, status) = decompose(&self.array, Spectral::Singular, factors).at_caller()?;
        Ok((Svd { u: Matrix::wrap(u), values: Matrix::wrap(values), v: Matrix::wrap(v) }, status))
    }

    /// The SVD whose U and V are square. Their first k columns are those of [`svd`](Self::svd). The others of
    /// V lie in the null space of a wide matrix, and those of U in that of a tall one's adjoint. It waits for
    /// the device.
    ///
    /// # Errors
    /// As for [`svd`](Self::svd).
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let plane = Matrix::from_slice(&Device::best()?, (2, 3), Layout::RowMajor, &[1.0f64, 2.0, 0.0, 3.0, 1.0, 0.0])?;
    /// let normal = plane.full_svd()?.v().block(.., 2..)?;
    /// assert!((normal.get(0, 2, 0)?.abs() - 1.0).abs() < 1e-14);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn full_svd(&self) -> Result<Svd<T>> {
        checked(self.full_svd_each())
    }

    /// [`full_svd`](Self::full_svd), with a status as from [`svd_each`](Self::svd_each).
    ///
    /// # Errors
    /// As for [`svd_each`](Self::svd_each).
    #[track_caller]
    pub fn full_svd_each(&self) -> Result<(Svd<T>, Status)> {
        let ((u, values, v), status) = as_operation(self, |a| {
            let f = a.full_svd();
            (f.u(), f.values(), f.v())
        })?;
        Ok((Svd { u, values, v }, status))
    }

    /// The singular values alone, which costs less. They may differ from those of [`svd`](Self::svd) by
    /// rounding. It waits for the device.
    ///
    /// # Errors
    /// As for [`svd`](Self::svd).
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[2.0f64, 0.0, 0.0, -4.0])?;
    /// assert!((a.singular_values()?.get(0, 0, 0)? - 4.0).abs() < 1e-14);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn singular_values(&self) -> Result<Matrix<T::Real>> {
        checked(self.singular_values_each())
    }

    /// [`singular_values`](Self::singular_values), with a status as from [`svd_each`](Self::svd_each).
    ///
    /// # Errors
    /// As for [`svd_each`](Self::svd_each).
    #[track_caller]
    pub fn singular_values_each(&self) -> Result<(Matrix<T::Real>, Status)> {
        let (values, status) = decompose(&self.array, Spectral::Singular, [None, None]).at_caller()?;
        Ok((Matrix::wrap(values), status))
    }

    /// The Moore-Penrose inverse, in which the singular values that [`rank`](Self::rank) does not count are
    /// zero. It waits for the device.
    ///
    /// # Errors
    /// As for [`svd`](Self::svd). [`NotFinite`](crate::Error::NotFinite) also names a matrix whose inverse
    /// overflows.
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let ones = Matrix::full(&Device::best()?, (2, 2), 1.0f64)?;
    /// assert!(ones.pseudo_inverse()?.to_vec(Layout::RowMajor)?.iter().all(|x| (x - 0.25).abs() < 1e-14));
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn pseudo_inverse(&self) -> Result<Self> {
        checked(self.pseudo_inverse_each())
    }

    /// [`pseudo_inverse`](Self::pseudo_inverse), with a status as from [`svd_each`](Self::svd_each).
    ///
    /// # Errors
    /// As for [`svd_each`](Self::svd_each).
    #[track_caller]
    pub fn pseudo_inverse_each(&self) -> Result<(Self, Status)> {
        self.pseudo_inverse_with_cutoff_each(default_cutoff(T::DTYPE, self.array.shape))
    }

    /// [`pseudo_inverse`](Self::pseudo_inverse) with a cut-off as for
    /// [`rank_with_cutoff`](Self::rank_with_cutoff).
    ///
    /// # Errors
    /// As for those two.
    #[track_caller]
    pub fn pseudo_inverse_with_cutoff(&self, cutoff: f64) -> Result<Self> {
        checked(self.pseudo_inverse_with_cutoff_each(cutoff))
    }

    /// [`pseudo_inverse_with_cutoff`](Self::pseudo_inverse_with_cutoff), with a status as from
    /// [`svd_each`](Self::svd_each).
    ///
    /// # Errors
    /// As for [`rank_with_cutoff_each`](Self::rank_with_cutoff_each).
    #[track_caller]
    pub fn pseudo_inverse_with_cutoff_each(&self, cutoff: f64) -> Result<(Self, Status)> {
        // When the expression is not fused, `and_finite` takes fewer launches than a check inside the
        // expression.
        let (mut inverse, status) = as_operation(self, |a| a.unchecked_pseudo_inverse(cutoff))?;
        status.and_finite(&mut inverse.array).map(|status| (inverse, status)).at_caller()
    }

    /// The number of each matrix's singular values that are above a cut-off times its largest. It waits for
    /// the device.
    ///
    /// The cut-off is that of [`least_squares`](Self::least_squares). Unlike there, the columns are not
    /// scaled first, so their units matter.
    ///
    /// # Errors
    /// As for [`svd`](Self::svd).
    ///
    /// ```
    /// use cusafe::{Device, Matrix};
    ///
    /// assert_eq!(Matrix::full(&Device::best()?, (3, 3), 1.0f32)?.rank()?, [1]);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn rank(&self) -> Result<Vec<usize>> {
        self.rank_with_cutoff(default_cutoff(T::DTYPE, self.array.shape))
    }

    /// [`rank`](Self::rank) on the device, with a status as from [`svd_each`](Self::svd_each). A failed
    /// matrix has 0.
    ///
    /// # Errors
    /// As for [`svd_each`](Self::svd_each).
    #[track_caller]
    pub fn rank_each(&self) -> Result<(Buffer<u32>, Status)> {
        self.rank_with_cutoff_each(default_cutoff(T::DTYPE, self.array.shape))
    }

    /// [`rank`](Self::rank) with a cut-off of the caller's, such as the relative error of the data. A cut-off
    /// below the square of the element's `EPSILON` is raised to that square.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) unless the cut-off is at least 0 and below 1, and
    /// otherwise as for [`svd`](Self::svd).
    #[track_caller]
    pub fn rank_with_cutoff(&self, cutoff: f64) -> Result<Vec<usize>> {
        let ranks = checked(self.rank_with_cutoff_each(cutoff))?.to_vec()?;
        Ok(ranks.into_iter().map(|rank| rank as usize).collect())
    }

    /// [`rank_each`](Self::rank_each) with a cut-off as for [`rank_with_cutoff`](Self::rank_with_cutoff).
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) unless the cut-off is at least 0 and below 1. A
    /// matrix that fails is reported in the status.
    #[track_caller]
    pub fn rank_with_cutoff_each(&self, cutoff: f64) -> Result<(Buffer<u32>, Status)> {
        as_operation(self, |a| a.rank_with_cutoff(cutoff))
            .map(|(ranks, status)| (ranks.into_buffer(), status))
    }

    /// U · Vᴴ, which is the nearest matrix with orthonormal columns, or with orthonormal rows if this one is
    /// wide. Below full rank it is one of several. It waits for the device.
    ///
    /// # Errors
    /// As for [`svd`](Self::svd).
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[3.0f64, 0.0, 0.0, -2.0])?;
    /// assert!((a.nearest_orthogonal()?.get(0, 1, 1)? + 1.0).abs() < 1e-14);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn nearest_orthogonal(&self) -> Result<Self> {
        checked(self.nearest_orthogonal_each())
    }

    /// [`nearest_orthogonal`](Self::nearest_orthogonal), with a status as from [`svd_each`](Self::svd_each).
    ///
    /// # Errors
    /// As for [`svd_each`](Self::svd_each).
    #[track_caller]
    pub fn nearest_orthogonal_each(&self) -> Result<(Self, Status)> {
        as_operation(self, |a| a.nearest_orthogonal())
    }
}

impl<T: Element<Real = T>> Matrix<T> {
    /// The nearest orthogonal matrix whose determinant is 1, as in Kabsch's method. It waits for the device.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) unless the matrices are square, and otherwise as for
    /// [`svd`](Self::svd).
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[3.0f64, 0.0, 0.0, -2.0])?;
    /// assert!((a.nearest_rotation()?.get(0, 1, 1)? - 1.0).abs() < 1e-14);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn nearest_rotation(&self) -> Result<Self> {
        checked(self.nearest_rotation_each())
    }

    /// [`nearest_rotation`](Self::nearest_rotation), with a status as from [`svd_each`](Self::svd_each).
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) unless the matrices are square. A matrix that fails is reported in the
    /// status.
    #[track_caller]
    pub fn nearest_rotation_each(&self) -> Result<(Self, Status)> {
        as_operation(self, |a| a.nearest_rotation())
    }
}
