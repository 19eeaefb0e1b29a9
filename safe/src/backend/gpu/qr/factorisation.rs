//! The packed factors, and the operands of one pass over them.

use super::tile::{FactorTileArguments, Output, TilePlan};
use super::tree::{Pass, PlacedPass};
use crate::Result;
use crate::backend::Tiling;
use crate::backend::gpu::launch::{
    Extents, In, Launcher, Matrices, Outcomes, Scalar, Statuses, SubmatrixBatch, cuda_struct,
};
use crate::types::Op;

/// The vendor's routines count the elements of a matrix in 32 bits.
pub(super) const MOST_VENDOR_ELEMENTS: usize = i32::MAX as usize;

/// Packed factors, with the taus that `tiling` gives them.
#[derive(Clone, Copy)]
pub(in crate::backend::gpu) struct Factorisation<'a> {
    pub(in crate::backend::gpu) factors: Matrices<'a>,
    pub(in crate::backend::gpu) taus: Matrices<'a>,
    pub(in crate::backend::gpu) tiling: Tiling,
}

cuda_struct! {
    /// Each submatrix starts at the pass's first row.
    pub(super) struct PassOperands {
        out: SubmatrixBatch,
        /// It may be `out`.
        source: SubmatrixBatch,
        factors: SubmatrixBatch,
        taus: In<Scalar>,
        /// The taus from one matrix to the next.
        tau_stride: usize,
        pass: Pass,
        cols: usize,
        op: Op,
    }

    pub(super) struct ApplyArguments {
        operands: PassOperands,
        /// The grid of teams: a team's row is its set of columns, and its column is its tile.
        teams: Extents,
        /// The lanes of a team, which only `apply_plainly` takes at run time.
        lanes: i32,
    }
}

impl Factorisation<'_> {
    /// Factors `cols` columns of `a` from the pass's first one on.
    pub(super) fn factor_pass(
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
        // SAFETY: the tile was planned for this pass, which is one of these factors and taus. `a` has their
        // shape.
        unsafe { tile.launch(launcher, arguments) }
    }
}
