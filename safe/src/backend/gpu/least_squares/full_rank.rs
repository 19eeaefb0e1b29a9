//! Solves from an unpivoted QR factorisation, and bounds the condition of each matrix.

use super::pivoted::{Reduced, very_wide_kernel};
use super::problem::{Findings, Problems};
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{
    Extents, Factors, In, Kernel, Launcher, Matrices, Out, Real, Scalar, Statuses, cuda_struct,
    precompiled_file,
};
use crate::backend::gpu::qr::{self, Part};
use crate::backend::gpu::substitute::{self, Substitution};
use crate::backend::gpu::{reduce, transpose};
use crate::backend::{Application, Reduction, RightHandSides};
use crate::cuda::LaunchShape;
use crate::types::{DType, Op};
use crate::{Result, Shape, Triangle};

precompiled_file!(FILE for "full_rank" declares [SolveTriangleArguments, DivideColumnsArguments]);

cuda_struct! {
    struct SolveTriangleArguments {
        x: Out<Scalar>,
        residuals: Out<Real>,
        bounds: Out<Real>,
        triangles: In<Scalar>,
        batch: usize,
        /// The columns of A.
        n: i32,
        /// The order of the triangles.
        width: i32,
        lanes: i32,
        /// The elements of shared memory for each problem.
        tile_stride: i32,
    }

    struct DivideColumnsArguments {
        a: Out<Scalar>,
        lengths: In<Real>,
        /// Each column counts as a matrix.
        extents: Extents,
    }
}

/// The kernels that [`solve_tall`] or [`solve_wide`] needs from other operations.
pub(super) fn kernels(card: &Card, dtype: DType, a: Shape, x: Shape) -> Vec<Kernel> {
    let is_wide = a.rows < a.cols;
    let (tall, op) = if is_wide { (a.transposed(), Op::Adjoint) } else { (a, Op::Plain) };
    let substituting = |x: Shape, op: Op| {
        let reading = Factors::Triangular(Triangle::Upper, op.for_dtype(dtype)).reading();
        substitute::kernels_of(card, substitute::Problem { dtype, x, is_shared: a.batch < x.batch, reading })
    };
    [
        Vec::from_iter(very_wide_kernel(card, dtype, a)),
        qr::needed_kernels(card, dtype, tall, Some((Application::Plain, x))),
        substituting(Shape { rows: tall.cols, ..x }, op),
        substituting(Shape { rows: tall.cols, ..tall }, Op::Plain),
        vec![reduce::EUCLIDEAN_NORM.kernel(dtype)],
        Vec::from_iter(is_wide.then(|| transpose::FILE.kernel(dtype))),
    ]
    .concat()
}

pub(super) fn solve_tall(
    launcher: Launcher<'_>,
    problems: Problems<'_>,
    findings: Findings<'_>,
) -> Result<()> {
    let Problems { x, residuals, a, b, .. } = problems;
    let (m, n) = (a.shape.rows, a.shape.cols);
    let factors = launcher.intermediate(a.shape)?;
    let top = launcher.intermediate(x.shape)?;
    launcher.with_factorisation_and_r(factors.matrices(), a, |factorisation, r| {
        let reflected = launcher.intermediate(Shape { rows: m, ..x.shape })?;
        let reflected = reflected.matrices();
        factorisation.apply(launcher, reflected, b, Application::Adjoint)?;
        launcher.copy_top(top.matrices(), Part::Whole, reflected, None)?;
        launcher.clear_top(reflected, n)?;
        launcher.reduce(residuals, reflected, m, 1, Reduction::Hypot)?;
        launcher.solve_upper(x, r, Op::Plain, RightHandSides::Columns(top.matrices()))?;
        launcher.bound_condition(findings.bounds, r.split_columns(), r)
    })?;
    let reduced =
        Reduced { a: factors.matrices().submatrix(0, 0), b: top.matrices().submatrix(0, 0), rows: n };
    launcher.solve_unproven(problems, reduced, findings)
}

