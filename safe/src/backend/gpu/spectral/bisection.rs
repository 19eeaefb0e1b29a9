//! The eigenvalues of real tridiagonal matrices, without their vectors.

use super::reduction::Tridiagonal;
use crate::Result;
use crate::backend::gpu::launch::{In, Kernel, Launcher, Matrices, Out, Real, cuda_struct, kernel_file};
use crate::cuda::LaunchShape;
use crate::types::DType;

/// Small blocks spread the eigenvalues of one matrix over the card.
const THREADS: usize = 64;

kernel_file! {
    struct BisectionParameters for "bisection.cu" declares [BisectionArguments] {
        threads: usize,
    }
}

cuda_struct! {
    struct BisectionArguments {
        tridiagonal: In<Real>,
        bounds: In<Real>,
        values: Out<Real>,
        rejections: Out<i32>,
        batch: usize,
        n: u32,
        lanes: i32,
    }
}

pub(super) fn kernel(dtype: DType) -> Kernel {
    BisectionParameters { threads: THREADS }.kernel(dtype.real())
}

/// Writes the rising `values`, and zeros to `rejections`.
///
/// # Safety
/// Both fit the matrices.
pub(super) unsafe fn solve(
    launcher: Launcher<'_>,
    t: Tridiagonal<'_>,
    [values, rejections]: [Matrices<'_>; 2],
) -> Result<()> {
    let lanes = launcher.card().lanes_for_bisection(values.len());
    let arguments = BisectionArguments {
        tridiagonal: t.entries.into(),
        bounds: t.bounds.into(),
        values: values.into(),
        rejections: rejections.into(),
        batch: values.shape.batch,
        n: values.shape.rows as u32,
        lanes: lanes as i32,
    };
    let shape = LaunchShape::blocks((values.len() * lanes).div_ceil(THREADS), THREADS as u32);
    // SAFETY: as the caller promises.
    unsafe { launcher.launch(kernel(launcher.dtype), "bisect", shape, arguments) }
}
