//! QR factorisation by Householder's method. [`tree`] describes how a large matrix is cut into tiles.

mod apply;
mod block;
mod block_reflector;
mod copy_top;
mod factorisation;
mod non_finite;
mod panels;
mod scale_columns;
mod tile;
mod tree;
mod tuning;
mod unblocked_qr;
mod wide_panels;

pub(super) use block_reflector::BlockReflector;
pub(super) use copy_top::{FILE as COPY_TOP, Part};
pub(super) use factorisation::Factorisation;
pub(super) use non_finite::{FILE as NON_FINITE, FitDetails};
pub(super) use tile::{FactorTileArguments, Output, TilePlan, Tiles};
pub(super) use tree::{PANEL_WIDTH, Pass};
pub(super) use tuning::TileUse;

use super::card::{Card, logged};
use super::launch::{Kernel, KernelFile, Launcher, Matrices, Statuses};
use super::{reduce, vendor};
use crate::backend::{Application, Reduction, Tiling};
use crate::types::DType;
use crate::{Error, Result, Shape};
use apply::applying_kernels;
use factorisation::MOST_VENDOR_ELEMENTS;
use panels::Panels;
use tree::PlacedPass;

pub(super) static PRECOMPILED: [&KernelFile; 4] =
    [&COPY_TOP, &NON_FINITE, &scale_columns::FILE, &unblocked_qr::FILE];

/// In `factor_plainly`, a lane adds its terms one after another, which loses digits in longer columns.
const MOST_PLAIN_ROWS: usize = 4096;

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
    pub(super) fn new(card: &Card, dtype: DType, a: Shape) -> Self {
        let whole =
            Tiles { rows: a.rows, cols: [a.cols, 0], usage: TileUse::WholeColumns, elements: Some(a.len()) };
        if let Some(tile) = TilePlan::new(card, dtype, whole) {
            Self::InRegisters(tile)
        } else if !card.allows_own_kernels
            || (card.prefers_vendor_qr(dtype, a) && a.size() <= MOST_VENDOR_ELEMENTS)
        {
            Self::Vendor
        } else {
            Self::Tree { height: card.tile_height(dtype) }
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
    fn factor_with_vendor(self, launcher: Launcher<'_>, a: Matrices<'_>) -> Result<()> {
        let (dtype, Shape { batch, rows, cols }) = (launcher.dtype, a.shape);
        if a.shape.size() > MOST_VENDOR_ELEMENTS {
            let message = format!("cuSOLVER's QR takes under 2³¹ elements in a matrix, not {rows}×{cols}");
            return Err(Error::unsupported(message));
        }
        let (card, precompiled) =
            (launcher.card(), PRECOMPILED.into_iter().chain([&reduce::LARGEST_MAGNITUDE]));
        launcher.load_all(
            precompiled.map(|file| file.kernel(dtype)).chain(wide_panel_kernels(&card, dtype, a.shape)),
        )?;
        let largest = launcher.workspace((batch, 1, cols), dtype.real().size())?;
        launcher.reduce(largest.matrices(), a, rows, 1, Reduction::MaxAbs)?;
        launcher.scale_columns("scale_columns", self.factors, a, largest.matrices())?;
        let wide = wide_panels::Plan::new(&card, dtype, a.shape);
        if let Some(plan) = wide
            && let Some(room) = plan.prepare(launcher, a.shape)?
        {
            // SAFETY: the room is for this shape.
            (0..batch).try_for_each(|index| unsafe {
                plan.factor(launcher, [self.factors.at(index), self.taus.at(index)], room.matrices())
            })?;
        } else if vendor::is_batched(a, a) && rows <= MOST_PLAIN_ROWS {
            launcher.factor_plainly(self.factors, self.taus)?;
        } else {
            launcher.geqrf(self.factors, self.taus)?;
        }
        launcher.scale_columns("unscale_columns", self.factors, self.factors, largest.matrices())
    }
}

impl Launcher<'_> {
    /// Factors the tall `a` into `factors`, and calls `work` with the factorisation, whose taus live that
    /// long.
    pub(super) fn with_factorisation(
        self,
        factors: Matrices<'_>,
        a: Matrices<'_>,
        work: impl FnOnce(Factorisation<'_>) -> Result<()>,
    ) -> Result<()> {
        let plan = Plan::new(&self.card(), self.dtype, a.shape);
        let taus = self.intermediate(plan.tiling().taus(a.shape))?;
        let factorisation = Factorisation { factors, taus: taus.matrices(), tiling: plan.tiling() };
        plan.factor(self, factorisation, a, None)?;
        work(factorisation)
    }

    /// As [`with_factorisation`](Self::with_factorisation), but `work` also gets R, copied to square matrices
    /// of its own.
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

/// The kernels that factor matrices of this shape, and if there is an `application`, apply Q to matrices of
/// the shape that comes with it.
pub(super) fn needed_kernels(
    card: &Card,
    dtype: DType,
    a: Shape,
    application: Option<(Application, Shape)>,
) -> Vec<Kernel> {
    let plan = Plan::new(card, dtype, a);
    let factoring = match plan {
        Plan::InRegisters(tile) => vec![tile.kernel],
        Plan::Tree { .. } => plan
            .tiling()
            .passes(a)
            .into_iter()
            .flat_map(|placed| panels::kernels(card, dtype, a, placed))
            .collect(),
        Plan::Vendor => return wide_panel_kernels(card, dtype, a),
    };
    let applying = application
        .map(|(application, out)| applying_kernels(card, dtype, &plan.tiling().passes(a), out, application));
    [factoring, applying.unwrap_or_default()].concat()
}

/// The kernels that multiply square matrices of this shape by a Q whose reflectors have no tree.
pub(super) fn flat_applying_kernels(card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
    applying_kernels(card, dtype, &Tiling::Flat.passes(a), a, Application::Plain)
}

/// The kernels for factoring matrices of this shape, and for multiplying one and many columns by their Q.
pub(super) fn kernels(card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
    let plan = Plan::new(card, dtype, a);
    let passes = plan.tiling().passes(a);
    // Pairs of batch and columns: one column, a few columns in each of many matrices, and many columns.
    let widths = [(1, 1), (1 << 20, 4), (1, 1 << 20)];
    let applying = |placed: &PlacedPass| {
        widths.map(|(batch, cols)| apply::kernel_for(card, dtype, placed.pass, batch, cols))
    };
    let mut kernels = needed_kernels(card, dtype, a, None);
    if !matches!(plan, Plan::Vendor) {
        kernels.extend(passes.iter().flat_map(applying));
    }
    kernels
}

fn wide_panel_kernels(card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
    wide_panels::Plan::new(card, dtype, a).map_or(Vec::new(), |plan| plan.kernels(card, dtype, a))
}
