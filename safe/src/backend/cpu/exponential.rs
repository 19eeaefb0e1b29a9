//! The matrix exponential by scaling and squaring. The GPU has the same in `exponential.cuh`.
//!
//! X is A halved s times, where the norms of the first three powers bound the remainder of Taylor's series.
//! They can be far below the powers of the norm (Al-Mohy and Higham, 2009). The series is summed as a
//! polynomial in X³, by Paterson and Stockmeyer's method, and the sum is squared s times.
//!
//! A diagonal entry near 1 is held as its difference from 1, which each squaring would otherwise round away.
//! So the slow modes of a stiff matrix keep their digits, however often the fast ones need it halved.

use super::batch::{Chunk, Inputs, with_order};
use super::range::largest_part;
use super::scalar::{Scalar, all_finite};
use crate::backend::taylor_degree;
use crate::storage::{Array, Codes, zeroed_vec};
use crate::types::{Code, DType};
use crate::{Result, Shape};
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

/// Up to this order, plain loops beat faer's set-up.
const LARGEST_PLAIN: usize = 4;

pub(super) fn exponentiate<T: Scalar>(out: &mut Array, a: &Array, codes: &mut Codes) -> Result<()> {
    let (Shape { batch, rows: n, .. }, matrices) = (a.shape, Inputs::<T>::of(a));
    let chunk = Chunk::new(batch, out.span.host_mut::<T>()).with_codes(codes, ());
    chunk.spread(a.shape.size().saturating_mul(16 * n + 50), &|chunk, par| {
        let (mut memory, mut ones) = (zeroed_vec::<T>(4 * n * n)?, zeroed_vec::<T>(n)?);
        chunk.try_each(|index, e, ()| {
            if !all_finite(matrices.at(index)) {
                return Code::NotFinite;
            }
            let (powers, product) = memory.split_at_mut(3 * n * n);
            let squarings = sum_series(e, matrices.at(index), [powers, product], n, par);
            square(e, [product, &mut ones], squarings, par);
            if all_finite(e) { Code::Ok } else { Code::NotFinite }
        });
        Ok(())
    })
}

fn multiply<T: Scalar>(out: &mut [T], [left, right]: [&[T]; 2], n: usize, par: Par) {
    if n > LARGEST_PLAIN {
        let [left, right] = [left, right].map(|entries| MatRef::from_column_major_slice(entries, n, n));
        return matmul(
            MatMut::from_column_major_slice_mut(out, n, n),
            Accum::Replace,
            left,
            right,
            T::of(1.0),
            par,
        );
    }
    with_order!(n, {
        for (column, weights) in out[..n * n].chunks_exact_mut(n).zip(right.chunks_exact(n)) {
            column.fill(T::of(0.0));
            for (own, &weight) in left[..n * n].chunks_exact(n).zip(weights) {
                column.iter_mut().zip(own).for_each(|(sum, &entry)| *sum += entry * weight);
            }
        }
    });
}

/// The halvings that keep the squares of the entries of X³ in range.
fn first_halvings<T: Scalar>(a: &[T]) -> i32 {
    let most_exponent = if T::DTYPE.real() == DType::F32 { 12 } else { 100 };
    let largest = largest_part(a.iter().copied()).max(1.0);
    (libm::ilogb(largest) - most_exponent).max(0)
}

/// The further halvings for the binary logarithms of the norms of X, X² and X³.
fn further_halvings(dtype: DType, [first, second, third]: [f64; 3]) -> i32 {
    // This is for the largest norm at which the remainder of the series is a rounding.
    let most = if dtype.real() == DType::F32 { 0.54 } else { 0.12 };
    let degree = taylor_degree(dtype) as f64;
    let by_cubes = (third / 3.0).max((degree * third / 3.0 + second - first) / (degree + 1.0));
    ((second / 2.0).min(by_cubes) - most).ceil().max(0.0) as i32
}

/// Writes the exponential of X less the identity to `e`, and gives the halvings. `powers` has room for three
/// matrices.
fn sum_series<T: Scalar>(e: &mut [T], a: &[T], [powers, product]: [&mut [T]; 2], n: usize, par: Par) -> i32 {
    let (x, rest) = powers.split_at_mut(n * n);
    let (square, cube) = rest.split_at_mut(n * n);
    let first = first_halvings(a);
    let factor = T::of(libm::scalbn(1.0, -first));
    x.iter_mut().zip(a).for_each(|(out, &entry)| *out = entry * factor);
    multiply(square, [x, x], n, par);
    multiply(cube, [x, square], n, par);
    let log_norm = |power: &[T]| power.iter().map(|entry| entry.widen().norm_sqr()).sum::<f64>().log2() / 2.0;
    let further = further_halvings(T::DTYPE, [&*x, square, cube].map(log_norm));

    // The powers stay as they are, and the weights take the further halvings.
    let (degree, power) = (taylor_degree(T::DTYPE), libm::scalbn(1.0, -further));
    let taylor = |k: usize| 1.0 / (1..=k as u64).product::<u64>() as f64;
    product.copy_from_slice(cube);
    for start in (0..degree).step_by(3).rev() {
        let of_later = if start + 3 == degree { taylor(degree) } else { 1.0 };
        let weights =
            [taylor(start + 1) * power, taylor(start + 2) * power.powi(2), of_later * power.powi(3)]
                .map(T::of);
        for (out, ((&x, &square), &later)) in e.iter_mut().zip(x.iter().zip(&*square).zip(&*product)) {
            *out = later * weights[2] + square * weights[1] + x * weights[0];
        }
        if start > 0 {
            e.iter_mut().step_by(n + 1).for_each(|entry| *entry += T::of(taylor(start)));
            multiply(product, [cube, e], n, par);
        }
    }
    first + further
}

/// Squares D + E, where D has the ones that the diagonal has not taken in yet.
fn square<T: Scalar>(e: &mut [T], [product, ones]: [&mut [T]; 2], squarings: i32, par: Par) {
    let n = ones.len();
    ones.fill(T::of(1.0));
    for done in 0..=squarings {
        for (entry, one) in e.iter_mut().step_by(n + 1).zip(&mut *ones) {
            if entry.size() > 0.5 || done == squarings {
                *entry += std::mem::replace(one, T::of(0.0));
            }
        }
        if done < squarings {
            multiply(product, [e, e], n, par);
            for ((column, products), &of_col) in
                e.chunks_exact_mut(n).zip(product.chunks_exact(n)).zip(&*ones)
            {
                let entries = column.iter_mut().zip(products).zip(&*ones);
                entries
                    .for_each(|((entry, &product), &of_row)| *entry = product + *entry * (of_row + of_col));
            }
        }
    }
}
