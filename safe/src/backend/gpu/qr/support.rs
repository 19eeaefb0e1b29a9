//! The precompiled kernels around a QR factorisation.

use super::apply::{ApplyArguments, PassOperands};
use super::tree::Pass;
use crate::backend::PhaseStep;
use crate::backend::RightSides;
use crate::backend::gpu::launch::{
    In, Launcher, Matrices, Out, Outcomes, Places, Real, Scalar, Statuses, SubmatrixBatch, cuda_struct,
    lanes_for, precompiled_file,
};
use crate::cuda::LaunchShape;
use crate::types::{Op, shared_enum};
use crate::{Result, Shape};

precompiled_file!(FILE for "qr_support" declares [
    Part,
    CopyTopArguments,
    ScaleColumnsArguments,
    ScreenArguments,
    FactorPlainlyArguments,
    Pass,
    PassOperands,
    ApplyArguments,
]);

shared_enum! {
    /// What a copy takes from its source.
    pub(in crate::backend::gpu) enum Part: u32 {
        Whole,
        Upper,
        /// The source is not read.
        Identity,
    }
}

cuda_struct! {
    struct CopyTopArguments {
        out: SubmatrixBatch,
        source: SubmatrixBatch,
        factors: SubmatrixBatch,
        /// The elements that are written.
        places: Places,
        source_rows: usize,
        phased_rows: usize,
        part: Part,
        /// How the phases are read.
        op: Op,
    }

    struct ScaleColumnsArguments {
        out: Out<Scalar>,
        a: In<Scalar>,
        /// The largest magnitude in each column.
        largest: In<Real>,
        places: Places,
    }

    struct FactorPlainlyArguments {
        factors: SubmatrixBatch,
        taus: Out<Scalar>,
        batch: usize,
        rows: usize,
        cols: usize,
        /// The threads of one matrix: a power of two up to 32, or the block.
        members: i32,
    }

    struct ScreenArguments {
        result: SubmatrixBatch,
        /// The top rows of the result, in which any failure shows.
        screened: Places,
        batch: usize,
        norms: Out<Real>,
        norms_each: usize,
        /// If this is not null, it gets the rank that was found for each matrix, or 0 if that failed.
        ranks: Out<u32>,
        found_ranks: In<u32>,
        found_rank_stride: usize,
        outcomes: Outcomes,
        log_fillers: u32,
    }
}

/// What least squares gives beside its solutions.
#[derive(Clone, Copy)]
pub(in crate::backend::gpu) struct FitDetails<'a> {
    pub(in crate::backend::gpu) residuals: Matrices<'a>,
    pub(in crate::backend::gpu) ranks: Matrices<'a>,
    /// It has the batch of the factored matrices.
    pub(in crate::backend::gpu) found_ranks: Matrices<'a>,
}

