//! The inverse from a large Cholesky factor L, as LAPACK's potri finds it: Y = L⁻¹, and then a triangle of
//! Yᴴ · Y. That is a third of the work of two substitutions.

use super::problem::TriangularSolve;
use super::recursive;
use crate::backend::gpu::launch::{
    In, Kernel, Launcher, Matrices, Out, Scalar, Uplo, cuda_struct, kernel_file,
};
use crate::backend::gpu::product::Structure;
use crate::backend::gpu::vendor::Gemm;
use crate::cuda::LaunchShape;
use crate::types::{DType, Op};
use crate::{Result, Shape};

const TILE: usize = 32;

kernel_file! {
    struct MirrorParameters for "mirror.cu" declares [MirrorArguments] {
        tile: usize,
    }
}

cuda_struct! {
    struct MirrorArguments {
        x: Out<Scalar>,
        upper: In<Scalar>,
        n: u32,
    }
}

pub(super) fn kernel(dtype: DType) -> Kernel {
    MirrorParameters { tile: TILE }.kernel(dtype)
}

/// `forward` is the solve with L, and its right-hand sides are `x`, which holds the identity. `upper` is a
/// workspace of the same shape.
pub(super) fn invert(
    launcher: Launcher<'_>,
    plan: &recursive::Plan,
    [x, upper]: [Matrices<'_>; 2],
    forward: TriangularSolve<'_>,
) -> Result<()> {
    let Shape { batch, rows: n, .. } = x.shape;
    plan.solve(launcher, forward.for_identity())?;
    let y = forward.x;
    let gram = Gemm::product(upper.submatrix(0, 0), [y.read_as(Op::Adjoint), y], [n; 3], batch);
    // SAFETY: all are whole square matrices, and the result has its own memory.
    unsafe { launcher.multiply_submatrices(gram, Structure { wanted: Uplo::Upper, full_cols: 0 }) }?;

    let arguments = MirrorArguments { x: x.into(), upper: upper.into(), n: n as u32 };
    let shape = LaunchShape::blocks(batch * n.div_ceil(TILE).pow(2), 8 * TILE as u32);
    // SAFETY: both have this shape, and each tile has a block.
    unsafe { launcher.launch(kernel(launcher.dtype), "mirror", shape, arguments) }
}
