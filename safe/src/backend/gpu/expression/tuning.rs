//! The tuning of formulas: what a generated kernel may hold, and how its threads share the work.

use crate::Shape;
use crate::backend::expression::Needs;
use crate::backend::gpu::card::Card;
use crate::backend::gpu::card::Tunable::*;
use compiler::plan::LONGEST_SHORT_EXTENT;
use compiler::types::Factoring;

/// The threads of an elementwise kernel's block, as in `sliced_totals.cuh`.
pub(super) const ELEMENTWISE_THREADS: usize = 256;
/// The bytes that a thread of an elementwise expression has in flight.
const FUSED_BYTES_IN_FLIGHT: usize = 32;
/// The most loads that a fused product in a large batch makes for each element that it would move.
const MOST_FUSED_LOADS: usize = 6;

/// The instructions of one kernel, which take about a second to compile.
pub(super) const MOST_INSTRUCTIONS: usize = 12_000;
/// The same for a kernel in shared memory, whose many short loops compile more slowly.
pub(super) const MOST_INSTRUCTIONS_IN_SHARED_MEMORY: usize = 7000;
/// The instructions of all distinct kernels of one program. They compile side by side, but NVRTC keeps only a
/// few cores busy. The rest of a longer program runs one instruction at a time.
pub(super) const MOST_INSTRUCTIONS_IN_PROGRAM: usize = 28_000;
/// The time that compiling any kernel takes, as a number of instructions.
pub(super) const INSTRUCTIONS_FOR_ANY_KERNEL: usize = 600;
/// The instructions of the code for extreme matrices, which a kernel has once for each method that has such
/// code.
pub(super) const INSTRUCTIONS_FOR_EXTREMES: usize = 1500;

/// The largest matrix that a group of threads copies to shared memory.
pub(super) const LARGEST_HELD_BYTES: usize = 32 << 10;
/// The largest operand of a product in shared memory.
const LARGEST_MULTIPLIED_BYTES: usize = 16 << 10;
/// The most terms of a product in shared memory.
const MOST_TERMS_IN_SHARED_MEMORY: usize = 64;
/// The longest extent that the lanes of a warp share. A product adds no more terms than this in one run.
const LONGEST_SHARED_EXTENT: usize = 4096;

/// The running totals of reductions over the batch that a thread keeps beside its problem.
pub(super) const MOST_TOTALS_PER_LANE: usize = 16;

/// The steps that the lanes of a warp idle in all before they get new problems, from the instructions of one
/// step and of the rest of a problem. Idling then costs at most what changing problems does.
pub(super) fn patience(in_step: usize, outside: usize) -> usize {
    /// A warp waits this many instructions for its new inputs.
    const LATENCY: usize = 300;
    (32 * (outside + LATENCY) / (in_step + 10)).min(1 << 20)
}

impl Card {
    /// Whether a batch has enough problems for each group of lanes on a busy card to take several.
    pub(super) fn repays_queue(&self, batch: usize, lanes: usize) -> bool {
        batch.saturating_mul(lanes) >= self.tuned(LeastQueuedBatch, 1024 * self.multiprocessors)
    }

    /// The problems in the queue of each warp.
    pub(super) fn queue_length(&self, batch: usize, lanes: usize) -> usize {
        self.tuned(QueueLength, batch.div_ceil(16 * self.multiprocessors).clamp(64 / lanes, 256 / lanes))
    }

    /// Whether each warp of a kernel with a loop is a block of its own, so that all multiprocessors get as
    /// many.
    pub(super) fn spreads_warps(&self, warps: usize) -> bool {
        warps <= 32 * self.multiprocessors
    }

    /// The most threads in a block of a kernel that ends in reductions over the batch. One block adds up the
    /// totals of all, so a few large blocks are best, as far as their registers and shared memory allow.
    pub(super) fn reducing_block_threads(&self, warp_bytes: usize, registers: usize) -> usize {
        let most = self.tuned(ReducingBlockWarps, if registers <= 40 && warp_bytes <= 2048 { 16 } else { 8 });
        32 << (self.shared_bytes / warp_bytes).clamp(1, most).ilog2()
    }

    pub(super) fn most_reducing_blocks(&self, threads: usize, partial_bytes: usize) -> usize {
        let resident = self.tuned(ReducingThreads, if partial_bytes <= 1024 { 2048 } else { 768 });
        (self.multiprocessors * resident / threads).max(1)
    }

