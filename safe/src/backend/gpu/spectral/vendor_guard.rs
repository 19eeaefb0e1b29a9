//! Keeps cuSOLVER's eigenproblems from underflowing, and checks their results.

use super::scaled_copy::{Findings, PrepareArguments};
use crate::Result;
use crate::backend::gpu::launch::{
    Extents, In, Launcher, Matrices, Out, Real, ScalarSlot, cuda_struct, precompiled_file,
};

precompiled_file!(FILE for "vendor_guard" declares [PrepareArguments, JudgeValuesArguments, JudgeErrorsArguments]);

cuda_struct! {
    struct JudgeValuesArguments {
        rejections: Out<i32>,
        values: Out<Real>,
        found: In<Real>,
        extents: Extents,
        is_shifted: bool,
    }

    struct JudgeErrorsArguments {
        limit: ScalarSlot,
        rejections: Out<i32>,
        errors: In<Real>,
        batch: usize,
    }
}

impl Launcher<'_> {
    /// Scales `a` in place, and raises the entries whose squares would underflow.
    pub(super) fn scale_and_guard(self, a: Matrices<'_>, findings: Findings<'_>) -> Result<()> {
        // SAFETY: the findings are for these matrices.
        unsafe {
            self.launch_threads(&FILE, "scale_and_guard", a.len(), PrepareArguments::new(a, a, findings))
        }
    }

    /// Judges the eigenvalues that cuSOLVER has `found`, and writes those of the scaled matrices to the
    /// findings.
    pub(super) fn judge_values(
        self,
        rejections: Matrices<'_>,
        findings: Findings<'_>,
        found: Matrices<'_>,
        is_shifted: bool,
    ) -> Result<()> {
        let arguments = JudgeValuesArguments {
            rejections: rejections.into(),
            values: findings.values.into(),
            found: found.into(),
            extents: Extents::of(found.shape),
            is_shifted,
        };
        // SAFETY: both sets of values have one shape, and each of their columns has a rejection.
        unsafe { self.launch_threads(&FILE, "judge_values", found.len(), arguments) }
    }

    /// `errors` has a real number for each matrix.
    pub(super) fn judge_errors(
        self,
        rejections: Matrices<'_>,
        errors: Matrices<'_>,
        limit: f64,
    ) -> Result<()> {
        let arguments = JudgeErrorsArguments {
            limit: self.scalar(limit.into()),
            rejections: rejections.into(),
            errors: errors.into(),
            batch: errors.shape.batch,
        };
        // SAFETY: each error has a rejection.
        unsafe { self.launch_threads(&FILE, "judge_errors", arguments.batch, arguments) }
    }
}
