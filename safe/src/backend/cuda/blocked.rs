//! Blocked LU and inversion: our panels and swaps, with the updates in cuBLAS.
//!
//! Eliminating a block of columns leaves multipliers M and a unit triangle L. Any other columns then
//! catch up in three moves: swap their rows, solve L · R = their pivot rows, and subtract M · R.
//! For LU, M is the rest of L. For an inverse, M covers all rows, the pivot rows start again from
//! zero, and the block's own columns catch up too, from the identity. Nothing is multiplied by the
//! inverse of a whole diagonal block, which would lose digits on ill-conditioned matrices.

use super::blas::{Gemm, Window};
use super::catalogue::{File, Kernel, kernel_file};
use super::job::{Job, Outcome, Slab, runs};
use super::support::Part;
use super::tuning::{self, Blocking, MOST_BLOCKED_IN_BATCH};
use crate::cuda::{Arg, LaunchShape, Stream};
use crate::element::Kind;
use crate::{Complex64, Result};
use std::ops::Range;

static PANEL: File = kernel_file!("panel.cu", "JORDAN", "WIDTH", "ROWS", "THREADS", "MOST_BLOCKS", "STAGES");
static SWAPS: File = kernel_file!("swaps.cu", "AT_ONCE", "STRIP", "WIDEST_SOLVE");

/// The bytes of each column that a block moves at a time, when it puts columns in order.
const STRIP_BYTES: usize = 64;
/// The largest cluster of any card.
const MOST_BLOCKS: usize = 16;

/// `swaps.cu` has the same numbers.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Lu = 0,
    JordanWithin = 1,
    JordanOutside = 2,
}

fn panel_kernel(kind: Kind, blocking: Blocking, jordan: bool) -> Kernel {
    let Blocking { widths: [.., width], rows_a_thread, threads, most_blocks, stages, .. } = blocking;
    Kernel::new(&PANEL, kind, &[jordan.into(), width, rows_a_thread, threads, most_blocks, stages])
}

fn swaps_kernel(kind: Kind, blocking: Blocking) -> Kernel {
    Kernel::new(&SWAPS, kind, &[blocking.at_once, STRIP_BYTES / kind.size(), blocking.widest_solve])
}

pub(super) fn variants(kind: Kind) -> impl Iterator<Item = Kernel> {
    let [small, large] = [256, 16_384].map(|n| tuning::blocking(kind, n, 1, MOST_BLOCKS));
    let small = small.map(|blocking| panel_kernel(kind, blocking, false));
    large
        .into_iter()
        .flat_map(move |blocking| [panel_kernel(kind, blocking, true), swaps_kernel(kind, blocking)])
        .chain(small)
}

