//! Batched products of small matrices, in which each thread sums a small tile of the result.

use super::problem::{Problem, Product};
use crate::Result;
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{In, Kernel, Launcher, Out, Scalar, ScalarSlot, cuda_struct, kernel_file};
use crate::cuda::LaunchShape;
use crate::types::{DType, Op};

/// The shared memory that any card gives a block without being asked.
const STATIC_SHARED_BYTES: usize = 48 << 10;
const MOST_THREADS: usize = 1024;

kernel_file! {
    struct TiledParameters for "tiled_product.cu" declares [TiledArguments] {
        m: usize,
        n: usize,
        k: usize,
        op_a: Op,
        op_b: Op,
        is_a_shared: bool,
        is_b_shared: bool,
        tile_rows: usize,
        tile_cols: usize,
        matrices: usize,
        threads: usize,
    }
}

cuda_struct! {
    struct TiledArguments {
        c: Out<Scalar>,
        a: In<Scalar>,
        b: In<Scalar>,
        batch: usize,
        alpha: ScalarSlot,
        beta: ScalarSlot,
    }
}

#[derive(Debug)]
pub(super) struct Plan {
    parameters: TiledParameters,
}

impl Plan {
    /// Returns a plan if the kernel suits this card and this product.
    pub(super) fn new(card: &Card, problem: Problem) -> Option<Self> {
        let Problem { dtype, extents: [m, n, k], ops, is_shared, .. } = problem;
        let ([tile_rows, tile_cols], threads) = card.product_tiling(problem)?;
        let threads_per_matrix = m.div_ceil(tile_rows) * n.div_ceil(tile_cols);

        // The operands pass through shared memory, and the results then take their place.
        let padded_bytes = |rows: usize, cols: usize| (rows * cols + rows.max(cols) + 1) * dtype.size();
        let (a_bytes, b_bytes, c_bytes) = (padded_bytes(m, k), padded_bytes(k, n), padded_bytes(m, n));
        let unshared_bytes = if is_shared[0] { 0 } else { a_bytes } + if is_shared[1] { 0 } else { b_bytes };
        // A block takes half of the limit, so that several share a multiprocessor.
        let fitting = STATIC_SHARED_BYTES / 2 / unshared_bytes.max(c_bytes);
        let matrices = (threads / threads_per_matrix).min(fitting).max(1);
        let shared_bytes = (a_bytes + b_bytes + (matrices - 1) * unshared_bytes).max(matrices * c_bytes);

        let parameters = TiledParameters {
            m,
            n,
            k,
            op_a: ops[0],
            op_b: ops[1],
            is_a_shared: is_shared[0],
            is_b_shared: is_shared[1],
            tile_rows,
            tile_cols,
            matrices,
            threads: threads.max(threads_per_matrix.next_multiple_of(32)),
        };
        (threads_per_matrix <= MOST_THREADS
            && shared_bytes <= STATIC_SHARED_BYTES
            && card.can_run(shared_bytes))
        .then_some(Self { parameters })
    }

    pub(super) fn kernel(&self, dtype: DType) -> Kernel {
        self.parameters.kernel(dtype)
    }

    pub(super) fn multiply(self, launcher: Launcher<'_>, task: Product<'_>) -> Result<()> {
        let (parameters, batch) = (self.parameters, task.c.shape.batch);
        let shape = LaunchShape::blocks(batch.div_ceil(parameters.matrices), parameters.threads as u32);
        let arguments = TiledArguments {
            c: task.c.into(),
            a: task.a.into(),
            b: task.b.into(),
            batch,
            alpha: launcher.scalar(task.alpha),
            beta: launcher.scalar(task.beta),
        };
        // SAFETY: the plan's extents are those of these operands, and it knows which are shared.
        unsafe { launcher.launch(parameters.kernel(launcher.dtype), "product", shape, arguments) }
    }
}
