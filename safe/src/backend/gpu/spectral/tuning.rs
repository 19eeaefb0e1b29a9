//! The tuning of eigenvalues and singular values.

use super::problem::Problem;
use crate::Shape;
use crate::backend::Spectral;
use crate::backend::gpu::card::Tunable::*;
use crate::backend::gpu::card::{Card, even_part, words};
use crate::types::DType;

/// The most registers that a lane's share of two blocks of columns may take.
const JACOBI_REGISTERS: usize = 136;
/// The largest order for Jacobi's method.
const LARGEST_JACOBI: usize = 64;
/// The largest matrix for our reduction to tridiagonal form.
const MOST_REDUCED_BYTES: usize = 320 << 20;

/// The most threads of a block, which leaves each all the registers that it can have.
const MOST_THREADS: usize = 256;
/// How threads share a matrix; see `jacobi.cu`.
#[derive(Clone, Copy, Debug)]
pub(super) struct JacobiShape {
    pub(super) group_size: usize,
    pub(super) lanes: usize,
    pub(super) rows: usize,
    pub(super) chunk: usize,
    pub(super) width: usize,
}

/// A power of two within a warp, or whole warps.
fn rounded_group_size(wanted: usize) -> usize {
    if wanted <= 32 { wanted.next_power_of_two() } else { wanted.next_multiple_of(32).min(MOST_THREADS) }
}

impl Card {
    pub(super) fn most_sweeps(&self) -> usize {
        self.tuned(MostSweeps, Spectral::MOST_SWEEPS)
    }

    /// Whether one thread's registers hold such a matrix and its vectors. Only one triangle of a Hermitian
    /// matrix is held.
    pub(in crate::backend::gpu) fn decomposes_in_threads(
        &self,
        spectral: Spectral,
        a: Shape,
        element_bytes: usize,
    ) -> bool {
        let (height, order) = (a.rows.max(a.cols), a.rows.min(a.cols));
        let bytes = height.saturating_add(order).saturating_mul(order).saturating_mul(element_bytes);
        // The code of a sweep grows with the cube of the order, and stalls once it is beyond the instruction
        // cache. For `f64` eigenvectors on an H100, threads beat tiles 1.33 times at order 6, and 1.19 times
        // at 8.
        let most_bytes = if spectral == Spectral::Eigen || order <= 4 { 1024 } else { 800 };
        height <= 64 && bytes <= self.tuned(MostSpectralBytes, most_bytes)
    }

    /// Whether the tile kernel is faster than cuSOLVER, the SVD from Gram matrices, and a reduction by QR.
    pub(super) fn decomposes_in_tiles(&self, problem: Problem) -> bool {
        let [height, order] = problem.extents();
        let is_compact = height <= 16.max(2 * order) || problem.a.len() <= 1 << 16;
        let largest = match problem.spectral {
            Spectral::Eigen => self.tuned(LargestOwnSpectral, LARGEST_JACOBI),
            Spectral::Singular => self.tuned(LargestJacobiSvd, self.largest_jacobi_svd(problem)),
        };
        is_compact && height <= 2 * LARGEST_JACOBI && order <= largest.min(LARGEST_JACOBI)
    }

    fn largest_jacobi_svd(&self, problem: Problem) -> usize {
        // Complex Gram matrices are reduced to real ones, which repays the other steps in a large batch.
        let is_much_work = problem.a.len().saturating_mul(problem.extents()[1]) >= 100_000_000;
        if problem.dtype == DType::C64 && is_much_work { 48 } else { LARGEST_JACOBI }
    }

    /// Whether a reduction to tridiagonal form is the fastest way.
    pub(super) fn reduces_to_tridiagonal(
        &self,
        Problem { dtype, spectral, a, has_vectors }: Problem,
    ) -> bool {
        let is_busy = self.is_busy_with(a.batch);
        let least = match dtype {
            _ if !has_vectors => 9,
            DType::C64 if is_busy => 13,
            DType::C32 if is_busy => 17,
            DType::C32 | DType::C64 => 33,
            DType::F64 => 41,
            _ => LARGEST_JACOBI + 1,
        };
        // Each step reads both triangles, where cuSOLVER reads one. That tells once little of them is in the
        // cache.
        let largest = (MOST_REDUCED_BYTES / dtype.size()).isqrt();
        let orders = self.tuned(LeastReducedOrder, least)..=self.tuned(LargestOwnSpectral, largest);
        self.allows_own_kernels && spectral == Spectral::Eigen && orders.contains(&a.rows)
    }

