//! Multiplies by Q or by its adjoint.

use super::block::BlockPlan;
use super::copy_top::Part;
use super::factorisation::{ApplyArguments, Factorisation, MOST_VENDOR_ELEMENTS, PassOperands};
use super::tree::{Pass, PlacedPass};
use super::unblocked_qr;
use crate::backend::gpu::card::{Card, logged};
use crate::backend::gpu::launch::{Extents, Kernel, Launcher, Matrices, kernel_file, lanes_for};
use crate::backend::gpu::vendor::{FlatFactors, Pieces, is_batched};
use crate::backend::{Application, Tiling};
use crate::cuda::LaunchShape;
use crate::types::{DType, Op};
use crate::{Result, Shape};
use std::ops::Range;

const THREADS: usize = 128;

kernel_file! {
    struct Parameters for "apply_tile.cu" declares [Pass, PassOperands, ApplyArguments] {
        lanes: usize,
        rows: usize,
        cols: usize,
        is_stack: bool,
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Plan {
    /// Some columns of a tile are held in registers: by a team of lanes, or by a block on the tensor cores.
    InRegisters,
    /// A precompiled kernel works in global memory.
    Plain,
    Vendor(Pieces),
}

/// The kernel that applies a pass to `cols` columns of each of `batch` matrices.
pub(super) fn kernel_for(card: &Card, dtype: DType, pass: Pass, batch: usize, cols: usize) -> Kernel {
    let in_blocks = BlockPlan::new(card, dtype, pass, batch, cols);
    in_blocks.map_or_else(|| parameters(card, pass, batch, cols).kernel(dtype), |plan| plan.kernel)
}

/// The columns of an identity that are left of a panel are still zero in its rows.
fn changed_cols(placed: &PlacedPass, out: Shape, application: Application) -> Range<usize> {
    match application {
        Application::Forming => placed.first..out.cols,
        Application::Plain | Application::Adjoint => 0..out.cols,
    }
}

/// The kernels that apply these passes to matrices of the shape `out`.
pub(super) fn applying_kernels(
    card: &Card,
    dtype: DType,
    passes: &[PlacedPass],
    out: Shape,
    application: Application,
) -> Vec<Kernel> {
    let kernel = |placed: &PlacedPass| {
        kernel_for(card, dtype, placed.pass, out.batch, changed_cols(placed, out, application).len())
    };
    passes.iter().map(kernel).collect()
}

fn parameters(card: &Card, pass: Pass, batch: usize, cols: usize) -> Parameters {
    let [lanes, rows, cols] = card.apply_shape(pass.height(), cols, batch * pass.tiles, pass.is_stack());
    Parameters { lanes, rows, cols, is_stack: pass.is_stack() }
}

/// Some columns that a pass is applied to.
pub(super) struct Update<'a> {
    pub(super) out: Matrices<'a>,
    /// It has the rows and columns of `out`, which it may be.
    pub(super) source: Matrices<'a>,
    pub(super) cols: Range<usize>,
    pub(super) op: Op,
}

impl Factorisation<'_> {
    /// Writes Q or Qᴴ times `source` to `out`. Both have as many rows as the factors. The factors and
    /// `source` each have the batch of `out`, or are one matrix.
    pub(in crate::backend::gpu) fn apply(
        self,
        launcher: Launcher<'_>,
        out: Matrices<'_>,
        source: Matrices<'_>,
        application: Application,
    ) -> Result<()> {
        let (card, a) = (launcher.card(), self.factors.shape);
        let is_shared = a.batch < out.shape.batch;
        let [out, source] = [out, source].map(|b| if is_shared { b.joined() } else { b });
        let op = if application == Application::Adjoint { Op::Adjoint } else { Op::Plain };
        let is_flat = self.tiling == Tiling::Flat;
        let flat = FlatFactors { packed: self.factors, taus: self.taus };
        let plan = if card.allows_own_kernels && (!is_flat || a.rows <= card.tile_height(launcher.dtype)) {
            Plan::InRegisters
        } else if is_flat && !is_batched(self.factors, out) && a.size() <= MOST_VENDOR_ELEMENTS {
            launcher.ormqr_pieces(out, flat, op)?.map_or(Plan::Plain, Plan::Vendor)
        } else {
            Plan::Plain
        };
        if let Plan::Vendor(pieces) = logged("apply_q", plan) {
            if source.address() != out.address() {
                launcher.copy_top(out, Part::Whole, source, None)?;
            }
            return launcher.ormqr(out, flat, op, pieces);
        }

        let mut passes = self.tiling.passes(a);
        if op == Op::Plain {
            passes.reverse();
        }
        if let Plan::InRegisters = plan {
            launcher.load_all(applying_kernels(&card, launcher.dtype, &passes, out.shape, application))?;
        }
        // Only the adjoint may have a separate source, and its first pass reads all the rows.
        let sources = std::iter::once(source).chain(std::iter::repeat(out));
        passes.iter().zip(sources).try_for_each(|(placed, source)| {
            let cols = changed_cols(placed, out.shape, application);
            self.apply_pass(launcher, &card, plan, *placed, Update { out, source, cols, op })
        })
    }

    pub(super) fn apply_pass(
        self,
        launcher: Launcher<'_>,
        card: &Card,
        plan: Plan,
        PlacedPass { pass, first, first_tau }: PlacedPass,
        Update { out, source, cols, op }: Update<'_>,
    ) -> Result<()> {
        let batch = out.shape.batch;
        let operands = PassOperands {
            out: out.submatrix(first, cols.start).into(),
            source: source.submatrix(first, cols.start).into(),
            factors: self.factors.submatrix(first, first).into(),
            taus: self.taus.entry(first_tau, 0).into(),
            tau_stride: self.taus.stride(),
            pass,
            cols: cols.len(),
            op,
        };
        if let Plan::InRegisters = plan
            && let Some(plan) = BlockPlan::new(card, launcher.dtype, pass, batch, cols.len())
        {
            // SAFETY: the pass is one of these factors and taus. The columns are within `out` and `source`,
            // which have the factors' rows.
            return unsafe { logged("apply_pass", plan).launch(launcher, operands) };
        }

        let (kernel, name, lanes, cols_in_team) = if let Plan::InRegisters = plan {
            let parameters = parameters(card, pass, batch, cols.len());
            (parameters.kernel(launcher.dtype), "apply", parameters.lanes, parameters.cols)
        } else {
            (unblocked_qr::FILE.kernel(launcher.dtype), "apply_plainly", lanes_for(pass.height()), 1)
        };
        let teams = Shape { batch, rows: cols.len().div_ceil(cols_in_team), cols: pass.tiles };
        let arguments = ApplyArguments { operands, teams: Extents::of(teams), lanes: lanes as i32 };
        let shape = LaunchShape::blocks((teams.len() * lanes).div_ceil(THREADS), THREADS as u32)
            .starting_early(matches!(plan, Plan::InRegisters) && card.starts_early());
        // SAFETY: as above, and a team's registers hold a tile of the pass.
        unsafe { launcher.launch(kernel, name, shape, arguments) }
    }
}
