//! Tracks a million targets in space, each with a Kalman filter of six states and three
//! measurements. Nothing in the loop waits for the device.

use anyhow::{Result, ensure};
use cusafe::{Device, Generator, Layout, Matrix, Status};
use nalgebra::{Matrix3, Matrix3x6, Matrix6, Vector3, Vector6};
use std::time::Instant;

const STEPS: usize = 20;
const PROCESS_NOISE: f32 = 0.01;
const MEASUREMENT_NOISE: f32 = 0.25;

/// Each position moves by its velocity.
fn motion() -> Matrix6<f32> {
    Matrix6::from_fn(|row, col| f32::from(col == row || col == row + 3))
}

pub(crate) struct Filters {
    motion: Matrix<f32>,
    observation: Matrix<f32>,
    state: Matrix<f32>,
    covariance: Matrix<f32>,
}

impl Filters {
    pub(crate) fn new(device: &Device, count: usize) -> Result<Self> {
        Ok(Self {
            motion: Matrix::from_slice(device, (6, 6), Layout::ColMajor, motion().as_slice())?,
            observation: Matrix::identity(device, (3, 6))?,
            state: Matrix::zeros(device, (count, 6, 1))?,
            covariance: Matrix::identity(device, (count, 6, 6))?,
        })
    }

    pub(crate) fn step(&mut self, measured: &Matrix<f32>) -> Result<Status> {
        let Self { motion: f, observation: h, state: x, covariance: p } = self;
        *x = f.matmul(&*x)?;
        *p = f.matmul(&*p)?.matmul(f.t())?;
        p.add_to_diagonal(PROCESS_NOISE)?;

        let hp = h.matmul(&*p)?;
        let mut s = hp.matmul(h.t())?;
        s.add_to_diagonal(MEASUREMENT_NOISE)?;
        let (transposed_gain, status) = s.solve_each(&hp)?;
        let innovation = measured.sub(&h.matmul(&*x)?)?;
        x.gemm(1.0, transposed_gain.t(), &innovation, 1.0)?;
        p.gemm(-1.0, transposed_gain.t(), &hp, 1.0)?;
        Ok(status)
    }
}

fn main() -> Result<()> {
    run(&Device::best()?, 1_000_000)
}

pub(crate) fn run(device: &Device, count: usize) -> Result<()> {
    let (mut generator, mut velocity) = (Generator::new(device, 1)?, Matrix::zeros(device, (count, 3, 1))?);
    generator.fill_normal(&mut velocity, 0.0, 1.0)?;
    let (mut filters, mut log, start) = (Filters::new(device, count)?, Vec::new(), Instant::now());
    for time in 1..=STEPS {
        let mut measured = Matrix::zeros(device, (count, 3, 1))?;
        generator.fill_normal(&mut measured, 0.0, MEASUREMENT_NOISE.sqrt())?;
        measured.add_scaled(time as f32, &velocity)?;
        log.push((filters.step(&measured)?, measured.view(count - 1..)?.to_device(device)?));
    }
    log.iter().try_for_each(|(status, _)| status.check())?;
    println!("{STEPS} steps of {count} filters on {device}, with start-up: {:.1?}", start.elapsed());

    // The last filter again, from the textbook.
    let (f, h, mut x, mut p) = (motion(), Matrix3x6::identity(), Vector6::zeros(), Matrix6::identity());
    for (_, measured) in &log {
        (x, p) = (f * x, f * p * f.transpose() + Matrix6::identity() * PROCESS_NOISE);
        let s = h * p * h.transpose() + Matrix3::identity() * MEASUREMENT_NOISE;
        let gain = p * h.transpose() * s.try_inverse().unwrap_or_default();
        x += gain * (Vector3::from_vec(measured.to_vec(Layout::ColMajor)?) - h * x);
        p -= gain * h * p;
    }
    let last = filters.state.view(count - 1..)?;
    println!("the last state: {}", last.t().to_matrix()?);
    let error = (Vector6::from_vec(last.to_vec(Layout::ColMajor)?) - x).norm() / x.norm();
    ensure!(error < 1e-4, "it is off by {error:e}");
    Ok(())
}
