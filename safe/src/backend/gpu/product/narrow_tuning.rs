//! The tuning of memory-bound ("narrow") and launch-bound products, whose kernels take any extents.

use super::problem::Problem;
use super::tuning::{LEAST_FILLING_BATCH, LONGEST_RUN};
use crate::backend::gpu::card::Tunable::*;
use crate::backend::gpu::card::{Card, even_part, words};
use crate::types::{DType, Op};

/// The blocks that a staged product should have, if it cuts its sums into parts to get more.
const STAGED_BLOCKS: usize = 1024;
/// The most multiply-adds of a product that is computed directly, whatever its shape.
const MOST_DIRECT_WORK: usize = 1 << 21;

/// The shape of `direct_product.cu`.
#[derive(Clone, Copy, Debug)]
pub(super) struct DirectShape {
    /// The rows and columns of C for one group of lanes.
    pub(super) tile: [usize; 2],
    pub(super) lanes: usize,
    pub(super) terms_in_part: usize,
}

/// The shape of `shallow_product.cu`.
#[derive(Clone, Copy, Debug)]
pub(super) struct ShallowShape {
    pub(super) most_terms: usize,
    pub(super) turns: usize,
    /// The columns that a block's threads cover between them.
    pub(super) cols_abreast: usize,
    pub(super) cols_in_strip: usize,
}

/// The shape of `staged_product.cu`.
#[derive(Clone, Copy, Debug)]
pub(super) struct StagedShape {
    /// The threads that cover one result between them.
    pub(super) team_size: usize,
    pub(super) passes: usize,
    pub(super) resident: usize,
    pub(super) terms_in_stage: usize,
    pub(super) terms_in_part: usize,
}

impl StagedShape {
    pub(super) const THREADS: usize = 128;
    pub(super) const SIDE: usize = 4;
    /// The most rows or columns of a result.
    const MOST_LINES: usize = 64;
}

impl Card {
    /// Whether the product is launch-bound.
    pub(super) fn is_little_work(&self, problem: Problem) -> bool {
        problem.multiply_adds() <= MOST_DIRECT_WORK
    }

    /// Returns a shape if `shallow_product.cu` is the fastest.
    pub(super) fn shallow_shape(&self, problem: Problem) -> Option<ShallowShape> {
        const MOST_THREADS: usize = 256;
        let Problem { dtype, extents: [rows, cols, depth], .. } = problem;
        let most_terms = [2, 4].into_iter().find(|&most| depth <= most && rows <= MOST_THREADS)?;
        // Each element of the result costs a read for each term, which tiles would share.
        let most_rows = match (dtype, most_terms) {
            (DType::F32, 2) => 128,
            (DType::F32, _) => 16,
            (DType::F64, _) => 32,
            _ => 0,
        };
        let is_suited =
            (3..=most_rows).contains(&rows) && rows * cols >= 4096 && !self.is_little_work(problem);
        if self.tuned(IsShallow, usize::from(is_suited)) == 0 {
            return None;
        }
        let turns = (32 / words(dtype) / most_terms).clamp(2, 8);
        let cols_abreast = MOST_THREADS / rows;
        // More columns for each thread spread the cost of loading its row.
        let most_cols = 16 / words(dtype) * cols_abreast;
        let cols_in_strip = even_part(cols, most_cols).next_multiple_of(cols_abreast);
        Some(ShallowShape { most_terms, turns, cols_abreast, cols_in_strip })
    }

    /// Returns a shape if `staged_product.cu` is the fastest way to add up long sums.
    pub(super) fn staged_shape(&self, problem: Problem) -> Option<StagedShape> {
        /// The most terms that one thread adds in a row, once a sum is cut into parts.
        const MOST_TERMS: usize = 256;
        let Problem { dtype, extents: [rows, cols, depth], batch, .. } = problem;
        let (shortest, longest) = (rows.min(cols), rows.max(cols));
        let team_size = rows.div_ceil(StagedShape::SIDE) * cols.div_ceil(StagedShape::SIDE);
        let suits_cublas = dtype.real() == DType::F64 && shortest > 8 && batch >= LEAST_FILLING_BATCH;
        let is_suited =
            shortest > 4 && team_size <= 20 && depth >= 512 && !suits_cublas && !self.is_little_work(problem);
        let fits = longest <= StagedShape::MOST_LINES && team_size <= StagedShape::THREADS;
        if !fits || self.tuned(IsStaged, usize::from(is_suited)) == 0 {
            return None;
        }
        let (passes, resident) = match words(dtype) {
            1 => (16, 4),
            2 => (8, 4),
            _ => (4, 3),
        };
        let terms_in_stage =
            (StagedShape::THREADS * passes / longest.next_power_of_two()).min(StagedShape::THREADS);

        // Parts give a small batch enough blocks to fill the card, but each part stores a partial result.
        let teams = StagedShape::THREADS / team_size;
        let wanted_parts = (STAGED_BLOCKS / batch).min(depth / (2 * terms_in_stage));
        let needed_parts = if depth > LONGEST_RUN { depth.div_ceil(teams * MOST_TERMS) } else { 1 };
        let terms_in_part = depth.div_ceil(wanted_parts.max(needed_parts)).next_multiple_of(terms_in_stage);
        Some(StagedShape { team_size, passes, resident, terms_in_stage, terms_in_part })
    }

