//! The tuning table for factorisations that take one launch, and for substitution.

use super::Tunable::*;
use super::{Card, words};
use crate::Shape;
use crate::backend::gpu::launch::{Form, ThreadGroup, TileOrder};
use crate::types::element::Kind;

/// The largest order of each size class.
const SIZE_CLASSES: [usize; 4] = [8, 32, 64, 128];

impl Card {
    fn group(&self, lanes: usize, warps: usize) -> ThreadGroup {
        match self.tuned(GroupWarps, warps) {
            1 => {
                let (lanes, threads) = (self.tuned(GroupLanes, lanes), self.tuned(GroupBlockThreads, 64));
                ThreadGroup { lanes, warps: 1, threads }
            }
            warps => ThreadGroup { lanes: 32, warps, threads: 32 * warps },
        }
    }

    /// The fewest lanes that hold a matrix of order `n` in at most `registers` each.
    fn group_within_warp(&self, kind: Kind, n: usize, registers: usize) -> ThreadGroup {
        let fits = |&lanes: &usize| n.div_ceil(lanes) * n * words(kind) <= registers;
        self.group([1, 2, 4, 8, 16].into_iter().find(fits).unwrap_or(32), 1)
    }

    /// The order of the kernel for `batch` matrices of order `n`, if they fit a tile.
    pub(crate) fn tile_order(&self, n: usize, batch: usize) -> Option<TileOrder> {
        let class = SIZE_CLASSES.into_iter().find(|&class| n <= class)?;
        // A class's kernel does the work of its largest order, so that is what an exact one saves on.
        let is_exact = self.repays_exact_kernel(batch * class * class);
        Some(TileOrder { n: if is_exact { n } else { class }, is_exact })
    }

    /// Whether an elimination of this order is common enough, and gains enough, to have a class to itself.
    pub(crate) fn has_own_class(&self, n: usize) -> bool {
        SIZE_CLASSES[1..].contains(&n)
    }

    /// For an inverse, an LU factorisation or a solve in one launch.
    pub(crate) fn elimination_group(&self, kind: Kind, order: TileOrder) -> Option<ThreadGroup> {
        let TileOrder { n, is_exact } = order;
        let registers = |warps: usize| n.div_ceil(32) * n.div_ceil(warps) * words(kind);
        // Small work leaves the card idle, so each matrix is spread over more threads.
        let most_registers = if is_exact { 136 } else { 16 };
        match n {
            _ if n > self.tuned(LargestInRegisters, 128) => None,
            ..=16 if is_exact => {
                Some(self.group_within_warp(kind, n, if words(kind) == 1 { 64 } else { 72 }))
            }
            ..=16 => Some(self.group(n, 1)),
            17..=32 if is_exact => Some(self.group_within_warp(kind, n, 72 * words(kind).min(2))),
            65.. if !is_exact && words(kind) == 2 => Some(self.group(32, 8)),
            _ => [1, 2, 4, 8]
                .into_iter()
                .find(|&warps| registers(warps) <= most_registers)
                .or((registers(16) <= 64).then_some(16))
                .map(|warps| self.group(32, warps)),
        }
    }

    /// Whether an elimination passes the pivot row through shared memory; see `eliminate.cu`.
    pub(crate) fn shares_pivot_row(&self, kind: Kind, order: TileOrder, group: ThreadGroup) -> bool {
        // That takes fewer instructions than selects and shuffles, but longer, which small work cannot hide.
        let is_faster = order.is_exact || (order.n > 64 && !kind.is_complex());
        group.warps > 1 && self.tuned(SharesPivotRow, usize::from(is_faster)) > 0
    }

    /// A block's threads, and the matrices that each one inverts; see `invert_2x2.cu`.
    pub(crate) fn inverse_2x2_shape(&self, kind: Kind, batch: usize) -> Option<[usize; 2]> {
        let is_exact = self.tile_order(2, batch)?.is_exact;
        (is_exact && words(kind) == 1)
            .then(|| [self.tuned(Inverse2x2Threads, 256), self.tuned(Inverse2x2PerThread, 2)])
    }

