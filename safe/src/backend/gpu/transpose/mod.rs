//! Transposed copies.

use super::card::even_part;
use super::launch::{In, Launcher, Matrices, Out, Scalar, cuda_struct, precompiled_file};
use crate::cuda::LaunchShape;
use crate::{Result, Shape};

precompiled_file!(FILE for "transpose" declares [TransposeArguments]);

/// A block's threads, and the bytes that it moves, as in `transpose.cu`.
const THREADS: u32 = 256;
const BOX_BYTES: usize = 16 << 10;

cuda_struct! {
    /// The extents are those of `a`.
    struct TransposeArguments {
        out: Out<Scalar>,
        a: In<Scalar>,
        batch: usize,
        rows: usize,
        cols: usize,
        /// The part of the batch that one block takes.
        box_matrices: u32,
        box_rows: u32,
        box_cols: u32,
        boxes_down: u32,
        boxes_across: u32,
        conjugates: bool,
    }
}

/// A box of at most `capacity` elements. It is about square, unless the matrices are too narrow for that.
fn box_within(capacity: usize, Shape { rows, cols, .. }: Shape) -> Shape {
    let side = 1 << (capacity.ilog2() / 2);
    let box_rows = even_part(rows, capacity / cols.min(side));
    let box_cols = even_part(cols, capacity / box_rows);
    let is_whole = (box_rows, box_cols) == (rows, cols);
    Shape { batch: if is_whole { capacity / (rows * cols) } else { 1 }, rows: box_rows, cols: box_cols }
}

impl Launcher<'_> {
    pub(super) fn transpose(self, out: Matrices<'_>, a: Matrices<'_>, conjugates: bool) -> Result<()> {
        let Shape { batch, rows, cols } = a.shape;
        let part = box_within(BOX_BYTES / self.dtype.size(), a.shape);
        let (boxes_down, boxes_across) = (rows.div_ceil(part.rows), cols.div_ceil(part.cols));
        let arguments = TransposeArguments {
            out: out.into(),
            a: a.into(),
            batch,
            rows,
            cols,
            box_matrices: part.batch as u32,
            box_rows: part.rows as u32,
            box_cols: part.cols as u32,
            boxes_down: boxes_down as u32,
            boxes_across: boxes_across as u32,
            conjugates,
        };
        let shape = LaunchShape::blocks(batch.div_ceil(part.batch) * boxes_down * boxes_across, THREADS);
        // SAFETY: `out` has the transposed shape, and each box fits a block and gets exactly one.
        unsafe { self.launch(FILE.kernel(self.dtype), "transpose", shape, arguments) }
    }
}
