//! Eigenvalues of general matrices, with or without their vectors.

mod in_groups;
mod task;
mod tuning;
mod with_vendor;

pub(super) use task::Task;
pub(super) use with_vendor::FILE as ARRANGE;

use super::card::{Card, logged};
use super::launch::{Kernel, Launcher};
use crate::types::DType;
use crate::{Result, Shape};

#[derive(Debug)]
enum Plan {
    InGroups(in_groups::Plan),
    Vendor,
}

/// Returns the matrices that are left to the CPU, whose codes are `Ok`.
pub(super) fn solve(launcher: Launcher<'_>, task: Task<'_>) -> Result<Vec<usize>> {
    let plan = in_groups::Plan::new(&launcher.card(), launcher.dtype, task.a.shape);
    match logged("eig", plan.map_or(Plan::Vendor, Plan::InGroups)) {
        // SAFETY: the plan is for this task.
        Plan::InGroups(plan) => unsafe { plan.solve(launcher, task) }.map(|()| Vec::new()),
        Plan::Vendor => with_vendor::solve(launcher, task),
    }
}

pub(super) fn kernels(card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
    Vec::from_iter(in_groups::Plan::new(card, dtype, a).map(|plan| plan.kernel))
}