    /// Whether one thread group is quick enough for all the columns of each of these solutions.
    pub(crate) fn has_few_sides(&self, Shape { batch, rows, cols }: Shape) -> bool {
        let most_sides = match rows {
            // A group takes its columns in turn, which is no loss if there are groups enough to fill the card.
            5..=8 if batch >= 4096 => 256,
            9..=24 if batch >= 4096 => usize::MAX,
            ..=8 => 16,
            _ if batch < 128 => 24,
            _ => 32,
        };
        cols <= self.tuned(MostSidesInTile, most_sides)
    }

    /// The threads that take one suspect of order `n`, or one of its columns. Without a number, it is the whole grid.
    pub(crate) fn careful_crew_size(&self, n: usize, is_by_column: bool) -> Option<usize> {
        match n {
            ..=32 => Some(n.next_power_of_two()),
            _ if n < 512 || is_by_column => Some(256),
            _ => None,
        }
    }

    /// For solving with factors in a tile. `is_shared` says that one factor serves a batch of systems.
    pub(crate) fn substitution_group(
        &self,
        kind: Kind,
        order: TileOrder,
        x: Shape,
        is_shared: bool,
    ) -> Option<ThreadGroup> {
        // Each system loads a shared factor anew, which is soon more work than solving with it.
        let reloaded_elements =
            if is_shared && x.rows > 4 * x.cols.max(4) { x.batch * x.rows * x.rows } else { 0 };
        if reloaded_elements > self.tuned(MostReloadedElements, 1 << 23) || !self.has_few_sides(x) {
            return None;
        }
        // Few large tiles fit a multiprocessor, so a batch of them cannot hide the latency of many steps.
        let largest = match words(kind) {
            1 => 128,
            2 => 96,
            _ => 72,
        };
        let is_tile_large = x.rows > self.tuned(LargestTileInBatch, largest);
        // Warps then take a factor each, and the systems of a shared one go side by side.
        let is_batch_large = if is_shared { x.batch >= 512 } else { self.sides_in_warp(x).is_some() };
        match order {
            _ if is_tile_large && is_batch_large => None,
            TileOrder { n: ..=32, is_exact: true } => {
                Some(self.group_within_warp(kind, order.n, 32 * words(kind).min(2)))
            }
            TileOrder { n: ..=16, is_exact: false } => Some(self.group(order.n, 1)),
            TileOrder { is_exact, .. } => Some(self.group(32, if is_exact && x.cols <= 4 { 4 } else { 8 })),
        }
    }

    /// The right-hand sides that each warp takes, if `in_warp.cu` is the fastest for these solutions.
    pub(crate) fn sides_in_warp(&self, x: Shape) -> Option<usize> {
        // A warp takes all steps in turn, so the larger the order, the more warps it takes to beat a chain.
        let is_suited = x.rows > 64 && x.cols <= 32 && x.batch * x.cols.div_ceil(2) >= 3 * x.rows;
        // More sides read the triangle less often, but leave fewer warps.
        let sides = match x.cols {
            1 | 2 => x.cols,
            _ if x.batch * x.cols.div_ceil(4) < 1200 => 2,
            _ => 4,
        };
        (self.tuned(SolvesInWarps, usize::from(is_suited)) > 0).then(|| self.tuned(SidesInWarp, sides))
    }

    /// The right-hand sides that each chain of blocks takes; see `chained.cu`.
    pub(crate) fn sides_in_chain(&self, kind: Kind, x: Shape) -> usize {
        // A chain for each column is the quickest, as long as all their blocks run at once.
        let blocks = x.batch * x.cols * x.rows.div_ceil(64);
        let has_room = x.cols <= 4 && blocks <= self.tuned(MostChainedBlocks, 4 * self.multiprocessors);
        if x.cols == 1 || has_room { 1 } else { (16 / words(kind)).min(8) }
    }

