//! QR factorisation by Householder's method. [`tree`] describes how a large matrix is cut into tiles.

mod apply;
mod support;
mod tile;
mod tree;

pub(super) use support::{FILE as SUPPORT, FitDetails, Part};
pub(super) use tile::{FactorTileArguments, Output, TilePlan};
pub(super) use tree::{PANEL_WIDTH, Pass};

use super::cards::{Card, TileUse, logged};
use super::launch::{Kernel, Launcher, Matrices, Outcomes, Statuses};
use super::{reduce, vendor};
use crate::backend::{Reduction, Tiling};
use crate::types::Op;
use crate::types::element::Kind;
use crate::{Error, Result, Shape};
use apply::Update;
use tree::PlacedPass;

/// The vendor's routines count the elements of a matrix in 32 bits.
const MOST_VENDOR_ELEMENTS: usize = i32::MAX as usize;

/// Packed factors, with the taus that `tiling` gives them.
#[derive(Clone, Copy)]
pub(super) struct Factorisation<'a> {
    pub(super) factors: Matrices<'a>,
    pub(super) taus: Matrices<'a>,
    pub(super) tiling: Tiling,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Plan {
    /// Each matrix is one tile.
    InRegisters(TilePlan),
    Tree {
        height: usize,
    },
    Vendor,
}

impl Plan {
    pub(super) fn new(card: &Card, kind: Kind, a: Shape) -> Self {
        if let Some(tile) = TilePlan::new(card, kind, [a.rows, a.cols], TileUse::WholeColumns, a.len()) {
            Self::InRegisters(tile)
        } else if !card.allows_own_kernels || (card.prefers_vendor_qr(a) && a.size() <= MOST_VENDOR_ELEMENTS)
        {
            Self::Vendor
        } else {
            Self::Tree { height: card.tile_height(kind) }
        }
    }

    pub(super) fn tiling(self) -> Tiling {
        match self {
            Self::Tree { height } => Tiling::Tree { height },
            Self::InRegisters(_) | Self::Vendor => Tiling::Flat,
        }
    }

    /// Factors `a`, which may be the factors' own memory. Without `statuses`, a failure only leaves NaN or
    /// infinity in R.
    pub(super) fn factor(
        self,
        launcher: Launcher<'_>,
        out: Factorisation<'_>,
        a: Matrices<'_>,
        statuses: Option<Statuses<'_>>,
    ) -> Result<()> {
        match logged("qr", self) {
            Self::InRegisters(tile) => {
                let Shape { rows, cols, .. } = a.shape;
                let whole =
                    PlacedPass { pass: Pass::of_leaves(rows, rows, rows.min(cols)), first: 0, first_tau: 0 };
                return out.factor_pass(launcher, tile, whole, a, cols, statuses);
            }
            Self::Tree { .. } => out.factor_tree(launcher, a),
            Self::Vendor => out.factor_with_vendor(launcher, a),
        }?;
        // NaN or infinity anywhere in a column reaches its entries in R.
        let rows = a.shape.rows.min(a.shape.cols);
        statuses.map_or(Ok(()), |statuses| launcher.conclude(out.factors, rows, None, statuses))
    }
}

/// The plan for the tiles of one pass over matrices of this shape.
fn tile_plan(card: &Card, kind: Kind, a: Shape, pass: Pass) -> Result<TilePlan> {
    let usage = match pass.is_stack() {
        true => TileUse::Stack,
        // A warp finds the tiles that it shares by offsets of 32 bits.
        false if pass.height() == a.rows && a.size() < 1 << 26 => TileUse::WholeColumns,
        false => TileUse::Leaf,
    };
    // The many passes of a wider matrix share the size classes, since each tight shape would need compiling.
    let elements = if a.cols <= PANEL_WIDTH && !pass.is_stack() { a.len() } else { 0 };
    TilePlan::new(card, kind, [pass.height(), pass.width()], usage, elements)
        .ok_or_else(|| Error::unsupported("no tile holds a panel of this QR factorisation"))
}

/// The kernels for one pass over matrices of this shape.
fn kernels_of_pass(card: &Card, kind: Kind, a: Shape, placed: PlacedPass) -> impl Iterator<Item = Kernel> {
    let PlacedPass { pass, first, .. } = placed;
    let trailing = a.cols - first - pass.width();
    let updating = (trailing > 0).then(|| apply::kernel_for(card, kind, pass, a.batch, trailing));
    tile_plan(card, kind, a, pass).map(|tile| tile.kernel).into_iter().chain(updating)
}

