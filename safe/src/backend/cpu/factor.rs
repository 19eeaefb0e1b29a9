//! LU and Cholesky factors, and determinants from them.

use super::batch::{Inputs, Part, SMALL, with_order};
use super::scalar::{Scalar, all_finite};
use crate::backend::{Codes, Factor, Form, code};
use crate::element::sealed::Element as _;
use crate::matrix::Array;
use crate::span::{Span, zeroed_vec};
use crate::{Complex64, Element, Error, Result};
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::cholesky::llt;
use faer::linalg::lu::partial_pivoting;
use faer::{MatMut, Par};

/// What faer needs beside a matrix; made once for a run of matrices.
pub(super) struct Scratch {
    pub(super) stack: MemBuffer,
    /// The last factorisation's permutation and its inverse.
    pub(super) permutations: [Vec<usize>; 2],
    pub(super) par: Par,
}

impl Scratch {
    pub(super) fn new<T: Scalar>(n: usize, par: Par, more: StackReq) -> Result<Self> {
        let n = if n <= SMALL { 0 } else { n };
        let lu = partial_pivoting::factor::lu_in_place_scratch::<usize, T>(n, n, par, Default::default());
        let need = StackReq::any_of(&[
            lu,
            llt::factor::cholesky_in_place_scratch::<T>(n, par, Default::default()),
            more,
        ]);
        Ok(Self {
            stack: MemBuffer::try_new(need).map_err(|_| Error::host_is_full(need.size_bytes()))?,
            permutations: [zeroed_vec(n)?, zeroed_vec(n)?],
            par,
        })
    }
}

pub(super) fn lu<T: Scalar>(
    lu: &mut Array,
    pivots: &mut Span,
    a: Option<&Array>,
    codes: &mut Codes,
) -> Result<()> {
    let (n, a) = (lu.shape.rows, a.map(Inputs::<T>::of));
    let part = Part {
        pivots: pivots.host_mut(),
        codes: codes.span.host_mut(),
        ..Part::new(lu.shape.batch, lu.span.host_mut())
    };
    part.spread(n * n * n, &|part, par| {
        let scratch = &mut Scratch::new::<T>(n, par, StackReq::EMPTY)?;
        part.each(|index, lu, pivots| {
            a.inspect(|a| lu.copy_from_slice(a.at(index)));
            with_order!(n, lu_in_place(lu, n, pivots, scratch))
        });
        Ok(())
    })
}

#[inline(always)]
pub(super) fn lu_in_place<T: Scalar>(a: &mut [T], n: usize, pivots: &mut [i32], scratch: &mut Scratch) -> u8 {
    let (a, pivots) = (&mut a[..n * n], &mut pivots[..n]);
    pivots.iter_mut().zip(1..).for_each(|(pivot, row)| *pivot = row);
    if !all_finite(a) {
        return code::NOT_FINITE;
    }
    if n <= SMALL {
        small_lu(a, n, pivots)
    } else {
        large_lu(a, n, pivots, scratch)
    }
    if (0..n).any(|k| a[k * n + k] == T::of(0.0)) {
        code::SINGULAR
    } else if all_finite(a) && (0..n).all(|k| a[k * n + k].can_divide()) {
        code::OK
    } else {
        code::NOT_FINITE
    }
}

#[inline(always)]
fn small_lu<T: Scalar>(a: &mut [T], n: usize, pivots: &mut [i32]) {
    for k in 0..n {
        let pivot = (k + 1..n)
            .fold(k, |best, row| if a[k * n + row].rank() > a[k * n + best].rank() { row } else { best });
        pivots[k] = pivot as i32 + 1;
        a.chunks_exact_mut(n).for_each(|column| column.swap(k, pivot));
        let (done, rest) = a.split_at_mut((k + 1) * n);
        let scale = done[k * n + k].reciprocal();
        let multipliers = &mut done[k * n + k + 1..];
        multipliers.iter_mut().for_each(|multiplier| *multiplier *= scale);
        for column in rest.chunks_exact_mut(n) {
            let top = column[k];
            column[k + 1..]
                .iter_mut()
                .zip(&*multipliers)
                .for_each(|(value, &multiplier)| *value -= multiplier * top);
        }
    }
}

#[inline(never)]
fn large_lu<T: Scalar>(a: &mut [T], n: usize, pivots: &mut [i32], scratch: &mut Scratch) {
    let ([forward, backward], stack) = (&mut scratch.permutations, MemStack::new(&mut scratch.stack));
    let a = MatMut::from_column_major_slice_mut(a, n, n);
    partial_pivoting::factor::lu_in_place(a, forward, backward, scratch.par, stack, Default::default());
    // A row that is swapped out of place k goes to `pivots[k]`, so following those finds it.
    for k in 0..n {
        let mut place = forward[k];
        while place < k {
            place = pivots[place] as usize - 1;
        }
        pivots[k] = place as i32 + 1;
    }
}

