//! Spreads a batch over the cores.

use super::scalar::Scalar;
use crate::Result;
use crate::backend::Input;
use crate::backend::cores::{join, with_workers};
use crate::storage::{Array, Codes};
use crate::types::Code;
use faer::Par;

/// Up to this order, plain loops beat faer's set-up.
pub(super) const LARGEST_UNBLOCKED: usize = 16;
/// A thread is not worth waking for fewer floating-point operations than this.
const GRAIN: usize = 1 << 17;

/// What an operation writes for each matrix beside its main result, such as pivots.
pub(super) trait ExtraOutputs: Send + Sized {
    /// The share of one matrix.
    type Share;

    /// The outputs of the first `count` matrices, and those of the rest.
    fn split(self, count: usize) -> (Self, Self);

    /// Takes the share of the first matrix that is left.
    fn next_share(&mut self) -> Self::Share;
}

impl ExtraOutputs for () {
    type Share = ();

    fn split(self, _: usize) -> (Self, Self) {
        ((), ())
    }

    fn next_share(&mut self) {}
}

impl<A: ExtraOutputs, B: ExtraOutputs> ExtraOutputs for (A, B) {
    type Share = (A::Share, B::Share);

    fn split(self, count: usize) -> (Self, Self) {
        let (a, b) = (self.0.split(count), self.1.split(count));
        ((a.0, b.0), (a.1, b.1))
    }

    #[inline(always)]
    fn next_share(&mut self) -> Self::Share {
        (self.0.next_share(), self.1.next_share())
    }
}

/// The same number of values for each matrix of a batch.
pub(super) struct PerMatrix<'a, U> {
    values: &'a mut [U],
    len: usize,
}

impl<'a, U> PerMatrix<'a, U> {
    pub(super) fn new(values: &'a mut [U], batch: usize) -> Self {
        Self { len: values.len() / batch, values }
    }
}

impl<'a, U: Send> ExtraOutputs for PerMatrix<'a, U> {
    type Share = &'a mut [U];

    fn split(self, count: usize) -> (Self, Self) {
        let (left, right) = self.values.split_at_mut(count * self.len);
        (Self { values: left, len: self.len }, Self { values: right, len: self.len })
    }

    #[inline(always)]
    fn next_share(&mut self) -> &'a mut [U] {
        let (share, rest) = std::mem::take(&mut self.values).split_at_mut(self.len);
        self.values = rest;
        share
    }
}

/// The outputs for some neighbouring matrices of a batch.
pub(super) struct Chunk<'a, T, S = ()> {
    pub(super) first: usize,
    pub(super) count: usize,
    pub(super) values: &'a mut [T],
    extra_outputs: S,
}

impl<'a, T> Chunk<'a, T> {
    pub(super) fn new(count: usize, values: &'a mut [T]) -> Self {
        Self { first: 0, count, values, extra_outputs: () }
    }

    /// Adds a status code for each matrix to the `others` outputs, for an operation that can fail.
    pub(super) fn with_codes<S>(self, codes: &'a mut Codes, others: S) -> Chunk<'a, T, WithCodes<'a, S>> {
        let Self { first, count, values, .. } = self;
        Chunk { first, count, values, extra_outputs: (PerMatrix::new(codes.span.host_mut(), count), others) }
    }
}

type WithCodes<'a, S> = (PerMatrix<'a, u8>, S);

/// The work on one chunk, with the parallelism that is left for each of its matrices.
type Work<'w, 'a, T, S> = &'w (dyn Fn(Chunk<'a, T, S>, Par) -> Result<()> + Sync);

impl<'a, T: Send, S: ExtraOutputs> Chunk<'a, T, S> {
    /// Calls `work` on a few chunks that together cover the batch. `cost` is the operations for one matrix.
    pub(super) fn spread(self, cost: usize, work: Work<'_, 'a, T, S>) -> Result<()> {
        self.spread_or_share(cost, true, work)
    }

