//! The SVD of a square matrix from the eigenvectors of Gram matrices. Finding them takes under half of the
//! time of cuSOLVER's fastest SVD.
//!
//! If V holds the eigenvectors of Aᴴ A, the columns of W = A V are orthogonal, and their lengths are the
//! singular values. But the inner product of two columns is zero only to about ulp × σ₁², which is too coarse
//! for a short column. So a round settles only the long columns, and leaves the others open. The next round
//! takes the Gram matrix of the open columns alone, whose rounding errors are far smaller. `gram_settle.cu`
//! has the rule. At the end, a QR factorisation of W gives a U that is orthonormal at any rank.
//!
//! The host sizes each round, so this waits for the device.

use super::gram_settle;
use super::gram_window::{self, Round};
use super::problem::{Problem, Task};
use super::scaled_copy::{self, Findings};
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{Kernel, Launcher, Matrices, Statuses, Workspace, runs};
use crate::backend::gpu::product::Structure;
use crate::backend::gpu::vendor::Gemm;
use crate::backend::gpu::{qr, reduce};
use crate::backend::{Application, PhaseStep, Reduction, RightHandSides, Spectral, Spectrum};
use crate::types::Op;
use crate::{Complex64, Result, Shape};

/// The rule in `gram_settle.cu` settles all columns within this many rounds. A matrix whose eigenproblem has
/// failed never settles, so this also limits the rounds at each width.
const MOST_ROUNDS: usize = 6;
/// The matrices that are decomposed together have at most this many elements, which bounds the memory.
const MOST_ELEMENTS: usize = 1 << 26;
/// A narrower round would be no faster.
const LEAST_WIDTH: usize = 8;

/// The matrices that are decomposed together.
fn first_part(a: Shape) -> Shape {
    Shape { batch: (MOST_ELEMENTS / a.size()).min(a.batch).max(1), ..a }
}

/// The kernels of the first round, of the narrow ones that almost any matrix needs, and of U.
pub(super) fn kernels(card: &Card, Problem { dtype, a, has_vectors, .. }: Problem) -> Vec<Kernel> {
    let a = first_part(a);
    let narrow = widths(a.rows).into_iter().filter(|&width| width <= (a.rows / 4).clamp(2 * LEAST_WIDTH, 64));
    let grams = [a].into_iter().chain(narrow.map(|width| (card.round_batch(a), width, width).into()));
    let of_grams = grams.flat_map(|a| {
        let gram = Problem { dtype, spectral: Spectral::Eigen, a, has_vectors: true };
        super::needed_kernels(card, gram)
    });
    let files = [
        &scaled_copy::FILE,
        &gram_window::FILE,
        &gram_settle::FILE,
        &qr::COPY_TOP,
        &reduce::LARGEST_MAGNITUDE,
    ];
    let for_u = has_vectors.then(|| qr::needed_kernels(card, dtype, a, Some((Application::Forming, a))));
    for_u.into_iter().flatten().chain(of_grams).chain(files.map(|file| file.kernel(dtype))).collect()
}

pub(super) fn decompose(launcher: Launcher<'_>, task: Task<'_>) -> Result<()> {
    launcher.load_all(kernels(&launcher.card(), task.problem(launcher.dtype)))?;
    runs(task.a.shape.batch, first_part(task.a.shape).batch)
        .try_for_each(|run| decompose_together(launcher, task.slice(run)))
}

fn decompose_together(launcher: Launcher<'_>, task: Task<'_>) -> Result<()> {
    let (Task { a, out, statuses, .. }, real) = (task, launcher.real());
    let one_each = Shape { rows: 1, cols: 1, ..a.shape };
    let (largest, values) = (real.intermediate(one_each)?, real.intermediate(out.values.shape)?);
    let findings = Findings { largest: largest.matrices(), values: values.matrices() };
    let (w, open) = (launcher.intermediate(a.shape)?, launcher.workspace(one_each, size_of::<i32>())?);
    let (w, open) = (w.matrices(), open.matrices());
    let columns = Columns { w, v: out.square, values: findings.values, open, statuses };

    launcher.reduce(findings.largest, a, a.shape.size(), 1, Reduction::MaxAbs)?;
    let scaled = launcher.intermediate(a.shape)?;
    launcher.prepare("scale", scaled.matrices(), a, findings)?;
    columns.run_first_round(launcher, scaled.matrices())?;
    drop(scaled);
    columns.run_later_rounds(launcher)?;
    if let Some(u) = out.tall {
        orthonormalise(launcher, u, w)?;
    }
    // A column that is still open shows that an eigenproblem has failed.
    launcher.finish_spectrum(task, findings, Some(open))
}

