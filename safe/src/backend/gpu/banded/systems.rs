//! A batch of banded systems.

use crate::backend::gpu::launch::Matrices;

#[derive(Clone, Copy)]
pub(in crate::backend::gpu) struct Systems<'a> {
    pub(in crate::backend::gpu) x: Matrices<'a>,
    /// These two have the batch of `x`, or are one matrix.
    pub(in crate::backend::gpu) bands: Matrices<'a>,
    pub(in crate::backend::gpu) b: Matrices<'a>,
    /// The diagonals under the main one.
    pub(in crate::backend::gpu) below: usize,
}

impl Systems<'_> {
    pub(super) fn above(self) -> usize {
        self.bands.shape.cols - 1 - self.below
    }
}
