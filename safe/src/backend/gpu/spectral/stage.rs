//! The stages of a reduction to tridiagonal form. What is left of a matrix shrinks with each step. So each
//! stage is a launch that packs it anew, onto fewer blocks.

use crate::Shape;
use crate::backend::gpu::card::{Card, even_part};
use crate::types::{DType, shared_enum};

/// These three must match the kernel.
pub(super) const MOST_THREADS: usize = 512;
const GROUP_LANES: usize = 8;
const PIECE_VECTORS: usize = 256;
/// The bytes of a `Vector`.
const VECTOR_BYTES: usize = 16;
/// Shared memory serves so many vectors at once.
const BANK_VECTORS: usize = 8;

shared_enum! {
    /// What holds a matrix in a stage.
    pub(super) enum Holder: u32 {
        /// The shared memory of a few lanes.
        Lanes,
        Block,
        /// The shared memory of some blocks of a cooperative launch.
        Grid,
        /// All blocks of a cooperative launch read the matrix in each step.
        GlobalMemory,
    }
}

/// How the threads and the memory of a launch are divided.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub(super) holder: Holder,
    /// The rows that are left at the start.
    pub(super) order: usize,
    /// The blocks that share a matrix.
    pub(super) blocks: usize,
    /// The most matrices that a launch has at once. Its groups take any others in turn.
    groups: usize,
    pub(super) threads: usize,
    /// The columns that a warp takes at once.
    pub(super) teams: usize,
    /// In shared memory: the elements from a matrix's vectors to its columns, from column to column, and of
    /// the whole matrix.
    pub(super) columns_offset: usize,
    pub(super) pitch: usize,
    pub(super) stride: usize,
    pub(super) shared_bytes: usize,
}

/// The least odd multiple of `unit` that is at least `len`. As a stride, it puts neighbours on different
/// banks.
fn odd_multiple(len: usize, unit: usize) -> usize {
    (len.div_ceil(unit) | 1) * unit
}

/// The rows of a column with the zeros that fill its last vector.
pub(super) fn padded_rows(dtype: DType, order: usize) -> usize {
    order.next_multiple_of(VECTOR_BYTES / dtype.size())
}

/// The elements that the kernel's `Findings` take.
fn findings_len(dtype: DType, holder: Holder) -> usize {
    let warps = if holder == Holder::Lanes { 2 } else { MOST_THREADS / 32 };
    ((2 * dtype.size()).max(VECTOR_BYTES) + 2 * warps * dtype.real().size()) / dtype.size()
}

impl Layout {
    fn on_chip(card: &Card, dtype: DType, a: Shape) -> Option<Self> {
        let least = card.reducing_blocks(dtype, a).max((a.size() * dtype.size()).div_ceil(card.shared_bytes));
        let most = card.most_sharing_blocks(a.rows);
        (least..=most).find_map(|blocks| Self::with_blocks(card, dtype, a, blocks))
    }

    fn with_blocks(
        card: &Card,
        dtype: DType,
        a @ Shape { batch, rows: order, .. }: Shape,
        blocks: usize,
    ) -> Option<Self> {
        let holder = card.reduction_holder(a, blocks);
        let (blocks, groups) = match holder {
            Holder::Lanes | Holder::Block => (blocks, batch),
            Holder::Grid | Holder::GlobalMemory => {
                // Groups that take several matrices in turn get equal shares of the batch and of the card.
                let groups = even_part(batch, card.multiprocessors / blocks);
                let spread = (card.multiprocessors / groups).min(card.most_sharing_blocks(order));
                (if groups < batch { spread } else { blocks }, groups)
            }
        };
        let [threads, teams] =
            if holder == Holder::Lanes { [32, GROUP_LANES] } else { card.reducing_threads(dtype, a, blocks) };
        let (in_vector, rows) = (VECTOR_BYTES / dtype.size(), padded_rows(dtype, order));
        let for_messages = if blocks == 1 { 2 * rows } else { 0 };
        let columns_offset = 3 * rows + for_messages;
        let pitch = odd_multiple(rows, BANK_VECTORS.div_ceil(teams) * in_vector);
        let stride = odd_multiple(
            findings_len(dtype, holder) + columns_offset + order.div_ceil(blocks) * pitch,
            GROUP_LANES,
        );
        let shared_bytes = stride * dtype.size() * if holder == Holder::Lanes { 32 / GROUP_LANES } else { 1 };
        let layout = Self {
            holder,
            order,
            blocks,
            groups,
            threads,
            teams,
            columns_offset,
            pitch,
            stride,
            shared_bytes,
        };
        layout.can_run(card).then_some(layout)
    }

