//! Gives each matrix some threads and a tile of memory, for Jacobi's method or for bisection.

use super::problem::{Problem, SpectralArguments};
use super::tuning::{BisectionShape, JacobiShape};
use crate::Result;
use crate::backend::Spectral;
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{Kernel, Launcher, Out, Void, Workspace, cuda_struct, kernel_file};
use crate::cuda::LaunchShape;

/// The bytes that shared memory serves at once.
const BANKS_BYTES: usize = 128;

kernel_file! {
    struct JacobiParameters for "jacobi.cu" declares [SpectralArguments, TileArguments] {
        group_size: usize,
        lanes: usize,
        pitch: usize,
        is_shared: bool,
        blocks: usize,
        exact_rows: usize,
        exact_cols: usize,
        is_exact_hermitian: bool,
        rows: usize,
        chunk: usize,
        width: usize,
        rough_sweeps: usize,
    }
}

kernel_file! {
    struct BisectionParameters for "bisection.cu" declares [SpectralArguments, TileArguments] {
        group_size: usize,
        lanes: usize,
        pitch: usize,
        is_shared: bool,
        blocks: usize,
        exact_rows: usize,
        exact_cols: usize,
        is_exact_hermitian: bool,
        at_once: usize,
    }
}

cuda_struct! {
    struct TileArguments {
        spectral: SpectralArguments,
        /// The tiles of each block or cluster, unless they are in shared memory.
        tiles: Out<Void>,
        /// The elements from one tile to the next.
        stride: i32,
    }
}

/// How the tiles lie in memory; see `spectral_tile.cuh`.
#[derive(Clone, Copy, Debug)]
struct Layout {
    group_size: usize,
    blocks: usize,
    pitch: usize,
    stride: usize,
    /// The elements of all tiles of a block, which fill whole words of 16 bytes.
    elements: usize,
    is_shared: bool,
}

impl Layout {
    /// Each of a team's `lanes` moves `chunk` elements at a time, and a column has at least `height`.
    fn new(
        card: &Card,
        problem: Problem,
        [group_size, blocks, lanes]: [usize; 3],
        chunk: usize,
        height: usize,
    ) -> Self {
        // An odd multiple of `run` as the stride puts neighbouring columns or tiles on different banks.
        let spread = |elements: usize, run: usize| match run * problem.dtype.size() < BANKS_BYTES {
            true => (elements.div_ceil(run) | 1) * run,
            false => elements.next_multiple_of(chunk),
        };
        let [_, cols] = problem.extents();
        let pitch = spread(height, lanes * chunk);
        let stride = spread((cols + 1) * pitch + 3 * cols + cols.max(blocks), group_size * chunk);
        let elements = (neighbours(group_size) * stride).next_multiple_of(16 / problem.dtype.size());
        let is_shared = blocks == 1 && card.can_run(elements * problem.dtype.size());
        Self { group_size, blocks, pitch, stride, elements, is_shared }
    }
}

/// The matrices of a block.
fn neighbours(group_size: usize) -> usize {
    (32 / group_size).max(1)
}

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) kernel: Kernel,
    name: &'static str,
    layout: Layout,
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
        let is_exact_hermitian = is_exact && problem.spectral == Spectral::Eigen;
        if let Some(BisectionShape { group_size, lanes, at_once, height }) = card.bisection_shape(problem) {
            let layout @ Layout { pitch, is_shared, .. } =
                Layout::new(card, problem, [group_size, 1, lanes], 1, height);
            let parameters = BisectionParameters {
                group_size,
                lanes,
                pitch,
                is_shared,
                blocks: 1,
                exact_rows,
                exact_cols,
                is_exact_hermitian,
                at_once,
            };
            return Some(Self { kernel: parameters.kernel(problem.dtype), name: "bisection", layout });
        }
        let JacobiShape { group_size, blocks, lanes, rows, chunk, width } = card.jacobi_shape(problem)?;
        let layout @ Layout { pitch, is_shared, .. } =
            Layout::new(card, problem, [group_size, blocks, lanes], chunk, lanes * rows);
        let parameters = JacobiParameters {
            group_size,
            lanes,
            pitch,
            is_shared,
            blocks,
            exact_rows,
            exact_cols,
            is_exact_hermitian,
            rows,
            chunk,
            width,
            rough_sweeps: card.rough_sweeps(problem),
        };
        Some(Self { kernel: parameters.kernel(problem.dtype), name: "jacobi", layout })
    }

    /// Whether the driver can place the plan's clusters, for which a partitioned card may have no room.
    pub(super) fn can_be_placed(&self, launcher: Launcher<'_>) -> Result<bool> {
        let Layout { group_size, blocks, .. } = self.layout;
        if blocks == 1 {
            return Ok(true);
        }
        let function = self.kernel.load(launcher.context())?.function(self.name)?;
        Ok(function.largest_cluster((group_size / blocks) as u32)? >= blocks)
    }

    /// # Safety
    /// The plan was made for the problem in these arguments, and their outputs have room for its results.
    pub(super) unsafe fn launch(self, launcher: Launcher<'_>, spectral: SpectralArguments) -> Result<()> {
        let layout @ Layout { group_size, blocks, is_shared, .. } = self.layout;
        // A tile in global memory serves one matrix after another, so that it stays in the cache.
        let most_groups = if is_shared { usize::MAX } else { (launcher.multiprocessors() / blocks).max(1) };
        let groups = spectral.batch.div_ceil(neighbours(group_size)).min(most_groups);
        let tiles =
            (!is_shared).then(|| launcher.intermediate((groups, layout.elements, 1).into())).transpose()?;
        let shared_bytes = if is_shared { layout.elements * launcher.dtype.size() } else { 0 };
        let mut shape = LaunchShape::blocks(groups * blocks, (group_size / blocks).max(32) as u32)
            .with_shared_memory(shared_bytes as u32);
        if blocks > 1 {
            shape = shape.with_cluster(blocks as u32);
        }
        let tiles = tiles.as_ref().map(Workspace::matrices).into();
        let arguments = TileArguments { spectral, tiles, stride: layout.stride as i32 };
        // SAFETY: as the caller promises, and each block or cluster has its tiles.
        unsafe { launcher.launch(self.kernel, self.name, shape, arguments) }
    }
}
