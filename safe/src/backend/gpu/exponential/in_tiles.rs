//! Gives each tile of a small matrix a thread, for the whole of its exponential.

use crate::backend::gpu::card::{Card, Tunable};
use crate::backend::gpu::launch::{
    In, Kernel, Launcher, Matrices, Out, Outcomes, Scalar, Statuses, cuda_struct, kernel_file,
};
use crate::cuda::LaunchShape;
use crate::types::DType;
use crate::{Result, Shape};

pub(super) const TILE: usize = 4;
/// A block has at most 256 threads.
const LARGEST_ORDER: usize = 16 * TILE;

kernel_file! {
    struct Parameters for "exponential_in_tiles.cu" declares [TilesArguments] {
        tile: usize,
    }
}

cuda_struct! {
    struct TilesArguments {
        a: In<Scalar>,
        out: Out<Scalar>,
        outcomes: Outcomes,
        batch: usize,
        n: i32,
        /// The tiles along a side of a matrix, and the matrices of a block.
        side: i32,
        in_block: i32,
    }
}

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) kernel: Kernel,
    side: usize,
    in_block: usize,
    threads: usize,
    shared_bytes: usize,
}

impl Plan {
    pub(super) fn new(card: &Card, dtype: DType, n: usize) -> Option<Self> {
        if n > card.tuned(Tunable::LargestTiledExponential, LARGEST_ORDER).min(LARGEST_ORDER) {
            return None;
        }
        let side = n.div_ceil(TILE);
        let in_block = (card.tuned(Tunable::GroupBlockThreads, 64) / (side * side)).max(1);
        let threads = (in_block * side * side).next_multiple_of(32);
        // These are the two operands and the terms of the kernel's `Team`.
        let shared_bytes =
            2 * in_block * (side * TILE).pow(2) * dtype.size() + 6 * threads * dtype.real().size();
        let kernel = Parameters { tile: TILE }.kernel(dtype);
        card.can_run(shared_bytes).then_some(Self { kernel, side, in_block, threads, shared_bytes })
    }

    /// # Safety
    /// The plan is for the order of these square matrices, which have one shape.
    pub(super) unsafe fn launch(
        self,
        launcher: Launcher<'_>,
        [out, a]: [Matrices<'_>; 2],
        statuses: Statuses<'_>,
    ) -> Result<()> {
        let Shape { batch, rows: n, .. } = a.shape;
        let arguments = TilesArguments {
            a: a.into(),
            out: out.into(),
            outcomes: statuses.into(),
            batch,
            n: n as i32,
            side: self.side as i32,
            in_block: self.in_block as i32,
        };
        let shape = LaunchShape::blocks(batch.div_ceil(self.in_block), self.threads as u32)
            .with_shared_memory(self.shared_bytes as u32);
        // SAFETY: as the caller promises.
        unsafe { launcher.launch(self.kernel, "exponential", shape, arguments) }
    }
}
