//! The matrix exponential.

mod by_products;
mod in_threads;
mod in_tiles;

pub(super) use by_products::FILE as BY_PRODUCTS;

use super::card::{Card, logged};
use super::launch::{Kernel, Launcher, Matrices, Statuses};
use crate::types::DType;
use crate::{Result, Shape};

#[derive(Debug)]
enum Plan {
    InThreads(in_threads::Plan),
    InTiles(in_tiles::Plan),
    ByProducts,
}

impl Plan {
    fn new(card: &Card, dtype: DType, a: Shape) -> Self {
        let in_threads = in_threads::Plan::new(card, dtype, a).map(Self::InThreads);
        let in_tiles = || in_tiles::Plan::new(card, dtype, a.rows).map(Self::InTiles);
        in_threads.or_else(in_tiles).unwrap_or(Self::ByProducts)
    }
}

pub(super) fn exponentiate(
    launcher: Launcher<'_>,
    out: Matrices<'_>,
    a: Matrices<'_>,
    statuses: Statuses<'_>,
) -> Result<()> {
    match logged("exponential", Plan::new(&launcher.card(), launcher.dtype, a.shape)) {
        // SAFETY: the plan is for these matrices.
        Plan::InThreads(plan) => unsafe { plan.launch(launcher, [out, a], statuses) },
        // SAFETY: the plan is for these matrices.
        Plan::InTiles(plan) => unsafe { plan.launch(launcher, [out, a], statuses) },
        Plan::ByProducts => by_products::exponentiate(launcher, [out, a], statuses),
    }
}

/// The kernel for small matrices. The others are precompiled, or those of products.
pub(super) fn kernels(card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
    match Plan::new(card, dtype, a) {
        Plan::InThreads(plan) => vec![plan.kernel],
        Plan::InTiles(plan) => vec![plan.kernel],
        Plan::ByProducts => Vec::new(),
    }
}
