//! LU factorisation with partial pivoting, and the inverses and solves that eliminate in the same way.

mod blocked;
mod in_registers;
mod outputs;
mod tuning;

pub(super) use outputs::LuOutputs;

use super::card::{Card, Tunable, logged};
use super::determinant::{self, Determinants};
use super::input_check::Purpose;
use super::launch::{Factors, Form, Kernel, Launcher, Matrices, Statuses, Uplo, Workspace, runs};
use super::substitute::{self, Substitution};
use super::suspects::{self, CAREFUL, PROBES, Pivots, Records, ScreenedFactors};
use crate::backend::{Notation, RightHandSides};
use crate::types::{DType, Op};
use crate::{Result, Shape};
use blocked::{Blocking, Method};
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
fn plan_inverse(card: &Card, dtype: DType, a: Shape, is_aligned: bool) -> InversePlan {
    let is_order_2 = a.rows == 2 && is_aligned;
    let candidates: [&dyn Fn() -> Option<InversePlan>; 3] = [
        &|| is_order_2.then(|| Inversion2x2::plan(card, dtype, a.batch))?.map(InversePlan::Order2),
        &|| Elimination::plan(card, dtype, a, Goal::Inverse).map(InversePlan::InRegisters),
        &|| blocked::plan(card, dtype, a).map(InversePlan::Blocked),
    ];
    card.first_plan(Tunable::WithoutInversePlan, &candidates).unwrap_or(InversePlan::FromFactors)
}

fn plan_solve(card: &Card, dtype: DType, a: Shape, x: Shape) -> SolvePlan {
    // A matrix that the whole batch shares is factored only once.
    let suits = a.batch == x.batch && card.has_few_rhs(x);
    let plan = Elimination::plan(card, dtype, a, Goal::Solve).filter(|_| suits);
    plan.map_or(SolvePlan::FromFactors, SolvePlan::InRegisters)
}

fn plan_factor(card: &Card, dtype: DType, a: Shape) -> FactorPlan {
    if let Some(plan) = Elimination::plan(card, dtype, a, Goal::Lu) {
        return FactorPlan::InRegisters(plan);
    }
    let blocking =
        blocked::plan(card, dtype, a).filter(|&blocking| !card.prefers_vendor_lu(blocking, a.batch));
    blocking.map_or(FactorPlan::Vendor, FactorPlan::Blocked)
}

impl InversePlan {
    fn kernels(&self, card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
        match self {
            Self::Order2(plan) => vec![plan.kernel(dtype)],
            Self::InRegisters(plan) => vec![CAREFUL.kernel(dtype), plan.kernel],
            Self::Blocked(blocking) => blocked::kernels(card, dtype, a, *blocking, Method::GaussJordan),
            Self::FromFactors => kernels_from_factors(card, dtype, a, &[a]),
        }
    }
}

impl FactorPlan {
    fn kernels(&self, card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
        match self {
            Self::InRegisters(plan) => vec![plan.kernel],
            Self::Blocked(blocking) => blocked::kernels(card, dtype, a, *blocking, Method::Lu),
            Self::Vendor => Vec::new(),
        }
    }
}

/// The kernels that factor matrices of shape `a`, and then solve for `solutions` of each of these shapes.
fn kernels_from_factors(card: &Card, dtype: DType, a: Shape, solutions: &[Shape]) -> Vec<Kernel> {
    let reading = (Form::Lu, Uplo::Whole, Op::Plain);
    let substitution = |&x: &Shape| {
        substitute::kernels_of(card, substitute::Problem { dtype, x, is_shared: a.batch < x.batch, reading })
    };
    let factoring = plan_factor(card, dtype, a).kernels(card, dtype, a);
    let screen = [CAREFUL.kernel(dtype)].into_iter().chain(suspects::screen_kernels(dtype));
    screen.chain(factoring).chain(solutions.iter().flat_map(substitution)).collect()
}

