//! The slices that a gather or a scatter moves.

use crate::storage::Span;
use crate::{Axis, Shape};

/// Some slices of a batch along one axis. The whole is taken as `groups` × `extent` slices of `width`
/// neighbouring elements, and the same ones are selected in each group.
#[derive(Clone, Copy)]
pub(crate) struct Selection<'a> {
    /// They are of type `u32`.
    pub(crate) indices: &'a Span,
    pub(crate) groups: usize,
    pub(crate) extent: usize,
    pub(crate) width: usize,
}

impl<'a> Selection<'a> {
    /// `whole` is not empty.
    pub(crate) fn new(whole: Shape, axis: Axis, indices: &'a Span) -> Self {
        let (extent, width) = (axis.extent(whole), axis.stride(whole));
        Self { indices, groups: whole.len() / (extent * width), extent, width }
    }

    pub(crate) fn count(self) -> usize {
        self.indices.bytes() / size_of::<u32>()
    }
}
