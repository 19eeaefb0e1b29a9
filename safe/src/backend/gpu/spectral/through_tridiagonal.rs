//! Eigenvalues of all but small Hermitian matrices. If A is Q T Qᴴ with a real tridiagonal T, and T has the
//! eigenvectors Z, then A has Q Z.

use super::problem::{Problem, Task};
use super::reduction::{Reflectors, Tridiagonal};
use super::scaled_copy::{self, Findings};
use super::{bisection, divide_and_conquer, leaves, reduction};
use crate::backend::gpu::card::{Card, even_part};
use crate::backend::gpu::launch::{Kernel, Launcher, Matrices, runs};
use crate::backend::gpu::qr::{self, BlockReflector, Factorisation};
use crate::backend::gpu::{product, substitute};
use crate::backend::{Application, Tiling};
use crate::types::Op;
use crate::{Result, Shape};

/// A batch is taken in parts of at most this size, which bounds the intermediate results.
const MOST_BYTES: usize = 1 << 30;

#[derive(Debug)]
pub(super) struct Plan {
    /// The matrices of one part of the batch.
    at_once: usize,
    reduction: reduction::Plan,
    vectors: Option<VectorsPlan>,
    /// Whether values alone are found by bisection, and not by the QL method.
    bisects: bool,
}

#[derive(Clone, Copy, Debug)]
struct VectorsPlan {
    solver: divide_and_conquer::Plan,
    /// The reflectors that products apply together, unless the kernels of QR apply them.
    width: Option<usize>,
}

impl Plan {
    pub(super) fn new(card: &Card, problem @ Problem { dtype, a, has_vectors, .. }: Problem) -> Option<Self> {
        if !card.reduces_to_tridiagonal(problem) {
            return None;
        }
        let at_once = even_part(a.batch, (MOST_BYTES / (a.size() * dtype.size())).max(1));
        let a = Shape { batch: at_once, ..a };
        let width = card.reflectors_at_once(dtype, a);
        let vectors = match has_vectors {
            true => Some(VectorsPlan { solver: divide_and_conquer::Plan::new(card, dtype, a)?, width }),
            false => None,
        };
        Some(Self {
            at_once,
            reduction: reduction::Plan::new(card, dtype, a)?,
            vectors,
            bisects: card.prefers_bisection(a),
        })
    }

    pub(super) fn kernels(&self, card: &Card, Problem { dtype, a, .. }: Problem) -> Vec<Kernel> {
        let a = Shape { batch: self.at_once, ..a };
        let mut kernels = self.reduction.kernels(dtype);
        kernels.push(scaled_copy::FILE.kernel(dtype));
        kernels.extend(product::update_kernel(card, dtype, a));
        let Some(VectorsPlan { solver, width }) = self.vectors else {
            return [
                kernels,
                vec![if self.bisects { bisection::kernel(dtype) } else { leaves::kernel(dtype) }],
            ]
            .concat();
        };
        kernels.extend([solver.kernel, leaves::kernel(dtype)]);
        kernels.extend(product::update_kernel(card, dtype.real(), a));
        kernels.extend(match width {
            Some(rows) => substitute::unit_triangle_kernels(card, dtype, Shape { rows, ..a }),
            None => qr::flat_applying_kernels(card, dtype, a),
        });
        kernels
    }

    /// # Safety
    /// The plan is for this task.
    pub(super) unsafe fn decompose(self, launcher: Launcher<'_>, task: Task<'_>) -> Result<()> {
        launcher.load_all(self.kernels(&launcher.card(), task.problem(launcher.dtype)))?;
        let at_once = self.fitting_batch(launcher, task.a.shape.rows)?;
        // SAFETY: as the caller promises, and the plans serve any smaller batch too.
        runs(task.a.shape.batch, at_once)
            .try_for_each(|run| unsafe { self.decompose_at_once(launcher, task.slice(run)) })
    }

