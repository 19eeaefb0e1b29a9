//! Our kernels that finish a small matrix in one launch.

use super::catalogue::{File, Kernel, kernel_file};
use super::job::{Job, Outcome, Slab, nullable};
use super::support::Part;
use super::tuning::{self, Cholesky, Team};
use super::{Product, Substitution};
use crate::Result;
use crate::backend::{Op, shift_count};
use crate::cuda::{Arg, LaunchShape};
use crate::element::Kind;

static ELIMINATE: File =
    kernel_file!("eliminate.cu", "N", "LANES", "WARPS", "THREADS", "PITCH", "STRIDE", "GOAL");
static SUBSTITUTE: File =
    kernel_file!("substitute.cu", "N", "LANES", "WARPS", "THREADS", "PITCH", "STRIDE", "FORM", "PART", "OP");
static INVERT_2X2: File = kernel_file!("invert_2x2.cu", "THREADS", "PER_THREAD");
static CHOLESKY: File = kernel_file!("cholesky.cu", "N", "LANES", "WARPS", "THREADS", "PITCH", "STRIDE");
static CHOLESKY_BLOCK: File = kernel_file!("cholesky_block.cu", "WIDTH", "THREADS");
static PRODUCT: File = kernel_file!(
    "product.cu",
    "M",
    "N",
    "K",
    "OP_A",
    "OP_B",
    "REPEATS_A",
    "REPEATS_B",
    "TILE_ROWS",
    "TILE_COLS",
    "MATRICES",
    "THREADS"
);

/// What any card gives a block without being asked.
const STATIC_SHARED_BYTES: usize = 48 << 10;

/// `eliminate.cu` has the same numbers.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    Inverse = 0,
    Lu = 1,
    Solve = 2,
}

/// A kernel with the shape of its blocks.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    kernel: Kernel,
    matrices_a_block: usize,
    threads: usize,
    tile_bytes: usize,
    /// An upper bound, which includes what the kernel declares itself.
    pub(super) shared_bytes: usize,
}

impl Plan {
    fn for_team(file: &'static File, kind: Kind, n: usize, team: Team, pitch: usize, more: &[usize]) -> Self {
        // The pivot order lies behind each tile, and in an elimination so do the shifts.
        let side_bytes = 2 * n + if file.name == ELIMINATE.name { 2 * shift_count(n) } else { 0 };
        // An odd multiple of the lanes puts the teams of a warp on different banks.
        let stride = ((n * pitch + side_bytes.div_ceil(kind.size())).div_ceil(team.lanes) | 1) * team.lanes;
        let (Team { lanes, warps, threads }, mut values) = (team, [0; 9]);
        values[..6].copy_from_slice(&[n, lanes, warps, threads, pitch, stride]);
        values[6..][..more.len()].copy_from_slice(more);
        let matrices_a_block = threads / lanes / warps;
        let tile_bytes = matrices_a_block * stride * kind.size();
        let shared_bytes = tile_bytes + 2 * n.next_multiple_of(32) * kind.size();
        Self { kernel: Kernel::new(file, kind, &values), matrices_a_block, threads, tile_bytes, shared_bytes }
    }

    pub(super) fn elimination(kind: Kind, n: usize, batch: usize, goal: Goal) -> Option<Self> {
        tuning::elimination(kind, n, batch)
            .map(|team| Self::for_team(&ELIMINATE, kind, n, team, n, &[goal as usize]))
    }

    pub(super) fn inverse_2x2(kind: Kind) -> Option<Self> {
        tuning::inverse_2x2(kind).map(|[threads, per_thread]| Self {
            kernel: Kernel::new(&INVERT_2X2, kind, &[threads, per_thread]),
            matrices_a_block: threads * per_thread,
            threads,
            tile_bytes: 0,
            shared_bytes: 0,
        })
    }

