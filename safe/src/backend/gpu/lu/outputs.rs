//! The results of an LU factorisation.

use crate::backend::gpu::launch::Matrices;
use crate::backend::gpu::suspects::Scaling;

/// Where an LU factorisation goes.
#[derive(Clone, Copy)]
pub(in crate::backend::gpu) struct LuOutputs<'a> {
    pub(in crate::backend::gpu) lu: Matrices<'a>,
    pub(in crate::backend::gpu) pivots: Matrices<'a>,
    pub(in crate::backend::gpu) verdicts: Matrices<'a>,
    /// Without this, the equilibration of an extreme matrix is undone.
    pub(in crate::backend::gpu) scaling: Option<Scaling<'a>>,
}
