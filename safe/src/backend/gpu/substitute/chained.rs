//! Large triangles with a few right-hand sides, where the time is that of one step after another.

use super::Stage;
use crate::backend::gpu::cards::Card;
use crate::backend::gpu::launch::{
    Kernel, Launcher, Matrices, Out, SubmatrixBatch, TriangleBatch, cuda_struct, kernel_file,
};
use crate::cuda::LaunchShape;
use crate::types::Code;
use crate::types::element::Kind;
use crate::{Result, Shape};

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

#[derive(Debug)]
pub(super) struct Plan(ChainedParameters);

impl Plan {
    pub(super) fn new(card: &Card, kind: Kind, x: Shape) -> Option<Self> {
        card.chained_sides(kind, x).map(|sides| Self(ChainedParameters { sides }))
    }

    pub(super) fn kernel(&self, kind: Kind) -> Kernel {
        self.0.kernel(kind)
    }

    /// Overwrites `x` with its solution. `a` has the batch of `x`, and is square with its rows.
    /// Triangles with NaN or infinity are marked in `triangle_codes`.
    pub(super) fn solve(
        &self,
        launcher: Launcher<'_>,
        x: Matrices<'_>,
        a: Matrices<'_>,
        stages: &[Stage],
        triangle_codes: Option<Matrices<'_>>,
    ) -> Result<()> {
        let Shape { batch, rows: n, cols } = x.shape;
        let chains_per_matrix = cols.div_ceil(self.0.sides);
        let chains = batch * chains_per_matrix;
        let counters = launcher.workspace((stages.len(), 1 + chains, 1), size_of::<u32>())?;
        launcher.clear(counters.matrices())?;
        stages.iter().enumerate().try_for_each(|(index, stage)| {
            let counters = counters.matrices().at(index);
            let arguments = ChainedArguments {
                x: x.submatrix(0, 0).into(),
                triangle: stage.diagonal_block(a, 0..n),
                places_taken: counters.into(),
                progress: counters.entry(1, 0).into(),
                cols: cols as u32,
                chains_per_matrix: chains_per_matrix as u32,
                chains: chains as u32,
                checks_triangle: triangle_codes.is_some(),
                triangle_codes: triangle_codes.into(),
            };
            let shape = LaunchShape::blocks(chains * n.div_ceil(STEPS), THREADS);
            // SAFETY: the extents are those of `x` and `a`, the grid has exactly the chains' blocks, and the
            // counters are zero. A grid that is too large for the 32-bit counts is refused.
            unsafe { launcher.launch(self.kernel(launcher.kind), "solve_chained", shape, arguments) }
        })
    }
}
