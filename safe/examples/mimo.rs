//! Detects QPSK symbols that were sent over many MIMO channels, by minimum mean square error.

use anyhow::{Context, Result, ensure};
use cusafe::{Complex32, Device, Generator, Layout, Matrix};
use nalgebra::DMatrix;

pub(crate) const RECEIVERS: usize = 16;
pub(crate) const SENDERS: usize = 8;
const NOISE_POWER: f32 = 0.1;

/// (HᴴH + σ²I)⁻¹ Hᴴ y
pub(crate) fn detect(channel: &Matrix<Complex32>, received: &Matrix<Complex32>) -> Result<Matrix<Complex32>> {
    let mut gram = channel.adjoint().matmul(channel)?;
    gram.add_to_diagonal(NOISE_POWER.into())?;
    Ok(gram.solve(&channel.adjoint().matmul(received)?)?)
}

fn nearest_symbol(z: &Complex32) -> Complex32 {
    Complex32::new(z.re.signum(), z.im.signum()) / 2f32.sqrt()
}

fn main() -> Result<()> {
    run(&Device::best()?, 1 << 18)
}

pub(crate) fn run(device: &Device, count: usize) -> Result<()> {
    let mut generator = Generator::new(device, 5)?;
    let mut normal = |rows, cols, deviation: f32| {
        let mut values = Matrix::<Complex32>::zeros(device, (count, rows, cols))?;
        generator.fill_normal(&mut values, 0.0, deviation).map(|()| values)
    };
    let sent: Vec<_> =
        normal(SENDERS, 1, 1.0)?.to_vec(Layout::ColMajor)?.iter().map(nearest_symbol).collect();
    let channel = normal(RECEIVERS, SENDERS, 1.0)?;
    let signal =
        channel.matmul(&Matrix::from_slice(device, (count, SENDERS, 1), Layout::ColMajor, &sent)?)?;
    let received = signal.add(&normal(RECEIVERS, 1, NOISE_POWER.sqrt())?)?;

    let estimates = detect(&channel, &received)?.to_vec(Layout::ColMajor)?;
    let errors =
        estimates.iter().map(nearest_symbol).zip(&sent).filter(|(found, sent)| found != *sent).count();
    println!("on {device}: {errors} of {} symbols are wrong", sent.len());
    ensure!(errors <= sent.len() / 1000, "that is too many");

    // The first channel again, as a regularised least-squares problem.
    let first = |a: &Matrix<Complex32>| -> Result<_> {
        let host = DMatrix::from_vec(RECEIVERS, a.cols(), a.view(..1)?.to_vec(Layout::ColMajor)?);
        Ok(host.resize_vertically(RECEIVERS + SENDERS, Complex32::ZERO))
    };
    let mut stacked = first(&channel)?;
    stacked.rows_mut(RECEIVERS, SENDERS).fill_diagonal(NOISE_POWER.sqrt().into());
    let (q, r) = stacked.qr().unpack();
    let right = r.solve_upper_triangular(&q.ad_mul(&first(&received)?)).context("the channel is singular")?;
    ensure!(
        right.iter().zip(estimates).all(|(right, found)| (right - found).norm() < 1e-4),
        "nalgebra differs"
    );
    Ok(())
}
