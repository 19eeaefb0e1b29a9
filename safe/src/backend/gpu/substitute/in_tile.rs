//! Small systems with a few right-hand sides, in one launch.

use super::Substitution;
use super::problem::Problem;
use crate::Result;
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{
    FactorBatch, Form, Kernel, Launcher, Outcomes, Statuses, Systems, TileLayout, TileOrder, Uplo,
    cuda_struct, kernel_file,
};
use crate::cuda::LaunchShape;
use crate::types::Op;

kernel_file! {
    struct SubstituteParameters for "substitute.cu" declares [SubstituteArguments] {
        n: usize,
        is_exact: bool,
        lanes: usize,
        warps: usize,
        threads: usize,
        pitch: usize,
        stride: usize,
        form: Form,
        uplo: Uplo,
        op: Op,
    }
}

cuda_struct! {
    struct SubstituteArguments {
        systems: Systems,
        factors: FactorBatch,
        batch: usize,
        n: i32,
        outcomes: Outcomes,
    }
}

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) kernel: Kernel,
    shape: LaunchShape,
}

impl Plan {
    pub(super) fn new(card: &Card, Problem { dtype, x, is_shared, reading }: Problem) -> Option<Self> {
        let order @ TileOrder { n, is_exact } = card.tile_order(x.rows, x.batch)?;
        let group = card.substitution_group(dtype, order, x, is_shared)?;
        // An odd pitch avoids bank conflicts in transposed reads. Even an empty `Extra` needs some bytes.
        let layout = TileLayout::new(dtype, group, n | 1, n, 2 * n);
        // A size class reads these at run time. Fixed dummy values let all forms share one compiled kernel.
        let (form, uplo, op) = if is_exact { reading } else { (Form::Lu, Uplo::Whole, Op::Plain) };
        let parameters = SubstituteParameters {
            n,
            is_exact,
            lanes: group.lanes,
            warps: group.warps,
            threads: group.threads,
            pitch: layout.pitch,
            stride: layout.stride,
            form,
            uplo,
            op,
        };
        card.can_run(layout.shared_bytes)
            .then(|| Self { kernel: parameters.kernel(dtype), shape: layout.launch_shape(x.batch) })
    }

    pub(super) fn solve(
        self,
        launcher: Launcher<'_>,
        task: Substitution<'_>,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        let arguments = SubstituteArguments {
            systems: Systems::new(task.x, task.b),
            factors: FactorBatch::new(task.a, task.factors, task.factor_codes),
            batch: task.x.shape.batch,
            n: task.x.shape.rows as i32,
            outcomes: statuses.into(),
        };
        // SAFETY: the plan is for this shape and form. LU and Cholesky factors have codes, and LU's
        // pivots are within range.
        unsafe { launcher.launch(self.kernel, "substitute", self.shape, arguments) }
    }
}
