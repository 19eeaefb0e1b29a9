//! Products with a small result and long sums, whose terms pass through shared memory.

use super::long_product::in_parts;
use super::narrow_tuning::StagedShape;
use super::problem::{Problem, Product};
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{
    In, Kernel, Launcher, Matrices, Out, Scalar, ScalarSlot, cuda_struct, kernel_file,
};
use crate::cuda::LaunchShape;
use crate::types::{DType, Op};
use crate::{Result, Shape};

const PADDING: usize = 128;

kernel_file! {
    struct StagedParameters for "staged_product.cu" declares [StagedOperand, StagedArguments] {
        threads: usize,
        side: usize,
        passes: usize,
        padding: usize,
        resident: usize,
    }
}

cuda_struct! {
    /// The rows of the left operand or the columns of the right one, as it is read.
    struct StagedOperand {
        elements: In<Scalar>,
        matrix_stride: usize,
        lines: u32,
        /// The threads of a team among which the lines are shared out.
        tiles: u32,
        /// The elements from one line to the next in shared memory.
        pitch: u32,
        /// The elements from one term to the next, in shared and in global memory alike.
        term_stride: u32,
        are_lines_columns: bool,
        conjugates: bool,
    }

    struct StagedArguments {
        /// One batch of results for each part.
        c: Out<Scalar>,
        left: StagedOperand,
        right: StagedOperand,
        batch: usize,
        depth: usize,
        terms_in_part: u32,
        parts: u32,
        /// A power of two, up to the threads of a block.
        terms_in_stage: u32,
        alpha: ScalarSlot,
        beta: ScalarSlot,
    }
}

#[derive(Debug)]
pub(super) struct Plan(StagedShape);

impl Plan {
    /// Returns a plan if the kernel suits this card and this product.
    pub(super) fn new(card: &Card, problem: Problem) -> Option<Self> {
        card.staged_shape(problem).filter(|_| card.can_run(0)).map(Self)
    }

    pub(super) fn kernel(&self, dtype: DType) -> Kernel {
        let StagedShape { passes, resident, .. } = self.0;
        let (threads, side) = (StagedShape::THREADS, StagedShape::SIDE);
        StagedParameters { threads, side, passes, padding: PADDING, resident }.kernel(dtype)
    }

    pub(super) fn multiply(self, launcher: Launcher<'_>, task: Product<'_>) -> Result<()> {
        in_parts(launcher, task, self.0.terms_in_part, |task, results| self.launch(launcher, task, results))
    }

    fn operand(&self, stored: Matrices<'_>, op: Op, are_lines_columns: bool) -> StagedOperand {
        let Shape { rows, cols, .. } = stored.shape;
        let lines = if are_lines_columns { cols } else { rows };
        // The teams of a warp read neighbouring terms, so this much padding puts the lines that the warp
        // reads on different banks.
        let padding = (32 / self.0.team_size + 1).min(PADDING / lines);
        let (pitch, term_stride) =
            if are_lines_columns { (self.0.terms_in_stage + padding, 1) } else { (1, lines) };
        StagedOperand {
            elements: stored.into(),
            matrix_stride: stored.stride(),
            lines: lines as u32,
            tiles: lines.div_ceil(StagedShape::SIDE) as u32,
            pitch: pitch as u32,
            term_stride: term_stride as u32,
            are_lines_columns,
            conjugates: op == Op::Adjoint,
        }
    }

    /// `results` has the shape of the task's `c` for each part.
    fn launch(&self, launcher: Launcher<'_>, task: Product<'_>, results: Matrices<'_>) -> Result<()> {
        let (StagedShape { terms_in_stage, terms_in_part, .. }, [op_a, op_b]) = (self.0, task.ops);
        let arguments = StagedArguments {
            c: results.into(),
            left: self.operand(task.a, op_a, op_a != Op::Plain),
            right: self.operand(task.b, op_b, op_b == Op::Plain),
            batch: task.c.shape.batch,
            depth: task.depth,
            terms_in_part: terms_in_part as u32,
            parts: task.depth.div_ceil(terms_in_part) as u32,
            terms_in_stage: terms_in_stage as u32,
            alpha: launcher.scalar(task.alpha),
            beta: launcher.scalar(task.beta),
        };
        let shape = LaunchShape::blocks(results.shape.batch, StagedShape::THREADS as u32);
        // SAFETY: the lines and strides are the operands' own, and the plan fits a team into a block and a
        // stage into its passes. Each block has one result, and a grid large enough to overflow the 32-bit
        // count of parts is refused.
        unsafe { launcher.launch(self.kernel(launcher.dtype), "product", shape, arguments) }
    }
}
