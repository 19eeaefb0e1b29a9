//! The operands of cumulative sums and of scatters that combine their terms.

use crate::Axis;
use crate::storage::{Array, Span};
use compiler::types::Combination;

/// An array as `groups` × `len` slices of `stride` neighbouring scalars. A line has one scalar from each
/// slice of a group. The parts of a complex number are two scalars, and belong to two lines.
#[derive(Clone, Copy)]
pub(crate) struct Lines {
    pub(crate) groups: usize,
    pub(crate) len: usize,
    pub(crate) stride: usize,
}

impl Lines {
    /// `array` is not empty.
    pub(crate) fn of(array: &Array, axis: Axis) -> Self {
        let (len, stride) = (axis.extent(array.shape), axis.stride(array.shape));
        let parts = 1 + usize::from(array.dtype.is_complex());
        Self { groups: array.shape.len() / (len * stride), len, stride: stride * parts }
    }

    pub(crate) fn count(self) -> usize {
        self.groups * self.stride
    }
}

/// Sends each slice of the terms to the one of `extent` results in its group that its index names.
#[derive(Clone, Copy)]
pub(crate) struct Scatter<'a> {
    pub(crate) terms: &'a Array,
    pub(crate) along: Lines,
    /// Lists of `u32`, each with an index for each slice of a group.
    pub(crate) indices: &'a Span,
    /// The neighbouring groups that share a list, unless all do.
    pub(crate) groups_per_list: Option<usize>,
    pub(crate) extent: usize,
    pub(crate) combination: Combination,
}
