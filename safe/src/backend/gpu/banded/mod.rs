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
    let Plan { in_parts, prefers_host } = logged("banded", Plan::new(&launcher.card(), dtype, x, diagonals));
    let in_order = (!prefers_host).then(|| IN_ORDER.kernel(dtype));
    launcher.load_all(in_parts.map(|plan| plan.kernel).into_iter().chain(in_order))?;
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

/// The kernels for all widths.
pub(super) fn kernels(card: &Card, dtype: DType) -> Vec<Kernel> {
    (0..8).filter_map(|beside| in_parts::Plan::new(card, dtype, beside)).map(|plan| plan.kernel).collect()
}