    /// The largest order of a leaf of divide and conquer.
    pub(super) fn largest_leaf(&self, dtype: DType, a: Shape) -> usize {
        // The QL method is serial, so a large leaf needs a busy card, and room for many of them in shared
        // memory.
        let is_busy = a.batch * a.rows >= 512 * self.multiprocessors;
        let largest = if dtype.real() == DType::F32 { 32 } else { 24 };
        self.tuned(LargestLeaf, if is_busy { largest } else { 16 })
    }

    /// The QL method does a tenth of the work of bisection, but one thread does all of it for a matrix.
    pub(super) fn prefers_bisection(&self, a: Shape) -> bool {
        a.rows > 32 || !self.is_busy_with(a.batch)
    }

    /// The lanes that seek each of so many eigenvalues.
    pub(super) fn lanes_for_bisection(&self, values: usize) -> usize {
        1 << (512 * self.multiprocessors / values).clamp(1, 32).ilog2()
    }

    /// The lanes that share a root of merges of this order, which have so many `rows` in all.
    pub(super) fn lanes_for_root(&self, rows: usize, order: usize) -> usize {
        let filling = 1024 * self.multiprocessors / rows;
        filling.max(order / 16).next_power_of_two().min(32)
    }

    /// The reflectors of a reduction that products apply together, unless the kernels of QR are faster.
    pub(super) fn reflectors_at_once(&self, dtype: DType, a: Shape) -> Option<usize> {
        let width = match a.batch {
            _ if a.rows <= 128 => 0,
            ..=16 => 256,
            _ => 128,
        };
        match self.tuned(ReflectorsAtOnce, width) {
            0 if a.rows <= self.tile_height(dtype) => None,
            0 => Some(128),
            width => Some(width.min(a.rows)),
        }
    }

    /// The matrices that a later round of the Gram method takes together. That does not depend on how many
    /// need the round, so neither do their roundings.
    pub(super) fn round_batch(&self, a: Shape) -> usize {
        even_part(a.batch, self.tuned(LeastRoundElements, 1 << 22).div_ceil(a.size()).max(a.batch / 8).max(1))
    }

    /// Whether syevj, normally the fallback, is forced for the first attempt. It is the slower routine on
    /// every card.
    pub(super) fn starts_with_second_routine(&self) -> bool {
        self.tuned(ForcesSyevj, 0) == 1
    }

    /// Whether the matrices for cuSOLVER are kept from underflowing. The guard is off only in a test of the
    /// recovery from a wrong result.
    pub(super) fn guards_vendor_eigh(&self) -> bool {
        self.tuned(GuardsVendorEigh, 1) == 1
    }

    /// Whether a kernel for tiles is made for the problem's own extents.
    pub(super) fn has_exact_tiles(&self, problem: Problem) -> bool {
        self.repays_exact_kernel(problem.a.len())
    }

    /// The sweeps that update the squared column norms instead of recomputing them. That lowers the latency
    /// of one matrix. A busy card hides the latency anyway, and is slowed by the longer code.
    pub(super) fn rough_sweeps(&self, problem: Problem) -> usize {
        match problem.dtype.real() {
            _ if self.has_exact_tiles(problem) => 0,
            DType::F32 => 5,
            _ => 8,
        }
    }

    /// Whether the problem has a size class to itself, whose kernel is faster for its constant extents.
    pub(super) fn is_spectral_class(&self, problem: Problem) -> bool {
        problem.spectral == Spectral::Eigen && problem.a.rows == 32
    }

    /// The longer and the shorter extent that a kernel is made for: the problem's own, or those of its size
    /// class.
    fn served_extents(&self, problem: Problem) -> [usize; 2] {
        let extents @ [height, _] = problem.extents();
        let class = height.next_power_of_two().max(8);
        if self.has_exact_tiles(problem) { extents } else { [class, class.min(LARGEST_JACOBI)] }
    }

