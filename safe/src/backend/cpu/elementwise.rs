//! Operations that pass over the elements once.

use super::batch::{Chunk, Inputs};
use super::range::shifted;
use super::reduce::finite_parts_or;
use super::scalar::{Scalar, all_finite};
use crate::backend::{Input, ScaledArray};
use crate::storage::Array;
use crate::{Complex64, Result, Triangle};

/// The side of a transpose's tiles, two of which fit the first-level cache.
const TILE: usize = 32;
/// The number of elements that `combine` copies at a time. It needs the inputs again after an overflow.
const COMBINED: usize = 256;

/// Calls `work` with the index and values of each matrix of `out`.
pub(super) fn each_matrix<T: Scalar>(out: &mut Array, work: impl Fn(usize, &mut [T]) + Sync) -> Result<()> {
    Chunk::new(out.shape.batch, out.span.host_mut()).spread(out.shape.size(), &|chunk, _| {
        chunk.each(&work);
        Ok(())
    })
}

pub(super) fn combine<T: Scalar>(
    out: &mut Array,
    first: ScaledArray<'_>,
    second: Option<ScaledArray<'_>>,
) -> Result<()> {
    let (alpha, beta) =
        (scaling_by::<T>(first.scale), scaling_by::<T>(second.map_or(first.scale, |term| term.scale)));
    Chunk::new(out.shape.len(), out.span.host_mut::<T>()).spread(1, &|chunk, _| {
        for (index, out) in chunk.values.chunks_mut(COMBINED).enumerate() {
            let start = chunk.first + index * COMBINED;
            let mut staged = [[T::of(0.0); COMBINED]; 2];
            let [lefts, rights] = staged.each_mut().map(|values| &mut values[..out.len()]);
            read_term(lefts, first, start, out);
            match second {
                None => combine_run(out, lefts, rights, |left, _| alpha(left)),
                Some(second) => {
                    read_term(rights, second, start, out);
                    combine_run(out, lefts, rights, |left, right| alpha(left) + beta(right));
                }
            }
        }
        Ok(())
    })
}

fn scaling_by<T: Scalar>(scale: Complex64) -> impl Fn(T) -> T + Sync {
    // An imaginary part of zero would turn an infinity into NaN.
    let by_parts = T::DTYPE.is_complex() && scale.im == 0.0;
    let narrow_scale = T::narrow(scale);
    move |value| if by_parts { T::narrow(value.widen() * scale.re) } else { narrow_scale * value }
}

/// Fills `target` with the term's elements from `start` on. An in-place term is read from `old`.
fn read_term<T: Scalar>(mut target: &mut [T], term: ScaledArray<'_>, start: usize, old: &[T]) {
    let values = match term.array {
        Input::InPlace => return target.copy_from_slice(old),
        Input::Separate(array) => array.span.host::<T>(),
    };
    let mut source = &values[start % values.len()..];
    while !target.is_empty() {
        let (run, rest) = target.split_at_mut(source.len().min(target.len()));
        run.copy_from_slice(&source[..run.len()]);
        (target, source) = (rest, values);
    }
}

#[inline(always)]
fn combine_run<T: Scalar>(out: &mut [T], lefts: &[T], rights: &[T], sum: impl Fn(T, T) -> T) {
    for (value, (&left, &right)) in out.iter_mut().zip(lefts.iter().zip(rights)) {
        *value = sum(left, right);
    }
    if all_finite(out) {
        return;
    }
    // Retries with the inputs divided by 4. If the result is in range, no intermediate product overflows
    // then.
    for (value, (&left, &right)) in out.iter_mut().zip(lefts.iter().zip(rights)) {
        let again = shifted(sum(shifted(left, -2), shifted(right, -2)), 2);
        *value = T::narrow(finite_parts_or(value.widen(), again.widen()));
    }
}

pub(super) fn add_to_diagonal<T: Scalar>(out: &mut Array, value: Complex64) -> Result<()> {
    let (rows, order) = (out.shape.rows, out.shape.rows.min(out.shape.cols));
    each_matrix::<T>(out, |_, out| (0..order).for_each(|k| out[k * rows + k] += T::narrow(value)))
}

pub(super) fn transpose<T: Scalar>(out: &mut Array, a: &Array, conjugate: bool) -> Result<()> {
    let (rows, cols, a) = (a.shape.rows, a.shape.cols, Inputs::<T>::of(a));
    each_matrix::<T>(out, |index, out| {
        let a = a.at(index);
        for (top, left) in
            (0..rows).step_by(TILE).flat_map(|top| (0..cols).step_by(TILE).map(move |left| (top, left)))
        {
            for row in top..rows.min(top + TILE) {
                for col in left..cols.min(left + TILE) {
                    let value = a[col * rows + row];
                    out[row * cols + col] = if conjugate { value.conjugated() } else { value };
                }
            }
        }
    })
}

pub(super) fn triangle<T: Scalar>(out: &mut Array, a: &Array, triangle: Triangle) -> Result<()> {
    let (n, a) = (a.shape.rows, Inputs::<T>::of(a));
    each_matrix::<T>(out, |index, out| {
        out.copy_from_slice(a.at(index));
        for (k, column) in out.chunks_exact_mut(n).enumerate() {
            column[if triangle.is_lower() { 0..k } else { k + 1..n }].fill(T::of(0.0));
            if triangle.is_unit() {
                column[k] = T::of(1.0);
            }
        }
    })
}
