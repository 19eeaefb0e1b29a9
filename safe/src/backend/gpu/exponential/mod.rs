//! The matrix exponential.

mod by_products;
mod in_tiles;

pub(super) use by_products::FILE as BY_PRODUCTS;

use super::card::{Card, logged};
use super::launch::{Kernel, Launcher, Matrices, Statuses};
use crate::types::DType;
use crate::{Result, Shape};

#[derive(Debug)]
enum Plan {
    InTiles(in_tiles::Plan),
    ByProducts,
}

pub(super) fn exponentiate(
    launcher: Launcher<'_>,
    out: Matrices<'_>,
    a: Matrices<'_>,
    statuses: Statuses<'_>,
) -> Result<()> {
    let plan = in_tiles::Plan::new(&launcher.card(), launcher.dtype, a.shape.rows);
    match logged("exponential", plan.map_or(Plan::ByProducts, Plan::InTiles)) {
        // SAFETY: the plan is for these matrices.
        Plan::InTiles(plan) => unsafe { plan.launch(launcher, [out, a], statuses) },
        Plan::ByProducts => by_products::exponentiate(launcher, [out, a], statuses),
    }
}

/// The kernel for small matrices. The others are precompiled, or those of products.
pub(super) fn kernels(card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
    Vec::from_iter(in_tiles::Plan::new(card, dtype, a.rows).map(|plan| plan.kernel))
}
