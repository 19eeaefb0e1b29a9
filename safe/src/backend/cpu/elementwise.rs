//! Operations that pass over the elements once.

use super::batch::{Inputs, Part};
use super::scalar::Scalar;
use crate::backend::{Fold, Term, code};
use crate::element::sealed::Element as _;
use crate::matrix::Array;
use crate::{Complex64, Element, Result, Triangle};

/// The side of a transpose's tiles, two of which fit the first-level cache.
const TILE: usize = 32;

/// Calls `work` with the index and values of each matrix of `out`.
fn each_matrix<T: Scalar>(out: &mut Array, work: impl Fn(usize, &mut [T]) + Sync) -> Result<()> {
    Part::new(out.shape.batch, out.span.host_mut()).spread(out.shape.size(), &|part, _| {
        part.each(|index, values, _| {
            work(index, values);
            code::OK
        });
        Ok(())
    })
}

pub(super) fn combine<T: Scalar>(out: &mut Array, first: Term<'_>, second: Option<Term<'_>>) -> Result<()> {
    Part::new(out.shape.len(), out.span.host_mut::<T>()).spread(1, &|part, _| {
        apply(part.values, part.first, first, |_, term| term);
        second.inspect(|&second| apply(part.values, part.first, second, |old, term| old + term));
        Ok(())
    })
}

/// Merges `term` into `out`, which starts at element `first` of its array.
fn apply<T: Scalar>(mut out: &mut [T], first: usize, term: Term<'_>, merge: impl Fn(T, T) -> T) {
    let (scale, by_parts) = (T::narrow(term.scale), T::KIND.is_complex() && term.scale.im == 0.0);
    // An imaginary part of zero would turn an infinity into NaN.
    let scaled = |value: T| if by_parts { T::narrow(value.widen() * term.scale.re) } else { scale * value };
    let Some(values) = term.array.map(|array| array.span.host::<T>()) else {
        return out.iter_mut().for_each(|old| *old = merge(*old, scaled(*old)));
    };
    let mut source = &values[first % values.len()..];
    while !out.is_empty() {
        let (run, rest) = out.split_at_mut(source.len().min(out.len()));
        run.iter_mut().zip(source).for_each(|(old, &value)| *old = merge(*old, scaled(value)));
        (out, source) = (rest, values);
    }
}

pub(super) fn add_to_diagonal<T: Scalar>(out: &mut Array, value: Complex64) -> Result<()> {
    let (rows, order) = (out.shape.rows, out.shape.rows.min(out.shape.cols));
    each_matrix::<T>(out, |_, out| (0..order).for_each(|k| out[k * rows + k] += T::narrow(value)))
}

pub(super) fn diagonal<T: Scalar>(out: &mut Array, a: &Array) -> Result<()> {
    let (rows, a) = (a.shape.rows, Inputs::<T>::of(a));
    each_matrix::<T>(out, |index, out| {
        out.iter_mut().zip(a.at(index).iter().step_by(rows + 1)).for_each(|(out, &value)| *out = value)
    })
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

pub(super) fn reduce<T: Scalar>(
    out: &mut Array,
    a: &Array,
    len: usize,
    stride: usize,
    fold: Fold,
) -> Result<()> {
    let values = a.span.host::<T>();
    let real = |value: f64| <T as Element>::Real::narrow(value.into());
    match fold {
        Fold::Sum { divisor } => fold_runs(
            out,
            values,
            (len, stride),
            T::widen,
            |a, b| a + b,
            |sum| T::narrow(sum / divisor as f64),
        ),
        Fold::SumAbs => fold_runs(out, values, (len, stride), T::magnitude, |a, b| a + b, real),
        Fold::MaxAbs => fold_runs(
            out,
            values,
            (len, stride),
            T::magnitude,
            |a, b| if b > a || b.is_nan() { b } else { a },
            real,
        ),
        Fold::Hypot => fold_runs(out, values, (len, stride), T::magnitude, f64::hypot, real),
    }
}

/// Folds up to `TILE` neighbouring runs at once, which keeps the reads contiguous, in double precision.
fn fold_runs<T: Scalar, W: Copy + Default, R: Element>(
    out: &mut Array,
    values: &[T],
    (len, stride): (usize, usize),
    widen: impl Fn(T) -> W + Sync,
    merge: impl Fn(W, W) -> W + Sync,
    narrow: impl Fn(W) -> R + Sync,
) -> Result<()> {
    Part::new(out.shape.len(), out.span.host_mut::<R>()).spread(len, &|part, _| {
        let mut done = 0;
        while done < part.count {
            let (outer, inner) = ((part.first + done) / stride, (part.first + done) % stride);
            let totals = &mut [W::default(); TILE][..TILE.min(stride - inner).min(part.count - done)];
            for step in values[outer * len * stride + inner..].chunks(stride).take(len) {
                totals.iter_mut().zip(step).for_each(|(total, &value)| *total = merge(*total, widen(value)));
            }
            part.values[done..].iter_mut().zip(&*totals).for_each(|(out, &total)| *out = narrow(total));
            done += totals.len();
        }
        Ok(())
    })
}
