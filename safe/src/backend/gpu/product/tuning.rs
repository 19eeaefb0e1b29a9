//! The tuning of batched products, and of cuBLAS's long sums.
//!
//! Extents are the rows and columns of the result, and the terms of each sum.

use super::problem::Problem;
use crate::backend::gpu::card::Tunable::*;
use crate::backend::gpu::card::{Card, even_part, words};
use crate::types::DType;

/// The most rows of a stack of left operands that share one right operand.
const STACKED_ROWS: usize = 128;

/// The fewest products that give about every multiprocessor a block without cutting their sums into parts.
pub(super) const LEAST_FILLING_BATCH: usize = 128;
/// The most terms that are ever added one after another.
pub(super) const LONGEST_RUN: usize = 4096;
/// The longest extent for `tensor_product.cu`, whose offsets within a matrix have 32 bits.
const LONGEST_ON_TENSOR_CORES: usize = 4096;

/// The shape of `tensor_product.cu`.
#[derive(Clone, Copy)]
pub(super) struct TensorTiling {
    /// The rows and columns of C for one warp.
    pub(super) warp: [usize; 2],
    /// A block's warps, down and across.
    pub(super) warps: [usize; 2],
    /// The terms in one stage of the pipeline.
    pub(super) depth: usize,
    pub(super) stages: usize,
    /// The blocks that a multiprocessor must have registers for.
    pub(super) resident: usize,
    /// Whether the resident blocks take all tiles in turn. Otherwise each tile has its own block.
    pub(super) persists: bool,
}

impl TensorTiling {
    /// The rows and columns of C for one block.
    pub(super) fn tile(self) -> [usize; 2] {
        [0, 1].map(|axis| self.warp[axis] * self.warps[axis])
    }
}

impl Card {
    /// The rows and columns of C for one thread, and a block's threads; see `tiled_product.cu`.
    pub(super) fn product_tiling(&self, problem: Problem) -> Option<([usize; 2], usize)> {
        let Problem { dtype, extents: [rows, cols, depth], .. } = problem;
        let longest = rows.max(cols).max(depth);
        // cuBLAS is at its best on shapes that fill its tiles.
        let fills_tile = |extent: usize| {
            (extent >= 32 && extent.is_multiple_of(4)) || (words(dtype) == 1 && (28..32).contains(&extent))
        };
        let largest = if fills_tile(rows) && fills_tile(cols) { 0 } else { 40 };
        // A tiny result with long sums would occupy too few threads.
        let is_narrow =
            problem.is_narrow(8) && (rows * cols > 16 || depth <= if rows * cols <= 2 { 128 } else { 512 });
        let is_suited =
            longest <= largest || (is_narrow && problem.batch >= self.tuned(LeastNarrowTiledBatch, 512));
        // Each block loads a shared operand anew, and the tensor cores are quicker on the widest elements.
        let is_outdone = (problem.is_shared[0] && rows > 256 && depth > 1)
            || (self.has_double_tensor_cores && dtype == DType::C64 && rows * cols >= 128 && depth >= 20);
        if !is_suited || is_outdone || !self.repays_exact_kernel(problem.footprint()) {
            return None;
        }
        let side = match words(dtype) {
            // Few results with long sums would leave most threads idle.
            _ if depth > 64 && rows * cols <= 64 => 1,
            _ if longest > 40 => 2,
            1 if longest > 32 => 3,
            2 if longest > 32 => 4,
            _ => 2,
        };
        let tile = [rows, cols].map(|extent| even_part(extent, side));
        Some((tile, if longest > 8 { 256 } else { 128 }))
    }

    /// The columns of each strip, if one wide product is faster as a batch of strips on the tensor cores.
    pub(super) fn strip_columns(&self, dtype: DType, [rows, _, depth]: [usize; 3]) -> Option<usize> {
        let is_suited = dtype == DType::F32 && (28..=64).contains(&rows.max(depth)) && rows.min(depth) > 8;
        is_suited.then_some(64)
    }

    /// How many matrices are stacked into one on the tensor cores, if they all have the same right operand.
    pub(super) fn stacked_matrices(&self, [rows, cols, depth]: [usize; 3]) -> Option<usize> {
        // A row count that rules out vectorised copies makes stacking pay only for long sums and large
        // results.
        let shortest = self.tuned(ShortestStackedExtent, if rows % 4 == 0 { 32 } else { 65 });
        let is_suited = cols.min(depth) >= shortest && (17..=512).contains(&cols.max(depth));
        Some(STACKED_ROWS / rows).filter(|&matrices| is_suited && matrices >= 2)
    }

    /// Whether it pays to transpose the left operands and the results, so that a batch with a shared right
    /// operand becomes one wide product.
    pub(super) fn prefers_mirrored_product(&self, problem: Problem) -> bool {
        let [rows, cols, depth] = problem.extents;
        // The larger the shared operand, the less the transposes count.
        let most_rows = if cols.min(depth) >= 1024 { 256 } else { 16 };
        rows <= most_rows && cols.max(depth) >= 32 && problem.multiply_adds() >= 1 << 25
    }

