//! What the benchmarks share: element types, random data, the clock and the Python peers.

#![allow(dead_code, reason = "each benchmark uses its own part of this module")]

pub(crate) mod case;
pub(crate) mod python;
pub(crate) mod steps;
pub(crate) mod work;

use anyhow::Result;
use cusafe::{Complex32, Complex64, Device, Element, Generator, Matrix};
use std::time::Instant;

pub(crate) trait Number: Element {
    const NAME: &'static str;
    fn of(value: f32) -> Self;
}

macro_rules! numbers {
    ($($type:ty: $name:literal),*) => {$(
        impl Number for $type {
            const NAME: &'static str = $name;

            fn of(value: f32) -> Self {
                <Self as Element>::Real::from(value).into()
            }
        }
    )*};
}
numbers!(f32: "f32", f64: "f64", Complex32: "c32", Complex64: "c64");

/// The median wall time of warm runs, each with a synchronisation.
pub(crate) fn median_milliseconds<R>(device: &Device, mut run: impl FnMut() -> Result<R>) -> Result<f64> {
    let mut once = || -> Result<f64> {
        let start = Instant::now();
        let _result = std::hint::black_box(run()?);
        device.synchronize()?;
        Ok(start.elapsed().as_secs_f64() * 1e3)
    };
    once()?;
    let mut times = vec![once()?];
    for _ in 0..((20.0 / times[0]) as usize).clamp(2, 40) {
        times.push(once()?);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

/// Enough matrices of order `n` to fill the card.
pub(crate) fn full_batch(n: usize) -> usize {
    ((1 << 26) / (n * n)).clamp(2, 1 << 22)
}

pub(crate) fn random<T: Number>(device: &Device, shape: (usize, usize, usize)) -> Result<Matrix<T>> {
    seeded(device, shape, shape.2 as u64)
}

pub(crate) fn seeded<T: Number>(
    device: &Device,
    shape: (usize, usize, usize),
    seed: u64,
) -> Result<Matrix<T>> {
    let mut a = Matrix::zeros(device, shape)?;
    Generator::new(device, seed)?.fill_normal(&mut a, 0, 1)?;
    Ok(a)
}

/// Puts a variant such as `GroupLanes=8,GroupBlockThreads=128` in force on this thread.
#[cfg(feature = "__internals")]
pub(crate) fn override_tuning(variant: &str) -> Result<()> {
    let pairs = variant.split(',').filter_map(|pair| pair.split_once('='));
    let values: Vec<_> =
        pairs.map(|(name, value)| Ok((name.parse()?, value.parse()?))).collect::<Result<_>>()?;
    // SAFETY: whoever runs the benchmark vouches for the values.
    unsafe { cusafe::__internals::override_tuning(&values) };
    Ok(())
}
