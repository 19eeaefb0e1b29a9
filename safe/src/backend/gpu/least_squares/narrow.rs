//! Least squares by TSQR, where [A B] is at most one panel wide. Each round replaces tiles of rows by their R
//! factors, until one is left. That holds R, Qᴴ B and the residuals, so the operands are read only once.

use super::pivoted::Reduced;
use super::problem::{Findings, Problems};
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{Kernel, Launcher, Matrices, Outcomes, Workspace};
use crate::backend::gpu::qr::TileUse;
use crate::backend::gpu::qr::{FactorTileArguments, Output, PANEL_WIDTH, Pass, TilePlan, Tiles};
use crate::types::DType;
use crate::{Result, Shape};

#[derive(Debug)]
pub(super) struct Plan {
    /// The tiles of each round, and its rows.
    rounds: Vec<(TilePlan, usize)>,
    height: usize,
}

impl Plan {
    pub(super) fn new(card: &Card, dtype: DType, a: Shape, rhs_count: usize) -> Option<Self> {
        let width = Some(a.cols.saturating_add(rhs_count)).filter(|&width| width <= PANEL_WIDTH)?;
        let height = card.tile_height(dtype);
        let stacked = |&rows: &usize| (rows > height).then(|| rows.div_ceil(height) * width);
        let round = |rows: usize| {
            let usage = if rows > height { TileUse::Leaf } else { TileUse::WholeColumns };
            let cols = if rows == a.rows { [a.cols, rhs_count] } else { [width, 0] };
            let tiles = Tiles { rows: rows.min(height), cols, usage, elements: Some(a.batch * rows * width) };
            Some((TilePlan::new(card, dtype, tiles)?, rows))
        };
        let rounds = std::iter::successors(Some(a.rows), stacked).map(round).collect::<Option<_>>()?;
        Some(Self { rounds, height })
    }

    pub(super) fn kernels(&self) -> impl Iterator<Item = Kernel> {
        self.rounds.iter().map(|(tile, _)| tile.kernel)
    }

    pub(super) fn solve(
        &self,
        launcher: Launcher<'_>,
        problems: Problems<'_>,
        findings: Findings<'_>,
    ) -> Result<()> {
        let Problems { a, b, .. } = problems;
        let (n, width) = (a.shape.cols, a.shape.cols + b.shape.cols);
        let reduce = |&(tile, rows): &(TilePlan, usize), a: Matrices<'_>| -> Result<Workspace> {
            let batch = problems.x.shape.batch;
            let pass = Pass::of_leaves(rows, self.height, width.min(rows));
            let triangles = launcher.matrices((batch, pass.tiles * width, width))?;
            let arguments = FactorTileArguments {
                out: triangles.matrices().submatrix(0, 0).into(),
                a: a.submatrix(0, 0).into(),
                b: b.submatrix(0, 0).into(),
                taus: None.into(),
                tau_stride: 0,
                batch,
                pass,
                outcomes: Outcomes::unused(),
                a_cols: a.shape.cols as i32,
                cols: width as i32,
                output: Output::Triangle,
            };
            // SAFETY: the round was planned for operands with these rows, and each tile has room for its
            // triangle.
            unsafe { tile.launch(launcher, arguments) }?;
            Ok(triangles)
        };

        let mut triangles = reduce(&self.rounds[0], a)?;
        for round in &self.rounds[1..] {
            triangles = reduce(round, triangles.matrices())?;
        }
        let triangles = triangles.matrices();
        launcher.solve_triangles(problems, triangles, findings.bounds)?;
        let reduced = Reduced { a: triangles.submatrix(0, 0), b: triangles.submatrix(0, n), rows: n };
        launcher.solve_unproven(problems, reduced, findings)
    }
}