pub(super) fn cholesky<T: Scalar>(l: &mut Array, a: Option<&Array>, codes: &mut Codes) -> Result<()> {
    let (n, a) = (l.shape.rows, a.map(Inputs::<T>::of));
    let part = Part { codes: codes.span.host_mut(), ..Part::new(l.shape.batch, l.span.host_mut()) };
    part.spread(n * n * n, &|part, par| {
        let scratch = &mut Scratch::new::<T>(n, par, StackReq::EMPTY)?;
        part.each(|index, l, _| with_order!(n, cholesky_of(l, a.map(|a| a.at(index)), n, scratch)));
        Ok(())
    })
}

#[inline(always)]
fn cholesky_of<T: Scalar>(l: &mut [T], a: Option<&[T]>, n: usize, scratch: &mut Scratch) -> u8 {
    let (l, mut finite) = (&mut l[..n * n], true);
    for (k, column) in l.chunks_exact_mut(n).enumerate() {
        match a {
            // A new result is zeros already.
            Some(a) => column[k..].copy_from_slice(&a[k * n..][k..n]),
            None => column[..k].fill(T::of(0.0)),
        }
        column[k] = T::of(column[k].widen().re);
        finite &= all_finite(&column[k..]);
    }
    if !finite {
        return code::NOT_FINITE;
    }
    // Overflow on the way ends in a pivot that is not positive.
    if if n <= SMALL { small_cholesky(l, n) } else { large_cholesky(l, n, scratch) } {
        code::OK
    } else {
        code::NOT_POSITIVE_DEFINITE
    }
}

#[inline(always)]
fn small_cholesky<T: Scalar>(l: &mut [T], n: usize) -> bool {
    for k in 0..n {
        let (done, rest) = l.split_at_mut((k + 1) * n);
        let column = &mut done[k * n..];
        let pivot = column[k].widen().re;
        if pivot <= 0.0 || pivot.is_nan() {
            return false;
        }
        column[k] = T::of(pivot.sqrt());
        let scale = T::of(pivot.sqrt().recip());
        column[k + 1..].iter_mut().for_each(|value| *value *= scale);
        for (j, later) in (k + 1..).zip(rest.chunks_exact_mut(n)) {
            let top = column[j].conjugated();
            later[j..]
                .iter_mut()
                .zip(&column[j..])
                .for_each(|(value, &multiplier)| *value -= multiplier * top);
        }
    }
    true
}

#[inline(never)]
fn large_cholesky<T: Scalar>(l: &mut [T], n: usize, scratch: &mut Scratch) -> bool {
    let (matrix, stack) = (MatMut::from_column_major_slice_mut(l, n, n), MemStack::new(&mut scratch.stack));
    let outcome =
        llt::factor::cholesky_in_place(matrix, Default::default(), scratch.par, stack, Default::default());
    // faer may write above the diagonal.
    l.chunks_exact_mut(n).enumerate().for_each(|(k, column)| column[..k].fill(T::of(0.0)));
    outcome.is_ok()
}

pub(super) fn determinant<T: Scalar>(
    value: &mut Array,
    mut log_abs: Option<&mut Array>,
    factor: Factor<'_>,
) -> Result<()> {
    let (n, factors) = (factor.array.shape.rows, Inputs::<T>::of(factor.array));
    let (pivots, repeats) = match factor.form {
        Form::Lu { pivots } => (pivots.host::<i32>(), 1),
        _ => (&[][..], 2),
    };
    let mut logs = log_abs.as_mut().map(|logs| logs.span.host_mut::<<T as Element>::Real>());
    for (index, value) in value.span.host_mut::<T>().iter_mut().enumerate() {
        let swaps =
            pivots.iter().skip(index * n).take(n).zip(1..).filter(|&(&pivot, row)| pivot != row).count();
        // Mantissa and exponent are kept apart, so that only the final value can overflow.
        let (mut mantissa, mut exponent) = (Complex64::from(if swaps % 2 == 0 { 1.0 } else { -1.0 }), 0);
        for entry in factors
            .at(index)
            .iter()
            .step_by(n + 1)
            .flat_map(|entry| std::iter::repeat_n(entry.widen(), repeats))
        {
            let (entry, entry_exponent) = split(entry);
            let (product, product_exponent) = split(mantissa * entry);
            (mantissa, exponent) = (product, exponent + entry_exponent + product_exponent);
        }
        *value = T::narrow(match &mut logs {
            Some(logs) => {
                logs[index] = <T as Element>::Real::narrow(
                    (mantissa.norm().ln() + exponent as f64 * std::f64::consts::LN_2).into(),
                );
                mantissa / mantissa.norm()
            }
            None => times_power_of_two(mantissa, exponent),
        });
    }
    Ok(())
}

fn split(value: Complex64) -> (Complex64, i64) {
    let exponent = (value.re.abs().max(value.im.abs()).to_bits() >> 52) as i64 - 1023;
    (times_power_of_two(value, -exponent), exponent)
}

fn times_power_of_two(value: Complex64, exponent: i64) -> Complex64 {
    let (exponent, power) =
        (exponent.clamp(-2000, 2000), |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52));
    value * power(exponent / 2) * power(exponent - exponent / 2)
}
