//! Householder's QR in global memory, where the vendor has no sound routine.

use super::factorisation::{ApplyArguments, PassOperands};
use super::tree::Pass;
use crate::backend::gpu::launch::{
    Launcher, Matrices, Out, Scalar, SubmatrixBatch, cuda_struct, lanes_for, precompiled_file,
};
use crate::cuda::LaunchShape;
use crate::{Result, Shape};

precompiled_file!(FILE for "unblocked_qr" declares [FactorPlainlyArguments, Pass, PassOperands, ApplyArguments]);

cuda_struct! {
    struct FactorPlainlyArguments {
        factors: SubmatrixBatch,
        taus: Out<Scalar>,
        batch: usize,
        rows: usize,
        cols: usize,
        /// The threads of one matrix: a power of two up to 32, or the block.
        group_size: i32,
    }
}

impl Launcher<'_> {
    /// Factors the finite `a` in place. `taus` has one for each step.
    pub(super) fn factor_plainly(self, a: Matrices<'_>, taus: Matrices<'_>) -> Result<()> {
        const THREADS: usize = 256;
        let Shape { batch, rows, cols } = a.shape;
        let group_size = if a.shape.size() > 2048 { THREADS } else { lanes_for(rows) };
        let factors = a.submatrix(0, 0).into();
        let arguments = FactorPlainlyArguments {
            factors,
            taus: taus.into(),
            batch,
            rows,
            cols,
            group_size: group_size as i32,
        };
        let shape = LaunchShape::blocks((batch * group_size).div_ceil(THREADS), THREADS as u32);
        // SAFETY: the extents are those of `a`, and each of its matrices has its taus.
        unsafe { self.launch(FILE.kernel(self.dtype), "factor_plainly", shape, arguments) }
    }
}
