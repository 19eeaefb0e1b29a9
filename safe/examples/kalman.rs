//! Tracks a million targets in space, each with a Kalman filter of six states and three measurements. A gate rejects the
//! measurements that are clutter. On a GPU a step is one kernel, and nothing in the loop waits.

use anyhow::{Result, ensure};
use cusafe::{Axis, Device, Expr, Generator, Layout, Matrix, Status, fuse, fuse_into_each};
use nalgebra::{Matrix3, Matrix3x6, Matrix6, Vector3, Vector6};

const STEPS: usize = 20;
const PROCESS_NOISE: f32 = 0.01;
const MEASUREMENT_NOISE: f32 = 0.25;
/// A true measurement has a greater squared Mahalanobis distance than this about once in a million times.
const GATE: f32 = 30.7;

/// Each position moves by its velocity.
fn motion() -> Matrix6<f32> {
    Matrix6::from_fn(|row, col| f32::from(col == row || col == row + 3))
}

/// Updates the states `x` and their covariances `p`, from the motion `f` and the measured positions `z`.
fn step(
    x: &mut Matrix<f32>,
    p: &mut Matrix<f32>,
    f: &Matrix<f32>,
    z: &Matrix<f32>,
) -> cusafe::Result<Status> {
    fuse_into_each((x, p), (f, z), |(x, p), (f, z)| {
        let (x, p) = (f.matmul(x), f.matmul(p).matmul(f.t()) + Expr::identity((6, 6)) * PROCESS_NOISE);
        let (innovation, hp) = (z - x.block(..3, ..), p.block(..3, ..));
        let s = (p.block(..3, ..3) + Expr::identity((3, 3)) * MEASUREMENT_NOISE).cholesky();
        let weighted = s.solve(innovation);
        let is_inside = innovation.t().matmul(weighted).lt(GATE);
        (
            is_inside.select(x + hp.t().matmul(weighted), x),
            is_inside.select(p - hp.t().matmul(s.solve(hp)), p),
        )
    })
}

fn main() -> Result<()> {
    run(&Device::best()?, 1_000_000)
}

pub(crate) fn run(device: &Device, count: usize) -> Result<()> {
    let mut generator = Generator::new(device, 1)?;
    let velocity = generator.normal::<f32>((count, 3, 1), 0.0, 1.0)?;
    let f = Matrix::from_slice(device, (6, 6), Layout::ColMajor, motion().as_slice())?;
    let (mut x, mut p) = (Matrix::zeros(device, (count, 6, 1))?, Matrix::identity(device, (count, 6, 6))?);
    let mut log = Vec::new();
    for time in 1..=STEPS {
        let noise = generator.normal((count, 3, 1), 0.0, MEASUREMENT_NOISE.sqrt())?;
        let chance = generator.uniform::<f32>((count, 1, 1))?;
        let measured = fuse((&velocity, &noise, &chance), |(velocity, noise, chance)| {
            // A tenth of the measurements are clutter, far from the target.
            velocity * time as f32 + noise + chance.lt(0.1).select(100.0, 0.0)
        })?;
        log.push((step(&mut x, &mut p, &f, &measured)?, measured.view(count - 1..)?.try_clone()?));
    }
    log.iter().try_for_each(|(status, _)| status.check())?;
    let error = fuse((&x, &velocity), |(x, velocity)| (x.block(3.., ..) - velocity).abs().mean(Axis::All))?;
    let error = error.get(0, 0, 0)?;
    println!("on {device}: after {STEPS} steps, the velocities of {count} targets are off by {error:.3}");
    ensure!(error < 0.1, "the filters have lost track");

    // The last filter again, from the textbook.
    let last = Vector6::from_vec(x.view(count - 1..)?.to_vec(Layout::ColMajor)?);
    let (f, h, mut x, mut p) = (motion(), Matrix3x6::identity(), Vector6::zeros(), Matrix6::identity());
    for (_, measured) in &log {
        (x, p) = (f * x, f * p * f.transpose() + Matrix6::identity() * PROCESS_NOISE);
        let innovation = Vector3::from_vec(measured.to_vec(Layout::ColMajor)?) - h * x;
        let s = h * p * h.transpose() + Matrix3::identity() * MEASUREMENT_NOISE;
        let inverse = s.try_inverse().unwrap_or_default();
        if innovation.dot(&(inverse * innovation)) < GATE {
            let gain = p * h.transpose() * inverse;
            (x, p) = (x + gain * innovation, p - gain * h * p);
        }
    }
    ensure!((last - x).norm() < 1e-4 * x.norm(), "nalgebra finds {x}, not {last}");
    Ok(())
}
