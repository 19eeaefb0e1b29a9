//! The matrix exponential by scaling and squaring. The GPU has the same in `exponential.cuh`.
//!
//! X is A halved s times, where the norms of the first three powers bound the remainder of Taylor's series.
//! They can be far below the powers of the norm (Al-Mohy and Higham, 2009). The series is summed as a
//! polynomial in X³, by Paterson and Stockmeyer's method, and the sum is squared s times.
//!
//! A diagonal entry near 1 is held as its difference from 1, which each squaring would otherwise round away.
//! So the slow modes of a stiff matrix keep their digits, however often the fast ones need it halved.
//!
//! A fast rate that acts on a lasting mode, as in a Markov chain long after it has mixed, is another matter.
//! Each squaring doubles the effect of its rounding, and the matrix is refused once that may leave no digit.
//! So is one with a tiny entry that underflows in the halvings, beside others so large that it could matter.

use super::batch::{Chunk, Inputs, with_order};
use super::range::{ExponentLimits, largest_part};
use super::scalar::{Scalar, all_finite};
use crate::backend::{MOST_AMPLIFIED_ROUNDING, first_judged_squaring, most_underflow_gain, taylor_degree};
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
            let a = matrices.at(index);
            if !all_finite(a) {
                return Code::NotFinite;
            }
            let (powers, product) = memory.split_at_mut(3 * n * n);
            let halvings = sum_series(e, a, [powers, product], n, par);
            square(e, [a, &powers[n * n..2 * n * n]], [product, &mut ones], halvings, par)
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

/// The powers are those of A after its `first` halvings, and the series is summed after the `further` ones
/// too.
#[derive(Clone, Copy)]
struct Halvings {
    first: i32,
    further: i32,
}

/// Writes the exponential of X less the identity to `e`, and the first three powers to `powers`.
fn sum_series<T: Scalar>(
    e: &mut [T],
    a: &[T],
    [powers, product]: [&mut [T]; 2],
    n: usize,
    par: Par,
) -> Halvings {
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
    Halvings { first, further }
}

/// Squares D + E, where D has the ones that the diagonal has not taken in yet.
fn square<T: Scalar>(
    e: &mut [T],
    [a, second_power]: [&[T]; 2],
    [product, ones]: [&mut [T]; 2],
    Halvings { first, further }: Halvings,
    par: Par,
) -> Code {
    let (n, squarings) = (ones.len(), first + further);
    ones.fill(T::of(1.0));
    for done in 0..=squarings {
        for (entry, one) in e.iter_mut().step_by(n + 1).zip(&mut *ones) {
            if entry.size() > 0.5 || done == squarings {
                *entry += std::mem::replace(one, T::of(0.0));
            }
        }
        if done >= first_judged_squaring(T::DTYPE) {
            let diagonal = e.iter().step_by(n + 1).zip(&*ones).map(|(&entry, &one)| entry + one);
            let diagonals = diagonal.zip(second_power.iter().step_by(n + 1).copied());
            if is_too_amplified(diagonals, done - further) || may_show_underflow(e, a, squarings) {
                return Code::IllConditioned;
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
    if all_finite(e) { Code::Ok } else { Code::NotFinite }
}

/// Whether exp(t X) may have no correct digit, for t = 2^`log_time`. It takes each diagonal entry of that
/// with the same entry of X².
///
/// The root of the latter is the rate at which a state changes, in any units. The former is the state's share
/// in the modes that still last. So their products add up to how far a rounding of the rates moves those
/// modes.
fn is_too_amplified<T: Scalar>(diagonals: impl Iterator<Item = (T, T)>, log_time: i32) -> bool {
    let (mut moved, mut total, mut largest) = (0.0, 0.0, 1f64);
    for (entry, of_square) in diagonals.filter(|&(_, of_square)| of_square != T::of(0.0)) {
        moved += libm::scalbn(T::DTYPE.ulp() * of_square.size().sqrt(), log_time) * entry.size();
        total += entry.size();
        largest = largest.max(entry.size());
    }
    // A result that has decayed is measured against itself, and many slow states do not excuse a few fast
    // ones.
    moved > MOST_AMPLIFIED_ROUNDING * largest.min(total)
}

/// Whether an entry of A underflows in its halvings, and could matter beside the largest of `e`.
fn may_show_underflow<T: Scalar>(e: &[T], a: &[T], halvings: i32) -> bool {
    let largest = largest_part(e.iter().copied());
    let least_whole = libm::scalbn(1.0, ExponentLimits::of::<T>().min + halvings);
    let underflows = |&entry: &T| entry != T::of(0.0) && entry.size() < least_whole;
    largest.is_finite()
        && libm::scalbn(largest, halvings - most_underflow_gain(T::DTYPE)) > 1.0
        && a.iter().any(underflows)
}
