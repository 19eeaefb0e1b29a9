//! Exponents, and arithmetic that neither overflows nor underflows. The GPU has the same in `range.cuh`.

use super::scalar::Scalar;
use crate::Complex64;
use crate::types::DType;
use std::ops::{Add, Div, Mul};

/// The exponents that bound a floating-point type.
#[derive(Clone, Copy)]
pub(super) struct ExponentLimits {
    /// The exponent of the smallest normal number.
    pub(super) min: i32,
    /// The exponent of the largest finite number.
    pub(super) max: i32,
    /// The product or quotient of two numbers within 2^±`safe` is far from overflow and underflow.
    pub(super) safe: i32,
}

impl ExponentLimits {
    #[inline(always)]
    pub(super) fn of<T: Scalar>() -> Self {
        match T::DTYPE.real() {
            DType::F32 => Self { min: -126, max: 127, safe: 48 },
            _ => Self { min: -1022, max: 1023, safe: 448 },
        }
    }

    /// 2^`safe`.
    #[inline(always)]
    pub(super) fn safe_max(self) -> f64 {
        power_of_two(self.safe)
    }
}

/// 2^`exponent`, which must be a normal number.
#[inline(always)]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// The largest magnitude of a real or imaginary part. NaN is passed over.
#[inline(always)]
pub(super) fn largest_part<T: Scalar>(values: impl IntoIterator<Item = T>) -> f64 {
    let values = values.into_iter().map(T::widen);
    values.fold(0.0, |most, value| most.max(value.re.abs()).max(value.im.abs()))
}

/// Whether a number is zero or within 2^±`safe`, so that the product or quotient of two such numbers is in
/// range. Any other number is called extreme, NaN and infinity included.
#[inline(always)]
pub(super) fn is_ordinary<T: Scalar>(value: T) -> bool {
    let safe_max = ExponentLimits::of::<T>().safe_max();
    let [zero, least, most] = [0.0, safe_max.recip(), safe_max].map(|limit| T::of(limit).abs1());
    let size = value.abs1();
    (size < most) & ((size >= least) | (size == zero))
}

/// It has no early exit, so that it vectorises.
#[inline(always)]
pub(super) fn all_ordinary<T: Scalar>(values: &[T]) -> bool {
    values.iter().fold(true, |all, &value| all & is_ordinary(value))
}

/// The exponent of the larger of the real and imaginary parts, or `None` for zero. NaN and infinity give 0,
/// so that scaling leaves them unchanged.
pub(super) fn exponent_of<T: Scalar>(value: T) -> Option<i32> {
    let value = value.widen();
    if !value.is_finite() {
        return Some(0);
    }
    let size = value.re.abs().max(value.im.abs());
    (size != 0.0).then(|| libm::ilogb(size))
}

/// The value times 2^`shift`.
#[inline]
pub(super) fn shifted<T: Scalar>(value: T, shift: i32) -> T {
    let value = value.widen();
    if shift.abs() < f64::MAX_EXP - 1 {
        return T::narrow(value * power_of_two(shift));
    }
    T::narrow(Complex64::new(libm::scalbn(value.re, shift), libm::scalbn(value.im, shift)))
}

/// The power-of-two exponent that scales an extreme column's largest entry towards 1, as far as its smallest
/// entry stays normal. Subnormal entries have no reciprocal, so they are scaled up too, provided the largest
/// entry keeps room to grow.
///
/// Entry `i` counts as shifted by `row_shift(i)` already.
pub(super) fn column_shift<T: Scalar>(column: &[T], row_shift: impl Fn(usize) -> i32) -> i32 {
    const ROOM_TO_GROW: i32 = 8;
    let ExponentLimits { min, max, safe } = ExponentLimits::of::<T>();
    let exponents =
        || column.iter().enumerate().filter_map(|(row, &value)| Some(exponent_of(value)? + row_shift(row)));
    let (Some(top), Some(bottom)) = (exponents().max(), exponents().min()) else {
        return 0;
    };
    let wanted = if top.abs() > safe { -top } else { 0 };
    let keeps_bottom_normal = min - bottom;
    let keeps_top_finite = (max - ROOM_TO_GROW - top).max((max - top).min(0));
    wanted.max(keeps_bottom_normal.min(keeps_top_finite))
}

/// A number as `fraction` × 2^`exponent`, where the fraction's larger part is from 1 to 2.
#[derive(Clone, Copy)]
pub(super) struct Wide {
    pub(super) fraction: Complex64,
    pub(super) exponent: i32,
}

impl Wide {
    /// Stands for the exponent of zero, and is below all others in a sum.
    const NO_EXPONENT: i32 = -30_000;

    /// The value times 2^`shift`.
    pub(super) fn new<T: Scalar>(value: T, shift: i32) -> Self {
        match exponent_of(value) {
            Some(own) => Self { fraction: shifted(value.widen(), -own), exponent: own + shift },
            None => Self { fraction: Complex64::ZERO, exponent: Self::NO_EXPONENT },
        }
    }

    pub(super) fn narrow<T: Scalar>(self) -> T {
        T::narrow(shifted(self.fraction, self.exponent))
    }
}

impl Add for Wide {
    type Output = Self;

    #[expect(clippy::suspicious_arithmetic_impl, reason = "aligning the terms subtracts exponents")]
    fn add(self, other: Self) -> Self {
        let larger = self.exponent.max(other.exponent);
        let aligned = |term: Self| shifted(term.fraction, term.exponent - larger);
        Self::new(aligned(self) + aligned(other), larger)
    }
}

impl Mul for Wide {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::new(self.fraction * other.fraction, self.exponent + other.exponent)
    }
}

impl Div for Wide {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        // Dividing by a real number rounds only once.
        let fraction = if other.fraction.im == 0.0 {
            self.fraction / other.fraction.re
        } else {
            self.fraction / other.fraction
        };
        Self::new(fraction, self.exponent - other.exponent)
    }
}