/// How to eliminate `a`, if this card can hold one of its panels.
pub(super) fn plan(job: Job<'_>, a: Slab<'_>, jordan: bool) -> Result<Option<Blocking>> {
    let (context, n) = (job.scope.running().context(), a.shape.rows);
    let batch = if n > MOST_BLOCKED_IN_BATCH { 1 } else { a.shape.batch };
    let sizes: &[usize] =
        if context.properties().architecture.major() >= 9 { &[MOST_BLOCKS, 8, 1] } else { &[1] };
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

/// Copies `a` to `lu` and factors it there. `lu` may be `a`.
pub(super) fn factor_lu(
    job: Job<'_>,
    blocking: Blocking,
    lu: Slab<'_>,
    pivots: Slab<'_>,
    a: Slab<'_>,
    codes: Slab<'_>,
) -> Result<()> {
    job.clear(codes)?;
    job.screen(Some(lu), a, Part::WHOLE, codes)?;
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
    let (n, [outer, .., panel]) = (x.shape.rows, blocking.widths);
    let pivots = job.workspace((x.shape.batch, n, 1), 4)?;
    job.clear(outcome.codes)?;
    job.screen(Some(x), a, Part::WHOLE, outcome.codes)?;
    for group in groups(x) {
        let ([x, pivots, codes], batch) =
            ([x, pivots.slab(), outcome.codes].map(|slab| slab.part(group.clone())), group.len());
        if blocking.looks_ahead {
            sweep_ahead(job, blocking, x, pivots, codes)?;
            continue;
        }
        let (block, lower, rows) = (
            job.matrices((batch, n, outer))?,
            job.matrices((batch, outer, outer))?,
            job.matrices((batch, outer, n.max(outer)))?,
        );
        let (block, jordan) = (block.slab(), Some(Jordan { lower: lower.slab(), rows: rows.slab() }));
        for steps in runs(n, outer) {
            let sweep = Sweep { job, blocking, x: block, start: steps.start, pivots, codes, jordan };
            if outer == panel {
                sweep.panel(steps.clone(), x.window(0, steps.start))?;
            } else {
                let own = x.split_columns().part(steps.clone());
                job.copy(block.split_columns().part(0..steps.len()), own)?;
                job.clear(own)?;
                sweep.factor(steps.clone(), &blocking.widths[1..])?;
            }
            sweep.catch_up(steps, x.window(0, 0), 0..n, Role::JordanOutside)?;
        }
    }
    order_columns(job, blocking, x, pivots.slab(), outcome.codes)?;
    job.settle(x, outcome, None)
}

/// Eliminates one matrix on two streams. An urgent one keeps a copy of the next block up to date and
/// factors it, while the job's own updates the whole matrix.
fn sweep_ahead(
    job: Job<'_>,
    blocking: Blocking,
    x: Slab<'_>,
    pivots: Slab<'_>,
    codes: Slab<'_>,
) -> Result<()> {
    // One block is filled while the second is factored and the third still read.
    const RING: usize = 3;
    let (n, outer, own) = (x.shape.rows, blocking.widths[0], job.scope.running());
    let (blocks, lowers) = (job.matrices((RING, n, outer))?, job.matrices((RING, outer, outer))?);
    let (near_rows, far_rows) = (job.matrices((outer, outer))?, job.matrices((outer, n))?);
    let fetch = |turn: usize| {
        let columns = n.min(turn * outer)..n.min((turn + 1) * outer);
        let block = blocks.slab().at(turn % RING);
        job.copy(block.split_columns().part(0..columns.len()), x.split_columns().part(columns.clone()))?;
        Ok::<_, crate::Error>((block, columns))
    };
    let (urgent, mut current) = (Stream::urgent(own.context())?, fetch(0)?);
    urgent.enqueue(&[Some(own)], |scope| {
        for turn in 0..n.div_ceil(outer) {
            let ((block, steps), lower) = (current.clone(), lowers.slab().at(turn % RING));
            let sweep = |job, rows| Sweep {
                job,
                blocking,
                x: block,
                start: steps.start,
                pivots,
                codes,
                jordan: Some(Jordan { lower, rows }),
            };
            let (near, far) = (sweep(Job { scope, ..job }, near_rows.slab()), sweep(job, far_rows.slab()));
            near.factor(steps.clone(), &blocking.widths[1..])?;
            current = fetch(turn + 1)?;
            job.clear(x.split_columns().part(steps.clone()))?;
            urgent.follow(own)?;
            own.follow(&urgent)?;
            if steps.end < n {
                near.catch_up(steps.clone(), current.0.window(0, 0), current.1.clone(), Role::JordanOutside)?;
            }
            far.catch_up(steps.clone(), x.window(0, 0), 0..n, Role::JordanOutside)?;
        }
        Ok(())
    })
}

/// The runs of matrices that are eliminated together.
fn groups(a: Slab<'_>) -> impl Iterator<Item = Range<usize>> {
    runs(a.shape.batch, if a.shape.rows > MOST_BLOCKED_IN_BATCH { 1 } else { a.shape.batch })
}

fn order_columns(
    job: Job<'_>,
    blocking: Blocking,
    x: Slab<'_>,
    pivots: Slab<'_>,
    codes: Slab<'_>,
) -> Result<()> {
    let (kernel, (batch, n), strip) =
        (swaps_kernel(job.kind, blocking), (x.shape.batch, x.shape.rows), STRIP_BYTES / job.kind.size());
    let blocks = (batch * n.div_ceil(strip))
        .min(job.multiprocessors() * if n > MOST_BLOCKED_IN_BATCH { 1 } else { 2 });
    let (origins, scratch) = (job.workspace(pivots.shape, 4)?, job.matrices((blocks, strip, n))?);
    // SAFETY: the pivots are within range, so the origins are; each block has its own scratch.
    unsafe {
        job.launch(
            kernel,
            "trace_origins",
            LaunchShape::blocks(pivots.len().div_ceil(64), 64),
            (origins.slab(), pivots, pivots.len(), n as i32),
        )?;
        job.launch(
            kernel,
            "order_columns",
            LaunchShape::blocks(blocks, 1024),
            (x, batch, n as u32, origins.slab(), scratch.slab(), codes),
        )
    }
}

/// Where an inversion keeps L and R, which LU keeps in the matrix.
#[derive(Clone, Copy)]
struct Jordan<'a> {
    lower: Slab<'a>,
    rows: Slab<'a>,
}

/// The elimination of the columns in `x`, which are those from `start` on of square matrices.
#[derive(Clone, Copy)]
struct Sweep<'a> {
    job: Job<'a>,
    blocking: Blocking,
    x: Slab<'a>,
    start: usize,
    pivots: Slab<'a>,
    codes: Slab<'a>,
    jordan: Option<Jordan<'a>>,
}

