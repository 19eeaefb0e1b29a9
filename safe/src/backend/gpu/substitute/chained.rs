//! Large triangles with a few right-hand sides, where the time is that of one step after another.

use super::Stage;
use crate::backend::gpu::cards::Card;
use crate::backend::gpu::launch::{
    Form, Kernel, Launcher, Matrices, Out, SubmatrixBatch, TriangleBatch, Workspace, cuda_struct, kernel_file,
};
use crate::cuda::LaunchShape;
use crate::types::Code;
use crate::types::element::Kind;
use crate::{Result, Shape};
use std::ops::Range;

/// The steps that one block solves for, and its threads, as in `chained.cu`.
const STEPS: usize = 64;
const THREADS: u32 = 256;

kernel_file! {
    struct ChainedParameters for "chained.cu" declares [ChainedArguments] {
        sides: usize,
    }
}

cuda_struct! {
    struct ChainedArguments {
        x: SubmatrixBatch,
        triangle: TriangleBatch,
        /// The blocks that have started. It is zero at first, as is each chain's progress.
        places_taken: Out<u32>,
        progress: Out<u32>,
        cols: u32,
        chains_per_matrix: u32,
        chains: u32,
        /// Whether NaN or infinity in a triangle is recorded in its code.
        checks_triangle: bool,
        triangle_codes: Out<Code>,
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    sides: usize,
    /// The largest diagonal block that is solved in one launch.
    pub(super) largest_order: usize,
}

impl Plan {
    pub(super) fn new(card: &Card, kind: Kind, x: Shape, form: Form) -> Option<Self> {
        Some(Self {
            sides: card.sides_in_chain(kind, x),
            largest_order: card.largest_chained(kind, x, form)?,
        })
    }

    pub(super) fn kernel(self, kind: Kind) -> Kernel {
        ChainedParameters { sides: self.sides }.kernel(kind)
    }

    /// Cleared counters for so many launches, of which each takes one column.
    pub(super) fn counters(self, launcher: Launcher<'_>, x: Shape, launches: usize) -> Result<Workspace> {
        let chains = x.batch * x.cols.div_ceil(self.sides);
        let counters = launcher.workspace((launches, 1 + chains, 1), size_of::<u32>())?;
        launcher.clear(counters.matrices())?;
        Ok(counters)
    }

    /// Solves for the `rows` of the stage's solutions, once all earlier steps have been subtracted from them.
    /// A diagonal block with NaN or infinity is marked in `triangle_codes`.
    ///
    /// # Safety
    /// No other launch has used these `counters`, which are from [`counters`](Self::counters) for these solutions.
    pub(super) unsafe fn solve(
        self,
        launcher: Launcher<'_>,
        stage: Stage<'_>,
        rows: Range<usize>,
        counters: Matrices<'_>,
        triangle_codes: Option<Matrices<'_>>,
    ) -> Result<()> {
        let Shape { batch, cols, .. } = stage.x.shape;
        let chains_per_matrix = cols.div_ceil(self.sides);
        let shape = LaunchShape::blocks(batch * chains_per_matrix * rows.len().div_ceil(STEPS), THREADS);
        let arguments = ChainedArguments {
            x: stage.x.submatrix(rows.start, 0).into(),
            triangle: stage.diagonal_block(rows),
            places_taken: counters.into(),
            progress: counters.entry(1, 0).into(),
            cols: cols as u32,
            chains_per_matrix: chains_per_matrix as u32,
            chains: (batch * chains_per_matrix) as u32,
            checks_triangle: triangle_codes.is_some(),
            triangle_codes: triangle_codes.into(),
        };
        // SAFETY: the rows are within the stage's matrices, the grid has exactly the chains' blocks, and the
        // counters are zero. A grid that is too large for the 32-bit counts is refused.
        unsafe { launcher.launch(self.kernel(launcher.kind), "solve_chained", shape, arguments) }
    }

    /// Solves each stage in one launch.
    pub(super) fn solve_whole(
        self,
        launcher: Launcher<'_>,
        stages: &[Stage<'_>],
        triangle_codes: Option<Matrices<'_>>,
    ) -> Result<()> {
        let x = stages[0].x.shape;
        let counters = self.counters(launcher, x, stages.len())?;
        stages.iter().enumerate().try_for_each(|(index, &stage)| {
            // SAFETY: each stage has counters of its own.
            unsafe { self.solve(launcher, stage, 0..x.rows, counters.matrices().at(index), triangle_codes) }
        })
    }
}
