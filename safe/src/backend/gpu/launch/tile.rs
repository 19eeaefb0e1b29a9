//! How matrices that fit in shared memory are shared out among a block's threads; see `tile.cuh`.

use crate::backend::gpu::card::Tunable::{GroupBlockThreads, GroupLanes};
use crate::backend::gpu::card::{Card, words};
use crate::cuda::LaunchShape;
use crate::types::DType;

/// The largest order of each size class.
pub(crate) const SIZE_CLASSES: [usize; 4] = [8, 32, 64, 128];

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
    /// If false, the kernel serves a size class: it takes any order up to `n` as an argument.
    pub(crate) is_exact: bool,
}

/// The position of each group's tile in a block's shared memory.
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
    pub(crate) fn new(
        dtype: DType,
        group: ThreadGroup,
        pitch: usize,
        cols: usize,
        extra_bytes: usize,
    ) -> Self {
        let elements = cols * pitch + extra_bytes.div_ceil(dtype.size());
        // An odd multiple of the lanes puts the groups of a warp on different banks.
        let stride = (elements.div_ceil(group.lanes) | 1) * group.lanes;
        let matrices_per_block = group.threads / group.lanes / group.warps;
        let tile_bytes = matrices_per_block * stride * dtype.size();
        // The warps of a group exchange two columns, one row and a few sums, and each pads its part of that
        // row.
        let exchange_bytes = 3 * cols.next_multiple_of(32) * dtype.size() + 48 * group.warps;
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

impl Card {
    /// A group of `lanes` within one warp, or of several whole warps.
    pub(crate) fn group(&self, lanes: usize, warps: usize) -> ThreadGroup {
        match warps {
            1 => {
                let (lanes, threads) = (self.tuned(GroupLanes, lanes), self.tuned(GroupBlockThreads, 64));
                ThreadGroup { lanes, warps: 1, threads }
            }
            warps => ThreadGroup { lanes: 32, warps, threads: 32 * warps },
        }
    }

    /// The smallest group that holds a matrix of order `n` in at most `registers` registers per lane, or else
    /// a whole warp.
    pub(crate) fn group_within_warp(&self, dtype: DType, n: usize, registers: usize) -> ThreadGroup {
        let fits = |&lanes: &usize| n.div_ceil(lanes) * n * words(dtype) <= registers;
        self.group([1, 2, 4, 8, 16].into_iter().find(fits).unwrap_or(32), 1)
    }

    /// The order of the kernel for `batch` matrices of order `n`, if they fit a tile.
    pub(crate) fn tile_order(&self, n: usize, batch: usize) -> Option<TileOrder> {
        let class = SIZE_CLASSES.into_iter().find(|&class| n <= class)?;
        // A size class's kernel does the work of the class's largest order, so the saving is estimated at
        // that order.
        let is_exact = self.repays_exact_kernel(batch * class * class);
        Some(TileOrder { n: if is_exact { n } else { class }, is_exact })
    }

    /// Whether an elimination of this order is common enough, and gains enough, to have a class to itself.
    pub(crate) fn has_own_class(&self, n: usize) -> bool {
        SIZE_CLASSES[1..].contains(&n)
    }
}
