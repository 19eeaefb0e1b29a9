//! LU factorisation with partial pivoting, and the inverses and solves that eliminate in the same way.

mod blocked;
mod in_registers;

use super::cards::{Blocking, Card, logged};
use super::launch::{Factors, Form, Kernel, Launcher, Matrices, Region, Statuses};
use super::screening::Purpose;
use super::substitute::{self, Substitution};
use crate::backend::{RightSides, Scaling};
use crate::types::Op;
use crate::types::element::Kind;
use crate::{Result, Shape};
use blocked::Method;
use in_registers::{Elimination, Goal, Inversion2x2};

#[derive(Debug)]
enum InversePlan {
    Order2(Inversion2x2),
    InRegisters(Elimination),
    Blocked(Blocking),
    /// Factors the matrices, and then solves for the identity.
    FromFactors,
}

#[derive(Debug)]
enum SolvePlan {
    InRegisters(Elimination),
    FromFactors,
}

#[derive(Debug)]
enum FactorPlan {
    InRegisters(Elimination),
    Blocked(Blocking),
    Vendor,
}

/// `is_aligned` says whether the input and the result both start on multiples of 16 bytes.
fn plan_inverse(card: &Card, kind: Kind, a: Shape, is_aligned: bool) -> InversePlan {
    if a.rows == 2
        && is_aligned
        && let Some(plan) = Inversion2x2::plan(card, kind, a.batch)
    {
        return InversePlan::Order2(plan);
    }
    if let Some(plan) = Elimination::plan(card, kind, a, Goal::Inverse) {
        return InversePlan::InRegisters(plan);
    }
    blocked::plan(card, kind, a).map_or(InversePlan::FromFactors, InversePlan::Blocked)
}

fn plan_solve(card: &Card, kind: Kind, a: Shape, x: Shape) -> SolvePlan {
    let plan = Elimination::plan(card, kind, a, Goal::Solve).filter(|_| card.has_few_sides(x));
    plan.map_or(SolvePlan::FromFactors, SolvePlan::InRegisters)
}

fn plan_factor(card: &Card, kind: Kind, a: Shape) -> FactorPlan {
    if let Some(plan) = Elimination::plan(card, kind, a, Goal::Lu) {
        return FactorPlan::InRegisters(plan);
    }
    let blocking =
        blocked::plan(card, kind, a).filter(|&blocking| !card.prefers_vendor_lu(blocking, a.batch));
    blocking.map_or(FactorPlan::Vendor, FactorPlan::Blocked)
}

impl InversePlan {
    fn kernels(&self, card: &Card, kind: Kind, a: Shape) -> Vec<Kernel> {
        match self {
            Self::Order2(plan) => vec![plan.kernel(kind)],
            Self::InRegisters(plan) => vec![plan.kernel],
            Self::Blocked(blocking) => blocked::kernels(card, kind, a, *blocking, Method::GaussJordan),
            Self::FromFactors => kernels_from_factors(card, kind, a, a),
        }
    }
}

impl FactorPlan {
    fn kernels(&self, card: &Card, kind: Kind, a: Shape) -> Vec<Kernel> {
        match self {
            Self::InRegisters(plan) => vec![plan.kernel],
            Self::Blocked(blocking) => blocked::kernels(card, kind, a, *blocking, Method::Lu),
            Self::Vendor => Vec::new(),
        }
    }
}

fn kernels_from_factors(card: &Card, kind: Kind, a: Shape, x: Shape) -> Vec<Kernel> {
    let reading = (Form::Lu, Region::Whole, Op::Plain);
    let substitution = substitute::Problem { kind, x, is_shared: false, reading };
    [plan_factor(card, kind, a).kernels(card, kind, a), substitute::kernels_of(card, substitution)].concat()
}

/// The kernels for inverting, factoring and solving with matrices of this shape.
pub(super) fn kernels(card: &Card, kind: Kind, a: Shape) -> Vec<Kernel> {
    let solve = Elimination::plan(card, kind, a, Goal::Solve).map(|plan| plan.kernel);
    let inverse = plan_inverse(card, kind, a, true).kernels(card, kind, a);
    plan_factor(card, kind, a).kernels(card, kind, a).into_iter().chain(inverse).chain(solve).collect()
}

