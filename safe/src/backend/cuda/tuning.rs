//! The one table of sizes: which route takes what, and how each kernel is shaped. Measured on an H100.

#[cfg(feature = "__internals")]
use super::internals::overridden;
use crate::Shape;
use crate::element::Kind;

#[cfg(not(feature = "__internals"))]
fn overridden(_name: &str) -> Option<usize> {
    None
}

/// A value that a sweep or a test may replace.
fn tuned(name: &str, value: usize) -> usize {
    overridden(name).unwrap_or(value)
}

/// The 32-bit registers that one element takes.
fn words(kind: Kind) -> usize {
    kind.size() / 4
}

/// The threads that share one matrix; see `team.cuh`.
#[derive(Clone, Copy)]
pub(super) struct Team {
    pub(super) lanes: usize,
    pub(super) warps: usize,
    pub(super) threads: usize,
}

impl Team {
    fn new(lanes: usize, warps: usize) -> Self {
        let warps = tuned("WARPS", warps);
        let lanes = if warps > 1 { 32 } else { tuned("LANES", lanes) };
        Self { lanes, warps, threads: if warps > 1 { 32 * warps } else { tuned("THREADS", 64) } }
    }

    /// The fewest lanes that hold the matrix in at most `registers` each.
    fn within_a_warp(kind: Kind, n: usize, registers: usize) -> Self {
        Self::new(
            [1, 2, 4, 8, 16]
                .into_iter()
                .find(|&lanes| n.div_ceil(lanes) * n * words(kind) <= registers)
                .unwrap_or(32),
            1,
        )
    }
}

/// For inverse, LU and solve in one launch.
pub(super) fn elimination(kind: Kind, n: usize, batch: usize) -> Option<Team> {
    let registers = |warps: usize| n.div_ceil(32) * n.div_ceil(warps) * words(kind);
    // A few matrices leave the card idle, so each is spread thin.
    let most = if batch < 128 { 16 } else { 136 };
    match n {
        _ if n > tuned("MOST_IN_REGISTERS", 128) => None,
        ..=16 => Some(Team::within_a_warp(kind, n, if words(kind) == 1 { 64 } else { 72 })),
        17..=32 if batch >= 128 => Some(Team::within_a_warp(kind, n, 72 * words(kind).min(2))),
        _ => [1, 2, 4, 8]
            .into_iter()
            .find(|&warps| registers(warps) <= most)
            .or((registers(16) <= 64).then_some(16))
            .map(|warps| Team::new(32, warps)),
    }
}

/// A block's threads, and each one's matrices; see `invert_2x2.cu`.
pub(super) fn inverse_2x2(kind: Kind) -> Option<[usize; 2]> {
    (words(kind) == 1).then(|| [tuned("THREADS", 256), tuned("PER_THREAD", 2)])
}

/// Whether one team is quick enough for all of a matrix's right-hand sides.
pub(super) fn has_few_sides(n: usize, cols: usize, batch: usize) -> bool {
    cols <= n.max(32) || (batch >= 1024 && cols <= 4096)
}

pub(super) fn substitution(kind: Kind, n: usize, cols: usize) -> Option<Team> {
    match n {
        ..=32 => Some(Team::within_a_warp(kind, n, 32 * words(kind).min(2))),
        33..=128 => Some(Team::new(32, if cols > 4 { 8 } else { 4 })),
        _ => None,
    }
}

pub(super) enum Cholesky {
    InRegisters(Team),
    InBlock { width: usize, threads: usize },
}

pub(super) fn cholesky(kind: Kind, n: usize, batch: usize) -> Option<Cholesky> {
    if n <= tuned("MOST_IN_REGISTERS", 32) {
        return Some(Cholesky::InRegisters(Team::within_a_warp(
            kind,
            n,
            if n <= 16 { 32 } else { 64 } * words(kind).min(2),
        )));
    }
    let width = tuned(
        "WIDTH",
        match n {
            ..=40 => 8,
            192.. if words(kind) == 1 => 32,
            _ => 16,
        },
    );
    (n <= if batch < 32 { 128 } else { 512 })
        .then(|| Cholesky::InBlock { width, threads: n.next_power_of_two() })
}

