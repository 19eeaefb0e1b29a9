//! The least or the greatest value of each run, or its index.

use super::batch::Chunk;
use super::value::Stored;
use crate::Result;
use crate::backend::cores::join;
use crate::backend::{Extreme, Wanted};
use crate::storage::Array;

/// The number of adjacent runs that are searched together, which keeps strided reads contiguous.
const TOGETHER: usize = 64;
/// The length from which the two halves of a run go to two threads.
const PARALLEL_LEN: usize = 1 << 16;

/// The best value so far, and its index along the run.
type Best = (f64, usize);

pub(super) fn extremes<T: Stored>(
    out: &mut Array,
    a: &Array,
    stride: usize,
    extreme: Extreme,
    wanted: Wanted,
) -> Result<()> {
    // The least value is the greatest of the negated ones.
    let sign = if extreme == Extreme::Least { -1.0 } else { 1.0 };
    let search = Search { values: a.span.host::<T>(), len: a.shape.len() / out.shape.len(), stride, sign };
    match wanted {
        Wanted::Values => search.fill(out, |(value, _)| T::from_wide((sign * value).into())),
        Wanted::Indices => search.fill(out, |(_, index)| index as u32),
    }
}

struct Search<'a, T> {
    values: &'a [T],
    len: usize,
    stride: usize,
    sign: f64,
}

/// NaN beats every number, and the earlier of two equals stays.
#[inline(always)]
fn better(earlier: Best, later: Best) -> Best {
    if later.0 > earlier.0 || (later.0.is_nan() && !earlier.0.is_nan()) { later } else { earlier }
}

impl<T: Stored> Search<'_, T> {
    fn fill<R: Stored>(&self, out: &mut Array, result: impl Fn(Best) -> R + Sync) -> Result<()> {
        let Self { len, stride, .. } = *self;
        Chunk::new(out.shape.len(), out.span.host_mut::<R>()).spread(len, &|chunk, _| {
            let (mut done, mut bests) = (0, [(0.0, 0); TOGETHER]);
            while done < chunk.count {
                let run = chunk.first + done;
                let width = TOGETHER.min(stride - run % stride).min(chunk.count - done);
                self.search(run / stride * len * stride + run % stride, 0..len, &mut bests[..width]);
                for (out, &best) in chunk.values[done..].iter_mut().zip(&bests[..width]) {
                    *out = result(best);
                }
                done += width;
            }
            Ok(())
        })
    }

    /// Searches the range `indices` of `bests.len()` adjacent runs. The first run begins at `start`.
    fn search(&self, start: usize, indices: std::ops::Range<usize>, bests: &mut [Best]) {
        if indices.len() >= PARALLEL_LEN {
            let middle = indices.start + indices.len() / 2;
            let later = &mut [(0.0, 0); TOGETHER][..bests.len()];
            join(
                || self.search(start, indices.start..middle, bests),
                || self.search(start, middle..indices.end, later),
            );
            return bests.iter_mut().zip(later).for_each(|(best, later)| *best = better(*best, *later));
        }
        bests.fill((f64::NEG_INFINITY, indices.start));
        for index in indices {
            for (best, value) in bests.iter_mut().zip(&self.values[start + index * self.stride..]) {
                *best = better(*best, (self.sign * value.to_wide().re, index));
            }
        }
    }
}
