//! Triangles with many right-hand sides.
//!
//! The triangle is halved until its diagonal blocks are small. Those are solved by substitution, and never
//! inverted, which would lose digits. All the rest of the work is products in cuBLAS.

use super::Stage;
use crate::backend::gpu::cards::Card;
use crate::backend::gpu::launch::{
    Direction, Kernel, Launcher, Matrices, SubmatrixBatch, TriangleBatch, cuda_struct, kernel_file,
};
use crate::backend::gpu::vendor::Gemm;
use crate::cuda::LaunchShape;
use crate::types::element::Kind;
use crate::{Complex64, Result};
use std::ops::Range;

/// The steps of a panel, as in `diagonal_block.cu`.
const PANEL: usize = 8;
const THREADS: u32 = 128;

kernel_file! {
    struct DiagonalBlockParameters for "diagonal_block.cu" declares [DiagonalBlockArguments] {
        threads: usize,
    }
}

cuda_struct! {
    struct DiagonalBlockArguments {
        x: SubmatrixBatch,
        triangle: TriangleBatch,
        cols: usize,
        /// The columns for each block, and the blocks for each matrix.
        strip_cols: u32,
        strips: u32,
    }
}

#[derive(Debug)]
pub(super) struct Plan {
    largest_block: usize,
    most_strip_cols: usize,
}

impl Plan {
    pub(super) fn new(card: &Card, kind: Kind, n: usize) -> Option<Self> {
        let [largest_block, most_strip_cols] = card.diagonal_block_shape(kind, n);
        let pivot_bytes = 64 * kind.size();
        let most_bytes = shared_bytes(kind, largest_block.min(n), most_strip_cols) + pivot_bytes;
        card.can_run(most_bytes).then_some(Self { largest_block, most_strip_cols })
    }

    pub(super) fn kernel(kind: Kind) -> Kernel {
        DiagonalBlockParameters { threads: THREADS as usize }.kernel(kind)
    }

    /// Solves for the `rows` of `x` in place, once all earlier steps have been subtracted from them.
    /// `a` has the batch of `x`, and is square with its rows.
    pub(super) fn solve(
        &self,
        launcher: Launcher<'_>,
        x: Matrices<'_>,
        a: Matrices<'_>,
        stage: Stage,
        rows: Range<usize>,
    ) -> Result<()> {
        if rows.len() <= self.largest_block {
            return self.solve_diagonal_block(launcher, x, a, stage, rows);
        }
        let middle = rows.start + (rows.len() / 2).next_multiple_of(self.largest_block);
        let (earlier, later) = match stage.direction() {
            Direction::Forward => (rows.start..middle, middle..rows.end),
            Direction::Backward => (middle..rows.end, rows.start..middle),
        };
        self.solve(launcher, x, a, stage, earlier.clone())?;
        let subtraction = Gemm {
            c: x.submatrix(later.start, 0),
            a: a.submatrix(0, 0).read_as(stage.op).shifted_as_read(later.start, earlier.start),
            b: x.submatrix(earlier.start, 0),
            extents: [later.len(), x.shape.cols, earlier.len()],
            batch: x.shape.batch,
            alpha: -Complex64::ONE,
            beta: Complex64::ONE,
            tf32: false,
        };
        // SAFETY: both ranges are rows of `x` and of `a`, and they are disjoint.
        unsafe { launcher.gemm(subtraction) }?;
        self.solve(launcher, x, a, stage, later)
    }

    fn solve_diagonal_block(
        &self,
        launcher: Launcher<'_>,
        x: Matrices<'_>,
        a: Matrices<'_>,
        stage: Stage,
        rows: Range<usize>,
    ) -> Result<()> {
        let (batch, cols) = (x.shape.batch, x.shape.cols);
        // Narrower strips keep more multiprocessors busy, as long as each has a warp's columns.
        let spread = (batch * cols / launcher.multiprocessors()).max(1).next_multiple_of(32);
        let strip_cols = self.most_strip_cols.min(spread).min(cols);
        let strips = cols.div_ceil(strip_cols);
        let shape = LaunchShape::blocks(batch * strips, THREADS).with_shared_memory(shared_bytes(
            launcher.kind,
            rows.len(),
            strip_cols,
        ) as u32);
        let arguments = DiagonalBlockArguments {
            x: x.submatrix(rows.start, 0).into(),
            triangle: stage.diagonal_block(a, rows),
            cols,
            strip_cols: strip_cols as u32,
            strips: strips as u32,
        };
        // SAFETY: the rows are within `x` and `a`, and no more than the kernel takes. The strips cover the
        // columns, and each has its shared memory and a thread for each column.
        unsafe { launcher.launch(Self::kernel(launcher.kind), "solve_diagonal_block", shape, arguments) }
    }
}

/// The dynamic shared memory for the panels of a triangle of order `n`, and for a strip.
fn shared_bytes(kind: Kind, n: usize, strip_cols: usize) -> usize {
    let panels = n.div_ceil(PANEL);
    (PANEL * PANEL * panels * (panels + 1) / 2 + strip_cols * (n | 1)) * kind.size()
}