    fn substitution(kind: Kind, n: usize, cols: usize, (form, part, op): (usize, Part, Op)) -> Option<Self> {
        // An odd pitch keeps transposed reads off one bank.
        tuning::substitution(kind, n, cols).map(|team| {
            Self::for_team(&SUBSTITUTE, kind, n, team, n | 1, &[form, part.0 as usize, op as usize])
        })
    }

    pub(super) fn for_substitution(kind: Kind, task: &Substitution<'_>) -> Option<Self> {
        Self::substitution(kind, task.x.shape.rows, task.x.shape.cols, task.factors.reading())
    }

    pub(super) fn cholesky(kind: Kind, n: usize, batch: usize) -> Option<Self> {
        Some(match tuning::cholesky(kind, n, batch)? {
            Cholesky::InRegisters(team) => Self::for_team(&CHOLESKY, kind, n, team, n, &[]),
            Cholesky::InBlock { width, threads } => Self {
                kernel: Kernel::new(&CHOLESKY_BLOCK, kind, &[width, threads]),
                matrices_a_block: 1,
                threads: n.next_multiple_of(32),
                tile_bytes: 0,
                shared_bytes: 0,
            },
        })
    }

    pub(super) fn product(
        kind: Kind,
        extents @ [m, n, k]: [usize; 3],
        ops: [Op; 2],
        repeats: [bool; 2],
    ) -> Option<Self> {
        let ([tile_rows, tile_cols], threads) = tuning::product(kind, extents)?;
        let (team, bytes) = (m.div_ceil(tile_rows) * n.div_ceil(tile_cols), |rows: usize, cols: usize| {
            (rows * cols + rows.max(cols) + 1) * kind.size()
        });
        let own = |size, repeats| if repeats { 0 } else { size };
        let (operands, varying) =
            (bytes(m, k) + bytes(k, n), own(bytes(m, k), repeats[0]) + own(bytes(k, n), repeats[1]));
        // Half of the limit, so that several blocks share a multiprocessor.
        let matrices_a_block =
            (threads / team).min(STATIC_SHARED_BYTES / 2 / varying.max(bytes(m, n))).max(1);
        let (threads, shared_bytes) = (
            threads.max(team.next_multiple_of(32)),
            (operands + (matrices_a_block - 1) * varying).max(matrices_a_block * bytes(m, n)),
        );
        let values = [
            m,
            n,
            k,
            ops[0] as usize,
            ops[1] as usize,
            repeats[0].into(),
            repeats[1].into(),
            tile_rows,
            tile_cols,
            matrices_a_block,
            threads,
        ];
        (shared_bytes <= STATIC_SHARED_BYTES).then(|| Self {
            kernel: Kernel::new(&PRODUCT, kind, &values),
            matrices_a_block,
            threads,
            tile_bytes: 0,
            shared_bytes,
        })
    }

    fn shape(self, batch: usize) -> LaunchShape {
        LaunchShape::blocks(batch.div_ceil(self.matrices_a_block), self.threads as u32)
            .with_shared_memory(self.tile_bytes as u32)
    }
}

/// The kernels' `Systems`.
fn systems(x: Slab<'_>, b: Option<Slab<'_>>) -> [u64; 4] {
    [nullable(Some(x)), nullable(b), b.map_or(0, Slab::stride) as u64, x.shape.cols as u64]
}

/// `extra` is the pivots for LU, and the right-hand side for a solve.
pub(super) fn eliminate(
    job: Job<'_>,
    plan: Plan,
    out: Slab<'_>,
    a: Slab<'_>,
    extra: Option<Slab<'_>>,
    kept_shifts: Option<Slab<'_>>,
    outcome: Outcome<'_>,
) -> Result<()> {
    let (batch, systems) = (a.shape.batch, systems(out, extra));
    // SAFETY: the plan is for the order of `a`, and the goal's other operands fit its batch.
    unsafe {
        job.launch(
            plan.kernel,
            "eliminate",
            plan.shape(batch),
            (
                Arg::plain(&systems),
                a,
                batch,
                nullable(extra),
                nullable(kept_shifts),
                outcome.codes,
                outcome.alarm,
            ),
        )
    }
}

