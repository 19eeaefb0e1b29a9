//! Inversion by blocked Gauss-Jordan elimination.

use super::groups;
use super::steps::{BlockElimination, Scheme, Target};
use crate::Result;
use crate::backend::gpu::cards::{Blocking, MOST_BLOCKED_IN_BATCH};
use crate::backend::gpu::launch::{
    In, Kernel, Launcher, Matrices, Out, Scalar, Statuses, cuda_struct, kernel_file, runs,
};
use crate::backend::gpu::screening::Purpose;
use crate::cuda::{LaunchShape, Stream};
use crate::types::Code;
use crate::types::element::Kind;
use std::ops::Range;

/// The bytes of each column that a block moves at a time, when it puts columns in order.
const STRIP_BYTES: usize = 64;

kernel_file! {
    struct OrderColumnsParameters for "order_columns.cu" declares [OrderColumnsArguments] {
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
}

pub(super) fn order_kernel(kind: Kind) -> Kernel {
    OrderColumnsParameters { strip: STRIP_BYTES / kind.size() }.kernel(kind)
}

/// `x` may be `a`.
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
    let shifts = launcher.shifts_for(a)?;
    launcher.screen_and_equilibrate(x, a, Purpose::Inverse, shifts.matrices(), statuses)?;
    for group in groups(x.shape) {
        let [x, pivots, origins, codes] =
            [x, pivots.matrices(), origins.matrices(), statuses.codes].map(|all| all.slice(group.clone()));
        let inversion = Inversion { launcher, blocking, x, pivots, origins, codes };
        let [outer, .., panel] = blocking.widths;
        if outer > panel { inversion.with_look_ahead() } else { inversion.panel_by_panel() }?;
    }
    order_columns(launcher, x, origins.matrices(), statuses.codes)?;
    launcher.finish_factoring(x, Purpose::Inverse, shifts.matrices(), statuses)
}

/// Leaves in `x` the inverse with its columns out of order.
#[derive(Clone, Copy)]
struct Inversion<'a> {
    launcher: Launcher<'a>,
    blocking: Blocking,
    x: Matrices<'a>,
    pivots: Matrices<'a>,
    origins: Matrices<'a>,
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
        let Self { launcher, blocking, pivots, origins, codes, .. } = self;
        let scheme = Scheme::GaussJordan { lower, solved_rows, origins };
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

    /// For one matrix. A stream of high priority keeps a copy of the next block up to date and factors
    /// it, while the operation's own stream updates the whole matrix.
    fn with_look_ahead(self) -> Result<()> {
        // One block is filled while the second is factored and the third is still being read.
        const RING: usize = 3;
        let Self { launcher, x, blocking: Blocking { widths: widths @ [outer, ..], .. }, .. } = self;
        let (n, main) = (x.shape.rows, launcher.scope.running());
        let blocks = launcher.matrices((RING, n, outer))?;
        let lowers = launcher.matrices((RING, outer, outer))?;
        let next_solved_rows = launcher.matrices((outer, outer))?;
        let all_solved_rows = launcher.matrices((outer, n))?;
        let skips_next_block = launcher.card().skips_next_block(n);
        let urgent = Stream::urgent(main.context())?;

        self.fetch(blocks.matrices().at(0), 0..outer.min(n))?;
        urgent.enqueue(&[Some(main)], |scope| {
            let on_urgent = Inversion { launcher: Launcher { scope, ..launcher }, ..self };
            runs(n, outer).enumerate().try_for_each(|(turn, steps)| {
                let [block, lower] = [&blocks, &lowers].map(|ring| ring.matrices().at(turn % RING));
                let next_block = blocks.matrices().at((turn + 1) % RING);
                let next = steps.end..n.min(steps.end + outer);

                let ahead = on_urgent.of_block(steps.start, block, lower, next_solved_rows.matrices());
                ahead.factor(steps.clone(), &widths[1..])?;
                self.fetch(next_block, next.clone())?;
                launcher.clear(x.split_columns().slice(steps.clone()))?;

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

    /// Copies these columns of the matrix to `block`.
    fn fetch(self, block: Matrices<'_>, columns: Range<usize>) -> Result<()> {
        self.launcher
            .copy(block.split_columns().slice(0..columns.len()), self.x.split_columns().slice(columns))
    }
}

/// Undoes the row swaps, which in the inverse are swaps of columns.
fn order_columns(
    launcher: Launcher<'_>,
    x: Matrices<'_>,
    origins: Matrices<'_>,
    codes: Matrices<'_>,
) -> Result<()> {
    let (batch, n, strip) = (x.shape.batch, x.shape.rows, STRIP_BYTES / launcher.kind.size());
    let most_blocks = launcher.multiprocessors() * if n > MOST_BLOCKED_IN_BATCH { 1 } else { 2 };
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
            order_kernel(launcher.kind),
            "order_columns",
            LaunchShape::blocks(blocks, 1024),
            arguments,
        )
    }
}
