//! Random problems for each operation, and the clock.

use anyhow::{Result, ensure};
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
    let mut a = Matrix::zeros(device, shape)?;
    Generator::new(device, shape.2 as u64)?.fill_normal(&mut a, 0, 1)?;
    Ok(a)
}

pub(crate) struct Problem<'a, T> {
    operation: &'a str,
    pub(crate) a: Matrix<T>,
    /// The right-hand side, the identity for an inverse, or a product's second operand.
    pub(crate) b: Matrix<T>,
}

impl<'a, T: Number> Problem<'a, T> {
    pub(crate) fn new(device: &Device, operation: &'a str, n: usize, batch: usize) -> Result<Self> {
        let mut a = random::<T>(device, (batch, n, n))?;
        if operation == "cholesky" {
            a = a.matmul(a.adjoint())?;
            a.add_to_diagonal(T::of(n as f32))?;
        }
        let b = match operation {
            "inverse" => Matrix::identity(device, (n, n))?,
            "product" => random(device, (batch, n, n))?,
            _ => random(device, (batch, n, 1))?,
        };
        Ok(Self { operation, a, b })
    }

    pub(crate) fn on(&self, device: &Device) -> Result<Self> {
        Ok(Self { operation: self.operation, a: self.a.to_device(device)?, b: self.b.to_device(device)? })
    }

    /// Does the operation through the public API, and reads its status.
    pub(crate) fn run(&self) -> Result<()> {
        let Self { a, b, .. } = self;
        let status = match self.operation {
            "inverse" => a.inverse_each()?.1,
            "solve" => a.solve_each(b)?.1,
            "lu" => a.lu_each()?.1,
            "cholesky" => a.cholesky_each()?.1,
            _ => return Ok(a.matmul(b).map(drop)?),
        };
        // Among millions of random matrices in single precision, one may be singular.
        ensure!(status.failures()?.len() <= a.batch() / 100_000, "random {} matrices failed", T::NAME);
        Ok(())
    }

    /// A result that every route should agree on.
    #[allow(dead_code, reason = "only `tune` compares results")]
    pub(crate) fn answer(&self) -> Result<Matrix<T>> {
        let Self { a, b, .. } = self;
        Ok(match self.operation {
            "inverse" => a.inverse_each()?.0,
            "solve" => a.solve_each(b)?.0,
            "lu" => a.lu_each()?.0.solve_each(b)?.0,
            "cholesky" => a.cholesky_each()?.0.solve_each(b)?.0,
            _ => a.matmul(b)?,
        })
    }
}