impl Launcher<'_> {
    /// Copies the top rows of `source` to `out`, with zeros under them. Both have the same columns.
    pub(in crate::backend::gpu) fn copy_top(
        self,
        out: Matrices<'_>,
        part: Part,
        source: Matrices<'_>,
        phases: Option<(Matrices<'_>, Op)>,
    ) -> Result<()> {
        let (factors, op) = phases.unwrap_or((source, Op::Plain));
        let phased_rows = if phases.is_some() { factors.shape.rows.min(factors.shape.cols) } else { 0 };
        let is_in_place = part == Part::Whole && source.address() == out.address();
        let written = if is_in_place { Shape { rows: phased_rows, ..out.shape } } else { out.shape };
        let arguments = CopyTopArguments {
            out: out.submatrix(0, 0).into(),
            source: source.submatrix(0, 0).into(),
            factors: factors.submatrix(0, 0).into(),
            places: Places::of(written),
            source_rows: source.shape.rows,
            phased_rows,
            part,
            op,
        };
        // SAFETY: the kernel reads only the rows that the source has, and only the factors' diagonal. Each
        // batch is that of `out` or one.
        unsafe { self.launch_threads(&FILE, "copy_top", written.len(), arguments) }
    }

    /// Clears the first `rows` of `out`, which has at least so many.
    pub(in crate::backend::gpu) fn clear_top(self, out: Matrices<'_>, rows: usize) -> Result<()> {
        let (top, places) = (out.submatrix(0, 0).into(), Places::of(Shape { rows, ..out.shape }));
        let arguments = CopyTopArguments {
            out: top,
            source: top,
            factors: top,
            places,
            source_rows: 0,
            phased_rows: 0,
            part: Part::Whole,
            op: Op::Plain,
        };
        // SAFETY: the places are within `out`, and nothing is read.
        unsafe { self.launch_threads(&FILE, "copy_top", places.count, arguments) }
    }

    pub(in crate::backend::gpu) fn apply_phases(
        self,
        out: Matrices<'_>,
        factors: Matrices<'_>,
        step: PhaseStep<Matrices<'_>>,
    ) -> Result<()> {
        let (part, source, op) = match step {
            PhaseStep::R => (Part::Upper, factors, Op::Adjoint),
            PhaseStep::BeforeQ(RightSides::Identity) => (Part::Identity, out, Op::Plain),
            PhaseStep::BeforeQ(RightSides::Columns(b)) => (Part::Whole, b, Op::Plain),
            PhaseStep::AfterAdjoint => (Part::Whole, out, Op::Adjoint),
        };
        self.copy_top(out, part, source, Some((factors, op)))
    }

    /// Factors the finite `a` in place. `taus` has one for each step.
    pub(super) fn factor_plainly(self, a: Matrices<'_>, taus: Matrices<'_>) -> Result<()> {
        const THREADS: usize = 256;
        let Shape { batch, rows, cols } = a.shape;
        let members = if a.shape.size() > 2048 { THREADS } else { lanes_for(rows) };
        let factors = a.submatrix(0, 0).into();
        let arguments =
            FactorPlainlyArguments { factors, taus: taus.into(), batch, rows, cols, members: members as i32 };
        let shape = LaunchShape::blocks((batch * members).div_ceil(THREADS), THREADS as u32);
        // SAFETY: the extents are those of `a`, and each of its matrices has its taus.
        unsafe { self.launch(FILE.kernel(self.kind), "factor_plainly", shape, arguments) }
    }

    /// Runs the kernel `name`, which scales the columns of `a` into `out`.
    pub(super) fn scale_columns(
        self,
        name: &str,
        out: Matrices<'_>,
        a: Matrices<'_>,
        largest: Matrices<'_>,
    ) -> Result<()> {
        let places = Places::of(a.shape);
        let arguments =
            ScaleColumnsArguments { out: out.into(), a: a.into(), largest: largest.into(), places };
        // SAFETY: both have one shape, and each column has its largest magnitude.
        unsafe { self.launch_threads(&FILE, name, a.len(), arguments) }
    }

    /// Fails each matrix that has NaN or infinity in the first `rows` of its result, or among its residuals.
    pub(in crate::backend::gpu) fn conclude(
        self,
        result: Matrices<'_>,
        rows: usize,
        details: Option<FitDetails<'_>>,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        self.clear(statuses.codes)?;
        self.add_failures(result, rows, details, statuses)
    }

    /// The same after a step that has written the codes. A matrix that failed there keeps its reason.
    pub(in crate::backend::gpu) fn add_failures(
        self,
        result: Matrices<'_>,
        rows: usize,
        details: Option<FitDetails<'_>>,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        /// So many threads fill the card. More would only slow the usual case, in which nothing has failed.
        const MOST_FILLERS: usize = 1 << 16;
        let (batch, screened) = (result.shape.batch, Shape { rows, ..result.shape });
        let log_fillers = (MOST_FILLERS / batch).clamp(1, result.shape.size()).ilog2();
        let arguments = ScreenArguments {
            result: result.submatrix(0, 0).into(),
            screened: Places::of(screened),
            batch,
            norms: details.map(|details| details.residuals).into(),
            norms_each: details.map_or(0, |details| details.residuals.shape.size()),
            ranks: details.map(|details| details.ranks).into(),
            found_ranks: details.map(|details| details.found_ranks).into(),
            found_rank_stride: details.map_or(0, |details| details.found_ranks.stride()),
            outcomes: statuses.into(),
            log_fillers,
        };
        // SAFETY: each matrix of the result has a code, and its details if there are any. It has a residual for
        // each column, and so no more of those than screened entries.
        unsafe {
            self.launch_threads(&FILE, "mark_non_finite", screened.len(), arguments)?;
            self.launch_threads(&FILE, "fill_failed", batch << log_fillers, arguments)
        }
    }
}
