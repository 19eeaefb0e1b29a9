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
    let product = Product { c, a, b, is_negated, accumulates };
    // The sums of a tile share their loads, and hide the latency of one another. They must fit the registers.
    let paired_cols = if size_of::<R>() == 4 { c.cols / 2 * 2 } else { 0 };
    for col in (0..paired_cols).step_by(2) {
        product.columns::<2>(col);
    }
    for col in paired_cols..c.cols {
        product.columns::<1>(col);
    }
}

#[derive(Clone, Copy)]
struct Product<'a, R> {
    c: LaneMatrix<'a, R>,
    a: LaneMatrix<'a, R>,
    b: LaneMatrix<'a, R>,
    is_negated: bool,
    accumulates: bool,
}

impl<R: Real> Product<'_, R> {
    #[inline(always)]
    fn columns<const COLS: usize>(self, left: usize) {
        let mut top = 0;
        while top < self.c.rows {
            top += match self.c.rows - top {
                1 => self.tile::<1, COLS>(top, left),
                2 | 4 => self.tile::<2, COLS>(top, left),
                _ => self.tile::<3, COLS>(top, left),
            };
        }
    }

    /// Computes one tile of the result, and returns its rows.
    #[inline(always)]
    fn tile<const ROWS: usize, const COLS: usize>(self, top: usize, left: usize) -> usize {
        let Self { c, a, b, is_negated, accumulates } = self;
        // Subtracting a sum is the same as adding it to the negated start, and negating the result.
        let signed = |value: Lanes<R>| if is_negated { -value } else { value };
        let mut sums = [[Lanes::of(0.0); ROWS]; COLS];
        if accumulates {
            for at in 0..ROWS * COLS {
                sums[at / ROWS][at % ROWS] = signed(c.get(top + at % ROWS, left + at / ROWS));
            }
        }
        for term in 0..a.cols {
            for (col, sums) in sums.iter_mut().enumerate() {
                let right = b.get(term, left + col);
                for (row, sum) in sums.iter_mut().enumerate() {
                    *sum = a.get(top + row, term).mul_add(right, *sum);
                }
            }
        }
        for at in 0..ROWS * COLS {
            c.set(top + at % ROWS, left + at / ROWS, signed(sums[at / ROWS][at % ROWS]));
        }
        ROWS
    }
}
