//! The vendor's route: its routines, between the checks that they lack.

use super::blas::{Gemm, Window};
use super::job::{Job, Outcome, Slab};
use super::support::Part;
use super::{Factors, Product, Substitution};
use crate::backend::Op;
use crate::{Result, Triangle};

pub(super) fn factor_lu(
    job: Job<'_>,
    lu: Slab<'_>,
    pivots: Slab<'_>,
    a: Slab<'_>,
    codes: Slab<'_>,
) -> Result<()> {
    let info = job.workspace(codes.shape, 4)?;
    job.clear(codes)?;
    job.screen(Some(lu), a, Part::WHOLE, codes)?;
    job.getrf(lu, pivots, info.slab())?;
    job.take_info(info.slab(), Some(lu), codes)?;
    // A pivot that overflowed would give a finite, wrong solution.
    job.screen(None, lu, Part::WHOLE, codes)
}

pub(super) fn cholesky(job: Job<'_>, l: Slab<'_>, a: Slab<'_>, outcome: Outcome<'_>) -> Result<()> {
    let info = job.workspace(outcome.codes.shape, 4)?;
    job.clear(outcome.codes)?;
    job.screen(Some(l), a, Part::HERMITIAN, outcome.codes)?;
    job.potrf(l, info.slab())?;
    job.take_info(info.slab(), None, outcome.codes)?;
    job.screen(Some(l), l, Part::HERMITIAN, outcome.codes)?;
    job.settle(l, outcome, None)
}

pub(super) fn substitute(job: Job<'_>, task: Substitution<'_>, outcome: Outcome<'_>) -> Result<()> {
    let Substitution { x, a, b, mut earlier, .. } = task;
    let (load, screened) =
        (|| b.map_or_else(|| job.identity(x), |b| job.copy(x, b)), job.workspace((a.shape.batch, 1, 1), 1)?);
    match task.factors {
        Factors::Lu(pivots) => job.getrs(x, a, pivots, b)?,
        Factors::Cholesky => {
            load()?;
            job.trsm(x, a, Triangle::Lower, Op::Plain)?;
            job.trsm(x, a, Triangle::Lower, Op::Adjoint)?;
        }
        Factors::Triangular(triangle, op) => {
            let codes = *earlier.insert(screened.slab());
            job.clear(codes)?;
            job.screen(None, a, triangle.into(), codes)?;
            if !triangle.is_unit() {
                job.find_zero_pivots(a, codes)?;
            }
            load()?;
            job.trsm(x, a, triangle, op)?;
        }
    }
    job.clear(outcome.codes)?;
    job.screen(None, x, Part::WHOLE, outcome.codes)?;
    job.settle(x, outcome, earlier)
}

pub(super) fn product(job: Job<'_>, task: Product<'_>) -> Result<()> {
    let Product { mut c, a, mut b, depth, alpha, beta } = task;
    if task.shares_left() {
        (c, b.0) = (c.joined(), b.0.joined());
    }
    let [a, b] = [a, b].map(|(slab, op)| Window { op, ..slab.window(0, 0) });
    let (extents, tf32) =
        ([c.shape.rows, c.shape.cols, depth], job.scope.running().context().settings().tf32());
    // SAFETY: the windows are whole matrices of shapes that agree, and `c` is borrowed exclusively.
    unsafe { job.gemm(Gemm { c: c.window(0, 0), a, b, extents, alpha, beta, tf32 }) }
}
