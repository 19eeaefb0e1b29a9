//! Banded systems.

use crate::status::checked;
use crate::types::shapes;
use crate::{Element, Matrix, Operand, Result, Status};

impl<T: Element> Matrix<T> {
    /// The solution of A · X = B for a banded A, with pivoting. It waits for the device.
    ///
    /// Row i of `self` has the entries (i, i − `below`) to (i, i + `above`) of A, so each column is a
    /// diagonal. The two corners that lie outside A are ignored. Either operand may be one matrix for the
    /// whole batch.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) unless there are `below` + 1 + `above` columns and `b` fits, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if it is on another device. Otherwise the error names
    /// the first system that failed, as for [`solve`](Self::solve).
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let second_differences = Matrix::from_slice(&Device::best()?, (3, 3), Layout::RowMajor, &[-1.0f64, 2.0, -1.0].repeat(3))?;
    /// let load = Matrix::full(second_differences.device(), (3, 1), 1.0)?;
    /// assert!((second_differences.solve_banded(1, 1, &load)?.get(0, 1, 0)? - 2.0).abs() < 1e-14);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn solve_banded<'a>(&self, below: usize, above: usize, b: impl Into<Operand<'a, T>>) -> Result<Self> {
        checked(self.solve_banded_each(below, above, b))
    }

    /// [`solve_banded`](Self::solve_banded) with a status. A failed system gets NaN; the others are right. It
    /// waits only for a few long systems, which may need the CPU.
    ///
    /// # Errors
    /// As for [`solve_banded`](Self::solve_banded), except that a system that fails is reported in the
    /// status.
    #[track_caller]
    pub fn solve_banded_each<'a>(
        &self,
        below: usize,
        above: usize,
        b: impl Into<Operand<'a, T>>,
    ) -> Result<(Self, Status)> {
        b.into().with_matrix(|b| {
            let (bands, b) = (&self.array, &b.array);
            let mut x = bands.sibling(shapes::banded_solution(bands.shape, [below, above], b.shape)?)?;
            bands.device().expect_same(b.device())?;
            let status = Status::of(&mut x, |device, x, codes| {
                device.backend().solve_banded(x, bands, below, b, codes)
            })?;
            Ok((Self::wrap(x), status))
        })
    }
}
