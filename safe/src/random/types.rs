//! The types that whole numbers are drawn as.

/// `u32`, `i32`, `u64` or `i64`.
#[expect(private_bounds, reason = "sealed")]
pub trait Integer: sealed::Integer + bytemuck::Pod {}

/// What a Bernoulli draw is stored as, zero or one: `u8`, an [`Integer`], `f32` or `f64`.
#[expect(private_bounds, reason = "sealed")]
pub trait Indicator: sealed::Indicator + bytemuck::Pod {}

pub(super) mod sealed {
    pub(crate) trait Integer: Into<i128> {
        const LEAST: i128;
        const GREATEST: i128;
    }

    pub(crate) trait Indicator {
        const BITS_OF_ONE: u64;
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Integer for $type {}

        impl sealed::Integer for $type {
            const LEAST: i128 = <$type>::MIN as i128;
            const GREATEST: i128 = <$type>::MAX as i128;
        }
    )*};
}
integers!(u32, i32, u64, i64);

macro_rules! indicators {
    ($($($type:ty),* => $one:expr;)*) => {$($(
        impl Indicator for $type {}

        impl sealed::Indicator for $type {
            const BITS_OF_ONE: u64 = $one;
        }
    )*)*};
}
indicators! {
    u8, u32, i32, u64, i64 => 1;
    f32 => 1f32.to_bits() as u64;
    f64 => 1f64.to_bits();
}
