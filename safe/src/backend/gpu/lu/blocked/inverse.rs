//! Inversion by blocked Gauss-Jordan elimination.

use super::steps::groups;
use super::steps::{BlockElimination, Scheme, Target};
use super::tuning::Blocking;
use crate::Result;
use crate::backend::gpu::input_check::Purpose;
use crate::backend::gpu::launch::{
    In, Kernel, Launcher, Matrices, Out, Scalar, Statuses, cuda_struct, kernel_file, runs,
};
use crate::backend::gpu::suspects::{Pivots, Records};
use crate::cuda::{LaunchShape, Stream};
use crate::types::{Code, DType};
use std::ops::Range;

/// The bytes of each column that a block moves at a time, when it puts columns in order.
const STRIP_BYTES: usize = 64;

kernel_file! {
    struct MoveColumnsParameters for "move_columns.cu" declares [OrderColumnsArguments, FetchArguments] {
        strip: usize,
    }
}

cuda_struct! {
    struct OrderColumnsArguments {
        x: Out<Scalar>,
        batch: usize,
        n: u32,
        origins: In<i32>,
        /// One strip for each block.
        scratch: Out<Scalar>,
        codes: Out<Code>,
    }

    /// Counts and offsets are in elements, within each matrix.
    struct FetchArguments {
        blocks: Out<Scalar>,
        block_size: usize,
        x: Out<Scalar>,
        size: usize,
        copied_start: usize,
        copied_count: usize,
        cleared_start: usize,
        cleared_count: usize,
        blocks_per_matrix: u32,
    }
}

pub(super) fn columns_kernel(dtype: DType) -> Kernel {
    MoveColumnsParameters { strip: STRIP_BYTES / dtype.size() }.kernel(dtype)
}

/// `x` must not be `a`, since a suspect matrix is read again afterwards.
pub(crate) fn invert(
    launcher: Launcher<'_>,
    blocking: Blocking,
    x: Matrices<'_>,
    a: Matrices<'_>,
    statuses: Statuses<'_>,
) -> Result<()> {
    let one_for_each_row = (x.shape.batch, x.shape.rows, 1);
    let pivots = launcher.workspace(one_for_each_row, size_of::<i32>())?;
    let origins = launcher.workspace(one_for_each_row, size_of::<i32>())?;
    let pivot_scales = launcher.matrices(one_for_each_row)?;
    let records = Records::new(launcher, a.shape)?;
    let (verdicts, scaling) = (records.verdicts(), records.scaling());
    launcher.check_and_equilibrate(x, a, Purpose::Inverse, scaling.shifts, statuses)?;
    let column_sizes = launcher.column_sizes(x)?;
    for group in groups(launcher, x.shape) {
        let [x, pivots, origins, pivot_scales, codes] =
            [x, pivots.matrices(), origins.matrices(), pivot_scales.matrices(), statuses.codes]
                .map(|all| all.slice(group.clone()));
        let inversion = Inversion { launcher, blocking, x, pivots, origins, pivot_scales, codes };
        let [outer, .., panel] = blocking.widths;
        if outer > panel { inversion.with_look_ahead() } else { inversion.panel_by_panel() }?;
    }
    order_columns(launcher, x, origins.matrices(), statuses.codes)?;
    launcher.finish_factoring(x, Purpose::Inverse, scaling.shifts, None, statuses)?;
    let pivots = Pivots::Reciprocals(pivot_scales.matrices());
    launcher.judge_pivots(
        pivots,
        column_sizes.matrices(),
        statuses.codes,
        verdicts,
        Some(scaling.roundings),
    )?;
    launcher.examine_inverses(x, a, &records, statuses)
}

/// Leaves in `x` the inverse with its columns out of order.
#[derive(Clone, Copy)]
struct Inversion<'a> {
    launcher: Launcher<'a>,
    blocking: Blocking,
    x: Matrices<'a>,
    pivots: Matrices<'a>,
    origins: Matrices<'a>,
    pivot_scales: Matrices<'a>,
    codes: Matrices<'a>,
}

