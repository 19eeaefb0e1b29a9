//! Gaussian-process regression of a noisy sine: a Cholesky factor, a solve and the log-likelihood.

use anyhow::{Context, Result, ensure};
use cusafe::{Device, Generator, Layout, Matrix};
use nalgebra::{DMatrix, DVector};
use std::f64::consts::TAU;

const NOISE: f64 = 0.1;

fn main() -> Result<()> {
    run(&Device::best()?, 2000)
}

fn covariances(rows: &[f64], cols: &[f64]) -> DMatrix<f64> {
    DMatrix::from_fn(rows.len(), cols.len(), |row, col| (-(rows[row] - cols[col]).powi(2) / 2.0).exp())
}

pub(crate) fn run(device: &Device, n: usize) -> Result<()> {
    let upload = |a: &DMatrix<f64>| Matrix::from_slice(device, a.shape(), Layout::ColMajor, a.as_slice());
    let (inputs, queries): (Vec<_>, _) =
        ((0..n).map(|at| 10.0 * at as f64 / n as f64).collect(), [1.0, 4.5, 8.0]);
    let mut y = Matrix::zeros(device, (n, 1))?;
    Generator::new(device, 3)?.fill_normal(&mut y, 0.0, NOISE)?;
    y.add_scaled(1.0, &upload(&DMatrix::from_fn(n, 1, |row, _| inputs[row].sin()))?)?;

    let prior = covariances(&inputs, &inputs) + DMatrix::identity(n, n) * NOISE.powi(2);
    let factor = upload(&prior)?.cholesky()?;
    let weights = factor.solve(&y)?;
    let predicted = upload(&covariances(&queries, &inputs))?.matmul(&weights)?.to_vec(Layout::ColMajor)?;
    let misfit = y.t().matmul(&weights)?.add(&factor.log_determinant()?)?.to_vec(Layout::ColMajor)?[0];
    let likelihood = -(misfit + n as f64 * TAU.ln()) / 2.0;
    println!("on {device}: log-likelihood {likelihood:.3}; at {queries:?} it predicts {predicted:.3?}");

    let (y, factor) =
        (DVector::from_vec(y.to_vec(Layout::ColMajor)?), prior.cholesky().context("no factor")?);
    let right = y.dot(&factor.solve(&y)) + factor.ln_determinant();
    ensure!((misfit - right).abs() < 1e-8 * right.abs(), "nalgebra finds {right}, not {misfit}");
    ensure!(queries.iter().zip(predicted).all(|(x, y)| (f64::sin(*x) - y).abs() < NOISE), "the fit is poor");
    Ok(())
}
