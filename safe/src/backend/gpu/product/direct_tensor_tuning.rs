//! The tuning of products that go straight from global memory to the tensor cores.

use super::problem::Problem;
use super::tuning::LONGEST_RUN;
use crate::backend::gpu::card::Tunable::*;
use crate::backend::gpu::card::{Card, words};
use crate::types::DType;

/// The warps that a product should have, if it cuts its sums into parts to get more.
const DIRECT_TENSOR_WARPS: usize = 4096;

/// The shape of `direct_tensor_product.cu`.
#[derive(Clone, Copy, Debug)]
pub(super) struct DirectTensorShape {
    /// The lines of the wide and of the narrow operand for one warp.
    pub(super) tile: [usize; 2],
    pub(super) is_left_wide: bool,
    /// Whether the wide operand is the whole batch, since the narrow one is shared.
    pub(super) stacks: bool,
    pub(super) steps_at_once: usize,
    pub(super) terms_in_part: usize,
}

/// A product as the kernel sees it.
#[derive(Clone, Copy)]
struct Arrangement {
    /// The lines of each operand, and the products in the batch, after any stacking.
    wide: usize,
    narrow: usize,
    batch: usize,
    is_left_wide: bool,
    stacks: bool,
}

impl Card {
    /// Returns a shape if `direct_tensor_product.cu` is the fastest.
    pub(super) fn direct_tensor_shape(&self, problem: Problem) -> Option<DirectTensorShape> {
        /// The most terms that a warp adds, once a sum is cut into parts.
        const MOST_TERMS: usize = 512;
        let (dtype, depth) = (problem.dtype, problem.extents[2]);
        let arrangement @ Arrangement { wide, narrow, batch, is_left_wide, stacks } = self.arrange(problem);
        let is_suited = fills_tiles(problem, arrangement)
            && !self.is_little_work(problem)
            && (stacks || !self.is_cublas_faster(problem, arrangement));
        if self.tuned(DirectOnTensorCores, usize::from(is_suited)) == 0 {
            return None;
        }
        let tile = tile_for(problem, arrangement);
        let is_one_step_enough = tile == [32, 8] || (tile == [32, 32] && words(dtype) > 1);
        let steps_at_once = if is_one_step_enough { 1 } else { 2 };

        // With few tiles, splitting the sums gives enough warps to fill the card, but it costs a launch.
        let tiles = batch * wide.div_ceil(tile[0]) * narrow.div_ceil(tile[1]);
        let wanted_parts = if depth > 128 { (DIRECT_TENSOR_WARPS / tiles).min(depth / 32) } else { 1 };
        let needed_parts = if depth > LONGEST_RUN { depth.div_ceil(MOST_TERMS) } else { 1 };
        let terms_in_part = depth.div_ceil(wanted_parts.max(needed_parts)).next_multiple_of(16);
        Some(DirectTensorShape { tile, is_left_wide, stacks, steps_at_once, terms_in_part })
    }

    fn arrange(&self, problem: Problem) -> Arrangement {
        let Problem { dtype, extents: [rows, cols, depth], batch, is_shared, .. } = problem;
        // Small matrices would leave much of their tiles empty. With two long extents, it pays to transpose
        // them and call cuBLAS instead.
        let long = if dtype == DType::F64 { 128 } else { 64 };
        let is_stackable = |lines: usize, shared_lines: usize| {
            let most_lines = if shared_lines <= 64 { 64 } else { 16 };
            lines <= most_lines && shared_lines.min(depth) <= long
        };
        let (stacks, is_left_wide) = match is_shared {
            [false, true] if is_stackable(rows, cols) => (true, true),
            [true, false] if is_stackable(cols, rows) => (true, false),
            _ => (false, rows >= cols),
        };
        let (wide, narrow) = if is_left_wide { (rows, cols) } else { (cols, rows) };
        let (wide, batch) = if stacks { (batch * wide, 1) } else { (wide, batch) };
        Arrangement { wide, narrow, batch, is_left_wide, stacks }
    }

    /// cuBLAS wins once the narrow operand fills its tiles, unless the sums are so short that the product is
    /// memory-bound. On an H100, this kernel is up to 1.9 times as fast within these limits, and cuBLAS up to
    /// 2 times beyond them. Near the limits, the two are within about 15% of each other.
    fn is_cublas_faster(&self, problem: Problem, Arrangement { narrow, .. }: Arrangement) -> bool {
        /// The most lines of the narrow operand for which short sums favour this kernel.
        const WIDEST_MEMORY_BOUND: usize = 96;
        let (dtype, depth) = (problem.dtype, problem.extents[2]);
        if problem.is_shared == [false, true] && self.prefers_mirrored_product(problem) {
            return true;
        }
        // cuBLAS needs several launches for a long sum.
        let most_work_in_parts = if dtype.real() == DType::F32 { 1 << 29 } else { 1 << 26 };
        if depth > LONGEST_RUN && problem.multiply_adds() <= most_work_in_parts {
            return false;
        }
        let (widest, longest_short_sum) = match dtype {
            DType::C32 => (320, 0),
            DType::C64 => (12, 96),
            _ => (24, 32),
        };
        narrow > widest && (depth > longest_short_sum || narrow > WIDEST_MEMORY_BOUND)
    }
}

/// The wider an element, the sooner the tensor cores beat a thread's own arithmetic.
fn fills_tiles(problem: Problem, Arrangement { wide, narrow, is_left_wide, .. }: Arrangement) -> bool {
    let (least_wide, least_narrow, least_depth) = match problem.dtype {
        DType::F32 => (12, 4, 7),
        DType::F64 => (12, 2, 7),
        DType::C32 => (6, 2, 7),
        _ => (6, if is_left_wide { 2 } else { 1 }, 3),
    };
    wide >= least_wide && narrow >= least_narrow && problem.extents[2] >= least_depth
}

/// A large tile reads less and amortises its index arithmetic. A small one wastes less at the edges, and
/// leaves more warps to hide the latency of memory.
fn tile_for(
    problem: Problem,
    Arrangement { wide, narrow, batch, is_left_wide, .. }: Arrangement,
) -> [usize; 2] {
    let (dtype, depth) = (problem.dtype, problem.extents[2]);
    let is_large = wide > 48 && batch * wide * narrow >= 1 << 20;
    let is_shallow = depth <= if dtype.is_complex() { 8 } else { 32 };
    match (dtype, narrow) {
        (_, ..=8) if wide > 64 && is_shallow => [32, 8],
        (_, ..=8) => [16, 8],
        (DType::F32, 17..) if is_large && (is_left_wide || !matches!(narrow, 17..=24 | 33..=48)) => [32, 32],
        (_, 17..=24) | (DType::F32 | DType::F64, 33..=48) => [16, 24],
        (DType::C64, 25..=32) => [16, 32],
        (DType::C32, _) => [16, 16],
        (_, 25..=32) if !is_large => [16, 16],
        _ if wide > 48 => [32, 16],
        _ => [16, 16],
    }
}
