//! The operands of least squares, and what is found about their ranks.

use crate::backend::gpu::launch::Matrices;

/// The operands and results. All have the batch of `x`, except that `a` and `b` may be single matrices.
#[derive(Clone, Copy)]
pub(in crate::backend::gpu) struct Problems<'a> {
    pub(in crate::backend::gpu) x: Matrices<'a>,
    /// A real number for each column of `x`.
    pub(in crate::backend::gpu) residuals: Matrices<'a>,
    pub(in crate::backend::gpu) a: Matrices<'a>,
    pub(in crate::backend::gpu) b: Matrices<'a>,
    pub(in crate::backend::gpu) cutoff: f64,
}

/// What is found about each matrix of `a`.
#[derive(Clone, Copy)]
pub(super) struct Findings<'a> {
    /// A real bound on the condition number. The rank is full if this times the cut-off is below 1.
    pub(super) bounds: Matrices<'a>,
    pub(super) ranks: Matrices<'a>,
}
