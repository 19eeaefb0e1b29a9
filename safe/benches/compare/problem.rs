//! Random problems for each operation on square matrices.

use crate::common::{Number, random};
use anyhow::{Result, ensure};
use cusafe::{Device, Matrix};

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
}