/// `x` may be `a`. Both are aligned to 16 bytes.
pub(super) fn invert_2x2(
    job: Job<'_>,
    plan: Plan,
    x: Slab<'_>,
    a: Slab<'_>,
    outcome: Outcome<'_>,
) -> Result<()> {
    let args = (x, a, a.shape.batch, outcome.codes, outcome.alarm);
    // SAFETY: both have this batch of matrices of order 2, and so have the codes.
    unsafe { job.launch(plan.kernel, "invert_2x2", plan.shape(a.shape.batch), args) }
}

pub(super) fn substitute(
    job: Job<'_>,
    plan: Plan,
    task: Substitution<'_>,
    outcome: Outcome<'_>,
) -> Result<()> {
    let (batch, systems) = (task.x.shape.batch, systems(task.x, task.b));
    let args = (
        Arg::plain(&systems),
        task.a,
        batch,
        task.a.shape.batch == 1,
        nullable(task.factors.pivots()),
        nullable(task.factors.shifts()),
        nullable(task.earlier),
        outcome.codes,
        outcome.alarm,
    );
    // SAFETY: the plan is for this order and form; LU and Cholesky factors have codes, and LU's pivots are within range.
    unsafe { job.launch(plan.kernel, "substitute", plan.shape(batch), args) }
}

pub(super) fn cholesky(
    job: Job<'_>,
    plan: Plan,
    l: Slab<'_>,
    a: Slab<'_>,
    outcome: Outcome<'_>,
) -> Result<()> {
    // A block for each matrix needs the order, and a team the batch.
    let extent = if plan.tile_bytes == 0 { Arg::from(a.shape.rows as i32) } else { a.shape.batch.into() };
    // SAFETY: the plan is for the order of `a`, and `l` has its shape.
    unsafe {
        job.launch(
            plan.kernel,
            "cholesky",
            plan.shape(a.shape.batch),
            (l, a, extent, outcome.codes, outcome.alarm),
        )
    }
}

pub(super) fn product(job: Job<'_>, plan: Plan, task: Product<'_>) -> Result<()> {
    let batch = task.c.shape.batch;
    // SAFETY: the plan is for these extents, and knows which operands repeat.
    unsafe {
        job.launch(
            plan.kernel,
            "product",
            plan.shape(batch),
            (task.c, task.a.0, task.b.0, batch, job.scalar(task.alpha), job.scalar(task.beta)),
        )
    }
}

/// Every branch of each kernel's source, and the largest orders.
#[cfg(feature = "__internals")]
pub(super) fn variants(kind: Kind) -> impl Iterator<Item = Kernel> {
    let eliminations =
        [(3, Goal::Lu), (13, Goal::Solve), (32, Goal::Inverse), (70, Goal::Solve), (128, Goal::Inverse)];
    let eliminations = eliminations.map(|(n, goal)| Plan::elimination(kind, n, 1 << 20, goal));
    let readings = [
        (6, (0, Part::WHOLE, Op::Plain)),
        (33, (1, crate::Triangle::Lower.into(), Op::Plain)),
        (3, (2, crate::Triangle::UnitUpper.into(), Op::Adjoint)),
    ];
    let substitutions = readings.map(|(n, reading)| Plan::substitution(kind, n, 1, reading));
    let choleskys = [3, 32, 256].map(|n| Plan::cholesky(kind, n, 1 << 20));
    let products = [([3, 5, 8], [Op::Adjoint, Op::Transposed], true), ([33; 3], [Op::Plain; 2], false)]
        .map(|(extents, ops, repeats)| Plan::product(kind, extents, ops, [repeats, false]));
    eliminations
        .into_iter()
        .chain(substitutions)
        .chain(choleskys)
        .chain(products)
        .chain([Plan::inverse_2x2(kind)])
        .flatten()
        .map(|plan| plan.kernel)
}
