//! Decomposes square matrices in cuSOLVER. Its fastest routine goes first, and its results are judged. A matrix whose
//! results are rejected goes to the next method. So this waits for the device.

use super::Task;
use super::support::{FILE as SUPPORT, Findings};
use crate::backend::gpu::cards::{Card, logged};
use crate::backend::gpu::launch::{Launcher, Matrices, Statuses, Workspace, runs};
use crate::backend::gpu::vendor::{Gemm, Routine};
use crate::backend::gpu::{elementwise, norm, reduce};
use crate::backend::{Line, Reduction, Spectral, Spectrum};
use crate::types::Op;
use crate::types::element::Kind;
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
    let methods = methods(&launcher.card(), kind, n, first);

    runs(batch, most).try_for_each(|run| {
        let (count, real_bytes) = (run.len(), kind.real().size());
        let largest = launcher.workspace((count, 1, 1), real_bytes)?;
        let values = launcher.workspace((count, n, 1), real_bytes)?;
        let rejections = launcher.workspace((count, 1, 1), size_of::<i32>())?;
        let findings = Findings { largest: largest.matrices(), values: values.matrices() };
        let chunk = Chunk { task: slice_of(task, run), findings, rejections: rejections.matrices() };

        chunk.decompose(launcher, &methods)?;
        launcher.finish_spectrum(chunk.task, findings, Some(chunk.rejections))
    })
}

#[derive(Clone, Copy, Debug)]
enum Method {
    Plain(Routine),
    /// The routine works on a copy in double precision.
    InDouble(Routine),
}

/// The methods in the order in which they are tried. The last one is the slowest and the surest.
fn methods(card: &Card, kind: Kind, order: usize, fastest: Routine) -> Vec<Method> {
    use Method::*;
    use Routine::*;
    let surest = Plain(if matches!(fastest, Gesvdp | GesvdjBatched) { Gesvd } else { Syevj });
    match fastest {
        _ if card.starts_with_second_routine() => vec![surest],
        Gesvdp if card.starts_svd_in_double(kind, order) => vec![InDouble(Gesvdp), surest],
        Gesvdp if card.retries_svd_in_double(kind) => vec![Plain(Gesvdp), InDouble(Gesvdp), surest],
        _ => vec![Plain(fastest), surest],
    }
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

/// [`Launcher::run_routine`] for an SVD in single precision, by way of copies in double.
fn run_in_double(
    launcher: Launcher<'_>,
    routine: Routine,
    a: Matrices<'_>,
    out: Spectrum<Matrices<'_>>,
    info: Matrices<'_>,
) -> Result<()> {
    let double =
        Launcher { kind: if launcher.kind.is_complex() { Kind::C64 } else { Kind::F64 }, ..launcher };
    let copy = double.intermediate(a.shape)?;
    let values = Launcher { kind: Kind::F64, ..launcher }.intermediate(out.values.shape)?;
    let [u, v] =
        [out.tall, out.square].map(|factor| factor.map(|_| double.intermediate(a.shape)).transpose());
    let (u, v) = (u?, v?);
    let [tall, square] = [&u, &v].map(|factor| factor.as_ref().map(Workspace::matrices));
    let found = Spectrum { values: values.matrices(), tall, square };

    launcher.change_precision("widen", a, copy.matrices())?;
    double.run_routine(routine, copy.matrices(), found, info)?;
    let pairs = [Some((out.values, found.values)), out.tall.zip(tall), out.square.zip(square)];
    pairs
        .into_iter()
        .flatten()
        .try_for_each(|(singles, doubles)| launcher.change_precision("narrow", singles, doubles))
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

    /// Gives all matrices to the first method, and each one that it fails on to the others.
    fn decompose(self, launcher: Launcher<'_>, methods: &[Method]) -> Result<()> {
        let Some((&first, others)) = methods.split_first() else { return Ok(()) };
        match (self.attempt(launcher, logged("vendor_spectral", first)), first) {
            // The next method needs far less memory.
            (Err(Error::OutOfMemory { .. } | Error::Unsupported { .. }), Method::InDouble(_)) => {
                return self.decompose(launcher, others);
            }
            (outcome, _) => outcome?,
        }
        let rejections = launcher.download::<i32>(self.rejections)?;
        (0..rejections.len())
            .filter(|&index| rejections[index] != 0)
            .try_for_each(|index| self.at(index).decompose(launcher, others))
    }

    /// Scales the matrices, runs the method on them, and judges its results.
    fn attempt(self, launcher: Launcher<'_>, method: Method) -> Result<()> {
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

        let found = Spectrum { values: findings.values, ..out };
        let (Method::Plain(routine) | Method::InDouble(routine)) = method;
        match method {
            Method::Plain(_) => launcher.run_routine(routine, scaled, found, rejections),
            Method::InDouble(_) => run_in_double(launcher, routine, scaled, found, rejections),
        }?;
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
