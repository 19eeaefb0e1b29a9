//! Small and narrow products of any extents, which share a few kernels.

use super::long_product::in_parts;
use super::narrow_tuning::DirectShape;
use super::problem::{Problem, Product};
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{
    In, Kernel, Launcher, Matrices, Out, Scalar, ScalarSlot, cuda_struct, kernel_file,
};
use crate::cuda::LaunchShape;
use crate::types::{DType, Op};
use crate::{Result, Shape};

const THREADS: usize = 128;

kernel_file! {
    struct DirectParameters for "direct_product.cu" declares [Lines, DirectArguments] {
        tile_rows: usize,
        tile_cols: usize,
    }
}

cuda_struct! {
    /// The rows of the left operand or the columns of the right one, as it is read.
    pub(super) struct Lines {
        elements: In<Scalar>,
        count: usize,
        /// The tiles among which the lines are shared out.
        tiles: usize,
        matrix_stride: usize,
        line_stride: usize,
        term_stride: usize,
        conjugates: bool,
    }

    struct DirectArguments {
        /// One batch of results for each part.
        c: Out<Scalar>,
        left: Lines,
        right: Lines,
        batch: usize,
        depth: usize,
        terms_in_part: usize,
        parts: usize,
        /// The base-2 logarithm of the lanes that share a tile.
        lane_bits: u32,
        alpha: ScalarSlot,
        beta: ScalarSlot,
    }
}

impl Lines {
    /// The lines of the left and of the right operand, for tiles of `tile[0]` rows and `tile[1]` columns.
    pub(super) fn of(Product { a, b, ops: [op_a, op_b], .. }: Product<'_>, tile: [usize; 2]) -> [Self; 2] {
        [Self::new(a, op_a, op_a == Op::Plain, tile[0]), Self::new(b, op_b, op_b != Op::Plain, tile[1])]
    }

    fn new(operand: Matrices<'_>, op: Op, are_stored_as_rows: bool, lines_in_tile: usize) -> Self {
        let Shape { rows, cols, .. } = operand.shape;
        let (count, line_stride, term_stride) =
            if are_stored_as_rows { (rows, 1, rows) } else { (cols, rows, 1) };
        Self {
            elements: operand.into(),
            count,
            tiles: count.div_ceil(lines_in_tile),
            matrix_stride: operand.stride(),
            line_stride,
            term_stride,
            conjugates: op == Op::Adjoint,
        }
    }
}

#[derive(Debug)]
pub(super) struct Plan(DirectShape);

impl Plan {
    /// Returns a plan if the kernel suits this card and this product.
    pub(super) fn new(card: &Card, problem: Problem) -> Option<Self> {
        card.direct_shape(problem).filter(|_| card.can_run(0)).map(Self)
    }

    pub(super) fn kernel(&self, dtype: DType) -> Kernel {
        let [tile_rows, tile_cols] = self.0.tile;
        DirectParameters { tile_rows, tile_cols }.kernel(dtype)
    }

    pub(super) fn multiply(self, launcher: Launcher<'_>, task: Product<'_>) -> Result<()> {
        in_parts(launcher, task, self.0.terms_in_part, |task, results| self.launch(launcher, task, results))
    }

    /// `results` has the shape of the task's `c` for each part.
    fn launch(&self, launcher: Launcher<'_>, task: Product<'_>, results: Matrices<'_>) -> Result<()> {
        let DirectShape { tile, lanes, terms_in_part } = self.0;
        let [left, right] = Lines::of(task, tile);
        let arguments = DirectArguments {
            c: results.into(),
            left,
            right,
            batch: task.c.shape.batch,
            depth: task.depth,
            terms_in_part,
            parts: task.depth.div_ceil(terms_in_part),
            lane_bits: lanes.ilog2(),
            alpha: launcher.scalar(task.alpha),
            beta: launcher.scalar(task.beta),
        };
        let threads = results.shape.batch * left.tiles * right.tiles * lanes;
        let shape = LaunchShape::blocks(threads.div_ceil(THREADS), THREADS as u32);
        // SAFETY: the lines and strides are the operands' own, and each part has a batch of results.
        unsafe { launcher.launch(self.kernel(launcher.dtype), "product", shape, arguments) }
    }
}
