//! Blocked LU and inversion: our panels and swaps, with the large updates in cuBLAS.
//!
//! Eliminating a block of columns leaves multipliers M and a unit triangle L. Any other columns then
//! catch up in three moves: swap their rows, solve L · R = their pivot rows, and subtract M · R.
//! For LU, M is the rest of L. For an inverse, M covers all rows, the pivot rows start again from
//! zero, and the block's own columns catch up too, from the identity. Nothing is multiplied by the
//! inverse of a whole diagonal block, which would lose digits on ill-conditioned matrices.

use super::catalogue::{File, Kernel, kernel_file};
use super::job::{Job, Outcome, Slab, runs};
use super::scaling::ScaledFor;
use super::sweep::{Jordan, Role, Sweep, panel_kernel};
use super::tuning::{self, Blocking, MOST_BLOCKED_IN_BATCH};
use crate::Result;
use crate::cuda::{LaunchShape, Stream, compiler_version};
use crate::element::Kind;
use std::ops::Range;

static ORDER_COLUMNS: File = kernel_file!("order_columns.cu", "STRIP");

/// The bytes of each column that a block moves at a time, when it puts columns in order.
const STRIP_BYTES: usize = 64;
/// The largest cluster of any card.
const MOST_BLOCKS: usize = 16;

fn order_kernel(kind: Kind) -> Kernel {
    Kernel::new(&ORDER_COLUMNS, kind, &[STRIP_BYTES / kind.size()])
}

#[cfg(feature = "__internals")]
pub(super) fn variants(kind: Kind) -> impl Iterator<Item = Kernel> {
    let panel =
        move |(n, jordan)| Some(panel_kernel(kind, tuning::blocking(kind, n, 1, MOST_BLOCKS)?, jordan));
    let catch_up =
        |(n, width)| super::sweep::catch_up_kernel(kind, tuning::catch_up(kind, (1, n, n).into(), width));
    let others = [(1024, 32), (4096, 256), (16_384, 512)].map(catch_up);
    [(256, false), (16_384, true)].into_iter().filter_map(panel).chain(others).chain([order_kernel(kind)])
}

/// How to eliminate `a`, if this card can hold one of its panels.
pub(super) fn plan(job: Job<'_>, a: Slab<'_>, jordan: bool) -> Result<Option<Blocking>> {
    let (context, n) = (job.scope.running().context(), a.shape.rows);
    let batch = group_size(a);
    let has_clusters = context.properties().architecture.major() >= 9
        && compiler_version(context.settings()) >= Some((12, 1));
    let sizes: &[usize] = if has_clusters { &[MOST_BLOCKS, 8, 1] } else { &[1] };
    for blocking in sizes.iter().filter_map(|&most_blocks| tuning::blocking(job.kind, n, batch, most_blocks))
    {
        let largest = || {
            panel_kernel(job.kind, blocking, jordan)
                .load(context)?
                .function("panel")?
                .largest_cluster(blocking.threads as u32)
        };
        if blocking.most_blocks == 1 || largest()? >= blocking.most_blocks {
            return Ok(Some(blocking));
        }
    }
    Ok(None)
}

/// Factors the finite matrices `lu` in place.
pub(super) fn factor_lu(
    job: Job<'_>,
    blocking: Blocking,
    lu: Slab<'_>,
    pivots: Slab<'_>,
    codes: Slab<'_>,
) -> Result<()> {
    groups(lu).try_for_each(|group| {
        let [x, pivots, codes] = [lu, pivots, codes].map(|slab| slab.part(group.clone()));
        Sweep { job, blocking, x, start: 0, pivots, codes, jordan: None }
            .factor(0..x.shape.rows, &blocking.widths)
    })
}

/// `x` may be `a`.
pub(super) fn invert(
    job: Job<'_>,
    blocking: Blocking,
    x: Slab<'_>,
    a: Slab<'_>,
    outcome: Outcome<'_>,
) -> Result<()> {
    let shape = (x.shape.batch, x.shape.rows, 1);
    let (pivots, origins) = (job.workspace(shape, 4)?, job.workspace(shape, 4)?);
    let shifts = job.shifts_for(a)?;
    job.screen_and_equilibrate(x, a, ScaledFor::Inverse, shifts.slab(), outcome.codes)?;
    for group in groups(x) {
        let [x, pivots, origins, codes] =
            [x, pivots.slab(), origins.slab(), outcome.codes].map(|slab| slab.part(group.clone()));
        let inversion = Inversion { job, blocking, x, pivots, origins, codes };
        let [outer, .., panel] = blocking.widths;
        if outer > panel { inversion.look_ahead() } else { inversion.in_turn() }?;
    }
    order_columns(job, x, origins.slab(), outcome.codes)?;
    job.finish_factoring(x, ScaledFor::Inverse, shifts.slab(), outcome)
}

