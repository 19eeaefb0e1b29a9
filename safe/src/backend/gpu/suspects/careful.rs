//! The launch that gives the suspects of a batch the slow path.

use crate::Result;
use crate::backend::gpu::launch::{
    In, Launcher, Matrices, Out, Outcomes, Scalar, Statuses, Systems, Void, Workspace, cuda_struct,
    precompiled_file,
};
use crate::backend::{RightHandSides, shift_count};
use crate::cuda::LaunchShape;
use crate::types::{Code, DType, shared_enum};

precompiled_file!(FILE for "careful" declares [Task, CarefulArguments]);

const THREADS: usize = 256;
/// A programmatic dependent launch slows each block of the preceding kernel. In a larger batch, that costs
/// more than it saves.
const MOST_BATCH_FOR_EARLY_START: usize = 1 << 20;
/// The size of `Offer` in `cooperative_group.cuh`.
const OFFER_BYTES: usize = 32;

shared_enum! {
    pub(super) enum Task: u32 {
        Invert = 0,
        /// Finds factors that can be trusted, and then solves for each right-hand side in turn.
        Solve = 1,
        /// Only finds the factors. `SolveColumn` then spreads the many right-hand sides over the card.
        Factor = 2,
        SolveColumn = 3,
        /// Replaces factors that growth has ruined.
        Determinant = 4,
    }
}

cuda_struct! {
    struct CarefulArguments {
        task: Task,
        a: In<Scalar>,
        /// The inverses or the factors. If this is null, the factors go to the group's memory.
        work: Out<Scalar>,
        systems: Systems,
        verdicts: Out<Code>,
        /// Whether the fast path's results are in `work`, with their shifts and any pivots.
        is_kept: bool,
        shifts: Out<i16>,
        pivots: Out<i32>,
        /// What `Factor` passes to `SolveColumn` for each matrix: 2n row and column origins, and a
        /// `Settlement`.
        origins: Out<i32>,
        outcomes: Outcomes,
        n: usize,
        items: usize,
        items_per_matrix: usize,
        items_per_group: usize,
        systems_per_matrix: usize,
        /// The memory of all groups, the bytes of each, and where its parts start. Its offers come first.
        memory: Out<Void>,
        group_bytes: usize,
        matrix_offset: usize,
        vectors_offset: usize,
        /// A counter that starts at zero, if the group is the grid.
        arrivals: Out<u32>,
        group_size: u32,
    }
}

/// The bytes of `CarefulMemory` in `careful_matrix.cuh`.
pub(crate) fn memory_bytes(dtype: DType, n: usize) -> usize {
    n * (3 * dtype.size() + dtype.real().size() + 2 * size_of::<i32>()) + shift_count(n) * size_of::<i16>()
}

/// What the fast path has left beside its inverses or factors.
#[derive(Clone, Copy)]
pub(super) struct Kept<'a> {
    pub(super) shifts: Matrices<'a>,
    pub(super) pivots: Option<Matrices<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct Care<'a> {
    pub(super) task: Task,
    pub(super) a: Matrices<'a>,
    /// It may be `a` only if nothing is kept.
    pub(super) work: Option<Matrices<'a>>,
    pub(super) kept: Option<Kept<'a>>,
    /// The solutions and the right-hand sides.
    pub(super) systems: Option<(Matrices<'a>, Matrices<'a>)>,
    pub(super) origins: Option<Matrices<'a>>,
    pub(super) verdicts: Matrices<'a>,
    pub(super) statuses: Statuses<'a>,
}

impl Care<'_> {
    pub(super) fn take(self, launcher: Launcher<'_>) -> Result<()> {
        let (card, dtype, batch, n) =
            (launcher.card(), launcher.dtype, self.a.shape.batch, self.a.shape.rows);
        let (x, b) = self.systems.unwrap_or((self.a, self.a));
        let systems_per_matrix = x.shape.batch / batch;
        let is_by_column = matches!(self.task, Task::SolveColumn);
        let items_per_matrix = if is_by_column { systems_per_matrix * x.shape.cols } else { 1 };
        let items = batch * items_per_matrix;

        let group_size = careful_group_size(n, is_by_column);
        let is_grid = group_size.is_none();
        let all_threads = card.multiprocessors * THREADS;
        let group_size = group_size.unwrap_or(all_threads);
        let items_per_group = items.div_ceil(all_threads / group_size);
        let groups = items.div_ceil(items_per_group);

        let needs_matrix = self.work.is_none_or(|work| work.address() == self.a.address());
        let matrix_offset = 2 * (group_size / 32) * OFFER_BYTES;
        let vectors_offset = matrix_offset + if needs_matrix { n * n * dtype.size() } else { 0 };
        let group_bytes = (vectors_offset + memory_bytes(dtype, n)).next_multiple_of(OFFER_BYTES);
        let memory = launcher.intermediate((groups, group_bytes / dtype.size(), 1).into())?;
        let arrivals = is_grid.then(|| launcher.workspace((1, 1), size_of::<u32>())).transpose()?;
        let arrivals = arrivals.as_ref().map(Workspace::matrices);
        arrivals.map_or(Ok(()), |arrivals| launcher.clear(arrivals))?;

        let arguments = CarefulArguments {
            task: self.task,
            a: self.a.into(),
            work: self.work.into(),
            systems: Systems::new(x, RightHandSides::Columns(b)),
            verdicts: self.verdicts.into(),
            is_kept: self.kept.is_some(),
            shifts: self.kept.map(|kept| kept.shifts).into(),
            pivots: self.kept.and_then(|kept| kept.pivots).into(),
            origins: self.origins.into(),
            outcomes: self.statuses.into(),
            n,
            items,
            items_per_matrix,
            items_per_group,
            systems_per_matrix,
            memory: memory.matrices().into(),
            group_bytes,
            matrix_offset,
            vectors_offset,
            arrivals: arrivals.into(),
            group_size: group_size as u32,
        };
        let shape = LaunchShape::blocks((groups * group_size).div_ceil(THREADS), THREADS as u32)
            .cooperating(is_grid)
            .starting_early(card.starts_early() && batch <= MOST_BATCH_FOR_EARLY_START);
        // SAFETY: all operands have the batch and the order of `a`, or of the solutions, and each group with
        // items has its memory. A group that is the grid has its counter, and the launch makes all of its
        // blocks run at once.
        unsafe { launcher.launch(FILE.kernel(dtype), "take_care_of_suspects", shape, arguments) }
    }
}

/// The threads that take one suspect of order `n`, or one of its columns. `None` means the whole grid.
fn careful_group_size(n: usize, is_by_column: bool) -> Option<usize> {
    match n {
        ..=32 => Some(n.next_power_of_two()),
        _ if n < 512 || is_by_column => Some(256),
        _ => None,
    }
}