    pub(super) fn jacobi_shape(&self, problem: Problem) -> Option<JacobiShape> {
        let [height, order] = self.served_extents(problem);
        let shape = |lanes: usize, width: usize| {
            let rows = height.div_ceil(lanes);
            let chunk = 1 << (rows | (4 / words(problem.dtype))).trailing_zeros();
            let group_size = rounded_group_size(order.div_ceil(2 * width) * lanes);
            JacobiShape { group_size, lanes, rows, chunk, width }
        };
        let fits = |shape: &JacobiShape| shape.held_registers(problem.dtype) <= JACOBI_REGISTERS;
        if !self.has_exact_tiles(problem) {
            // With few rows in a lane, one matrix finishes sooner on an idle card.
            let lanes = if height <= 32 { height / 2 } else { height / 4 };
            // Wide complex blocks take seconds to compile.
            let widest = if height <= 32 || problem.dtype.is_complex() { 2 } else { 4 };
            return [4, 2, 1]
                .into_iter()
                .filter(|&width| width <= widest)
                .map(|width| shape(lanes, width))
                .find(fits);
        }
        let lanes = (0..6).map(|power| 1 << power);
        // The time of compiling grows with the square of the width.
        let widest = match (problem.spectral, problem.dtype) {
            (Spectral::Eigen, DType::F32 | DType::F64) => 5,
            (Spectral::Singular, DType::F32 | DType::F64) => 4,
            (Spectral::Singular, DType::C64) => 2,
            _ => 3,
        };
        let widest = self.tuned(WidestJacobiBlock, widest);
        let shapes = lanes.flat_map(|lanes| (1..=widest).map(move |width| shape(lanes, width)));
        let cost = |shape: &JacobiShape| shape.sweep_cost(problem);
        shapes.filter(fits).min_by(|one, other| cost(one).total_cmp(&cost(other)))
    }
}

impl JacobiShape {
    fn held_registers(self, dtype: DType) -> usize {
        2 * self.width * self.rows * words(dtype)
    }

    /// About the time of a sweep over all of a matrix's threads, in multiply-adds of single precision. The
    /// weights are fitted to measured times. On average, the shape with the least cost is within a few per
    /// cent of the fastest.
    fn sweep_cost(self, problem: Problem) -> f64 {
        let (dtype, [_, order]) = (problem.dtype, problem.extents());
        let Self { group_size, lanes, rows, width, .. } = self;
        let (words, real_words) = (words(dtype), words(dtype.real()));
        let visits = order.div_ceil(2 * width);
        let rounds = 2 * visits - 1;
        let makers = lanes.min(1 << width.min(4).ilog2());

        let multiply_adds = 4 * rows * real_words * if dtype.is_complex() { 4 } else { 1 };
        let broadcasts = if makers > 1 { real_words + 2 * words } else { 0 };
        let summing = words * (makers - 1 + (lanes / makers).ilog2() as usize);
        let making = (12.0 * real_words as f64 + 5.5 * summing as f64) / makers as f64;
        let rotation = multiply_adds as f64 + 5.5 * broadcasts as f64 + making;
        let rotations = rounds * width * width + width * (width - 1);
        // So large a block has its multiprocessor to itself, and nothing fills its wait at the end of a
        // round.
        let waiting = if group_size > 128 && problem.spectral == Spectral::Eigen { 200.0 } else { 0.0 };
        let for_each_round = 4.2 * self.held_registers(dtype) as f64 + waiting;
        let for_each_visit = rotations as f64 * rotation + rounds as f64 * for_each_round;

        // Longer code misses the instruction cache. Finding V takes a second copy of it.
        let copies = if problem.spectral == Spectral::Singular && problem.has_vectors { 2 } else { 1 };
        let instructions = width * (2 * width - 1) * (multiply_adds / real_words + 50 * real_words / makers);
        let slowdown = 1.0 + (copies * instructions).saturating_sub(1100) as f64 / 11_000.0;
        for_each_visit * slowdown * (group_size * visits.div_ceil(group_size / lanes)) as f64
    }
}
