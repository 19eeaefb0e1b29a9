//! Least squares at any rank.
//!
//! Each problem is first solved by QR without pivoting, as if its rank were full. That also gives a bound which
//! proves the rank of all but nearly dependent columns. One more kernel then takes the problems without a proof.

mod full_rank;
mod narrow;
mod pivoted;

pub(super) use full_rank::FILE as FULL_RANK;
pub(super) use pivoted::FILE as PIVOTED;

use super::cards::{Card, logged};
use super::launch::{Kernel, Launcher, Matrices, Statuses};
use super::qr::{self, FitDetails};
use crate::types::element::Kind;
use crate::{Result, Shape};

/// The operands and results. Each batch is that of `x`, but those of `a` and `b` may be one.
#[derive(Clone, Copy)]
pub(super) struct Problems<'a> {
    pub(super) x: Matrices<'a>,
    /// A real number for each column of `x`.
    pub(super) residuals: Matrices<'a>,
    pub(super) a: Matrices<'a>,
    pub(super) b: Matrices<'a>,
    pub(super) cutoff: f64,
}

/// What is found about each matrix of `a`.
#[derive(Clone, Copy)]
struct Findings<'a> {
    /// A real number. The rank is full if this times the cut-off is below 1.
    bounds: Matrices<'a>,
    ranks: Matrices<'a>,
}

#[derive(Debug)]
enum Plan {
    /// Tiles of A with B beside it are reduced to one triangle, and no reflector is stored.
    Narrow(narrow::Plan),
    /// A is factored, and its reflectors are applied to B.
    Tall,
    /// The adjoint of A is factored.
    Wide,
}

impl Plan {
    fn new(card: &Card, kind: Kind, a: Shape, x: Shape) -> Self {
        if a.rows < a.cols {
            return Self::Wide;
        }
        let narrow = narrow::Plan::new(card, kind, a, x.cols).filter(|_| a.batch == x.batch);
        narrow.map_or(Self::Tall, Self::Narrow)
    }
}

/// `ranks` has a `u32` for each problem.
pub(super) fn solve(
    launcher: Launcher<'_>,
    problems: Problems<'_>,
    ranks: Matrices<'_>,
    statuses: Statuses<'_>,
) -> Result<()> {
    let (Problems { x, residuals, a, .. }, kind) = (problems, launcher.kind);
    let plan = logged("least_squares", Plan::new(&launcher.card(), kind, a.shape, x.shape));
    let own_kernels = if let Plan::Narrow(plan) = &plan { plan.kernels().collect() } else { Vec::new() };
    let files = [&FULL_RANK, &PIVOTED, &qr::SUPPORT].map(|file| file.kernel(kind));
    launcher.load_all(own_kernels.into_iter().chain(files))?;

    let bounds = launcher.workspace((a.shape.batch, 1, 1), kind.real().size())?;
    let found_ranks = launcher.workspace((a.shape.batch, 1, 1), size_of::<u32>())?;
    let findings = Findings { bounds: bounds.matrices(), ranks: found_ranks.matrices() };
    match plan {
        Plan::Narrow(plan) => plan.solve(launcher, problems, findings),
        Plan::Tall => full_rank::solve_tall(launcher, problems, findings),
        Plan::Wide => full_rank::solve_wide(launcher, problems, findings),
    }?;
    let details = FitDetails { residuals, ranks, found_ranks: findings.ranks };
    launcher.conclude(x, x.shape.rows, Some(details), statuses)
}

/// The kernels beyond those of QR, for matrices of this shape with one right-hand side each.
pub(super) fn kernels(card: &Card, kind: Kind, a: Shape) -> Vec<Kernel> {
    match Plan::new(card, kind, a, (a.batch, a.cols, 1).into()) {
        Plan::Narrow(plan) => plan.kernels().collect(),
        Plan::Tall | Plan::Wide => Vec::new(),
    }
}
