//! The element types of matrices.

use num_complex::{Complex32, Complex64};
use std::fmt::{Debug, Display};

/// A matrix element: `f32`, `f64`, [`Complex32`] or [`Complex64`].
///
/// ```
/// use cusafe::{Complex32, Device, Element, Matrix, Result};
///
/// fn square<T: Element>(a: &Matrix<T>) -> Result<Matrix<T>> {
///     a.matmul(a)
/// }
///
/// let device = Device::best()?;
/// square(&Matrix::<f64>::identity(&device, (3, 3))?)?;
/// square(&Matrix::<Complex32>::identity(&device, (3, 3))?)?;
/// # Ok::<(), cusafe::Error>(())
/// ```
#[expect(private_bounds, reason = "sealed")]
pub trait Element: sealed::Element + bytemuck::Pod + PartialEq + Debug + Display + Send + Sync {
    /// The type of magnitudes: `f32` or `f64`.
    type Real: Element<Real = Self::Real> + PartialOrd + Into<f64>;
}

pub(crate) mod sealed {
    use super::{Complex64, Kind};

    pub(crate) trait Element {
        const KIND: Kind;
        fn widen(self) -> Complex64;
        fn narrow(value: Complex64) -> Self;
    }
}

/// An element type as a value, which keeps the backends free of generics and so compiled once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    F32,
    F64,
    C32,
    C64,
}

impl Kind {
    pub(crate) fn size(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
        }
    }

    pub(crate) fn real(self) -> Self {
        match self {
            Self::F32 | Self::C32 => Self::F32,
            Self::F64 | Self::C64 => Self::F64,
        }
    }

    /// The distance from 1 to the next number.
    pub(crate) fn ulp(self) -> f64 {
        if self.real() == Self::F32 { f32::EPSILON.into() } else { f64::EPSILON }
    }

    pub(crate) const fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    /// `value` as this type, in the leading bytes of 16 aligned ones.
    pub(crate) fn encode(self, value: Complex64) -> u128 {
        match self.real() {
            Self::F32 => bytemuck::cast([value.re as f32, value.im as f32, 0.0, 0.0]),
            _ => bytemuck::cast(value),
        }
    }
}

macro_rules! elements {
    ($($type:ty: $kind:ident, $real:ty, $narrow:expr;)*) => {$(
        impl Element for $type {
            type Real = $real;
        }

        impl sealed::Element for $type {
            const KIND: Kind = Kind::$kind;

            #[inline]
            fn widen(self) -> Complex64 {
                let value = num_complex::Complex::<$real>::from(self);
                Complex64::new(value.re.into(), value.im.into())
            }

            #[inline]
            fn narrow(value: Complex64) -> Self {
                $narrow(value)
            }
        }
    )*};
}

elements! {
    f32: F32, f32, |value: Complex64| value.re as f32;
    f64: F64, f64, |value: Complex64| value.re;
    Complex32: C32, f32, |value: Complex64| Complex32::new(value.re as f32, value.im as f32);
    Complex64: C64, f64, std::convert::identity;
}
