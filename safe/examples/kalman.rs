//! Tracks many targets in a plane, each with a Kalman filter of four states and two measurements, and then
//! smooths the tracks by Rauch, Tung and Striebel's method. On a GPU, both passes over all steps are one
//! kernel.

use anyhow::{Result, ensure};
use cusafe::Axis::{All, Batch, Cols, Rows};
use cusafe::{Device, Draws, Expr, Generator, Layout, Matrix, fuse, gradient, repeat, scan, scan_back};
use nalgebra::{Matrix2, Matrix2x4, Matrix4, Vector2, Vector4};

/// The variance of each state before the first measurement.
const PRIOR: f32 = 10.0;

/// A state and its covariance.
type Belief = (Expr<f32>, Expr<f32>);

/// Each position moves by its velocity.
fn motion() -> Matrix4<f32> {
    Matrix4::from_fn(|row, col| f32::from(col == row || col == row + 2))
}

fn prior() -> Belief {
    (Expr::zeros((4, 1)), Expr::identity((4, 4)) * PRIOR)
}

fn predict(f: Expr<f32>, variances: Expr<f32>, (x, p): Belief) -> Belief {
    (f.matmul(x), f.matmul(p).matmul(f.t()) + Expr::identity((4, 4)) * variances.at(0, 0))
}

/// Also gives the log-likelihood of the measured position, but for a constant.
fn correct(variances: Expr<f32>, (x, p): Belief, position: Expr<f32>) -> (Belief, Expr<f32>) {
    let (hp, innovation) = (p.block(..2, ..), position - x.block(..2, ..));
    let spread = (p.block(..2, ..2) + Expr::identity((2, 2)) * variances.at(1, 0)).cholesky();
    let gain = spread.solve(hp).t();
    let surprise = spread.log_determinant() + innovation.t().matmul(spread.solve(innovation));
    ((x + gain.matmul(innovation), p - gain.matmul(hp)), surprise * -0.5)
}

/// Gives each track's log-likelihood, and its gradient in the two variances.
pub(crate) fn likelihood(tracks: &Tracks) -> cusafe::Result<(Matrix<f32>, Matrix<f32>)> {
    fuse((&tracks.measured, &tracks.variances, &tracks.motion), |(z, variances, f)| {
        gradient(variances, |variances| {
            let (_, total) = repeat(z.cols(), (prior(), Expr::zeros((1, 1))), |(belief, total), t| {
                let (filtered, likelihood) =
                    correct(variances, predict(f, variances, belief), z.take(Cols, t));
                (filtered, total + likelihood)
            });
            total
        })
    })
}

/// Gives the smoothed states and their covariances, each with the steps side by side.
pub(crate) fn smooth(tracks: &Tracks) -> cusafe::Result<(Matrix<f32>, Matrix<f32>)> {
    fuse((&tracks.measured, &tracks.variances, &tracks.motion), |(z, variances, f)| {
        let predict = |belief| predict(f, variances, belief);
        let (last, (states, covariances)) = scan(z.cols(), prior(), |belief, t| {
            let (filtered, _) = correct(variances, predict(belief), z.take(Cols, t));
            (filtered, filtered)
        });
        let (_, smoothed) = scan_back(z.cols(), predict(last), |(later_x, later_p), t| {
            let (x, p) = (states.take(Cols, t), covariances.take(Cols, t * 4 + f.index(Rows)));
            let (predicted_x, predicted_p) = predict((x, p));
            let gain = predicted_p.cholesky().solve(f.matmul(p)).t();
            let smoothed = (
                x + gain.matmul(later_x - predicted_x),
                p + gain.matmul(later_p - predicted_p).matmul(gain.t()),
            );
            (smoothed, smoothed)
        });
        smoothed
    })
}

/// Simulated targets.
pub(crate) struct Tracks {
    motion: Matrix<f32>,
    /// Those of each target's process and measurements.
    variances: Matrix<f32>,
    positions: Matrix<f32>,
    measured: Matrix<f32>,
}

