//! Factors the tiles of one pass.

use super::tree::Pass;
use super::tuning::{TileShape, TileUse};
use crate::Result;
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{
    Kernel, Launcher, Out, Outcomes, Scalar, SubmatrixBatch, cuda_struct, kernel_file,
};
use crate::cuda::LaunchShape;
use crate::types::DType;
use crate::types::shared_enum;

kernel_file! {
    struct Parameters for "factor_tile.cu" declares [Pass, Output, FactorTileArguments] {
        lanes: usize,
        rows: usize,
        teams: usize,
        cols: usize,
        threads: usize,
        exact_rows: usize,
        exact_cols: usize,
        exact_a_cols: usize,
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

/// All that a plan may know of the tiles of a pass.
#[derive(Clone, Copy)]
pub(in crate::backend::gpu) struct Tiles {
    /// The most rows of a tile.
    pub(in crate::backend::gpu) rows: usize,
    /// The columns of `a` and of `b`. If `b` has any, the output is `Output::Triangle`.
    pub(in crate::backend::gpu) cols: [usize; 2],
    pub(in crate::backend::gpu) usage: TileUse,
    /// The elements of the whole batch, which decide whether to compile an exact kernel. `None` forces a size
    /// class.
    pub(in crate::backend::gpu) elements: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::backend::gpu) struct TilePlan {
    pub(in crate::backend::gpu) kernel: Kernel,
    threads: usize,
    tiles_in_block: usize,
    starts_early: bool,
}

impl TilePlan {
    pub(in crate::backend::gpu) fn new(card: &Card, dtype: DType, tiles: Tiles) -> Option<Self> {
        let Tiles { rows, cols: [a_cols, b_cols], usage, elements } = tiles;
        let cols = a_cols + b_cols;
        let height = if b_cols > 0 { rows.max(cols) } else { rows };
        let is_tight = elements.is_some_and(|elements| card.repays_exact_kernel(elements));
        let shape =
            card.tile_shape(dtype, [height, cols], usage, is_tight).filter(|_| card.allows_own_kernels)?;
        let is_exact = is_tight && shape.is_in_warp();
        let [exact_rows, exact_cols, exact_a_cols] = if is_exact { [rows, cols, a_cols] } else { [0; 3] };
        let threads = shape.threads(dtype);
        let TileShape { lanes, rows, teams, cols } = shape;
        let parameters =
            Parameters { lanes, rows, teams, cols, threads, exact_rows, exact_cols, exact_a_cols };
        Some(Self {
            kernel: parameters.kernel(dtype),
            threads,
            tiles_in_block: shape.tiles_in_block(dtype),
            starts_early: card.starts_early(),
        })
    }

    /// # Safety
    /// The plan is for the pass's tiles and these columns. A triangle is stored only from a plan with `b`, or
    /// from tiles with no fewer rows than columns. The operands have the pass's rows and their columns, and
    /// there is room for what the output stores.
    pub(in crate::backend::gpu) unsafe fn launch(
        self,
        launcher: Launcher<'_>,
        arguments: FactorTileArguments,
    ) -> Result<()> {
        let blocks = (arguments.batch * arguments.pass.tiles).div_ceil(self.tiles_in_block);
        let shape = LaunchShape::blocks(blocks, self.threads as u32).starting_early(self.starts_early);
        // SAFETY: as the caller promises.
        unsafe { launcher.launch(self.kernel, "factor_tile", shape, arguments) }
    }
}
