//! The tuning table: which sizes each of our kernels takes, and its shape for them. Measured on an H100.

use super::Card;
use super::overrides::Tunable::{self, *};
use crate::Shape;
use crate::backend::gpu::launch::ThreadGroup;
use crate::types::element::Kind;

/// The largest order at which a batch is eliminated together. Larger matrices fill the card alone.
pub(crate) const MOST_BLOCKED_IN_BATCH: usize = 1024;

/// The largest order whose updates are ours, a panel at a time. Beyond it, cuBLAS's are faster.
const LARGEST_OWN_UPDATE: usize = 1280;

/// The 32-bit registers that one element takes.
fn words(kind: Kind) -> usize {
    kind.size() / 4
}

/// The length of each part when `extent` is cut into the fewest even parts of at most `most`.
fn even_part(extent: usize, most: usize) -> usize {
    extent.div_ceil(extent.div_ceil(most))
}

pub(crate) enum CholeskyShape {
    InRegisters(ThreadGroup),
    InBlock { width: usize, threads: usize },
}

/// The shape of `tensor_product.cu`.
#[derive(Clone, Copy)]
pub(crate) struct TensorTiling {
    /// The rows and columns of C for one warp.
    pub(crate) warp: [usize; 2],
    /// A block's warps, down and across.
    pub(crate) warps: [usize; 2],
    /// The terms in one stage of the pipeline.
    pub(crate) depth: usize,
    pub(crate) stages: usize,
    /// The blocks that a multiprocessor must have registers for.
    pub(crate) resident: usize,
    /// Whether the resident blocks take all tiles in turn. Otherwise each tile has its own block.
    pub(crate) persists: bool,
}

impl TensorTiling {
    /// The rows and columns of C for one block.
    pub(crate) fn tile(self) -> [usize; 2] {
        [0, 1].map(|axis| self.warp[axis] * self.warps[axis])
    }
}

/// The shape of a blocked elimination; see `panel.cu`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Blocking {
    /// The widths of the nested blocks, outermost first, each a multiple of the next. The last is the panel's.
    pub(crate) widths: [usize; 3],
    pub(crate) rows_per_thread: usize,
    pub(crate) threads: usize,
    /// The most blocks that share a panel.
    pub(crate) most_blocks: usize,
    pub(crate) stages: usize,
    /// Whether each kernel starts before the one before it has ended.
    pub(crate) starts_early: bool,
}

/// The shape of `update.cu`.
#[derive(Clone, Copy)]
pub(crate) struct UpdateShape {
    pub(crate) depth: usize,
    pub(crate) columns: usize,
    pub(crate) threads: usize,
    pub(crate) rows_per_thread: usize,
    pub(crate) includes_solve: bool,
    pub(crate) includes_product: bool,
}

impl Card {
    /// The table's `value`, unless it has been overridden.
    fn tuned(&self, tunable: Tunable, value: usize) -> usize {
        self.overrides.get(tunable).unwrap_or(value)
    }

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

    /// For an inverse, an LU factorisation or a solve in one launch.
    pub(crate) fn elimination_group(&self, kind: Kind, n: usize, batch: usize) -> Option<ThreadGroup> {
        let registers = |warps: usize| n.div_ceil(32) * n.div_ceil(warps) * words(kind);
        // A few matrices leave the card idle, so each is spread over more threads.
        let most_registers = if batch < 128 { 16 } else { 136 };
        match n {
            _ if n > self.tuned(LargestInRegisters, 128) => None,
            ..=16 => Some(self.group_within_warp(kind, n, if words(kind) == 1 { 64 } else { 72 })),
            17..=32 if batch >= 128 => Some(self.group_within_warp(kind, n, 72 * words(kind).min(2))),
            _ => [1, 2, 4, 8]
                .into_iter()
                .find(|&warps| registers(warps) <= most_registers)
                .or((registers(16) <= 64).then_some(16))
                .map(|warps| self.group(32, warps)),
        }
    }

    /// A block's threads, and the matrices that each one inverts; see `invert_2x2.cu`.
    pub(crate) fn inverse_2x2_shape(&self, kind: Kind) -> Option<[usize; 2]> {
        (words(kind) == 1).then(|| [self.tuned(Inverse2x2Threads, 256), self.tuned(Inverse2x2PerThread, 2)])
    }

    /// Whether one thread group is quick enough for all the columns of each of these solutions.
    pub(crate) fn has_few_sides(&self, Shape { batch, rows, cols }: Shape) -> bool {
        cols <= rows.max(32) || (batch >= 1024 && cols <= 4096)
    }

