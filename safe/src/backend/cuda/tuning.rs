//! The one table of sizes: which route takes what, and how each kernel is shaped. Measured on an H100.

use crate::element::Kind;
use std::cell::RefCell;

thread_local! {
    static OVERRIDES: RefCell<Vec<(String, usize)>> = const { RefCell::new(Vec::new()) };
}

/// Replaces values of this table on the calling thread, so that a sweep needs no rebuild.
///
/// # Safety
/// The values suit the kernels that they shape; nothing checks them.
pub unsafe fn override_tuning(values: Vec<(String, usize)>) {
    OVERRIDES.set(values);
}

fn tuned(name: &str, value: usize) -> usize {
    let find =
        |all: &RefCell<Vec<(String, usize)>>| Some(all.borrow().iter().find(|(key, _)| key == name)?.1);
    OVERRIDES.try_with(find).ok().flatten().unwrap_or(value)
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
    let most = if batch < 128 { 16 } else { 64 };
    match n {
        _ if n > tuned("MOST_IN_REGISTERS", 128) => None,
        ..=16 => Some(Team::within_a_warp(kind, n, 32 * words(kind).min(2))),
        17..=32 if batch >= 128 => Some(Team::within_a_warp(kind, n, 64 * words(kind).min(2))),
        _ => [1, 2, 4, 8]
            .into_iter()
            .find(|&warps| registers(warps) <= most)
            .or((registers(16) <= 64).then_some(16))
            .map(|warps| Team::new(32, warps)),
    }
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
    let width = tuned("WIDTH", if words(kind) == 1 { 32 } else { 16 });
    (n <= if batch < 32 { 128 } else { 512 })
        .then(|| Cholesky::InBlock { width, threads: n.next_power_of_two() })
}

/// The elements of C for one thread, and a block's threads; see `product.cu`.
pub(super) fn product(kind: Kind, [rows, cols, depth]: [usize; 3]) -> Option<([usize; 2], usize)> {
    let longest = rows.max(cols).max(depth);
    let most = tuned("TILE", if longest <= 8 || words(kind) == 4 { 2 } else { 4 });
    let tile = [rows, cols].map(|extent| extent.div_ceil(extent.div_ceil(most)));
    (longest <= tuned("MOST_IN_PRODUCT", 40)).then(|| (tile, tuned("THREADS", 128)))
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
    /// Whether an inversion factors each outer block during the update with the one before.
    pub(super) looks_ahead: bool,
    /// The columns that a block of `swaps.cu` takes at a time. It divides every width.
    pub(super) at_once: usize,
    /// The widest block whose triangle `swaps.cu` solves; cuBLAS takes wider ones.
    pub(super) widest_solve: usize,
}

/// The largest batched order; larger matrices fill the card one at a time.
pub(super) const MOST_BLOCKED_IN_BATCH: usize = 1024;

/// For a card whose clusters have up to `most_blocks` blocks.
pub(super) fn blocking(kind: Kind, n: usize, batch: usize, most_blocks: usize) -> Option<Blocking> {
    let threads = tuned("THREADS", 256);
    let rows = |blocks: usize| n.div_ceil(threads * blocks).next_power_of_two();
    let fits = |width: usize, blocks| rows(blocks) * width * words(kind) <= 128 && rows(blocks) <= 16;
    let widest = tuned("WIDTH", if words(kind) == 4 { 16 } else { 32 });
    let mut shapes = [32, 16, 8, 4]
        .into_iter()
        .filter(|&width| width <= widest)
        .flat_map(|width| [(width, tuned("FEWEST_BLOCKS", 1)), (width, tuned("MOST_BLOCKS", most_blocks))]);
    let (panel, most_blocks) = shapes.find(|&(width, blocks)| fits(width, blocks))?;
    let outer = match n {
        _ if batch > 1 => tuned("OUTER", panel),
        ..=2500 => tuned("OUTER", panel),
        2501..=6000 => tuned("OUTER", 256),
        _ => tuned("OUTER", 512),
    };
    let middle = tuned("MIDDLE", if panel < 32 { 128 } else { outer }).min(outer);
    Some(Blocking {
        widths: [outer, middle, panel],
        rows_a_thread: rows(most_blocks),
        threads,
        most_blocks,
        stages: tuned("STAGES", if panel < 16 { 1 } else { 4 }),
        looks_ahead: tuned("AHEAD", 0) == 1,
        at_once: tuned("AT_ONCE", 4),
        widest_solve: tuned("WIDEST_SOLVE", 256),
    })
}
