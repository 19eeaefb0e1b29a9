//! Gaussian-process regression of a noisy sine: the kernel matrix, its Cholesky factor, a solve and the log-likelihood.
//! Only the results leave the device.

use anyhow::{Context, Result, ensure};
use cusafe::{Device, Expr, Generator, Layout, Matrix, fuse};
use nalgebra::{DMatrix, DVector};
use std::f64::consts::TAU;

const NOISE: f64 = 0.1;
const QUERIES: [f64; 3] = [1.0, 4.5, 8.0];

/// The covariance of each point of the column `a` with each point of the column `b`.
fn kernel(a: Expr<f64>, b: Expr<f64>) -> Expr<f64> {
    ((a - b.t()).powi(2) * -0.5).exp()
}

fn main() -> Result<()> {
    run(&Device::best()?, 2000)
}

pub(crate) fn run(device: &Device, n: usize) -> Result<()> {
    let mut generator = Generator::new(device, 3)?;
    let x = generator.uniform((n, 1))?.scaled(10.0)?;
    let y = fuse((&x, &generator.normal((n, 1), 0.0, NOISE)?), |(x, noise)| x.sin() + noise)?;
    let queries = Matrix::from_slice(device, (QUERIES.len(), 1), Layout::ColMajor, &QUERIES)?;

    let (predicted, misfit) = fuse((&x, &y, &queries), |(x, y, queries)| {
        let factor = (kernel(x, x) + Expr::identity((n, n)) * NOISE.powi(2)).cholesky();
        let weights = factor.solve(y);
        (kernel(queries, x).matmul(weights), y.t().matmul(weights) + factor.log_determinant())
    })?;
    let (predicted, misfit) = (predicted.to_vec(Layout::ColMajor)?, misfit.get(0, 0, 0)?);
    let likelihood = -(misfit + n as f64 * TAU.ln()) / 2.0;
    println!("on {device}: log-likelihood {likelihood:.3}; at {QUERIES:?} it predicts {predicted:.3?}");
    ensure!(QUERIES.iter().zip(predicted).all(|(x, y)| (x.sin() - y).abs() < NOISE), "the fit is poor");

    // The misfit again, with nalgebra.
    let (x, y) = (x.to_vec(Layout::ColMajor)?, DVector::from_vec(y.to_vec(Layout::ColMajor)?));
    let prior = DMatrix::from_fn(n, n, |row, col| (-0.5 * (x[row] - x[col]).powi(2)).exp());
    let factor = (prior + DMatrix::identity(n, n) * NOISE.powi(2)).cholesky().context("no factor")?;
    let right = y.dot(&factor.solve(&y)) + factor.ln_determinant();
    ensure!((misfit - right).abs() < 1e-8 * right.abs(), "nalgebra finds {right}, not {misfit}");
    Ok(())
}
