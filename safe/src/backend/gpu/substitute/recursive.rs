//! Triangles with many right-hand sides.
//!
//! The triangle is halved until its diagonal blocks are small. Those are solved by substitution, and never
//! inverted, which would lose digits. All the rest of the work is products.

use super::problem::TriangularSolve;
use super::{chained, diagonal_block};
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{Direction, Form, Kernel, Launcher};
use crate::backend::gpu::vendor::Gemm;
use crate::types::DType;
use crate::{Result, Shape};
use std::ops::Range;

/// What solves the diagonal blocks at which the halving ends.
#[derive(Debug)]
enum Leaf {
    Chained(chained::Plan),
    DiagonalBlock(diagonal_block::Plan),
}

#[derive(Debug)]
pub(super) struct Plan {
    leaf: Leaf,
}

impl Plan {
    pub(super) fn new(card: &Card, dtype: DType, x: Shape, form: Form) -> Option<Self> {
        let leaf = match chained::Plan::new(card, dtype, x, form) {
            Some(plan) => Leaf::Chained(plan),
            None => Leaf::DiagonalBlock(diagonal_block::Plan::new(card, dtype, x.rows)?),
        };
        Some(Self { leaf })
    }

    pub(super) fn kernel(&self, dtype: DType) -> Kernel {
        match self.leaf {
            Leaf::Chained(plan) => plan.kernel(dtype),
            Leaf::DiagonalBlock(_) => diagonal_block::Plan::kernel(dtype),
        }
    }

    pub(super) fn solve(&self, launcher: Launcher<'_>, solve: TriangularSolve<'_>) -> Result<()> {
        let x = solve.shape;
        match self.leaf {
            Leaf::Chained(plan) => {
                let counters = plan.counters(launcher, x, x.rows.div_ceil(plan.largest_order))?;
                halve(launcher, solve, 0..x.rows, plan.largest_order, &|rows| {
                    let counters = counters.matrices().at(rows.start / plan.largest_order);
                    // SAFETY: each leaf starts at another multiple of the largest order, so it has its own
                    // counters.
                    unsafe { plan.solve(launcher, solve, rows, counters, None) }
                })
            }
            Leaf::DiagonalBlock(plan) => halve(launcher, solve, 0..x.rows, plan.largest_order, &|rows| {
                plan.solve(launcher, solve, rows)
            }),
        }
    }
}

/// Solves for `rows`, once all earlier steps have been subtracted from them. They start at a multiple of
/// `leaf_order`, and so does each range that `solve_leaf` gets.
fn halve(
    launcher: Launcher<'_>,
    solve: TriangularSolve<'_>,
    rows: Range<usize>,
    leaf_order: usize,
    solve_leaf: &dyn Fn(Range<usize>) -> Result<()>,
) -> Result<()> {
    if rows.len() <= leaf_order {
        return solve_leaf(rows);
    }
    let middle = rows.start + (rows.len() / 2).next_multiple_of(leaf_order);
    let (earlier, later) = match solve.direction() {
        Direction::Forward => (rows.start..middle, middle..rows.end),
        Direction::Backward => (middle..rows.end, rows.start..middle),
    };
    halve(launcher, solve, earlier.clone(), leaf_order, solve_leaf)?;
    let TriangularSolve { x, a, op, .. } = solve;
    let subtraction = Gemm::subtraction(
        x.shifted(later.start, 0),
        [a.read_as(op).shifted_as_read(later.start, earlier.start), x.shifted(earlier.start, 0)],
        [later.len(), solve.cols_in(earlier.clone()), earlier.len()],
        solve.shape.batch,
    );
    // SAFETY: both ranges are rows of `x` and of `a`, and they are disjoint.
    unsafe { launcher.multiply_submatrices(subtraction, solve.structure_of(earlier)) }?;
    halve(launcher, solve, later, leaf_order, solve_leaf)
}