/// The kernels for inverting, factoring and solving with matrices of this shape.
pub(super) fn kernels(card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
    let solve = Elimination::plan(card, dtype, a, Goal::Solve).map(|plan| plan.kernel);
    let inverse = inverse_kernels(card, dtype, a);
    let probed = [0, 1].map(|cols| with_probes(a, cols));
    kernels_from_factors(card, dtype, a, &probed).into_iter().chain(inverse).chain(solve).collect()
}

/// The kernels that invert matrices of this shape, and solve with them, in one launch.
pub(super) fn tile_kernels(card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
    let plans = [Goal::Inverse, Goal::Solve].map(|goal| Elimination::plan(card, dtype, a, goal));
    plans.into_iter().flatten().map(|plan| plan.kernel).collect()
}

/// The kernels that invert matrices of this shape.
pub(super) fn inverse_kernels(card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
    plan_inverse(card, dtype, a, true).kernels(card, dtype, a)
}

/// The kernels that solve for `x` with matrices of shape `a`.
pub(super) fn solve_kernels(card: &Card, dtype: DType, a: Shape, x: Shape) -> Vec<Kernel> {
    match plan_solve(card, dtype, a, x) {
        SolvePlan::InRegisters(plan) => vec![CAREFUL.kernel(dtype), plan.kernel],
        SolvePlan::FromFactors if suspects::has_few_rhs(x, a) => {
            kernels_from_factors(card, dtype, a, &[with_probes(a, x.cols)])
        }
        SolvePlan::FromFactors => kernels_from_factors(card, dtype, a, &[with_probes(a, 0), x]),
    }
}

/// The shape of the probes of `a`, behind `cols` right-hand sides.
fn with_probes(a: Shape, cols: usize) -> Shape {
    Shape { cols: cols + PROBES, ..a }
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
        |card| plan_inverse(card, launcher.dtype, a.shape, is_aligned),
        |plan| if let InversePlan::Blocked(blocking) = plan { Some(*blocking) } else { None },
    )?;
    match logged("inverse", chosen) {
        InversePlan::Order2(plan) => plan.invert(launcher, x, a, statuses),
        InversePlan::InRegisters(plan) => {
            launcher.load_all([CAREFUL.kernel(launcher.dtype), plan.kernel])?;
            plan.invert(launcher, x, a, statuses)?;
            launcher.invert_suspects(x, a, statuses)
        }
        InversePlan::Blocked(blocking) => with_originals(launcher, x, a, statuses, |x, a, statuses| {
            blocked::invert(launcher, blocking, x, a, statuses)
        }),
        InversePlan::FromFactors => with_originals(launcher, x, a, statuses, |x, a, statuses| {
            launcher.load_all(kernels_from_factors(&launcher.card(), launcher.dtype, a.shape, &[x.shape]))?;
            let factored = Factored::new(launcher, a, statuses)?;
            factored.substitute(launcher, x, RightHandSides::Identity, statuses)?;
            launcher.examine_inverses(x, a, &factored.records, statuses)
        }),
    }
}

