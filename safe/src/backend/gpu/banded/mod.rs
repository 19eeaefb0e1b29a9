//! Banded systems. Narrow ones are solved in parallel along their rows. The suspects among those, and all
//! wider ones, are solved row after row.

mod in_order;
mod in_parts;
mod systems;

pub(super) use in_order::FILE as IN_ORDER;
pub(super) use systems::Systems;

use super::card::{Card, Tunable, logged};
use super::launch::{Kernel, Launcher, Statuses, Workspace};
use super::on_host::HAS_HOST;
use crate::types::DType;
use crate::{Error, Result, Shape};

/// The kernels count diagonals and offsets among them in single precision.
const MOST_DIAGONALS: usize = 1 << 24;

#[derive(Debug)]
struct Plan {
    in_parts: Option<in_parts::Plan>,
    /// Whether the CPU takes what is solved row after row. One core is tens of times faster at that than a
    /// GPU's thread.
    prefers_host: bool,
}

impl Plan {
    fn new(card: &Card, dtype: DType, x: Shape, diagonals: usize) -> Self {
        let in_parts =
            in_parts::Plan::new(card, dtype, diagonals - 1).filter(|_| x.len() <= u32::MAX as usize);
        let is_long = x.rows >= card.tuned(Tunable::LeastBandedRowsForHost, 4096);
        Self { in_parts, prefers_host: HAS_HOST && is_long && x.batch * x.cols <= 128 }
    }

    fn kernels(&self, card: &Card, dtype: DType, n: usize) -> Vec<Kernel> {
        let in_parts = self.in_parts.into_iter().flat_map(|plan| plan.kernels(card, n));
        in_parts.chain((!self.prefers_host).then(|| IN_ORDER.kernel(dtype))).collect()
    }
}

/// Returns the matrices that are left to the CPU, whose codes are `Ok`.
pub(super) fn solve(
    launcher: Launcher<'_>,
    systems: Systems<'_>,
    statuses: Statuses<'_>,
) -> Result<Vec<usize>> {
    let (dtype, x, diagonals) = (launcher.dtype, systems.x.shape, systems.bands.shape.cols);
    if diagonals > MOST_DIAGONALS {
        return Err(Error::unsupported(format!(
            "a GPU takes up to {MOST_DIAGONALS} diagonals, not {diagonals}"
        )));
    }
    let card = launcher.card();
    let plan = logged("banded", Plan::new(&card, dtype, x, diagonals));
    launcher.load_all(plan.kernels(&card, dtype, x.rows))?;
    let Plan { in_parts, prefers_host } = plan;
    let suspects = in_parts.map(|_| launcher.workspace((x.batch, 1, 1), 1)).transpose()?;
    let suspects = suspects.as_ref().map(Workspace::matrices);
    if let Some((plan, suspects)) = in_parts.zip(suspects) {
        launcher.clear(suspects)?;
        // SAFETY: the plan is for these systems.
        unsafe { plan.solve(launcher, systems, suspects) }?;
    }
    if !prefers_host {
        return in_order::solve(launcher, systems, suspects, statuses).map(|()| Vec::new());
    }
    launcher.clear(statuses.codes)?;
    let marks = suspects.map_or(Ok(vec![1u8; x.batch]), |suspects| launcher.download(suspects))?;
    Ok((0..x.batch).filter(|&matrix| marks[matrix] != 0).collect())
}

/// The kernels that solve for `x` with so many diagonals.
pub(super) fn needed_kernels(card: &Card, dtype: DType, x: Shape, diagonals: usize) -> Vec<Kernel> {
    Plan::new(card, dtype, x, diagonals).kernels(card, dtype, x.rows)
}

/// The kernels for all widths and orders.
pub(super) fn kernels(card: &Card, dtype: DType) -> Vec<Kernel> {
    let long = (1 << 20, 1).into();
    (1..=8).flat_map(|diagonals| needed_kernels(card, dtype, long, diagonals)).collect()
}