    pub(crate) fn substitution_group(&self, kind: Kind, n: usize, cols: usize) -> Option<ThreadGroup> {
        match n {
            ..=32 => Some(self.group_within_warp(kind, n, 32 * words(kind).min(2))),
            33..=128 => Some(self.group(32, if cols > 4 { 8 } else { 4 })),
            _ => None,
        }
    }

    pub(crate) fn cholesky_shape(&self, kind: Kind, n: usize, batch: usize) -> Option<CholeskyShape> {
        if n <= self.tuned(LargestInRegisters, 32) {
            let registers = if n <= 16 { 32 } else { 64 } * words(kind).min(2);
            return Some(CholeskyShape::InRegisters(self.group_within_warp(kind, n, registers)));
        }
        let width = match n {
            ..=40 => 8,
            192.. if words(kind) == 1 => 32,
            _ => 16,
        };
        let largest = if batch < 32 { 128 } else { 512 };
        let width = self.tuned(CholeskyWidth, width);
        (n <= largest).then(|| CholeskyShape::InBlock { width, threads: n.next_power_of_two() })
    }

    /// The rows and columns of C for one thread, and a block's threads; see `tiled_product.cu`.
    pub(crate) fn product_tiling(
        &self,
        kind: Kind,
        [rows, cols, depth]: [usize; 3],
    ) -> Option<([usize; 2], usize)> {
        let longest = rows.max(cols).max(depth);
        let side = match words(kind) {
            1 if longest > 32 => 3,
            2 if longest > 32 => 4,
            _ => 2,
        };
        let tile = [rows, cols].map(|extent| even_part(extent, self.tuned(ProductTile, side)));
        // cuBLAS is at its best on shapes that fill its tiles.
        let fills_tile = |extent: usize| {
            (extent >= 32 && extent.is_multiple_of(4)) || (words(kind) == 1 && (28..32).contains(&extent))
        };
        let largest =
            self.tuned(LargestTiledProduct, if fills_tile(rows) && fills_tile(cols) { 0 } else { 40 });
        (longest <= largest).then(|| (tile, self.tuned(ProductThreads, if longest > 8 { 256 } else { 128 })))
    }

    /// For a product whose sums are too long to leave to cuBLAS, the terms that it adds at a time.
    pub(crate) fn terms_in_run(&self, [rows, cols, depth]: [usize; 3]) -> Option<usize> {
        const LONGEST: usize = 4096;
        // Each run costs a pass over the result, so a large result has long runs.
        (depth > LONGEST).then(|| self.tuned(TermsInRun, (8 * rows.min(cols)).clamp(512, LONGEST)))
    }

    pub(crate) fn tensor_tiling(
        &self,
        kind: Kind,
        extents @ [rows, cols, depth]: [usize; 3],
        batch: usize,
        shares_operand: bool,
    ) -> Option<TensorTiling> {
        let is_middling = extents.iter().all(|extent| (20..=256).contains(extent));
        // Less work would not repay a compilation.
        if kind.is_complex() || !is_middling || batch * rows * cols < self.tuned(TensorLeastElements, 1 << 22)
        {
            return None;
        }
        let (shortest, longest) = (rows.min(cols), rows.max(cols));
        let fills_tiles =
            [120..=128, 224..=256].iter().any(|full| full.contains(&rows) && full.contains(&cols));
        let cublas_is_faster = match kind {
            Kind::F32 => shares_operand && shortest < 64,
            _ => shares_operand || (shortest > 96 && !fills_tiles && rows % 2 == 0 && depth > 32),
        };
        if cublas_is_faster {
            return None;
        }
        // The most rows and columns for a block and for a warp, and the most terms in a stage.
        let (tile, warp, terms, resident) = match (shortest, longest) {
            (_, ..=64) if (33..=48).contains(&rows) => ([64, 64], [16, 64], 64, 1),
            (_, ..=64) => ([64, 64], [64, 16], 64, 1),
            (..=96, _) => ([128, 64], [64, 32], 32 / words(kind), 1),
            _ if words(kind) == 1 => ([64, 64], [32, 32], 32, 3),
            (_, ..=128) => ([128, 128], [32, 64], 32, 1),
            _ => ([128, 128], [32, 64], 16, 1),
        };
        // Gives a warp's share of an axis, in whole tensor-core tiles of `unit`, and the warps along it.
        let split = |extent, most_in_block, most_in_warp: usize, unit| {
            let in_block = even_part(extent, most_in_block);
            (even_part(in_block, most_in_warp).next_multiple_of(unit), in_block.div_ceil(most_in_warp))
        };
        let down = split(rows, self.tuned(TensorTileRows, tile[0]), self.tuned(TensorWarpRows, warp[0]), 16);
        let across = split(cols, self.tuned(TensorTileCols, tile[1]), self.tuned(TensorWarpCols, warp[1]), 8);
        let terms = self.tuned(TensorDepth, terms);
        let persists = words(kind) == 2 && shortest > 96 && longest > 128;
        let (depth, stages) = if depth <= terms && !persists {
            (depth.next_multiple_of(8), 1)
        } else {
            let choices = [32, 24, 16].into_iter().filter(|&each| each <= terms);
            let least_padded = choices.min_by_key(|&each| depth.next_multiple_of(each))?;
            (least_padded, self.tuned(TensorStages, 3 + usize::from(persists)))
        };
        Some(TensorTiling {
            warp: [down.0, across.0],
            warps: [down.1, across.1],
            depth,
            stages,
            resident,
            persists,
        })
    }

