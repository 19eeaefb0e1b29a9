//! The tuning table for products. Extents are the rows and columns of the result, and the terms of each sum.

use super::Tunable::*;
use super::{Card, even_part, words};
use crate::types::Op;
use crate::types::element::Kind;

/// The fewest products that give about every multiprocessor a block without cutting their sums into parts.
const LEAST_FILLING_BATCH: usize = 128;
/// The most terms that are ever added one after another.
const LONGEST_RUN: usize = 4096;

/// The shape of `tensor_product.cu`.
#[derive(Clone, Copy)]
pub(crate) struct TensorTiling {
    /// The rows and columns of C for one warp.
    pub(crate) warp: [usize; 2],
    /// A block's warps, down and across.
    pub(crate) warps: [usize; 2],
    /// The terms in one stage of the pipeline.
    pub(crate) depth: usize,
    pub(crate) stages: usize,
    /// The blocks that a multiprocessor must have registers for.
    pub(crate) resident: usize,
    /// Whether the resident blocks take all tiles in turn. Otherwise each tile has its own block.
    pub(crate) persists: bool,
}

impl TensorTiling {
    /// The rows and columns of C for one block.
    pub(crate) fn tile(self) -> [usize; 2] {
        [0, 1].map(|axis| self.warp[axis] * self.warps[axis])
    }
}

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

/// What the table needs to know of a batch of products.
#[derive(Clone, Copy)]
pub(crate) struct ProductSize {
    pub(crate) kind: Kind,
    pub(crate) extents: [usize; 3],
    pub(crate) batch: usize,
    pub(crate) is_shared: [bool; 2],
}

impl ProductSize {
    fn multiply_adds(self) -> usize {
        self.extents.into_iter().fold(self.batch, usize::saturating_mul)
    }

    /// The elements that are read and written.
    fn footprint(self) -> usize {
        let [rows, cols, depth] = self.extents;
        let [lefts, rights] = self.is_shared.map(|is_shared| if is_shared { 1 } else { self.batch });
        self.batch * rows * cols + (lefts * rows + rights * cols) * depth
    }
}

impl Card {
    /// Whether the product uses each element so few times that its time is that of moving them.
    fn is_narrow(&self, size: ProductSize, most_uses: usize) -> bool {
        size.multiply_adds() <= self.tuned(MostNarrowReuse, most_uses) * size.footprint()
    }

    /// Whether the product takes about the time of its launch.
    fn is_little_work(&self, size: ProductSize) -> bool {
        size.multiply_adds() <= self.tuned(MostDirectWork, 1 << 21)
    }

    /// The rows and columns of C for one thread, and a block's threads; see `tiled_product.cu`.
    pub(crate) fn product_tiling(&self, size: ProductSize) -> Option<([usize; 2], usize)> {
        let ProductSize { kind, extents: [rows, cols, depth], .. } = size;
        let longest = rows.max(cols).max(depth);
        // cuBLAS is at its best on shapes that fill its tiles.
        let fills_tile = |extent: usize| {
            (extent >= 32 && extent.is_multiple_of(4)) || (words(kind) == 1 && (28..32).contains(&extent))
        };
        let largest =
            self.tuned(LargestTiledProduct, if fills_tile(rows) && fills_tile(cols) { 0 } else { 40 });
        // Few threads would share the long sums of a tiny result.
        let is_narrow = self.is_narrow(size, 8) && (depth <= 512 || rows * cols > 16);
        let is_suited =
            longest <= largest || (is_narrow && size.batch >= self.tuned(LeastNarrowTiledBatch, 512));
        if !is_suited || !self.repays_exact_kernel(size.footprint()) {
            return None;
        }
        let side = match words(kind) {
            // Few results with long sums would leave most threads idle.
            _ if depth > 64 && rows * cols <= 64 => 1,
            _ if longest > 40 => 2,
            1 if longest > 32 => 3,
            2 if longest > 32 => 4,
            _ => 2,
        };
        let tile = [rows, cols].map(|extent| even_part(extent, self.tuned(ProductTile, side)));
        Some((tile, self.tuned(ProductThreads, if longest > 8 { 256 } else { 128 })))
    }

