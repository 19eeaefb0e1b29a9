//! The norms of a matrix.

/// A matrix norm.
///
/// ```
/// use cusafe::{Device, Layout, Matrix, Norm};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[1.0, -2.0, 3.0, 4.0])?;
/// assert_eq!(a.norm(Norm::Infinity)?.to_vec(Layout::RowMajor)?, [7.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Norm {
    /// The largest sum of magnitudes down a column.
    One,
    /// The largest sum of magnitudes along a row.
    Infinity,
    /// The root of the sum of squared magnitudes; for a vector, its length.
    Frobenius,
    /// The largest magnitude.
    Max,
    /// The largest singular value. It comes from
    /// [`Matrix::singular_values_each`](crate::Matrix::singular_values_each), with that method's cost and
    /// limits, and is NaN for a matrix that fails there.
    Spectral,
    /// The sum of the singular values, which are computed as for `Spectral`.
    Nuclear,
}
