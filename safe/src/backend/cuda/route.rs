//! Hands each operation to our kernels where `tuning` has a plan for it, and else to the vendor's.

use super::job::{Job, Outcome, Slab};
use super::scaling::ScaledFor;
use super::small::{self, Goal, Plan};
use super::{Factors, Product, Substitution, blocked, tensor, tuning, vendor};
use crate::Result;
use crate::backend::Op;
use crate::cuda::has_compiler;
use crate::settings::Route;

fn allows_ours(job: Job<'_>) -> bool {
    job.route == Route::Auto && has_compiler(job.scope.running().context().settings())
}

fn usable(job: Job<'_>, plan: Option<Plan>) -> Option<Plan> {
    let most = job.scope.running().context().properties().max_shared_memory as usize;
    plan.filter(|plan| plan.shared_bytes <= most && allows_ours(job))
}

fn elimination(job: Job<'_>, a: Slab<'_>, goal: Goal) -> Option<Plan> {
    usable(job, Plan::elimination(job.kind, a.shape.rows, a.shape.batch, goal))
}

fn blocking(job: Job<'_>, a: Slab<'_>, jordan: bool) -> Result<Option<tuning::Blocking>> {
    if allows_ours(job) { blocked::plan(job, a, jordan) } else { Ok(None) }
}

/// `x` may be `a`.
pub(super) fn inverse(job: Job<'_>, x: Slab<'_>, a: Slab<'_>, outcome: Outcome<'_>) -> Result<()> {
    let is_aligned = [x, a].iter().all(|slab| slab.entry(0, 0) % 16 == 0);
    if let Some(plan) = usable(job, Plan::inverse_2x2(job.kind).filter(|_| a.shape.rows == 2 && is_aligned)) {
        return small::invert_2x2(job, plan, x, a, outcome);
    }
    if let Some(plan) = elimination(job, a, Goal::Inverse) {
        return small::eliminate(job, plan, x, a, None, None, outcome);
    }
    match blocking(job, a, true)? {
        Some(blocking) => blocked::invert(job, blocking, x, a, outcome),
        None => solve_by_factors(job, x, a, None, outcome),
    }
}

pub(super) fn solve(job: Job<'_>, x: Slab<'_>, a: Slab<'_>, b: Slab<'_>, outcome: Outcome<'_>) -> Result<()> {
    match elimination(job, a, Goal::Solve).filter(|_| has_few_sides(x)) {
        Some(plan) => small::eliminate(job, plan, x, a, Some(b), None, outcome),
        None => solve_by_factors(job, x, a, Some(b), outcome),
    }
}

fn has_few_sides(x: Slab<'_>) -> bool {
    tuning::has_few_sides(x.shape.rows, x.shape.cols, x.shape.batch)
}

fn solve_by_factors(
    job: Job<'_>,
    x: Slab<'_>,
    a: Slab<'_>,
    b: Option<Slab<'_>>,
    outcome: Outcome<'_>,
) -> Result<()> {
    let (factors, pivots) = (job.matrices(a.shape)?, job.workspace((a.shape.batch, a.shape.rows, 1), 4)?);
    let earlier = job.workspace(outcome.codes.shape, 1)?;
    let shifts = job.shifts_for(a)?;
    lu(
        job,
        factors.slab(),
        pivots.slab(),
        Some(shifts.slab()),
        a,
        Outcome { codes: earlier.slab(), ..outcome },
    )?;
    substitute(
        job,
        Substitution {
            x,
            a: factors.slab(),
            factors: Factors::Lu { pivots: pivots.slab(), shifts: Some(shifts.slab()) },
            b,
            earlier: Some(earlier.slab()),
        },
        outcome,
    )
}

/// `lu` may be `a`. With `kept_shifts`, the factors stay those of the equilibrated matrices.
pub(super) fn lu(
    job: Job<'_>,
    lu: Slab<'_>,
    pivots: Slab<'_>,
    kept_shifts: Option<Slab<'_>>,
    a: Slab<'_>,
    outcome: Outcome<'_>,
) -> Result<()> {
    if let Some(plan) = elimination(job, a, Goal::Lu) {
        return small::eliminate(job, plan, lu, a, Some(pivots), kept_shifts, outcome);
    }
    let blocking = blocking(job, a, false)?;
    let factor = |purpose, shifts| {
        job.screen_and_equilibrate(lu, a, purpose, shifts, outcome.codes)?;
        match blocking {
            Some(blocking) => blocked::factor_lu(job, blocking, lu, pivots, outcome.codes),
            None => vendor::factor_lu(job, lu, pivots, outcome.codes),
        }?;
        job.finish_factoring(lu, purpose, shifts, outcome)
    };
    match kept_shifts {
        Some(shifts) => factor(ScaledFor::Solving, shifts),
        None => factor(ScaledFor::Lu, job.shifts_for(a)?.slab()),
    }
}

/// `l` may be `a`.
pub(super) fn cholesky(job: Job<'_>, l: Slab<'_>, a: Slab<'_>, outcome: Outcome<'_>) -> Result<()> {
    match usable(job, Plan::cholesky(job.kind, a.shape.rows, a.shape.batch)) {
        Some(plan) => small::cholesky(job, plan, l, a, outcome),
        None => vendor::cholesky(job, l, a, outcome),
    }
}

pub(super) fn substitute(job: Job<'_>, task: Substitution<'_>, outcome: Outcome<'_>) -> Result<()> {
    match usable(job, Plan::for_substitution(job.kind, &task)).filter(|_| has_few_sides(task.x)) {
        Some(plan) => small::substitute(job, plan, task, outcome),
        None => vendor::substitute(job, task, outcome),
    }
}

pub(super) fn product(job: Job<'_>, task: Product<'_>) -> Result<()> {
    if let Some(plan) = tensor::Plan::new(job, task).filter(|_| allows_ours(job)) {
        return tensor::product(job, plan, task);
    }
    let plan = |Product { c, a, b, depth, .. }: Product<'_>| {
        let repeats = [a.0, b.0].map(|operand| operand.shape.batch < c.shape.batch);
        usable(job, Plan::product(job.kind, [c.shape.rows, c.shape.cols, depth], [a.1, b.1], repeats))
    };
    // One small matrix times many columns is a batch of products with one column.
    let by_columns = task.shares_left().then(|| Product {
        c: task.c.split_columns(),
        b: (task.b.0.split_columns(), Op::Plain),
        ..task
    });
    match [Some(task), by_columns].into_iter().flatten().find_map(|task| Some((plan(task)?, task))) {
        Some((plan, task)) => small::product(job, plan, task),
        None => vendor::product(job, task),
    }
}