/// The elements of C for one thread, and a block's threads; see `product.cu`.
pub(super) fn product(kind: Kind, [rows, cols, depth]: [usize; 3]) -> Option<([usize; 2], usize)> {
    let longest = rows.max(cols).max(depth);
    let most = tuned(
        "TILE",
        match words(kind) {
            1 if longest > 32 => 3,
            2 if longest > 32 => 4,
            _ => 2,
        },
    );
    let tile = [rows, cols].map(|extent| even_part(extent, most));
    // cuBLAS is at its best on shapes that fill its tiles.
    let fills_tiles = [rows, cols]
        .iter()
        .all(|&extent| (extent >= 32 && extent % 4 == 0) || (words(kind) == 1 && (28..32).contains(&extent)));
    let most = tuned("MOST_IN_PRODUCT", if fills_tiles { 0 } else { 40 });
    (longest <= most).then(|| (tile, tuned("THREADS", if longest > 8 { 256 } else { 128 })))
}

/// For a product whose sums are too long to leave to cuBLAS, the terms that it adds at a time.
pub(super) fn terms_in_a_run([rows, cols, depth]: [usize; 3]) -> Option<usize> {
    const LONGEST: usize = 4096;
    // Each run costs a pass over the result, so a large result has long runs.
    (depth > LONGEST).then(|| tuned("TERMS", (8 * rows.min(cols)).clamp(512, LONGEST)))
}

/// The shape of `tensor_product.cu`.
#[derive(Clone, Copy)]
pub(super) struct TensorTiling {
    /// The rows and columns of C for one warp.
    pub(super) warp: [usize; 2],
    /// A block's warps, down and across.
    pub(super) warps: [usize; 2],
    pub(super) depth: usize,
    pub(super) stages: usize,
    /// The blocks that a multiprocessor must have registers for.
    pub(super) resident: usize,
    /// Whether those blocks take all tiles in turn, and not one each.
    pub(super) persists: bool,
}

impl TensorTiling {
    pub(super) fn tile(self) -> [usize; 2] {
        [0, 1].map(|axis| self.warp[axis] * self.warps[axis])
    }
}

/// The length of the fewest even parts of at most `most`.
fn even_part(extent: usize, most: usize) -> usize {
    extent.div_ceil(extent.div_ceil(most))
}

