//! LU and Cholesky factors.

use super::batch::{Chunk, Inputs, LARGEST_UNBLOCKED, PerMatrix, with_order};
use super::equilibrate::{
    Lines, Shifts, equilibrate, equilibrate_hermitian, is_tiny_diagonal, shift_elements,
};
use super::range::all_ordinary;
use super::scalar::{Scalar, all_finite};
use super::screen::{Findings, largest_size};
use crate::backend::{Input, shift_count};
use crate::storage::Array;
use crate::storage::Codes;
use crate::storage::{Span, zeroed_vec};
use crate::types::Code;
use crate::{Error, Result};
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::cholesky::llt;
use faer::linalg::lu::partial_pivoting;
use faer::{MatMut, Par};

/// The memory that faer needs beside a matrix. One serves all matrices of a chunk.
pub(super) struct Scratch {
    pub(super) stack: MemBuffer,
    /// The last factorisation's permutation and its inverse.
    pub(super) permutations: [Vec<usize>; 2],
    pub(super) par: Par,
}

impl Scratch {
    pub(super) fn new<T: Scalar>(n: usize, par: Par, more: StackReq) -> Result<Self> {
        let n = if n <= LARGEST_UNBLOCKED { 0 } else { n };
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
    verdicts: &mut Span,
    a: Input<'_>,
    codes: &mut Codes,
) -> Result<()> {
    let (batch, n, a) = (lu.shape.batch, lu.shape.rows, Inputs::<T>::if_separate(a));
    let pivots = PerMatrix::<i32>::new(pivots.host_mut(), batch);
    let verdicts = PerMatrix::<u8>::new(verdicts.host_mut(), batch);
    let chunk = Chunk::new(batch, lu.span.host_mut()).with_codes(codes, (pivots, verdicts));
    chunk.spread(n * n * n, &|chunk, par| {
        let work = &mut LuWork::new::<T>(n, par, StackReq::EMPTY)?;
        chunk.try_each(|index, lu, (pivots, verdict)| {
            a.inspect(|a| lu.copy_from_slice(a.at(index)));
            let mut found = with_order!(n, work.factor(lu, n, pivots, Lines::Columns));
            if let (Code::Ok, Some(shifts)) = (found.outcome, Shifts::if_any(&work.shifts)) {
                found.outcome = unscale_lu(lu, n, shifts);
            }
            verdict[0] = found.verdict() as u8;
            found.outcome
        });
        Ok(())
    })
}

/// The memory that an LU factorisation needs beside its results. One serves all matrices of a chunk.
pub(super) struct LuWork {
    /// How the last matrix was equilibrated.
    pub(super) shifts: Vec<i16>,
    column_sizes: Vec<f64>,
    pub(super) scratch: Scratch,
}

impl LuWork {
    pub(super) fn new<T: Scalar>(n: usize, par: Par, more: StackReq) -> Result<Self> {
        let scratch = Scratch::new::<T>(n, par, more)?;
        Ok(Self { shifts: zeroed_vec(shift_count(n))?, column_sizes: zeroed_vec(n)?, scratch })
    }

