//! Least squares at any rank.
//!
//! Each problem is first solved by QR without pivoting, as if its rank were full. That also gives a bound
//! which proves the rank of all but nearly dependent columns. One more kernel then takes the problems without
//! a proof.

mod full_rank;
mod narrow;
mod pivoted;
mod problem;

pub(super) use full_rank::FILE as FULL_RANK;
pub(super) use pivoted::FILE as PIVOTED;
pub(super) use problem::Problems;

use super::card::{Card, logged};
use super::launch::{Kernel, Launcher, Matrices, Statuses};
use super::qr::{self, FitDetails};
use crate::types::DType;
use crate::{Result, Shape};
use problem::Findings;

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
    fn new(card: &Card, dtype: DType, a: Shape, x: Shape) -> Self {
        if a.rows < a.cols {
            return Self::Wide;
        }
        let narrow = narrow::Plan::new(card, dtype, a, x.cols).filter(|_| a.batch == x.batch);
        narrow.map_or(Self::Tall, Self::Narrow)
    }

    /// The slowest to compile comes first.
    fn kernels(&self, card: &Card, dtype: DType, a: Shape, x: Shape) -> Vec<Kernel> {
        let files = [&PIVOTED, &FULL_RANK, &qr::COPY_TOP, &qr::NON_FINITE].map(|file| file.kernel(dtype));
        let own = match self {
            Self::Narrow(plan) => plan.kernels().collect(),
            Self::Tall | Self::Wide => full_rank::kernels(card, dtype, a, x),
        };
        files.into_iter().chain(own).collect()
    }
}

/// `ranks` has a `u32` for each problem.
pub(super) fn solve(
    launcher: Launcher<'_>,
    problems: Problems<'_>,
    ranks: Matrices<'_>,
    statuses: Statuses<'_>,
) -> Result<()> {
    let (Problems { x, residuals, a, .. }, dtype) = (problems, launcher.dtype);
    let plan = logged("least_squares", Plan::new(&launcher.card(), dtype, a.shape, x.shape));
    launcher.load_all(plan.kernels(&launcher.card(), dtype, a.shape, x.shape))?;

    let bounds = launcher.workspace((a.shape.batch, 1, 1), dtype.real().size())?;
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

/// The kernels of one fit.
pub(super) fn needed_kernels(card: &Card, dtype: DType, a: Shape, x: Shape) -> Vec<Kernel> {
    Plan::new(card, dtype, a, x).kernels(card, dtype, a, x)
}

/// The kernels beyond those of QR, for matrices of this shape with one right-hand side each.
pub(super) fn kernels(card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
    match Plan::new(card, dtype, a, (a.batch, a.cols, 1).into()) {
        Plan::Narrow(plan) => plan.kernels().collect(),
        Plan::Tall | Plan::Wide => Vec::from_iter(pivoted::very_wide_kernel(card, dtype, a)),
    }
}
