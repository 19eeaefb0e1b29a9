//! The vendor's route: its routines, between the checks that they lack.

use super::blas::Gemm;
use super::job::{Job, Outcome, Slab};
use super::scaling::ScaledFor;
use super::support::Part;
use super::{Factors, Product, Substitution, long_product, tuning};
use crate::backend::{Op, code};
use crate::{Result, Triangle};

/// Factors the finite matrices `lu` in place.
pub(super) fn factor_lu(job: Job<'_>, lu: Slab<'_>, pivots: Slab<'_>, codes: Slab<'_>) -> Result<()> {
    let info = job.workspace(codes.shape, 4)?;
    job.getrf(lu, pivots, info.slab())?;
    job.take_info(info.slab(), Some(lu), codes)?;
    // A pivot that overflowed would give a finite, wrong solution.
    job.screen(None, lu, Part::WHOLE, codes)
}

pub(super) fn cholesky(job: Job<'_>, l: Slab<'_>, a: Slab<'_>, outcome: Outcome<'_>) -> Result<()> {
    let codes = outcome.codes;
    let (info, shifts) = (job.workspace(codes.shape, 4)?, job.shifts_for(a)?);
    job.screen_and_equilibrate(l, a, ScaledFor::Cholesky, shifts.slab(), codes)?;
    job.potrf(l, info.slab())?;
    job.take_info(info.slab(), None, codes)?;
    // cuSOLVER may report success after a pivot that is not positive. The input was finite, so a root
    // of zero or NaN in the factor has no other cause.
    job.screen_for(Some(l), l, Part::HERMITIAN, code::NOT_POSITIVE_DEFINITE, codes)?;
    job.find_zero_pivots(l, code::NOT_POSITIVE_DEFINITE, codes)?;
    job.finish_factoring(l, ScaledFor::Cholesky, shifts.slab(), outcome)
}

pub(super) fn substitute(job: Job<'_>, task: Substitution<'_>, outcome: Outcome<'_>) -> Result<()> {
    let Substitution { x, a, b, .. } = task;
    let screened = job.workspace((a.shape.batch, 1, 1), 1)?;
    let factor_codes = task.earlier.unwrap_or(screened.slab());
    let side_shifts = job.workspace((x.shape.batch, x.shape.cols, 1), size_of::<i16>())?;
    match (b, task.factors) {
        (Some(_), _) => job.scale_sides(&task, side_shifts.slab())?,
        (None, Factors::Lu { .. }) => {}
        (None, _) => job.identity(x)?,
    }
    match task.factors {
        Factors::Lu { pivots, .. } => job.getrs(x, a, pivots, b.is_none())?,
        Factors::Cholesky => {
            job.trsm(x, a, Triangle::Lower, Op::Plain)?;
            job.trsm(x, a, Triangle::Lower, Op::Adjoint)?;
        }
        Factors::Triangular(triangle, op) => {
            job.clear(factor_codes)?;
            job.screen(None, a, triangle.into(), factor_codes)?;
            if !triangle.is_unit() {
                job.find_zero_pivots(a, code::SINGULAR, factor_codes)?;
            }
            job.trsm(x, a, triangle, op)?;
        }
    }
    job.clear(outcome.codes)?;
    job.finish_solutions(&task, side_shifts.slab(), factor_codes, outcome.codes)?;
    job.settle(x, outcome, Some(factor_codes))
}

pub(super) fn product(job: Job<'_>, task: Product<'_>) -> Result<()> {
    let Product { mut c, a, mut b, depth, alpha, beta } = task;
    if task.shares_left() {
        (c, b.0) = (c.joined(), b.0.joined());
    }
    let [a, b] = [a, b].map(|(slab, op)| slab.window(0, 0).read_as(op));
    let (extents, tf32) =
        ([c.shape.rows, c.shape.cols, depth], job.scope.running().context().settings().tf32());
    let gemm = Gemm { c: c.window(0, 0), a, b, extents, batch: c.shape.batch, alpha, beta, tf32 };
    // SAFETY: the windows are whole matrices of shapes that agree, and `c` is borrowed exclusively.
    unsafe {
        match tuning::terms_in_a_run(extents) {
            Some(terms) => long_product::product(job, gemm, c, terms),
            None => job.gemm(gemm),
        }
    }
}
