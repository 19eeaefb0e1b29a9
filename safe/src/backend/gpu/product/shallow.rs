//! Wide products with few rows and a few terms.

use super::direct::Lines;
use super::narrow_tuning::ShallowShape;
use super::problem::{Problem, Product};
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{Kernel, Launcher, Out, Scalar, ScalarSlot, cuda_struct, kernel_file};
use crate::cuda::LaunchShape;
use crate::types::DType;
use crate::{Result, Shape};

kernel_file! {
    struct ShallowParameters for "shallow_product.cu" declares [Lines, ShallowArguments] {
        most_terms: usize,
        turns: usize,
    }
}

cuda_struct! {
    struct ShallowArguments {
        c: Out<Scalar>,
        left: Lines,
        right: Lines,
        depth: i32,
        /// The strips of each result.
        strips: u32,
        cols_in_strip: u32,
        alpha: ScalarSlot,
        beta: ScalarSlot,
    }
}

#[derive(Debug)]
pub(super) struct Plan(ShallowShape);

impl Plan {
    /// Returns a plan if the kernel suits this card and this product.
    pub(super) fn new(card: &Card, problem: Problem) -> Option<Self> {
        card.shallow_shape(problem).filter(|_| card.can_run(0)).map(Self)
    }

    pub(super) fn kernel(&self, dtype: DType) -> Kernel {
        ShallowParameters { most_terms: self.0.most_terms, turns: self.0.turns }.kernel(dtype)
    }

    pub(super) fn multiply(self, launcher: Launcher<'_>, task: Product<'_>) -> Result<()> {
        let (ShallowShape { cols_abreast, cols_in_strip, .. }, Shape { batch, rows, cols }) =
            (self.0, task.c.shape);
        let [left, right] = Lines::of(task, [rows, cols_in_strip]);
        let strips = cols.div_ceil(cols_in_strip);
        let arguments = ShallowArguments {
            c: task.c.into(),
            left,
            right,
            depth: task.depth as i32,
            strips: strips as u32,
            cols_in_strip: cols_in_strip as u32,
            alpha: launcher.scalar(task.alpha),
            beta: launcher.scalar(task.beta),
        };
        let shape = LaunchShape::blocks(batch * strips, (rows * cols_abreast) as u32);
        // SAFETY: the lines and strides are the operands' own, and the kernel takes this many terms. A grid
        // that is too large for the 32-bit count of strips is refused.
        unsafe { launcher.launch(self.kernel(launcher.dtype), "product", shape, arguments) }
    }
}
