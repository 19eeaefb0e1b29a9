//! Factors the tiles of one pass.

use super::tree::Pass;
use crate::Result;
use crate::backend::gpu::cards::{Card, TileUse};
use crate::backend::gpu::launch::{
    Kernel, Launcher, Out, Outcomes, Scalar, SubmatrixBatch, cuda_struct, kernel_file,
};
use crate::cuda::LaunchShape;
use crate::types::element::Kind;
use crate::types::shared_enum;

kernel_file! {
    struct Parameters for "factor_tile.cu" declares [Pass, Output, FactorTileArguments] {
        lanes: usize,
        rows: usize,
        teams: usize,
        cols: usize,
        threads: usize,
    }
}

shared_enum! {
    /// What is stored of each tile.
    pub(in crate::backend::gpu) enum Output: u32 {
        /// R and the reflectors in the tile's own rows, and the taus.
        Factors,
        /// The same for a whole matrix, with its outcome.
        CheckedFactors,
        /// Only R, as a square with zeros under its diagonal. The squares of a matrix's tiles are stacked.
        Triangle,
    }
}

cuda_struct! {
    pub(in crate::backend::gpu) struct FactorTileArguments {
        out: SubmatrixBatch,
        /// The first `a_cols` columns. It may be `out`.
        a: SubmatrixBatch,
        /// The other columns.
        b: SubmatrixBatch,
        taus: Out<Scalar>,
        /// The taus from one matrix to the next.
        tau_stride: usize,
        batch: usize,
        pass: Pass,
        outcomes: Outcomes,
        a_cols: i32,
        cols: i32,
        output: Output,
    }
}

#[derive(Clone, Copy, Debug)]
pub(in crate::backend::gpu) struct TilePlan {
    pub(in crate::backend::gpu) kernel: Kernel,
    threads: usize,
    tiles_in_block: usize,
}

impl TilePlan {
    /// For tiles of up to these rows and columns, in work on so many `elements`.
    pub(in crate::backend::gpu) fn new(
        card: &Card,
        kind: Kind,
        extents: [usize; 2],
        usage: TileUse,
        elements: usize,
    ) -> Option<Self> {
        let shape = card.tile_shape(kind, extents, usage, elements).filter(|_| card.allows_own_kernels)?;
        let threads = shape.threads(kind);
        let parameters = Parameters {
            lanes: shape.lanes,
            rows: shape.rows,
            teams: shape.teams,
            cols: shape.cols,
            threads,
        };
        Some(Self { kernel: parameters.kernel(kind), threads, tiles_in_block: shape.tiles_in_block(kind) })
    }

    /// # Safety
    /// The plan is for the pass's tiles and `cols` columns, and a triangle has no more rows than it was planned for.
    /// The operands have the pass's rows and their columns, and there is room for what the output stores.
    pub(in crate::backend::gpu) unsafe fn launch(
        self,
        launcher: Launcher<'_>,
        arguments: FactorTileArguments,
    ) -> Result<()> {
        let blocks = (arguments.batch * arguments.pass.tiles).div_ceil(self.tiles_in_block);
        let shape = LaunchShape::blocks(blocks, self.threads as u32);
        // SAFETY: as the caller promises.
        unsafe { launcher.launch(self.kernel, "factor_tile", shape, arguments) }
    }
}
