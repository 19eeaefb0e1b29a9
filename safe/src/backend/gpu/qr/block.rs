//! Applies all the reflectors of a pass at once, on the tensor cores.

use super::factorisation::PassOperands;
use super::tree::{PANEL_WIDTH, Pass};
use crate::Result;
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{Kernel, Launcher, cuda_struct, kernel_file};
use crate::cuda::LaunchShape;
use crate::types::DType;

/// `WARPS` and `STRIP` must match `apply_block.cu`.
const WARPS: usize = 8;
const STRIP: usize = 16;
/// Preparing the reflectors takes a block about as long as this many strips.
const PREPARING_STRIPS: usize = 2;

kernel_file! {
    struct Parameters for "apply_block.cu" declares [Pass, PassOperands, BlockArguments] {
        groups: usize,
    }
}

cuda_struct! {
    struct BlockArguments {
        operands: PassOperands,
        blocks_per_tile: u32,
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct BlockPlan {
    pub(super) kernel: Kernel,
    shared_bytes: usize,
    tiles: usize,
    blocks_per_tile: usize,
}

impl BlockPlan {
    /// Returns a plan if the kernel suits this card and `cols` columns in each of `batch` matrices.
    pub(super) fn new(card: &Card, dtype: DType, pass: Pass, batch: usize, cols: usize) -> Option<Self> {
        let tiles = batch * pass.tiles;
        let groups = pass.height().div_ceil(8 * WARPS).next_power_of_two().max(2);
        let reflectors = PANEL_WIDTH * (8 * WARPS * groups + 16);
        let overlaps = WARPS * PANEL_WIDTH * STRIP + (STRIP + PANEL_WIDTH) * (PANEL_WIDTH + 4);
        let shared_bytes = (reflectors + overlaps) * dtype.size();
        if !card.reflects_in_blocks(dtype, [pass.height(), pass.width()], cols, tiles)
            || !card.can_run(shared_bytes)
        {
            return None;
        }

        // A multiprocessor runs one block at a time, and each further block prepares the reflectors again.
        let strips = cols.div_ceil(STRIP);
        let duration = |&sharers: &usize| {
            (tiles * sharers).div_ceil(card.multiprocessors) * (PREPARING_STRIPS + strips.div_ceil(sharers))
        };
        let blocks_per_tile = (1..=strips.min(card.multiprocessors)).min_by_key(duration)?;
        Some(Self { kernel: Parameters { groups }.kernel(dtype), shared_bytes, tiles, blocks_per_tile })
    }

    /// # Safety
    /// The plan is for the operands' pass, batch and columns, all of which the operands have.
    pub(super) unsafe fn launch(self, launcher: Launcher<'_>, operands: PassOperands) -> Result<()> {
        let shape = LaunchShape::blocks(self.tiles * self.blocks_per_tile, 32 * WARPS as u32)
            .with_shared_memory(self.shared_bytes as u32);
        let arguments = BlockArguments { operands, blocks_per_tile: self.blocks_per_tile as u32 };
        // SAFETY: as the caller promises.
        unsafe { launcher.launch(self.kernel, "apply_block", shape, arguments) }
    }
}
