//! A batch of general eigenproblems.

use crate::backend::gpu::launch::{Matrices, Statuses};

#[derive(Clone, Copy)]
pub(in crate::backend::gpu) struct Task<'a> {
    pub(in crate::backend::gpu) a: Matrices<'a>,
    /// Both are complex, whatever the type of `a` is.
    pub(in crate::backend::gpu) values: Matrices<'a>,
    pub(in crate::backend::gpu) vectors: Option<Matrices<'a>>,
    pub(in crate::backend::gpu) statuses: Statuses<'a>,
}