    /// Returns a shape if `direct_product.cu` beats cuBLAS, which is slow to start and wastes its tiles on
    /// narrow shapes.
    pub(super) fn direct_shape(&self, problem: Problem) -> Option<DirectShape> {
        /// Enough threads to hide the latency of memory.
        const BUSY_THREADS: usize = 1 << 17;
        /// The most terms that one lane adds in a row, once a sum is cut into parts.
        const MOST_TERMS: usize = 128;
        let Problem { dtype, extents: [rows, cols, depth], batch, ops, .. } = problem;
        // In double precision, cuBLAS has small tiles, and a large batch of those fills the card.
        let fills_card = dtype.real() == DType::F64 && batch >= LEAST_FILLING_BATCH;
        let largest_result = if depth > 4096 && !fills_card { 16 } else { 8 };
        let has_small_result = rows.max(cols) <= largest_result;
        // cuBLAS is at its best on one large matrix times a plain vector, and on one large update of low
        // rank.
        let is_large_and_plain = ops[1] == Op::Plain && depth.min(rows.max(cols)) >= 256;
        let suits_cublas = batch == 1 && (is_large_and_plain || (rows.min(cols) > 64 && depth > 2));
        // A shared operand is used often, but a batch of tiny products still leaves cuBLAS's tiles empty.
        let is_tiny = batch > 1 && rows.min(cols) <= 4 && depth < 8;
        let most_uses = match dtype {
            DType::C64 if rows.min(cols) > 8 => 3,
            DType::C64 => 5,
            _ => 6,
        };
        let is_narrow = !suits_cublas && (is_tiny || problem.is_narrow(most_uses));
        if !(self.is_little_work(problem) || has_small_result || is_narrow) {
            return None;
        }
        let are_terms_contiguous = if rows >= cols { ops[0] != Op::Plain } else { ops[1] == Op::Plain };
        let [tile_rows, tile_cols] = match (rows, cols) {
            // The smallest products are launch-bound, so they get the kernel that compiles fastest.
            _ if problem.multiply_adds() <= 1 << 17 => [1, 1],
            (1, 1) => [1, 1],
            (1024.., 1) if are_terms_contiguous && dtype == DType::F64 => [8, 1],
            (_, 1) => [4, 1],
            (1, ..=4) => [1, 4],
            (1, _) | (32.., 5..=8) => [1, 8],
            // With short sums the stores dominate, and they are coalesced only if each lane has few rows.
            (..32, 8..) if depth <= 4 && dtype == DType::C64 => [1, 8],
            (..32, 8..) if dtype != DType::C64 && (depth <= 4 || rows <= 3 || (rows <= 8 && depth <= 6)) => {
                [2, 8]
            }
            _ => [4, 4],
        };
        let tiles_in_matrix = rows.div_ceil(tile_rows) * cols.div_ceil(tile_cols);
        let tiles = batch * tiles_in_matrix;

        // The lanes of a warp should read neighbouring elements of the larger operand.
        let for_reading = if are_terms_contiguous {
            let terms_in_lane = if rows.min(cols) == 1 { 8 } else { 16 };
            (depth / terms_in_lane).max(if words(dtype) == 4 { 2 } else { 4 })
        } else {
            32 / tiles_in_matrix.next_power_of_two()
        };
        let wanted = for_reading.max(BUSY_THREADS / tiles).max(depth / MOST_TERMS);
        // Lanes that share a tile would scatter the reads of a large operand, so its sums go in parts
        // instead.
        let is_scattered = !are_terms_contiguous && problem.footprint() >= 1 << 22;
        let most_lanes = if is_scattered { for_reading.max(4) } else { 32 };
        let lanes = wanted.min(depth / 4).clamp(1, most_lanes).next_power_of_two();

        // Short parts keep the card busy to the end, where a few long ones would run on alone.
        let is_idle = tiles * lanes < BUSY_THREADS && depth > 32 * lanes;
        let wanted_threads = 2 * BUSY_THREADS;
        let terms_in_lane =
            if is_idle { (tiles * depth / wanted_threads).clamp(8, MOST_TERMS) } else { MOST_TERMS };
        Some(DirectShape { tile: [tile_rows, tile_cols], lanes, terms_in_part: lanes * terms_in_lane })
    }
}
