//! Copies of blocks, broadcasts and selected slices.

use super::value::Stored;
use crate::backend::cores::{join, try_for_each};
use crate::backend::{Selection, StridedInput, Strides};
use crate::storage::Array;
use crate::{Complex64, Result, Shape};

/// Roughly how many elements one thread copies at a time.
const GRAIN: usize = 1 << 16;
/// With columns shorter than this, the loop over a column would cost more than its copying.
const SHORT_COLUMN: usize = 16;
/// Roughly how many elements stay in the L1 cache over several passes.
const CACHED: usize = 2048;

pub(super) fn copy<T: Stored>(shape: Shape, out: &mut Array, to: Strides, source: StridedInput<'_>) {
    let target = &mut out.span.host_mut::<T>()[to.start..to.end(shape)];
    let constant;
    let (values, from) = match source {
        StridedInput::Stored(values, from) => (values.span.host(), from),
        StridedInput::Constant(value) => {
            constant = [T::from_wide(value)];
            (&constant[..], Strides { start: 0, steps: [0; 3] })
        }
    };
    let source = &values[from.start..from.end(shape)];
    Copying { extents: shape.extents(), to: to.steps, from: from.steps }.spread(target, source);
}

/// The extents and steps of a copy, for the batch, the rows and the columns. The target is a block of packed
/// matrices.
#[derive(Clone, Copy)]
struct Copying {
    extents: [usize; 3],
    to: [usize; 3],
    from: [usize; 3],
}

const BATCH: usize = 0;
const ROWS: usize = 1;
const COLS: usize = 2;

impl Copying {
    /// Halves the slowest axis until the parts suit one thread.
    fn spread<T: Stored>(self, target: &mut [T], source: &[T]) {
        let slowest = [BATCH, COLS, ROWS].into_iter().find(|&axis| self.extents[axis] > 1);
        let Some(axis) = slowest.filter(|_| self.extents.iter().product::<usize>() > GRAIN) else {
            return self.on_this_thread(target, source);
        };
        let half = self.extents[axis] / 2;
        let (first, second) = target.split_at_mut(half * self.to[axis]);
        join(
            || self.with_extent(axis, half).spread(first, source),
            || {
                self.with_extent(axis, self.extents[axis] - half)
                    .spread(second, &source[half * self.from[axis]..])
            },
        );
    }

    fn with_extent(mut self, axis: usize, extent: usize) -> Self {
        self.extents[axis] = extent;
        self
    }

    fn on_this_thread<T: Stored>(self, target: &mut [T], source: &[T]) {
        let [batch, rows, cols] = self.extents;
        if self.from == [0; 3] && target.len() == batch * rows * cols {
            return target.fill(source[0]);
        }
        if rows >= SHORT_COLUMN {
            return self.in_order([BATCH, COLS, ROWS], target, source);
        }
        if cols >= SHORT_COLUMN {
            return self.in_order([BATCH, ROWS, COLS], target, source);
        }
        let together = (CACHED / (rows * cols)).max(1);
        for first in (0..batch).step_by(together) {
            let (target, source) =
                (&mut target[first * self.to[BATCH]..], &source[first * self.from[BATCH]..]);
            self.with_extent(BATCH, together.min(batch - first)).in_order(
                [COLS, ROWS, BATCH],
                target,
                source,
            );
        }
    }

    fn in_order<T: Stored>(self, [outer, middle, inner]: [usize; 3], target: &mut [T], source: &[T]) {
        let Self { extents, to, from } = self;
        let len = extents[inner];
        for i in 0..extents[outer] {
            for j in 0..extents[middle] {
                let target = &mut target[i * to[outer] + j * to[middle]..];
                let source = &source[i * from[outer] + j * from[middle]..];
                match (to[inner], from[inner]) {
                    (1, 1) => target[..len].copy_from_slice(&source[..len]),
                    (1, 0) => target[..len].fill(source[0]),
                    (to, from) => (0..len).for_each(|k| target[k * to] = source[k * from]),
                }
            }
        }
    }
}

pub(super) fn gather<T: Stored>(
    out: &mut Array,
    a: &Array,
    selection: Selection<'_>,
    missing: Complex64,
) -> Result<()> {
    let Selection { extent, width, .. } = selection;
    let (indices, a) = (selection.indices.host::<u32>(), a.span.host::<T>());
    let together = GRAIN.div_ceil(width);
    let chunks = out.span.host_mut::<T>().chunks_mut(together * width).enumerate();
    let gather_chunk = |(chunk, slices): (usize, &mut [T])| {
        let (mut group, mut position) = (chunk * together / indices.len(), chunk * together % indices.len());
        for slice in slices.chunks_exact_mut(width) {
            let index = indices[position] as usize;
            if index < extent {
                copy_slice(slice, &a[(group * extent + index) * width..]);
            } else {
                slice.fill(T::from_wide(missing));
            }
            (group, position) =
                if position + 1 == indices.len() { (group + 1, 0) } else { (group, position + 1) };
        }
        Ok(())
    };
    try_for_each(chunks, gather_chunk)
}

pub(super) fn scatter<T: Stored>(out: &mut Array, a: &Array, selection: Selection<'_>) -> Result<()> {
    let Selection { extent, width, .. } = selection;
    let indices = selection.indices.host::<u32>();
    let (target_len, source_len) = (extent * width, indices.len() * width);
    let scatter_group = |(target, source): (&mut [T], &[T])| {
        for (&index, slice) in indices.iter().zip(source.chunks_exact(width)) {
            if let Some(target) = target.get_mut(index as usize * width..(index as usize + 1) * width) {
                copy_slice(target, slice);
            }
        }
    };
    let together = GRAIN.div_ceil(source_len);
    let targets = out.span.host_mut::<T>().chunks_mut(together * target_len);
    let chunks = targets.zip(a.span.host::<T>().chunks(together * source_len));
    try_for_each(chunks, |(targets, sources)| {
        targets.chunks_mut(target_len).zip(sources.chunks(source_len)).for_each(scatter_group);
        Ok(())
    })
}

/// Fills `target` from the start of `source`. One element is not worth a call to `memcpy`.
#[inline(always)]
fn copy_slice<T: Copy>(target: &mut [T], source: &[T]) {
    match target {
        [only] => *only = source[0],
        _ => target.copy_from_slice(&source[..target.len()]),
    }
}