impl<'a> Inversion<'a> {
    /// The elimination of the columns from `start` on, whose multipliers go to `block` and not to the matrix.
    fn of_block(
        self,
        start: usize,
        block: Matrices<'a>,
        lower: Matrices<'a>,
        solved_rows: Matrices<'a>,
    ) -> BlockElimination<'a> {
        let Self { launcher, blocking, pivots, origins, pivot_scales, codes, .. } = self;
        let scheme = Scheme::GaussJordan { lower, solved_rows, origins, pivot_scales };
        BlockElimination { launcher, blocking, x: block, start, pivots, codes, scheme }
    }

    fn panel_by_panel(self) -> Result<()> {
        let Self { launcher, x, blocking: Blocking { widths: [.., panel], .. }, .. } = self;
        let (batch, n) = (x.shape.batch, x.shape.rows);
        let block = launcher.matrices((batch, n, panel))?;
        let lower = launcher.matrices((batch, panel, panel))?;
        let solved_rows = launcher.matrices((batch, panel, n))?;
        runs(n, panel).try_for_each(|steps| {
            let elimination =
                self.of_block(steps.start, block.matrices(), lower.matrices(), solved_rows.matrices());
            elimination.panel(steps.clone(), x.submatrix(0, steps.start))?;
            elimination.update(steps, x.submatrix(0, 0), 0..n, Target::Inverse)
        })
    }

    /// A stream of high priority keeps a copy of the next block up to date and factors
    /// it, while the operation's own stream updates the whole matrix.
    fn with_look_ahead(self) -> Result<()> {
        // One block is filled while the second is factored and the third is still being read.
        const RING: usize = 3;
        let Self { launcher, x, blocking: Blocking { widths: widths @ [outer, ..], .. }, .. } = self;
        let (batch, n, main) = (x.shape.batch, x.shape.rows, launcher.scope.running());
        let blocks = launcher.matrices((RING * batch, n, outer))?;
        let lowers = launcher.matrices((RING * batch, outer, outer))?;
        let next_solved_rows = launcher.matrices((batch, outer, outer))?;
        let all_solved_rows = launcher.matrices((batch, outer, n))?;
        let in_ring = |turn: usize| turn % RING * batch..(turn % RING + 1) * batch;
        let skips_next_block = launcher.card().skips_next_block(n);
        let urgent = Stream::urgent(main.context())?;

        self.fetch(blocks.matrices().slice(in_ring(0)), 0..outer.min(n), 0..0)?;
        urgent.enqueue(&[Some(main)], |scope| {
            let on_urgent = Inversion { launcher: Launcher { scope, ..launcher }, ..self };
            runs(n, outer).enumerate().try_for_each(|(turn, steps)| {
                let [block, lower] = [&blocks, &lowers].map(|ring| ring.matrices().slice(in_ring(turn)));
                let next_block = blocks.matrices().slice(in_ring(turn + 1));
                let next = steps.end..n.min(steps.end + outer);

                let ahead = on_urgent.of_block(steps.start, block, lower, next_solved_rows.matrices());
                ahead.factor(steps.clone(), &widths[1..])?;
                self.fetch(next_block, next.clone(), steps.clone())?;

                // The urgent stream needs the copy, and the main one needs the factored block.
                urgent.follow(main)?;
                main.follow(&urgent)?;
                ahead.update(steps.clone(), next_block.submatrix(0, 0), next.clone(), Target::Inverse)?;
                let behind = self.of_block(steps.start, block, lower, all_solved_rows.matrices());
                let unwanted = if skips_next_block { next } else { 0..0 };
                behind.update_except(steps, x.submatrix(0, 0), 0..n, Target::Inverse, unwanted)
            })
        })
    }

    /// Copies some columns of each matrix to its block, and sets others to zero.
    fn fetch(self, blocks: Matrices<'_>, copied: Range<usize>, cleared: Range<usize>) -> Result<()> {
        const THREADS: usize = 256;
        const PER_THREAD: usize = 4;
        let (launcher, n) = (self.launcher, self.x.shape.rows);
        let blocks_per_matrix = blocks.shape.size().div_ceil(THREADS * PER_THREAD);
        let arguments = FetchArguments {
            blocks: blocks.into(),
            block_size: blocks.shape.size(),
            x: self.x.into(),
            size: self.x.shape.size(),
            copied_start: copied.start * n,
            copied_count: copied.len() * n,
            cleared_start: cleared.start * n,
            cleared_count: cleared.len() * n,
            blocks_per_matrix: blocks_per_matrix as u32,
        };
        let shape = LaunchShape::blocks(self.x.shape.batch * blocks_per_matrix, THREADS as u32);
        // SAFETY: both ranges are disjoint columns of `x`, and neither is wider than a block.
        unsafe { launcher.launch(columns_kernel(launcher.dtype), "fetch_block", shape, arguments) }
    }
}

/// Undoes the row swaps, which in the inverse are swaps of columns.
fn order_columns(
    launcher: Launcher<'_>,
    x: Matrices<'_>,
    origins: Matrices<'_>,
    codes: Matrices<'_>,
) -> Result<()> {
    let (batch, n, strip) = (x.shape.batch, x.shape.rows, STRIP_BYTES / launcher.dtype.size());
    let most_blocks = launcher.multiprocessors() * if n > 1024 { 1 } else { 2 };
    let blocks = most_blocks.min(batch * n.div_ceil(strip));
    let scratch = launcher.matrices((blocks, strip, n))?;
    let arguments = OrderColumnsArguments {
        x: x.into(),
        batch,
        n: n as u32,
        origins: origins.into(),
        scratch: scratch.matrices().into(),
        codes: codes.into(),
    };
    // SAFETY: the origins are a permutation of the columns, and each block has its own scratch.
    unsafe {
        launcher.launch(
            columns_kernel(launcher.dtype),
            "order_columns",
            LaunchShape::blocks(blocks, 1024),
            arguments,
        )
    }
}