    /// The largest triangle that chains of blocks should solve for these solutions, if any.
    pub(crate) fn largest_chained(&self, kind: Kind, x: Shape, form: Form) -> Option<usize> {
        const STEPS_IN_BLOCK: usize = 64;
        if !self.has_acquiring_loads {
            return None;
        }
        // Each chain reads the whole triangle, which for more than a few is slower than a product.
        let most_sides = match x.rows {
            ..=STEPS_IN_BLOCK => 0,
            // A chain checks a triangle on its way, which saves a pass.
            65..=192 if form == Form::Triangular && words(kind) == 1 => 16,
            65..=192 if form == Form::Triangular && x.rows > 96 => 8,
            65..=192 => 4,
            _ if form == Form::Triangular => (32 / words(kind)).max(16),
            _ => 32 / words(kind),
        };
        if x.cols <= self.tuned(MostChainedSides, most_sides) {
            return Some(x.rows);
        }
        // That costs nothing while the card has room for all their blocks, and it saves many launches.
        let chains = x.batch * x.cols.div_ceil(self.sides_in_chain(kind, x));
        let blocks_in_chain =
            self.tuned(MostChainedBlocks, if words(kind) == 1 { 1024 } else { 640 }) / chains;
        (blocks_in_chain >= 2 && x.rows > STEPS_IN_BLOCK).then_some(blocks_in_chain * STEPS_IN_BLOCK)
    }

    /// The largest order of a diagonal block that `diagonal_block.cu` solves, and the most columns in a strip.
    pub(crate) fn diagonal_block_shape(&self, kind: Kind, n: usize) -> [usize; 2] {
        let order = self.tuned(DiagonalBlockOrder, if words(kind) == 4 { 32 } else { 64 });
        // A strip takes about 32 KiB of shared memory.
        [order, (8192 / words(kind) / n.min(order).next_power_of_two()).min(128)]
    }

    /// For a Cholesky factorisation in registers.
    pub(crate) fn cholesky_group(&self, kind: Kind, n: usize, batch: usize) -> Option<ThreadGroup> {
        // The unrolled code must fit the instruction cache. At order 64 it is shorter, since it needs no padding.
        let largest = match n {
            _ if kind.is_complex() => 32,
            64 => 64,
            _ if kind == Kind::F64 => 44,
            _ => 50,
        };
        // The kernel that gives each matrix a block takes any order, and has a warp's rows at the least.
        let is_repaid = self.repays_exact_kernel(batch * 32 * n.clamp(16, 32));
        let registers = if n <= 16 { 32 } else { 64 } * words(kind).min(2);
        (n <= self.tuned(LargestInRegisters, largest) && is_repaid)
            .then(|| self.group_within_warp(kind, n, registers))
    }

    /// The columns that a block factors at a time, and its most threads; see `cholesky_in_block.cu`.
    pub(crate) fn cholesky_block_shape(&self, kind: Kind, n: usize, batch: usize) -> Option<[usize; 2]> {
        // Small work has one kernel for all its orders.
        let is_small = n <= 128 && !self.repays_exact_kernel(batch * n * n);
        let width = match n {
            ..=40 if !is_small => 8,
            192.. if words(kind) == 1 => 32,
            _ => 16,
        };
        let largest = match (kind, batch) {
            (Kind::F32 | Kind::F64, 1) => 144,
            (Kind::C32, 1) => 160,
            (Kind::C64, 1) => 88,
            (Kind::C64, _) | (_, ..32) => 256,
            (Kind::F32, _) => 512,
            (Kind::F64 | Kind::C32, _) => 352,
        };
        let (width, threads) =
            (self.tuned(CholeskyWidth, width), if is_small { 128 } else { n.next_power_of_two().max(64) });
        (n <= self.tuned(LargestCholeskyInBlock, largest)).then_some([width, threads])
    }

    /// Whether cuSOLVER factors these matrices faster as a batch than one by one.
    pub(crate) fn batches_vendor_cholesky(&self, a: Shape) -> bool {
        let least_batch = match a.rows {
            ..=256 => 2,
            257..=600 => 3,
            _ => (a.size() / 500_000).max(4),
        };
        a.batch >= self.tuned(LeastCholeskyBatch, least_batch) && a.size() <= i32::MAX as usize
    }
}