    /// As [`spread`](Self::spread). Unless `may_share`, each matrix gets one thread, even if others are idle.
    pub(super) fn spread_or_share(
        self,
        cost: usize,
        may_share: bool,
        work: Work<'_, 'a, T, S>,
    ) -> Result<()> {
        if cost.saturating_mul(self.count) < 2 * GRAIN {
            return work(self, Par::Seq);
        }
        with_workers(|| {
            let threads = rayon::current_num_threads();
            if may_share && self.count < threads && cost > 16 * GRAIN {
                return work(self, Par::rayon(threads));
            }
            let most = self.count.div_ceil(4 * threads).max(GRAIN / cost);
            self.halve(most, work)
        })
    }

    fn halve(self, most: usize, work: Work<'_, 'a, T, S>) -> Result<()> {
        if self.count <= most {
            return work(self, Par::Seq);
        }
        let Self { first, count, values, extra_outputs } = self;
        let half = count / 2;
        let values = values.split_at_mut(values.len() / count * half);
        let extras = extra_outputs.split(half);
        let left = Self { first, count: half, values: values.0, extra_outputs: extras.0 };
        let right =
            Self { first: first + half, count: count - half, values: values.1, extra_outputs: extras.1 };
        let (left, right) = join(|| left.halve(most, work), || right.halve(most, work));
        left.and(right)
    }
}

impl<T> Chunk<'_, T> {
    /// Calls `work` with each matrix's index and values.
    #[inline(always)]
    pub(super) fn each(self, mut work: impl FnMut(usize, &mut [T])) {
        let size = self.values.len() / self.count;
        self.values.chunks_exact_mut(size).enumerate().for_each(|(at, values)| work(self.first + at, values));
    }
}

impl<T: Scalar, S: ExtraOutputs> Chunk<'_, T, WithCodes<'_, S>> {
    /// Calls `work` with each matrix's index, values and extra outputs, and records the code that it returns.
    #[inline(always)]
    pub(super) fn try_each(mut self, mut work: impl FnMut(usize, &mut [T], S::Share) -> Code) {
        let size = self.values.len() / self.count;
        for (at, values) in self.values.chunks_exact_mut(size).enumerate() {
            let (code, share) = self.extra_outputs.next_share();
            let outcome = work(self.first + at, values, share);
            if outcome != Code::Ok {
                values.fill(T::not_a_number());
                code[0] = outcome as u8;
            }
        }
    }

    /// As [`try_each`](Self::try_each), for work that allocates. It does no more work after an error.
    #[inline(always)]
    pub(super) fn try_each_with_memory(
        self,
        mut work: impl FnMut(usize, &mut [T], S::Share) -> Result<Code>,
    ) -> Result<()> {
        let mut first_error = None;
        self.try_each(|index, values, share| match first_error {
            Some(_) => Code::Ok,
            None => work(index, values, share).map_err(|error| first_error = Some(error)).unwrap_or(Code::Ok),
        });
        first_error.map_or(Ok(()), Err)
    }
}

/// Runs the work on one matrix, which takes `cost` operations, with the parallelism that suits it.
pub(super) fn alone<R: Send>(cost: usize, work: impl FnOnce(Par) -> R + Send) -> R {
    if cost > 16 * GRAIN { with_workers(|| work(Par::rayon(0))) } else { work(Par::Seq) }
}

/// The inputs of a batch, where a batch of one repeats.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a, T> {
    values: &'a [T],
    size: usize,
    stride: usize,
}

impl<'a, T: Copy> Inputs<'a, T> {
    pub(super) fn of(array: &'a Array) -> Self
    where
        T: bytemuck::Pod,
    {
        Self::new(array.span.host(), array.shape.batch)
    }

    /// The inputs, if they are not in the output already.
    pub(super) fn if_separate(input: Input<'a>) -> Option<Self>
    where
        T: bytemuck::Pod,
    {
        match input {
            Input::InPlace => None,
            Input::Separate(array) => Some(Self::of(array)),
        }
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
