//! Factors a matrix of several tiles, one panel after another.

use super::apply::{self, Update};
use super::factorisation::Factorisation;
use super::tile::{TilePlan, Tiles};
use super::tree::{PANEL_WIDTH, Pass, PlacedPass};
use super::tuning::TileUse;
use super::{copy_top, non_finite};
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{Kernel, Launcher, Matrices};
use crate::cuda::Stream;
use crate::types::{DType, Op};
use crate::{Error, Result, Shape};
use std::ops::Range;

/// The plan for the tiles of one pass over matrices of this shape.
fn tile_plan(card: &Card, dtype: DType, a: Shape, pass: Pass) -> Result<TilePlan> {
    let usage = match pass.is_stack() {
        true => TileUse::Stack,
        // Tiles that share a warp are addressed with 32-bit offsets.
        false if pass.height() == a.rows && a.size() < 1 << 25 => TileUse::WholeColumns,
        false => TileUse::Leaf,
    };
    // The many passes of a wider matrix share the size classes, since each tight shape would need compiling.
    let elements = (a.cols <= PANEL_WIDTH && usage == TileUse::Leaf).then_some(a.len());
    TilePlan::new(card, dtype, Tiles { rows: pass.height(), cols: [pass.width(), 0], usage, elements })
        .ok_or_else(|| Error::unsupported("no tile holds a panel of this QR factorisation"))
}

/// The columns on the right of a pass's panel: those that the next panel waits for, and those that it does
/// not.
fn updated_columns(card: &Card, a: Shape, placed: PlacedPass) -> [Range<usize>; 2] {
    let first = placed.first + placed.pass.width();
    let end = if card.looks_ahead_in_qr(a) { a.cols.min(first + PANEL_WIDTH) } else { a.cols };
    [first..end, end..a.cols]
}

/// The kernels for one pass over matrices of this shape.
pub(super) fn kernels(
    card: &Card,
    dtype: DType,
    a: Shape,
    placed: PlacedPass,
) -> impl Iterator<Item = Kernel> {
    let ranges = updated_columns(card, a, placed).into_iter().zip([*card, card.beside_panel()]);
    let updating = ranges
        .filter(|(cols, _)| !cols.is_empty())
        .map(move |(cols, card)| apply::kernel_for(&card, dtype, placed.pass, a.batch, cols.len()));
    tile_plan(card, dtype, a, placed.pass).map(|tile| tile.kernel).into_iter().chain(updating)
}

/// The factorisation of `a` into `out`.
#[derive(Clone, Copy)]
pub(super) struct Panels<'a> {
    pub(super) card: &'a Card,
    pub(super) out: Factorisation<'a>,
    pub(super) a: Matrices<'a>,
}

impl<'a> Panels<'a> {
    pub(super) fn factor(self, launcher: Launcher<'_>) -> Result<()> {
        let (card, dtype, shape) = (self.card, launcher.dtype, self.a.shape);
        let passes = self.out.tiling.passes(shape);
        let own_kernels = passes.iter().flat_map(|&placed| kernels(card, dtype, shape, placed));
        launcher.load_all(
            own_kernels.chain([&copy_top::FILE, &non_finite::FILE].map(|file| file.kernel(dtype))),
        )?;

        let mut panels = passes.chunk_by(|one, other| one.first == other.first);
        if !card.looks_ahead_in_qr(shape) {
            return panels.try_for_each(|panel| {
                self.factor_panel(launcher, panel)?;
                let [all, _] = updated_columns(card, shape, panel[0]);
                self.update(launcher, panel, all)
            });
        }

        // A stream of high priority updates and factors the next panel, while this one updates the other
        // columns.
        let for_others = Panels { card: &card.beside_panel(), ..self };
        let main = launcher.scope.running();
        let urgent = Stream::urgent(main.context())?;
        urgent.enqueue(&[Some(main)], |scope| {
            let on_urgent = Launcher { scope, ..launcher };
            panels.try_for_each(|panel| {
                self.factor_panel(on_urgent, panel)?;
                // The urgent stream needs the last update of the next panel, and the main one needs this
                // panel.
                urgent.follow(main)?;
                main.follow(&urgent)?;
                let [next, others] = updated_columns(card, shape, panel[0]);
                self.update(on_urgent, panel, next)?;
                for_others.update(launcher, panel, others)
            })
        })
    }

    /// The very first pass reads all of `a`, and writes all of the factors.
    fn source_for(self, placed: PlacedPass) -> Matrices<'a> {
        if placed.first_tau == 0 { self.a } else { self.out.factors }
    }

    fn factor_panel(self, launcher: Launcher<'_>, panel: &[PlacedPass]) -> Result<()> {
        panel.iter().try_for_each(|&placed| {
            let tile = tile_plan(self.card, launcher.dtype, self.a.shape, placed.pass)?;
            self.out.factor_pass(launcher, tile, placed, self.source_for(placed), placed.pass.width(), None)
        })
    }

    fn update(self, launcher: Launcher<'_>, panel: &[PlacedPass], cols: Range<usize>) -> Result<()> {
        panel.iter().filter(|_| !cols.is_empty()).try_for_each(|&placed| {
            let (out, source) = (self.out.factors, self.source_for(placed));
            let update = Update { out, source, cols: cols.clone(), op: Op::Adjoint };
            self.out.apply_pass(launcher, self.card, apply::Plan::InRegisters, placed, update)
        })
    }
}
