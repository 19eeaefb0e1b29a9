//! The types that whole numbers are drawn as.

/// `u32`, `i32`, `u64` or `i64`.
///
/// ```
/// use cusafe::{Buffer, Device, Generator};
///
/// let device = Device::best()?;
/// let mut generator = Generator::new(&device, 42)?;
/// let mut dice = Buffer::<u32>::zeros(&device, 10)?;
/// generator.fill_integers(&mut dice, 1..=6)?;
/// assert!(dice.to_vec()?.iter().all(|face| (1..=6).contains(face)));
/// # Ok::<(), cusafe::Error>(())
/// ```
#[expect(private_bounds, reason = "sealed")]
pub trait Integer: sealed::Integer + bytemuck::Pod {}

/// What a Bernoulli draw is stored as, zero or one: `u8`, an [`Integer`], `f32` or `f64`.
///
/// ```
/// use cusafe::{Buffer, Device, Generator};
///
/// let device = Device::best()?;
/// let mut generator = Generator::new(&device, 42)?;
/// let mut coins = Buffer::<u8>::zeros(&device, 10)?;
/// generator.fill_bernoulli(&mut coins, 0.5)?;
/// assert!(coins.to_vec()?.iter().all(|&side| side <= 1));
/// # Ok::<(), cusafe::Error>(())
/// ```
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
