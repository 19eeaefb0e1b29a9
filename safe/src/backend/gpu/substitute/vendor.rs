//! Solves with the vendor's routines, between the scaling and the checks that they lack.

use super::Substitution;
use crate::backend::RightSides;
use crate::backend::gpu::launch::{
    FactorBatch, Factors, In, Launcher, Matrices, Out, Outcomes, Scalar, Statuses, Systems, cuda_struct,
    lanes_for, precompiled_file,
};
use crate::types::{Code, Op};
use crate::{Result, Shape, Triangle};

precompiled_file!(FILE for "around_vendor" declares [ColumnsArguments, FillFailedArguments]);

cuda_struct! {
    /// For the kernels in which a few lanes take each column of the solutions.
    struct ColumnsArguments {
        systems: Systems,
        factors: FactorBatch,
        batch: usize,
        n: i32,
        lane_count: i32,
        /// The exponent that each right-hand side was scaled by.
        side_shifts: Out<i16>,
        codes: Out<Code>,
    }

    struct FillFailedArguments {
        x: Out<Scalar>,
        batch: usize,
        /// The elements of each matrix.
        size: usize,
        threads_per_matrix: usize,
        factor_codes: In<Code>,
        is_factor_shared: bool,
        outcomes: Outcomes,
    }
}

pub(super) fn solve(launcher: Launcher<'_>, task: Substitution<'_>, statuses: Statuses<'_>) -> Result<()> {
    let Substitution { x, a, b, factors, .. } = task;
    let Shape { batch, rows: n, cols } = x.shape;
    let triangle_codes = launcher.workspace((a.shape.batch, 1, 1), 1)?;
    let factor_codes = task.factor_codes.unwrap_or(triangle_codes.matrices());
    let side_shifts = launcher.workspace((batch, cols, 1), size_of::<i16>())?;
    let columns = ColumnsArguments {
        systems: Systems::new(x, b),
        factors: FactorBatch::new(a, factors, Some(factor_codes)),
        batch,
        n: n as i32,
        lane_count: lanes_for(n) as i32,
        side_shifts: side_shifts.matrices().into(),
        codes: statuses.codes.into(),
    };
    let threads = batch * cols * lanes_for(n);

    // Put the right-hand sides in `x`. Extreme columns are scaled on the way.
    match (b, factors) {
        (RightSides::Columns(_), _) => {
            // SAFETY: the extents are those of `x`, which `b` and the factors fit, and each column has a shift.
            unsafe { launcher.launch_threads(&FILE, "scale_sides", threads, columns) }?
        }
        (RightSides::Identity, Factors::Lu { .. }) => {}
        (RightSides::Identity, Factors::Cholesky | Factors::Triangular(..)) => launcher.identity(x)?,
    }

    match factors {
        Factors::Lu { pivots, .. } => launcher.getrs(x, a, pivots, matches!(b, RightSides::Identity))?,
        Factors::Cholesky => {
            launcher.trsm(x, a, Triangle::Lower, Op::Plain)?;
            launcher.trsm(x, a, Triangle::Lower, Op::Adjoint)?;
        }
        Factors::Triangular(triangle, op) => {
            launcher.clear(factor_codes)?;
            launcher.fail_non_finite(a, triangle.into(), factor_codes)?;
            if !triangle.is_unit() {
                launcher.fail_zero_pivots(a, Code::Singular, factor_codes)?;
            }
            launcher.trsm(x, a, triangle, op)?;
        }
    }

    // Scale the solutions back, and solve again those that went out of range.
    launcher.clear(statuses.codes)?;
    // SAFETY: as for `scale_sides`. Each factor and each solution has a code, and the pivots are in range.
    unsafe { launcher.launch_threads(&FILE, "finish_solutions", threads, columns) }?;
    fill_failed_with_nan(launcher, x, factor_codes, statuses)
}

/// Passes the factors' failures on to the solutions, and fills each failed solution with NaN.
fn fill_failed_with_nan(
    launcher: Launcher<'_>,
    x: Matrices<'_>,
    factor_codes: Matrices<'_>,
    statuses: Statuses<'_>,
) -> Result<()> {
    let (batch, size) = (x.shape.batch, x.shape.size());
    let threads_per_matrix = size.div_ceil(64);
    let arguments = FillFailedArguments {
        x: x.into(),
        batch,
        size,
        threads_per_matrix,
        factor_codes: factor_codes.into(),
        is_factor_shared: factor_codes.shape.batch == 1,
        outcomes: statuses.into(),
    };
    // SAFETY: the codes have the batch of `x`, and the factors' codes have that batch or are one.
    unsafe { launcher.launch_threads(&FILE, "fill_failed_with_nan", batch * threads_per_matrix, arguments) }
}
