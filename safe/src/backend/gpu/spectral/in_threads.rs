//! Gives each tiny matrix of a large batch a thread.

use super::problem::{Problem, SpectralArguments};
use crate::Result;
use crate::backend::Spectral;
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{Kernel, Launcher, kernel_file};
use crate::cuda::LaunchShape;
use compiler::emit::staged_bytes;

const WARPS: usize = 4;

kernel_file! {
    struct Parameters for "in_threads.cu" declares [SpectralArguments] {
        a_rows: usize,
        a_cols: usize,
        is_hermitian: bool,
        keeps_vectors: bool,
        warp_bytes: usize,
    }
}

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) kernel: Kernel,
    shared_bytes: usize,
}

impl Plan {
    pub(super) fn new(card: &Card, problem: Problem) -> Option<Self> {
        let Problem { dtype, spectral, a, has_vectors } = problem;
        if !card.repays_exact_kernel(a.len()) || !card.decomposes_in_threads(spectral, a, dtype.size()) {
            return None;
        }
        // No result is larger than the matrix, but one may have more padding.
        let [_, order] = problem.extents();
        let sizes = [a.size() * dtype.size(), order * order * dtype.size(), order * dtype.real().size()];
        let warp_bytes = sizes.map(staged_bytes).into_iter().max()?;
        let is_hermitian = spectral == Spectral::Eigen;
        let kernel = Parameters {
            a_rows: a.rows,
            a_cols: a.cols,
            is_hermitian,
            keeps_vectors: has_vectors,
            warp_bytes,
        }
        .kernel(dtype);
        card.can_run(WARPS * warp_bytes).then_some(Self { kernel, shared_bytes: WARPS * warp_bytes })
    }

    /// # Safety
    /// The plan was made for the problem in these arguments, and their outputs have room for its results.
    pub(super) unsafe fn launch(self, launcher: Launcher<'_>, arguments: SpectralArguments) -> Result<()> {
        let shape = LaunchShape::blocks(arguments.batch.div_ceil(32 * WARPS), 32 * WARPS as u32)
            .with_shared_memory(self.shared_bytes as u32);
        // SAFETY: as the caller promises.
        unsafe { launcher.launch(self.kernel, "in_threads", shape, arguments) }
    }
}
