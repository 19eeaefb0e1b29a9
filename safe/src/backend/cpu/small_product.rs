//! Products of real matrices so small that faer's set-up would take longer than their arithmetic.

use super::batch::{Chunk, Inputs};
use super::scalar::Scalar;
use crate::backend::ArrayOperand;
use crate::types::Op;

/// The left operand stays in registers up to this many rows and columns.
const LONGEST_EXTENT: usize = 8;
/// With more columns than this in the result, faer's wider vectors repay its set-up.
const MOST_COLUMNS: usize = 16;

/// `c = alpha a b + beta c`, for each matrix of a batch.
#[derive(Clone, Copy)]
pub(super) struct SmallProduct<'a, T> {
    pub(super) a: ArrayOperand<'a>,
    pub(super) b: ArrayOperand<'a>,
    pub(super) alpha: T,
    pub(super) beta: T,
}

/// Evaluates `$body` with the constant `$name` equal to `$extent`, which is from 1 to [`LONGEST_EXTENT`].
macro_rules! with_constant {
    ($name:ident = $extent:expr, $body:expr) => {
        with_constant!($name = $extent, $body, 1 2 3 4 5 6 7)
    };
    ($name:ident = $extent:expr, $body:expr, $($value:literal)*) => {
        match $extent {
            $($value => {
                const $name: usize = $value;
                $body
            })*
            _ => {
                const $name: usize = LONGEST_EXTENT;
                $body
            }
        }
    };
}

impl<T: Scalar> SmallProduct<'_, T> {
    #[inline(always)]
    pub(super) fn is_quickest(&self) -> bool {
        let (left, right) = (self.a.shape(), self.b.shape());
        !T::DTYPE.is_complex() && left.rows.max(left.cols) <= LONGEST_EXTENT && right.cols <= MOST_COLUMNS
    }

    pub(super) fn multiply(&self, chunk: Chunk<'_, T>) {
        // The `const` condition keeps the unrolled loops from being compiled for complex types.
        if const { !T::DTYPE.is_complex() } {
            let left = self.a.shape();
            with_constant!(
                ROWS = left.rows,
                with_constant!(TERMS = left.cols, self.unrolled::<ROWS, TERMS>(chunk))
            );
        }
    }

    /// The compiler vectorises these loops over indices, but not the same ones over iterators.
    fn unrolled<const ROWS: usize, const TERMS: usize>(&self, chunk: Chunk<'_, T>) {
        let Self { a, b, alpha, beta } = *self;
        let (lefts, rights, cols) = (Inputs::<T>::of(a.array), Inputs::<T>::of(b.array), b.shape().cols);
        let (term_step, col_step) = if b.op == Op::Plain { (1, TERMS) } else { (cols, 1) };
        let zero = T::of(0.0);
        let mut mirrored = [[zero; ROWS]; TERMS];

        let results = chunk.values.as_chunks_mut::<ROWS>().0.chunks_exact_mut(cols);
        for (index, result) in (chunk.first..).zip(results) {
            let left = if a.op == Op::Plain {
                &lefts.at(index).as_chunks::<ROWS>().0[..TERMS]
            } else {
                transpose(&mut mirrored, lefts.at(index));
                &mirrored
            };
            let right = rights.at(index);
            for (col, column) in result.iter_mut().enumerate() {
                let factors = &right[col * col_step..][..(TERMS - 1) * term_step + 1];
                let mut sums = [zero; ROWS];
                for term in 0..TERMS {
                    let factor = factors[term * term_step];
                    for row in 0..ROWS {
                        sums[row] += left[term][row] * factor;
                    }
                }
                sums.iter_mut().for_each(|sum| *sum *= alpha);
                if beta != zero {
                    sums.iter_mut().zip(*column).for_each(|(sum, old)| *sum += beta * old);
                }
                *column = sums;
            }
        }
    }
}

/// Inlined, this would keep the compiler from loading whole columns of a plain operand.
#[inline(never)]
fn transpose<T: Copy, const ROWS: usize, const COLS: usize>(columns: &mut [[T; ROWS]; COLS], rows: &[T]) {
    let rows = &rows.as_chunks::<COLS>().0[..ROWS];
    *columns = std::array::from_fn(|col| std::array::from_fn(|row| rows[row][col]));
}