impl<'a> Sweep<'a> {
    fn columns(self, first: usize) -> Window<'a> {
        self.x.window(0, first - self.start)
    }

    fn lower(self, row: usize, col: usize) -> Window<'a> {
        self.jordan.map_or(self.x, |jordan| jordan.lower).window(row - self.start, col - self.start)
    }

    fn factor(self, columns: Range<usize>, widths: &[usize]) -> Result<()> {
        let Some((&width, narrower)) = widths.split_first() else {
            return self.panel(columns.clone(), self.columns(columns.start));
        };
        let role = if self.jordan.is_some() { Role::JordanWithin } else { Role::Lu };
        for steps in runs(columns.len(), width).map(|run| columns.start + run.start..columns.start + run.end)
        {
            self.factor(steps.clone(), narrower)?;
            if steps != columns {
                self.catch_up(steps, self.columns(columns.start), columns.clone(), role)?;
            }
        }
        Ok(())
    }

    fn panel(self, steps: Range<usize>, source: Window<'_>) -> Result<()> {
        let (n, blocking) = (self.x.shape.rows, self.blocking);
        let threads =
            (n - if self.jordan.is_some() { 0 } else { steps.start }).div_ceil(blocking.rows_a_thread);
        let blocks = threads.div_ceil(blocking.threads).next_power_of_two();
        let shape = LaunchShape::blocks(
            self.x.shape.batch * blocks,
            threads.div_ceil(blocks).next_multiple_of(32) as u32,
        )
        .with_cluster(blocks as u32);
        let windows =
            [self.columns(steps.start), source, self.lower(steps.start, steps.start)].map(Window::packed);
        let ([target, source, lower], [n, first, width, blocks]) = (
            windows.each_ref().map(Arg::plain),
            [n, steps.start, steps.len(), blocks].map(|value| value as i32),
        );
        let kernel = panel_kernel(self.job.kind, blocking, self.jordan.is_some());
        // SAFETY: the windows hold these steps' columns, and the threads cover the rows within the kernel's limits.
        unsafe {
            self.job.launch(
                kernel,
                "panel",
                shape,
                (target, source, lower, n, first, width, blocks, self.pivots, self.codes),
            )
        }
    }

    /// Applies the finished `steps` to `columns`, of which `target` shows the first.
    fn catch_up(
        self,
        steps: Range<usize>,
        target: Window<'_>,
        columns: Range<usize>,
        role: Role,
    ) -> Result<()> {
        let (job, n, batch, width) = (self.job, self.x.shape.rows, self.x.shape.batch, steps.len());
        let (lower, own) = (self.lower(steps.start, steps.start), steps.start.wrapping_sub(columns.start));
        let right = self.jordan.map_or(target.shifted(steps.start, 0), |jordan| jordan.rows.window(0, 0));
        let left = if role == Role::JordanOutside { right } else { self.lower(steps.start, columns.start) };

        let (solves, threads) = (width <= self.blocking.widest_solve, width.next_multiple_of(32));
        let blocks = (job.multiprocessors() * (1024 / threads))
            .div_ceil(batch)
            .min(columns.len().div_ceil(self.blocking.at_once));
        let windows = [target, left, right, lower].map(Window::packed);
        let ([a, b, c, d], [e, f, g, h, i]) = (
            windows.each_ref().map(Arg::plain),
            [n, steps.start, width, columns.len(), own].map(|value| value as i32),
        );
        let (name, shape) = (
            if solves { "swap_and_solve" } else { "swap" },
            LaunchShape::blocks(batch * blocks, threads as u32),
        );
        // SAFETY: each window holds the columns that go to it, and the panels left the pivots within range.
        unsafe {
            job.launch(
                swaps_kernel(job.kind, self.blocking),
                name,
                shape,
                (a, b, c, d, self.pivots, e, f, g, h, i, role as u32, blocks as u32),
            )
        }?;

        let (skipped, top) = (
            if role == Role::JordanOutside { 0 } else { own + width },
            if role == Role::Lu { steps.end } else { 0 },
        );
        let (rows, extents) = (right.shifted(0, skipped), [n - top, columns.len() - skipped, width]);
        if extents[1] == 0 {
            return Ok(());
        }
        let (c, a) = (target.shifted(top, skipped), self.columns(steps.start).shifted(top, 0));
        // SAFETY: the extents fit the windows, and the three are disjoint. Only a batch of one has wide blocks.
        unsafe {
            if !solves {
                job.trsm_single(rows, lower, [width, extents[1]], crate::Triangle::UnitLower)?;
            }
            job.gemm(Gemm {
                c,
                a,
                b: rows,
                extents,
                alpha: -Complex64::ONE,
                beta: Complex64::ONE,
                tf32: false,
            })
        }
    }
}
