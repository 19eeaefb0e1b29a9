//! The tuning table for products that go straight from global memory to the tensor cores.

use super::Tunable::*;
use super::products::{LEAST_FILLING_BATCH, LONGEST_RUN, ProductSize};
use super::{Card, words};
use crate::types::Op;
use crate::types::element::Kind;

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
    /// If `direct_tensor_product.cu` is the fastest.
    pub(crate) fn direct_tensor_shape(&self, size: ProductSize) -> Option<DirectTensorShape> {
        /// The most terms that a warp adds, once a sum is cut into parts.
        const MOST_TERMS: usize = 512;
        let (kind, depth) = (size.kind, size.extents[2]);
        let arrangement @ Arrangement { wide, narrow, batch, is_left_wide, stacks } = self.arrange(size);
        let is_suited = fills_tiles(size, arrangement)
            && !self.is_little_work(size)
            && (stacks || !self.is_cublas_faster(size, arrangement));
        if self.tuned(DirectOnTensorCores, usize::from(is_suited)) == 0 {
            return None;
        }
        let [wide_lines, narrow_lines] = tile_for(size, arrangement);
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

    fn arrange(&self, size: ProductSize) -> Arrangement {
        let ProductSize { kind, extents: [rows, cols, depth], batch, is_shared, .. } = size;
        // Small matrices would leave much of their tiles empty. With two long extents, cuBLAS repays transposing them.
        let long = if kind == Kind::F64 { 128 } else { 64 };
        let is_stackable = |lines: usize, shared_lines: usize| {
            let most_lines = self.tuned(MostStackedLines, if shared_lines <= 64 { 64 } else { 16 });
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

    /// cuBLAS wins on large products that fill its tiles. In single precision it has no tensor cores to
    /// use, so they must fill them well.
    fn is_cublas_faster(&self, size: ProductSize, Arrangement { narrow, .. }: Arrangement) -> bool {
        let (kind, depth, work) = (size.kind, size.extents[2], size.multiply_adds());
        if size.is_shared == [false, true] && self.prefers_mirrored_product(size) {
            return true;
        }
        // cuBLAS needs several launches for a long sum.
        let most_work_in_parts = if kind.real() == Kind::F32 { 1 << 29 } else { 1 << 26 };
        if depth > LONGEST_RUN && work <= most_work_in_parts {
            return false;
        }
        let padded = narrow.next_multiple_of(if narrow <= 64 { 64 } else { 128 });
        let fills_cublas_tiles = 7 * narrow > 6 * padded || narrow % 32 == 0;
        match (kind, narrow) {
            (Kind::F32, 33..) if self.allows_tf32 => true,
            (Kind::F32, 17..=32) => work >= 1 << 27 && size.ops[0] == Op::Plain,
            (Kind::F32, 33..=256) => fills_cublas_tiles && work >= 1 << 28,
            (Kind::F32, 257..) => true,
            (Kind::F64, 9..=16) => (400..=LONGEST_RUN).contains(&depth) && size.batch >= LEAST_FILLING_BATCH,
            (Kind::F64, 25..=32) => work >= 1 << 26 && depth >= 48,
            (Kind::F64, 33..=48) => work >= 1 << 28,
            (Kind::F64, 49..=64) => depth > 64,
            (Kind::F64, 65..) => true,
            (Kind::C32, 25..=32 | 57..=64) => work >= 1 << 27,
            (Kind::C32, 49..=320) => work >= 1 << 28 && depth <= 64,
            (Kind::C64, 9..=12) => depth >= 1024,
            (Kind::C64, 13..=512) => depth >= 160,
            (Kind::C64, 513..) => depth > 16,
            _ => narrow > 320,
        }
    }
}

/// The wider an element, the sooner the tensor cores beat a thread's own arithmetic.
fn fills_tiles(size: ProductSize, Arrangement { wide, narrow, is_left_wide, .. }: Arrangement) -> bool {
    let (least_wide, least_narrow, least_depth) = match size.kind {
        Kind::F32 => (12, 4, 7),
        Kind::F64 => (12, 2, 7),
        Kind::C32 => (6, 2, 7),
        Kind::C64 => (6, if is_left_wide { 2 } else { 1 }, 3),
    };
    wide >= least_wide && narrow >= least_narrow && size.extents[2] >= least_depth
}

/// A large tile reads less and spreads the cost of finding it. A small one wastes less at the edges, and
/// leaves more warps to hide the latency of memory.
fn tile_for(
    size: ProductSize,
    Arrangement { wide, narrow, batch, is_left_wide, .. }: Arrangement,
) -> [usize; 2] {
    let (kind, depth) = (size.kind, size.extents[2]);
    let is_large = wide > 48 && batch * wide * narrow >= 1 << 20;
    let is_shallow = depth <= if kind.is_complex() { 8 } else { 32 };
    match (kind, narrow) {
        (_, ..=8) if wide > 64 && is_shallow => [32, 8],
        (_, ..=8) => [16, 8],
        (Kind::F32, 17..) if is_large && (is_left_wide || !matches!(narrow, 17..=24 | 33..=48)) => [32, 32],
        (_, 17..=24) | (Kind::F32 | Kind::F64, 33..=48) => [16, 24],
        (Kind::C64, 25..=32) => [16, 32],
        (Kind::C32, _) => [16, 16],
        (_, 25..=32) if !is_large => [16, 16],
        _ if wide > 48 => [32, 16],
        _ => [16, 16],
    }
}
