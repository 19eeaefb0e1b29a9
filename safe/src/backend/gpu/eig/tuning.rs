//! The tuning of general eigenproblems.

use crate::Shape;
use crate::backend::gpu::card::Card;
use crate::backend::gpu::card::Tunable::*;

impl Card {
    /// Whether our kernel is faster than cuSOLVER, which takes one matrix after another. Its warp takes
    /// longer for a large matrix, but hundreds of them run at once.
    pub(super) fn finds_eig_in_groups(&self, a: Shape) -> bool {
        let largest = (64.0 * (a.batch as f64).sqrt()).min(512.0) as usize;
        self.allows_own_kernels && a.rows <= self.tuned(LargestOwnEig, largest)
    }

    /// Each lane repeats the making of every reflector, so a busy card wants few.
    pub(super) fn eig_lanes(&self, a: Shape) -> usize {
        let is_busy = a.batch >= 16 * self.multiprocessors;
        let wanted = if is_busy && a.rows <= 4 {
            1
        } else if is_busy && a.rows <= 12 {
            a.rows / 2
        } else {
            a.rows
        };
        self.tuned(GroupLanes, wanted.next_power_of_two().min(32))
    }
}
