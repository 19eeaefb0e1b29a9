//! Eigenvalues of Hermitian matrices, and singular values, with or without their vectors.

mod bisection;
mod divide_and_conquer;
mod gram_settle;
mod gram_window;
mod in_threads;
mod leaves;
mod problem;
mod reduction;
mod scaled_copy;
mod stage;
mod stage_tuning;
mod through_gram;
mod through_qr;
mod through_tridiagonal;
mod tile;
mod tuning;
mod vendor_guard;
mod with_vendor;

pub(super) use problem::Task;

use super::card::{Card, logged};
use super::launch::{Kernel, KernelFile, Launcher};
use crate::backend::Spectral;
use crate::types::DType;
use crate::{Error, Result, Shape};
pub(super) use problem::Problem;

pub(super) static PRECOMPILED: [&KernelFile; 4] =
    [&gram_settle::FILE, &gram_window::FILE, &scaled_copy::FILE, &vendor_guard::FILE];

/// cuSOLVER counts the elements of a matrix, or of a workspace that holds two, in 32 bits.
const LARGEST_ORDER: usize = 32_767;

#[derive(Debug)]
enum Plan {
    /// Each thread holds a matrix in its registers.
    InThreads(in_threads::Plan),
    /// Some threads work on each matrix in shared memory.
    InTiles(tile::Plan),
    /// A Hermitian matrix is reduced to a tridiagonal one first.
    ThroughTridiagonal(through_tridiagonal::Plan),
    /// An oblong matrix is reduced to its R first.
    ThroughQr,
    /// An SVD is reduced to eigenproblems.
    ThroughGram,
    Vendor,
}

impl Plan {
    fn new(card: &Card, problem: Problem) -> Self {
        let own = in_threads::Plan::new(card, problem).map(Self::InThreads);
        let own = own.or_else(|| through_tridiagonal::Plan::new(card, problem).map(Self::ThroughTridiagonal));
        let own = own.or_else(|| tile::Plan::new(card, problem).map(Self::InTiles));
        own.unwrap_or(match problem.spectral {
            Spectral::Eigen => Self::Vendor,
            Spectral::Singular if problem.a.rows == problem.a.cols => Self::ThroughGram,
            Spectral::Singular => Self::ThroughQr,
        })
    }

    /// The first kernels that are made for the problem.
    fn kernels(self, card: &Card, problem: Problem) -> Vec<Kernel> {
        match self {
            Self::InThreads(plan) => vec![plan.kernel],
            Self::InTiles(plan) => vec![plan.kernel],
            Self::ThroughTridiagonal(plan) => plan.kernels(card, problem),
            Self::ThroughQr | Self::ThroughGram | Self::Vendor => Vec::new(),
        }
    }
}

pub(super) fn decompose(launcher: Launcher<'_>, task: Task<'_>) -> Result<()> {
    let card = launcher.card();
    let problem = task.problem(launcher.dtype);
    let [_, order] = problem.extents();
    if order > LARGEST_ORDER {
        let message = format!("eigenvalues and the SVD go up to order {LARGEST_ORDER} on a GPU, not {order}");
        return Err(Error::unsupported(message));
    }
    match logged("spectral", Plan::new(&card, problem)) {
        // SAFETY: the plan is for this task.
        Plan::InThreads(plan) => unsafe { plan.launch(launcher, task.arguments(card.most_sweeps())) },
        // SAFETY: as above.
        Plan::InTiles(plan) => unsafe { plan.launch(launcher, task.arguments(card.most_sweeps())) },
        // SAFETY: as above.
        Plan::ThroughTridiagonal(plan) => unsafe { plan.decompose(launcher, task) },
        Plan::ThroughQr => through_qr::decompose(launcher, task),
        Plan::ThroughGram => through_gram::decompose(launcher, task),
        Plan::Vendor => with_vendor::decompose(launcher, task),
    }
}

/// The kernels of one decomposition, with those of its inner steps.
pub(super) fn needed_kernels(card: &Card, problem: Problem) -> Vec<Kernel> {
    match Plan::new(card, problem) {
        Plan::ThroughQr => through_qr::kernels(card, problem),
        Plan::ThroughGram => through_gram::kernels(card, problem),
        plan => plan.kernels(card, problem),
    }
}

/// The kernels for eigenvalues and singular values of this shape, with and without vectors. They exclude the
/// kernels of an inner QR or eigenproblem.
pub(super) fn kernels(card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
    let spectrals =
        [Spectral::Singular, Spectral::Eigen].into_iter().take(if a.rows == a.cols { 2 } else { 1 });
    let problems = spectrals
        .flat_map(|spectral| [false, true].map(|has_vectors| Problem { dtype, spectral, a, has_vectors }));
    problems.flat_map(|problem| Plan::new(card, problem).kernels(card, problem)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan_of(card: Card, spectral: Spectral, a: (usize, usize, usize)) -> String {
        let plan = Plan::new(&card, Problem { dtype: DType::F64, spectral, a: a.into(), has_vectors: true });
        format!("{plan:?}")
    }

    #[test]
    fn size_and_batch_decide_the_plan() {
        let cases = [
            (Spectral::Eigen, (1 << 20, 3, 3), "InThreads"),
            (Spectral::Eigen, (100, 3, 3), "InTiles"),
            (Spectral::Eigen, (1, 32, 32), "InTiles"),
            (Spectral::Eigen, (1, 97, 97), "ThroughTridiagonal"),
            (Spectral::Eigen, (1, 20_000, 20_000), "Vendor"),
            (Spectral::Singular, (1 << 20, 32, 3), "InThreads"),
            (Spectral::Singular, (1, 3, 2000), "ThroughQr"),
            (Spectral::Singular, (1, 512, 512), "ThroughGram"),
            (Spectral::Singular, (16, 64, 64), "InTiles"),
            (Spectral::Singular, (100, 256, 256), "ThroughGram"),
        ];
        for (spectral, a, expected) in cases {
            let plan = plan_of(Card::h100(), spectral, a);
            assert!(plan.starts_with(expected), "{spectral:?} of {a:?}: {plan}");
        }
        let without_compiler = Card { allows_own_kernels: false, ..Card::h100() };
        assert_eq!(plan_of(without_compiler, Spectral::Eigen, (1 << 20, 3, 3)), "Vendor");
    }
}
