//! Large batches of real products, on the double-precision tensor cores.

use super::problem::{Problem, Product, VECTOR_BYTES};
use crate::Result;
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{In, Kernel, Launcher, Out, Scalar, ScalarSlot, cuda_struct, kernel_file};
use crate::cuda::LaunchShape;
use crate::types::{DType, Op};

kernel_file! {
    struct TensorParameters for "tensor_product.cu" declares [TensorArguments] {
        m: usize,
        n: usize,
        k: usize,
        matrix_rows: usize,
        op_a: Op,
        op_b: Op,
        warp_rows: usize,
        warp_cols: usize,
        warps_down: usize,
        warps_across: usize,
        depth: usize,
        stages: usize,
        vector: usize,
        run: usize,
        pitch_a: usize,
        pitch_b: usize,
        resident: usize,
    }
}

cuda_struct! {
    struct TensorArguments {
        c: Out<Scalar>,
        a: In<Scalar>,
        b: In<Scalar>,
        /// The elements from one matrix to the next, or zero if the operand is shared.
        a_stride: u32,
        b_stride: u32,
        /// The tiles of all the results together.
        tiles: u32,
        alpha: ScalarSlot,
        beta: ScalarSlot,
    }
}

/// The layout in shared memory of the part of an operand that one stage holds.
struct Slice {
    pitch: usize,
    columns: usize,
}

impl Slice {
    /// For `lines` rows of A or columns of B with `depth` terms each, of which a thread reads `run`
    /// adjacent lines. The padding puts the reads of a warp on different banks.
    fn new(dtype: DType, lines: usize, depth: usize, terms_are_contiguous: bool, run: usize) -> Self {
        match (terms_are_contiguous, run) {
            (false, _) => Self { pitch: lines + VECTOR_BYTES / dtype.size(), columns: depth },
            (true, 1) => Self { pitch: depth | 8, columns: lines },
            (true, _) => Self { pitch: depth + 4, columns: lines },
        }
    }
}

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) kernel: Kernel,
    tiles: u32,
    shape: LaunchShape,
}

impl Plan {
    /// Returns a plan if the kernel suits this card and this product.
    pub(super) fn new(card: &Card, problem: Problem) -> Option<Self> {
        card.prefers_tensor_cores(problem).then(|| Self::stacked(card, problem, problem.extents[0]))?
    }

    /// Returns a plan if the kernel can run on this card. Each left operand and each result is stored as a
    /// stack of matrices of `matrix_rows` rows, which may be a stack of one.
    pub(super) fn stacked(card: &Card, problem: Problem, matrix_rows: usize) -> Option<Self> {
        let Problem { dtype, extents: [m, n, k], batch, ops, alignment, .. } = problem;
        if !card.has_double_tensor_cores || (dtype == DType::F32 && card.allows_tf32) {
            return None;
        }
        let tiling = card.tensor_tiling(problem)?;
        let ([tile_rows, tile_cols], [warps_down, warps_across]) = (tiling.tile(), tiling.warps);

        // The matrices are real, so an adjoint is a transpose and needs no kernel of its own.
        let [op_a, op_b] = ops.map(|op| if op == Op::Plain { Op::Plain } else { Op::Transposed });
        let vector = alignment / dtype.size();
        let run = vector.min(if tiling.warp[0] % 32 == 0 { 4 } else { 2 });
        let a = Slice::new(dtype, tile_rows, tiling.depth, op_a != Op::Plain, run);
        let b = Slice::new(dtype, tile_cols, tiling.depth, op_b == Op::Plain, 1);
        let shared_bytes = tiling.stages * (a.pitch * a.columns + b.pitch * b.columns) * dtype.size();

        // A block steps through the tiles by the size of the grid, and its 32-bit counter passes the
        // last tile by up to that much. Half of the counter's range leaves room for this.
        let tiles = batch * m.div_ceil(tile_rows) * n.div_ceil(tile_cols);
        if tiles > i32::MAX as usize || !card.can_run(shared_bytes) {
            return None;
        }
        let blocks = if tiling.persists { tiles.min(tiling.resident * card.multiprocessors) } else { tiles };
        let shape = LaunchShape::blocks(blocks, (32 * warps_down * warps_across) as u32)
            .with_shared_memory(shared_bytes as u32);
        let parameters = TensorParameters {
            m,
            n,
            k,
            matrix_rows,
            op_a,
            op_b,
            warp_rows: tiling.warp[0],
            warp_cols: tiling.warp[1],
            warps_down,
            warps_across,
            depth: tiling.depth,
            stages: tiling.stages,
            vector,
            run,
            pitch_a: a.pitch,
            pitch_b: b.pitch,
            resident: tiling.resident,
        };
        Some(Self { kernel: parameters.kernel(dtype), tiles: tiles as u32, shape })
    }

    pub(super) fn multiply(self, launcher: Launcher<'_>, task: Product<'_>) -> Result<()> {
        self.multiply_with_strides(launcher, task, [task.a.stride(), task.b.stride()])
    }

    /// `strides` are the batch strides of A and B in elements, where a stack or a strip counts as one
    /// operand.
    pub(super) fn multiply_with_strides(
        self,
        launcher: Launcher<'_>,
        task: Product<'_>,
        strides: [usize; 2],
    ) -> Result<()> {
        let arguments = TensorArguments {
            c: task.c.into(),
            a: task.a.into(),
            b: task.b.into(),
            a_stride: strides[0] as u32,
            b_stride: strides[1] as u32,
            tiles: self.tiles,
            alpha: launcher.scalar(task.alpha),
            beta: launcher.scalar(task.beta),
        };
        // SAFETY: the plan is for these extents, this batch and the alignment of these operands.
        unsafe { launcher.launch(self.kernel, "product", self.shape, arguments) }
    }
}
