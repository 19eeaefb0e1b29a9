//! The tuning table for eigenvalues and singular values.

use super::Tunable::*;
use super::{Card, PORTABLE_CLUSTER, words};
use crate::Shape;
use crate::backend::Spectral;
use crate::backend::gpu::spectral::Problem;
use crate::types::element::Kind;

/// The most threads of a block, which leaves each all the registers that it can have.
const MOST_THREADS: usize = 256;
/// The registers of a multiprocessor.
const REGISTERS: usize = 1 << 16;

/// How threads share a matrix; see `jacobi.cu`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct JacobiShape {
    pub(crate) members: usize,
    pub(crate) blocks: usize,
    pub(crate) lanes: usize,
    pub(crate) rows: usize,
    pub(crate) square_rows: usize,
    pub(crate) chunk: usize,
    pub(crate) width: usize,
    pub(crate) resident: usize,
}

/// The same for `bisection.cu`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BisectionShape {
    pub(crate) members: usize,
    pub(crate) lanes: usize,
    pub(crate) at_once: usize,
    /// The most rows.
    pub(crate) height: usize,
}

/// A power of two within a warp, or whole warps.
fn rounded_members(wanted: usize) -> usize {
    if wanted <= 32 { wanted.next_power_of_two() } else { wanted.next_multiple_of(32).min(MOST_THREADS) }
}

impl Card {
    /// It is `MOST_SWEEPS` in `rotation.cuh`.
    pub(crate) fn most_sweeps(&self) -> usize {
        self.tuned(MostSweeps, 40)
    }

    /// Whether one thread's registers hold such a matrix and its vectors. Of a Hermitian one, they hold only a triangle.
    pub(crate) fn decomposes_in_threads(&self, spectral: Spectral, a: Shape, element_bytes: usize) -> bool {
        let (height, order) = (a.rows.max(a.cols), a.rows.min(a.cols));
        let bytes = height.saturating_add(order).saturating_mul(order).saturating_mul(element_bytes);
        // The code of a sweep grows with the cube of the order, and stalls once it is beyond the instruction cache.
        let most_bytes = if spectral == Spectral::Eigen || order <= 4 { 1024 } else { 800 };
        height <= 64 && bytes <= self.tuned(MostSpectralBytes, most_bytes)
    }

    /// Whether a tile is faster than cuSOLVER, and than QR first.
    pub(crate) fn decomposes_in_tiles(&self, problem: Problem) -> bool {
        let [height, order] = problem.extents();
        let is_small_work = height <= 128 && problem.a.len() <= 1 << 16;
        let is_compact = height <= 16.max(2 * order) || is_small_work;
        is_compact && height <= self.tuned(LargestOwnSpectral, self.largest_own_spectral(problem))
    }

    fn largest_own_spectral(&self, problem: Problem) -> usize {
        if problem.spectral == Spectral::Eigen {
            // In a batch, cuSOLVER is the faster on complex matrices sooner.
            return match problem.kind {
                Kind::C32 if problem.a.batch > self.multiprocessors => 120,
                Kind::C64 if problem.a.batch > self.multiprocessors => 84,
                _ => 128,
            };
        }
        // cuSOLVER takes one SVD after another. Our time over its time is about the square of a lane's share of a column.
        let repays = |height: &usize| {
            let registers = height / 32 * words(problem.kind) * if problem.has_vectors { 2 } else { 1 };
            let slowdown = if self.largest_cluster >= PORTABLE_CLUSTER { 1 } else { 4 };
            problem.a.batch.saturating_mul(24 * 24) >= slowdown * registers * registers
        };
        [512, 256].into_iter().find(repays).unwrap_or(128)
    }

    /// Whether a kernel for tiles is made for the problem's own extents.
    pub(crate) fn has_exact_tiles(&self, problem: Problem) -> bool {
        self.repays_exact_kernel(problem.a.len())
    }

    /// The longer and the shorter extent that a kernel is made for: the problem's own, or those of its size class.
    fn served_extents(&self, problem: Problem) -> [usize; 2] {
        let extents @ [height, _] = problem.extents();
        if self.has_exact_tiles(problem) { extents } else { [height.next_power_of_two().max(8); 2] }
    }

