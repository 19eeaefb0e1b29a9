//! What the LU and Cholesky factors have in common.

use super::reduce::norm;
use super::{Triangle, expect_square};
use crate::backend::{Determinand, Factor, Input, RightHandSides};
use crate::storage::Array;
use crate::types::element::sealed::Element as _;
use crate::types::error::AtCaller;
use crate::types::shapes;
use crate::{Element, Layout, Matrix, Norm, Refused, Result, Shape, Status};

/// What one kind of decomposition keeps beside its packed factors, and how it computes them.
pub(super) trait Decomposition: Sized {
    /// The operation's name in error messages.
    const NAME: &str;

    fn factor(out: &mut Array, a: Input<'_>) -> Result<(Self, Status)>;

    fn as_factor(factors: &Factored<Self>) -> Factor<'_>;

    /// The 1-norms of the factored matrices and of their inverses. Each pair may be scaled by
    /// reciprocal powers of two, which keeps both in range and leaves their product as it is.
    fn one_norms(factors: &Factored<Self>) -> Result<[Array; 2]>;
}

/// The packed factors of a batch, with what decomposition `D` adds to them.
pub(super) struct Factored<D> {
    pub(super) array: Array,
    pub(super) details: D,
    pub(super) status: Status,
}

impl<D: Decomposition> Factored<D> {
    pub(super) fn new(a: &Array) -> Result<Self> {
        expect_square(a, D::NAME)?;
        let mut array = a.sibling(a.shape)?;
        let (details, status) = D::factor(&mut array, Input::Separate(a))?;
        Ok(Self { array, details, status })
    }

    /// Factors in the matrix's own memory, and waits.
    #[track_caller]
    pub(super) fn in_place<T: Element>(mut a: Matrix<T>) -> Result<Self, Refused<Matrix<T>>> {
        let outcome = expect_square(&a.array, D::NAME).and_then(|()| D::factor(&mut a.array, Input::InPlace));
        match outcome.and_then(|(details, status)| status.check().map(|()| (details, status))).at_caller() {
            Ok((details, status)) => Ok(Self { array: a.array, details, status }),
            Err(error) => Err(Refused { error, value: a }),
        }
    }

    pub(super) fn as_factor(&self) -> Factor<'_> {
        D::as_factor(self)
    }

    pub(super) fn triangle(&self, triangle: Triangle) -> Result<Array> {
        let mut out = self.array.sibling(self.array.shape)?;
        if !out.is_empty() {
            self.array.backend().triangle(&mut out, &self.array, triangle)?;
        }
        Ok(out)
    }

    pub(super) fn determinand(&self) -> Determinand<'_> {
        Determinand::Factors(self.as_factor())
    }

    /// Both norms come from the factors, so that factoring itself pays nothing for this.
    pub(super) fn rcond<T: Element>(&self) -> Result<Vec<T::Real>> {
        let [norms, inverse_norms] =
            D::one_norms(self)?.map(|norms| norms.to_vec::<T::Real>(Layout::ColMajor));
        let reciprocal = |(norm, inverse_norm): (T::Real, T::Real)| {
            let condition: f64 = norm.into() * inverse_norm.into();
            // NaN is a failed factor or an inverse that overflowed, and zero is an empty matrix.
            T::Real::narrow(if condition.is_nan() { 0.0 } else { condition.recip().min(1.0) }.into())
        };
        Ok(norms?.into_iter().zip(inverse_norms?).map(reciprocal).collect())
    }
}

/// Scales each matrix whose largest entry is far from 1 by a power of two that brings that entry near 1.
pub(super) fn with_ordinary_size(mut a: Array) -> Result<Array> {
    if !a.is_empty() {
        let (largest, place) = (norm(&a, Norm::Max)?, a.place().clone());
        place.backend().normalise(&mut a, &largest)?;
    }
    Ok(a)
}

pub(super) fn solution_shape(a: &Array, b: &Array) -> Result<Shape> {
    let shape = shapes::solution(a.shape, b.shape)?;
    a.device().expect_same(b.device()).map(|()| shape)
}