/// Calls `invert` with an output that is separate from its input, since suspects are read again afterwards.
/// If `x` is `a`, it copies the batch one part at a time.
fn with_originals(
    launcher: Launcher<'_>,
    x: Matrices<'_>,
    a: Matrices<'_>,
    statuses: Statuses<'_>,
    invert: impl Fn(Matrices<'_>, Matrices<'_>, Statuses<'_>) -> Result<()>,
) -> Result<()> {
    const MOST_COPIED_BYTES: usize = 256 << 20;
    if x.address() != a.address() {
        return invert(x, a, statuses);
    }
    runs(a.shape.batch, (MOST_COPIED_BYTES / a.at(0).bytes()).max(1)).try_for_each(|part| {
        let (x, codes) = (x.slice(part.clone()), statuses.codes.slice(part));
        let copy = launcher.intermediate(x.shape)?;
        launcher.copy_triangle(copy.matrices(), x, Uplo::Whole)?;
        invert(x, copy.matrices(), Statuses { codes, ..statuses })
    })
}

/// `a` has the batch of `x`, or is one matrix.
pub(super) fn solve(
    launcher: Launcher<'_>,
    x: Matrices<'_>,
    a: Matrices<'_>,
    b: Matrices<'_>,
    statuses: Statuses<'_>,
) -> Result<()> {
    match logged("solve", plan_solve(&launcher.card(), launcher.dtype, a.shape, x.shape)) {
        SolvePlan::InRegisters(plan) => {
            launcher.load_all([CAREFUL.kernel(launcher.dtype), plan.kernel])?;
            plan.solve(launcher, x, a, b, statuses)?;
            launcher.solve_suspects(x, a, b, statuses)
        }
        SolvePlan::FromFactors => solve_from_factors(launcher, [x, a, b], statuses),
    }
}

fn solve_from_factors(
    launcher: Launcher<'_>,
    [x, a, b]: [Matrices<'_>; 3],
    statuses: Statuses<'_>,
) -> Result<()> {
    // With few right-hand sides, the probes are appended to them, since a substitution takes no longer for a
    // few columns than for one.
    let takes_probes_along = suspects::has_few_rhs(x.shape, a.shape);
    let probed = with_probes(a.shape, if takes_probes_along { x.shape.cols } else { 0 });
    launcher.load_all(solve_kernels(&launcher.card(), launcher.dtype, a.shape, x.shape))?;

    let (probes, probed) = (launcher.matrices(probed)?, launcher.matrices(probed)?);
    let (probes, probed) = (probes.matrices(), probed.matrices());
    launcher.copy_with_probes(probes, takes_probes_along.then_some(b))?;
    let factored = Factored::new(launcher, a, statuses)?;
    if takes_probes_along {
        factored.substitute(launcher, probed, RightHandSides::Columns(probes), statuses)?;
        launcher.copy_with_probes(x, Some(probed))?;
    } else {
        let of_probes = Statuses { codes: factored.codes.matrices(), ..statuses };
        factored.substitute(launcher, probed, RightHandSides::Columns(probes), of_probes)?;
        factored.substitute(launcher, x, RightHandSides::Columns(b), statuses)?;
    }
    launcher.examine_solutions([x, a, b], factored.screened(), probed, statuses)
}

pub(super) fn determinant(
    launcher: Launcher<'_>,
    values: Matrices<'_>,
    notation: Notation<Matrices<'_>>,
    a: Matrices<'_>,
    statuses: Statuses<'_>,
) -> Result<()> {
    let factoring = plan_factor(&launcher.card(), launcher.dtype, a.shape).kernels(
        &launcher.card(),
        launcher.dtype,
        a.shape,
    );
    launcher.load_all(
        [&CAREFUL, &determinant::FILE].map(|file| file.kernel(launcher.dtype)).into_iter().chain(factoring),
    )?;
    let factored = Factored::new(launcher, a, statuses)?;
    launcher.mend_determinants(a, factored.screened(), statuses)?;
    let (a, factors, factor_codes) =
        (factored.lu.matrices(), factored.factors(), Some(factored.records.verdicts()));
    determinant::compute(launcher, Determinants { values, notation, a, factors, factor_codes }, statuses)
}

/// Temporary LU factors. They stay equilibrated, so they are in range even where unscaled factors would not
/// be.
struct Factored {
    lu: Workspace,
    pivots: Workspace,
    /// Nothing reads these after the factorisation, since the verdicts say more.
    codes: Workspace,
    records: Records,
}

impl Factored {
    fn new(launcher: Launcher<'_>, a: Matrices<'_>, statuses: Statuses<'_>) -> Result<Self> {
        let factored = Self {
            lu: launcher.intermediate(a.shape)?,
            pivots: launcher.workspace((a.shape.batch, a.shape.rows, 1), size_of::<i32>())?,
            codes: launcher.workspace((a.shape.batch, 1, 1), 1)?,
            records: Records::new(launcher, a.shape)?,
        };
        let ScreenedFactors { lu, pivots, records } = factored.screened();
        let outputs =
            LuOutputs { lu, pivots, verdicts: records.verdicts(), scaling: Some(records.scaling()) };
        factor(launcher, outputs, a, Statuses { codes: factored.codes.matrices(), ..statuses })?;
        Ok(factored)
    }

    fn screened(&self) -> ScreenedFactors<'_> {
        ScreenedFactors { lu: self.lu.matrices(), pivots: self.pivots.matrices(), records: &self.records }
    }

    fn factors(&self) -> Factors<'_> {
        Factors::Lu { pivots: self.pivots.matrices(), shifts: Some(self.records.scaling().shifts) }
    }

    fn substitute(
        &self,
        launcher: Launcher<'_>,
        x: Matrices<'_>,
        b: RightHandSides<Matrices<'_>>,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        let (a, factors, factor_codes) = (self.lu.matrices(), self.factors(), Some(self.records.verdicts()));
        substitute::solve(launcher, Substitution { x, a, factors, b, factor_codes }, statuses)
    }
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
        |card| plan_factor(card, launcher.dtype, a.shape),
        |plan| if let FactorPlan::Blocked(blocking) = plan { Some(*blocking) } else { None },
    )?;
    let (LuOutputs { lu, pivots, .. }, codes) = (outputs, statuses.codes);
    match logged("lu", chosen) {
        FactorPlan::InRegisters(plan) => plan.factor(launcher, outputs, a, statuses),
        FactorPlan::Blocked(blocking) => with_input_check(launcher, outputs, a, statuses, || {
            blocked::factor(launcher, blocking, lu, pivots, codes)
        }),
        FactorPlan::Vendor => with_input_check(launcher, outputs, a, statuses, || {
            launcher.getrf(lu, pivots, codes)?;
            // A pivot that overflowed would give a finite, wrong solution.
            launcher.fail_non_finite(lu, Uplo::Whole, codes)
        }),
    }
}

