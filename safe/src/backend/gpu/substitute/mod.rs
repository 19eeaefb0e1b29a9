//! Solves by substitution, from LU factors, from a Cholesky factor or with a triangle.

mod around;
mod chained;
mod diagonal_block;
mod in_tile;
mod in_warp;
mod recursive;

pub(super) use around::FILE as AROUND;

use super::cards::{Card, logged};
use super::launch::{
    Diagonal, Direction, Factors, Form, Kernel, Launcher, Matrices, Region, Statuses, TriangleBatch,
};
use super::screening;
use crate::backend::RightSides;
use crate::types::Op;
use crate::types::element::Kind;
use crate::{Result, Shape, Triangle};
use around::{Surroundings, Swaps};
use std::ops::Range;

/// A solve from factors.
#[derive(Clone, Copy)]
pub(super) struct Substitution<'a> {
    pub(super) x: Matrices<'a>,
    /// The packed factors.
    pub(super) a: Matrices<'a>,
    pub(super) factors: Factors<'a>,
    pub(super) b: RightSides<Matrices<'a>>,
    /// How factoring went. A triangle was not factored, so it has none.
    pub(super) factor_codes: Option<Matrices<'a>>,
}

/// All that a plan may know of a substitution.
#[derive(Clone, Copy)]
pub(super) struct Problem {
    pub(super) kind: Kind,
    pub(super) x: Shape,
    /// Whether one factor serves a batch of several systems.
    pub(super) is_shared: bool,
    pub(super) reading: (Form, Region, Op),
}

impl Problem {
    /// The solutions that go with each factor. Those of a shared factor lie side by side.
    fn per_factor(self) -> Shape {
        let Shape { batch, rows, cols } = self.x;
        if self.is_shared { (rows, batch * cols).into() } else { self.x }
    }
}

/// The solve with one triangle of the factors.
#[derive(Clone, Copy)]
struct Stage<'a> {
    /// The right-hand sides, which become the solutions.
    x: Matrices<'a>,
    /// It has the batch of `x`, and is square with its rows.
    a: Matrices<'a>,
    triangle: Triangle,
    op: Op,
}

impl<'a> Stage<'a> {
    fn all_of(x: Matrices<'a>, a: Matrices<'a>, factors: Factors<'_>) -> Vec<Self> {
        let stage = |triangle, op| Self { x, a, triangle, op };
        match factors {
            Factors::Lu { .. } => {
                vec![stage(Triangle::UnitLower, Op::Plain), stage(Triangle::Upper, Op::Plain)]
            }
            Factors::Cholesky => vec![stage(Triangle::Lower, Op::Plain), stage(Triangle::Lower, Op::Adjoint)],
            Factors::Triangular(triangle, op) => vec![stage(triangle, op)],
        }
    }

    fn direction(self) -> Direction {
        if self.triangle.is_lower() == (self.op == Op::Plain) {
            Direction::Forward
        } else {
            Direction::Backward
        }
    }

    /// The triangle's part in these rows and the same columns.
    fn diagonal_block(self, rows: Range<usize>) -> TriangleBatch {
        TriangleBatch {
            a: self.a.submatrix(rows.start, rows.start).into(),
            order: rows.len() as i32,
            op: self.op,
            direction: self.direction(),
            diagonal: if self.triangle.is_unit() { Diagonal::Unit } else { Diagonal::Stored },
        }
    }
}

#[derive(Debug)]
enum Plan {
    /// A thread group holds each factor in shared memory.
    InTile(in_tile::Plan),
    /// A warp streams each factor from global memory.
    InWarp(in_warp::Plan),
    Chained(chained::Plan),
    Recursive(recursive::Plan),
    Vendor,
}

impl Plan {
    fn new(card: &Card, problem: Problem) -> Self {
        let (kind, x, form) = (problem.kind, problem.per_factor(), problem.reading.0);
        if !card.allows_own_kernels {
            return Self::Vendor;
        }
        let own = in_tile::Plan::new(card, problem).map(Self::InTile);
        let own = own.or_else(|| in_warp::Plan::new(card, x).map(Self::InWarp));
        let own = own.or_else(|| {
            chained::Plan::new(card, kind, x, form)
                .filter(|plan| plan.largest_order >= x.rows)
                .map(Self::Chained)
        });
        own.or_else(|| recursive::Plan::new(card, kind, x, form).map(Self::Recursive)).unwrap_or(Self::Vendor)
    }

