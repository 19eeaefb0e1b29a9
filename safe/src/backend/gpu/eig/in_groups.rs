//! Gives each general matrix a few lanes.

use super::task::Task;
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{
    In, Kernel, Launcher, Out, Outcomes, Scalar, Void, cuda_struct, kernel_file,
};
use crate::cuda::LaunchShape;
use crate::types::DType;
use crate::{Result, Shape};

kernel_file! {
    struct Parameters for "eig_in_groups.cu" declares [EigArguments] {
        is_shared: bool,
        is_whole_warp: bool,
    }
}

cuda_struct! {
    struct EigArguments {
        a: In<Scalar>,
        /// These two are complex. The second is null if it is not wanted.
        values: Out<Void>,
        vectors: Out<Void>,
        /// The tiles of all groups, unless they are in shared memory.
        memory: Out<Void>,
        outcomes: Outcomes,
        batch: usize,
        n: i32,
        lanes: i32,
        /// The complex numbers from one tile to the next.
        stride: i32,
    }
}

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) kernel: Kernel,
    lanes: usize,
    stride: usize,
    is_shared: bool,
}

impl Plan {
    pub(super) fn new(card: &Card, dtype: DType, a @ Shape { rows: n, .. }: Shape) -> Option<Self> {
        if !card.finds_eig_in_groups(a) {
            return None;
        }
        // A tile has three complex columns, T and Z. An odd stride puts neighbouring tiles on different
        // banks.
        let stride = (3 * n + (2 * n * (n | 1) * dtype.size()).div_ceil(dtype.as_complex().size())) | 1;
        let lanes = card.eig_lanes(a);
        let is_shared = card.can_run(32 / lanes * stride * dtype.as_complex().size());
        let kernel = Parameters { is_shared, is_whole_warp: lanes == 32 }.kernel(dtype);
        Some(Self { kernel, lanes, stride, is_shared })
    }

    /// # Safety
    /// The plan is for this task.
    pub(super) unsafe fn solve(self, launcher: Launcher<'_>, task: Task<'_>) -> Result<()> {
        let (Shape { batch, rows: n, .. }, in_block) = (task.a.shape, 32 / self.lanes);
        let block_bytes = in_block * self.stride * launcher.dtype.as_complex().size();
        // A tile in global memory serves one matrix after another.
        let most_blocks = if self.is_shared { i32::MAX as usize } else { 4 * launcher.multiprocessors() };
        let blocks = batch.div_ceil(in_block).min(most_blocks);
        let global_elements = if self.is_shared { 0 } else { block_bytes / launcher.dtype.size() };
        let memory = launcher.intermediate((blocks, global_elements, 1).into())?;
        let arguments = EigArguments {
            a: task.a.into(),
            values: task.values.into(),
            vectors: task.vectors.into(),
            memory: memory.matrices().into(),
            outcomes: task.statuses.into(),
            batch,
            n: n as i32,
            lanes: self.lanes as i32,
            stride: self.stride as i32,
        };
        let shape = LaunchShape::blocks(blocks, 32).with_shared_memory(if self.is_shared {
            block_bytes as u32
        } else {
            0
        });
        // SAFETY: as the caller promises, and each group has its tile.
        unsafe { launcher.launch(self.kernel, "eig", shape, arguments) }
    }
}