    /// Whether one wide product may be tiled as a batch of products with one column each.
    pub(crate) fn tiles_by_columns(&self, size: ProductSize) -> bool {
        let [rows, _, depth] = size.extents;
        rows.max(depth) <= self.tuned(LargestByColumns, 16) || (rows <= 128 && self.is_narrow(size, 5))
    }

    /// If `direct_tensor_product.cu` is the fastest.
    pub(crate) fn direct_tensor_shape(&self, size: ProductSize) -> Option<DirectTensorShape> {
        /// The most terms that a warp adds, once a sum is cut into parts.
        const MOST_TERMS: usize = 512;
        let ProductSize { kind, extents: [rows, cols, depth], batch, is_shared } = size;
        // Small matrices would leave much of their tiles empty. With two long extents, cuBLAS repays transposing them.
        let is_stackable = |lines: usize, shared_lines: usize| {
            lines <= 16 && shared_lines.min(depth) <= if kind == Kind::F64 { 128 } else { 64 }
        };
        let (stacks, is_left_wide) = match is_shared {
            [false, true] if is_stackable(rows, cols) => (true, true),
            [true, false] if is_stackable(cols, rows) => (true, false),
            _ => (false, rows >= cols),
        };
        let (wide, narrow) = if is_left_wide { (rows, cols) } else { (cols, rows) };
        let (wide, batch) = if stacks { (batch * wide, 1) } else { (wide, batch) };

        // The wider an element, the sooner the tensor cores beat a thread's own arithmetic.
        let (least_lines, least_depth) = match words(kind) {
            1 => (4, 7),
            2 => (2, 7),
            _ => (1, 5),
        };
        let fills_tiles =
            wide >= if kind.is_complex() { 6 } else { 12 } && narrow >= least_lines && depth >= least_depth;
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
        // With a single step, a larger tile spreads the cost of finding it.
        let is_tile_large = wide > 64 && if narrow <= 8 { depth <= 8 } else { !kind.is_complex() };
        let wide_lines = if is_tile_large { 32 } else { 16 };
        let tile = [self.tuned(WideLines, wide_lines), self.tuned(NarrowLines, narrow_lines)];
        let steps_at_once = self
            .tuned(StepsAtOnce, if tile == [32, 8] || (tile == [32, 32] && words(kind) > 1) { 1 } else { 2 });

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

    /// The columns of each strip, if one wide product is faster as a batch of strips on the tensor cores.
    pub(crate) fn strip_columns(&self, kind: Kind, [rows, _, depth]: [usize; 3]) -> Option<usize> {
        let is_suited = kind == Kind::F32 && (28..=64).contains(&rows.max(depth)) && rows.min(depth) > 8;
        Some(self.tuned(StripColumns, if is_suited { 64 } else { 0 })).filter(|&columns| columns > 0)
    }

    /// How many matrices are stacked into one on the tensor cores, if they all have the same right operand.
    pub(crate) fn stacked_matrices(&self, [rows, cols, depth]: [usize; 3]) -> Option<usize> {
        // Rows that allow no wide copies are only worth stacking here for long sums and large results.
        let shortest = self.tuned(ShortestStackedExtent, if rows % 4 == 0 { 32 } else { 65 });
        let is_suited = cols.min(depth) >= shortest && (17..=512).contains(&cols.max(depth));
        Some(self.tuned(StackedRows, 128) / rows).filter(|&matrices| is_suited && matrices >= 2)
    }

    /// Whether transposing a batch twice pays, to make one product of it with its shared right operand.
    pub(crate) fn prefers_mirrored_product(&self, size: ProductSize) -> bool {
        let [rows, cols, depth] = size.extents;
        rows <= self.tuned(MostMirroredRows, 16) && cols.max(depth) >= 32 && size.multiply_adds() >= 1 << 25
    }

    /// For a product whose sums are too long to leave to cuBLAS, the terms that it adds at a time.
    pub(crate) fn terms_in_run(&self, size: ProductSize) -> Option<usize> {
        let [rows, cols, depth] = size.extents;
        // Each run costs a pass over the results. A call of cuBLAS takes either all runs of one product or one run
        // of all products, and in the second case short runs would only add launches.
        let short_run = (8 * rows.min(cols)).clamp(512, LONGEST_RUN);
        let is_run_by_run = size.batch >= LEAST_FILLING_BATCH
            || (size.batch >= (depth / short_run).max(2) && rows * cols >= 64);
        // The terms that fill no run are one more call, which leaves the card idle, so they should be few.
        let terms = if is_run_by_run {
            even_part(depth, LONGEST_RUN).next_multiple_of(64)
        } else {
            (short_run * 3 / 4..=short_run)
                .filter(|terms| terms % 8 == 0)
                .min_by_key(|terms| depth % terms)?
        };
        (depth > LONGEST_RUN).then(|| self.tuned(TermsInRun, terms))
    }

    /// Whether `tensor_product.cu` beats cuBLAS on the batch as it is.
    pub(crate) fn prefers_tensor_cores(&self, size: ProductSize) -> bool {
        let ProductSize { kind, extents: extents @ [rows, cols, depth], is_shared, .. } = size;
        let (shortest, shares_operand) = (rows.min(cols), is_shared.contains(&true));
        let fills_tiles =
            [120..=128, 224..=256].iter().any(|full| full.contains(&rows) && full.contains(&cols));
        let cublas_is_faster = match kind {
            Kind::F32 => shares_operand && shortest < 64,
            _ => shares_operand || (shortest > 96 && !fills_tiles && rows % 2 == 0 && depth > 32),
        };
        extents.iter().all(|extent| (20..=256).contains(extent)) && !cublas_is_faster
    }

    pub(crate) fn tensor_tiling(&self, size: ProductSize) -> Option<TensorTiling> {
        let ProductSize { kind, extents: [rows, cols, depth], batch, .. } = size;
        if kind.is_complex() || batch == 0 || !self.repays_exact_kernel(batch * rows * cols.max(depth)) {
            return None;
        }
        let (shortest, longest) = (rows.min(cols), rows.max(cols));
        // The most rows and columns for a block and for a warp, and the most terms in a stage.
        let (tile, warp, terms, resident) = match (shortest, longest) {
            (_, ..=64) if (33..=48).contains(&rows) => ([64, 64], [16, 64], 64, 1),
            (_, ..=64) => ([64, 64], [64, 16], 64, 1),
            (..=96, _) => ([128, 64], [64, 32], 32 / words(kind), 1),
            _ if words(kind) == 1 => ([64, 64], [32, 32], 32, 3),
            (_, ..=128) if !size.is_shared[1] => ([128, 128], [32, 64], 32, 1),
            _ => ([128, 128], [32, 64], 16, 1),
        };
        // Gives a warp's share of an axis, in whole tensor-core tiles of `unit`, and the warps along it.
        let split = |extent, most_in_block, most_in_warp: usize, unit| {
            let in_block = even_part(extent, most_in_block);
            (even_part(in_block, most_in_warp).next_multiple_of(unit), in_block.div_ceil(most_in_warp))
        };
        let down = split(rows, self.tuned(TensorTileRows, tile[0]), self.tuned(TensorWarpRows, warp[0]), 16);
        let across = split(cols, self.tuned(TensorTileCols, tile[1]), self.tuned(TensorWarpCols, warp[1]), 8);
        let terms = self.tuned(TensorDepth, terms);
        // With a shared operand, a tile is too little traffic to hide the start and the end of its block.
        let is_long = longest > 128 || size.is_shared[1];
        let persists =
            self.tuned(TensorPersists, usize::from(words(kind) == 2 && shortest > 96 && is_long)) > 0;
        let (depth, stages) = if depth <= terms && !persists {
            (depth.next_multiple_of(8), 1)
        } else {
            let choices = [32, 24, 16].into_iter().filter(|&each| each <= terms);
            let least_padded = choices.min_by_key(|&each| depth.next_multiple_of(each))?;
            (least_padded, self.tuned(TensorStages, 3 + usize::from(persists)))
        };
        Some(TensorTiling {
            warp: [down.0, across.0],
            warps: [down.1, across.1],
            depth,
            stages,
            resident: self.tuned(TensorResident, resident),
            persists,
        })
    }
}