    /// The most runs of a long sum that cuBLAS accumulates into C in successive calls, without storing
    /// partial products.
    pub(super) fn most_runs_in_turn(&self, results: usize) -> usize {
        // A small C fills the card only if its runs are computed in parallel.
        if results >= 1 << 17 { 4 } else { 1 }
    }

    /// The terms that cuBLAS adds in one run, or `None` if the sums are short enough not to be split.
    pub(super) fn terms_in_run(&self, problem: Problem) -> Option<usize> {
        let [rows, cols, depth] = problem.extents;
        // Each run costs a pass over the results. A call of cuBLAS takes either all runs of one product or
        // one run of all products, and in the second case short runs would only add launches.
        let short_run = (8 * rows.min(cols)).clamp(512, LONGEST_RUN);
        let is_run_by_run = problem.batch >= LEAST_FILLING_BATCH
            || (problem.batch >= (depth / short_run).max(2) && rows * cols >= 64);
        // The remainder after the full runs costs one more call, which leaves the card idle, so it should be
        // small.
        let terms =
            if is_run_by_run || depth <= self.most_runs_in_turn(problem.batch * rows * cols) * LONGEST_RUN {
                even_part(depth, LONGEST_RUN).next_multiple_of(64)
            } else {
                (short_run * 3 / 4..=short_run)
                    .filter(|terms| terms % 8 == 0)
                    .min_by_key(|terms| depth % terms)?
            };
        (depth > LONGEST_RUN).then_some(terms)
    }

    /// Whether `tensor_product.cu` is the fastest for the batch without rearranging it.
    pub(super) fn prefers_tensor_cores(&self, problem: Problem) -> bool {
        let Problem { dtype, extents: extents @ [rows, cols, depth], batch, is_shared, .. } = problem;
        let (shortest, longest) = (rows.min(cols), rows.max(cols).max(depth));
        // Each shape has a kernel of its own, which a few large products would not repay.
        let is_plentiful = longest <= 256
            || (longest <= LONGEST_ON_TENSOR_CORES && batch >= 16 && batch * rows * cols >= 1 << 20);
        let is_better_rearranged = match is_shared {
            [true, _] => dtype == DType::F64 || shortest < 64,
            [_, true] => rows * cols < 512 || (rows <= 32 && self.stacked_matrices(extents).is_some()),
            _ => false,
        };
        let fills_tiles =
            [120..=128, 224..=256].iter().any(|full| full.contains(&rows) && full.contains(&cols));
        let suits_cublas =
            dtype == DType::F64 && shortest > 96 && !fills_tiles && rows % 2 == 0 && depth > 32;
        let least_lines = if dtype == DType::F64 && longest > 256 { 33 } else { 20 };
        shortest >= least_lines && depth >= 20 && is_plentiful && !is_better_rearranged && !suits_cublas
    }

    pub(super) fn tensor_tiling(&self, problem: Problem) -> Option<TensorTiling> {
        let Problem { dtype, extents: [rows, cols, depth], batch, .. } = problem;
        if dtype.is_complex() || batch == 0 || !self.repays_exact_kernel(batch * rows * cols.max(depth)) {
            return None;
        }
        let (shortest, longest) = (rows.min(cols), rows.max(cols));
        // The most rows and columns for a block and for a warp, and the most terms in a stage.
        let (tile, warp, terms, resident) = match (shortest, longest) {
            (_, ..=64) if (33..=48).contains(&rows) => ([64, 64], [16, 64], 64, 1),
            (_, ..=64) => ([64, 64], [64, 16], 64, 1),
            (..=96, _) => ([128, 64], [64, 32], 32 / words(dtype), 1),
            _ if words(dtype) == 1 => ([64, 64], [32, 32], 32, 3),
            (_, ..=128) if !problem.is_shared[1] => ([128, 128], [32, 64], 32, 1),
            _ => ([128, 128], [32, 64], 16, 1),
        };
        // Gives a warp's share of an axis, in whole tensor-core tiles of `unit`, and the warps along it.
        let split = |extent, most_in_block, most_in_warp: usize, unit| {
            let in_block = even_part(extent, most_in_block);
            (even_part(in_block, most_in_warp).next_multiple_of(unit), in_block.div_ceil(most_in_warp))
        };
        let down = split(rows, tile[0], warp[0], 16);
        let across = split(cols, tile[1], warp[1], 8);
        // With a shared operand, a tile moves too little data to hide the start-up and the drain of its
        // block.
        let is_long = longest > 128 || problem.is_shared[1];
        let persists = words(dtype) == 2 && shortest > 96 && is_long;
        let (depth, stages) = if depth <= terms && !persists {
            (depth.next_multiple_of(8), 1)
        } else {
            let choices = [32, 24, 16].into_iter().filter(|&each| each <= terms);
            let least_padded = choices.min_by_key(|&each| depth.next_multiple_of(each))?;
            (least_padded, 3 + usize::from(persists))
        };
        Some(TensorTiling {
            warp: [down.0, across.0],
            warps: [down.1, across.1],
            depth,
            stages,
            resident,
            persists,
        })
    }
}
