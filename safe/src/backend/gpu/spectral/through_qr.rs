//! The SVD of an oblong matrix. If it or its adjoint is Q R, and R is U Σ Vᴴ, then Q U is the tall factor and
//! V the square one.

use super::problem::{Problem, Task};
use super::scaled_copy::{self, Findings};
use crate::Result;
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{Kernel, Launcher, Workspace};
use crate::backend::gpu::qr::{self, Part};
use crate::backend::gpu::reduce;
use crate::backend::{Application, Reduction, Spectrum};

pub(super) fn kernels(card: &Card, problem @ Problem { dtype, a, has_vectors, .. }: Problem) -> Vec<Kernel> {
    let [height, order] = problem.extents();
    let of_r = Problem { a: (a.batch, order, order).into(), ..problem };
    let mut kernels = super::needed_kernels(card, of_r);
    let tall = (a.batch, height, order).into();
    kernels.extend(qr::needed_kernels(card, dtype, tall, has_vectors.then_some((Application::Plain, tall))));
    kernels.extend(
        [&reduce::LARGEST_MAGNITUDE, &scaled_copy::FILE, &qr::COPY_TOP].map(|file| file.kernel(dtype)),
    );
    kernels
}

pub(super) fn decompose(launcher: Launcher<'_>, task: Task<'_>) -> Result<()> {
    launcher.load_all(kernels(&launcher.card(), task.problem(launcher.dtype)))?;
    let (Task { a, out, statuses, .. }, real_bytes) = (task, launcher.dtype.real().size());
    let is_wide = a.shape.rows < a.shape.cols;
    let factors = launcher.intermediate(if is_wide { a.shape.transposed() } else { a.shape })?;
    let largest = launcher.workspace((a.shape.batch, 1, 1), real_bytes)?;
    let scaled_values = launcher.real().intermediate(out.values.shape)?;
    let (factors, findings) =
        (factors.matrices(), Findings { largest: largest.matrices(), values: scaled_values.matrices() });

    // A reflector can overflow near the top of the range, and loses digits among subnormal numbers.
    launcher.reduce(findings.largest, a, a.shape.size(), 1, Reduction::MaxAbs)?;
    if is_wide {
        launcher.transpose(factors, a, launcher.dtype.is_complex())?;
    }
    launcher.prepare("scale", factors, if is_wide { factors } else { a }, findings)?;

    launcher.with_factorisation_and_r(factors, factors, |factorisation, r| {
        let u = out.tall.map(|_| launcher.intermediate(r.shape)).transpose()?;
        let u = u.as_ref().map(Workspace::matrices);
        super::decompose(
            launcher,
            Task { a: r, out: Spectrum { values: findings.values, tall: u, ..out }, ..task },
        )?;
        let Some((tall, u)) = out.tall.zip(u) else { return Ok(()) };
        launcher.copy_top(tall, Part::Whole, u, None)?;
        factorisation.apply(launcher, tall, tall, Application::Plain)
    })?;

    // The vectors already follow the phase convention of `spectral.cuh`, and only need NaN where a matrix has
    // failed.
    launcher.finish_spectrum(
        Task { out: Spectrum { tall: None, square: None, ..out }, ..task },
        findings,
        None,
    )?;
    [out.tall, out.square]
        .into_iter()
        .flatten()
        .try_for_each(|vectors| launcher.add_failures(vectors, 1, None, statuses))
}
