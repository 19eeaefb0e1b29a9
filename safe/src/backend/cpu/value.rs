//! The host's type for each [`DType`](crate::types::DType).

use crate::types::element::sealed::Element as _;
use crate::{Complex32, Complex64};
use bytemuck::Pod;

/// A stored value. A truth value is a `u8`, and an index is a `u32`.
pub(super) trait Stored: Pod + PartialEq + Send + Sync {
    /// The exact value.
    fn to_wide(self) -> Complex64;
    /// The nearest value, as a cast gives it.
    fn from_wide(value: Complex64) -> Self;
}

macro_rules! elements {
    ($($type:ty),*) => {$(
        impl Stored for $type {
            #[inline(always)]
            fn to_wide(self) -> Complex64 {
                self.widen()
            }

            #[inline(always)]
            fn from_wide(value: Complex64) -> Self {
                Self::narrow(value)
            }
        }
    )*};
}
elements!(f32, f64, Complex32, Complex64);

impl Stored for u8 {
    #[inline(always)]
    fn to_wide(self) -> Complex64 {
        f64::from(self != 0).into()
    }

    #[inline(always)]
    fn from_wide(value: Complex64) -> Self {
        (value != Complex64::ZERO).into()
    }
}

impl Stored for u32 {
    #[inline(always)]
    fn to_wide(self) -> Complex64 {
        f64::from(self).into()
    }

    #[inline(always)]
    fn from_wide(value: Complex64) -> Self {
        value.re as u32
    }
}

/// Evaluates `$body` with `$T` as the [`Stored`] type for a value type.
macro_rules! with_stored_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_stored_type!($dtype, $T => $body, F32 f32, F64 f64, C32 $crate::Complex32, C64 $crate::Complex64, Bool u8, Index u32)
    };
    ($dtype:expr, $T:ident => $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::types::DType::$variant => {
                type $T = $type;
                $body
            })*
        }
    };
}
pub(super) use with_stored_type;
