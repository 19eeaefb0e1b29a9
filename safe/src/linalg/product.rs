//! Matrix products.

use super::combine;
use crate::backend::{ArrayOperand, Input, ScaledArray};
use crate::storage::Array;
use crate::types::error::AtCaller;
use crate::types::shapes;
use crate::{Complex64, Element, Error, Matrix, MatrixViewMut, Operand, Result, Shape};

impl<T: Element> Matrix<T> {
    /// The product `self · rhs`, in full precision unless [TF32](crate::Settings::tf32) is on.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the shapes or batches do not agree, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the operands are on different devices.
    #[track_caller]
    pub fn matmul<'a>(&self, rhs: impl Into<Operand<'a, T>>) -> Result<Self> {
        Operand::from(self).matmul(rhs)
    }
}

impl<T: Element> Operand<'_, T> {
    /// The product `self · rhs`.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the shapes or batches do not agree, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the operands are on different devices.
    #[track_caller]
    pub fn matmul<'a>(self, rhs: impl Into<Operand<'a, T>>) -> Result<Matrix<T>> {
        product(self.untyped(), rhs.into().untyped()).map(Matrix::wrap).at_caller()
    }
}

macro_rules! in_place {
    ($type:ty $(, $field:ident)?) => {
        impl<T: Element> $type {
            /// `self = alpha · a · b + beta · self`. With a `beta` of zero, the old values are not read.
            ///
            /// # Errors
            /// [`Shape`](crate::Error::Shape) if the shapes or batches do not agree, and
            /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the operands are on different devices.
            #[track_caller]
            pub fn gemm<'a>(&mut self, alpha: T, a: impl Into<Operand<'a, T>>, b: impl Into<Operand<'a, T>>, beta: T) -> Result<()> {
                accumulate(&mut self$(.$field)?.array, alpha.widen(), a.into().untyped(), b.into().untyped(), beta.widen()).at_caller()
            }
        }
    };
}
in_place!(Matrix<T>);
in_place!(MatrixViewMut<'_, T>, part);

fn product_shape(a: ArrayOperand<'_>, b: ArrayOperand<'_>) -> Result<Shape> {
    a.array.device().expect_same(b.array.device())?;
    Ok(shapes::product(a.shape(), b.shape())?)
}

pub(super) fn product(a: ArrayOperand<'_>, b: ArrayOperand<'_>) -> Result<Array> {
    let mut c = a.array.sibling(product_shape(a, b)?)?;
    accumulate(&mut c, Complex64::ONE, a, b, Complex64::ZERO).map(|()| c)
}

pub(crate) fn accumulate(
    c: &mut Array,
    alpha: Complex64,
    a: ArrayOperand<'_>,
    b: ArrayOperand<'_>,
    beta: Complex64,
) -> Result<()> {
    let (shape, device) = (product_shape(a, b)?, c.device().clone());
    device.expect_same(a.array.device())?;
    if shape != c.shape && shape != (Shape { batch: 1, ..c.shape }) {
        return Err(Error::shape(format!("a product of {shape} does not fit into {}", c.shape)));
    }
    if c.is_empty() {
        Ok(())
    } else if a.shape().cols > 0 && alpha != Complex64::ZERO {
        device.backend().product(c, alpha, a, b, beta)
    } else if beta == Complex64::ZERO {
        let zero = Array::zeros(device.place(), c.dtype, (1, 1).into())?;
        combine(c, super::scaled_array(1.0, &zero), None)
    } else {
        combine(c, ScaledArray { scale: beta, array: Input::InPlace }, None)
    }
}
