//! The two steps of a blocked elimination: factoring a panel, and letting other columns catch up.

use super::blas::{Gemm, Window};
use super::catalogue::{File, Kernel, kernel_file};
use super::job::{Job, Slab, nullable, runs};
use super::tuning::{self, Blocking, CatchUp};
use crate::cuda::{Arg, LaunchShape};
use crate::element::Kind;
use crate::{Complex64, Result, Triangle};
use std::ops::Range;

static PANEL: File = kernel_file!("panel.cu", "JORDAN", "WIDTH", "ROWS", "THREADS", "MOST_BLOCKS", "STAGES");
static CATCH_UP: File = kernel_file!("catch_up.cu", "DEPTH", "COLUMNS", "THREADS", "SOLVES", "ROWS");

pub(super) fn panel_kernel(kind: Kind, blocking: Blocking, jordan: bool) -> Kernel {
    let Blocking { widths: [.., width], rows_a_thread, threads, most_blocks, stages, .. } = blocking;
    Kernel::new(&PANEL, kind, &[jordan.into(), width, rows_a_thread, threads, most_blocks, stages])
}

pub(super) fn catch_up_kernel(kind: Kind, plan: CatchUp) -> Kernel {
    Kernel::new(
        &CATCH_UP,
        kind,
        &[plan.depth, plan.columns, plan.threads, plan.solves.into(), plan.rows_a_thread],
    )
}

/// `catch_up.cu` has the same numbers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Lu = 0,
    JordanWithin = 1,
    JordanOutside = 2,
}

/// Where an inversion keeps L and R, which LU keeps in the matrix, and where each row came from.
#[derive(Clone, Copy)]
pub(super) struct Jordan<'a> {
    pub(super) lower: Slab<'a>,
    pub(super) rows: Slab<'a>,
    pub(super) origins: Slab<'a>,
}

/// The elimination of the columns in `x`, which are those from `start` on of square matrices.
#[derive(Clone, Copy)]
pub(super) struct Sweep<'a> {
    pub(super) job: Job<'a>,
    pub(super) blocking: Blocking,
    pub(super) x: Slab<'a>,
    pub(super) start: usize,
    pub(super) pivots: Slab<'a>,
    pub(super) codes: Slab<'a>,
    pub(super) jordan: Option<Jordan<'a>>,
}

