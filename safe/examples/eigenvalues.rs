//! A custom call: cuSOLVER's symmetric eigensolver on a `Matrix`, with the thread's own handle. It needs a GPU.

use anyhow::{Result, ensure};
use cusafe::cusolver_sys::{
    cublasFillMode_t, cusolverDnDsyevd, cusolverDnDsyevd_bufferSize, cusolverEigMode_t,
};
use cusafe::{Buffer, Device, Layout, Matrix};
use std::f64::consts::PI;

/// Gives the eigenvalues in ascending order, and leaves the eigenvectors in `a`.
fn eigen(a: &mut Matrix<f64>) -> Result<Vec<f64>> {
    ensure!(a.batch() == 1 && a.rows() == a.cols(), "this needs one square matrix");
    let (device, n, mut room) = (a.device().clone(), i32::try_from(a.rows())?, 0);
    let (job, part) = (cusolverEigMode_t::CUSOLVER_EIG_MODE_VECTOR, cublasFillMode_t::CUBLAS_FILL_MODE_LOWER);
    let (mut values, mut info) =
        (Buffer::<f64>::zeros(&device, a.rows())?, Buffer::<i32>::zeros(&device, 1)?);
    device.stream()?.with_raw((&*a, &values), |scope, [a, values]| {
        let handle = scope.cusolver()?;
        // SAFETY: `a` is n × n, and `values` has n elements.
        Ok(unsafe { cusolverDnDsyevd_bufferSize(handle, job, part, n, a as _, n, values as _, &mut room) }?)
    })?;
    let mut work = Buffer::<f64>::zeros(&device, room.try_into()?)?;
    device.stream()?.with_raw((a, &mut values, &mut work, &mut info), |scope, [a, values, work, info]| {
        let handle = scope.cusolver()?;
        // SAFETY: as above, and `work` has the size that was asked for.
        Ok(unsafe {
            cusolverDnDsyevd(handle, job, part, n, a as _, n, values as _, work as _, room, info as _)
        }?)
    })?;
    ensure!(info.to_vec()? == [0], "the iteration did not converge");
    Ok(values.to_vec()?)
}

fn main() -> Result<()> {
    run(&Device::cuda(0)?, 1000)
}

pub(crate) fn run(device: &Device, n: usize) -> Result<()> {
    // The second difference, whose eigenvalues are known.
    let entry = |at: usize| [2.0, -1.0].get((at / n).abs_diff(at % n)).copied().unwrap_or(0.0);
    let mut a =
        Matrix::from_slice(device, (n, n), Layout::RowMajor, &(0..n * n).map(entry).collect::<Vec<_>>())?;
    let values = eigen(&mut a)?;
    println!("on {device}: the eigenvalues run from {:.3e} to {:.6}", values[0], values[n - 1]);
    let exact = (1..=n).map(|k| 2.0 - 2.0 * (PI * k as f64 / (n + 1) as f64).cos());
    ensure!(values.iter().zip(exact).all(|(found, exact)| (found - exact).abs() < 1e-12), "they are off");
    Ok(())
}
