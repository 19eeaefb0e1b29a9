//! The tuning table for narrow products and for little work, whose kernels take any extents.

use super::Tunable::*;
use super::products::{LEAST_FILLING_BATCH, LONGEST_RUN, ProductSize};
use super::{Card, words};
use crate::types::Op;
use crate::types::element::Kind;

/// The shape of `direct_product.cu`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DirectShape {
    /// The rows and columns of C for one group of lanes.
    pub(crate) tile: [usize; 2],
    pub(crate) lanes: usize,
    pub(crate) terms_in_part: usize,
}

/// The shape of `direct_tensor_product.cu`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DirectTensorShape {
    /// The lines of the wide and of the narrow operand for one warp.
    pub(crate) tile: [usize; 2],
    pub(crate) is_left_wide: bool,
    /// Whether the wide operand is the whole batch, since the narrow one is shared.
    pub(crate) stacks: bool,
    pub(crate) steps_at_once: usize,
    pub(crate) terms_in_part: usize,
}

/// The shape of `staged_product.cu`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StagedShape {
    /// The threads that cover one result between them.
    pub(crate) team_size: usize,
    pub(crate) passes: usize,
    pub(crate) resident: usize,
    pub(crate) terms_in_stage: usize,
    pub(crate) terms_in_part: usize,
}

impl StagedShape {
    pub(crate) const THREADS: usize = 128;
    pub(crate) const SIDE: usize = 4;
    /// The most rows or columns of a result.
    const MOST_LINES: usize = 64;
}

impl Card {
    /// Whether the product takes about the time of its launch.
    fn is_little_work(&self, size: ProductSize) -> bool {
        size.multiply_adds() <= self.tuned(MostDirectWork, 1 << 21)
    }

    /// If `direct_tensor_product.cu` is the fastest.
    pub(crate) fn direct_tensor_shape(&self, size: ProductSize) -> Option<DirectTensorShape> {
        /// The most terms that a warp adds, once a sum is cut into parts.
        const MOST_TERMS: usize = 512;
        let ProductSize { kind, extents: [rows, cols, depth], batch, is_shared } = size;
        // Small matrices would leave much of their tiles empty. With two long extents, cuBLAS repays transposing them.
        let long = if kind == Kind::F64 { 128 } else { 64 };
        let is_stackable = |lines: usize, shared_lines: usize| lines <= 16 && shared_lines.min(depth) <= long;
        let (stacks, is_left_wide) = match is_shared {
            [false, true] if is_stackable(rows, cols) => (true, true),
            [true, false] if is_stackable(cols, rows) => (true, false),
            _ => (false, rows >= cols),
        };
        let (wide, narrow) = if is_left_wide { (rows, cols) } else { (cols, rows) };
        let (wide, batch) = if stacks { (batch * wide, 1) } else { (wide, batch) };

        // The wider an element, the sooner the tensor cores beat a thread's own arithmetic.
        let (least_narrow, least_depth) = match words(kind) {
            1 => (4, 7),
            2 => (2, 7),
            _ => (1, 5),
        };
        let least_wide = if kind.is_complex() { 6 } else { 12 };
        let fills_tiles = wide >= least_wide && narrow >= least_narrow && depth >= least_depth;
        let cublas_is_faster = match narrow {
            _ if stacks => false,
            _ if is_shared == [false, true] && self.prefers_mirrored_product(size) => true,
            13.. if kind == Kind::C64 && depth >= 128 => true,
            ..=32 => false,
            _ if kind == Kind::C64 => narrow > 64 && depth > 16,
            33..=48 => size.multiply_adds() >= 1 << 28,
            _ => true,
        };
        let is_suited = fills_tiles && !cublas_is_faster && !self.is_little_work(size);
        if self.tuned(DirectOnTensorCores, usize::from(is_suited)) == 0 {
            return None;
        }
        let narrow_lines = match narrow {
            ..=8 => 8,
            9..=16 | 33..=48 => 16,
            _ => 32,
        };
        // A larger tile spreads the cost of finding it, which counts with a single step. Complex sums leave no registers for one.
        let is_tile_large = wide > 64 && if narrow <= 8 { depth <= 8 } else { !kind.is_complex() };
        let wide_lines = if is_tile_large { 32 } else { 16 };
        let tile = [self.tuned(WideLines, wide_lines), self.tuned(NarrowLines, narrow_lines)];
        let is_one_step_enough = tile == [32, 8] || (tile == [32, 32] && words(kind) > 1);
        let steps_at_once = self.tuned(StepsAtOnce, if is_one_step_enough { 1 } else { 2 });

        // Parts give few tiles enough warps to fill the card, but they cost a launch.
        let tiles = batch * wide.div_ceil(tile[0]) * narrow.div_ceil(tile[1]);
        let wanted_parts =
            if depth > 128 { (self.tuned(DirectTensorWarps, 4096) / tiles).min(depth / 32) } else { 1 };
        let needed_parts = if depth > LONGEST_RUN { depth.div_ceil(MOST_TERMS) } else { 1 };
        let terms_in_part = depth.div_ceil(wanted_parts.max(needed_parts)).next_multiple_of(16);
        Some(DirectTensorShape { tile, is_left_wide, stacks, steps_at_once, terms_in_part })
    }

