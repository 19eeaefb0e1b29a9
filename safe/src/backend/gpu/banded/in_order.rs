//! Solves banded systems of any width row after row, and examines the suspects.

use super::systems::Systems;
use crate::backend::gpu::launch::{
    In, Launcher, Matrices, Out, Outcomes, Scalar, Statuses, cuda_struct, precompiled_file,
};
use crate::backend::screen::BandedLimits;
use crate::cuda::LaunchShape;
use crate::{Result, Shape};

/// More groups than have room in this much memory take their turns.
const MOST_BYTES: usize = 1 << 28;

precompiled_file!(FILE for "banded_in_order" declares [OrderArguments]);

cuda_struct! {
    struct OrderArguments {
        bands: In<Scalar>,
        b: In<Scalar>,
        x: Out<Scalar>,
        /// If this is not null, only the matrices that it marks are solved.
        suspects: In<u8>,
        /// `group_len` elements for each group.
        memory: Out<Scalar>,
        outcomes: Outcomes,
        bands_stride: usize,
        b_stride: usize,
        batch: usize,
        n: usize,
        rhs_count: usize,
        probe_count: usize,
        groups: usize,
        group_len: usize,
        group_size: u32,
        below: i32,
        above: i32,
    }
}

/// Writes the codes of all matrices.
pub(super) fn solve(
    launcher: Launcher<'_>,
    systems: Systems<'_>,
    suspects: Option<Matrices<'_>>,
    statuses: Statuses<'_>,
) -> Result<()> {
    let (Shape { batch, rows: n, cols: rhs_count }, below, above) =
        (systems.x.shape, systems.below, systems.above());
    let probe_count = BandedLimits::probe_count(launcher.dtype);
    // A thread takes a column of each step, and then a right-hand side. A busy card hides the latency of
    // fewer.
    let all_threads = 512 * launcher.multiprocessors();
    let group_size = (below + above)
        .max(rhs_count + probe_count)
        .min(all_threads / batch)
        .clamp(1, 128)
        .next_power_of_two();
    // These are the parts of the kernel's `BandedSystem`.
    let group_len = n * (2 * below + above + 3 + probe_count + group_size.min(rhs_count + 1));
    let group_bytes = group_len * launcher.dtype.size();
    let mut groups = batch.min(all_threads / group_size).min(MOST_BYTES / group_bytes).max(1);
    while groups > 1 && !launcher.context().has_room_for(groups * group_bytes)? {
        groups = groups.div_ceil(2);
    }
    let memory = launcher.intermediate((groups, group_len, 1).into())?;
    let arguments = OrderArguments {
        bands: systems.bands.into(),
        b: systems.b.into(),
        x: systems.x.into(),
        suspects: suspects.into(),
        memory: memory.matrices().into(),
        outcomes: statuses.into(),
        bands_stride: systems.bands.stride(),
        b_stride: systems.b.stride(),
        batch,
        n,
        rhs_count,
        probe_count,
        groups,
        group_len,
        group_size: group_size as u32,
        below: below as i32,
        above: above as i32,
    };
    let threads = group_size.max(32);
    let shape = LaunchShape::blocks((groups * group_size).div_ceil(threads), threads as u32);
    // SAFETY: the extents are those of the systems, and each group has its memory.
    unsafe { launcher.launch(FILE.kernel(launcher.dtype), "solve_in_order", shape, arguments) }
}