    /// For reductions of elementwise terms: the results that a block takes side by side, and the blocks that
    /// share the terms of those.
    pub(super) fn slicing(&self, results: usize, terms_per_result: usize) -> [usize; 2] {
        /// A thread adds at least this many terms, unless a result has fewer.
        const LEAST_TERMS: usize = 16;
        let threads = self.multiprocessors * self.tuned(ReducingThreads, 2048);
        let slices = (threads / results).min(terms_per_result / LEAST_TERMS).max(1);
        // The lanes of a warp read neighbouring terms.
        let most_in_block = ELEMENTWISE_THREADS / results.next_power_of_two().min(32);
        let in_block = slices.next_power_of_two().min(most_in_block);
        let width = ELEMENTWISE_THREADS / in_block;
        [width, if results.div_ceil(width) <= Needs::TICKETS { (slices / in_block).max(1) } else { 1 }]
    }

    /// The threads of a block, up to `most`, that spread these warps over the multiprocessors.
    pub(super) fn block_threads_for(&self, warps: usize, most: usize) -> usize {
        (32 * warps.div_ceil(self.multiprocessors).next_power_of_two()).max(128).min(most)
    }

    /// Whether a batch leaves most of the card idle, so that launches and latency take the time.
    pub(super) fn is_launch_bound(&self, batch: usize) -> bool {
        batch <= self.tuned(MostLaunchBoundBatch, 512)
    }

    /// Whether one kernel may read a matrix of this shape transposed. In a large one, that wastes most of
    /// each line.
    pub(super) fn fuses_transpose(&self, shape: Shape, element_bytes: usize) -> bool {
        shape.rows.min(shape.cols) == 1 || shape.size() * element_bytes <= 16 << 10 || shape.len() <= 1 << 18
    }

    /// Whether the threads of one problem may pass over a matrix of this shape, in a batch of this size.
    pub(super) fn suits_one_problem(&self, shape: Shape, element_bytes: usize, batch: usize) -> bool {
        shape.size() * element_bytes <= LARGEST_HELD_BYTES
            || (!self.is_launch_bound(batch) && is_narrow(shape, element_bytes))
    }

    /// `moved` is the elements of one problem that the ordinary product would read and write.
    pub(super) fn fuses_product(
        &self,
        extents: [usize; 3],
        element_bytes: usize,
        batch: usize,
        moved: usize,
    ) -> bool {
        let ([rows, cols, terms], words) = (extents, element_bytes / 4);
        let shapes = [(rows, cols), (rows, terms), (terms, cols)].map(Shape::from);
        let is_small =
            |shape: &Shape| shape.rows.max(shape.cols) <= LONGEST_SHORT_EXTENT && shape.size() * words <= 100;
        let fits_registers = shapes.iter().any(is_small)
            && shapes.iter().all(|&shape| self.suits_one_problem(shape, element_bytes, batch));
        // A large matrix times a vector has too few sums to keep a group's threads busy.
        let leaves_threads_idle = rows.min(cols) == 1 && rows * cols * terms > 1024;
        let fits_shared_memory = terms <= MOST_TERMS_IN_SHARED_MEMORY
            && (self.is_launch_bound(batch) || !leaves_threads_idle)
            && shapes.iter().all(|shape| shape.size() * element_bytes <= LARGEST_MULTIPLIED_BYTES);
        if !fits_registers && !fits_shared_memory {
            return false;
        }
        // Each thread sums a tile of up to 4×4, and the loads from shared memory take the time.
        let loads = terms * (rows * cols.div_ceil(4) + cols * rows.div_ceil(4));
        if self.is_launch_bound(batch) { loads * words <= 1 << 16 } else { loads <= MOST_FUSED_LOADS * moved }
    }

    /// Beyond these orders, the ordinary kernels gain more than a cut costs.
    pub(super) fn fuses_factoring(
        &self,
        factoring: Factoring,
        order: usize,
        result: Shape,
        element_bytes: usize,
    ) -> bool {
        let largest = match (factoring, element_bytes) {
            (Factoring::CholeskySolve | Factoring::TriangularSolve(..), _) => 16,
            // Only a thread's registers take these.
            (Factoring::Lu | Factoring::LuSolve, 16) => 5,
            (Factoring::Lu | Factoring::LuSolve, _) => 7,
            (Factoring::Cholesky, _) if self.is_launch_bound(result.batch) => 10,
            _ if self.is_launch_bound(result.batch) => 8,
            (Factoring::Cholesky, _) | (_, 4) => 8,
            (_, 8) => 7,
            _ => 5,
        };
        order <= self.tuned(LargestFusedOrder, largest) && result.size() <= 1024
    }

