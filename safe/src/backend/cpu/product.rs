//! Matrix products.

use super::batch::{Chunk, Inputs};
use super::scalar::Scalar;
use super::small_product::SmallProduct;
use crate::backend::ArrayOperand;
use crate::backend::cores::join;
use crate::storage::Array;
use crate::storage::zeroed_vec;
use crate::types::Op;
use crate::{Complex64, Result};
use faer::linalg::matmul::matmul_with_conj;
use faer::{Accum, Conj, MatMut, MatRef, Par};

pub(super) fn product<T: Scalar>(
    c: &mut Array,
    alpha: Complex64,
    a: ArrayOperand<'_>,
    b: ArrayOperand<'_>,
    beta: Complex64,
) -> Result<()> {
    let (shape, lefts, rights) = (c.shape, Inputs::<T>::of(a.array), Inputs::<T>::of(b.array));
    let depth = a.shape().cols;
    let accumulate = if beta == Complex64::ZERO { Accum::Replace } else { Accum::Add };
    // Each leaf of the pairwise sum costs a pass over the result, so a large result gets long leaves.
    let leaf_terms = (16 * shape.rows.min(shape.cols)).clamp(256, 2048);
    let levels = levels_of_halves(depth, leaf_terms);
    let small = SmallProduct { a, b, alpha: T::narrow(alpha), beta: T::narrow(beta) };
    Chunk::new(shape.batch, c.span.host_mut::<T>()).spread(
        shape.size().saturating_mul(depth),
        &|chunk, par| {
            if small.is_quickest() {
                small.multiply(chunk);
                return Ok(());
            }
            let partials = &mut zeroed_vec::<T>(levels * shape.size())?;
            chunk.each(|index, c| {
                if beta != Complex64::ZERO && beta != Complex64::ONE {
                    c.iter_mut().for_each(|value| *value *= T::narrow(beta));
                }
                let (a, a_conj) = read(lefts.at(index), a);
                let (b, b_conj) = read(rights.at(index), b);
                let product = Product { a, a_conj, b, b_conj, alpha: T::narrow(alpha), leaf_terms, par };
                product.sum_pairwise(c, accumulate, partials);
            });
            Ok(())
        },
    )
}

/// The height of the pairwise summation tree for `depth` terms, with up to `leaf_terms` in each leaf.
fn levels_of_halves(depth: usize, leaf_terms: usize) -> usize {
    depth.div_ceil(leaf_terms).next_power_of_two().ilog2() as usize
}

/// Writes the packed product of one `a` and one `b` to `c`, with at most `leaf_terms` added one after
/// another.
pub(super) fn multiply_pairwise<T: Scalar>(
    c: &mut [T],
    a: MatRef<'_, T>,
    (b, b_conj): (MatRef<'_, T>, Conj),
    leaf_terms: usize,
    par: Par,
) -> Result<()> {
    let product = Product { a, a_conj: Conj::No, b, b_conj, alpha: T::of(1.0), leaf_terms, par: Par::Seq };
    product.sum_on_threads(c, par.degree())
}

/// `alpha a b`, for one matrix.
#[derive(Clone, Copy)]
struct Product<'a, T> {
    a: MatRef<'a, T>,
    a_conj: Conj,
    b: MatRef<'a, T>,
    b_conj: Conj,
    alpha: T,
    /// The most terms that faer adds one after another.
    leaf_terms: usize,
    par: Par,
}

impl<T: Scalar> Product<'_, T> {
    /// Splits the product in two along the inner dimension, at a leaf boundary.
    fn halves(self) -> (Self, Self) {
        let half = self.a.ncols().div_ceil(self.leaf_terms).div_ceil(2) * self.leaf_terms;
        let (a_first, a_second) = self.a.split_at_col(half);
        let (b_first, b_second) = self.b.split_at_row(half);
        (Self { a: a_first, b: b_first, ..self }, Self { a: a_second, b: b_second, ..self })
    }

    /// Writes the product to `c`. The threads split the top levels of the sequential summation tree, so the
    /// rounding does not depend on their number.
    fn sum_on_threads(self, c: &mut [T], threads: usize) -> Result<()> {
        let terms = self.a.ncols();
        if threads == 1 || terms <= self.leaf_terms || c.len() * terms < 1 << 19 {
            let partials = &mut zeroed_vec(levels_of_halves(terms, self.leaf_terms) * c.len())?;
            self.sum_pairwise(c, Accum::Replace, partials);
            return Ok(());
        }
        let ((first, second), each) = (self.halves(), threads.div_ceil(2));
        let mut partial = zeroed_vec(c.len())?;
        let outcomes = join(|| first.sum_on_threads(c, each), || second.sum_on_threads(&mut partial, each));
        c.iter_mut().zip(partial).for_each(|(sum, term)| *sum += term);
        outcomes.0.and(outcomes.1)
    }

    /// Writes or adds the product to `c`. Pairwise summation keeps the error of a long sum from growing in
    /// proportion to its length. `partials` has a matrix like `c` for each level of the tree.
    fn sum_pairwise(self, c: &mut [T], accumulate: Accum, partials: &mut [T]) {
        let Self { a, a_conj, b, b_conj, alpha, leaf_terms, par } = self;
        if a.ncols() <= leaf_terms {
            let c = MatMut::from_column_major_slice_mut(c, a.nrows(), b.ncols());
            // Waking the threads would cost more than a small leaf does.
            let is_small = a.nrows() * b.ncols() * a.ncols() < 1 << 20;
            return matmul_with_conj(
                c,
                accumulate,
                a,
                a_conj,
                b,
                b_conj,
                alpha,
                if is_small { Par::Seq } else { par },
            );
        }
        let (first, second) = self.halves();
        first.sum_pairwise(c, accumulate, partials);
        let (partial, deeper) = partials.split_at_mut(c.len());
        second.sum_pairwise(partial, Accum::Replace, deeper);
        c.iter_mut().zip(partial).for_each(|(sum, &mut term)| *sum += term);
    }
}

fn read<'a, T>(values: &'a [T], operand: ArrayOperand<'_>) -> (MatRef<'a, T>, Conj) {
    let stored = MatRef::from_column_major_slice(values, operand.array.shape.rows, operand.array.shape.cols);
    match operand.op {
        Op::Plain => (stored, Conj::No),
        Op::Transposed => (stored.transpose(), Conj::No),
        Op::Adjoint => (stored.transpose(), Conj::Yes),
    }
}
