//! Blocked LU and inversion, with our own panels and row swaps and the large products in cuBLAS.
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

pub(super) use inverse::invert;
pub(super) use steps::Method;

use crate::backend::gpu::cards::{Blocking, Card, MOST_BLOCKED_IN_BATCH};
use crate::backend::gpu::launch::{Launcher, Matrices, runs};
use crate::types::element::Kind;
use crate::{Result, Shape};
use std::ops::Range;
use steps::{BlockElimination, Scheme, panel_kernel};

/// How to eliminate matrices of this shape, if this card can hold one of their panels.
pub(super) fn plan(card: &Card, kind: Kind, a: Shape) -> Option<Blocking> {
    card.blocking(kind, a.rows, group_size(a)).filter(|_| card.allows_own_kernels)
}

/// Makes a plan, and makes it again with smaller clusters for as long as it is blocked and the driver
/// cannot place its panel's cluster.
pub(super) fn plan_within_clusters<Plan>(
    launcher: Launcher<'_>,
    method: Method,
    plan_for: impl Fn(&Card) -> Plan,
    blocking_of: impl Fn(&Plan) -> Option<Blocking>,
) -> Result<Plan> {
    let mut card = launcher.card();
    loop {
        let plan = plan_for(&card);
        match blocking_of(&plan) {
            Some(blocking) if !cluster_fits(launcher, blocking, method)? => {
                card = card.with_smaller_clusters()
            }
            _ => return Ok(plan),
        }
    }
}

/// Whether the driver can place the panel's cluster. That depends on how the card is partitioned.
fn cluster_fits(launcher: Launcher<'_>, blocking: Blocking, method: Method) -> Result<bool> {
    if blocking.most_blocks == 1 {
        return Ok(true);
    }
    let panel = panel_kernel(launcher.kind, blocking, method).load(launcher.context())?.function("panel")?;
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
    groups(lu.shape).try_for_each(|group| {
        let [x, pivots, codes] = [lu, pivots, codes].map(|matrices| matrices.slice(group.clone()));
        let elimination =
            BlockElimination { launcher, blocking, x, start: 0, pivots, codes, scheme: Scheme::Lu };
        elimination.factor(0..x.shape.rows, &blocking.widths)
    })
}

/// How many matrices are eliminated together.
fn group_size(a: Shape) -> usize {
    if a.rows > MOST_BLOCKED_IN_BATCH { 1 } else { a.batch }
}

fn groups(a: Shape) -> impl Iterator<Item = Range<usize>> {
    runs(a.batch, group_size(a))
}

#[cfg(feature = "__internals")]
pub(super) fn variants(kind: Kind) -> impl Iterator<Item = crate::backend::gpu::launch::Kernel> {
    let panel = move |(n, method)| Some(panel_kernel(kind, Card::H100.blocking(kind, n, 1)?, method));
    let update =
        |(n, width)| steps::update_kernel(kind, Card::H100.update_shape(kind, (1, n, n).into(), width));
    let updates = [(1024, 32), (4096, 256), (16_384, 512)].map(update);
    let panels = [(256, Method::Lu), (16_384, Method::GaussJordan)].into_iter().filter_map(panel);
    panels.chain(updates).chain([inverse::order_kernel(kind)])
}
