//! QR factors.

use crate::backend::{Application, Input, PhaseStep, Reflectors, RightHandSides, StridedInput, Strides};
use crate::expr::as_operation;
use crate::status::checked;
use crate::storage::Array;
use crate::types::cutoff::default_cutoff;
use crate::types::error::AtCaller;
use crate::types::shapes;
use crate::{Axis, Element, Expr, Matrix, Norm, Operand, Reason, Refused, Result, Shape, Status, Triangle};
use std::fmt;
use std::marker::PhantomData;

/// A = Q · R for each m×n matrix of a batch, by Householder's method. Below, k is the lesser of m and n.
///
/// The diagonal of R is real and not negative. So a matrix whose first k columns are independent has the same
/// factors on every device, up to rounding. Q is kept as reflectors, and is formed only on request.
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 1), Layout::ColMajor, &[-3.0f64, 4.0])?;
/// let qr = a.qr()?;
/// assert_eq!(qr.r()?.to_vec(Layout::ColMajor)?, [5.0]);
/// assert!((qr.q()?.get(0, 0, 0)? + 0.6).abs() < 1e-15);
/// # Ok::<(), cusafe::Error>(())
/// ```
pub struct Qr<T> {
    packed: Packed,
    element: PhantomData<T>,
}

impl<T: Element> Matrix<T> {
    /// The QR factors of matrices of any shape and rank. It waits for the device.
    ///
    /// # Errors
    /// [`NotFinite`](crate::Error::NotFinite) names the first matrix that holds NaN or infinity, or that has
    /// a column whose norm overflows or nearly does.
    #[track_caller]
    pub fn qr(&self) -> Result<Qr<T>> {
        checked(self.qr_each())
    }

    /// [`qr`](Self::qr) without waiting. All results from a failed matrix are NaN; the others are right.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors). A matrix that fails is reported in the status.
    #[track_caller]
    pub fn qr_each(&self) -> Result<(Qr<T>, Status)> {
        let (packed, status) = Packed::new(&self.array).at_caller()?;
        Ok((Qr { packed, element: PhantomData }, status))
    }

    /// [`qr`](Self::qr) in the matrix's own memory. An error hands that memory back, partly overwritten.
    ///
    /// # Errors
    /// As for [`qr`](Self::qr).
    #[track_caller]
    pub fn into_qr(mut self) -> Result<Qr<T>, Refused<Self>> {
        match checked(factor(&mut self.array, Input::InPlace)).at_caller() {
            Ok(reflectors) => {
                Ok(Qr { packed: Packed { factors: self.array, reflectors }, element: PhantomData })
            }
            Err(error) => Err(Refused { error, value: self }),
        }
    }
}

