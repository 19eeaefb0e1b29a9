//! Solves and inverses.

use super::batch::{Inputs, Part, SMALL, with_order};
use super::factor::{Scratch, lu_in_place};
use super::scalar::{Scalar, all_finite};
use crate::backend::{Codes, Factor, Form, Op, code};
use crate::matrix::Array;
use crate::span::zeroed_vec;
use crate::{Result, Triangle};
use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::lu::partial_pivoting::inverse;
use faer::linalg::triangular_solve as trsm;
use faer::{Conj, MatMut, MatRef, Par, perm::PermRef};

/// Solves for `b`, or without it inverts.
pub(super) fn eliminate<T: Scalar>(
    x: &mut Array,
    a: Option<&Array>,
    b: Option<&Array>,
    codes: &mut Codes,
) -> Result<()> {
    let (n, cols, a, b) = (x.shape.rows, x.shape.cols, a.map(Inputs::<T>::of), b.map(Inputs::<T>::of));
    let faer_inverts = b.is_none() && n > SMALL;
    let part = Part { codes: codes.span.host_mut(), ..Part::new(x.shape.batch, x.span.host_mut()) };
    part.spread((n * n).saturating_mul(n + cols), &|part, par| {
        let more = if faer_inverts { inverse::inverse_scratch::<usize, T>(n, par) } else { StackReq::EMPTY };
        let (scratch, lu, pivots) =
            (&mut Scratch::new::<T>(n, par, more)?, &mut zeroed_vec::<T>(n * n)?, &mut zeroed_vec(n)?);
        with_order!(
            n,
            part.each(|index, x, _| {
                lu[..n * n].copy_from_slice(a.map_or(x, |a| a.at(index)));
                let outcome = lu_in_place(lu, n, pivots, scratch);
                if outcome != code::OK {
                    return outcome;
                }
                if faer_inverts {
                    large_inverse(x, lu, n, scratch);
                } else {
                    load(x, b.map(|b| b.at(index)), n);
                    solve_lu(x, lu, &pivots[..n], n, par);
                }
                judge(x)
            })
        );
        Ok(())
    })
}

pub(super) fn substitute<T: Scalar>(
    x: &mut Array,
    factor: Factor<'_>,
    b: Option<&Array>,
    codes: &mut Codes,
) -> Result<()> {
    let (n, cols, batch) = (x.shape.rows, x.shape.cols, factor.array.shape.batch);
    let (factors, b) = (Inputs::<T>::of(factor.array), b.map(Inputs::<T>::of));
    let earlier = factor.codes.map(|codes| Inputs::<u8>::new(codes.host(), batch));
    let pivots =
        Inputs::<i32>::new(if let Form::Lu { pivots } = factor.form { pivots.host() } else { &[] }, batch);
    let part = Part { codes: codes.span.host_mut(), ..Part::new(x.shape.batch, x.span.host_mut()) };
    part.spread((n * n).saturating_mul(cols), &|part, par| {
        part.each(|index, x, _| {
            let a = factors.at(index);
            let outcome = match factor.form {
                Form::Triangular(triangle, _) => screen(a, n, triangle),
                _ => earlier.map_or(code::OK, |earlier| earlier.at(index)[0]),
            };
            if outcome != code::OK {
                return outcome;
            }
            load(x, b.map(|b| b.at(index)), n);
            match factor.form {
                Form::Lu { .. } => solve_lu(x, a, pivots.at(index), n, par),
                Form::Cholesky => [Op::Plain, Op::Adjoint]
                    .into_iter()
                    .for_each(|op| solve_triangle(x, a, n, Triangle::Lower, op, par)),
                Form::Triangular(triangle, op) => solve_triangle(x, a, n, triangle, op, par),
            }
            judge(x)
        });
        Ok(())
    })
}