impl Tracks {
    pub(crate) fn new(device: &Device, count: usize, steps: usize) -> Result<Self> {
        let mut generator = Generator::new(device, 1)?;
        let motion = Matrix::from_slice(device, (4, 4), Layout::ColMajor, motion().as_slice())?;
        let typical = Matrix::from_slice(device, (2, 1), Layout::ColMajor, &[0.01, 0.25])?;
        let (variances, (positions, measured)) =
            fuse((&motion, &typical, &mut generator), |(f, typical, random): (_, _, Draws)| {
                let variances = typical * (random.uniform::<f32>((count, 2, 1)) + 0.5);
                let noise =
                    |rows, kind| random.normal::<f32>((count, rows, 1)) * variances.at(kind, 0).sqrt();
                let (_, history) = scan(steps, Expr::zeros((4, 1)), |x, _| {
                    let x = f.matmul(x) + noise(4, 0);
                    (x, (x.block(..2, ..), x.block(..2, ..) + noise(2, 1)))
                });
                (variances, history)
            })?;
        Ok(Self { motion, variances, positions, measured })
    }
}

fn main() -> Result<()> {
    run(&Device::best()?, 10_000, 1000)
}

pub(crate) fn run(device: &Device, count: usize, steps: usize) -> Result<()> {
    let tracks = Tracks::new(device, count, steps)?;
    let (states, _) = smooth(&tracks)?;
    let errors = fuse((&states, &tracks.measured, &tracks.positions), |(x, z, truth)| {
        [x.block(..2, ..), z].map(|estimate| (estimate - truth).abs().mean(All))
    })?;
    let (smoothed, measured) = (errors[0].get(0, 0, 0)?, errors[1].get(0, 0, 0)?);
    println!(
        "on {device}: {count} smoothed tracks are off by {smoothed:.3}, and their measurements by {measured:.3}"
    );
    ensure!(smoothed < 0.6 * measured, "the filters have lost track");

    // At the true variances, the gradient of the likelihood is noise around zero.
    let bias = likelihood(&tracks)?
        .1
        .map(|slopes| slopes.mean(Batch).abs() / slopes.abs().mean(Batch))?
        .to_vec(Layout::ColMajor)?;
    ensure!(bias.iter().all(|&share| share < 0.5), "the gradients are biased by {bias:?}");

    let of_last_track = |matrices: &Matrix<f32>| matrices.view(count - 1..)?.to_vec(Layout::ColMajor);
    let found = Vector4::from_column_slice(&of_last_track(&states)?[..4]);
    let right =
        first_state_by_the_textbook(&of_last_track(&tracks.measured)?, &of_last_track(&tracks.variances)?);
    ensure!((found - right).norm() < 1e-3, "nalgebra finds {right}, not {found}");
    Ok(())
}

fn first_state_by_the_textbook(measured: &[f32], variances: &[f32]) -> Vector4<f32> {
    let (f, h) = (motion(), Matrix2x4::identity());
    let predict = |x, p| (f * x, f * p * f.transpose() + Matrix4::identity() * variances[0]);
    let (mut x, mut p, mut filtered) = (Vector4::zeros(), Matrix4::identity() * PRIOR, Vec::new());
    for z in measured.chunks(2).map(Vector2::from_column_slice) {
        (x, p) = predict(x, p);
        let s = h * p * h.transpose() + Matrix2::identity() * variances[1];
        let gain = p * h.transpose() * s.try_inverse().unwrap_or_default();
        (x, p) = (x + gain * (z - h * x), p - gain * h * p);
        filtered.push((x, p));
    }
    filtered.into_iter().rev().skip(1).fold(x, |later, (x, p)| {
        let (predicted_x, predicted_p) = predict(x, p);
        x + p * f.transpose() * predicted_p.try_inverse().unwrap_or_default() * (later - predicted_x)
    })
}