/// Writes the Q of `w` to `u`, with the phases that give R a positive diagonal. It overwrites `w`.
fn orthonormalise(launcher: Launcher<'_>, u: Matrices<'_>, w: Matrices<'_>) -> Result<()> {
    launcher.with_factorisation(w, w, |factorisation| {
        launcher.apply_phases(u, w, PhaseStep::BeforeQ(RightHandSides::Identity))?;
        factorisation.apply(launcher, u, u, Application::Forming)
    })
}

/// The widths of the rounds, from the order down. A matrix takes the least one that holds its open columns.
/// So its rounding does not depend on the values of the others in its batch, and few kernels serve all data.
fn widths(order: usize) -> Vec<usize> {
    let narrower = |&width: &usize| (width > LEAST_WIDTH).then(|| width.next_power_of_two() / 2);
    std::iter::successors(Some(order), narrower).collect()
}

/// The matrices W = A V while their columns are made orthogonal.
#[derive(Clone, Copy)]
struct Columns<'a> {
    w: Matrices<'a>,
    v: Option<Matrices<'a>>,
    values: Matrices<'a>,
    /// An `i32` for each matrix, which counts its open columns. They are its last ones.
    open: Matrices<'a>,
    statuses: Statuses<'a>,
}

impl Columns<'_> {
    /// Makes W and V from the scaled matrices.
    fn run_first_round(self, launcher: Launcher<'_>, scaled: Matrices<'_>) -> Result<()> {
        let round = Round::new(self.open, None, [scaled.shape.cols; 2]);
        let own_memory;
        let v = match self.v {
            Some(v) => v,
            None => {
                own_memory = launcher.intermediate(scaled.shape)?;
                own_memory.matrices()
            }
        };
        let gram = negated_gram(launcher, scaled)?;
        let eigenvalues = self.decompose_gram(launcher, gram.matrices(), v)?;
        multiply(launcher, self.w, [scaled, v])?;
        launcher.settle_columns(self.values, eigenvalues.matrices(), round)
    }

    fn run_later_rounds(self, launcher: Launcher<'_>) -> Result<()> {
        let (widths, at_once) = (widths(self.w.shape.cols), launcher.card().round_batch(self.w.shape));
        let mut open = launcher.download::<i32>(self.open)?;
        for (index, &width) in widths.iter().enumerate() {
            let least_open = widths.get(index + 1).map_or(1, |narrower| narrower + 1);
            for _ in 1..MOST_ROUNDS {
                let takes_part = |&matrix: &usize| (least_open..=width).contains(&(open[matrix] as usize));
                let mut members =
                    Vec::from_iter((0..open.len()).filter(takes_part).map(|matrix| matrix as i32));
                if members.is_empty() {
                    break;
                }
                members.resize(members.len().next_multiple_of(at_once), -1);
                let members = launcher.upload(&members)?;
                // A single matrix shares its width with no others, so the window can fit its open columns.
                let width = if open.len() == 1 { open[0] as usize } else { width };
                runs(members.matrices().len(), at_once)
                    .try_for_each(|run| self.run_round(launcher, members.matrices().slice(run), width))?;
                open = launcher.download(self.open)?;
            }
        }
        Ok(())
    }

    /// Rotates the open columns of the members, and settles the longest.
    fn run_round(self, launcher: Launcher<'_>, members: Matrices<'_>, width: usize) -> Result<()> {
        let (batch, order) = (members.len(), self.w.shape.cols);
        let round = Round::new(self.open, Some(members), [order, width]);
        let [window, rotated, eigenvectors] =
            [order, order, width].map(|rows| launcher.intermediate((batch, rows, width).into()));
        let (window, rotated, eigenvectors) = (window?, rotated?, eigenvectors?);
        let (window, rotated, eigenvectors) =
            (window.matrices(), rotated.matrices(), eigenvectors.matrices());
        launcher.move_columns("take_open_columns", [window, self.w], round)?;
        self.project(launcher, [window, rotated], round)?;

        let gram = negated_gram(launcher, window)?;
        let gram = gram.matrices();
        if self.w.shape.batch > 1 {
            let largest = launcher.real().intermediate((batch, 1, 1).into())?;
            launcher.reduce(largest.matrices(), gram, gram.shape.size(), 1, Reduction::MaxAbs)?;
            launcher.pad_gram(gram, largest.matrices(), round)?;
        }
        let eigenvalues = self.decompose_gram(launcher, gram, eigenvectors)?;
        let rotation = gram;
        launcher.arrange_rotation(rotation, eigenvectors, round)?;

        let put_back = |whole| {
            multiply(launcher, rotated, [window, rotation])?;
            launcher.move_columns("put_open_columns", [rotated, whole], round)
        };
        put_back(self.w)?;
        if let Some(v) = self.v {
            launcher.move_columns("take_open_columns", [window, v], round)?;
            put_back(v)?;
        }
        launcher.settle_columns(self.values, eigenvalues.matrices(), round)
    }

    /// Projects the settled columns out of the open ones. The removed components are only errors of earlier
    /// rounds, but would lift a zero singular value above ulp × σ₁. `room` has the shape of the windows.
    fn project(self, launcher: Launcher<'_>, [window, room]: [Matrices<'_>; 2], round: Round) -> Result<()> {
        let Shape { batch, rows: order, cols: width } = window.shape;
        let directions = launcher.intermediate((batch, order, order).into())?;
        launcher.take_directions(directions.matrices(), [self.w, self.values], round)?;
        let [directions, window, weights] =
            [directions.matrices(), window, room].map(|whole| whole.submatrix(0, 0));
        let overlaps =
            Gemm::product(weights, [directions.read_as(Op::Adjoint), window], [order, width, order], batch);
        let subtraction = Gemm::subtraction(window, [directions, weights], [order, width, order], batch);
        // SAFETY: these are three separate batches of these extents.
        [overlaps, subtraction].into_iter().try_for_each(|gemm| unsafe { launcher.gemm(gemm) })
    }

    /// Writes the eigenvectors, and gives the eigenvalues.
    fn decompose_gram(
        self,
        launcher: Launcher<'_>,
        gram: Matrices<'_>,
        eigenvectors: Matrices<'_>,
    ) -> Result<Workspace> {
        let eigenvalues = launcher.real().intermediate(Shape { cols: 1, ..gram.shape })?;
        let out = Spectrum { values: eigenvalues.matrices(), tall: None, square: Some(eigenvectors) };
        // A failure shows in the eigenvalues, and the codes are all written again at the end.
        let statuses = Statuses { codes: self.statuses.codes.slice(0..gram.shape.batch), ..self.statuses };
        super::decompose(launcher, Task { spectral: Spectral::Eigen, a: gram, out, statuses })?;
        Ok(eigenvalues)
    }
}