fn screen<T: Scalar>(a: &[T], n: usize, triangle: Triangle) -> u8 {
    let skip = usize::from(triangle.is_unit());
    let finite = a.chunks_exact(n).enumerate().all(|(k, column)| {
        all_finite(if triangle.is_lower() { &column[k + skip..] } else { &column[..k + 1 - skip] })
    });
    match finite {
        false => code::NOT_FINITE,
        true if skip == 0 && a.iter().step_by(n + 1).any(|&pivot| pivot == T::of(0.0)) => code::SINGULAR,
        true if skip == 0 && !a.iter().step_by(n + 1).all(|pivot| pivot.can_divide()) => code::NOT_FINITE,
        true => code::OK,
    }
}

#[inline(always)]
fn judge<T: Scalar>(x: &[T]) -> u8 {
    if all_finite(x) { code::OK } else { code::NOT_FINITE }
}

#[inline(always)]
fn load<T: Scalar>(x: &mut [T], b: Option<&[T]>, n: usize) {
    match b {
        Some(b) => x.copy_from_slice(b),
        None => {
            x[..n * n].fill(T::of(0.0));
            (0..n).for_each(|k| x[k * n + k] = T::of(1.0));
        }
    }
}

#[inline(always)]
fn solve_lu<T: Scalar>(x: &mut [T], lu: &[T], pivots: &[i32], n: usize, par: Par) {
    for column in x.chunks_exact_mut(n) {
        pivots.iter().enumerate().for_each(|(k, &pivot)| column.swap(k, pivot as usize - 1));
    }
    solve_triangle(x, lu, n, Triangle::UnitLower, Op::Plain, par);
    solve_triangle(x, lu, n, Triangle::Upper, Op::Plain, par);
}

#[inline(always)]
fn solve_triangle<T: Scalar>(x: &mut [T], a: &[T], n: usize, triangle: Triangle, op: Op, par: Par) {
    if n > SMALL {
        return large_triangle(x, a, n, triangle, op, par);
    }
    let entry = |row: usize, col: usize| match op {
        Op::Plain => a[col * n + row],
        Op::Transposed => a[row * n + col],
        Op::Adjoint => a[row * n + col].conjugated(),
    };
    let forward = triangle.is_lower() == (op == Op::Plain);
    for step in 0..n {
        let (k, rest) = if forward { (step, step + 1..n) } else { (n - 1 - step, 0..n - 1 - step) };
        let scale = if triangle.is_unit() { None } else { Some(entry(k, k).reciprocal()) };
        for column in x.chunks_exact_mut(n) {
            let known = scale.map_or(column[k], |scale| column[k] * scale);
            column[k] = known;
            rest.clone().for_each(|row| column[row] -= entry(row, k) * known);
        }
    }
}

#[inline(never)]
fn large_triangle<T: Scalar>(x: &mut [T], a: &[T], n: usize, triangle: Triangle, op: Op, par: Par) {
    let (cols, a) = (x.len() / n, MatRef::from_column_major_slice(a, n, n));
    let (x, a) =
        (MatMut::from_column_major_slice_mut(x, n, cols), if op == Op::Plain { a } else { a.transpose() });
    let conj = if op == Op::Adjoint { Conj::Yes } else { Conj::No };
    match (triangle.is_lower() == (op == Op::Plain), triangle.is_unit()) {
        (true, false) => trsm::solve_lower_triangular_in_place_with_conj(a, conj, x, par),
        (true, true) => trsm::solve_unit_lower_triangular_in_place_with_conj(a, conj, x, par),
        (false, false) => trsm::solve_upper_triangular_in_place_with_conj(a, conj, x, par),
        (false, true) => trsm::solve_unit_upper_triangular_in_place_with_conj(a, conj, x, par),
    }
}

#[inline(never)]
fn large_inverse<T: Scalar>(x: &mut [T], lu: &[T], n: usize, scratch: &mut Scratch) {
    let (lu, [forward, backward]) = (MatRef::from_column_major_slice(lu, n, n), &scratch.permutations);
    let (x, permutation) =
        (MatMut::from_column_major_slice_mut(x, n, n), PermRef::new_checked(forward, backward, n));
    inverse::inverse(x, lu, lu, permutation, scratch.par, MemStack::new(&mut scratch.stack));
}
