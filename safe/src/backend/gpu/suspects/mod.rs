//! What follows an elimination: the screen, and the slow path for the suspects. `backend/screen.rs` has the
//! method. Nothing here waits for the device.

mod careful;
mod judge;

pub(super) use careful::{FILE as CAREFUL, memory_bytes};
pub(super) use judge::{FILE as JUDGE, PROBES, Pivots, Records, Scaling};

use super::launch::{Kernel, Launcher, Matrices, Statuses};
use super::reduce;
use crate::backend::Reduction;
use crate::backend::screen::FEW_RHS;
use crate::types::DType;
use crate::{Result, Shape};
use careful::{Care, Kept, Task};
use judge::Witnesses;

/// The kernels that screen an elimination in global memory.
pub(super) fn screen_kernels(dtype: DType) -> [Kernel; 3] {
    [&JUDGE, &reduce::LARGEST_MAGNITUDE, &reduce::EUCLIDEAN_NORM].map(|file| file.kernel(dtype))
}

/// LU factors that stay equilibrated, with what the screen has kept of them.
#[derive(Clone, Copy)]
pub(super) struct ScreenedFactors<'a> {
    pub(super) lu: Matrices<'a>,
    pub(super) pivots: Matrices<'a>,
    pub(super) records: &'a Records,
}

impl<'a> Care<'a> {
    /// For the matrices that have `Suspect` as their code.
    fn from_the_start(task: Task, a: Matrices<'a>, statuses: Statuses<'a>) -> Self {
        Self {
            task,
            a,
            work: None,
            kept: None,
            systems: None,
            origins: None,
            verdicts: statuses.codes,
            statuses,
        }
    }

    fn after(task: Task, a: Matrices<'a>, factors: ScreenedFactors<'a>, statuses: Statuses<'a>) -> Self {
        let ScreenedFactors { lu, pivots, records } = factors;
        let kept = Some(Kept { shifts: records.scaling().shifts, pivots: Some(pivots) });
        Self { work: Some(lu), kept, verdicts: records.verdicts(), ..Self::from_the_start(task, a, statuses) }
    }
}

impl Launcher<'_> {
    /// Inverts the matrices whose code is `Suspect`. `x` may be `a`.
    pub(super) fn invert_suspects(
        self,
        x: Matrices<'_>,
        a: Matrices<'_>,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        Care { work: Some(x), ..Care::from_the_start(Task::Invert, a, statuses) }.take(self)
    }

    /// Solves the systems whose code is `Suspect`.
    pub(super) fn solve_suspects(
        self,
        x: Matrices<'_>,
        a: Matrices<'_>,
        b: Matrices<'_>,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        Care { systems: Some((x, b)), ..Care::from_the_start(Task::Solve, a, statuses) }.take(self)
    }

    /// Screens the inverses `x`, whose pivots have their verdicts, and then confirms, replaces or refuses the
    /// suspects.
    pub(super) fn examine_inverses(
        self,
        x: Matrices<'_>,
        a: Matrices<'_>,
        records: &Records,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        let norms = self.reduce_columns(x, Reduction::Hypot)?;
        self.judge_condition(Witnesses::Norms { norms: norms.matrices(), codes: statuses.codes }, records)?;
        let kept = Some(Kept { shifts: records.scaling().shifts, pivots: None });
        let care = Care::from_the_start(Task::Invert, a, statuses);
        Care { work: Some(x), kept, verdicts: records.verdicts(), ..care }.take(self)
    }

    /// The same for the solutions `x` for `b`. The last columns of `probed` are the solutions for the probes.
    pub(super) fn examine_solutions(
        self,
        [x, a, b]: [Matrices<'_>; 3],
        factors: ScreenedFactors<'_>,
        probed: Matrices<'_>,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        self.judge_condition(Witnesses::Probes(probed), factors.records)?;
        let care = Care { systems: Some((x, b)), ..Care::after(Task::Solve, a, factors, statuses) };
        if has_few_rhs(x.shape, a.shape) {
            return care.take(self);
        }
        let origins = self.workspace((a.shape.batch, 2 * a.shape.rows + 2, 1), size_of::<i32>())?;
        for task in [Task::Factor, Task::SolveColumn] {
            Care { task, origins: Some(origins.matrices()), ..care }.take(self)?;
        }
        self.fill_failed_with_nan(x, statuses.codes, statuses)
    }

    /// Refactors the matrices whose factors growth or overflow has ruined, and gives them new verdicts.
    pub(super) fn mend_determinants(
        self,
        a: Matrices<'_>,
        factors: ScreenedFactors<'_>,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        Care::after(Task::Determinant, a, factors, statuses).take(self)
    }
}

/// Whether no matrix is shared between systems, and each has at most [`FEW_RHS`] right-hand sides.
pub(super) fn has_few_rhs(x: Shape, a: Shape) -> bool {
    x.batch == a.batch && x.cols <= FEW_RHS
}
