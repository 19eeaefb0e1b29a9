//! Solves narrow banded systems in parallel along their rows, and marks the suspects.

use super::systems::Systems;
use crate::Result;
use crate::backend::gpu::card::{Card, Tunable};
use crate::backend::gpu::launch::{
    In, Kernel, Launcher, Matrices, Out, Scalar, Void, cuda_struct, kernel_file,
};
use crate::backend::screen::BandedLimits;
use crate::cuda::LaunchShape;
use crate::types::DType;

/// The kernel's `MOST_WARPS`, in threads.
const MOST_LANES: usize = 128;
/// An upper bound on the kernel's static shared memory.
const STATIC_SHARED_BYTES: usize = 4096;

kernel_file! {
    struct Parameters for "banded_in_parts.cu" declares [PartsArguments] {
        width: usize,
        rows: usize,
        sides: usize,
        takes_summaries: bool,
    }
}

cuda_struct! {
    struct PartsArguments {
        bands: In<Scalar>,
        b: In<Scalar>,
        x: Out<Scalar>,
        /// For the levels above the first: one for each lane.
        own_summaries: In<Void>,
        own_ends: Out<Void>,
        /// One for each group. A launch either writes the first or reads the second, unless a group has a
        /// whole system.
        summaries: Out<Void>,
        ends: In<Void>,
        /// A byte for each matrix.
        suspects: Out<u8>,
        bands_stride: usize,
        b_stride: usize,
        /// The rows or the summaries of each system.
        n: usize,
        groups: usize,
        groups_in_system: u32,
        rhs_count: u32,
        lanes: i32,
        below: i32,
        above: i32,
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    dtype: DType,
    width: usize,
    rows: usize,
}

impl Plan {
    /// `beside` counts the diagonals beside the main one.
    pub(super) fn new(card: &Card, dtype: DType, beside: usize) -> Option<Self> {
        // The registers of a merge grow with the square of the width, and its code with the cube.
        let most = match dtype {
            DType::F32 => 6,
            DType::C64 => 2,
            _ => 4,
        };
        let widest = card.tuned(Tunable::WidestBandInParts, most);
        let width = beside.max(1).next_multiple_of(2);
        // More rows make the tree cheaper for each, but a lane keeps an equation for each in its registers.
        let rows = card.tuned(Tunable::BandedRows, if width <= 4 && !dtype.is_complex() { 16 } else { 8 });
        let plan = Self { dtype, width, rows };
        (width <= widest && card.can_run(32 * plan.lane_bytes() + STATIC_SHARED_BYTES)).then_some(plan)
    }

    /// The shared memory of a lane that takes rows.
    fn lane_bytes(self) -> usize {
        (self.rows + 1) * (self.width + 2) * self.dtype.size()
    }

    /// The right-hand side and the probes.
    fn sides(self) -> usize {
        1 + BandedLimits::probe_count(self.dtype)
    }

    fn kernel(self, takes_summaries: bool) -> Kernel {
        Parameters { width: self.width, rows: self.rows, sides: self.sides(), takes_summaries }
            .kernel(self.dtype)
    }

    fn level_of_rows(self, n: usize) -> Level {
        Level { kernel: self.kernel(false), parts: n.div_ceil(self.rows), lane_bytes: self.lane_bytes() }
    }

    /// The kernels for systems of order `n`.
    pub(super) fn kernels(self, card: &Card, n: usize) -> impl Iterator<Item = Kernel> + use<> {
        let first = self.level_of_rows(n);
        let has_further_levels = first.parts > first.lanes(card);
        [first.kernel].into_iter().chain(has_further_levels.then(|| self.kernel(true)))
    }

    /// Sets the byte in `suspects` of each matrix whose solutions cannot be trusted.
    ///
    /// # Safety
    /// The plan is for the width of these systems, which have fewer than 2³² elements in their solutions.
    pub(super) unsafe fn solve(
        self,
        launcher: Launcher<'_>,
        systems: Systems<'_>,
        suspects: Matrices<'_>,
    ) -> Result<()> {
        let arguments = PartsArguments {
            bands: systems.bands.into(),
            b: systems.b.into(),
            x: systems.x.into(),
            own_summaries: None.into(),
            own_ends: None.into(),
            summaries: None.into(),
            ends: None.into(),
            suspects: suspects.into(),
            bands_stride: systems.bands.stride(),
            b_stride: systems.b.stride(),
            n: systems.x.shape.rows,
            groups: 0,
            groups_in_system: 0,
            rhs_count: systems.x.shape.cols as u32,
            lanes: 0,
            below: systems.below as i32,
            above: systems.above() as i32,
        };
        let level = self.level_of_rows(systems.x.shape.rows);
        // SAFETY: as the caller promises.
        unsafe { self.solve_level(launcher, level, systems.x.shape.batch * systems.x.shape.cols, arguments) }
    }

    /// # Safety
    /// The arguments have the inputs and outputs of this level, for `count` systems.
    unsafe fn solve_level(
        self,
        launcher: Launcher<'_>,
        level: Level,
        count: usize,
        arguments: PartsArguments,
    ) -> Result<()> {
        let lanes = level.lanes(&launcher.card());
        let in_system = level.parts.div_ceil(lanes);
        let groups = count * in_system;
        let arguments =
            PartsArguments { groups, groups_in_system: in_system as u32, lanes: lanes as i32, ..arguments };
        let threads = lanes.max(32);
        let shape = LaunchShape::blocks((groups * lanes).div_ceil(threads), threads as u32)
            .with_shared_memory((threads * level.lane_bytes) as u32);
        // SAFETY: as the caller promises, and each group has the summary or the ends that it is given.
        let launch = |arguments: PartsArguments| unsafe {
            launcher.launch(level.kernel, "solve_level", shape, arguments)
        };
        if in_system == 1 {
            return launch(arguments);
        }
        let summaries = launcher.intermediate((groups, self.width, 2 * self.width + self.sides()).into())?;
        let ends = launcher.intermediate((groups, 2 * self.width, self.sides()).into())?;
        let (summaries, ends) = (summaries.matrices(), ends.matrices());
        launch(PartsArguments { summaries: summaries.into(), ..arguments })?;
        let of_next = PartsArguments {
            own_summaries: summaries.into(),
            own_ends: ends.into(),
            n: in_system,
            ..arguments
        };
        let next = Level { kernel: self.kernel(true), parts: in_system, lane_bytes: 0 };
        // SAFETY: those are this level's summaries, with room for their ends.
        unsafe { self.solve_level(launcher, next, count, of_next) }?;
        launch(PartsArguments { ends: ends.into(), ..arguments })
    }
}

#[derive(Clone, Copy)]
struct Level {
    kernel: Kernel,
    /// The runs of rows or the summaries of each system, of which a lane takes one.
    parts: usize,
    /// The shared memory of a lane.
    lane_bytes: usize,
}

impl Level {
    /// The lanes of a group. Several warps wait for each other, which pays only if it saves a level.
    fn lanes(self, card: &Card) -> usize {
        let whole = self.parts.next_power_of_two();
        let fits = whole <= MOST_LANES && card.can_run(whole * self.lane_bytes + STATIC_SHARED_BYTES);
        if fits { whole } else { 32 }
    }
}