impl Factorisation<'_> {
    /// Factors `cols` columns of `a` from the pass's first one on.
    fn factor_pass(
        self,
        launcher: Launcher<'_>,
        tile: TilePlan,
        PlacedPass { pass, first, first_tau }: PlacedPass,
        a: Matrices<'_>,
        cols: usize,
        statuses: Option<Statuses<'_>>,
    ) -> Result<()> {
        let source = a.submatrix(first, first).into();
        let arguments = FactorTileArguments {
            out: self.factors.submatrix(first, first).into(),
            a: source,
            b: source,
            taus: self.taus.entry(first_tau, 0).into(),
            tau_stride: self.taus.stride(),
            batch: a.shape.batch,
            pass,
            outcomes: statuses.map_or(Outcomes::unused(), Outcomes::from),
            a_cols: cols as i32,
            cols: cols as i32,
            output: if statuses.is_some() { Output::CheckedFactors } else { Output::Factors },
        };
        // SAFETY: the tile was planned for this pass, which is one of these factors and taus. `a` has their shape.
        unsafe { tile.launch(launcher, arguments) }
    }

    fn factor_tree(self, launcher: Launcher<'_>, a: Matrices<'_>) -> Result<()> {
        let (card, kind, shape) = (&launcher.card(), launcher.kind, a.shape);
        let passes = self.tiling.passes(shape);
        let kernels = passes.iter().flat_map(|&placed| kernels_of_pass(card, kind, shape, placed));
        launcher.load_all(kernels.chain([SUPPORT.kernel(kind)]))?;

        // The first pass reads all of `a`, and writes all of the factors.
        let sources = std::iter::once(a).chain(std::iter::repeat(self.factors));
        for (placed, source) in passes.into_iter().zip(sources) {
            let (tile, width) = (tile_plan(card, kind, shape, placed.pass)?, placed.pass.width());
            self.factor_pass(launcher, tile, placed, source, width, None)?;
            let cols = placed.first + width..shape.cols;
            if !cols.is_empty() {
                let update = Update { out: self.factors, source, cols, op: Op::Adjoint };
                self.apply_pass(launcher, card, apply::Plan::InRegisters, placed, update)?;
            }
        }
        Ok(())
    }

    fn factor_with_vendor(self, launcher: Launcher<'_>, a: Matrices<'_>) -> Result<()> {
        let (kind, Shape { batch, rows, cols }) = (launcher.kind, a.shape);
        if a.shape.size() > MOST_VENDOR_ELEMENTS {
            let message = format!("cuSOLVER's QR takes under 2³¹ elements in a matrix, not {rows}×{cols}");
            return Err(Error::unsupported(message));
        }
        launcher.load_all([&SUPPORT, &reduce::FILE, &vendor::ADAPTERS].map(|file| file.kernel(kind)))?;
        let largest = launcher.workspace((batch, 1, cols), kind.real().size())?;
        launcher.reduce(largest.matrices(), a, rows, 1, Reduction::MaxAbs)?;
        launcher.scale_columns("scale_columns", self.factors, a, largest.matrices())?;
        launcher.geqrf(self.factors, self.taus)?;
        launcher.scale_columns("unscale_columns", self.factors, self.factors, largest.matrices())
    }
}

/// The kernels for factoring matrices of this shape, and for multiplying one and many columns by their Q.
pub(super) fn kernels(card: &Card, kind: Kind, a: Shape) -> Vec<Kernel> {
    let plan = Plan::new(card, kind, a);
    let passes = plan.tiling().passes(a);
    let applying =
        |placed: &PlacedPass| [1, 1 << 20].map(|cols| apply::kernel_for(card, kind, placed.pass, 1, cols));
    match plan {
        Plan::InRegisters(tile) => {
            [tile.kernel].into_iter().chain(passes.iter().flat_map(applying)).collect()
        }
        Plan::Tree { .. } => {
            let of_pass =
                |placed: &PlacedPass| kernels_of_pass(card, kind, a, *placed).chain(applying(placed));
            passes.iter().flat_map(of_pass).collect()
        }
        Plan::Vendor => Vec::new(),
    }
}
