//! The tuning of eliminations that take one launch.

use crate::backend::gpu::card::Tunable::*;
use crate::backend::gpu::card::{Card, words};
use crate::backend::gpu::launch::{ThreadGroup, TileOrder};
use crate::types::DType;

/// The threads of a block that inverts matrices of order 2.
const INVERSE_2X2_THREADS: usize = 256;
/// The matrices of order 2 that one thread inverts.
const INVERSE_2X2_PER_THREAD: usize = 2;

impl Card {
    /// The thread group for an inverse, an LU factorisation or a solve in one launch.
    pub(super) fn elimination_group(&self, dtype: DType, order: TileOrder) -> Option<ThreadGroup> {
        let TileOrder { n, is_exact } = order;
        let registers = |warps: usize| n.div_ceil(32) * n.div_ceil(warps) * words(dtype);
        // Small work leaves the card idle, so each matrix is spread over more threads.
        let most_registers = if is_exact { 136 } else { 16 };
        match n {
            _ if n > self.tuned(LargestInRegisters, 128) => None,
            ..=16 if is_exact => {
                Some(self.group_within_warp(dtype, n, if words(dtype) == 1 { 64 } else { 72 }))
            }
            ..=16 => Some(self.group(n, 1)),
            17..=32 if is_exact => Some(self.group_within_warp(dtype, n, 72 * words(dtype).min(2))),
            65.. if !is_exact && words(dtype) == 2 => Some(self.group(32, 8)),
            _ => [1, 2, 4, 8]
                .into_iter()
                .find(|&warps| registers(warps) <= most_registers)
                .or((registers(16) <= 64).then_some(16))
                .map(|warps| self.group(32, warps)),
        }
    }

    /// Whether an elimination passes the pivot row through shared memory; see `eliminate.cu`.
    pub(super) fn shares_pivot_row(&self, dtype: DType, order: TileOrder, group: ThreadGroup) -> bool {
        // Shared memory takes fewer instructions than selects and shuffles, but has a longer latency, which
        // small problems cannot hide.
        let is_faster = order.is_exact || (order.n > 64 && !dtype.is_complex());
        group.warps > 1 && is_faster
    }

    /// A block's threads, and the matrices that each one inverts; see `invert_2x2.cu`.
    pub(super) fn inverse_2x2_shape(&self, dtype: DType, batch: usize) -> Option<[usize; 2]> {
        let is_exact = self.tile_order(2, batch)?.is_exact;
        (is_exact && words(dtype) == 1).then_some([INVERSE_2X2_THREADS, INVERSE_2X2_PER_THREAD])
    }
}
