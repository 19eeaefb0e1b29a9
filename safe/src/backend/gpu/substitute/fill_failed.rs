//! Marks the solutions of failed systems.

use crate::Result;
use crate::backend::gpu::launch::{
    In, Launcher, Matrices, Out, Outcomes, Scalar, Statuses, cuda_struct, precompiled_file,
};
use crate::types::Code;

precompiled_file!(FILE for "fill_failed" declares [FillFailedArguments]);

cuda_struct! {
    struct FillFailedArguments {
        x: Out<Scalar>,
        batch: usize,
        /// The elements of each matrix.
        size: usize,
        threads_per_matrix: usize,
        factor_codes: In<Code>,
        is_factor_shared: bool,
        outcomes: Outcomes,
    }
}

impl Launcher<'_> {
    /// Passes the factors' failures on to the solutions, and fills each failed solution with NaN.
    pub(in crate::backend::gpu) fn fill_failed_with_nan(
        self,
        x: Matrices<'_>,
        factor_codes: Matrices<'_>,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        let (batch, size) = (x.shape.batch, x.shape.size());
        let threads_per_matrix = size.div_ceil(64);
        let arguments = FillFailedArguments {
            x: x.into(),
            batch,
            size,
            threads_per_matrix,
            factor_codes: factor_codes.into(),
            is_factor_shared: factor_codes.shape.batch == 1,
            outcomes: statuses.into(),
        };
        // SAFETY: the codes have the batch of `x`, and the factors' codes have that batch or are one.
        unsafe { self.launch_threads(&FILE, "fill_failed_with_nan", batch * threads_per_matrix, arguments) }
    }
}