/// Leaves in `x` the inverse with its columns out of order.
#[derive(Clone, Copy)]
struct Inversion<'a> {
    job: Job<'a>,
    blocking: Blocking,
    x: Slab<'a>,
    pivots: Slab<'a>,
    origins: Slab<'a>,
    codes: Slab<'a>,
}

impl<'a> Inversion<'a> {
    /// The sweep over a `block` of columns, held outside the matrix.
    fn sweep(self, job: Job<'a>, start: usize, [block, lower, rows]: [Slab<'a>; 3]) -> Sweep<'a> {
        let Self { blocking, pivots, origins, codes, .. } = self;
        Sweep { job, blocking, x: block, start, pivots, codes, jordan: Some(Jordan { lower, rows, origins }) }
    }

    /// A panel at a time.
    fn in_turn(self) -> Result<()> {
        let Self { job, x, blocking: Blocking { widths: [.., panel], .. }, .. } = self;
        let (batch, n) = (x.shape.batch, x.shape.rows);
        let (block, lower) = (job.matrices((batch, n, panel))?, job.matrices((batch, panel, panel))?);
        let rows = job.matrices((batch, panel, n))?;
        runs(n, panel).try_for_each(|steps| {
            let sweep = self.sweep(job, steps.start, [block.slab(), lower.slab(), rows.slab()]);
            sweep.panel(steps.clone(), x.window(0, steps.start))?;
            sweep.catch_up(steps, x.window(0, 0), 0..n, Role::JordanOutside)
        })
    }

    /// For one matrix. An urgent stream keeps a copy of the next block up to date and factors it,
    /// while the job's own updates the whole matrix.
    fn look_ahead(self) -> Result<()> {
        // One block is filled while the second is factored and the third still read.
        const RING: usize = 3;
        let Self { job, x, blocking: Blocking { widths: widths @ [outer, ..], .. }, .. } = self;
        let (n, own) = (x.shape.rows, job.scope.running());
        let (blocks, lowers) = (job.matrices((RING, n, outer))?, job.matrices((RING, outer, outer))?);
        let (near_rows, far_rows) = (job.matrices((outer, outer))?, job.matrices((outer, n))?);
        let urgent = Stream::urgent(own.context())?;
        self.fetch(blocks.slab().at(0), 0..outer.min(n))?;
        urgent.enqueue(&[Some(own)], |scope| {
            runs(n, outer).enumerate().try_for_each(|(turn, steps)| {
                let [block, lower] = [&blocks, &lowers].map(|ring| ring.slab().at(turn % RING));
                let (next_block, next) =
                    (blocks.slab().at((turn + 1) % RING), steps.end..n.min(steps.end + outer));
                let near = self.sweep(Job { scope, ..job }, steps.start, [block, lower, near_rows.slab()]);
                near.factor(steps.clone(), &widths[1..])?;
                self.fetch(next_block, next.clone())?;
                job.clear(x.split_columns().part(steps.clone()))?;
                urgent.follow(own)?;
                own.follow(&urgent)?;
                near.catch_up(steps.clone(), next_block.window(0, 0), next.clone(), Role::JordanOutside)?;
                let far = self.sweep(job, steps.start, [block, lower, far_rows.slab()]);
                let unwanted = if tuning::skips_next_block(n) { next } else { 0..0 };
                far.catch_up_around(steps, x.window(0, 0), 0..n, Role::JordanOutside, unwanted)
            })
        })
    }

    fn fetch(self, block: Slab<'_>, columns: Range<usize>) -> Result<()> {
        self.job.copy(block.split_columns().part(0..columns.len()), self.x.split_columns().part(columns))
    }
}

/// How many matrices are eliminated together.
fn group_size(a: Slab<'_>) -> usize {
    if a.shape.rows > MOST_BLOCKED_IN_BATCH { 1 } else { a.shape.batch }
}

fn groups(a: Slab<'_>) -> impl Iterator<Item = Range<usize>> {
    runs(a.shape.batch, group_size(a))
}

fn order_columns(job: Job<'_>, x: Slab<'_>, origins: Slab<'_>, codes: Slab<'_>) -> Result<()> {
    let (batch, n, strip) = (x.shape.batch, x.shape.rows, STRIP_BYTES / job.kind.size());
    let most = job.multiprocessors() * if n > MOST_BLOCKED_IN_BATCH { 1 } else { 2 };
    let blocks = most.min(batch * n.div_ceil(strip));
    let scratch = job.matrices((blocks, strip, n))?;
    let args = (x, batch, n as u32, origins, scratch.slab(), codes);
    // SAFETY: the origins are a permutation of the columns, and each block has its own scratch.
    unsafe { job.launch(order_kernel(job.kind), "order_columns", LaunchShape::blocks(blocks, 1024), args) }
}