/// With Aᴴ = Q R, the solution of least norm is Q R⁻ᴴ B, and leaves no residual.
pub(super) fn solve_wide(
    launcher: Launcher<'_>,
    problems: Problems<'_>,
    findings: Findings<'_>,
) -> Result<()> {
    let Problems { x, residuals, a, b, .. } = problems;
    let m = a.shape.rows;
    let factors = launcher.intermediate(a.shape.transposed())?;
    launcher.transpose(factors.matrices(), a, launcher.dtype.is_complex())?;
    launcher.clear(residuals)?;
    launcher.with_factorisation_and_r(factors.matrices(), factors.matrices(), |factorisation, r| {
        let top = launcher.intermediate(Shape { rows: m, ..x.shape })?;
        launcher.solve_upper(top.matrices(), r, Op::Adjoint, RightHandSides::Columns(b))?;
        // Here R is scaled as a whole. A matrix that has full rank by the cut-off relative to its norm also
        // has it by the cut-off relative to each column. So the plain condition number is a valid bound.
        launcher.bound_condition(findings.bounds, r.reshaped((a.shape.batch, m * m, 1)), r)?;
        if very_wide_kernel(&launcher.card(), launcher.dtype, a.shape).is_some() {
            let reduced = Reduced { a: factors.matrices().submatrix(0, 0), b: b.submatrix(0, 0), rows: m };
            launcher.solve_unproven(Problems { x: top.matrices(), ..problems }, reduced, findings)?;
        }
        launcher.copy_top(x, Part::Whole, top.matrices(), None)?;
        factorisation.apply(launcher, x, x, Application::Plain)
    })?;
    drop(factors);
    launcher.solve_unproven(
        problems,
        Reduced { a: a.submatrix(0, 0), b: b.submatrix(0, 0), rows: m },
        findings,
    )
}

impl Launcher<'_> {
    /// A system that fails gets NaN, and is reported nowhere, since a singular R is no failure of least
    /// squares.
    fn solve_upper(
        self,
        x: Matrices<'_>,
        r: Matrices<'_>,
        op: Op,
        b: RightHandSides<Matrices<'_>>,
    ) -> Result<()> {
        let (codes, flag) =
            (self.workspace((x.shape.batch, 1, 1), 1)?, self.workspace((1, 1), size_of::<u32>())?);
        let statuses = Statuses { codes: codes.matrices(), failure_flag: flag.matrices().address() };
        let op = op.for_dtype(self.dtype);
        let task = Substitution {
            x,
            a: r,
            factors: Factors::Triangular(Triangle::Upper, op),
            b,
            factor_codes: None,
        };
        substitute::solve(self, task, statuses)
    }

    /// Scales each of the `columns`, a view of `r`, to length 1. Then writes the Frobenius norm of the
    /// inverse of `r` to `bounds`.
    fn bound_condition(self, bounds: Matrices<'_>, columns: Matrices<'_>, r: Matrices<'_>) -> Result<()> {
        let lengths = self.workspace((columns.shape.batch, 1, 1), self.dtype.real().size())?;
        self.reduce(lengths.matrices(), columns, columns.shape.rows, 1, Reduction::Hypot)?;
        let arguments = DivideColumnsArguments {
            a: columns.into(),
            lengths: lengths.matrices().into(),
            extents: Extents::of(columns.shape),
        };
        // SAFETY: each column has a length.
        unsafe { self.launch_threads(&FILE, "divide_columns", columns.len(), arguments) }?;
        let inverse = self.intermediate(r.shape)?;
        self.solve_upper(inverse.matrices(), r, Op::Plain, RightHandSides::Identity)?;
        self.reduce(bounds, inverse.matrices(), r.shape.size(), 1, Reduction::Hypot)
    }

    /// Solves each problem from the R factor of [A B], which has at most 32 columns.
    pub(super) fn solve_triangles(
        self,
        Problems { x, residuals, .. }: Problems<'_>,
        triangles: Matrices<'_>,
        bounds: Matrices<'_>,
    ) -> Result<()> {
        /// Every card gives a block this much.
        const SHARED_BYTES: usize = 48 << 10;
        let Shape { batch, rows: width, .. } = triangles.shape;
        let lanes = width.next_power_of_two();
        // Each problem has its triangle, as many unknowns, and a length for each column.
        let tile_stride = (2 * width * (width | 1) + width) | 1;
        let warp_bytes = 32 / lanes * tile_stride * self.dtype.size();
        let warps = (SHARED_BYTES / warp_bytes).min(4);
        let shape = LaunchShape::blocks((batch * lanes).div_ceil(32 * warps), 32 * warps as u32)
            .with_shared_memory((warps * warp_bytes) as u32);
        let arguments = SolveTriangleArguments {
            x: x.into(),
            residuals: residuals.into(),
            bounds: bounds.into(),
            triangles: triangles.into(),
            batch,
            n: x.shape.rows as i32,
            width: width as i32,
            lanes: lanes as i32,
            tile_stride: tile_stride as i32,
        };
        // SAFETY: all have one batch, and a triangle has a column for each row and each column of its
        // solution.
        unsafe { self.launch(FILE.kernel(self.dtype), "solve_triangle", shape, arguments) }
    }
}
