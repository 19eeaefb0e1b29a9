//! A custom call to a routine that cusafe does not wrap: cuSOLVER's factorisation of a symmetric indefinite
//! matrix, on a `Matrix` and with the thread's own handle. Its blocks show how many eigenvalues are negative.
//! It needs a GPU.

use anyhow::{Result, ensure};
use cusafe::cusolver_sys::{cublasFillMode_t, cusolverDnDsytrf, cusolverDnDsytrf_bufferSize};
use cusafe::{Buffer, Device, Generator, Layout, Matrix};

const LOWER: cublasFillMode_t = cublasFillMode_t::CUBLAS_FILL_MODE_LOWER;

/// The routine overwrites its matrix, so this takes it.
fn negative_eigenvalues(mut a: Matrix<f64>) -> Result<usize> {
    ensure!(a.batch() == 1 && a.rows() == a.cols(), "this needs one square matrix");
    let (device, n) = (a.device().clone(), i32::try_from(a.rows())?);

    let mut len = 0;
    device.stream()?.with_raw((&a,), |scope, [a]| {
        // SAFETY: `a` is n × n, and the query does not write it.
        Ok(unsafe { cusolverDnDsytrf_bufferSize(scope.cusolver()?, n, a as _, n, &mut len) }?)
    })?;

    let mut workspace = Buffer::<f64>::zeros(&device, len.try_into()?)?;
    let (mut pivots, mut info) =
        (Buffer::<i32>::zeros(&device, a.rows())?, Buffer::<i32>::zeros(&device, 1)?);
    let operands = (&mut a, &mut pivots, &mut workspace, &mut info);
    device.stream()?.with_raw(operands, |scope, [a, pivots, workspace, info]| {
        let handle = scope.cusolver()?;
        // SAFETY: `a` is n × n, there are n pivots, and the workspace has the length that was asked for.
        Ok(unsafe {
            cusolverDnDsytrf(handle, LOWER, n, a as _, n, pivots as _, workspace as _, len, info as _)
        }?)
    })?;
    ensure!(info.to_vec()? == [0], "the matrix is singular");

    // A = L D Lᵀ has the signs of D. Two negative pivots mark a 2×2 block, which has one eigenvalue of each
    // sign.
    let (pivots, diagonal) = (pivots.to_vec()?, a.diagonal()?.to_vec(Layout::ColMajor)?);
    let in_blocks = pivots.iter().filter(|&&pivot| pivot < 0).count() / 2;
    Ok(in_blocks + pivots.iter().zip(diagonal).filter(|&(&pivot, entry)| pivot > 0 && entry < 0.0).count())
}

fn main() -> Result<()> {
    run(&Device::cuda(0)?, 500)
}

pub(crate) fn run(device: &Device, n: usize) -> Result<()> {
    let a = Generator::new(device, 1)?.normal::<f64>((n, n), 0.0, 1.0)?.map(|a| a + a.t())?;
    let by_values = a.eigvalsh()?.to_vec(Layout::ColMajor)?.into_iter().filter(|&value| value < 0.0).count();
    let count = negative_eigenvalues(a)?;
    println!("on {device}: {count} of {n} eigenvalues are negative");
    ensure!(count == by_values, "the eigenvalues themselves give {by_values}");
    Ok(())
}