/// The Gram matrices are negated, so that the longest columns come first.
fn negated_gram(launcher: Launcher<'_>, window: Matrices<'_>) -> Result<Workspace> {
    let Shape { batch, rows, cols: width } = window.shape;
    let (gram, window) = (launcher.intermediate((batch, width, width).into())?, window.submatrix(0, 0));
    let product = Gemm::product(
        gram.matrices().submatrix(0, 0),
        [window.read_as(Op::Adjoint), window],
        [width, width, rows],
        batch,
    );
    // SAFETY: the extents are those of the windows, and the result has its own memory.
    unsafe { launcher.multiply_submatrices(Gemm { alpha: -Complex64::ONE, ..product }, Structure::DENSE) }?;
    Ok(gram)
}

/// Writes the product of the windows and their rotations to `out`, which is separate and has the shape of the
/// windows.
fn multiply(launcher: Launcher<'_>, out: Matrices<'_>, operands: [Matrices<'_>; 2]) -> Result<()> {
    let Shape { batch, rows, cols } = out.shape;
    let product = Gemm::product(
        out.submatrix(0, 0),
        operands.map(|whole| whole.submatrix(0, 0)),
        [rows, cols, cols],
        batch,
    );
    // SAFETY: both callers pass separate memory whose shapes come from one order and one width.
    unsafe { launcher.multiply_submatrices(product, Structure::DENSE) }
}

#[cfg(test)]
mod tests {
    use super::widths;

    #[test]
    fn the_widths_after_the_order_are_powers_of_two() {
        assert_eq!(widths(100), [100, 64, 32, 16, 8]);
        assert_eq!(widths(32), [32, 16, 8]);
        assert_eq!(widths(3), [3]);
    }
}