    /// If `staged_product.cu` is the fastest way to add up long sums.
    pub(crate) fn staged_shape(&self, size: ProductSize) -> Option<StagedShape> {
        /// The most terms that one thread adds in a row, once a sum is cut into parts.
        const MOST_TERMS: usize = 256;
        let ProductSize { kind, extents: [rows, cols, depth], batch, .. } = size;
        let (shortest, longest) = (rows.min(cols), rows.max(cols));
        let team_size = rows.div_ceil(StagedShape::SIDE) * cols.div_ceil(StagedShape::SIDE);
        let is_suited = shortest > 4 && team_size <= 20 && depth >= 512 && !self.is_little_work(size);
        let fits = longest <= StagedShape::MOST_LINES && team_size <= StagedShape::THREADS;
        if !fits || self.tuned(Stages, usize::from(is_suited)) == 0 {
            return None;
        }
        let (passes, resident) = match words(kind) {
            1 => (16, 4),
            2 => (8, 4),
            _ => (4, 3),
        };
        let (passes, resident) = (self.tuned(StagedPasses, passes), self.tuned(StagedResident, resident));
        let terms_in_stage =
            (StagedShape::THREADS * passes / longest.next_power_of_two()).min(StagedShape::THREADS);

        // Parts give a small batch enough blocks to fill the card, but each costs a result.
        let teams = StagedShape::THREADS / team_size;
        let wanted_parts = (self.tuned(StagedBlocks, 1024) / batch).min(depth / (2 * terms_in_stage));
        let needed_parts = if depth > LONGEST_RUN { depth.div_ceil(teams * MOST_TERMS) } else { 1 };
        let terms_in_part = depth.div_ceil(wanted_parts.max(needed_parts)).next_multiple_of(terms_in_stage);
        Some(StagedShape { team_size, passes, resident, terms_in_stage, terms_in_part })
    }

    /// If `direct_product.cu` beats cuBLAS, which is slow to start and wastes its tiles on narrow shapes.
    pub(crate) fn direct_shape(&self, size: ProductSize, ops: [Op; 2]) -> Option<DirectShape> {
        /// Enough threads to hide the latency of memory.
        const BUSY_THREADS: usize = 1 << 17;
        /// The most terms that one lane adds in a row, once a sum is cut into parts.
        const MOST_TERMS: usize = 128;
        let ProductSize { kind, extents: [rows, cols, depth], batch, .. } = size;
        // In double precision, cuBLAS has small tiles, and a large batch of those fills the card.
        let fills_card = kind.real() == Kind::F64 && batch >= LEAST_FILLING_BATCH;
        let largest_result = if depth > 4096 && !fills_card { 16 } else { 8 };
        let has_small_result = rows.max(cols) <= self.tuned(LargestDirectResult, largest_result);
        // cuBLAS is at its best on one large matrix times a plain vector, and on one large update of low rank.
        let is_large_and_plain = ops[1] == Op::Plain && depth.min(rows.max(cols)) >= 256;
        let suits_cublas = batch == 1 && (is_large_and_plain || (rows.min(cols) > 64 && depth > 2));
        let most_uses = if kind == Kind::C64 && rows.min(cols) > 8 { 3 } else { 5 };
        let is_narrow = !suits_cublas && self.is_narrow(size, most_uses);
        if !(self.is_little_work(size) || has_small_result || is_narrow) {
            return None;
        }
        let [tile_rows, tile_cols] = match (rows, cols) {
            // The least work takes the time of its launch, so it gets the kernel that compiles fastest.
            _ if size.multiply_adds() <= 1 << 17 => [1, 1],
            (1, 1) => [1, 1],
            (_, 1) => [4, 1],
            (1, ..=4) => [1, 4],
            (1, _) | (32.., 5..=8) => [1, 8],
            // With short sums the time is that of the stores, which are contiguous only with a row for each lane.
            (..32, 8..) if depth <= 4 => [1, 8],
            _ => [4, 4],
        };
        let [tile_rows, tile_cols] = [self.tuned(DirectRows, tile_rows), self.tuned(DirectCols, tile_cols)];
        let tiles_in_matrix = rows.div_ceil(tile_rows) * cols.div_ceil(tile_cols);
        let tiles = batch * tiles_in_matrix;

        // The lanes of a warp should read neighbouring elements of the larger operand.
        let are_terms_contiguous = if rows >= cols { ops[0] != Op::Plain } else { ops[1] == Op::Plain };
        let for_reading = if are_terms_contiguous {
            (depth / 16).max(if words(kind) == 4 { 2 } else { 4 })
        } else {
            32 / tiles_in_matrix.next_power_of_two()
        };
        let wanted = for_reading.max(BUSY_THREADS / tiles).max(depth / MOST_TERMS);
        // Lanes that share a tile would scatter the reads of a large operand, so its sums go in parts instead.
        let is_scattered = !are_terms_contiguous && size.footprint() >= 1 << 22;
        let most_lanes = if is_scattered { for_reading.max(4) } else { 32 };
        let lanes = self.tuned(DirectLanes, wanted.min(depth / 4).clamp(1, most_lanes).next_power_of_two());

        // Short parts keep the card busy to the end, where a few long ones would run on alone.
        let is_idle = tiles * lanes < BUSY_THREADS && depth > 32 * lanes;
        let wanted_threads = self.tuned(DirectThreads, 2 * BUSY_THREADS);
        let terms_in_lane =
            if is_idle { (tiles * depth / wanted_threads).clamp(8, MOST_TERMS) } else { MOST_TERMS };
        Some(DirectShape { tile: [tile_rows, tile_cols], lanes, terms_in_part: lanes * terms_in_lane })
    }
}
