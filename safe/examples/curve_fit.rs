//! Fits a dose-response curve to each of a million series by Levenberg and Marquardt's method. Each fit has its own damping,
//! and stops when it has converged. On a GPU, all steps of all fits are one kernel.

use anyhow::{Result, ensure};
use cusafe::{Axis, Device, Expr, Generator, Layout, Matrix, Status, fuse, fuse_each, repeat_while};

pub(crate) const SAMPLES: usize = 64;
const MOST_STEPS: usize = 10;
const NOISE: f32 = 0.02;
/// A fit has converged once the cosine between its residual and each column of its Jacobian is below this.
const TOLERANCE: f32 = 0.01;

/// A logistic curve at the doses `t`, and its Jacobian.
fn curve(parameters: Expr<f32>, t: Expr<f32>) -> (Expr<f32>, Expr<f32>) {
    let [base, rise, centre, steepness] = [0, 1, 2, 3].map(|k| parameters.block(k..=k, ..));
    let share = (((centre - t) * steepness).exp() + 1.0).recip();
    let slope = rise * share * (1.0f32 - share);
    let derivatives = [Expr::full((1, 1), 1.0), share, slope * -steepness, slope * (t - centre)];
    (base + rise * share, Expr::concat(Axis::Cols, &derivatives))
}

/// Gives the parameters of each fit. The status lists those that have not converged.
pub(crate) fn fit(Series { doses, responses, guess, .. }: &Series) -> cusafe::Result<(Matrix<f32>, Status)> {
    fuse_each((doses, responses, guess), |(t, y, guess)| {
        // Some parameters, with the cost, the curvature and the gradient there.
        let evaluate = |parameters: Expr<f32>| {
            let (model, jacobian) = curve(parameters, t);
            let residual = y - model;
            [parameters, residual.t().matmul(residual), jacobian.t().matmul(jacobian), jacobian.t().matmul(residual)]
        };
        let is_unfinished = |([_, cost, curvature, gradient], _): ([Expr<f32>; 4], _)| {
            gradient.abs().gt((curvature.diagonal() * cost).sqrt() * TOLERANCE).any(Axis::Rows)
        };
        let start = (evaluate(guess), Expr::full((1, 1), 0.1f32));
        let ([parameters, ..], _) = repeat_while(MOST_STEPS, start, is_unfinished, |(best, damping), _| {
            let [parameters, cost, curvature, gradient] = best;
            let damped = curvature + Expr::from_diagonal(curvature.diagonal() * damping);
            let trial = evaluate(parameters + damped.cholesky().solve(gradient));
            let is_better = trial[1].lt(cost);
            let better = std::array::from_fn(|part| is_better.select(trial[part], best[part]));
            (better, damping * is_better.select(0.1, 10.0))
        });
        parameters
    })
}

/// Noisy samples of random curves, and one guess for all of them.
pub(crate) struct Series {
    doses: Matrix<f32>,
    responses: Matrix<f32>,
    guess: Matrix<f32>,
    truth: Matrix<f32>,
}

impl Series {
    pub(crate) fn new(device: &Device, count: usize) -> Result<Self> {
        let mut generator = Generator::new(device, 1)?;
        let guess = Matrix::from_slice(device, (4, 1), Layout::ColMajor, &[0.5, 2.0, 0.0, 2.0])?;
        let truth = generator.normal((count, 4, 1), 0.0, 0.2)?.add(&guess)?;
        let noise = generator.normal((count, SAMPLES, 1), 0.0, NOISE)?;
        let doses = noise.map(|noise| noise.index(Axis::Rows).cast::<f32>() / 8.0 - 4.0)?;
        let responses = fuse((&truth, &doses, &noise), |(truth, t, noise)| curve(truth, t).0 + noise)?;
        Ok(Self { doses, responses, guess, truth })
    }
}

fn main() -> Result<()> {
    run(&Device::best()?, 1_000_000)
}

pub(crate) fn run(device: &Device, count: usize) -> Result<()> {
    let series = Series::new(device, count)?;
    let (parameters, status) = fit(&series)?;
    let is_close = fuse((&parameters, &series.truth, &series.doses), |(found, truth, t)| {
        let jacobian = curve(truth, t).1;
        let standard_errors = jacobian.t().matmul(jacobian).inverse().diagonal().sqrt() * NOISE;
        (found - truth).abs().lt(standard_errors * 7.0).all(Axis::Rows)
    })?;
    let (converged, close) = (count - status.failures()?.len(), is_close.count()?);
    println!(
        "on {device}: {converged} of {count} fits have converged, and {close} are within 7 standard errors"
    );
    ensure!(converged == count && close == count, "some are off");
    Ok(())
}
