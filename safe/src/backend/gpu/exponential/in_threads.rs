//! Gives each tiny matrix of a large batch a thread.

use super::in_tiles::TILE;
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{
    In, Kernel, Launcher, Matrices, Out, Outcomes, Scalar, Statuses, cuda_struct, kernel_file,
};
use crate::cuda::LaunchShape;
use crate::types::DType;
use crate::{Result, Shape};
use compiler::emit::staged_bytes;

const WARPS: usize = 4;

kernel_file! {
    struct Parameters for "exponential_in_threads.cu" declares [ThreadsArguments] {
        order: usize,
        warp_bytes: usize,
    }
}

cuda_struct! {
    struct ThreadsArguments {
        a: In<Scalar>,
        out: Out<Scalar>,
        outcomes: Outcomes,
        batch: usize,
    }
}

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) kernel: Kernel,
    shared_bytes: usize,
}

impl Plan {
    pub(super) fn new(card: &Card, dtype: DType, a: Shape) -> Option<Self> {
        // The saving is the time of the tiled kernel, which pads each matrix to whole tiles.
        let padded_elements = a.batch.saturating_mul(a.rows.next_multiple_of(TILE).pow(2));
        if !card.fuses_exponential(a, dtype.size()) || !card.repays_exact_kernel(padded_elements) {
            return None;
        }
        let warp_bytes = staged_bytes(a.size() * dtype.size());
        let kernel = Parameters { order: a.rows, warp_bytes }.kernel(dtype);
        card.can_run(WARPS * warp_bytes).then_some(Self { kernel, shared_bytes: WARPS * warp_bytes })
    }

    /// # Safety
    /// The plan is for the order of these square matrices, which have one shape.
    pub(super) unsafe fn launch(
        self,
        launcher: Launcher<'_>,
        [out, a]: [Matrices<'_>; 2],
        statuses: Statuses<'_>,
    ) -> Result<()> {
        let batch = a.shape.batch;
        let arguments = ThreadsArguments { a: a.into(), out: out.into(), outcomes: statuses.into(), batch };
        let shape = LaunchShape::blocks(batch.div_ceil(32 * WARPS), 32 * WARPS as u32)
            .with_shared_memory(self.shared_bytes as u32);
        // SAFETY: as the caller promises.
        unsafe { launcher.launch(self.kernel, "exponential", shape, arguments) }
    }
}