impl<T: Element> Qr<T> {
    /// R, which is k×n, with zeros under its diagonal.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn r(&self) -> Result<Matrix<T>> {
        self.packed.r().map(Matrix::wrap).at_caller()
    }

    /// The thin Q, which is m×k. Its columns are orthonormal at any rank.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn q(&self) -> Result<Matrix<T>> {
        self.packed.form_q(self.packed.steps()).map(Matrix::wrap).at_caller()
    }

    /// The full Q, which is m×m and starts with the thin one. Its further columns differ between devices.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn full_q(&self) -> Result<Matrix<T>> {
        self.packed.form_q(self.packed.factors.shape.rows).map(Matrix::wrap).at_caller()
    }

    /// Q · `b`, without forming Q. That is the thin Q if `b` has k rows, and the full one if it has m.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if `b` has other rows or another batch, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if it is on another device.
    #[track_caller]
    pub fn apply_q<'a>(&self, b: impl Into<Operand<'a, T>>) -> Result<Matrix<T>> {
        b.into().with_matrix(|b| self.packed.apply_q(&b.array).map(Matrix::wrap))
    }

    /// Qᴴ · `b` for the full Q, without forming it. The first k rows are the product with the thin Q.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) unless `b` has m rows and a batch that fits, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if it is on another device.
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let a = Matrix::from_slice(&Device::best()?, (2, 1), Layout::ColMajor, &[3.0f64, 4.0])?;
    /// assert!((a.qr()?.apply_q_adjoint(&a)?.get(0, 0, 0)? - 5.0).abs() < 1e-14);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn apply_q_adjoint<'a>(&self, b: impl Into<Operand<'a, T>>) -> Result<Matrix<T>> {
        b.into().with_matrix(|b| self.packed.apply_q_adjoint(&b.array).map(Matrix::wrap))
    }

    /// For A of full rank, the `x` that minimises ‖A · x − b‖, and the shortest such one if A is wide. It
    /// waits for the device.
    ///
    /// Any other A is refused, by about the cut-off of [`Matrix::least_squares`], which is right at any rank.
    ///
    /// # Errors
    /// As for [`apply_q_adjoint`](Self::apply_q_adjoint). Otherwise the error names the first matrix that
    /// failed: [`Singular`](crate::Error::Singular) if its rank is not full, and
    /// [`NotFinite`](crate::Error::NotFinite) for NaN, infinity or an overflow.
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let device = Device::best()?;
    /// let ones = Matrix::full(&device, (3, 1), 1.0f64)?;
    /// let y = Matrix::from_slice(&device, (3, 1), Layout::ColMajor, &[1.0, 2.0, 6.0])?;
    /// assert!((ones.qr()?.solve(&y)?.get(0, 0, 0)? - 3.0).abs() < 1e-14);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn solve<'a>(&self, b: impl Into<Operand<'a, T>>) -> Result<Matrix<T>> {
        checked(self.solve_each(b))
    }

    /// [`solve`](Self::solve) without waiting. A failed matrix is all NaN; the others are right.
    ///
    /// # Errors
    /// As for [`apply_q_adjoint`](Self::apply_q_adjoint). A matrix that fails is reported in the status.
    #[track_caller]
    pub fn solve_each<'a>(&self, b: impl Into<Operand<'a, T>>) -> Result<(Matrix<T>, Status)> {
        b.into().with_matrix(|b| {
            let a = self.packed.factors.shape;
            let solution = shapes::least_squares(a, b.array.shape)?;
            let (reflected, r) = (self.packed.apply_q_adjoint(&b.array)?, self.r()?);
            if a.rows < a.cols {
                // The solution of least norm needs another factorisation, which also gives the rank.
                return as_operation((&r, &Matrix::wrap(reflected)), |(r, reflected)| {
                    let fit = r.least_squares(reflected);
                    fit.solution()
                        .failing_if(fit.ranks().cast::<T::Real>().lt(a.rows as f64), Reason::Singular)
                });
            }
            let top = Matrix::wrap(self.packed.padded(solution, RightHandSides::Columns(&reflected))?);
            let (r, _) = as_operation(&r, |r| zero_unless_independent(r, default_cutoff(T::DTYPE, a)))?;
            r.triangular(Triangle::Upper).solve_each(&top)
        })
    }
}

impl<T> fmt::Debug for Qr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Qr({} on {})", self.packed.factors.shape, self.packed.factors.device())
    }
}

/// The factors as the backend stores them. Empty matrices have no reflectors, and their Q is the identity.
struct Packed {
    factors: Array,
    reflectors: Option<Reflectors>,
}

fn factor(factors: &mut Array, a: Input<'_>) -> Result<(Option<Reflectors>, Status)> {
    let mut reflectors = None;
    let status = Status::of(factors, |device, factors, codes| {
        device.backend().qr(factors, a, codes).map(|found| reflectors = Some(found))
    })?;
    Ok((reflectors, status))
}

impl Packed {
    fn new(a: &Array) -> Result<(Self, Status)> {
        let mut factors = a.sibling(a.shape)?;
        let (reflectors, status) = factor(&mut factors, Input::Separate(a))?;
        Ok((Self { factors, reflectors }, status))
    }

    fn steps(&self) -> usize {
        self.factors.shape.rows.min(self.factors.shape.cols)
    }

    fn r(&self) -> Result<Array> {
        let mut r = self.factors.sibling(Shape { rows: self.steps(), ..self.factors.shape })?;
        if !r.is_empty() {
            self.factors.backend().apply_phases(&mut r, &self.factors, PhaseStep::R)?;
        }
        Ok(r)
    }