    /// How to eliminate `batch` matrices of order `n` together, if a cluster's registers can hold a panel.
    pub(crate) fn blocking(&self, kind: Kind, n: usize, batch: usize) -> Option<Blocking> {
        let has_clusters = self.largest_cluster > 1;
        let is_spread = has_clusters && batch == 1 && n > self.tuned(LargestInOneBlock, 256);
        let threads = self.tuned(PanelThreads, if is_spread && n <= 2048 { 128 } else { 256 });
        let rows_per_thread = |blocks: usize| n.div_ceil(threads * blocks).next_power_of_two();
        let fits = |width: usize, blocks| {
            rows_per_thread(blocks) * width * words(kind) <= 128 && rows_per_thread(blocks) <= 16
        };
        let widest = self.tuned(PanelWidth, if words(kind) == 4 { 16 } else { 32 });
        let fewest_blocks = if is_spread { self.largest_cluster } else { 1 };
        let widths = [32, 16, 8, 4].into_iter().filter(|&width| width <= widest);
        let mut shapes = widths.flat_map(|width| [(width, fewest_blocks), (width, self.largest_cluster)]);
        let (panel, most_blocks) = shapes.find(|&(width, blocks)| fits(width, blocks))?;
        let outer = match n {
            _ if batch > 1 => panel,
            ..=LARGEST_OWN_UPDATE => self.tuned(OuterWidth, panel),
            _ if n <= 2500 => self.tuned(OuterWidth, 128),
            _ if n <= 12_000 => self.tuned(OuterWidth, 256),
            _ => self.tuned(OuterWidth, if words(kind) == 1 { 1024 } else { 512 }),
        };
        let middle = self.tuned(MiddleWidth, if outer > 256 { 128 } else { outer }).min(outer);
        Some(Blocking {
            widths: [outer, middle, panel],
            rows_per_thread: rows_per_thread(most_blocks),
            threads,
            most_blocks,
            stages: self.tuned(PanelStages, if panel < 16 { 1 } else { 4 }),
            starts_early: has_clusters,
        })
    }

    /// Whether leaving the next block out of an update pays for splitting that update in two.
    pub(crate) fn skips_next_block(&self, n: usize) -> bool {
        n >= self.tuned(LeastSkippingOrder, 4000)
    }

    /// For applying `width` elimination steps to columns of this shape.
    pub(crate) fn update_shape(
        &self,
        kind: Kind,
        Shape { batch, rows, cols }: Shape,
        width: usize,
    ) -> UpdateShape {
        // Strips of this many columns give about one block for each multiprocessor.
        let spread = (batch * cols).div_ceil(128).next_power_of_two();
        if width <= 32 && rows <= self.tuned(LargestOwnUpdate, LARGEST_OWN_UPDATE) {
            let columns = self.tuned(UpdateColumns, spread.clamp(4, if words(kind) == 2 { 16 } else { 8 }));
            let most_threads = if rows > 512 && words(kind) > 1 { 256 } else { 512 };
            let threads = if batch > 1 { 128 } else { rows.next_power_of_two().clamp(128, most_threads) };
            let threads = self.tuned(UpdateThreads, threads);
            let most_rows = self.tuned(UpdateRows, (64 / (columns * words(kind))).clamp(1, 4));
            let rows_per_thread = rows.div_ceil(threads).next_power_of_two().min(most_rows);
            return UpdateShape {
                depth: 32,
                columns,
                threads,
                rows_per_thread,
                includes_solve: true,
                includes_product: true,
            };
        }
        let includes_solve = width <= self.tuned(WidestOwnSolve, 256);
        let most_columns = if includes_solve && words(kind) == 2 { 32 } else { 8 };
        UpdateShape {
            depth: width.next_power_of_two().max(32),
            columns: spread.clamp(8, self.tuned(WideUpdateColumns, most_columns)),
            threads: 256,
            rows_per_thread: 1,
            includes_solve,
            includes_product: false,
        }
    }
}
