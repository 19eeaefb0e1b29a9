//! Decomposes square matrices in cuSOLVER. Its fastest routine goes first, and its results are judged. A matrix whose
//! results are rejected goes to a routine with another method. So this waits for the device.

use super::Task;
use super::support::{FILE as SUPPORT, Findings};
use crate::backend::gpu::launch::{Launcher, Matrices, Statuses, runs};
use crate::backend::gpu::vendor::{Gemm, Routine};
use crate::backend::gpu::{elementwise, norm, reduce};
use crate::backend::{Line, Reduction, Spectral, Spectrum};
use crate::types::Op;
use crate::{Complex64, Error, Result, Shape};
use std::ops::Range;

/// The routines count the elements of a matrix, or of a workspace that holds two, in 32 bits.
const LARGEST_ORDER: usize = 32_767;

pub(super) fn decompose(launcher: Launcher<'_>, task: Task<'_>) -> Result<()> {
    let (kind, Shape { batch, rows: n, .. }) = (launcher.kind, task.a.shape);
    if n > LARGEST_ORDER {
        let message = format!("cuSOLVER's eigenvalues and SVD go up to order {LARGEST_ORDER}, not {n}");
        return Err(Error::unsupported(message));
    }
    launcher
        .load_all([&SUPPORT, &reduce::FILE, &norm::FILE, &elementwise::FILE].map(|file| file.kernel(kind)))?;
    let (first, most) = launcher.first_routine(task.spectral, task.a, task.out)?;
    let second = if task.spectral == Spectral::Eigen { Routine::Syevj } else { Routine::Gesvd };
    let first = if launcher.card().starts_with_second_routine() { second } else { first };

    runs(batch, most).try_for_each(|run| {
        let (count, real_bytes) = (run.len(), kind.real().size());
        let largest = launcher.workspace((count, 1, 1), real_bytes)?;
        let values = launcher.workspace((count, n, 1), real_bytes)?;
        let rejections = launcher.workspace((count, 1, 1), size_of::<i32>())?;
        let findings = Findings { largest: largest.matrices(), values: values.matrices() };
        let chunk = Chunk { task: slice_of(task, run), findings, rejections: rejections.matrices() };

        chunk.attempt(launcher, first)?;
        for (index, _) in
            launcher.download::<i32>(chunk.rejections)?.into_iter().enumerate().filter(|found| found.1 != 0)
        {
            tracing::debug!("the results of {first:?} are rejected, so {second:?} takes its place");
            chunk.at(index).attempt(launcher, second)?;
        }
        launcher.finish_spectrum(chunk.task, findings, Some(chunk.rejections))
    })
}

fn slice_of(task: Task<'_>, range: Range<usize>) -> Task<'_> {
    let statuses = Statuses { codes: task.statuses.codes.slice(range.clone()), ..task.statuses };
    Task {
        a: task.a.slice(range.clone()),
        out: task.out.map(|out| out.slice(range.clone())),
        statuses,
        ..task
    }
}

/// Some matrices of the batch.
#[derive(Clone, Copy)]
struct Chunk<'a> {
    task: Task<'a>,
    findings: Findings<'a>,
    /// An `i32` for each matrix, which is cuSOLVER's `info` at first. It is 0 if the results are accepted.
    rejections: Matrices<'a>,
}

impl Chunk<'_> {
    fn at(self, index: usize) -> Self {
        let findings =
            Findings { largest: self.findings.largest.at(index), values: self.findings.values.at(index) };
        Self { task: slice_of(self.task, index..index + 1), findings, rejections: self.rejections.at(index) }
    }

    /// Scales the matrices, runs the routine on them, and judges its results.
    fn attempt(self, launcher: Launcher<'_>, routine: Routine) -> Result<()> {
        let Self { task: Task { spectral, a, out, .. }, findings, rejections } = self;
        // Eigenvectors replace their matrix.
        let own_memory;
        let scaled = match (spectral, out.square) {
            (Spectral::Eigen, Some(vectors)) => vectors,
            _ => {
                own_memory = launcher.intermediate(a.shape)?;
                own_memory.matrices()
            }
        };
        let source = if spectral == Spectral::Eigen { scaled } else { a };
        if spectral == Spectral::Eigen {
            launcher.prepare("copy_hermitian", scaled, a, findings)?;
        }
        launcher.reduce(findings.largest, source, a.shape.size(), 1, Reduction::MaxAbs)?;
        launcher.prepare("scale", scaled, source, findings)?;

        launcher.run_routine(routine, scaled, Spectrum { values: findings.values, ..out }, rejections)?;
        launcher.judge_values(rejections, spectral, findings)?;
        match (out.tall, out.square) {
            (Some(u), Some(v)) => self.judge_svd(launcher, routine, scaled, [u, v]),
            (_, Some(vectors)) => {
                // No entry of a unit vector is above 1, and NaN is not below anything.
                let largest = launcher.workspace(findings.largest.shape, launcher.kind.real().size())?;
                launcher.reduce(largest.matrices(), vectors, a.shape.size(), 1, Reduction::MaxAbs)?;
                launcher.judge_errors(largest.matrices(), 2.0, None, rejections)
            }
            _ => Ok(()),
        }
    }

    /// The fast routines may give vectors that are not orthonormal for a nearly singular matrix, and report no failure.
    fn judge_svd(
        self,
        launcher: Launcher<'_>,
        routine: Routine,
        scratch: Matrices<'_>,
        [u, v]: [Matrices<'_>; 2],
    ) -> Result<()> {
        let (findings, Shape { batch, rows: n, .. }) = (self.findings, scratch.shape);
        let reals = || launcher.workspace(findings.largest.shape, launcher.kind.real().size());
        let (errors, norms) = (reals()?, reals()?);
        // Subtracts a product from the scratch matrices, and judges what is left.
        let judge_difference = |a: Matrices<'_>, b: Matrices<'_>, [a_op, b_op]: [Op; 2], norms| {
            let gemm = Gemm {
                c: scratch.submatrix(0, 0),
                a: a.submatrix(0, 0).read_as(a_op),
                b: b.submatrix(0, 0).read_as(b_op),
                extents: [n; 3],
                batch,
                alpha: -Complex64::ONE,
                beta: Complex64::ONE,
                tf32: false,
            };
            // SAFETY: all three are separate batches of these extents.
            unsafe { launcher.gemm(gemm) }?;
            launcher.largest_line_sum(errors.matrices(), scratch, Line::Column)?;
            launcher.judge_errors(
                errors.matrices(),
                Spectral::MOST_RATIO * n as f64 * launcher.kind.ulp(),
                norms,
                self.rejections,
            )
        };
        let adjoint = if launcher.kind.is_complex() { Op::Adjoint } else { Op::Transposed };
        // In the polar method, V holds the eigenvectors of a Hermitian matrix, which are orthonormal at any rank.
        let doubtful: &[_] = if routine == Routine::Gesvdp { &[u] } else { &[u, v] };
        for &vectors in doubtful {
            launcher.identity(scratch)?;
            judge_difference(vectors, vectors, [adjoint, Op::Plain], None)?;
        }
        let weighted = launcher.intermediate(u.shape)?;
        launcher.weigh_columns(weighted.matrices(), u, findings)?;
        launcher.prepare("scale", scratch, self.task.a, findings)?;
        launcher.largest_line_sum(norms.matrices(), scratch, Line::Column)?;
        judge_difference(weighted.matrices(), v, [Op::Plain, adjoint], Some(norms.matrices()))
    }
}
