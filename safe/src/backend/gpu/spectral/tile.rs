//! Gives each matrix some threads and a tile of shared memory, for Jacobi's method.

use super::problem::{Problem, SpectralArguments};
use super::tuning::JacobiShape;
use crate::Result;
use crate::backend::Spectral;
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{Kernel, Launcher, cuda_struct, kernel_file};
use crate::cuda::LaunchShape;

/// The bytes that shared memory serves at once.
const BANKS_BYTES: usize = 128;

kernel_file! {
    struct JacobiParameters for "jacobi.cu" declares [SpectralArguments, TileArguments] {
        group_size: usize,
        lanes: usize,
        pitch: usize,
        exact_rows: usize,
        exact_cols: usize,
        is_hermitian: bool,
        rows: usize,
        chunk: usize,
        width: usize,
        rough_sweeps: usize,
    }
}

cuda_struct! {
    struct TileArguments {
        spectral: SpectralArguments,
        /// The elements from one tile to the next.
        stride: i32,
    }
}

/// The matrices of a block.
fn neighbours(group_size: usize) -> usize {
    (32 / group_size).max(1)
}

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) kernel: Kernel,
    group_size: usize,
    stride: usize,
    shared_bytes: usize,
}

impl Plan {
    pub(super) fn new(card: &Card, problem: Problem) -> Option<Self> {
        if !card.allows_own_kernels || !card.decomposes_in_tiles(problem) {
            return None;
        }
        let has_own_kernel = card.has_exact_tiles(problem) || card.is_spectral_class(problem);
        // Longer loops run faster if they are not unrolled.
        let is_exact = has_own_kernel && (problem.has_vectors || problem.extents()[0] <= 32);
        let [exact_rows, exact_cols] = if is_exact { [problem.a.rows, problem.a.cols] } else { [0; 2] };
        let JacobiShape { group_size, lanes, rows, chunk, width } = card.jacobi_shape(problem)?;

        // An odd multiple of `run` as the stride puts neighbouring columns or tiles on different banks.
        let spread = |elements: usize, run: usize| match run * problem.dtype.size() < BANKS_BYTES {
            true => (elements.div_ceil(run) | 1) * run,
            false => elements.next_multiple_of(chunk),
        };
        let [_, cols] = problem.extents();
        let pitch = spread(lanes * rows, lanes * chunk);
        // These are the parts of `Tile` in `spectral_tile.cuh`.
        let stride = spread((cols + 1) * pitch + 4 * cols, group_size * chunk);
        let shared_bytes = (neighbours(group_size) * stride * problem.dtype.size()).next_multiple_of(16);
        let parameters = JacobiParameters {
            group_size,
            lanes,
            pitch,
            exact_rows,
            exact_cols,
            is_hermitian: problem.spectral == Spectral::Eigen,
            rows,
            chunk,
            width,
            rough_sweeps: card.rough_sweeps(problem),
        };
        card.can_run(shared_bytes).then(|| Self {
            kernel: parameters.kernel(problem.dtype),
            group_size,
            stride,
            shared_bytes,
        })
    }

    /// # Safety
    /// The plan was made for the problem in these arguments, and their outputs have room for its results.
    pub(super) unsafe fn launch(self, launcher: Launcher<'_>, spectral: SpectralArguments) -> Result<()> {
        let shape = LaunchShape::blocks(
            spectral.batch.div_ceil(neighbours(self.group_size)),
            self.group_size.max(32) as u32,
        )
        .with_shared_memory(self.shared_bytes as u32);
        let arguments = TileArguments { spectral, stride: self.stride as i32 };
        // SAFETY: as the caller promises, and each block has its tiles.
        unsafe { launcher.launch(self.kernel, "jacobi", shape, arguments) }
    }
}
