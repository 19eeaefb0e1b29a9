//! Eigenvalues of Hermitian matrices, and singular values, with or without their vectors.

mod gram_support;
mod in_threads;
mod support;
mod through_gram;
mod through_qr;
mod through_real;
mod tile;
mod with_vendor;

pub(super) use gram_support::FILE as GRAM_SUPPORT;
pub(super) use support::FILE as SUPPORT;

use super::cards::{Card, logged};
use super::launch::{In, Kernel, Launcher, Matrices, Out, Outcomes, Real, Scalar, Statuses, cuda_struct};
use crate::backend::{Spectral, Spectrum};
use crate::types::element::Kind;
use crate::{Error, Result, Shape};
use std::ops::Range;

/// cuSOLVER counts the elements of a matrix, or of a workspace that holds two, in 32 bits.
const LARGEST_ORDER: usize = 32_767;

cuda_struct! {
    /// What all of our kernels take.
    struct SpectralArguments {
        a: In<Scalar>,
        values: Out<Real>,
        /// These two are null if they are not wanted.
        tall: Out<Scalar>,
        square: Out<Scalar>,
        outcomes: Outcomes,
        batch: usize,
        rows: i32,
        cols: i32,
        /// The sweeps of each attempt.
        most_sweeps: i32,
        is_hermitian: bool,
    }
}

/// One decomposition of a batch, and where its results go.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub(super) spectral: Spectral,
    pub(super) a: Matrices<'a>,
    pub(super) out: Spectrum<Matrices<'a>>,
    pub(super) statuses: Statuses<'a>,
}

impl Task<'_> {
    fn problem(self, kind: Kind) -> Problem {
        Problem { kind, spectral: self.spectral, a: self.a.shape, has_vectors: self.out.square.is_some() }
    }

    /// The same for some matrices of the batch.
    fn slice(self, range: Range<usize>) -> Self {
        let statuses = Statuses { codes: self.statuses.codes.slice(range.clone()), ..self.statuses };
        let out = self.out.map(|out| out.slice(range.clone()));
        Self { a: self.a.slice(range), out, statuses, ..self }
    }

    fn arguments(self, card: &Card) -> SpectralArguments {
        SpectralArguments {
            a: self.a.into(),
            values: self.out.values.into(),
            tall: self.out.tall.into(),
            square: self.out.square.into(),
            outcomes: self.statuses.into(),
            batch: self.a.shape.batch,
            rows: self.a.shape.rows as i32,
            cols: self.a.shape.cols as i32,
            most_sweeps: card.most_sweeps() as i32,
            is_hermitian: self.spectral == Spectral::Eigen,
        }
    }
}

/// All that a plan may know of a task.
#[derive(Clone, Copy)]
pub(super) struct Problem {
    pub(super) kind: Kind,
    pub(super) spectral: Spectral,
    pub(super) a: Shape,
    pub(super) has_vectors: bool,
}

impl Problem {
    /// The longer and the shorter extent.
    pub(super) fn extents(self) -> [usize; 2] {
        [self.a.rows.max(self.a.cols), self.a.rows.min(self.a.cols)]
    }
}

#[derive(Debug)]
enum Plan {
    /// Each thread holds a matrix in its registers.
    InThreads(in_threads::Plan),
    /// Some threads work on each matrix in shared or global memory.
    InTiles(tile::Plan),
    /// A complex Hermitian matrix is reduced to a real one first.
    ThroughReal(through_real::Plan),
    /// An oblong matrix is reduced to its R first.
    ThroughQr,
    /// An SVD is reduced to eigenproblems.
    ThroughGram,
    Vendor,
}

impl Plan {
    fn new(card: &Card, problem: Problem) -> Self {
        let own = in_threads::Plan::new(card, problem).map(Self::InThreads);
        let own = own.or_else(|| through_real::Plan::new(card, problem).map(Self::ThroughReal));
        let own = own.or_else(|| tile::Plan::new(card, problem).map(Self::InTiles));
        own.unwrap_or(match problem.spectral {
            Spectral::Eigen => Self::Vendor,
            Spectral::Singular if problem.a.rows == problem.a.cols => Self::ThroughGram,
            Spectral::Singular => Self::ThroughQr,
        })
    }

