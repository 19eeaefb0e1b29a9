//! Determinants from the diagonals of factors.

use super::launch::{
    FactorBatch, Factors, Launcher, Matrices, Out, Outcomes, Real, Scalar, Statuses, cuda_struct, lanes_for,
    precompiled_file,
};
use crate::Result;
use crate::backend::Notation;

precompiled_file!(FILE for "determinant" declares [DeterminantArguments]);

cuda_struct! {
    struct DeterminantArguments {
        /// The determinants, or if `is_logarithmic` their signs.
        values: Out<Scalar>,
        logarithms: Out<Real>,
        is_logarithmic: bool,
        factors: FactorBatch,
        batch: usize,
        n: i32,
        /// The lanes that share a diagonal.
        lane_count: i32,
        outcomes: Outcomes,
    }
}

#[derive(Clone, Copy)]
pub(super) struct Determinants<'a> {
    pub(super) values: Matrices<'a>,
    pub(super) notation: Notation<Matrices<'a>>,
    /// The packed factors.
    pub(super) a: Matrices<'a>,
    pub(super) factors: Factors<'a>,
    pub(super) factor_codes: Option<Matrices<'a>>,
}

pub(super) fn compute(launcher: Launcher<'_>, task: Determinants<'_>, statuses: Statuses<'_>) -> Result<()> {
    let (batch, n) = (task.a.shape.batch, task.a.shape.rows);
    let (logarithms, is_logarithmic) = match task.notation {
        Notation::Plain => (None.into(), false),
        Notation::Logarithmic(logarithms) => (logarithms.into(), true),
    };
    let arguments = DeterminantArguments {
        values: task.values.into(),
        logarithms,
        is_logarithmic,
        factors: FactorBatch::new(task.a, task.factors, task.factor_codes),
        batch,
        n: n as i32,
        lane_count: lanes_for(n) as i32,
        outcomes: statuses.into(),
    };
    // SAFETY: the results and both sets of codes have one number for each matrix, and the pivots have n.
    unsafe { launcher.launch_threads(&FILE, "determinant", batch * lanes_for(n), arguments) }
}
