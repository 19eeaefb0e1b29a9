//! Spreads a batch over the cores.

use super::scalar::Scalar;
use crate::Result;
use crate::backend::code;
use crate::matrix::Array;
use faer::Par;

/// Up to this order, plain loops beat faer's set-up.
pub(super) const SMALL: usize = 16;
/// Operations below which a thread is not worth waking.
const GRAIN: usize = 1 << 17;

/// The outputs for a run of matrices. Any of the slices may be empty.
pub(super) struct Part<'a, T> {
    pub(super) first: usize,
    pub(super) count: usize,
    pub(super) values: &'a mut [T],
    pub(super) pivots: &'a mut [i32],
    pub(super) shifts: &'a mut [i16],
    pub(super) codes: &'a mut [u8],
}

impl<'a, T: Send> Part<'a, T> {
    pub(super) fn new(count: usize, values: &'a mut [T]) -> Self {
        Self { first: 0, count, values, pivots: &mut [], shifts: &mut [], codes: &mut [] }
    }

    /// Calls `work` on a few runs that together cover the batch, with the parallelism that is left
    /// for each matrix. `cost` is the operations for one matrix.
    pub(super) fn spread(
        self,
        cost: usize,
        work: &(dyn Fn(Part<'_, T>, Par) -> Result<()> + Sync),
    ) -> Result<()> {
        if cost.saturating_mul(self.count) < 2 * GRAIN {
            return work(self, Par::Seq);
        }
        let threads = rayon::current_num_threads();
        if self.count < threads && cost > 16 * GRAIN {
            return work(self, Par::rayon(threads));
        }
        let most = self.count.div_ceil(4 * threads).max(GRAIN / cost);
        self.halve(most, work)
    }

    fn halve(self, most: usize, work: &(dyn Fn(Part<'_, T>, Par) -> Result<()> + Sync)) -> Result<()> {
        let Self { first, count, values, pivots, shifts, codes } = self;
        if count <= most {
            return work(Self { first, count, values, pivots, shifts, codes }, Par::Seq);
        }
        let half = count / 2;
        let values = values.split_at_mut(values.len() / count * half);
        let pivots = pivots.split_at_mut(pivots.len() / count * half);
        let shifts = shifts.split_at_mut(shifts.len() / count * half);
        let codes = codes.split_at_mut(codes.len() / count * half);
        let left =
            Part { first, count: half, values: values.0, pivots: pivots.0, shifts: shifts.0, codes: codes.0 };
        let right = Part {
            first: first + half,
            count: count - half,
            values: values.1,
            pivots: pivots.1,
            shifts: shifts.1,
            codes: codes.1,
        };
        let (left, right) = rayon::join(|| left.halve(most, work), || right.halve(most, work));
        left.and(right)
    }
}

impl<T: Scalar> Part<'_, T> {
    /// Calls `work` with each matrix's index, values, pivots and shifts, and records the code it returns.
    #[inline(always)]
    pub(super) fn each(self, mut work: impl FnMut(usize, &mut [T], &mut [i32], &mut [i16]) -> u8) {
        let (size, order) = (self.values.len() / self.count, self.pivots.len() / self.count);
        let shift_count = self.shifts.len() / self.count;
        for (at, values) in self.values.chunks_exact_mut(size).enumerate() {
            let outcome = work(
                self.first + at,
                values,
                &mut self.pivots[at * order..][..order],
                &mut self.shifts[at * shift_count..][..shift_count],
            );
            if outcome != code::OK {
                values.fill(T::not_a_number());
                self.codes[at] = outcome;
            }
        }
    }
}

/// The inputs of a batch, where a batch of one repeats.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a, T> {
    values: &'a [T],
    size: usize,
    stride: usize,
}

impl<'a, T: bytemuck::Pod> Inputs<'a, T> {
    pub(super) fn of(array: &'a Array) -> Self {
        Self::new(array.span.host(), array.shape.batch)
    }

    pub(super) fn new(values: &'a [T], batch: usize) -> Self {
        let size = values.len() / batch;
        Self { values, size, stride: if batch == 1 { 0 } else { size } }
    }

    #[inline(always)]
    pub(super) fn at(self, index: usize) -> &'a [T] {
        &self.values[index * self.stride..][..self.size]
    }
}

/// Evaluates `$body` with `$n` a constant for the smallest orders, so that its loops unroll.
macro_rules! with_order {
    ($n:ident, $body:expr) => {
        with_order!($n, $body, 2 3 4)
    };
    ($n:ident, $body:expr, $($order:literal)*) => {
        match $n {
            $($order => {
                let $n = $order;
                $body
            })*
            _ => $body,
        }
    };
}
pub(super) use with_order;
