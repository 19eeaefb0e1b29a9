//! The operands of solves and determinants.

use crate::Triangle;
use crate::storage::{Array, Span};
use crate::types::Op;

/// The right-hand sides of linear systems.
#[derive(Clone, Copy)]
pub(crate) enum RightHandSides<B> {
    /// The solutions are the inverses.
    Identity,
    Columns(B),
}

impl<B> RightHandSides<B> {
    pub(crate) fn map<C>(self, convert: impl FnOnce(B) -> C) -> RightHandSides<C> {
        match self {
            Self::Identity => RightHandSides::Identity,
            Self::Columns(b) => RightHandSides::Columns(convert(b)),
        }
    }

    /// The memory that holds them. The identity has none.
    pub(crate) fn stored(self) -> Option<B> {
        match self {
            Self::Identity => None,
            Self::Columns(b) => Some(b),
        }
    }
}

/// What a determinant is taken of.
#[derive(Clone, Copy)]
pub(crate) enum Determinand<'a> {
    /// Unfactored matrices. The backend factors them so that neither their range nor pivot growth spoils the
    /// result.
    Matrices(&'a Array),
    Factors(Factor<'a>),
}

impl<'a> Determinand<'a> {
    pub(crate) fn array(self) -> &'a Array {
        match self {
            Self::Matrices(array) | Self::Factors(Factor { array, .. }) => array,
        }
    }
}

/// How determinants are given.
#[derive(Clone, Copy)]
pub(crate) enum Notation<Logarithms> {
    Plain,
    /// The main result has the signs, and the logarithms of the magnitudes go here.
    Logarithmic(Logarithms),
}

/// The length of the record of how a matrix of order `n` was equilibrated: a flag that says whether it was,
/// then the scaling exponent of each row, then that of each column.
pub(crate) fn shift_count(n: usize) -> usize {
    1 + 2 * n
}

/// Square matrices that can be solved with by substitution.
#[derive(Clone, Copy)]
pub(crate) struct Factor<'a> {
    pub(crate) array: &'a Array,
    pub(crate) form: Form<'a>,
    /// The codes from the factorisation, or the verdicts for LU. A matrix that failed there fails later
    /// operations for the same reason.
    pub(crate) codes: Option<&'a Span>,
}

#[derive(Clone, Copy)]
pub(crate) enum Form<'a> {
    Lu {
        pivots: &'a Span,
    },
    Cholesky,
    /// The triangle as it is stored, before `Op` is applied. Its entries are not yet checked.
    Triangular(Triangle, Op),
}