    fn in_global_memory(card: &Card, dtype: DType, order: usize, steps: usize) -> Option<Self> {
        let (blocks, rows) =
            (card.multiprocessors.min(order.checked_sub(steps)?).max(1), padded_rows(dtype, order));
        let own_cols = order.div_ceil(blocks) + (2 * steps).div_ceil(blocks);
        let pieces = (rows * dtype.size()).div_ceil(PIECE_VECTORS * VECTOR_BYTES);
        let stride = findings_len(dtype, Holder::GlobalMemory) + 3 * rows + 4 * steps + own_cols * pieces;
        let layout = Self {
            holder: Holder::GlobalMemory,
            order,
            blocks,
            groups: 1,
            threads: MOST_THREADS,
            teams: 1,
            columns_offset: 3 * rows,
            pitch: 0,
            stride,
            shared_bytes: stride * dtype.size(),
        };
        (order > steps + 1 && layout.can_run(card)).then_some(layout)
    }

    /// The blocks of a launch for this batch, which is no larger than the planned one.
    pub(super) fn all_blocks(self, batch: usize) -> usize {
        if self.holder == Holder::Lanes {
            batch.div_ceil(32 / GROUP_LANES)
        } else {
            self.groups.min(batch) * self.blocks
        }
    }

    pub(super) fn is_cooperative(self) -> bool {
        matches!(self.holder, Holder::Grid | Holder::GlobalMemory)
    }

    fn can_run(self, card: &Card) -> bool {
        card.can_run(self.shared_bytes) && (card.has_acquiring_loads || !self.is_cooperative())
    }

    /// How many matrices take their turn on each part of the card.
    fn waves(self, card: &Card, batch: usize) -> usize {
        let resident = card.resident_reducing_blocks(self.shared_bytes) * card.multiprocessors;
        if self.is_cooperative() {
            batch.div_ceil(self.groups)
        } else {
            self.all_blocks(batch).div_ceil(resident)
        }
    }

    /// The layout to which it pays to move first, if any.
    fn successor(self, card: &Card, dtype: DType, batch: usize) -> Option<Self> {
        // Each block must own a column until the stage ends, and only a block by itself can end the
        // reduction.
        let least = if self.blocks > 1 { self.blocks } else { card.shortest_stage() };
        let first_order = self.order.saturating_sub(card.shortest_stage()).max(self.blocks);
        let orders = (least..=first_order).rev().step_by((self.order / 32).max(1));
        let layout_of = |order| Self::on_chip(card, dtype, (batch, order, order).into());
        let is_better = |next: &Self| {
            next.holder != self.holder || card.repays_stage(self.waves(card, batch), next.waves(card, batch))
        };
        orders
            .filter_map(layout_of)
            .find(is_better)
            .or_else(|| layout_of(self.blocks).filter(|_| self.blocks > 1))
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Stage {
    pub(super) layout: Layout,
    /// The columns that it reflects.
    pub(super) steps: usize,
}

/// All stages for these matrices, if the card can hold their vectors.
pub(super) fn stages(
    card: &Card,
    dtype: DType,
    Shape { batch, rows: mut order, .. }: Shape,
) -> Option<Vec<Stage>> {
    let mut stages = Vec::new();
    let mut layout = loop {
        let held = Layout::on_chip(card, dtype, (batch, order, order).into());
        if let Some(layout) = held.filter(|_| card.may_hold_reduction(order)) {
            break layout;
        }
        let steps = card.reduction_panel_width();
        stages.push(Stage { layout: Layout::in_global_memory(card, dtype, order, steps)?, steps });
        order -= steps;
    };
    while let Some(next) = layout.successor(card, dtype, batch) {
        stages.push(Stage { layout, steps: layout.order - next.order });
        layout = next;
    }
    stages.push(Stage { layout, steps: layout.order - 1 });
    (layout.blocks == 1).then_some(stages)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::gpu::warm::NUMBER_TYPES;

    /// A block without a column would not be waited for, and a cooperative launch must fit the card.
    #[test]
    fn every_block_is_resident_and_keeps_a_column() {
        let small = Card { multiprocessors: 14, ..Card::typical("sm_75".parse().unwrap(), Some((13, 0))) };
        for (card, largest) in [(Card::h100(), 4200), (small, 1000)] {
            let orders = (1..300).chain((300..largest).step_by(37));
            for (dtype, n) in orders.flat_map(|n| NUMBER_TYPES.map(|dtype| (dtype, n))) {
                for batch in [1, 3, 20, 100, 5000] {
                    let mut left = n;
                    for Stage { layout, steps } in stages(&card, dtype, (batch, n, n).into()).unwrap() {
                        assert_eq!(layout.order, left);
                        left -= steps;
                        assert!(left >= layout.blocks, "{layout:?}");
                        assert!(!layout.is_cooperative() || layout.all_blocks(batch) <= card.multiprocessors);
                    }
                    assert_eq!(left, 1);
                }
            }
        }
    }
}