/// Copies `a` to `outputs.lu`, and runs `factor_in_place` between the checks and the scaling that keep it in
/// range.
fn with_input_check(
    launcher: Launcher<'_>,
    outputs: LuOutputs<'_>,
    a: Matrices<'_>,
    statuses: Statuses<'_>,
    factor_in_place: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let temporary_shifts;
    let (purpose, shifts) = match outputs.scaling {
        Some(scaling) => (Purpose::ScaledLu, scaling.shifts),
        None => {
            temporary_shifts = launcher.shifts_for(a)?;
            (Purpose::Lu, temporary_shifts.matrices())
        }
    };
    launcher.check_and_equilibrate(outputs.lu, a, purpose, shifts, statuses)?;
    let column_sizes = launcher.column_sizes(outputs.lu)?;
    factor_in_place()?;
    let (pivots, roundings) =
        (Pivots::DiagonalOf(outputs.lu), outputs.scaling.map(|scaling| scaling.roundings));
    launcher.judge_pivots(pivots, column_sizes.matrices(), statuses.codes, outputs.verdicts, roundings)?;
    launcher.finish_factoring(outputs.lu, purpose, shifts, Some(outputs.verdicts), statuses)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inverse_plan(card: Card, n: usize, is_aligned: bool) -> InversePlan {
        let batch = if n == 2 { 1 << 20 } else { 1 };
        plan_inverse(&card, DType::F32, (batch, n, n).into(), is_aligned)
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
            format!("{:?}", plan_inverse(&card, DType::F64, a, true).kernels(&card, DType::F64, a))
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
        let is_blocked = |dtype, batch, n| {
            matches!(plan_factor(&card, dtype, (batch, n, n).into()), FactorPlan::Blocked(_))
        };
        for dtype in [DType::F32, DType::F64] {
            assert!(is_blocked(dtype, 1, 2048));
            assert!(!is_blocked(dtype, 1, 2049));
            assert!(is_blocked(dtype, 2, 4096));
        }
    }

    #[test]
    fn without_our_kernels_every_order_goes_to_the_vendor() {
        let card = Card { allows_own_kernels: false, ..Card::h100() };
        for n in [2, 32, 1000] {
            assert!(matches!(inverse_plan(card, n, true), InversePlan::FromFactors));
            assert!(matches!(plan_factor(&card, DType::F64, (n, n).into()), FactorPlan::Vendor));
        }
    }
}