/// `x` may be `a`.
pub(super) fn inverse(
    launcher: Launcher<'_>,
    x: Matrices<'_>,
    a: Matrices<'_>,
    statuses: Statuses<'_>,
) -> Result<()> {
    let is_aligned = [x, a].iter().all(|matrices| matrices.address().is_multiple_of(16));
    let chosen = blocked::plan_within_clusters(
        launcher,
        a.shape,
        Method::GaussJordan,
        |card| plan_inverse(card, launcher.kind, a.shape, is_aligned),
        |plan| if let InversePlan::Blocked(blocking) = plan { Some(*blocking) } else { None },
    )?;
    match logged("inverse", chosen) {
        InversePlan::Order2(plan) => plan.invert(launcher, x, a, statuses),
        InversePlan::InRegisters(plan) => plan.invert(launcher, x, a, statuses),
        InversePlan::Blocked(blocking) => blocked::invert(launcher, blocking, x, a, statuses),
        InversePlan::FromFactors => solve_from_factors(launcher, x, a, RightSides::Identity, statuses),
    }
}

pub(super) fn solve(
    launcher: Launcher<'_>,
    x: Matrices<'_>,
    a: Matrices<'_>,
    b: Matrices<'_>,
    statuses: Statuses<'_>,
) -> Result<()> {
    match logged("solve", plan_solve(&launcher.card(), launcher.kind, a.shape, x.shape)) {
        SolvePlan::InRegisters(plan) => plan.solve(launcher, x, a, b, statuses),
        SolvePlan::FromFactors => solve_from_factors(launcher, x, a, RightSides::Columns(b), statuses),
    }
}

fn solve_from_factors(
    launcher: Launcher<'_>,
    x: Matrices<'_>,
    a: Matrices<'_>,
    b: RightSides<Matrices<'_>>,
    statuses: Statuses<'_>,
) -> Result<()> {
    launcher.load_all(kernels_from_factors(&launcher.card(), launcher.kind, a.shape, x.shape))?;
    let lu = launcher.matrices(a.shape)?;
    let pivots = launcher.workspace((a.shape.batch, a.shape.rows, 1), size_of::<i32>())?;
    let factor_codes = launcher.workspace(statuses.codes.shape, 1)?;
    let shifts = launcher.shifts_for(a)?;
    let [lu, pivots, factor_codes, shifts] =
        [&lu, &pivots, &factor_codes, &shifts].map(|each| each.matrices());

    let outputs = LuOutputs { lu, pivots, scaling: Scaling::Kept(shifts) };
    factor(launcher, outputs, a, Statuses { codes: factor_codes, ..statuses })?;
    let factors = Factors::Lu { pivots, scaling: outputs.scaling };
    substitute::solve(
        launcher,
        Substitution { x, a: lu, factors, b, factor_codes: Some(factor_codes) },
        statuses,
    )
}

/// Where an LU factorisation goes.
#[derive(Clone, Copy)]
pub(super) struct LuOutputs<'a> {
    pub(super) lu: Matrices<'a>,
    pub(super) pivots: Matrices<'a>,
    pub(super) scaling: Scaling<Matrices<'a>>,
}

/// The factors may overwrite `a`.
pub(super) fn factor(
    launcher: Launcher<'_>,
    outputs: LuOutputs<'_>,
    a: Matrices<'_>,
    statuses: Statuses<'_>,
) -> Result<()> {
    let chosen = blocked::plan_within_clusters(
        launcher,
        a.shape,
        Method::Lu,
        |card| plan_factor(card, launcher.kind, a.shape),
        |plan| if let FactorPlan::Blocked(blocking) = plan { Some(*blocking) } else { None },
    )?;
    let (LuOutputs { lu, pivots, .. }, codes) = (outputs, statuses.codes);
    match logged("lu", chosen) {
        FactorPlan::InRegisters(plan) => plan.factor(launcher, outputs, a, statuses),
        FactorPlan::Blocked(blocking) => with_screening(launcher, outputs, a, statuses, || {
            blocked::factor(launcher, blocking, lu, pivots, codes)
        }),
        FactorPlan::Vendor => with_screening(launcher, outputs, a, statuses, || {
            launcher.getrf(lu, pivots, codes)?;
            // A pivot that overflowed would give a finite, wrong solution.
            launcher.fail_non_finite(lu, Region::Whole, codes)
        }),
    }
}