    /// If bisection is the faster method for this problem.
    pub(crate) fn bisection_shape(&self, problem: Problem) -> Option<BisectionShape> {
        let [height, _] = self.served_extents(problem);
        if problem.spectral != Spectral::Eigen || problem.has_vectors || height < self.tuned(LeastBisected, 9)
        {
            return None;
        }
        let is_busy = self.has_exact_tiles(problem);
        let lanes = match (self.has_exact_tiles(problem), height) {
            (true, ..=64) => 1,
            (true, _) => 2,
            (false, _) => 4,
        };
        let lanes = self.tuned(BisectionLanes, lanes);
        let at_once = self.tuned(BisectedAtOnce, if is_busy && height <= 32 { 2 } else { 1 });
        Some(BisectionShape {
            members: rounded_members((height * lanes).div_ceil(at_once)),
            lanes,
            at_once,
            height,
        })
    }

    pub(crate) fn jacobi_shape(&self, problem: Problem) -> Option<JacobiShape> {
        let [height, order] = self.served_extents(problem);
        // A cluster ends one matrix sooner than a block does, and leaves the cache fewer large tiles to hold.
        let is_few = problem.a.batch * PORTABLE_CLUSTER <= self.multiprocessors;
        let is_spread = height > 128 || (problem.extents()[1] > 64 && is_few);
        let cluster =
            if is_spread && self.largest_cluster >= PORTABLE_CLUSTER { PORTABLE_CLUSTER } else { 1 };
        let blocks = self.tuned(SpectralCluster, cluster).min(self.largest_cluster);

        let shape = |lanes: usize, width: usize| {
            let rows = height.div_ceil(lanes);
            let square_rows = if problem.has_two_factors() { order.div_ceil(lanes) } else { 0 };
            let chunk = 1 << (rows | square_rows | (4 / words(problem.kind))).trailing_zeros();
            let in_block = (order.div_ceil(2 * width) * lanes).div_ceil(blocks);
            let threads = rounded_members(in_block.max(if blocks > 1 { 32 } else { 1 }));
            let shape = JacobiShape {
                members: blocks * threads,
                blocks,
                lanes,
                rows,
                square_rows,
                chunk,
                width,
                resident: 1,
            };
            let registers = shape.held_registers(problem.kind) + self.tuned(JacobiSpareRegisters, 255);
            JacobiShape {
                resident: (REGISTERS / (threads.max(32) * registers.min(256))).clamp(1, 16),
                ..shape
            }
        };
        let fits =
            |shape: &JacobiShape| shape.held_registers(problem.kind) <= self.tuned(JacobiRegisters, 128);
        if !self.has_exact_tiles(problem) {
            // With few rows in a lane, one matrix ends sooner on an idle card.
            let (lanes, widest) = if height <= 32 { (height / 2, 2) } else { ((height / 4).min(32), 4) };
            return [4, 2, 1]
                .into_iter()
                .filter(|&width| width <= widest)
                .map(|width| shape(lanes, width))
                .find(fits);
        }
        let lanes = (0..6).map(|power| 1 << power).filter(|&lanes| self.tuned(JacobiLanes, lanes) == lanes);
        let widths = (1..=8).filter(|&width| self.tuned(JacobiWidth, width) == width);
        let shapes = lanes.flat_map(|lanes| widths.clone().map(move |width| shape(lanes, width)));
        shapes.filter(fits).min_by_key(|shape| shape.sweep_cost(problem.kind, order))
    }
}

impl JacobiShape {
    fn held_registers(self, kind: Kind) -> usize {
        2 * self.width * (self.rows + self.square_rows) * words(kind)
    }

    fn sweep_cost(self, kind: Kind, order: usize) -> usize {
        let visits = order.div_ceil(2 * self.width);
        let rotation = (self.rows + 3 * (self.rows + self.square_rows)) * words(kind) + 30;
        let visit = self.width * self.width * rotation + 3 * self.held_registers(kind);
        2 * visits * visit * self.members * visits.div_ceil(self.members / self.lanes)
    }
}
