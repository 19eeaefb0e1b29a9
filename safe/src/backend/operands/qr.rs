//! The operands of QR factorisations and least squares.

use super::factors::RightHandSides;
use crate::storage::{Array, Span};

/// What a QR factorisation keeps beside its packed factors. Only the backend that made it can read it.
pub(crate) struct Reflectors {
    /// The scalar of each reflector, as one column for each matrix.
    pub(crate) taus: Array,
    pub(crate) tiling: Tiling,
}

/// How the reflectors lie in the packed factors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tiling {
    /// As in LAPACK, each takes all of its column under the diagonal.
    Flat,
    /// Each belongs to a tile of up to `height` rows; see `gpu/qr/tree.rs`.
    Tree { height: usize },
}

/// A product with the stored Q.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Application {
    Plain,
    Adjoint,
    /// Q times a diagonal matrix, as when Q is formed. It takes less work than `Plain`.
    Forming,
}

/// The stored factors are Q D⁻¹ and D R, where the diagonal matrix D has the phases of the stored R's
/// diagonal. Each variant is a step that applies D.
#[derive(Clone, Copy)]
pub(crate) enum PhaseStep<B> {
    /// The output is R.
    R,
    /// The output is D times the right-hand sides, with zeros under them.
    BeforeQ(RightHandSides<B>),
    /// The output is multiplied by D⁻¹ in place.
    AfterAdjoint,
}

/// The results of least squares.
pub(crate) struct Fit<'a> {
    pub(crate) x: &'a mut Array,
    /// A real number for each column of `x`.
    pub(crate) residuals: &'a mut Array,
    /// A `u32` for each problem, which is 0 if that failed.
    pub(crate) ranks: &'a mut Span,
}
