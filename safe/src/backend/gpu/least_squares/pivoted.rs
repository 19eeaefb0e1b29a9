//! Finds the rank of each problem whose bound does not prove it, and solves again where it is not full.

use super::problem::{Findings, Problems};
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{
    Kernel, Launcher, Out, Real, Scalar, ScalarSlot, Submatrix, SubmatrixBatch, Void, Workspace, cuda_struct,
    kernel_file, precompiled_file,
};
use crate::cuda::LaunchShape;
use crate::types::DType;
use crate::{Result, Shape};

precompiled_file!(FILE for "pivoted" declares [GroupShape, PivotedArguments]);

kernel_file! {
    struct VeryWideParameters for "very_wide.cu" declares [GroupShape, PivotedArguments] {}
}

const THREADS: usize = 256;
/// The size of `Offer` in `cooperative_group.cuh`.
const OFFER_BYTES: usize = 32;
/// An upper bound on the kernel's static shared memory.
const STATIC_SHARED_BYTES: usize = 256;

cuda_struct! {
    struct GroupShape {
        /// The memory of all groups, or null if they have shared memory.
        memory: Out<Void>,
        /// The bytes for one group. The next four fields are byte offsets into them; the offers are at 0.
        bytes: usize,
        scalars: usize,
        indices: usize,
        lengths: usize,
        spare: usize,
        /// A counter that starts at zero, if the group is the grid.
        arrivals: Out<u32>,
        size: u32,
    }

    struct PivotedArguments {
        cutoff: ScalarSlot,
        a: SubmatrixBatch,
        b: SubmatrixBatch,
        x: Out<Scalar>,
        residuals: Out<Real>,
        ranks: Out<u32>,
        bounds: Out<Real>,
        group: GroupShape,
        batch: usize,
        /// The neighbouring problems that one group takes.
        per_group: usize,
        /// The matrices before they were reduced.
        original: SubmatrixBatch,
        original_rows: usize,
        original_cols: usize,
        rows: usize,
        cols: usize,
        rhs_count: usize,
        /// Whether only the upper triangle of `a` is read.
        is_triangle: bool,
    }
}

/// Problems with the same solutions as the original ones, and no more rows than unknowns: either R with the
/// top of Qᴴ B, or the wide A with B. If the solutions have fewer rows than A has columns, it is the R of a
/// very wide matrix's adjoint, with B; see `very_wide.cu`.
#[derive(Clone, Copy)]
pub(super) struct Reduced<'a> {
    pub(super) a: Submatrix<'a>,
    pub(super) b: Submatrix<'a>,
    pub(super) rows: usize,
}

/// The kernel that seeks the rank of a wide matrix in the R of its adjoint first, if that repays a launch.
pub(super) fn very_wide_kernel(card: &Card, dtype: DType, a: Shape) -> Option<Kernel> {
    let is_very_wide = a.cols / 4 >= a.rows && a.size() >= 1 << 13;
    (is_very_wide && card.allows_own_kernels).then(|| VeryWideParameters {}.kernel(dtype))
}

impl Launcher<'_> {
    /// Writes the rank of every problem, and solves again those whose bound does not prove full rank. On
    /// entry, the residuals are the norms of the rows that the reduction dropped.
    pub(super) fn solve_unproven(
        self,
        problems: Problems<'_>,
        reduced: Reduced<'_>,
        findings: Findings<'_>,
    ) -> Result<()> {
        let (card, x, batch) = (self.card(), problems.x.shape, problems.a.shape.batch);
        // The right-hand sides of a shared matrix lie side by side.
        let (rows, cols, rhs_count) = (reduced.rows, x.rows, x.cols * (x.batch / batch));
        let original = problems.a.shape;
        let size = group_size(batch, original.cols * (rows + rhs_count));
        let is_grid = size.is_none();
        let all_threads = 2 * card.multiprocessors * THREADS;
        let size = size.unwrap_or(all_threads);
        let most_groups = all_threads / size;
        let per_group = batch.div_ceil(most_groups);
        let groups = batch.div_ceil(per_group);

        // A group of several warps has room for two offers from each. The rest is `SolverMemory` in
        // `pivoted.cuh`.
        let scalars = 2 * (size / 32) * OFFER_BYTES;
        let indices = (scalars
            + (cols * (2 * rows + rhs_count) + rows * (1 + rhs_count)) * self.dtype.size())
        .next_multiple_of(8);
        let lengths = indices + (rows + 2 * cols) * size_of::<u64>();
        let spare = (lengths + cols * self.dtype.real().size()).next_multiple_of(OFFER_BYTES);
        // For a very wide matrix, each team holds a column. It has a lane for each 16 rows, or a whole warp.
        let is_very_wide = original.cols > cols;
        let spare_len = if is_very_wide { size * rows.div_ceil(size.min(32)).max(16) } else { 0 };
        let bytes = (spare + spare_len * self.dtype.size()).next_multiple_of(OFFER_BYTES);
        // Each step waits for memory several times, so the nearest memory that holds a problem is the
        // fastest.
        let block_bytes = (THREADS / size) * bytes;
        let is_shared = !is_grid && block_bytes + STATIC_SHARED_BYTES <= card.shared_bytes;
        let elements = (groups, bytes / self.dtype.size(), 1).into();
        let memory = (!is_shared).then(|| self.intermediate(elements)).transpose()?;
        let arrivals = is_grid.then(|| self.workspace((1, 1), size_of::<u32>())).transpose()?;
        let [memory, arrivals] = [&memory, &arrivals].map(|memory| memory.as_ref().map(Workspace::matrices));
        arrivals.map_or(Ok(()), |arrivals| self.clear(arrivals))?;

        let arguments = PivotedArguments {
            cutoff: self.scalar(problems.cutoff.into()),
            a: reduced.a.into(),
            b: reduced.b.into(),
            x: problems.x.into(),
            residuals: problems.residuals.into(),
            ranks: findings.ranks.into(),
            bounds: findings.bounds.into(),
            group: GroupShape {
                memory: memory.into(),
                bytes,
                scalars,
                indices,
                lengths,
                spare,
                arrivals: arrivals.into(),
                size: size as u32,
            },
            batch,
            per_group,
            original: problems.a.submatrix(0, 0).into(),
            original_rows: original.rows,
            original_cols: original.cols,
            rows,
            cols,
            rhs_count,
            is_triangle: rows == cols,
        };
        let shape = LaunchShape::blocks((groups * size).div_ceil(THREADS), THREADS as u32)
            .cooperating(is_grid)
            .with_shared_memory(if is_shared { block_bytes as u32 } else { 0 });
        let kernel =
            if is_very_wide { VeryWideParameters {}.kernel(self.dtype) } else { FILE.kernel(self.dtype) };
        // SAFETY: the extents are those of the reduced problems and of `x`, and each group has its memory. A
        // group that is the grid has its counter, and the launch makes all of its blocks run at once.
        unsafe { self.launch(kernel, "pivoted", shape, arguments) }
    }
}

/// The threads for each of `batch` problems of this size. `None` means the whole grid.
fn group_size(batch: usize, elements: usize) -> Option<usize> {
    match elements {
        ..=2048 => Some((elements / 4).next_power_of_two().clamp(4, 32)),
        _ if elements / batch < 1 << 14 => Some(256),
        _ => None,
    }
}
