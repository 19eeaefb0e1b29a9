//! Fits a dose-response curve to each of a million series by Levenberg and Marquardt's method. Each fit has
//! its own damping, and stops when it has converged. On a GPU, all steps of all fits are one kernel.

use anyhow::{Result, ensure};
use cusafe::{
    Axis, Device, Element, Expr, Generator, Layout, Matrix, Status, fuse, fuse_each, jacobian, repeat_while,
};

pub(crate) const SAMPLES: usize = 64;
const MOST_STEPS: usize = 10;
const NOISE: f32 = 0.02;
const TOLERANCE: f64 = 0.01;

/// The parameters at which any `model` is closest to the column `y`, by least squares. A fit has converged
/// once the cosine between its residual and each column of its Jacobian is below `tolerance`.
pub(crate) fn levenberg_marquardt<R: Element<Real = R>>(
    model: impl Fn(Expr<R>) -> Expr<R>,
    (y, guess): (Expr<R>, Expr<R>),
    most_steps: usize,
    tolerance: f64,
) -> Expr<R> {
    let is_unfinished = |([_, cost, curvature, slope], _): ([Expr<R>; 4], _)| {
        slope.abs().gt((curvature.diagonal() * cost).sqrt() * tolerance).any(Axis::Rows)
    };
    let start = (evaluate(&model, y, guess), Expr::full((1, 1), 0.1));
    repeat_while(most_steps, start, is_unfinished, |state, _| step(&model, y, state)).0[0]
}

/// The best parameters so far, as [`evaluate`] gives them, and the damping.
type Progress<R> = ([Expr<R>; 4], Expr<R>);

/// Some parameters, with the cost, the curvature and the downhill slope there.
pub(crate) fn evaluate<R: Element<Real = R>>(
    model: impl Fn(Expr<R>) -> Expr<R>,
    y: Expr<R>,
    parameters: Expr<R>,
) -> [Expr<R>; 4] {
    let (values, jacobian) = jacobian(parameters, model);
    let residual = y - values;
    [parameters, residual.t().matmul(residual), jacobian.t().matmul(jacobian), jacobian.t().matmul(residual)]
}

pub(crate) fn step<R: Element<Real = R>>(
    model: impl Fn(Expr<R>) -> Expr<R>,
    y: Expr<R>,
    (best, damping): Progress<R>,
) -> Progress<R> {
    let [parameters, cost, curvature, slope] = best;
    let damped = curvature + Expr::from_diagonal(curvature.diagonal() * damping);
    let trial = evaluate(model, y, parameters + damped.cholesky().solve(slope));
    // Near the solution, rounding hides what a step gains.
    let is_better = trial[1].lt(cost * (1.0 + 1e-9));
    let better = std::array::from_fn(|part| is_better.select(trial[part], best[part]));
    (better, damping * is_better.select::<R>(0.1, 10.0))
}

/// The standard deviations of fitted parameters, for samples whose own is 1.
pub(crate) fn deviations<R: Element<Real = R>>(
    model: impl Fn(Expr<R>) -> Expr<R>,
    parameters: Expr<R>,
) -> Expr<R> {
    jacobian(parameters, model).1.qr().r().inverse().norm_over(Axis::Cols)
}

/// A logistic curve at the doses `t`.
fn curve(parameters: Expr<f32>, t: Expr<f32>) -> Expr<f32> {
    let [base, rise, centre, steepness] = [0, 1, 2, 3].map(|k| parameters.at(k, 0));
    base + rise * (((centre - t) * steepness).exp() + 1.0).recip()
}

/// Gives the parameters of each fit. The status lists those that have not converged.
pub(crate) fn fit(Series { doses, responses, guess, .. }: &Series) -> cusafe::Result<(Matrix<f32>, Status)> {
    fuse_each((doses, responses, guess), |(t, y, guess)| {
        levenberg_marquardt(|parameters| curve(parameters, t), (y, guess), MOST_STEPS, TOLERANCE)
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
        let responses = fuse((&truth, &doses, &noise), |(truth, t, noise)| curve(truth, t) + noise)?;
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
        let standard_errors = deviations(|parameters| curve(parameters, t), truth) * NOISE;
        (found - truth).abs().lt(standard_errors * 7.0).all(Axis::Rows)
    })?;
    let (converged, close) = (count - status.failures()?.len(), is_close.count()?);
    println!(
        "on {device}: {converged} of {count} fits have converged, and {close} are within 7 standard errors"
    );
    ensure!(converged == count && close == count, "some are off");
    Ok(())
}
