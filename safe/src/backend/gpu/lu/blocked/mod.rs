//! Blocked LU and inversion, with our own panels and row swaps around large products.
//!
//! Eliminating a block of columns leaves multipliers M and a unit lower triangle L. Any other columns
//! are then updated in three moves: swap their rows, solve L · R = their pivot rows, and subtract M · R.
//!
//! For LU, M is the part of the block below L. An inverse uses Gauss-Jordan elimination: M covers all
//! rows, the pivot rows start again from zero, and the block's own columns are updated too, starting
//! from the identity. Nothing is multiplied by the inverse of a whole diagonal block, which would lose
//! digits on ill-conditioned matrices.

mod inverse;
mod steps;
mod tuning;

pub(super) use inverse::invert;
pub(super) use steps::Method;
pub(super) use tuning::Blocking;

use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{Kernel, Launcher, Matrices, runs};
use crate::backend::gpu::{input_check, product, substitute, suspects};
use crate::cuda::Stream;
use crate::types::DType;
use crate::{Result, Shape};
use steps::{BlockElimination, Scheme, Target, groups, panel_kernel, update_kernel};

/// How to eliminate matrices of this shape, if this card can hold one of their panels.
pub(super) fn plan(card: &Card, dtype: DType, a: Shape) -> Option<Blocking> {
    card.blocking(dtype, a.rows, card.eliminated_together(a)).filter(|_| card.allows_own_kernels)
}

/// Makes a plan, and loads its kernels if it is blocked. While the driver cannot schedule the panel's
/// cluster, it plans again with smaller clusters.
pub(super) fn plan_within_clusters<Plan>(
    launcher: Launcher<'_>,
    a: Shape,
    method: Method,
    plan_for: impl Fn(&Card) -> Plan,
    blocking_of: impl Fn(&Plan) -> Option<Blocking>,
) -> Result<Plan> {
    let mut card = launcher.card();
    loop {
        let plan = plan_for(&card);
        let Some(blocking) = blocking_of(&plan) else { return Ok(plan) };
        launcher.load_all(kernels(&card, launcher.dtype, a, blocking, method))?;
        if cluster_fits(launcher, blocking, method)? {
            return Ok(plan);
        }
        card = card.with_smaller_clusters();
    }
}

/// The kernels that eliminate matrices of this shape.
pub(super) fn kernels(
    card: &Card,
    dtype: DType,
    a: Shape,
    blocking: Blocking,
    method: Method,
) -> Vec<Kernel> {
    let (batch, n, [outer, .., panel]) = (card.eliminated_together(a), a.rows, blocking.widths);
    let mut kernels = vec![panel_kernel(dtype, blocking, method), input_check::FILE.kernel(dtype)];
    kernels.extend(suspects::screen_kernels(dtype));
    let mut updates = nested_updates(n, &blocking.widths);
    if method == Method::GaussJordan {
        // Even a block that is the whole matrix updates itself, and the look-ahead updates each next block.
        updates.push((n, outer.min(n)));
        if outer > panel {
            updates.extend(lengths_of_runs(n, outer).map(|cols| (cols, outer)));
        }
        kernels.push(inverse::columns_kernel(dtype));
        // The slow path's kernel goes first, since it takes the longest to compile.
        kernels.insert(0, suspects::CAREFUL.kernel(dtype));
    }
    if method == Method::Lu && card.looks_ahead_in_lu(n, blocking) {
        // The columns on each side of a block are updated apart, and halving reaches each shape of kernel.
        let counts = (0..=n.ilog2()).map(|halvings| n >> halvings);
        updates.extend(counts.flat_map(|cols| lengths_of_runs(n, outer).map(move |width| (cols, width))));
    }
    kernels.extend(product::update_kernel(card, dtype, Shape { batch, ..a }));
    let leaves_solve = |&&(cols, width): &&(usize, usize)| {
        !card.update_shape(dtype, (batch, n, cols).into(), width).includes_solve
    };
    let solving = |&(cols, width): &(usize, usize)| {
        substitute::unit_triangle_kernels(card, dtype, (batch, width, cols).into())
    };
    kernels.extend(updates.iter().filter(leaves_solve).flat_map(solving));
    let update =
        |(cols, width)| update_kernel(dtype, card.update_shape(dtype, (batch, n, cols).into(), width));
    kernels.extend(updates.into_iter().map(update));
    kernels
}

/// The columns and the steps of each kind of update that [`BlockElimination::factor`] makes.
fn nested_updates(cols: usize, widths: &[usize]) -> Vec<(usize, usize)> {
    let Some((&width, narrower)) = widths.split_first() else { return Vec::new() };
    let of_block =
        |steps| nested_updates(steps, narrower).into_iter().chain((steps < cols).then_some((cols, steps)));
    lengths_of_runs(cols, width).flat_map(of_block).collect()
}

/// The one or two lengths that occur when `count` is cut into runs of at most `most`.
fn lengths_of_runs(count: usize, most: usize) -> impl Iterator<Item = usize> {
    let last = count % most;
    [(count >= most).then_some(most), (last > 0).then_some(last)].into_iter().flatten()
}

/// Whether the driver can place the panel's cluster. That depends on how the card is partitioned.
fn cluster_fits(launcher: Launcher<'_>, blocking: Blocking, method: Method) -> Result<bool> {
    if blocking.most_blocks == 1 {
        return Ok(true);
    }
    let panel = panel_kernel(launcher.dtype, blocking, method).load(launcher.context())?.function("panel")?;
    Ok(panel.largest_cluster(blocking.threads as u32)? >= blocking.most_blocks)
}

/// Factors the finite matrices `lu` in place.
pub(super) fn factor(
    launcher: Launcher<'_>,
    blocking: Blocking,
    lu: Matrices<'_>,
    pivots: Matrices<'_>,
    codes: Matrices<'_>,
) -> Result<()> {
    groups(launcher, lu.shape).try_for_each(|group| {
        let [x, pivots, codes] = [lu, pivots, codes].map(|matrices| matrices.slice(group.clone()));
        let elimination =
            BlockElimination { launcher, blocking, x, start: 0, pivots, codes, scheme: Scheme::Lu };
        match launcher.card().looks_ahead_in_lu(x.shape.rows, blocking) {
            true => factor_with_look_ahead(elimination),
            false => elimination.factor(0..x.shape.rows, &blocking.widths),
        }
    })
}

/// A stream of high priority updates and factors the next block, while the operation's own stream updates the
/// other columns.
fn factor_with_look_ahead(behind: BlockElimination<'_>) -> Result<()> {
    let BlockElimination { launcher, x, blocking: Blocking { widths: [outer, narrower @ ..], .. }, .. } =
        behind;
    let (n, main) = (x.shape.rows, launcher.scope.running());
    let urgent = Stream::urgent(main.context())?;
    urgent.enqueue(&[Some(main)], |scope| {
        let ahead = BlockElimination { launcher: Launcher { scope, ..launcher }, ..behind };
        runs(n, outer).try_for_each(|steps| {
            ahead.factor(steps.clone(), &narrower)?;
            // The urgent stream needs the last update of the next block, and the main one needs this block.
            urgent.follow(main)?;
            main.follow(&urgent)?;
            // The main stream may now swap the rows of earlier blocks, which the urgent one has finished
            // reading.
            let next = steps.end..n.min(steps.end + outer);
            [(ahead, next.clone()), (behind, next.end..n), (behind, 0..steps.start)].into_iter().try_for_each(
                |(elimination, columns)| {
                    elimination.update(steps.clone(), x.submatrix(0, columns.start), columns, Target::Lu)
                },
            )
        })
    })
}