    /// Halves the matrices of a part until memory and its limits have room for them.
    fn fitting_batch(&self, launcher: Launcher<'_>, n: usize) -> Result<usize> {
        /// No workspace has more for each row of a matrix.
        const ROW_BYTES: usize = 256;
        let (context, dtype) = (launcher.context(), launcher.dtype);
        let matrix_bytes = n * n * dtype.size();
        let for_vectors = self.vectors.map_or(0, |plan| matrix_bytes + plan.solver.matrix_bytes(dtype));
        let of_each = matrix_bytes + for_vectors + 2 * n * ROW_BYTES;
        let mut count = self.at_once;
        while count > 1
            && !(count * n * ROW_BYTES <= context.most_workspace_bytes()
                && context.has_room_for(count * of_each)?)
        {
            count = count.div_ceil(2);
        }
        Ok(count)
    }

    /// # Safety
    /// As for [`decompose`](Self::decompose).
    unsafe fn decompose_at_once(
        &self,
        launcher: Launcher<'_>,
        task @ Task { a, out, .. }: Task<'_>,
    ) -> Result<()> {
        let (Shape { batch, rows: n, .. }, real) = (a.shape, launcher.real());
        let [largest, bounds, values, entries] = [1, 1, n, 2 * n].map(|len| real.matrices((batch, len, 1)));
        let (largest, bounds, values, entries) = (largest?, bounds?, values?, entries?);
        let rejections = launcher.workspace((batch, 1, 1), size_of::<i32>())?;
        let findings = Findings { largest: largest.matrices(), values: values.matrices() };
        let tridiagonal = Tridiagonal { entries: entries.matrices(), bounds: bounds.matrices() };
        let results = [findings.values, rejections.matrices()];
        let inputs = [a, findings.largest];

        if let Some((VectorsPlan { solver, width }, vectors)) = self.vectors.zip(out.square) {
            let v = launcher.intermediate(a.shape)?;
            let weights = launcher.intermediate(if width.is_some() { a.shape } else { out.values.shape })?;
            let (v, weights) = (v.matrices(), weights.matrices());
            let reflectors = if width.is_some() {
                [v, weights].into_iter().try_for_each(|whole| launcher.clear(whole))?;
                Reflectors { v: Some(v), u: Some(weights), taus: None }
            } else {
                Reflectors { v: Some(v), u: None, taus: Some(weights) }
            };
            // SAFETY: as the caller promises, and all of these have a part for each matrix.
            unsafe {
                self.reduction.reduce(launcher, inputs, tridiagonal, reflectors)?;
                solver.solve(launcher, tridiagonal, results, vectors)?;
            }
            match width {
                Some(width) => transform_back(launcher, vectors, [v, weights], width),
                None => Factorisation { factors: v, taus: weights, tiling: Tiling::Flat }.apply(
                    launcher,
                    vectors,
                    vectors,
                    Application::Plain,
                ),
            }?;
        } else {
            // SAFETY: as above.
            unsafe {
                self.reduction.reduce(launcher, inputs, tridiagonal, Reflectors::default())?;
                let solve = if self.bisects { bisection::solve } else { leaves::find_values };
                solve(launcher, tridiagonal, results)?;
            }
        }
        launcher.finish_spectrum(task, findings, Some(rejections.matrices()))
    }
}

/// Multiplies by Q, `width` reflectors at a time. The vectors, V and U have one square shape.
fn transform_back(
    launcher: Launcher<'_>,
    vectors: Matrices<'_>,
    reflectors: [Matrices<'_>; 2],
    width: usize,
) -> Result<()> {
    let Shape { batch, rows: n, .. } = vectors.shape;
    let room = launcher.intermediate((batch, width, width + n).into())?;
    Vec::from_iter(runs(n, width)).into_iter().rev().try_for_each(|steps| {
        let [v, u] = reflectors.map(|all| all.submatrix(steps.start, steps.start));
        let block =
            BlockReflector { v, u, shape: (batch, n - steps.start, steps.len()).into(), op: Op::Plain };
        // SAFETY: the rows from the block's first on are within all three, and the room is for this width.
        unsafe { block.apply(launcher, vectors.submatrix(steps.start, 0), n, room.matrices()) }
    })
}
