//! Arithmetic that is written once for all four element types.

use crate::{Complex32, Complex64, Element};
use faer::traits::math_utils;
use std::ops::{Add, AddAssign, Mul, MulAssign, Sub, SubAssign};

pub(super) trait Scalar:
    Element
    + faer::traits::ComplexField
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
{
    #[inline(always)]
    fn of(value: f64) -> Self {
        Self::narrow(value.into())
    }

    #[inline(always)]
    fn conjugated(self) -> Self {
        math_utils::conj(&self)
    }

    #[inline(always)]
    fn reciprocal(self) -> Self {
        math_utils::recip(&self)
    }

    /// Whether this is a usable divisor. faer's complex reciprocal is zero near the top of the range, which
    /// would give a finite, wrong result.
    #[inline(always)]
    fn can_divide(self) -> bool {
        !Self::DTYPE.is_complex() || self.reciprocal() != Self::of(0.0)
    }

    /// |re| + |im|, by which pivots are compared, as in LAPACK.
    #[inline(always)]
    fn abs1(self) -> <Self as faer::traits::ComplexField>::Real {
        math_utils::abs1(&self)
    }

    /// `abs1` in double precision.
    #[inline(always)]
    fn size(self) -> f64 {
        let value = self.widen();
        if Self::DTYPE.is_complex() { value.l1_norm() } else { value.re.abs() }
    }

    fn not_a_number() -> Self {
        Self::narrow(Complex64::new(f64::NAN, f64::NAN))
    }
}

impl Scalar for f32 {}
impl Scalar for f64 {}
impl Scalar for Complex32 {}
impl Scalar for Complex64 {}

/// It has no early exit, so that the compiler can vectorise it.
#[inline(always)]
pub(super) fn all_finite<T: Scalar>(values: &[T]) -> bool {
    values.iter().fold(true, |all, value| all & math_utils::is_finite(value))
}
