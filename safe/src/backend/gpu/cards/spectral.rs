//! The tuning table for eigenvalues and singular values.

use super::Tunable::*;
use super::{Card, PORTABLE_CLUSTER, words};
use crate::Shape;
use crate::backend::Spectral;
use crate::backend::gpu::spectral::Problem;
use crate::types::element::Kind;

/// The most threads of a block, which leaves each all the registers that it can have.
const MOST_THREADS: usize = 256;
/// The sweeps of each of the two attempts of Jacobi's method. A random matrix takes about 10, and a large, ill-conditioned one up to 50.
pub(crate) const MOST_SWEEPS: usize = 60;

/// How threads share a matrix; see `jacobi.cu`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct JacobiShape {
    pub(crate) members: usize,
    pub(crate) blocks: usize,
    pub(crate) lanes: usize,
    pub(crate) rows: usize,
    pub(crate) chunk: usize,
    pub(crate) width: usize,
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
    pub(crate) fn most_sweeps(&self) -> usize {
        self.tuned(MostSweeps, MOST_SWEEPS)
    }

    /// Whether one thread's registers hold such a matrix and its vectors. Of a Hermitian one, they hold only a triangle.
    pub(crate) fn decomposes_in_threads(&self, spectral: Spectral, a: Shape, element_bytes: usize) -> bool {
        let (height, order) = (a.rows.max(a.cols), a.rows.min(a.cols));
        let bytes = height.saturating_add(order).saturating_mul(order).saturating_mul(element_bytes);
        // The code of a sweep grows with the cube of the order, and stalls once it is beyond the instruction cache.
        let most_bytes = if spectral == Spectral::Eigen || order <= 4 { 1024 } else { 800 };
        height <= 64 && bytes <= self.tuned(MostSpectralBytes, most_bytes)
    }

    /// Whether a tile is faster than cuSOLVER, than Gram matrices, and than QR first.
    pub(crate) fn decomposes_in_tiles(&self, problem: Problem) -> bool {
        let [height, order] = problem.extents();
        let is_small_work = height <= 128 && problem.a.len() <= 1 << 16;
        let is_compact = height <= 16.max(2 * order) || is_small_work;
        let largest = match problem.spectral {
            Spectral::Eigen => self.largest_eigh_in_tiles(problem),
            Spectral::Singular => self.tuned(LargestJacobiSvd, self.largest_jacobi_svd(problem)),
        };
        is_compact && height <= self.tuned(LargestOwnSpectral, largest)
    }

    fn largest_eigh_in_tiles(&self, problem: Problem) -> usize {
        // Where a card has no room to make them real, cuSOLVER is the faster on a batch of these sooner.
        if problem.kind == Kind::C64 && problem.a.batch > self.multiprocessors { 84 } else { 128 }
    }

    fn largest_jacobi_svd(&self, problem: Problem) -> usize {
        let ([height, order], batch) = (problem.extents(), problem.a.batch);
        if height <= 128 {
            // Complex Gram matrices are reduced to real ones, which repays the other steps in a large batch.
            let is_much_work = problem.a.len().saturating_mul(order) >= 100_000_000;
            return match problem.kind {
                Kind::C32 if is_much_work => 64,
                Kind::C64 if is_much_work => 48,
                _ => 128,
            };
        }
        // cuSOLVER takes about as long for a few of these Gram matrices as for dozens. Clusters are faster on the few,
        // unless there are so few that it takes them one by one.
        let at_once = self.multiprocessors / PORTABLE_CLUSTER;
        let batches = match problem.kind {
            Kind::F32 => 1..=at_once,
            Kind::F64 | Kind::C32 => 2..=3 * at_once,
            Kind::C64 => 4..=at_once,
        };
        if self.largest_cluster >= PORTABLE_CLUSTER && batches.contains(&batch) { 256 } else { 128 }
    }

    /// The side of a square and the squares along a side in `tridiagonal.cu`, if the problem is faster as a real one.
    pub(crate) fn tridiagonal_shape(&self, problem: Problem) -> Option<[usize; 2]> {
        let [order, _] = self.served_extents(problem);
        let Problem { kind, spectral, a, has_vectors } = problem;
        // On an idle card, the further launches take the time that the arithmetic saves.
        let (least_order, least_work) = match (kind, has_vectors) {
            (Kind::F32 | Kind::F64, _) => return None,
            (Kind::C32, true) => (17, 35_000_000),
            (Kind::C64, true) => (17, if a.rows > 48 { 0 } else { 8_000_000 }),
            (Kind::C32, false) => (48, 35_000_000),
            (Kind::C64, false) => (30, 8_000_000),
        };
        let orders = self.tuned(LeastRealOrder, least_order)..=self.tuned(LargestOwnSpectral, 128).min(128);
        let is_faster = orders.contains(&a.rows)
            && a.len().saturating_mul(a.rows) >= self.tuned(LeastRealWork, least_work);
        let side = if order <= 64 { 8 } else { 16 };
        (self.allows_own_kernels && spectral == Spectral::Eigen && is_faster)
            .then(|| [side, order.div_ceil(side)])
    }

    /// Whether cuSOLVER's batched routine for eigenvalues is tried for so many matrices.
    pub(crate) fn batches_vendor_eigh(&self, batch: usize) -> bool {
        batch >= self.tuned(LeastEighBatch, 1)
    }

    /// Whether a few matrices are faster one by one there. Beyond its small orders, any batch takes as long as about eight
    /// single matrices.
    pub(crate) fn splits_vendor_eigh(&self, kind: Kind, a: Shape) -> bool {
        a.batch < 8 && a.rows > if kind == Kind::F32 { 256 } else { 128 }
    }

    /// Whether the routine that takes cuSOLVER's failures is the first too. It is the slower one on every card.
    pub(crate) fn starts_with_second_routine(&self) -> bool {
        self.tuned(StartsWithSecondRoutine, 0) == 1
    }

    /// Whether the matrices for cuSOLVER are kept from underflowing. Only a test of what follows a wrong result goes without.
    pub(crate) fn guards_vendor_eigh(&self) -> bool {
        self.tuned(GuardsVendorEigh, 1) == 1
    }

    /// Whether a kernel for tiles is made for the problem's own extents.
    pub(crate) fn has_exact_tiles(&self, problem: Problem) -> bool {
        self.repays_exact_kernel(problem.a.len())
    }

    /// Carrying the columns' squares on shortens the wait for one matrix. A busy card hides that wait, and loses by the longer code.
    pub(crate) fn rough_sweeps(&self, problem: Problem) -> usize {
        match problem.kind.real() {
            _ if self.has_exact_tiles(problem) => 0,
            Kind::F32 => 5,
            _ => 8,
        }
    }

    /// Whether the problem has a size class to itself, whose kernel is faster for its constant extents.
    pub(crate) fn is_spectral_class(&self, problem: Problem) -> bool {
        problem.spectral == Spectral::Eigen && problem.a.rows == 32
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
        let lanes = match (is_busy, height) {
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
            let chunk = 1 << (rows | (4 / words(problem.kind))).trailing_zeros();
            let in_block = (order.div_ceil(2 * width) * lanes).div_ceil(blocks);
            let threads = rounded_members(in_block.max(if blocks > 1 { 32 } else { 1 }));
            JacobiShape { members: blocks * threads, blocks, lanes, rows, chunk, width }
        };
        let fits =
            |shape: &JacobiShape| shape.held_registers(problem.kind) <= self.tuned(JacobiRegisters, 136);
        if !self.has_exact_tiles(problem) {
            // With few rows in a lane, one matrix ends sooner on an idle card.
            let (lanes, widest) = if height <= 32 { (height / 2, 2) } else { ((height / 4).min(32), 4) };
            let (lanes, widest) = (self.tuned(JacobiLanes, lanes), self.tuned(JacobiWidth, widest));
            return [4, 2, 1]
                .into_iter()
                .filter(|&width| width <= widest)
                .map(|width| shape(lanes, width))
                .find(fits);
        }
        let lanes = (0..6).map(|power| 1 << power).filter(|&lanes| self.tuned(JacobiLanes, lanes) == lanes);
        let widths = (1..=8).filter(|&width| self.tuned(JacobiWidth, width) == width);
        let shapes = lanes.flat_map(|lanes| widths.clone().map(move |width| shape(lanes, width)));
        let cost = |shape: &JacobiShape| shape.sweep_cost(problem);
        shapes.filter(fits).min_by(|one, other| cost(one).total_cmp(&cost(other)))
    }
}