    /// Factors `a` in place, which is first equilibrated along `lines` if it is extreme.
    #[inline(always)]
    pub(super) fn factor<T: Scalar>(
        &mut self,
        a: &mut [T],
        n: usize,
        pivots: &mut [i32],
        lines: Lines,
    ) -> Findings {
        let (a, pivots, column_sizes) = (&mut a[..n * n], &mut pivots[..n], &mut self.column_sizes[..n]);
        pivots.iter_mut().zip(1..).for_each(|(pivot, row)| *pivot = row);
        self.shifts[0] = 0;
        if !all_ordinary(a) {
            if !all_finite(a) {
                return Findings::NOT_FINITE;
            }
            equilibrate(a, n, lines, &mut self.shifts);
        }
        for (size, column) in column_sizes.iter_mut().zip(a.chunks_exact(n)) {
            *size = largest_size(column);
        }
        if n <= LARGEST_UNBLOCKED {
            unblocked_lu(a, n, pivots)
        } else {
            large_lu(a, n, pivots, &mut self.scratch)
        }
        Findings::of(judge_factors(a, n, Scalar::can_divide), a, column_sizes)
    }
}

/// The first bad pivot decides, since a zero after an overflow says nothing about the matrix.
#[inline(always)]
fn judge_factors<T: Scalar>(lu: &[T], n: usize, is_usable: impl Fn(T) -> bool) -> Code {
    for pivot in (0..n).map(|k| lu[k * n + k]) {
        if pivot == T::of(0.0) {
            return Code::Singular;
        }
        if !all_finite(&[pivot]) || !is_usable(pivot) {
            return Code::NotFinite;
        }
    }
    if all_finite(lu) { Code::Ok } else { Code::NotFinite }
}

/// Turns the factors of a matrix with shifted columns into those of the original one.
#[cold]
fn unscale_lu<T: Scalar>(lu: &mut [T], n: usize, shifts: Shifts<'_>) -> Code {
    shift_elements(lu, n, |row, col| if row <= col { -shifts.col(col) } else { 0 });
    judge_factors(lu, n, |_| true)
}

#[inline(always)]
fn unblocked_lu<T: Scalar>(a: &mut [T], n: usize, pivots: &mut [i32]) {
    for k in 0..n {
        let pivot = (k + 1..n)
            .fold(k, |best, row| if a[k * n + row].abs1() > a[k * n + best].abs1() { row } else { best });
        pivots[k] = pivot as i32 + 1;
        eliminate_column(a, n, k, pivot);
    }
}

/// Step `k` of an LU factorisation, with the pivot in `pivot_row`.
#[inline(always)]
pub(super) fn eliminate_column<T: Scalar>(a: &mut [T], n: usize, k: usize, pivot_row: usize) {
    a.chunks_exact_mut(n).for_each(|column| column.swap(k, pivot_row));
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

#[inline(never)]
fn large_lu<T: Scalar>(a: &mut [T], n: usize, pivots: &mut [i32], scratch: &mut Scratch) {
    let ([forward, backward], stack) = (&mut scratch.permutations, MemStack::new(&mut scratch.stack));
    let a = MatMut::from_column_major_slice_mut(a, n, n);
    partial_pivoting::factor::lu_in_place(a, forward, backward, scratch.par, stack, Default::default());
    // Turns faer's permutation into LAPACK's pivots. Step k moves the row at index k to `pivots[k]`, so
    // following the earlier pivots finds where a row is now.
    for k in 0..n {
        let mut position = forward[k];
        while position < k {
            position = pivots[position] as usize - 1;
        }
        pivots[k] = position as i32 + 1;
    }
}

pub(super) fn cholesky<T: Scalar>(l: &mut Array, a: Input<'_>, codes: &mut Codes) -> Result<()> {
    let (n, a) = (l.shape.rows, Inputs::<T>::if_separate(a));
    let chunk = Chunk::new(l.shape.batch, l.span.host_mut()).with_codes(codes, ());
    chunk.spread(n * n * n, &|chunk, par| {
        let scratch = &mut Scratch::new::<T>(n, par, StackReq::EMPTY)?;
        chunk.try_each(|index, l, ()| with_order!(n, cholesky_of(l, a.map(|a| a.at(index)), n, scratch)));
        Ok(())
    })
}

#[inline(always)]
fn cholesky_of<T: Scalar>(l: &mut [T], a: Option<&[T]>, n: usize, scratch: &mut Scratch) -> Code {
    let (l, mut finite) = (&mut l[..n * n], true);
    for (k, column) in l.chunks_exact_mut(n).enumerate() {
        a.inspect(|a| column[k..].copy_from_slice(&a[k * n..][k..n]));
        column[..k].fill(T::of(0.0));
        column[k] = T::of(column[k].widen().re);
        finite &= all_finite(&column[k..]);
    }
    if !finite {
        return Code::NotFinite;
    }
    let shifts = (0..n).any(|k| is_tiny_diagonal(l[k * n + k])).then(|| equilibrate_hermitian(l, n));
    // Overflow on the way ends in a pivot that is not positive.
    let is_definite =
        if n <= LARGEST_UNBLOCKED { unblocked_cholesky(l, n) } else { large_cholesky(l, n, scratch) };
    if !is_definite {
        return Code::NotPositiveDefinite;
    }
    if let Some(shifts) = shifts {
        shift_elements(l, n, |row, _| -shifts[row]);
    }
    Code::Ok
}

#[inline(always)]
fn unblocked_cholesky<T: Scalar>(l: &mut [T], n: usize) -> bool {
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
