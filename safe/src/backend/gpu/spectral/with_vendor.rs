//! Eigenvalues in cuSOLVER. Its fastest routine goes first, and its results are judged. A matrix whose
//! results are rejected goes to Jacobi's method, which is slower but more robust. The host reads the
//! rejections, so this waits for the device.

use super::problem::Task;
use super::scaled_copy::{self, Findings};
use super::vendor_guard;
use crate::backend::gpu::card::logged;
use crate::backend::gpu::launch::{Launcher, Matrices, runs};
use crate::backend::gpu::vendor::{Eigenproblems, Gemm, Routine};
use crate::backend::gpu::{elementwise, norm, reduce};
use crate::backend::{Line, Reduction, Spectral};
use crate::types::Op;
use crate::{Result, Shape};

pub(super) fn decompose(launcher: Launcher<'_>, task: Task<'_>) -> Result<()> {
    let (dtype, Shape { batch, rows: n, .. }) = (launcher.dtype, task.a.shape);
    launcher.load_all(
        [
            &scaled_copy::FILE,
            &vendor_guard::FILE,
            &reduce::LARGEST_MAGNITUDE,
            &norm::FILE,
            &elementwise::FILE,
        ]
        .map(|file| file.kernel(dtype)),
    )?;
    let problems =
        Eigenproblems { a: task.a, values: task.out.values, has_vectors: task.out.square.is_some() };
    let (fastest, most) = launcher.fastest_routine(problems)?;
    let first = if launcher.card().starts_with_second_routine() { Routine::Syevj } else { fastest };

    runs(batch, most).try_for_each(|run| {
        let (count, real_bytes) = (run.len(), dtype.real().size());
        let largest = launcher.workspace((count, 1, 1), real_bytes)?;
        let values = launcher.workspace((count, n, 1), real_bytes)?;
        let rejections = launcher.workspace((count, 1, 1), size_of::<i32>())?;
        let findings = Findings { largest: largest.matrices(), values: values.matrices() };
        let chunk = Chunk { task: task.slice(run), findings, rejections: rejections.matrices() };

        chunk.attempt(launcher, first)?;
        let verdicts = launcher.download::<i32>(chunk.rejections)?;
        for index in (0..count).filter(|&index| verdicts[index] != 0) {
            chunk.at(index).attempt(launcher, Routine::Syevj)?;
        }
        launcher.finish_spectrum(chunk.task, findings, Some(chunk.rejections))
    })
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
        Self { task: self.task.slice(index..index + 1), findings, rejections: self.rejections.at(index) }
    }

    /// Scales the matrices, runs the routine on them, and judges its results.
    fn attempt(self, launcher: Launcher<'_>, routine: Routine) -> Result<()> {
        let Self { task: Task { a, out, .. }, findings, rejections } = self;
        // Eigenvectors replace their matrix.
        let own_memory;
        let scaled = match out.square {
            Some(vectors) => vectors,
            None => {
                own_memory = launcher.intermediate(a.shape)?;
                own_memory.matrices()
            }
        };
        launcher.prepare("copy_hermitian", scaled, a, findings)?;
        launcher.reduce(findings.largest, scaled, a.shape.size(), 1, Reduction::MaxAbs)?;
        let is_guarded = launcher.card().guards_vendor_eigh();
        if is_guarded {
            launcher.scale_and_guard(scaled, findings)?;
        } else {
            launcher.prepare("scale", scaled, scaled, findings)?;
        }

        // The results' own memory holds the shifted values for now.
        let problems = Eigenproblems { a: scaled, values: out.values, has_vectors: out.square.is_some() };
        launcher.run_routine(logged("vendor_spectral", routine), problems, rejections)?;
        launcher.judge_values(rejections, findings, out.values, is_guarded)?;
        out.square.map_or(Ok(()), |vectors| self.judge_vectors(launcher, vectors))
    }

    /// Rejects each V that is not orthonormal. I − Vᴴ V is Hermitian, so only its blocks on and under the
    /// diagonal are formed. Its norm is at most the largest column sum of those blocks plus their largest row
    /// sum. Each of the two is tested against the limit separately.
    fn judge_vectors(self, launcher: Launcher<'_>, v: Matrices<'_>) -> Result<()> {
        const BLOCK_WIDTH: usize = 512;
        let (dtype, Shape { batch, rows: n, .. }) = (launcher.dtype, v.shape);
        let difference = launcher.intermediate(v.shape)?;
        let difference = difference.matrices();
        launcher.identity(difference)?;
        for cols in runs(n, BLOCK_WIDTH) {
            let from_block = v.submatrix(0, cols.start);
            let gemm = Gemm::subtraction(
                difference.submatrix(cols.start, cols.start),
                [from_block.read_as(Op::Adjoint.for_dtype(dtype)), from_block],
                [n - cols.start, cols.len(), n],
                batch,
            );
            // SAFETY: the blocks lie within two separate batches of this order.
            unsafe { launcher.gemm(gemm) }?;
        }

        let errors = launcher.workspace((batch, 1, 1), dtype.real().size())?;
        let limit = Spectral::MOST_RATIO * n as f64 * dtype.ulp();
        let lines: &[_] = if n > BLOCK_WIDTH { &[Line::Column, Line::Row] } else { &[Line::Column] };
        lines.iter().try_for_each(|&line| {
            launcher.largest_line_sum(errors.matrices(), difference, line)?;
            launcher.judge_errors(self.rejections, errors.matrices(), limit)
        })
    }
}