pub(super) fn substitute(factor: Factor<'_>, b: RightHandSides<&Array>) -> Result<(Array, Status)> {
    let shape = match b {
        RightHandSides::Identity => factor.array.shape,
        RightHandSides::Columns(b) => solution_shape(factor.array, b)?,
    };
    let mut x = factor.array.sibling(shape)?;
    Status::of(&mut x, |device, x, codes| device.backend().substitute(x, factor, b, codes))
        .map(|status| (x, status))
}

/// The public methods that both kinds of factor have.
macro_rules! factor_methods {
    ($type:ident, $details:ty) => {
        impl<T: Element> $type<T> {
            fn wrap(factored: Factored<$details>) -> Self {
                Self { factored, element: PhantomData }
            }

            fn with_status(factored: Factored<$details>) -> (Self, Status) {
                let status = factored.status.clone();
                (Self::wrap(factored), status)
            }

            /// The `x` with `A · x = b`, for any number of columns in `b`. It waits for the device.
            /// The residual is small even where `x` has no correct digit, and such an `x` is not refused.
            ///
            /// # Errors
            /// [`Shape`](crate::Error::Shape) if `b` does not fit the factors, and
            /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the operands are on different devices.
            /// Otherwise the error names the first matrix that failed to factor or whose solution is not
            /// finite. LU factors are [`Singular`](crate::Error::Singular) too if a pivot has grown to 32 n
            /// times the largest entry of its column; [`Matrix::solve`] solves such a system.
            #[track_caller]
            pub fn solve<'a>(&self, b: impl Into<$crate::Operand<'a, T>>) -> Result<Matrix<T>> {
                checked(self.solve_each(b))
            }

            /// [`solve`](Self::solve) without waiting. A matrix that failed to factor keeps its reason.
            ///
            /// # Errors
            /// [`Shape`](crate::Error::Shape) if `b` does not fit the factors, and
            /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the operands are on different devices. A
            /// matrix that fails is reported in the status, and is no error here.
            #[track_caller]
            pub fn solve_each<'a>(
                &self,
                b: impl Into<$crate::Operand<'a, T>>,
            ) -> Result<(Matrix<T>, Status)> {
                let factor = self.factored.as_factor();
                b.into().with_matrix(|b| substitute(factor, RightHandSides::Columns(&b.array)).map(typed))
            }

            /// The inverse of A. It waits for the device.
            ///
            /// # Errors
            /// The error names the first matrix that failed to factor or whose inverse is not finite.
            #[track_caller]
            pub fn inverse(&self) -> Result<Matrix<T>> {
                checked(self.inverse_each())
            }

            /// [`inverse`](Self::inverse) without waiting.
            ///
            /// # Errors
            /// Only the [device errors](crate::Error#device-errors).
            #[track_caller]
            pub fn inverse_each(&self) -> Result<(Matrix<T>, Status)> {
                substitute(self.factored.as_factor(), RightHandSides::Identity).map(typed).at_caller()
            }

            /// The determinants, as a batch of 1×1 matrices. A matrix that failed as singular has 0, and one
            /// that failed otherwise, or whose factors are spoiled by pivot growth, has NaN. They overflow
            /// easily, which [`log_determinant`](Self::log_determinant) does not.
            ///
            /// # Errors
            /// Only the [device errors](crate::Error#device-errors).
            #[track_caller]
            pub fn determinant(&self) -> Result<Matrix<T>> {
                determinant(self.factored.determinand()).map(|(value, _)| Matrix::wrap(value)).at_caller()
            }

            /// 1 / (‖A‖₁ ‖A⁻¹‖₁) for each matrix: near 1 if it is well conditioned, below the type's
            /// epsilon if a solve has no correct digit, and 0 if it failed or its condition number overflows.
            ///
            /// This is no estimate: it costs a product and an inverse, and waits for the device.
            ///
            /// # Errors
            /// Only the [device errors](crate::Error#device-errors).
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