impl<'a> Sweep<'a> {
    fn columns(self, first: usize) -> Window<'a> {
        self.x.window(0, first - self.start)
    }

    fn lower(self, row: usize, col: usize) -> Window<'a> {
        self.jordan.map_or(self.x, |jordan| jordan.lower).window(row - self.start, col - self.start)
    }

    /// Eliminates `columns` in nested blocks of these `widths`.
    pub(super) fn factor(self, columns: Range<usize>, widths: &[usize]) -> Result<()> {
        let Some((&width, narrower)) = widths.split_first() else {
            return self.panel(columns.clone(), self.columns(columns.start));
        };
        let role = if self.jordan.is_some() { Role::JordanWithin } else { Role::Lu };
        for run in runs(columns.len(), width) {
            let steps = columns.start + run.start..columns.start + run.end;
            self.factor(steps.clone(), narrower)?;
            if steps != columns {
                self.catch_up(steps, self.columns(columns.start), columns.clone(), role)?;
            }
        }
        Ok(())
    }

    pub(super) fn panel(self, steps: Range<usize>, source: Window<'_>) -> Result<()> {
        let (n, blocking) = (self.x.shape.rows, self.blocking);
        let rows = if self.jordan.is_some() { n } else { n - steps.start };
        let threads = rows.div_ceil(blocking.rows_a_thread);
        let blocks = threads.div_ceil(blocking.threads).next_power_of_two();
        let shape = LaunchShape::blocks(
            self.x.shape.batch * blocks,
            threads.div_ceil(blocks).next_multiple_of(32) as u32,
        );
        let shape = shape.with_cluster(blocks as u32).starting_early(blocking.starts_early);

        let windows =
            [self.columns(steps.start), source, self.lower(steps.start, steps.start)].map(Window::packed);
        let [target, source, lower] = windows.each_ref().map(Arg::plain);
        let [n, first, width, blocks] = [n, steps.start, steps.len(), blocks].map(|value| value as i32);
        let origins = nullable(self.jordan.map(|jordan| jordan.origins));
        let args = (target, source, lower, n, first, width, blocks, self.pivots, origins, self.codes);
        let kernel = panel_kernel(self.job.kind, blocking, self.jordan.is_some());
        // SAFETY: the windows hold these steps' columns, and the threads cover the rows within the
        // kernel's limits. The kernel awaits the one before it.
        unsafe { self.job.launch(kernel, "panel", shape, args) }
    }

    /// Applies the finished `steps` to `columns`, of which `target` shows the first.
    pub(super) fn catch_up(
        self,
        steps: Range<usize>,
        target: Window<'_>,
        columns: Range<usize>,
        role: Role,
    ) -> Result<()> {
        self.catch_up_around(steps, target, columns, role, 0..0)
    }

    /// May leave nonsense in the `unwanted` columns, counted from the first.
    pub(super) fn catch_up_around(
        self,
        steps: Range<usize>,
        target: Window<'_>,
        columns: Range<usize>,
        role: Role,
        unwanted: Range<usize>,
    ) -> Result<()> {
        let (job, n, batch, width) = (self.job, self.x.shape.rows, self.x.shape.batch, steps.len());
        let (lower, multipliers) = (self.lower(steps.start, steps.start), self.columns(steps.start));
        let right = self.jordan.map_or(target.shifted(steps.start, 0), |jordan| jordan.rows.window(0, 0));
        let left = if role == Role::JordanOutside { right } else { self.lower(steps.start, columns.start) };

        let plan = tuning::catch_up(job.kind, (batch, n, columns.len()).into(), width);
        let strips = columns.len().div_ceil(plan.columns);
        let blocks = if plan.solves { strips } else { strips.min(2 * job.multiprocessors()) };
        let shape = LaunchShape::blocks(batch * blocks, plan.threads as u32);
        let shape = shape.starting_early(self.blocking.starts_early);
        // Negative when the columns come after the steps.
        let own = steps.start.wrapping_sub(columns.start);
        let packed = [n, steps.start, width, columns.len(), own, role as usize].map(|value| value as i32);
        let windows = [target, left, right, lower, multipliers].map(Window::packed);
        let [a, b, c, d, e] = windows.each_ref().map(Arg::plain);
        let args = (a, b, c, d, e, self.pivots, Arg::plain(&packed), blocks as u32);
        // SAFETY: each window holds the columns that go to it, and the panels left the pivots within
        // range. The kernel awaits the one before it.
        unsafe { job.launch(catch_up_kernel(job.kind, plan), "catch_up", shape, args) }?;

        let skipped = if role == Role::JordanOutside { 0 } else { own + width };
        let top = if role == Role::Lu { steps.end } else { 0 };
        if plan.rows_a_thread > 0 || skipped == columns.len() {
            return Ok(());
        }
        if !plan.solves {
            let extents = [width, columns.len() - skipped];
            // SAFETY: the extents fit the windows, which are disjoint. Only a batch of one has wide blocks.
            unsafe { job.trsm_single(right.shifted(0, skipped), lower, extents, Triangle::UnitLower) }?;
        }
        let parts = [skipped..unwanted.start, unwanted.end.max(skipped)..columns.len()];
        parts.into_iter().filter(|part| !part.is_empty()).try_for_each(|part| {
            let (c, a, b) =
                (target.shifted(top, part.start), multipliers.shifted(top, 0), right.shifted(0, part.start));
            let (extents, one) = ([n - top, part.len(), width], Complex64::ONE);
            // SAFETY: the extents fit the windows, and the three are disjoint.
            unsafe { job.gemm(Gemm { c, a, b, extents, batch, alpha: -one, beta: one, tf32: false }) }
        })
    }
}
