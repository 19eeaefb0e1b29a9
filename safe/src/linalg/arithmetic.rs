//! Sums, scaling and the diagonal.

use super::slicing::copy_into;
use crate::backend::{ArrayOperand, Input, ScaledArray, Strides};
use crate::expr::as_operation;
use crate::storage::Array;
use crate::types::Op;
use crate::types::error::AtCaller;
use crate::{Complex64, Device, Element, Error, Expr, Matrix, MatrixViewMut, Operand, Result, Shape};

impl<T: Element> Matrix<T> {
    /// Matrices with ones on the diagonal and zeros elsewhere.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    #[track_caller]
    pub fn identity(device: &Device, shape: impl Into<Shape>) -> Result<Self> {
        let mut identity = Self::zeros(device, shape)?;
        identity.add_to_diagonal(T::narrow(Complex64::ONE)).map(|()| identity)
    }

    /// `self + rhs`. Any extent of 1 broadcasts.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the shapes or batches do not agree, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the operands are on different devices.
    #[track_caller]
    pub fn add<'a>(&self, rhs: impl Into<Operand<'a, T>>) -> Result<Self> {
        Operand::from(self).add(rhs)
    }

    /// `self − rhs`. Any extent of 1 broadcasts.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the shapes or batches do not agree, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the operands are on different devices.
    #[track_caller]
    pub fn sub<'a>(&self, rhs: impl Into<Operand<'a, T>>) -> Result<Self> {
        Operand::from(self).sub(rhs)
    }

    /// `factor · self`.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn scaled(&self, factor: T) -> Result<Self> {
        let mut out = self.array.sibling(self.array.shape).at_caller()?;
        combine(&mut out, scaled_array(factor.widen(), &self.array), None)
            .map(|()| Self::wrap(out))
            .at_caller()
    }

    /// The diagonal of each matrix, as a column.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn diagonal(&self) -> Result<Self> {
        as_operation(self, Expr::diagonal).map(|(diagonal, _)| diagonal)
    }
}

#[expect(clippy::should_implement_trait, reason = "these can fail, as those of `Matrix` can")]
impl<T: Element> Operand<'_, T> {
    /// As [`Matrix::add`].
    ///
    /// # Errors
    /// As for that method.
    #[track_caller]
    pub fn add<'a>(self, rhs: impl Into<Operand<'a, T>>) -> Result<Matrix<T>> {
        as_operation((self, rhs.into()), |(a, b)| a + b).map(|(sum, _)| sum)
    }

    /// As [`Matrix::sub`].
    ///
    /// # Errors
    /// As for that method.
    #[track_caller]
    pub fn sub<'a>(self, rhs: impl Into<Operand<'a, T>>) -> Result<Matrix<T>> {
        as_operation((self, rhs.into()), |(a, b)| a - b).map(|(difference, _)| difference)
    }
}

macro_rules! in_place {
    ($type:ty $(, $field:ident)?) => {
        impl<T: Element> $type {
            /// `self = source`, whose extents of 1 broadcast.
            ///
            /// # Errors
            /// [`Shape`](crate::Error::Shape) if the shapes or batches do not agree, and
            /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the operands are on different devices.
            #[track_caller]
            pub fn copy_from<'a>(&mut self, source: impl Into<Operand<'a, T>>) -> Result<()> {
                assign(&mut self$(.$field)?.array, source.into()).at_caller()
            }

            /// `self = factor · self`.
            ///
            /// # Errors
            /// Only the [device errors](crate::Error#device-errors).
            #[track_caller]
            pub fn scale(&mut self, factor: T) -> Result<()> {
                combine(&mut self$(.$field)?.array, ScaledArray { scale: factor.widen(), array: Input::InPlace }, None).at_caller()
            }

            /// `self = self + factor · rhs`.
            ///
            /// # Errors
            /// [`Shape`](crate::Error::Shape) if the shapes or batches do not agree, and
            /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the operands are on different devices.
            #[track_caller]
            pub fn add_scaled<'a>(&mut self, factor: T, rhs: impl Into<Operand<'a, T>>) -> Result<()> {
                let (out, rhs) = (&mut self$(.$field)?.array, rhs.into());
                expect_fits(out, rhs.untyped())?;
                let own = ScaledArray { scale: Complex64::ONE, array: Input::InPlace };
                rhs.with_matrix(|rhs| combine(out, own, Some(scaled_array(factor.widen(), &rhs.array))))
            }

            /// Adds `value` to each element of the diagonal.
            ///
            /// # Errors
            /// Only the [device errors](crate::Error#device-errors).
            #[track_caller]
            pub fn add_to_diagonal(&mut self, value: T) -> Result<()> {
                let out = &mut self$(.$field)?.array;
                if out.is_empty() {
                    return Ok(());
                }
                out.device().clone().backend().add_to_diagonal(out, value.widen()).at_caller()
            }
        }
    };
}
in_place!(Matrix<T>);
in_place!(MatrixViewMut<'_, T>, part);

pub(crate) fn scaled_array(scale: impl Into<Complex64>, array: &Array) -> ScaledArray<'_> {
    ScaledArray { scale: scale.into(), array: Input::Separate(array) }
}

pub(crate) fn combine(
    out: &mut Array,
    first: ScaledArray<'_>,
    second: Option<ScaledArray<'_>>,
) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    out.device().clone().backend().combine(out, first, second)
}

fn assign<T: Element>(out: &mut Array, source: Operand<'_, T>) -> Result<()> {
    let ArrayOperand { array, op } = source.untyped();
    if op == Op::Plain && out.shape == array.shape {
        return out.span.copy_from(&array.span);
    }
    copy_into(out, out.shape, Strides::packed(out.shape), source)
}

#[track_caller]
fn expect_fits(out: &Array, operand: ArrayOperand<'_>) -> Result<()> {
    out.device().expect_same(operand.array.device())?;
    let shape = operand.shape();
    if shape == out.shape || shape == (Shape { batch: 1, ..out.shape }) {
        return Ok(());
    }
    Err(Error::shape(format!("{shape} does not fit into {}", out.shape)))
}
