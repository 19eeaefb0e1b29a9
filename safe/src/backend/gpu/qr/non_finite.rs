//! Fails the matrices whose results are not finite.

use crate::backend::gpu::launch::{
    Extents, In, Launcher, Matrices, Out, Outcomes, Real, Statuses, SubmatrixBatch, cuda_struct,
    precompiled_file,
};
use crate::{Result, Shape};

precompiled_file!(FILE for "non_finite" declares [NonFiniteArguments]);

cuda_struct! {
    struct NonFiniteArguments {
        result: SubmatrixBatch,
        /// The top rows of the result, in which any failure shows.
        checked: Extents,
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
    /// One rank for each factored matrix, which several systems may share.
    pub(in crate::backend::gpu) found_ranks: Matrices<'a>,
}

impl Launcher<'_> {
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

    /// As [`conclude`](Self::conclude), but the codes are written already. A failed matrix keeps its code.
    pub(in crate::backend::gpu) fn add_failures(
        self,
        result: Matrices<'_>,
        rows: usize,
        details: Option<FitDetails<'_>>,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        /// This many threads fill the card. More would only slow the usual case, in which nothing has failed.
        const MOST_FILLERS: usize = 1 << 16;
        let (batch, checked) = (result.shape.batch, Shape { rows, ..result.shape });
        let log_fillers = (MOST_FILLERS / batch).clamp(1, result.shape.size()).ilog2();
        let arguments = NonFiniteArguments {
            result: result.submatrix(0, 0).into(),
            checked: Extents::of(checked),
            batch,
            norms: details.map(|details| details.residuals).into(),
            norms_each: details.map_or(0, |details| details.residuals.shape.size()),
            ranks: details.map(|details| details.ranks).into(),
            found_ranks: details.map(|details| details.found_ranks).into(),
            found_rank_stride: details.map_or(0, |details| details.found_ranks.stride()),
            outcomes: statuses.into(),
            log_fillers,
        };
        // SAFETY: each matrix of the result has a code, and its details if there are any. It has a residual
        // for each column, and so no more of those than checked entries.
        unsafe {
            self.launch_threads(&FILE, "mark_non_finite", checked.len(), arguments)?;
            self.launch_threads(&FILE, "fill_failed", batch << log_fillers, arguments)
        }
    }
}
