//! What the LU and Cholesky factors have in common.

use super::reduce::norm;
use super::{Norm, Status, Triangle, broadcast, combine, expect_square, product::product, term};
use crate::backend::{Factor, Form, Op, Side, shift_count};
use crate::element::ExponentLimits;
use crate::element::sealed::Element as _;
use crate::error::AtCaller;
use crate::matrix::Array;
use crate::span::Span;
use crate::{Element, Error, Layout, Matrix, Refused, Result, Shape};

/// LU if it has pivots, and Cholesky otherwise.
pub(super) struct Factored {
    pub(super) array: Array,
    pub(super) pivots: Option<Span>,
    /// Present if these are the LU factors of equilibrated matrices.
    shifts: Option<Span>,
    pub(super) status: Status,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    Lu,
    Cholesky,
}

impl Method {
    fn expect_square(self, a: &Array) -> Result<()> {
        expect_square(a, if self == Self::Lu { "lu" } else { "cholesky" })
    }

    fn run(self, out: &mut Array, a: Option<&Array>) -> Result<(Option<Span>, Status)> {
        if self == Self::Cholesky {
            return Ok((None, Status::of(out, |device, l, codes| device.backend().cholesky(l, a, codes))?));
        }
        let mut pivots = Span::scratch(out.device(), out.shape.batch * out.shape.rows * size_of::<i32>())?;
        let status =
            Status::of(out, |device, lu, codes| device.backend().lu(lu, &mut pivots, None, a, codes))?;
        Ok((Some(pivots), status))
    }
}

impl Factored {
    pub(super) fn new(method: Method, a: &Array) -> Result<Self> {
        method.expect_square(a)?;
        let mut array = a.sibling(a.shape)?;
        let (pivots, status) = method.run(&mut array, Some(a))?;
        Ok(Self { array, pivots, shifts: None, status })
    }

    pub(super) fn lu(a: &Array) -> Result<Self> {
        Self::new(Method::Lu, a)
    }

    /// LU factors for solving or for determinants, which are in range even where those of `a` are not.
    pub(super) fn equilibrated_lu(a: &Array, operation: &str) -> Result<Self> {
        expect_square(a, operation)?;
        let Shape { batch, rows: n, .. } = a.shape;
        let mut array = a.sibling(a.shape)?;
        let mut pivots = Span::scratch(a.device(), batch * n * size_of::<i32>())?;
        let mut shifts = Span::scratch(a.device(), batch * shift_count(n) * size_of::<i16>())?;
        let status = Status::of(&mut array, |device, lu, codes| {
            device.backend().lu(lu, &mut pivots, Some(&mut shifts), Some(a), codes)
        })?;
        Ok(Self { array, pivots: Some(pivots), shifts: Some(shifts), status })
    }

    /// Factors in the matrix's own memory, and waits.
    #[track_caller]
    pub(super) fn in_place<T: Element>(method: Method, mut a: Matrix<T>) -> Result<Self, Refused<Matrix<T>>> {
        let outcome = method.expect_square(&a.array).and_then(|()| method.run(&mut a.array, None));
        match outcome.and_then(|(pivots, status)| status.check().map(|()| (pivots, status))).at_caller() {
            Ok((pivots, status)) => Ok(Self { array: a.array, pivots, shifts: None, status }),
            Err(error) => Err(Refused { error, value: a }),
        }
    }

    pub(super) fn as_factor(&self) -> Factor<'_> {
        let form = self
            .pivots
            .as_ref()
            .map_or(Form::Cholesky, |pivots| Form::Lu { pivots, shifts: self.shifts.as_ref() });
        Factor { array: &self.array, form, codes: self.status.codes() }
    }

    pub(super) fn triangle(&self, triangle: Triangle) -> Result<Array> {
        let mut out = self.array.sibling(self.array.shape)?;
        if !out.is_empty() {
            self.array.backend().triangle(&mut out, &self.array, triangle)?;
        }
        Ok(out)
    }

    /// The determinants; or with `logarithm`, their signs and the logarithms of their magnitudes.
    pub(super) fn determinant(&self, logarithm: bool) -> Result<(Array, Array, Status)> {
        let (array, batch) = (&self.array, self.array.shape.batch);
        let mut value = array.sibling((batch, 1, 1).into())?;
        let mut log_abs = Array::zeros(
            array.device(),
            array.kind.real(),
            (if logarithm { batch } else { 0 }, 1, 1).into(),
        )?;
        let status = if array.is_empty() {
            combine(&mut value, term(1.0, &Array::scalar(array.device(), array.kind, 1.0.into())?), None)?;
            self.status.clone()
        } else {
            Status::of(&mut value, |device, value, codes| {
                device.backend().determinant(
                    value,
                    logarithm.then_some(&mut log_abs),
                    self.as_factor(),
                    codes,
                )
            })?
        };
        Ok((value, log_abs, status))
    }

    /// Both norms come from the factors, so that factoring itself pays nothing for this.
    pub(super) fn rcond<T: Element>(&self) -> Result<Vec<T::Real>> {
        let one_norms = |a: Array| norm(&a, Norm::One)?.to_vec::<T::Real>(Layout::ColMajor);
        let side = |array, op| Side { array, op };
        let solve = |array: &Array, triangle, b: Option<&Array>| {
            substitute(Factor { array, form: Form::Triangular(triangle, Op::Plain), codes: None }, b)
        };
        // The factors are scaled to an ordinary size, which keeps both norms in range and leaves their
        // product as it is. So does swapping rows.
        let (norms, inverse_norms) = if self.pivots.is_some() {
            let l = self.triangle(Triangle::UnitLower)?;
            let u = with_ordinary_size::<T>(self.triangle(Triangle::Upper)?)?;
            let norms = one_norms(product(side(&l, Op::Plain), side(&u, Op::Plain))?)?;
            let (l_inverse, _) = solve(&l, Triangle::UnitLower, None)?;
            drop(l);
            (norms, one_norms(solve(&u, Triangle::Upper, Some(&l_inverse))?.0)?)
        } else {
            let l = with_ordinary_size::<T>(self.triangle(Triangle::Lower)?)?;
            let norms = one_norms(product(side(&l, Op::Plain), side(&l, Op::Adjoint))?)?;
            (norms, one_norms(substitute(Factor { array: &l, ..self.as_factor() }, None)?.0)?)
        };
        let rcond = |(norm, inverse_norm): (T::Real, T::Real)| {
            let value = 1.0 / (norm.into() * inverse_norm.into());
            // NaN is a failed factor or an inverse that overflowed; infinity is an empty matrix.
            T::Real::narrow(if value.is_nan() { 0.0 } else { value.min(1.0) }.into())
        };
        Ok(norms.into_iter().zip(inverse_norms).map(rcond).collect())
    }
}