    /// Whether one thread's registers take the complex eigenvectors of such a matrix.
    pub(super) fn fuses_eig(&self, a: Shape, complex_bytes: usize) -> bool {
        a.size() * complex_bytes <= 288
    }

    /// Whether they take the five matrices of an exponential.
    pub(in crate::backend::gpu) fn fuses_exponential(&self, a: Shape, element_bytes: usize) -> bool {
        a.size() * element_bytes <= 144
    }

    /// Whether one thread's registers take the QR factorisation of these operands, side by side.
    pub(super) fn fuses_reflectors(
        &self,
        operands: impl Iterator<Item = Shape> + Clone,
        element_bytes: usize,
    ) -> bool {
        let is_short = |shape: Shape| shape.rows.max(shape.cols) <= LONGEST_SHORT_EXTENT;
        operands.clone().all(is_short) && operands.map(Shape::size).sum::<usize>() * element_bytes <= 400
    }

    /// Whether a long output is better computed from shared memory, where its inputs wait while the sums over
    /// them are formed. The lanes of a warp would read them again, in short pieces. `width` is the bytes of
    /// its short extent.
    pub(super) fn keeps_long_inputs(&self, length: usize, width: usize, batch: usize) -> bool {
        // In a small batch, a narrow one gets the kernel that serves every length, while one warp is enough
        // for it.
        let suits_one_warp = self.is_launch_bound(batch) && length <= 1024;
        width >= self.tuned(LeastKeptWidth, if suits_one_warp { 64 } else { 0 })
    }

    /// Whether a light output of this shape is worth a stage apart from outputs of other shapes. That stage
    /// may then be an accumulation, which saves a pass over it.
    pub(super) fn repays_own_stage(&self, output: Shape) -> bool {
        !self.is_launch_bound(output.batch) && output.size() >= 1024
    }

    /// The elements that one thread of an elementwise kernel takes, if it reads so many bytes for each.
    pub(super) fn elementwise_turns(&self, bytes_read: usize, instructions: usize) -> usize {
        // Each turn is another copy of the code, and much arithmetic hides the latency of memory by itself.
        let most = (1024 / instructions.max(1)).clamp(1, 8);
        (FUSED_BYTES_IN_FLIGHT / bytes_read.max(1)).clamp(1, most)
    }

    /// The 32-bit registers that the values of one problem may take. The compiler overlaps their lives, and a
    /// few spills cost less than shared memory does.
    pub(super) fn most_fused_registers(&self) -> usize {
        self.tuned(MostFusedRegisters, 240)
    }

    /// The lanes that share the long extents of each problem. Each of them repeats all the work on small
    /// matrices.
    pub(super) fn fused_lanes(&self, batch: usize, longest: usize, has_factoring: bool) -> usize {
        let fewest = if has_factoring { 4 } else { 8 };
        let wanted = if batch < 1 << 14 { 32 } else { (longest / 16).next_power_of_two().clamp(fewest, 32) };
        self.tuned(FusedLanes, wanted)
    }

    /// The threads of a block in which each warp needs this much shared memory.
    pub(super) fn fused_block_threads(&self, warp_bytes: usize) -> usize {
        let warps = (self.shared_bytes / 4 / warp_bytes.max(1)).clamp(1, 4);
        self.tuned(FusedBlockThreads, 32 << warps.ilog2())
    }

    /// The threads that share a problem with this many bytes in shared memory, whose largest matrix has
    /// `size` elements.
    pub(super) fn fused_group_size(&self, batch: usize, size: usize, bytes: usize) -> usize {
        // A busy card wants tiles of 4×4, but enough threads beside the problems that fit a multiprocessor.
        let wanted =
            if self.is_launch_bound(batch) { size } else { (size / 16).max(512 * bytes / self.shared_bytes) };
        wanted.next_power_of_two().clamp(8, 256)
    }
}

/// Whether a matrix has one short extent, and another that a warp can share.
fn is_narrow(shape: Shape, element_bytes: usize) -> bool {
    let longest = LONGEST_SHARED_EXTENT.min(LARGEST_HELD_BYTES / element_bytes);
    shape.rows.min(shape.cols) <= LONGEST_SHORT_EXTENT && shape.rows.max(shape.cols) <= longest
}
