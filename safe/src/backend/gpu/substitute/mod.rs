//! Solves by substitution, from LU factors, from a Cholesky factor or with a triangle.

mod vendor;

#[cfg(feature = "__internals")]
pub(super) use vendor::FILE as AROUND_VENDOR;

use super::cards::{Card, logged};
use super::launch::{
    FactorBatch, Factors, Form, Kernel, Launcher, Matrices, Outcomes, Region, Statuses, Systems, TileLayout,
    cuda_struct, kernel_file,
};
use crate::backend::RightSides;
use crate::cuda::LaunchShape;
use crate::types::Op;
use crate::types::element::Kind;
use crate::{Result, Shape};

kernel_file! {
    struct SubstituteParameters for "substitute.cu" declares [SubstituteArguments] {
        n: usize,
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
        outcomes: Outcomes,
    }
}

/// A solve from factors.
#[derive(Clone, Copy)]
pub(super) struct Substitution<'a> {
    pub(super) x: Matrices<'a>,
    /// The packed factors.
    pub(super) a: Matrices<'a>,
    pub(super) factors: Factors<'a>,
    pub(super) b: RightSides<Matrices<'a>>,
    /// How factoring went. A triangle was not factored, so it has none.
    pub(super) factor_codes: Option<Matrices<'a>>,
}

#[derive(Debug)]
enum Plan {
    /// A thread group holds each factor in shared memory.
    InTile(Kernel, LaunchShape),
    Vendor,
}

fn plan(card: &Card, kind: Kind, x: Shape, (form, region, op): (Form, Region, Op)) -> Plan {
    let n = x.rows;
    let Some(group) = card.substitution_group(kind, n, x.cols) else { return Plan::Vendor };
    // An odd pitch keeps transposed reads off one bank. The 16-bit order of the rows lies behind each tile.
    let layout = TileLayout::new(kind, group, n | 1, n, 2 * n);
    if !card.has_few_sides(x) || !card.can_run(layout.shared_bytes) {
        return Plan::Vendor;
    }
    let parameters = SubstituteParameters {
        n,
        lanes: group.lanes,
        warps: group.warps,
        threads: group.threads,
        pitch: layout.pitch,
        stride: layout.stride,
        form,
        region,
        op,
    };
    Plan::InTile(parameters.kernel(kind), layout.launch_shape(x.batch))
}

pub(super) fn solve(launcher: Launcher<'_>, task: Substitution<'_>, statuses: Statuses<'_>) -> Result<()> {
    match logged("substitute", plan(&launcher.card(), launcher.kind, task.x.shape, task.factors.reading())) {
        Plan::InTile(kernel, shape) => {
            let arguments = SubstituteArguments {
                systems: Systems::new(task.x, task.b),
                factors: FactorBatch::new(task.a, task.factors, task.factor_codes),
                batch: task.x.shape.batch,
                outcomes: statuses.into(),
            };
            // SAFETY: the plan is for this shape and form. LU and Cholesky factors have codes, and LU's
            // pivots are within range.
            unsafe { launcher.launch(kernel, "substitute", shape, arguments) }
        }
        Plan::Vendor => vendor::solve(launcher, task, statuses),
    }
}

/// Kernels that between them reach every branch of `substitute.cu`.
#[cfg(feature = "__internals")]
pub(super) fn variants(kind: Kind) -> impl Iterator<Item = Kernel> {
    let cases = [
        (6, (Form::Lu, Region::Whole, Op::Plain)),
        (33, (Form::Cholesky, Region::Lower, Op::Plain)),
        (3, (Form::Triangular, Region::StrictUpper, Op::Adjoint)),
    ];
    cases.into_iter().filter_map(move |(n, reading)| match plan(&Card::H100, kind, (n, 1).into(), reading) {
        Plan::InTile(kernel, _) => Some(kernel),
        Plan::Vendor => None,
    })
}