/// Scales each matrix by a power of two that brings its largest entry near 1, if any is far from that.
fn with_ordinary_size<T: Element>(a: Array) -> Result<Array> {
    let ExponentLimits { min, max, safe } = a.kind.exponent_limits();
    let largest = norm(&a, Norm::Max)?.to_vec::<T::Real>(Layout::ColMajor)?;
    // A complex entry's magnitude may overflow. NaN and zero belong to failed and empty matrices.
    let exponent = |size: f64| if size > 0.0 { libm::ilogb(size).clamp(min, max - 1) } else { 0 };
    let exponents: Vec<_> = largest.into_iter().map(|size| exponent(size.into())).collect();
    if exponents.iter().all(|exponent| exponent.abs() <= safe / 4) {
        return Ok(a);
    }
    let scales: Vec<_> =
        exponents.iter().map(|&exponent| T::narrow(libm::scalbn(1.0, -exponent).into())).collect();
    let scales = Matrix::from_slice(a.device(), (a.shape.batch, 1, 1), Layout::ColMajor, &scales)?;
    let shape = a.shape;
    let columns = Array { shape: (shape.batch, shape.size(), 1).into(), ..a };
    let scaled =
        product(Side { array: &columns, op: Op::Plain }, Side { array: &scales.array, op: Op::Plain })?;
    Ok(Array { shape, ..scaled })
}

pub(super) fn solution_shape(a: &Array, b: &Array) -> Result<Shape> {
    expect_square(a, "solve")?;
    if b.shape.rows != a.shape.rows {
        return Err(Error::shape(format!(
            "cannot solve {} for {}: the right-hand side needs {} rows",
            a.shape, b.shape, a.shape.rows
        )));
    }
    Ok(Shape { batch: broadcast(a, b)?, ..b.shape })
}

/// Solves for `b`, or inverts.
pub(super) fn substitute(factor: Factor<'_>, b: Option<&Array>) -> Result<(Array, Status)> {
    let mut x =
        factor.array.sibling(b.map_or(Ok(factor.array.shape), |b| solution_shape(factor.array, b))?)?;
    Status::of(&mut x, |device, x, codes| device.backend().substitute(x, factor, b, codes))
        .map(|status| (x, status))
}

/// The public methods that both kinds of factor have.
macro_rules! factor_methods {
    ($type:ident) => {
        impl<T: Element> $type<T> {
            fn wrap(factored: Factored) -> Self {
                Self { factored, element: PhantomData }
            }

            fn with_status(factored: Factored) -> (Self, Status) {
                let status = factored.status.clone();
                (Self::wrap(factored), status)
            }

            /// The `x` with `A · x = b`, for any number of columns in `b`. It waits for the device.
            #[track_caller]
            pub fn solve(&self, b: &Matrix<T>) -> Result<Matrix<T>> {
                checked(self.solve_each(b))
            }

            /// [`solve`](Self::solve) without waiting. A matrix that failed to factor keeps its reason.
            #[track_caller]
            pub fn solve_each(&self, b: &Matrix<T>) -> Result<(Matrix<T>, Status)> {
                substitute(self.factored.as_factor(), Some(&b.array)).map(typed).at_caller()
            }

            /// The inverse of A. It waits for the device.
            #[track_caller]
            pub fn inverse(&self) -> Result<Matrix<T>> {
                checked(self.inverse_each())
            }

            /// [`inverse`](Self::inverse) without waiting.
            #[track_caller]
            pub fn inverse_each(&self) -> Result<(Matrix<T>, Status)> {
                substitute(self.factored.as_factor(), None).map(typed).at_caller()
            }

            /// The determinants, as a batch of 1×1 matrices. A matrix that failed as singular has 0, and
            /// one that failed otherwise has NaN.
            /// They overflow easily, which [`log_determinant`](Self::log_determinant) does not.
            #[track_caller]
            pub fn determinant(&self) -> Result<Matrix<T>> {
                self.factored.determinant(false).map(|(value, ..)| Matrix::wrap(value)).at_caller()
            }

            /// 1 / (‖A‖₁ ‖A⁻¹‖₁) for each matrix: near 1 if it is well conditioned, below the type's
            /// epsilon if a solve has no correct digit, and 0 if it failed or its condition number overflows.
            ///
            /// This is no estimate: it costs a product and an inverse, and waits for the device.
            #[track_caller]
            pub fn rcond(&self) -> Result<Vec<T::Real>> {
                self.factored.rcond::<T>().at_caller()
            }
        }

        impl<T> std::fmt::Debug for $type<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(
                    f,
                    "{}({} on {})",
                    stringify!($type),
                    self.factored.array.shape,
                    self.factored.array.device()
                )
            }
        }
    };
}
pub(super) use factor_methods;
