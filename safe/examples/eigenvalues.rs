//! A custom call to a routine that cusafe does not wrap: cuSOLVER's eigenvalues of a general matrix, on a `Matrix` and with the
//! thread's own handle. It needs a GPU, and CUDA 12.6 Update 2 or later.

use anyhow::{Result, ensure};
use cusafe::cusolver_sys::{cudaDataType, cusolverDnXgeev, cusolverDnXgeev_bufferSize, cusolverEigMode_t};
use cusafe::{Axis, Buffer, Complex64, Device, Expr, Matrix};
use std::f64::consts::TAU;
use std::ptr::null_mut;

const REAL: cudaDataType = cudaDataType::CUDA_R_64F;
const COMPLEX: cudaDataType = cudaDataType::CUDA_C_64F;
const NO_VECTORS: cusolverEigMode_t = cusolverEigMode_t::CUSOLVER_EIG_MODE_NOVECTOR;

/// The routine overwrites its matrix, so this takes it.
fn eigenvalues(mut a: Matrix<f64>) -> Result<Vec<Complex64>> {
    ensure!(a.batch() == 1 && a.rows() == a.cols(), "this needs one square matrix");
    let (device, n) = (a.device().clone(), i64::try_from(a.rows())?);
    let mut values = Buffer::<Complex64>::zeros(&device, a.rows())?;

    let (mut device_bytes, mut host_bytes) = (0, 0);
    device.stream()?.with_raw((&a, &values), |scope, [a, values]| {
        let handle = scope.cusolver()?;
        // SAFETY: `a` is n × n, `values` has n elements, and no vectors are asked for.
        #[rustfmt::skip]
        unsafe {
            cusolverDnXgeev_bufferSize(
                handle, null_mut(), NO_VECTORS, NO_VECTORS, n, REAL, a as _, n, COMPLEX, values as _,
                REAL, null_mut(), n, REAL, null_mut(), n, REAL, &mut device_bytes, &mut host_bytes,
            )
        }?;
        Ok(())
    })?;

    let (mut on_device, mut on_host) = (Buffer::<u8>::zeros(&device, device_bytes)?, vec![0u8; host_bytes]);
    let mut info = Buffer::<i32>::zeros(&device, 1)?;
    let operands = (&mut a, &mut values, &mut on_device, &mut info);
    let outcome = device.stream()?.with_raw(operands, |scope, [a, values, on_device, info]| {
        let (handle, on_host) = (scope.cusolver()?, on_host.as_mut_ptr().cast());
        // SAFETY: as above, and both workspaces have the sizes that were asked for.
        #[rustfmt::skip]
        unsafe {
            cusolverDnXgeev(
                handle, null_mut(), NO_VECTORS, NO_VECTORS, n, REAL, a as _, n, COMPLEX, values as _,
                REAL, null_mut(), n, REAL, null_mut(), n, REAL, on_device as _, device_bytes, on_host, host_bytes, info as _,
            )
        }?;
        Ok(())
    });
    // cusafe does not know of the host's workspace, which must outlive the work.
    device.synchronize().and(outcome)?;
    ensure!(info.to_vec()? == [0], "the iteration did not converge");
    Ok(values.to_vec()?)
}

fn main() -> Result<()> {
    run(&Device::cuda(0)?, 500)
}

pub(crate) fn run(device: &Device, n: usize) -> Result<()> {
    // The eigenvalues of a cyclic shift are the roots of unity.
    let identity = Matrix::<f64>::identity(device, (n, n))?;
    let shift = identity.map(|i| Expr::concat(Axis::Cols, &[i.block(.., 1..), i.block(.., ..1)]))?;
    let values = eigenvalues(shift)?;
    println!("on {device}: the eigenvalues begin with {:.4?}", &values[..n.min(3)]);
    let is_found = |root: Complex64| values.iter().any(|value| (value - root).norm() < 1e-12);
    ensure!((0..n).all(|k| is_found(Complex64::cis(TAU * k as f64 / n as f64))), "they are off");
    Ok(())
}
