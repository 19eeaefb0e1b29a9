//! How matrices that fit in shared memory are shared out among a block's threads; see `tile.cuh`.

use crate::cuda::LaunchShape;
use crate::types::element::Kind;

/// The threads that work together on one matrix.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ThreadGroup {
    /// The group's threads within one warp.
    pub(crate) lanes: usize,
    pub(crate) warps: usize,
    /// The threads of a block, which holds one or more groups.
    pub(crate) threads: usize,
}

/// The order that a kernel is compiled for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TileOrder {
    pub(crate) n: usize,
    /// Otherwise the kernel serves a size class: it takes any order up to `n` as an argument.
    pub(crate) is_exact: bool,
}

/// The place of each group's tile in a block's shared memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TileLayout {
    group: ThreadGroup,
    /// The elements from one column to the next.
    pub(crate) pitch: usize,
    /// The elements from one tile to the next.
    pub(crate) stride: usize,
    matrices_per_block: usize,
    tile_bytes: usize,
    /// An upper bound on a block's shared memory, which includes what the kernel declares itself.
    pub(crate) shared_bytes: usize,
}

impl TileLayout {
    /// For tiles of `cols` columns, each followed by `extra_bytes` of the kernel's own bookkeeping.
    pub(crate) fn new(kind: Kind, group: ThreadGroup, pitch: usize, cols: usize, extra_bytes: usize) -> Self {
        let elements = cols * pitch + extra_bytes.div_ceil(kind.size());
        // An odd multiple of the lanes puts the groups of a warp on different banks.
        let stride = (elements.div_ceil(group.lanes) | 1) * group.lanes;
        let matrices_per_block = group.threads / group.lanes / group.warps;
        let tile_bytes = matrices_per_block * stride * kind.size();
        // The warps of a group exchange two columns, one row and a few sums, and each pads its part of that row.
        let exchange_bytes = 3 * cols.next_multiple_of(32) * kind.size() + 48 * group.warps;
        Self {
            group,
            pitch,
            stride,
            matrices_per_block,
            tile_bytes,
            shared_bytes: tile_bytes + exchange_bytes,
        }
    }

    pub(crate) fn launch_shape(self, batch: usize) -> LaunchShape {
        LaunchShape::blocks(batch.div_ceil(self.matrices_per_block), self.group.threads as u32)
            .with_shared_memory(self.tile_bytes as u32)
    }
}
