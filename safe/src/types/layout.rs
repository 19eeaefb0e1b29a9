//! The order of a matrix's elements on the host.

use super::Shape;

/// The order of one matrix's elements in a slice. The matrices of a batch follow one another.
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[1.0, -2.0, 3.0, 4.0])?;
/// assert_eq!(a.to_vec(Layout::ColMajor)?, [1.0, 3.0, -2.0, 4.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Row after row, as in C and NumPy.
    RowMajor,
    /// Column after column, as in LAPACK and on the device.
    ColMajor,
}

impl Layout {
    /// Whether a slice in this layout has the elements of `shape` in the device's order.
    pub(crate) fn is_col_major(self, shape: Shape) -> bool {
        self == Self::ColMajor || shape.rows == 1 || shape.cols == 1
    }
}
