//! The tuning of the stages of a reduction to tridiagonal form.

use super::stage::{Holder, MOST_THREADS};
use crate::Shape;
use crate::backend::gpu::card::Card;
use crate::backend::gpu::card::Tunable::*;
use crate::types::DType;

impl Card {
    /// Whether so many small eigenproblems fill the card.
    pub(super) fn is_busy_with(&self, batch: usize) -> bool {
        batch >= self.tuned(LeastBusyBatch, 8 * self.multiprocessors)
    }

    /// The blocks that finish each of these matrices soonest, if they can hold it. More blocks shorten each
    /// pass, but wait for each other's messages.
    pub(super) fn reducing_blocks(&self, dtype: DType, a: Shape) -> usize {
        if a.size() * dtype.size() < self.tuned(LeastSpreadKibibytes, 64) << 10 {
            return 1;
        }
        let wanted = a.rows.div_ceil(self.tuned(ReducedColumns, 8));
        wanted.min(self.multiprocessors / a.batch).clamp(1, self.most_sharing_blocks(a.rows))
    }

    /// Each block keeps a column for at least half of the steps.
    pub(super) fn most_sharing_blocks(&self, order: usize) -> usize {
        (order / 2).clamp(1, self.multiprocessors)
    }

    pub(super) fn reduction_holder(&self, a: Shape, blocks: usize) -> Holder {
        match blocks {
            1 if a.rows <= 24 && self.is_busy_with(a.batch) => Holder::Lanes,
            1 => Holder::Block,
            _ => Holder::Grid,
        }
    }

    /// The blocks with this much shared memory that a multiprocessor has at once.
    pub(super) fn resident_reducing_blocks(&self, shared_bytes: usize) -> usize {
        /// The driver takes 1 KiB for each block.
        const OVERHEAD: usize = 1024;
        (self.shared_bytes / (shared_bytes + OVERHEAD)).clamp(1, 32)
    }

    /// The threads of each of a matrix's `blocks`, and the columns that a warp takes at once.
    pub(super) fn reducing_threads(&self, dtype: DType, a: Shape, blocks: usize) -> [usize; 2] {
        let (cols, column_bytes) = (a.rows.div_ceil(blocks), a.rows * dtype.size());
        let neighbours = self
            .resident_reducing_blocks(cols * column_bytes)
            .min((a.batch * blocks).div_ceil(self.multiprocessors));
        let most_threads = self.tuned(ReducingWarps, 32) * 32 / neighbours;
        // A lane should have a few vectors of its column, to repay the sum over the lanes.
        let most_lanes = (column_bytes / 64).min(16);
        let lanes: usize = 1 << (most_threads.min(MOST_THREADS) / cols).min(most_lanes).max(1).ilog2();
        [(cols * lanes).max(a.rows).next_multiple_of(32).min(MOST_THREADS), 32 / lanes]
    }

    /// The fewest steps that repay a launch and the copying of its matrices.
    pub(super) fn shortest_stage(&self) -> usize {
        self.tuned(ShortestStage, 16)
    }

    /// Whether it pays to start a stage that has `fewer` waves.
    pub(super) fn repays_stage(&self, waves: usize, fewer: usize) -> bool {
        4 * fewer <= 3 * waves
    }

    /// Whether a matrix that fits the chip is held there.
    pub(super) fn may_hold_reduction(&self, order: usize) -> bool {
        order <= self.tuned(LargestHeldOrder, usize::MAX)
    }

    /// The steps of a stage in global memory, which are a multiple of 4.
    pub(super) fn reduction_panel_width(&self) -> usize {
        self.tuned(ReductionPanelWidth, 32)
    }
}
