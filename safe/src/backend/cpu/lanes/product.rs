//! Products of lane matrices.

use super::matrix::LaneMatrix;
use super::vector::{Lanes, Real};

/// `c = ±a · b`, plus the old `c` if it `accumulates`. Each sum is formed by fused multiply-adds, in order.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(in crate::backend::cpu) fn multiply<R: Real>(
    c: LaneMatrix<'_, R>,
    [a, b]: [LaneMatrix<'_, R>; 2],
    is_negated: bool,
    accumulates: bool,
) {
    for col in 0..c.cols {
        // Three sums at a time share each entry of `b`, and hide the latency of one another.
        let mut row = 0;
        while row < c.rows {
            row += match c.rows - row {
                1 => sum_rows::<R, 1>(c, [a, b], [row, col], is_negated, accumulates),
                2 | 4 => sum_rows::<R, 2>(c, [a, b], [row, col], is_negated, accumulates),
                _ => sum_rows::<R, 3>(c, [a, b], [row, col], is_negated, accumulates),
            };
        }
    }
}

/// Computes `ROWS` entries of a column, and returns that count.
#[inline(always)]
fn sum_rows<R: Real, const ROWS: usize>(
    c: LaneMatrix<'_, R>,
    [a, b]: [LaneMatrix<'_, R>; 2],
    [top, col]: [usize; 2],
    is_negated: bool,
    accumulates: bool,
) -> usize {
    let mut sums = [Lanes::of(0.0); ROWS];
    for (row, sum) in sums.iter_mut().enumerate().filter(|_| accumulates) {
        *sum = c.get(top + row, col);
    }
    let sign = Lanes::of(if is_negated { -1.0 } else { 1.0 });
    for term in 0..a.cols {
        let right = b.get(term, col) * sign;
        for (row, sum) in sums.iter_mut().enumerate() {
            *sum = a.get(top + row, term).mul_add(right, *sum);
        }
    }
    for (row, sum) in sums.into_iter().enumerate() {
        c.set(top + row, col, sum);
    }
    ROWS
}
