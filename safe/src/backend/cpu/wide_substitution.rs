//! Substitution whose sums have an unbounded exponent, for the rare column that ordinary arithmetic
//! cannot solve: one with an extreme pivot, or with a term that overflows. It is many times slower.

use super::equilibrate::shift_column;
use super::range::{Wide, column_shift};
use super::scalar::{Scalar, all_finite};
use super::solve::{Factors, entry};
use crate::Triangle;
use crate::types::Op;

/// Overwrites the right-hand side `x` with the solution. Stops at the first entry that is not finite.
#[cold]
pub(super) fn solve_wide<T: Scalar>(x: &mut [T], factors: &Factors<'_, T>) {
    // The first triangular solve stores its result as `T`, so the column is scaled to keep that in range.
    let shift = column_shift(x, |_| 0);
    shift_column(x, |_| shift);
    factors.swap_rows(x);
    let (first, (last_triangle, last_op)) = factors.triangles;
    if let Some((triangle, op)) = first {
        solve_triangle_wide(x, factors.a, triangle, op, 0);
    }
    solve_triangle_wide(x, factors.a, last_triangle, last_op, -shift);
}

/// Overwrites `x` with the solution for `x` × 2^`shift`.
fn solve_triangle_wide<T: Scalar>(x: &mut [T], a: &[T], triangle: Triangle, op: Op, shift: i32) {
    let n = x.len();
    let is_forward = triangle.is_lower() == (op == Op::Plain);
    let row_of_step = |step: usize| if is_forward { step } else { n - 1 - step };
    for step in 0..n {
        let row = row_of_step(step);
        let mut sum = Wide::new(x[row], shift);
        for col in (0..step).map(row_of_step) {
            sum = sum + Wide::new(-entry(a, n, op, row, col).widen(), 0) * Wide::new(x[col], 0);
        }
        if !triangle.is_unit() {
            sum = sum / Wide::new(entry(a, n, op, row, row), 0);
        }
        x[row] = sum.narrow();
        if !all_finite(&x[row..=row]) {
            return;
        }
    }
}
