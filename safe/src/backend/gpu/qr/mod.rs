//! QR factorisation by Householder's method. [`tree`] describes how a large matrix is cut into tiles.

mod apply;
mod block;
mod panels;
mod support;
mod tile;
mod tree;

pub(super) use support::{FILE as SUPPORT, FitDetails, Part};
pub(super) use tile::{FactorTileArguments, Output, TilePlan, Tiles};
pub(super) use tree::{PANEL_WIDTH, Pass};

use super::cards::{Card, TileUse, logged};
use super::launch::{Kernel, Launcher, Matrices, Outcomes, Statuses};
use super::{reduce, vendor};
use crate::backend::{Reduction, Tiling};
use crate::types::element::Kind;
use crate::{Error, Result, Shape};
use panels::Panels;
use tree::PlacedPass;

/// The vendor's routines count the elements of a matrix in 32 bits.
const MOST_VENDOR_ELEMENTS: usize = i32::MAX as usize;
/// In the plain kernel, a lane adds its terms one after another, which loses digits in longer columns.
const MOST_PLAIN_ROWS: usize = 4096;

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
        let whole =
            Tiles { rows: a.rows, cols: [a.cols, 0], usage: TileUse::WholeColumns, elements: Some(a.len()) };
        if let Some(tile) = TilePlan::new(card, kind, whole) {
            Self::InRegisters(tile)
        } else if !card.allows_own_kernels
            || (card.prefers_vendor_qr(kind, a) && a.size() <= MOST_VENDOR_ELEMENTS)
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
            Self::Tree { .. } => Panels { card: &launcher.card(), out, a }.factor(launcher),
            Self::Vendor => out.factor_with_vendor(launcher, a),
        }?;
        // NaN or infinity anywhere in a column reaches its entries in R.
        let rows = a.shape.rows.min(a.shape.cols);
        statuses.map_or(Ok(()), |statuses| launcher.conclude(out.factors, rows, None, statuses))
    }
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

    fn factor_with_vendor(self, launcher: Launcher<'_>, a: Matrices<'_>) -> Result<()> {
        let (kind, Shape { batch, rows, cols }) = (launcher.kind, a.shape);
        if a.shape.size() > MOST_VENDOR_ELEMENTS {
            let message = format!("cuSOLVER's QR takes under 2³¹ elements in a matrix, not {rows}×{cols}");
            return Err(Error::unsupported(message));
        }
        launcher.load_all([&SUPPORT, &reduce::FILE].map(|file| file.kernel(kind)))?;
        let largest = launcher.workspace((batch, 1, cols), kind.real().size())?;
        launcher.reduce(largest.matrices(), a, rows, 1, Reduction::MaxAbs)?;
        launcher.scale_columns("scale_columns", self.factors, a, largest.matrices())?;
        if vendor::is_batched(a, a) && rows <= MOST_PLAIN_ROWS {
            launcher.factor_plainly(self.factors, self.taus)?;
        } else {
            launcher.geqrf(self.factors, self.taus)?;
        }
        launcher.scale_columns("unscale_columns", self.factors, self.factors, largest.matrices())
    }
}

impl Launcher<'_> {
    /// Factors the tall `a` into `factors`, and calls `work` with the factorisation, whose taus live that long.
    pub(super) fn with_factorisation(
        self,
        factors: Matrices<'_>,
        a: Matrices<'_>,
        work: impl FnOnce(Factorisation<'_>) -> Result<()>,
    ) -> Result<()> {
        let plan = Plan::new(&self.card(), self.kind, a.shape);
        let taus = self.intermediate(plan.tiling().taus(a.shape))?;
        let factorisation = Factorisation { factors, taus: taus.matrices(), tiling: plan.tiling() };
        plan.factor(self, factorisation, a, None)?;
        work(factorisation)
    }

    /// As [`with_factorisation`](Self::with_factorisation), but `work` also gets R, copied to square matrices of its own.
    pub(super) fn with_factorisation_and_r(
        self,
        factors: Matrices<'_>,
        a: Matrices<'_>,
        work: impl FnOnce(Factorisation<'_>, Matrices<'_>) -> Result<()>,
    ) -> Result<()> {
        self.with_factorisation(factors, a, |factorisation| {
            let r = self.intermediate(Shape { rows: a.shape.cols, ..a.shape })?;
            self.copy_top(r.matrices(), Part::Upper, factors, None)?;
            work(factorisation, r.matrices())
        })
    }
}

/// The kernels for factoring matrices of this shape, and for multiplying one and many columns by their Q.
pub(super) fn kernels(card: &Card, kind: Kind, a: Shape) -> Vec<Kernel> {
    let plan = Plan::new(card, kind, a);
    let passes = plan.tiling().passes(a);
    // The batches and columns are of one column, of a few in each of many matrices, and of many.
    let widths = [(1, 1), (1 << 20, 4), (1, 1 << 20)];
    let applying = |placed: &PlacedPass| {
        widths.map(|(batch, cols)| apply::kernel_for(card, kind, placed.pass, batch, cols))
    };
    match plan {
        Plan::InRegisters(tile) => {
            [tile.kernel].into_iter().chain(passes.iter().flat_map(applying)).collect()
        }
        Plan::Tree { .. } => {
            let of_pass =
                |placed: &PlacedPass| panels::kernels(card, kind, a, *placed).chain(applying(placed));
            passes.iter().flat_map(of_pass).collect()
        }
        Plan::Vendor => Vec::new(),
    }
}
