//! Batched products of middling real matrices, on the tensor cores.

use super::Product;
use super::catalogue::{File, Kernel, kernel_file};
use super::job::Job;
use super::tuning::{self, TensorTiling};
use crate::Result;
use crate::backend::Op;
use crate::cuda::LaunchShape;
use crate::element::Kind;

static TENSOR_PRODUCT: File = kernel_file!(
    "tensor_product.cu",
    "M",
    "N",
    "K",
    "OP_A",
    "OP_B",
    "WARP_ROWS",
    "WARP_COLS",
    "WARPS_DOWN",
    "WARPS_ACROSS",
    "DEPTH",
    "STAGES",
    "VECTOR",
    "RUN",
    "PITCH_A",
    "PITCH_B",
    "RESIDENT"
);

/// The most that a thread moves at once.
const VECTOR_BYTES: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Plan {
    kernel: Kernel,
    tiles: u32,
    shape: LaunchShape,
}

impl Plan {
    /// If the kernel suits this card and this product.
    pub(super) fn new(job: Job<'_>, Product { c, a, b, depth, .. }: Product<'_>) -> Option<Self> {
        let (context, kind, extents) =
            (job.scope.running().context(), job.kind, [c.shape.rows, c.shape.cols, depth]);
        if !context.has_double_tensor_cores() || (kind == Kind::F32 && context.settings().tf32()) {
            return None;
        }
        let repeats = a.0.shape.batch.min(b.0.shape.batch) < c.shape.batch;
        let tiling @ TensorTiling { warps, .. } =
            tuning::tensor_product(kind, extents, c.shape.batch, repeats)?;
        let starts = [c, a.0, b.0].into_iter().flat_map(|slab| [slab.entry(0, 0), slab.entry(0, 1)]);
        let alignment = 1 << starts.fold(VECTOR_BYTES as u64, |bits, start| bits | start).trailing_zeros();
        let (kernel, shared_bytes) = specialise(kind, extents, [a.1, b.1], tiling, alignment / kind.size());
        let [rows, cols] = tiling.tile();
        let tiles = c.shape.batch * c.shape.rows.div_ceil(rows) * c.shape.cols.div_ceil(cols);
        let blocks = if tiling.persists { tiles.min(tiling.resident * job.multiprocessors()) } else { tiles };
        let shape = LaunchShape::blocks(blocks, (32 * warps[0] * warps[1]) as u32)
            .with_shared_memory(shared_bytes as u32);
        // A block counts up to a grid beyond the last tile.
        let fits =
            tiles <= i32::MAX as usize && shared_bytes <= context.properties().max_shared_memory as usize;
        fits.then_some(Self { kernel, tiles: tiles as u32, shape })
    }
}

/// The kernel for columns that start on multiples of `vector` elements, and its shared memory.
fn specialise(
    kind: Kind,
    [m, n, k]: [usize; 3],
    ops: [Op; 2],
    tiling: TensorTiling,
    vector: usize,
) -> (Kernel, usize) {
    let (TensorTiling { warp, warps, depth, stages, resident, .. }, [rows, cols]) = (tiling, tiling.tile());
    let run = vector.min(if warp[0] % 32 == 0 { 4 } else { 2 });
    // A slice's pitch and columns. The padding puts the reads of a warp on different banks.
    let slice = |lines: usize, are_columns: bool, run: usize| match (are_columns, run) {
        (false, _) => (lines + VECTOR_BYTES / kind.size(), depth),
        (true, 1) => (depth | 8, lines),
        (true, _) => (depth + 4, lines),
    };
    let (a, b) = (slice(rows, ops[0] != Op::Plain, run), slice(cols, ops[1] == Op::Plain, 1));
    let [op_a, op_b] = ops.map(|op| usize::from(op != Op::Plain));
    let values = [
        m, n, k, op_a, op_b, warp[0], warp[1], warps[0], warps[1], depth, stages, vector, run, a.0, b.0,
        resident,
    ];
    (Kernel::new(&TENSOR_PRODUCT, kind, &values), stages * (a.0 * a.1 + b.0 * b.1) * kind.size())
}

pub(super) fn product(
    job: Job<'_>,
    plan: Plan,
    Product { c, a, b, alpha, beta, .. }: Product<'_>,
) -> Result<()> {
    let [stride_a, stride_b] = [a.0, b.0].map(|operand| operand.stride() as u32);
    let args = (c, a.0, b.0, stride_a, stride_b, plan.tiles, job.scalar(alpha), job.scalar(beta));
    // SAFETY: the plan is for these extents, this batch and the alignment of these operands.
    unsafe { job.launch(plan.kernel, "product", plan.shape, args) }
}

/// Both layouts of each operand, with and without whole vectors.
#[cfg(feature = "__internals")]
pub(super) fn variants(kind: Kind) -> impl Iterator<Item = Kernel> {
    let cases = [([256; 3], Op::Plain, VECTOR_BYTES / kind.size()), ([31, 50, 45], Op::Transposed, 1)];
    cases.into_iter().filter_map(move |(extents, op, vector)| {
        Some(
            specialise(
                kind,
                extents,
                [op; 2],
                tuning::tensor_product(kind, extents, 1 << 20, false)?,
                vector,
            )
            .0,
        )
    })
}