    fn kernels(&self, Problem { kind, reading: (form, ..), .. }: Problem) -> Vec<Kernel> {
        match self {
            Self::InTile(plan) => vec![plan.kernel],
            Self::InWarp(plan) => vec![plan.kernel(kind), AROUND.kernel(kind)],
            Self::Chained(plan) => vec![plan.kernel(kind), AROUND.kernel(kind)],
            Self::Recursive(plan) => {
                let checks = (form == Form::Triangular).then(|| screening::FILE.kernel(kind));
                [plan.kernel(kind), AROUND.kernel(kind)].into_iter().chain(checks).collect()
            }
            Self::Vendor => Vec::new(),
        }
    }
}

/// The kernels that this substitution needs.
pub(super) fn kernels_of(card: &Card, problem: Problem) -> Vec<Kernel> {
    Plan::new(card, problem).kernels(problem)
}

/// The kernels for solving with factors of this shape, in each form and for one, a few and many columns.
pub(super) fn kernels(card: &Card, kind: Kind, a: Shape) -> Vec<Kernel> {
    let cases = [
        (1, (Form::Lu, Region::Whole, Op::Plain)),
        (5, (Form::Cholesky, Region::Lower, Op::Plain)),
        (2, (Form::Triangular, Region::StrictUpper, Op::Adjoint)),
        (32, (Form::Lu, Region::Whole, Op::Plain)),
        (100_000, (Form::Triangular, Region::Lower, Op::Plain)),
    ];
    let problem = |(cols, reading)| Problem { kind, x: Shape { cols, ..a }, is_shared: false, reading };
    cases.into_iter().flat_map(|case| kernels_of(card, problem(case))).collect()
}

pub(super) fn solve(launcher: Launcher<'_>, task: Substitution<'_>, statuses: Statuses<'_>) -> Result<()> {
    let (a, factors) = (task.a, task.factors);
    let is_shared = a.shape.batch < task.x.shape.batch;
    let problem = Problem { kind: launcher.kind, x: task.x.shape, is_shared, reading: factors.reading() };
    let plan = logged("substitute", Plan::new(&launcher.card(), problem));
    if let Plan::InTile(plan) = plan {
        return plan.solve(launcher, task, statuses);
    }
    launcher.load_all(plan.kernels(problem))?;

    let swaps = if let Plan::Vendor = plan { Swaps::LeftToVendor } else { Swaps::Applied };
    let surroundings = Surroundings::new(launcher, task, swaps, statuses)?;
    let triangle_codes = surroundings.triangle_codes();
    // Warps and chains check a triangle as they read it, since another pass would double their time.
    if let Some(codes) = triangle_codes.filter(|_| !matches!(plan, Plan::InWarp(_) | Plan::Chained(_))) {
        launcher.fail_non_finite(a, problem.reading.1, codes)?;
    }
    surroundings.begin()?;
    let stages = Stage::all_of(task.x.reshaped(problem.per_factor()), a, factors);
    match (plan, factors) {
        (Plan::InWarp(plan), _) => {
            stages.into_iter().try_for_each(|stage| plan.solve(launcher, stage, triangle_codes))
        }
        (Plan::Chained(plan), _) => plan.solve_whole(launcher, &stages, triangle_codes),
        (Plan::Recursive(plan), _) => stages.into_iter().try_for_each(|stage| plan.solve(launcher, stage)),
        (_, Factors::Lu { pivots, .. }) => {
            launcher.getrs(task.x, a, pivots, matches!(task.b, RightSides::Identity))
        }
        _ => stages.into_iter().try_for_each(|stage| launcher.trsm(task.x, a, stage.triangle, stage.op)),
    }?;
    surroundings.finish()
}