impl JacobiShape {
    fn held_registers(self, kind: Kind) -> usize {
        2 * self.width * self.rows * words(kind)
    }

    /// About the time of a sweep over all of a matrix's threads, in multiply-adds of single precision. The weights are fitted
    /// to measured times, among which this chooses within a few per cent of the best on average.
    fn sweep_cost(self, problem: Problem) -> f64 {
        let (kind, [_, order]) = (problem.kind, problem.extents());
        let Self { members, lanes, rows, width, .. } = self;
        let (words, real_words) = (words(kind), words(kind.real()));
        let visits = order.div_ceil(2 * width);
        let rounds = 2 * visits - 1;
        let makers = lanes.min(1 << width.min(4).ilog2());

        let multiply_adds = 4 * rows * real_words * if kind.is_complex() { 4 } else { 1 };
        let broadcasts = if makers > 1 { real_words + 2 * words } else { 0 };
        let summing = words * (makers - 1 + (lanes / makers).ilog2() as usize);
        let making = (12.0 * real_words as f64 + 5.5 * summing as f64) / makers as f64;
        let rotation = multiply_adds as f64 + 5.5 * broadcasts as f64 + making;
        let rotations = rounds * width * width + width * (width - 1);
        // So large a block has its multiprocessor to itself, and nothing fills its wait at the end of a round.
        let waiting = if members > 128 && problem.spectral == Spectral::Eigen { 200.0 } else { 0.0 };
        let for_each_round = 4.2 * self.held_registers(kind) as f64 + waiting;
        let for_each_visit = rotations as f64 * rotation + rounds as f64 * for_each_round;

        // Longer code misses the instruction cache. Finding V takes a second copy of it.
        let copies = if problem.spectral == Spectral::Singular && problem.has_vectors { 2 } else { 1 };
        let instructions = width * (2 * width - 1) * (multiply_adds / real_words + 50 * real_words / makers);
        let slowdown = 1.0 + (copies * instructions).saturating_sub(1100) as f64 / 11_000.0;
        for_each_visit * slowdown * (members * visits.div_ceil(members / lanes)) as f64
    }
}
