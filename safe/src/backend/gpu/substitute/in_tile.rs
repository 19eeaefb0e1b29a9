//! Small systems with a few right-hand sides, in one launch.

use super::Problem;
use super::Substitution;
use crate::Result;
use crate::backend::gpu::cards::Card;
use crate::backend::gpu::launch::{
    FactorBatch, Form, Kernel, Launcher, Outcomes, Region, Statuses, Systems, TileLayout, TileOrder,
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
        region: Region,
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
    pub(super) fn new(card: &Card, Problem { kind, x, is_shared, reading }: Problem) -> Option<Self> {
        let order @ TileOrder { n, is_exact } = card.tile_order(x.rows, x.batch)?;
        let group = card.substitution_group(kind, order, x, is_shared)?;
        // An odd pitch keeps transposed reads off one bank. The tile's extra bytes must not be none.
        let layout = TileLayout::new(kind, group, n | 1, n, 2 * n);
        // A size class takes these as arguments, so any values will do, as long as they are always the same.
        let (form, region, op) = if is_exact { reading } else { (Form::Lu, Region::Whole, Op::Plain) };
        let parameters = SubstituteParameters {
            n,
            is_exact,
            lanes: group.lanes,
            warps: group.warps,
            threads: group.threads,
            pitch: layout.pitch,
            stride: layout.stride,
            form,
            region,
            op,
        };
        card.can_run(layout.shared_bytes)
            .then(|| Self { kernel: parameters.kernel(kind), shape: layout.launch_shape(x.batch) })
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
