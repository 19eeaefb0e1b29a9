//! Sums and norms, by pairwise summation in double precision.

use super::batch::Chunk;
use super::scalar::Scalar;
use crate::backend::Reduction;
use crate::backend::cores::join;
use crate::storage::Array;
use crate::{Complex64, Element, Result};

/// The number of terms that a leaf of the summation tree adds sequentially.
const LEAF_TERMS: usize = 16;
/// The number of adjacent runs that are reduced together, which keeps strided reads contiguous.
const TOGETHER: usize = 16;
/// A run of at least this many terms is split between two threads.
const PARALLEL_TERMS: usize = 1 << 16;

/// 2⁶⁰⁰. A total that overflowed is recomputed with its terms divided by this, and one that may have
/// underflowed with its terms multiplied by it. In both cases the squares of the terms are in range too.
const RESCALE: f64 = f64::from_bits((1023 + 600) << 52);
/// 2⁻⁴⁵⁰. In a larger norm, any term that underflowed is negligible.
const LEAST_SAFE_NORM: f64 = f64::from_bits((1023 - 450) << 52);

/// `len` elements that lie `stride` apart, from the start of `values` on.
#[derive(Clone, Copy)]
struct Run<'a, T> {
    values: &'a [T],
    len: usize,
    stride: usize,
}

/// One kind of reduction.
trait Accumulator: Sync {
    type Total: Copy + Default + Send;

    fn term(&self, value: Complex64) -> Self::Total;
    fn merge(&self, left: Self::Total, right: Self::Total) -> Self::Total;
    /// The result for `total`. `rescaled` folds the run again, with each element times a factor.
    fn finish(&self, total: Self::Total, rescaled: impl Fn(f64) -> Self::Total) -> Complex64;
}

struct Sum {
    divisor: f64,
}

impl Accumulator for Sum {
    type Total = Complex64;

    fn term(&self, value: Complex64) -> Complex64 {
        value
    }

    fn merge(&self, left: Complex64, right: Complex64) -> Complex64 {
        left + right
    }

    fn finish(&self, total: Complex64, rescaled: impl Fn(f64) -> Complex64) -> Complex64 {
        let result = total / self.divisor;
        if result.is_finite() {
            return result;
        }
        finite_parts_or(result, rescaled(RESCALE.recip()) / self.divisor * RESCALE)
    }
}

/// The sum of the magnitudes, or with `SQUARES` the root of the sum of their squares.
struct Norm<const SQUARES: bool>;

impl<const SQUARES: bool> Accumulator for Norm<SQUARES> {
    type Total = f64;

    fn term(&self, value: Complex64) -> f64 {
        if SQUARES { value.norm_sqr() } else { magnitude(value) }
    }

    fn merge(&self, left: f64, right: f64) -> f64 {
        left + right
    }

    fn finish(&self, total: f64, rescaled: impl Fn(f64) -> f64) -> Complex64 {
        let norm_of = |total: f64| if SQUARES { total.sqrt() } else { total };
        let factor = match norm_of(total) {
            f64::INFINITY => RESCALE.recip(),
            ..LEAST_SAFE_NORM => RESCALE,
            norm => return norm.into(),
        };
        (norm_of(rescaled(factor)) / factor).into()
    }
}

/// The largest magnitude, or NaN if there is one.
struct Largest;

impl Accumulator for Largest {
    type Total = f64;

    fn term(&self, value: Complex64) -> f64 {
        magnitude(value)
    }

    fn merge(&self, left: f64, right: f64) -> f64 {
        if right > left || right.is_nan() { right } else { left }
    }

    fn finish(&self, total: f64, _: impl Fn(f64) -> f64) -> Complex64 {
        total.into()
    }
}

#[inline(always)]
fn magnitude(value: Complex64) -> f64 {
    if value.im == 0.0 { value.re.abs() } else { value.norm() }
}

/// `value`, with each part that is not finite taken from `other`.
pub(super) fn finite_parts_or(value: Complex64, other: Complex64) -> Complex64 {
    let part = |value: f64, other| if value.is_finite() { value } else { other };
    Complex64::new(part(value.re, other.re), part(value.im, other.im))
}

pub(super) fn reduce<T: Scalar>(
    out: &mut Array,
    a: &Array,
    len: usize,
    stride: usize,
    fold: Reduction,
) -> Result<()> {
    let first = Run { values: a.span.host::<T>(), len, stride };
    match fold {
        Reduction::Sum { divisor } => reduce_runs::<T, T>(out, first, &Sum { divisor: divisor as f64 }),
        Reduction::SumAbs => reduce_runs::<T, <T as Element>::Real>(out, first, &Norm::<false>),
        Reduction::Hypot => reduce_runs::<T, <T as Element>::Real>(out, first, &Norm::<true>),
        Reduction::MaxAbs => reduce_runs::<T, <T as Element>::Real>(out, first, &Largest),
    }
}

/// Fills `out` from the input of shape (outer, len, stride) that starts with the run `first`.
fn reduce_runs<T: Scalar, R: Element>(
    out: &mut Array,
    first: Run<'_, T>,
    reduction: &impl Accumulator,
) -> Result<()> {
    let Run { values, len, stride } = first;
    let run_at =
        |index: usize| Run { values: &values[index / stride * len * stride + index % stride..], ..first };
    let result = |run: Run<'_, T>, total| {
        R::narrow(reduction.finish(total, |factor| fold_pairwise::<_, _, 1>(run, 1, factor, reduction)[0]))
    };
    Chunk::new(out.shape.len(), out.span.host_mut::<R>()).spread(len, &|chunk, _| {
        let mut done = 0;
        while done < chunk.count {
            let index = chunk.first + done;
            let run = run_at(index);
            let width = TOGETHER.min(stride - index % stride).min(chunk.count - done);
            if width == 1 {
                chunk.values[done] = result(run, fold_pairwise::<_, _, 1>(run, 1, 1.0, reduction)[0]);
            } else {
                let totals = fold_pairwise::<_, _, TOGETHER>(run, width, 1.0, reduction);
                for (offset, &total) in totals[..width].iter().enumerate() {
                    chunk.values[done + offset] = result(Run { values: &run.values[offset..], ..run }, total);
                }
            }
            done += width;
        }
        Ok(())
    })
}

/// The totals of `width` neighbouring runs, at most `MOST` of them, with each element times `factor`.
/// The tree depends only on the length, so the threads do not change the rounding.
fn fold_pairwise<T: Scalar, R: Accumulator, const MOST: usize>(
    run: Run<'_, T>,
    width: usize,
    factor: f64,
    reduction: &R,
) -> [R::Total; MOST] {
    if run.len <= LEAF_TERMS {
        let mut totals = [R::Total::default(); MOST];
        for step in 0..run.len {
            for (total, value) in totals.iter_mut().zip(&run.values[step * run.stride..][..width]) {
                *total = reduction.merge(*total, reduction.term(value.widen() * factor));
            }
        }
        return totals;
    }
    let half = (run.len / 2).next_multiple_of(LEAF_TERMS);
    let second_half = Run { values: &run.values[half * run.stride..], len: run.len - half, ..run };
    let left = || fold_pairwise::<T, R, MOST>(Run { len: half, ..run }, width, factor, reduction);
    let right = || fold_pairwise::<T, R, MOST>(second_half, width, factor, reduction);
    let (left, right) = if run.len >= PARALLEL_TERMS { join(left, right) } else { (left(), right()) };
    std::array::from_fn(|at| reduction.merge(left[at], right[at]))
}