    fn form_q(&self, cols: usize) -> Result<Array> {
        self.times(Shape { cols, ..self.factors.shape }, RightHandSides::Identity)
    }

    fn apply_q(&self, b: &Array) -> Result<Array> {
        let rows = if b.shape.rows == self.steps() { self.steps() } else { self.factors.shape.rows };
        self.times(self.product_shape(b, rows)?, RightHandSides::Columns(b))
    }

    /// The shape of a product of Q with `b`, which must have `rows` rows.
    fn product_shape(&self, b: &Array, rows: usize) -> Result<Shape> {
        let a = self.factors.shape;
        let shape = shapes::product(Shape { cols: rows, ..a }, b.shape)?;
        self.factors.device().expect_same(b.device()).map(|()| shape)
    }

    fn times(&self, shape: Shape, b: RightHandSides<&Array>) -> Result<Array> {
        let (factors, backend) = (&self.factors, self.factors.backend());
        let Some(reflectors) = self.reflectors.as_ref().filter(|_| !shape.is_empty()) else {
            return self.padded(shape, b);
        };
        let mut out = factors.sibling(shape)?;
        let application = if b.stored().is_some() { Application::Plain } else { Application::Forming };
        backend.apply_phases(&mut out, factors, PhaseStep::BeforeQ(b))?;
        backend.apply_q(&mut out, Input::InPlace, factors, reflectors, application)?;
        Ok(out)
    }

    fn apply_q_adjoint(&self, b: &Array) -> Result<Array> {
        let (factors, backend) = (&self.factors, self.factors.backend());
        let shape = self.product_shape(b, factors.shape.rows)?;
        let Some(reflectors) = self.reflectors.as_ref().filter(|_| !shape.is_empty()) else {
            return self.padded(shape, RightHandSides::Columns(b));
        };
        let mut out = factors.sibling(shape)?;
        backend.apply_q(&mut out, Input::Separate(b), factors, reflectors, Application::Adjoint)?;
        backend.apply_phases(&mut out, factors, PhaseStep::AfterAdjoint)?;
        Ok(out)
    }

    /// The top rows of `b` in this shape, with zeros under them.
    fn padded(&self, shape: Shape, b: RightHandSides<&Array>) -> Result<Array> {
        let (mut out, backend) =
            (Array::zeros(self.factors.place(), self.factors.dtype, shape)?, self.factors.backend());
        match b {
            _ if out.is_empty() => {}
            RightHandSides::Identity => backend.add_to_diagonal(&mut out, 1.0.into())?,
            RightHandSides::Columns(b) if b.is_empty() => {}
            RightHandSides::Columns(b) => {
                let top = Shape { rows: shape.rows.min(b.shape.rows), ..shape };
                backend.copy(top, &mut out, Strides::packed(shape), StridedInput::of(b))?;
            }
        }
        Ok(out)
    }
}

/// Makes R zero where a column is within the cut-off of the span of the others, so that a solve with it
/// fails.
///
/// Solving for a few pseudo-random right-hand sides estimates those distances, at far less cost than the
/// inverse.
fn zero_unless_independent<T: Element>(r: Expr<T>, cutoff: f64) -> Expr<T> {
    const PROBES: usize = 4;
    let lengths = r.norm_over(Axis::Rows);
    let unit = r / lengths.eq(0.0).select::<T::Real>(1.0, lengths).cast::<T>();
    let grid = Expr::<T::Real>::zeros((r.rows(), PROBES));
    let [row, col] = [Axis::Rows, Axis::Cols].map(|axis| grid.index(axis).cast::<T::Real>());
    // The mean square of a sine is a half.
    let probes = ((row + 1.0).sqrt() * (col + 1.0) * 1000.0).sin() * (2.0 / PROBES as f64).sqrt();
    // The norm of row i of the inverse is 1 over the distance of column i from the span of the others. The
    // norm of the whole inverse can be √n times more, and would refuse large matrices that have full rank.
    let row_lengths = unit.triangular(Triangle::Upper).solve(probes.cast()).norm_over(Axis::Cols);
    // Multiplying by 0 or 1 keeps the NaN of a matrix that has already failed.
    r * (row_lengths.norm(Norm::Max) * cutoff).lt(1.0).cast::<T::Real>().cast::<T>()
}