/// Copies `a` to the factors' place, and runs `factor_in_place` between the checks and the scaling
/// that keep it in range.
fn with_screening(
    launcher: Launcher<'_>,
    outputs: LuOutputs<'_>,
    a: Matrices<'_>,
    statuses: Statuses<'_>,
    factor_in_place: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let temporary_shifts;
    let (purpose, shifts) = match outputs.scaling {
        Scaling::Kept(shifts) => (Purpose::ScaledLu, shifts),
        Scaling::Undone => {
            temporary_shifts = launcher.shifts_for(a)?;
            (Purpose::Lu, temporary_shifts.matrices())
        }
    };
    launcher.screen_and_equilibrate(outputs.lu, a, purpose, shifts, statuses)?;
    factor_in_place()?;
    launcher.finish_factoring(outputs.lu, purpose, shifts, statuses)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inverse_plan(card: Card, n: usize, is_aligned: bool) -> InversePlan {
        let batch = if n == 2 { 1 << 20 } else { 1 };
        plan_inverse(&card, Kind::F32, (batch, n, n).into(), is_aligned)
    }

    #[test]
    fn the_order_chooses_the_kernel() {
        assert!(matches!(inverse_plan(Card::h100(), 2, true), InversePlan::Order2(_)));
        assert!(matches!(inverse_plan(Card::h100(), 2, false), InversePlan::InRegisters(_)));
        assert!(matches!(inverse_plan(Card::h100(), 128, true), InversePlan::InRegisters(_)));
        assert!(matches!(inverse_plan(Card::h100(), 129, true), InversePlan::Blocked(_)));
    }

    #[test]
    fn small_work_shares_the_kernel_of_its_class() {
        let card = Card::h100();
        let kernel = |batch, n| {
            let a = (batch, n, n).into();
            format!("{:?}", plan_inverse(&card, Kind::F64, a, true).kernels(&card, Kind::F64, a))
        };
        assert_eq!(kernel(1, 17), kernel(1000, 31));
        assert_ne!(kernel(1, 31), kernel(1, 32));
        assert_ne!(kernel(1, 31), kernel(1, 33));
        assert_ne!(kernel(100_000, 17), kernel(100_000, 18));
    }

    #[test]
    fn a_lesser_card_gets_a_plan_that_it_can_run() {
        let little_shared_memory = Card { shared_bytes: 48 << 10, ..Card::h100() };
        assert!(matches!(inverse_plan(little_shared_memory, 128, true), InversePlan::Blocked(_)));

        let no_clusters = Card { largest_cluster: 1, ..Card::h100() };
        let plan = inverse_plan(no_clusters, 1000, true);
        assert!(matches!(plan, InversePlan::Blocked(Blocking { most_blocks: 1, starts_early: false, .. })));
        assert!(matches!(inverse_plan(no_clusters, 8192, true), InversePlan::FromFactors));
    }

    #[test]
    fn without_clusters_one_large_matrix_goes_to_the_vendor_and_a_batch_does_not() {
        let card = Card { largest_cluster: 1, ..Card::h100() };
        let is_blocked =
            |kind, batch, n| matches!(plan_factor(&card, kind, (batch, n, n).into()), FactorPlan::Blocked(_));
        for kind in [Kind::F32, Kind::F64] {
            assert!(is_blocked(kind, 1, 2048));
            assert!(!is_blocked(kind, 1, 2049));
            assert!(is_blocked(kind, 2, 4096));
        }
    }

    #[test]
    fn without_our_kernels_every_order_goes_to_the_vendor() {
        let card = Card { allows_own_kernels: false, ..Card::h100() };
        for n in [2, 32, 1000] {
            assert!(matches!(inverse_plan(card, n, true), InversePlan::FromFactors));
            assert!(matches!(plan_factor(&card, Kind::F64, (n, n).into()), FactorPlan::Vendor));
        }
    }
}