pub(super) fn tensor_product(
    kind: Kind,
    extents @ [rows, cols, depth]: [usize; 3],
    batch: usize,
    repeats: bool,
) -> Option<TensorTiling> {
    let is_middling = extents.iter().all(|extent| (20..=256).contains(extent));
    // Less work would not repay a compilation.
    if kind.is_complex() || !is_middling || batch * rows * cols < tuned("LEAST_ELEMENTS", 1 << 22) {
        return None;
    }
    let (shortest, longest) = (rows.min(cols), rows.max(cols));
    let fills_tiles = [120..=128, 224..=256].iter().any(|full| full.contains(&rows) && full.contains(&cols));
    let cublas_is_faster = match kind {
        Kind::F32 => repeats && shortest < 64,
        _ => repeats || (shortest > 96 && !fills_tiles && rows % 2 == 0 && depth > 32),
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
    let split = |extent, tile, warp: usize, unit| {
        let tile = even_part(extent, tile);
        (even_part(tile, warp).next_multiple_of(unit), tile.div_ceil(warp))
    };
    let down = split(rows, tuned("TILE_ROWS", tile[0]), tuned("WARP_ROWS", warp[0]), 16);
    let across = split(cols, tuned("TILE_COLS", tile[1]), tuned("WARP_COLS", warp[1]), 8);
    let (terms, persists) = (tuned("DEPTH", terms), words(kind) == 2 && shortest > 96 && longest > 128);
    let (depth, stages) = if depth <= terms && !persists {
        (depth.next_multiple_of(8), 1)
    } else {
        let choices = [32, 24, 16].into_iter().filter(|&each| each <= terms);
        (
            choices.min_by_key(|&each| depth.next_multiple_of(each))?,
            tuned("STAGES", 3 + usize::from(persists)),
        )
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

/// The shape of a blocked elimination; see `panel.cu`.
#[derive(Clone, Copy)]
pub(super) struct Blocking {
    /// The widths of the nested blocks, outermost first, each a multiple of the next. The last is the panel's.
    pub(super) widths: [usize; 3],
    pub(super) rows_a_thread: usize,
    pub(super) threads: usize,
    pub(super) most_blocks: usize,
    pub(super) stages: usize,
    /// Whether each kernel starts before the one before it has ended.
    pub(super) starts_early: bool,
}

/// The largest batched order; larger matrices fill the card one at a time.
pub(super) const MOST_BLOCKED_IN_BATCH: usize = 1024;

/// The largest order whose updates are ours, a panel at a time; beyond it, cuBLAS's are faster.
const MOST_UPDATED: usize = 1280;

/// For a card whose clusters have up to `most_blocks` blocks.
pub(super) fn blocking(kind: Kind, n: usize, batch: usize, most_blocks: usize) -> Option<Blocking> {
    let has_clusters = most_blocks > 1;
    let is_spread = has_clusters && batch == 1 && n > tuned("MOST_IN_A_BLOCK", 256);
    let threads = tuned("THREADS", if is_spread && n <= 2048 { 128 } else { 256 });
    let rows = |blocks: usize| n.div_ceil(threads * blocks).next_power_of_two();
    let fits = |width: usize, blocks| rows(blocks) * width * words(kind) <= 128 && rows(blocks) <= 16;
    let widest = tuned("WIDTH", if words(kind) == 4 { 16 } else { 32 });
    let fewest_blocks = if is_spread { most_blocks } else { 1 };
    let widths = [32, 16, 8, 4].into_iter().filter(|&width| width <= widest);
    let mut shapes = widths.flat_map(|width| [(width, fewest_blocks), (width, most_blocks)]);
    let (panel, most_blocks) = shapes.find(|&(width, blocks)| fits(width, blocks))?;
    let outer = match n {
        _ if batch > 1 => panel,
        ..=MOST_UPDATED => tuned("OUTER", panel),
        _ if n <= 2500 => tuned("OUTER", 128),
        _ if n <= 12_000 => tuned("OUTER", 256),
        _ => tuned("OUTER", if words(kind) == 1 { 1024 } else { 512 }),
    };
    let middle = tuned("MIDDLE", if outer > 256 { 128 } else { outer }).min(outer);
    Some(Blocking {
        widths: [outer, middle, panel],
        rows_a_thread: rows(most_blocks),
        threads,
        most_blocks,
        stages: tuned("STAGES", if panel < 16 { 1 } else { 4 }),
        starts_early: has_clusters,
    })
}

/// Whether leaving the next block out of an update pays for splitting that in two.
pub(super) fn skips_next_block(n: usize) -> bool {
    n >= tuned("LEAST_SKIPPING", 4000)
}

/// The shape of `catch_up.cu`.
#[derive(Clone, Copy)]
pub(super) struct CatchUp {
    pub(super) depth: usize,
    pub(super) columns: usize,
    pub(super) threads: usize,
    /// Otherwise, cuBLAS solves.
    pub(super) solves: bool,
    /// At 0, cuBLAS updates.
    pub(super) rows_a_thread: usize,
}

/// For applying `width` steps to columns of this `shape`.
pub(super) fn catch_up(kind: Kind, Shape { batch, rows, cols }: Shape, width: usize) -> CatchUp {
    // About a block for each multiprocessor.
    let spread = (batch * cols).div_ceil(128).next_power_of_two();
    if width <= 32 && rows <= tuned("MOST_UPDATED", MOST_UPDATED) {
        let columns = tuned("COLUMNS", spread.clamp(4, if words(kind) == 2 { 16 } else { 8 }));
        let threads = tuned(
            "UPDATERS",
            if batch > 1 {
                128
            } else {
                rows.next_power_of_two().clamp(128, if rows > 512 && words(kind) > 1 { 256 } else { 512 })
            },
        );
        let most_rows = tuned("UPDATED_ROWS", (64 / (columns * words(kind))).clamp(1, 4));
        let rows_a_thread = rows.div_ceil(threads).next_power_of_two().min(most_rows);
        return CatchUp { depth: 32, columns, threads, solves: true, rows_a_thread };
    }
    let (depth, solves) = (width.next_power_of_two().max(32), width <= tuned("WIDEST_SOLVE", 256));
    let most = if solves && words(kind) == 2 { 32 } else { 8 };
    let columns = spread.clamp(8, tuned("WIDE_COLUMNS", most));
    CatchUp { depth, columns, threads: 256, solves, rows_a_thread: 0 }
}