    /// The first kernel that is made for the problem.
    fn kernel(self) -> Option<Kernel> {
        match self {
            Self::InThreads(plan) => Some(plan.kernel),
            Self::InTiles(plan) => Some(plan.kernel),
            Self::ThroughReal(plan) => Some(plan.kernel),
            Self::ThroughQr | Self::ThroughGram | Self::Vendor => None,
        }
    }
}

pub(super) fn decompose(launcher: Launcher<'_>, task: Task<'_>) -> Result<()> {
    let mut card = launcher.card();
    let problem = task.problem(launcher.kind);
    let [_, order] = problem.extents();
    if order > LARGEST_ORDER {
        let message = format!("eigenvalues and the SVD go up to order {LARGEST_ORDER} on a GPU, not {order}");
        return Err(Error::unsupported(message));
    }
    let plan = loop {
        match Plan::new(&card, problem) {
            Plan::InTiles(plan) if !plan.can_be_placed(launcher)? => card = card.with_smaller_clusters(),
            plan => break plan,
        }
    };
    match logged("spectral", plan) {
        // SAFETY: the plan is for this task.
        Plan::InThreads(plan) => unsafe { plan.launch(launcher, task.arguments(&card)) },
        // SAFETY: as above.
        Plan::InTiles(plan) => unsafe { plan.launch(launcher, task.arguments(&card)) },
        // SAFETY: as above.
        Plan::ThroughReal(plan) => unsafe { plan.decompose(launcher, task) },
        Plan::ThroughQr => through_qr::decompose(launcher, task),
        Plan::ThroughGram => through_gram::decompose(launcher, task),
        Plan::Vendor => with_vendor::decompose(launcher, task),
    }
}

/// The kernels of all four tasks on matrices of this shape, beyond those of QR and of real matrices.
pub(super) fn kernels(card: &Card, kind: Kind, a: Shape) -> Vec<Kernel> {
    let spectrals =
        [Spectral::Singular, Spectral::Eigen].into_iter().take(if a.rows == a.cols { 2 } else { 1 });
    let problems = spectrals
        .flat_map(|spectral| [false, true].map(|has_vectors| Problem { kind, spectral, a, has_vectors }));
    problems.filter_map(|problem| Plan::new(card, problem).kernel()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan_of(card: Card, spectral: Spectral, a: (usize, usize, usize)) -> String {
        let plan = Plan::new(&card, Problem { kind: Kind::F64, spectral, a: a.into(), has_vectors: true });
        format!("{plan:?}")
    }

    #[test]
    fn size_and_batch_decide_the_plan() {
        let cases = [
            (Spectral::Eigen, (1 << 20, 3, 3), "InThreads"),
            (Spectral::Eigen, (100, 3, 3), "InTiles"),
            (Spectral::Eigen, (1, 128, 128), "InTiles"),
            (Spectral::Eigen, (1, 129, 129), "Vendor"),
            (Spectral::Singular, (1 << 20, 32, 3), "InThreads"),
            (Spectral::Singular, (1, 3, 2000), "ThroughQr"),
            (Spectral::Singular, (1, 512, 512), "ThroughGram"),
            (Spectral::Singular, (16, 256, 256), "InTiles"),
            (Spectral::Singular, (100, 256, 256), "ThroughGram"),
        ];
        for (spectral, a, expected) in cases {
            let plan = plan_of(Card::h100(), spectral, a);
            assert!(plan.starts_with(expected), "{spectral:?} of {a:?}: {plan}");
        }
        let a = (1000, 100, 100).into();
        let complex = Problem { kind: Kind::C64, spectral: Spectral::Eigen, a, has_vectors: true };
        assert!(matches!(Plan::new(&Card::h100(), complex), Plan::ThroughReal(_)));
        let without_compiler = Card { allows_own_kernels: false, ..Card::h100() };
        assert_eq!(plan_of(without_compiler, Spectral::Eigen, (1 << 20, 3, 3)), "Vendor");
    }
}
