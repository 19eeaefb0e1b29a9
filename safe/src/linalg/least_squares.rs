//! Least squares at any rank.

use crate::backend::Fit;
use crate::status::checked;
use crate::storage::{Array, Span};
use crate::types::cutoff::{default_cutoff, usable_cutoff};
use crate::types::error::AtCaller;
use crate::types::shapes;
use crate::{Element, Matrix, Operand, Result, Shape, Status};
use std::fmt;

/// The solutions of a batch of least-squares problems, with their ranks and residuals.
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// // The two columns are equal, so the solution of least norm weighs them alike.
/// let device = Device::best()?;
/// let a = Matrix::full(&device, (2, 2), 1.0f64)?;
/// let b = Matrix::from_slice(&device, (2, 1), Layout::ColMajor, &[1.0, 3.0])?;
/// let fit = a.least_squares(&b)?;
/// assert_eq!(fit.ranks()?, [1]);
/// assert!(fit.solution().to_vec(Layout::ColMajor)?.iter().all(|x| (x - 1.0).abs() < 1e-14));
/// assert!((fit.residual_norms().get(0, 0, 0)? - 2f64.sqrt()).abs() < 1e-14);
/// # Ok::<(), cusafe::Error>(())
/// ```
pub struct LeastSquares<T: Element> {
    solution: Matrix<T>,
    residual_norms: Matrix<T::Real>,
    /// A `u32` for each problem.
    ranks: Span,
}

impl<T: Element> LeastSquares<T> {
    /// The shortest `x` that minimises ‖A · x − b‖, for each column of `b`.
    pub fn solution(&self) -> &Matrix<T> {
        &self.solution
    }

    /// Takes ownership of the solution.
    pub fn into_solution(self) -> Matrix<T> {
        self.solution
    }

    /// ‖A · x − b‖ for each column of `b`, as one row for each problem.
    pub fn residual_norms(&self) -> &Matrix<T::Real> {
        &self.residual_norms
    }

    /// The rank of each problem's matrix, or 0 if the problem failed. It waits for the device.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn ranks(&self) -> Result<Vec<usize>> {
        let ranks = self.ranks.to_vec::<u32>(self.solution.array.shape.batch).at_caller()?;
        Ok(ranks.into_iter().map(|rank| rank as usize).collect())
    }
}

impl<T: Element> fmt::Debug for LeastSquares<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LeastSquares({} on {})", self.solution.array.shape, self.solution.array.device())
    }
}

impl<T: Element> Matrix<T> {
    /// The shortest `x` that minimises ‖`self` · x − b‖, for matrices of any shape and rank. It waits for the
    /// device.
    ///
    /// The rank is judged with the columns scaled to length 1, so their units do not matter. A column counts
    /// as dependent if it is within a cut-off of the span of the others. For m×n matrices, that is 4 (√min(m,
    /// n) + log₂ max(m, n)) times the element's `EPSILON`, a little above the method's own error.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if `b` does not fit the matrices, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the operands are on different devices.
    /// [`NotFinite`](crate::Error::NotFinite) names the first problem that holds NaN or infinity, or that
    /// overflows.
    #[track_caller]
    pub fn least_squares<'a>(&self, b: impl Into<Operand<'a, T>>) -> Result<LeastSquares<T>> {
        checked(self.least_squares_each(b))
    }

    /// [`least_squares`](Self::least_squares) without waiting. A failed problem's solution and residual norms
    /// are NaN; the others are right.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if `b` does not fit the matrices, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the operands are on different devices. A problem
    /// that fails is reported in the status.
    #[track_caller]
    pub fn least_squares_each<'a>(&self, b: impl Into<Operand<'a, T>>) -> Result<(LeastSquares<T>, Status)> {
        self.least_squares_with_cutoff_each(b, default_cutoff(T::DTYPE, self.array.shape))
    }

    /// [`least_squares`](Self::least_squares) with a cut-off of the caller's, such as the relative error of
    /// the data. A cut-off below the square of the element's `EPSILON` is raised to that square.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) unless the cut-off is at least 0 and below 1, and
    /// otherwise as for [`least_squares`](Self::least_squares).
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[1.0, 1.0, 1.0, 1.001])?;
    /// assert_eq!(a.least_squares(&a)?.ranks()?, [2]);
    /// assert_eq!(a.least_squares_with_cutoff(&a, 0.01)?.ranks()?, [1]);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn least_squares_with_cutoff<'a>(
        &self,
        b: impl Into<Operand<'a, T>>,
        cutoff: f64,
    ) -> Result<LeastSquares<T>> {
        checked(self.least_squares_with_cutoff_each(b, cutoff))
    }

    /// [`least_squares_with_cutoff`](Self::least_squares_with_cutoff) without waiting.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) unless the cut-off is at least 0 and below 1, and
    /// otherwise as for [`least_squares_each`](Self::least_squares_each).
    #[track_caller]
    pub fn least_squares_with_cutoff_each<'a>(
        &self,
        b: impl Into<Operand<'a, T>>,
        cutoff: f64,
    ) -> Result<(LeastSquares<T>, Status)> {
        let cutoff = usable_cutoff(T::DTYPE, cutoff)?;
        let (Solved { x, residuals, ranks }, status) =
            b.into().with_matrix(|b| solve(&self.array, &b.array, cutoff))?;
        Ok((
            LeastSquares { solution: Matrix::wrap(x), residual_norms: Matrix::wrap(residuals), ranks },
            status,
        ))
    }
}

struct Solved {
    x: Array,
    residuals: Array,
    ranks: Span,
}

fn solve(a: &Array, b: &Array, cutoff: f64) -> Result<(Solved, Status)> {
    let (place, dtype) = (a.place(), a.dtype);
    let shape @ Shape { batch, cols: rhs_count, .. } = shapes::least_squares(a.shape, b.shape)?;
    a.device().expect_same(b.device())?;
    let residual_shape = (batch, 1, rhs_count).into();
    if batch > 0 && (a.is_empty() || b.is_empty()) {
        // A row or a column of zeros changes no rank and no residual, and gives the backend something to work
        // on.
        let padded = |array: &Array| {
            let Shape { batch, rows, cols } = array.shape;
            array
                .is_empty()
                .then(|| Array::zeros(place, dtype, (batch, rows.max(1), cols.max(1)).into()))
                .transpose()
        };
        let (padded_a, padded_b) = (padded(a)?, padded(b)?);
        let (solved, status) = solve(padded_a.as_ref().unwrap_or(a), padded_b.as_ref().unwrap_or(b), cutoff)?;
        let x = if shape.is_empty() { a.sibling(shape)? } else { solved.x };
        let residuals = if rhs_count > 0 {
            solved.residuals
        } else {
            Array::scratch(place, dtype.real(), residual_shape)?
        };
        return Ok((Solved { x, residuals, ranks: solved.ranks }, status));
    }

    let mut x = a.sibling(shape)?;
    let mut residuals = Array::scratch(place, dtype.real(), residual_shape)?;
    let mut ranks = Span::scratch(place, batch * size_of::<u32>())?;
    let status = Status::of(&mut x, |device, x, codes| {
        device.backend().least_squares(
            Fit { x, residuals: &mut residuals, ranks: &mut ranks },
            a,
            b,
            cutoff,
            codes,
        )
    })?;
    Ok((Solved { x, residuals, ranks }, status))
}
