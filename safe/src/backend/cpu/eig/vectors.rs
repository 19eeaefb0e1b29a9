//! The eigenvectors of a Schur form, by back substitution. The GPU has the same in `eig.cuh`.

use super::square::Square;
use crate::Complex64;
use crate::backend::cpu::scalar::Scalar;
use std::ops::Range;

/// Entries beyond this scale a vector down, so that the next cannot overflow.
const LARGEST_ENTRY: f64 = 1024.0;

/// Writes Z times each eigenvector of T, at any length.
pub(super) fn find<W: Scalar>(
    vectors: &mut Square<Complex64>,
    [t, z]: [&Square<W>; 2],
    values: &[Complex64],
) {
    let n = t.n;
    let largest = t.entries.iter().map(|entry| entry.size()).fold(f64::EPSILON, f64::max);
    let form = SchurForm { t, values, rounding: f64::EPSILON * largest };
    let mut x = vec![Complex64::ZERO; n];
    // The first of a pair is the conjugate of the second.
    for last in (0..n).filter(|&k| W::DTYPE.is_complex() || values[k].im >= 0.0) {
        form.substitute(&mut x[..=last]);
        let (earlier, y) = vectors.entries[..(last + 1) * n].split_at_mut(last * n);
        y.fill(Complex64::ZERO);
        (0..=last).for_each(|col| add_multiple(y, z.column(col), x[col]));
        if form.block_of(last).len() == 2 {
            earlier[(last - 1) * n..].iter_mut().zip(y).for_each(|(out, entry)| *out = entry.conj());
        }
    }
}

fn add_multiple<W: Scalar>(y: &mut [Complex64], column: &[W], weight: Complex64) {
    let times = |entry: Complex64| if W::DTYPE.is_complex() { weight * entry } else { weight * entry.re };
    y.iter_mut().zip(column).for_each(|(y, entry)| *y += times(entry.widen()));
}

struct SchurForm<'a, W> {
    t: &'a Square<W>,
    values: &'a [Complex64],
    /// The error that T's entries may have.
    rounding: f64,
}

impl<W: Scalar> SchurForm<'_, W> {
    /// The rows of the diagonal block that ends in this one.
    fn block_of(&self, last: usize) -> Range<usize> {
        last - usize::from(!W::DTYPE.is_complex() && self.values[last].im > 0.0)..last + 1
    }

    /// Writes the vector of the value in the last row of `x`.
    fn substitute(&self, x: &mut [Complex64]) {
        let (last, mut block) = (x.len() - 1, self.block_of(x.len() - 1));
        let shifted = |row: usize, col: usize| {
            self.t[(row, col)].widen() - if row == col { self.values[last] } else { Complex64::ZERO }
        };
        x.fill(Complex64::ZERO);
        x[last] = Complex64::ONE;
        if block.len() == 2 {
            let own = [-shifted(last, last), shifted(last, last - 1)];
            x[last - 1..].copy_from_slice(&own.map(|entry| entry / (own[0].l1_norm() + own[1].l1_norm())));
        }
        let mut largest = 1.0;
        // The rows above the block hold their right-hand sides.
        while block.start > 0 {
            for col in block.clone() {
                let weight = -x[col];
                add_multiple(&mut x[..block.start], self.t.column(col), weight);
            }
            block = self.block_of(block.start - 1);
            let divided = |sum: Complex64, pivot: Complex64| self.divided(sum, pivot, largest);
            let (top, bottom) = (block.start, block.end - 1);
            if top == bottom {
                x[top] = divided(x[top], shifted(top, top));
            } else {
                // A 2×2 block is solved with complete pivoting.
                let is_larger = |best: (usize, usize), at: (usize, usize)| {
                    shifted(at.0, at.1).l1_norm() > shifted(best.0, best.1).l1_norm()
                };
                let others = [(top, top), (bottom, top), (top, bottom)];
                let (row, col) = others
                    .into_iter()
                    .fold((bottom, bottom), |best, at| if is_larger(best, at) { at } else { best });
                let (other_row, other_col) = (top + bottom - row, top + bottom - col);
                let multiplier = shifted(other_row, col) / shifted(row, col);
                let other = divided(
                    x[other_row] - multiplier * x[row],
                    shifted(other_row, other_col) - multiplier * shifted(row, other_col),
                );
                x[col] = divided(x[row] - shifted(row, other_col) * other, shifted(row, col));
                x[other_col] = other;
            }
            largest = x[block.clone()].iter().map(Complex64::l1_norm).fold(largest, f64::max);
            if largest > LARGEST_ENTRY {
                x.iter_mut().for_each(|entry| *entry /= largest);
                largest = 1.0;
            }
        }
    }

    /// A quotient of two rounding errors is taken as zero, so that a repeated value gets independent vectors
    /// if it has them. `largest` is the largest entry of the vector so far.
    fn divided(&self, sum: Complex64, pivot: Complex64, largest: f64) -> Complex64 {
        if pivot.l1_norm() <= 4.0 * self.rounding && sum.l1_norm() <= 4.0 * self.rounding * largest {
            return Complex64::ZERO;
        }
        sum / if pivot.l1_norm() < self.rounding { self.rounding.into() } else { pivot }
    }
}
