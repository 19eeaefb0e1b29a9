//! Narrow products of any extents and element type, on the double-precision tensor cores.

use super::direct::Lines;
use super::direct_tensor_tuning::DirectTensorShape;
use super::long_product::in_parts;
use super::problem::{Problem, Product};
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{
    Kernel, Launcher, Matrices, Out, Scalar, ScalarSlot, cuda_struct, kernel_file,
};
use crate::cuda::LaunchShape;
use crate::types::DType;
use crate::{Result, Shape};

const WARPS: usize = 4;

kernel_file! {
    struct DirectTensorParameters for "direct_tensor_product.cu" declares [Lines, DirectTensorArguments] {
        wide_lines: usize,
        narrow_lines: usize,
        steps_at_once: usize,
    }
}

cuda_struct! {
    struct DirectTensorArguments {
        /// One batch of results for each part.
        c: Out<Scalar>,
        wide: Lines,
        narrow: Lines,
        /// If the wide operand stacks the whole batch, the lines of each matrix in the stack, and `batch`
        /// is 1. Otherwise zero.
        stacked_lines: usize,
        /// The strides in C that correspond to one line of the wide and of the narrow operand.
        wide_stride: usize,
        narrow_stride: usize,
        batch: usize,
        depth: usize,
        terms_in_part: usize,
        parts: usize,
        alpha: ScalarSlot,
        beta: ScalarSlot,
    }
}

#[derive(Debug)]
pub(super) struct Plan(DirectTensorShape);

impl Plan {
    /// Returns a plan if the kernel suits this card and this product.
    pub(super) fn new(card: &Card, problem: Problem) -> Option<Self> {
        let can_run = card.has_double_tensor_cores && card.can_run(0);
        card.direct_tensor_shape(problem).filter(|_| can_run).map(Self)
    }

    pub(super) fn kernel(&self, dtype: DType) -> Kernel {
        let DirectTensorShape { tile: [wide_lines, narrow_lines], steps_at_once, .. } = self.0;
        DirectTensorParameters { wide_lines, narrow_lines, steps_at_once }.kernel(dtype)
    }

    pub(super) fn multiply(self, launcher: Launcher<'_>, task: Product<'_>) -> Result<()> {
        in_parts(launcher, task, self.0.terms_in_part, |task, results| self.launch(launcher, task, results))
    }

    /// `results` has the shape of the task's `c` for each part.
    fn launch(&self, launcher: Launcher<'_>, task: Product<'_>, results: Matrices<'_>) -> Result<()> {
        let DirectTensorShape {
            tile: [wide_lines, narrow_lines], is_left_wide, stacks, terms_in_part, ..
        } = self.0;
        let Shape { batch, rows, .. } = task.c.shape;
        let ([mut wide, narrow], [wide_stride, narrow_stride]) = if is_left_wide {
            (Lines::of(task, [wide_lines, narrow_lines]), [1, rows])
        } else {
            let [left, right] = Lines::of(task, [narrow_lines, wide_lines]);
            ([right, left], [rows, 1])
        };
        let (stacked_lines, stacked_matrices) = if stacks { (wide.count, batch) } else { (0, 1) };
        wide.count *= stacked_matrices;
        wide.tiles = wide.count.div_ceil(wide_lines);
        let arguments = DirectTensorArguments {
            c: results.into(),
            wide,
            narrow,
            stacked_lines,
            wide_stride,
            narrow_stride,
            batch: batch / stacked_matrices,
            depth: task.depth,
            terms_in_part,
            parts: task.depth.div_ceil(terms_in_part),
            alpha: launcher.scalar(task.alpha),
            beta: launcher.scalar(task.beta),
        };
        let warps = arguments.parts * arguments.batch * wide.tiles * narrow.tiles;
        let shape = LaunchShape::blocks(warps.div_ceil(WARPS), 32 * WARPS as u32);
        // SAFETY: the lines and strides are the operands' own, only a batch with one narrow operand is
        // stacked, and each part has a batch of results.
        unsafe { launcher.launch(self.kernel(launcher.dtype), "product", shape, arguments) }
    }
}
