//! The element types of matrices.

use super::DType;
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
    /// The complex type with the same precision: [`Complex32`] or [`Complex64`].
    type Complex: Element<Real = Self::Real, Complex = Self::Complex>;
}

pub(crate) mod sealed {
    use super::{Complex64, DType};

    pub(crate) trait Element {
        const DTYPE: DType;
        fn widen(self) -> Complex64;
        fn narrow(value: Complex64) -> Self;
    }
}

macro_rules! elements {
    ($($type:ty: $dtype:ident, $real:ty, $narrow:expr;)*) => {$(
        impl Element for $type {
            type Real = $real;
            type Complex = num_complex::Complex<$real>;
        }

        impl sealed::Element for $type {
            const DTYPE: DType = DType::$dtype;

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

/// `value` as a `dtype`, in the leading bytes of 16 aligned ones.
pub(crate) fn encode(dtype: DType, value: Complex64) -> u128 {
    match dtype {
        DType::F32 | DType::C32 => bytemuck::cast([value.re as f32, value.im as f32, 0.0, 0.0]),
        DType::F64 | DType::C64 => bytemuck::cast(value),
        DType::Bool | DType::Index => (value.re as u32).into(),
    }
}
