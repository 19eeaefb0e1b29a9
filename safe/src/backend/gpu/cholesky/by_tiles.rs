//! Large Cholesky factors. The columns are halved until one launch of tiles can take them, and a product
//! updates the second half with the first.

use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{
    Kernel, Launcher, Matrices, Out, SubmatrixBatch, Uplo, cuda_struct, kernel_file,
};
use crate::backend::gpu::product::Structure;
use crate::backend::gpu::vendor::Gemm;
use crate::cuda::LaunchShape;
use crate::types::{DType, Op};
use crate::{Result, Shape};
use std::ops::Range;

/// These four must match `cholesky_by_tiles.cu`.
const TILE: usize = 64;
const THREADS: u32 = 256;
const SHARED_ENTRIES: usize = 3 * 16 * TILE;
const COUNTER_BYTES: usize = 128;

kernel_file! {
    struct TilesParameters for "cholesky_by_tiles.cu" declares [TilesArguments] {
        resident_blocks: usize,
    }
}

cuda_struct! {
    struct TilesArguments {
        /// Its corner is on the diagonal, and it has `rows` rows.
        l: SubmatrixBatch,
        /// The tiles that have been taken, and the finished panels of each row of tiles. All are 0 at first.
        counters: Out<u32>,
        rows: i32,
        batch: u32,
    }
}

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) kernel: Kernel,
}

impl Plan {
    pub(super) fn new(card: &Card, dtype: DType) -> Option<Self> {
        let resident_blocks = card.resident_cholesky_tiles(dtype);
        let can_run = card.has_acquiring_loads && card.can_run(SHARED_ENTRIES * dtype.size() + 16);
        can_run.then(|| Self { kernel: TilesParameters { resident_blocks }.kernel(dtype) })
    }

    /// Factors the finite `l` in place, and leaves any values above the diagonal.
    pub(super) fn factor(&self, launcher: Launcher<'_>, l: Matrices<'_>) -> Result<()> {
        self.factor_columns(launcher, l, 0..l.shape.rows)
    }

    /// All earlier columns have been subtracted from these, which end with a tile or with the matrix.
    fn factor_columns(&self, launcher: Launcher<'_>, l: Matrices<'_>, cols: Range<usize>) -> Result<()> {
        let Shape { batch, rows: n, .. } = l.shape;
        if launcher.card().takes_tiles_at_once(launcher.dtype, (batch, n - cols.start, cols.len()).into()) {
            return self.factor_at_once(launcher, l, cols);
        }
        let middle = cols.start + (cols.len() / 2).next_multiple_of(2 * TILE);
        self.factor_columns(launcher, l, cols.start..middle)?;
        let finished = l.submatrix(middle, cols.start);
        let update = Gemm::subtraction(
            l.submatrix(middle, middle),
            [finished, finished.read_as(Op::Adjoint)],
            [n - middle, cols.end - middle, middle - cols.start],
            batch,
        );
        // SAFETY: these are rows and columns of `l`, and the finished columns are not among the updated ones.
        unsafe {
            launcher.multiply_submatrices(update, Structure { wanted: Uplo::Lower, ..Structure::DENSE })
        }?;
        self.factor_columns(launcher, l, middle..cols.end)
    }

    fn factor_at_once(&self, launcher: Launcher<'_>, l: Matrices<'_>, cols: Range<usize>) -> Result<()> {
        let (batch, rows) = (l.shape.batch, l.shape.rows - cols.start);
        let [height, width] = [rows, cols.len()].map(|extent| extent.div_ceil(TILE));
        let counters = launcher.workspace((1 + batch * height, 1, 1), COUNTER_BYTES)?;
        launcher.clear(counters.matrices())?;
        let arguments = TilesArguments {
            l: l.submatrix(cols.start, cols.start).into(),
            counters: counters.matrices().into(),
            rows: rows as i32,
            batch: batch as u32,
        };
        let tiles = width * height - width * (width - 1) / 2;
        let shape = LaunchShape::blocks(batch * tiles, THREADS)
            .with_shared_memory((SHARED_ENTRIES * launcher.dtype.size()) as u32);
        // SAFETY: the columns end with a tile or with the matrix. Each block has a tile on or below the
        // diagonal, and each row of tiles a counter.
        unsafe { launcher.launch(self.kernel, "factor_tiles", shape, arguments) }
    }
}
