//! The swaps, the scaling and the checks around a substitution in global memory.

use super::problem::Substitution;
use crate::backend::RightHandSides;
use crate::backend::gpu::launch::{
    FactorBatch, Factors, KernelFile, Launcher, Matrices, Out, Statuses, Systems, Workspace, cuda_struct,
    lanes_for, precompiled_file,
};
use crate::types::Code;
use crate::{Result, Shape};

precompiled_file!(LOAD_RHS for "load_rhs" declares [Inspection, InspectArguments, ColumnsArguments]);
precompiled_file!(CHECK_SOLUTIONS for "check_solutions" declares [Inspection, ColumnsArguments]);

cuda_struct! {
    /// What is worked out once for each factor, and not for each of its right-hand sides.
    struct Inspection {
        /// If `has_origins`, the row of the right-hand side that LU's swaps bring to each row.
        origins: Out<i32>,
        has_origins: bool,
        /// False at first.
        has_extreme_pivot: Out<bool>,
    }

    struct InspectArguments {
        factors: FactorBatch,
        inspection: Inspection,
        /// The rows of all the factors.
        count: usize,
        n: i32,
        /// For triangles, whose zero pivots no factorisation has reported.
        triangle_codes: Out<Code>,
    }

    /// For the kernels in which a few lanes take each column of the solutions.
    struct ColumnsArguments {
        systems: Systems,
        factors: FactorBatch,
        inspection: Inspection,
        batch: usize,
        n: i32,
        lane_count: i32,
        /// The exponent that each right-hand side was scaled by.
        rhs_shifts: Out<i16>,
        codes: Out<Code>,
    }

}

/// Who applies the row swaps of LU factors.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Swaps {
    /// They are applied on the way from `b` to `x`.
    Applied,
    LeftToVendor,
}

/// The state that lasts from before a substitution until after it.
pub(super) struct Surroundings<'a> {
    launcher: Launcher<'a>,
    task: Substitution<'a>,
    statuses: Statuses<'a>,
    /// Two bytes for each factor: first whether each has an extreme pivot, and then each triangle's code.
    findings: Workspace,
    origins: Option<Workspace>,
    rhs_shifts: Workspace,
}

impl<'a> Surroundings<'a> {
    pub(super) fn new(
        launcher: Launcher<'a>,
        task: Substitution<'a>,
        swaps: Swaps,
        statuses: Statuses<'a>,
    ) -> Result<Self> {
        let (Shape { batch, rows: n, cols }, factors) = (task.x.shape, task.a.shape.batch);
        let has_origins = swaps == Swaps::Applied && matches!(task.factors, Factors::Lu { .. });
        let origins =
            has_origins.then(|| launcher.workspace((factors, n, 1), size_of::<i32>())).transpose()?;
        let rhs_shifts = launcher.workspace((batch, cols, 1), size_of::<i16>())?;
        let findings = launcher.workspace((2 * factors, 1, 1), 1)?;
        launcher.clear(findings.matrices())?;
        Ok(Self { launcher, task, statuses, findings, origins, rhs_shifts })
    }

    /// Where the failures of triangles go. Factors have their codes already.
    pub(super) fn triangle_codes(&self) -> Option<Matrices<'_>> {
        matches!(self.task.factors, Factors::Triangular(..)).then(|| self.factor_codes())
    }

    fn factor_codes(&self) -> Matrices<'_> {
        let factors = self.task.a.shape.batch;
        self.task.factor_codes.unwrap_or(self.findings.matrices().slice(factors..2 * factors))
    }

    fn columns(&self) -> ColumnsArguments {
        let Substitution { x, a, b, factors, .. } = self.task;
        ColumnsArguments {
            systems: Systems::new(x, b),
            factors: FactorBatch::new(a, factors, Some(self.factor_codes())),
            inspection: Inspection {
                origins: self.origins.as_ref().map(Workspace::matrices).into(),
                has_origins: self.origins.is_some(),
                has_extreme_pivot: self.findings.matrices().into(),
            },
            batch: x.shape.batch,
            n: x.shape.rows as i32,
            lane_count: lanes_for(x.shape.rows) as i32,
            rhs_shifts: self.rhs_shifts.matrices().into(),
            codes: self.statuses.codes.into(),
        }
    }

    fn for_each_column(&self, file: &'static KernelFile, kernel: &str) -> Result<()> {
        let Shape { batch, rows, cols } = self.task.x.shape;
        // SAFETY: the extents are those of `x`, which `b` and the factors fit. Each column has a shift, each
        // factor and each solution has a code, and the pivots and any origins are within range.
        unsafe { self.launcher.launch_threads(file, kernel, batch * cols * lanes_for(rows), self.columns()) }
    }

    /// Inspects the factors, and puts the right-hand sides in `x`. Extreme columns are scaled on the way.
    pub(super) fn begin(&self) -> Result<()> {
        let ColumnsArguments { factors, inspection, n, .. } = self.columns();
        let count = self.task.a.shape.batch * self.task.a.shape.rows;
        let arguments =
            InspectArguments { factors, inspection, count, n, triangle_codes: self.triangle_codes().into() };
        // SAFETY: the factors are square, and each has its findings and any origins.
        unsafe { self.launcher.launch_threads(&LOAD_RHS, "inspect_factors", count, arguments) }?;
        match (self.task.b, self.task.factors) {
            // The vendor's routines write the inverse from LU factors without reading `x`.
            (RightHandSides::Identity, Factors::Lu { .. }) if self.origins.is_none() => {
                self.launcher.clear(self.statuses.codes)
            }
            _ => self.for_each_column(&LOAD_RHS, "prepare_rhs"),
        }
    }

    /// Scales the solutions back, solves again those that went out of range, and reports the failures.
    pub(super) fn finish(&self) -> Result<()> {
        self.for_each_column(&CHECK_SOLUTIONS, "finish_solutions")?;
        self.launcher.fill_failed_with_nan(self.task.x, self.factor_codes(), self.statuses)
    }
}
