//! The inputs of elementwise operations and products.

use crate::storage::Array;
use crate::types::Op;
use crate::{Complex64, Shape};

/// Where an operation finds its input.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    /// The output holds the input, and overwrites it.
    InPlace,
    Separate(&'a Array),
}

impl<'a> Input<'a> {
    /// The array to read, for an operation that writes `output`.
    pub(crate) fn beside(self, output: &'a Array) -> &'a Array {
        match self {
            Self::InPlace => output,
            Self::Separate(array) => array,
        }
    }
}

/// An array that is read as it is, transposed or adjoint.
#[derive(Clone, Copy)]
pub(crate) struct ArrayOperand<'a> {
    pub(crate) array: &'a Array,
    pub(crate) op: Op,
}

impl ArrayOperand<'_> {
    pub(crate) fn shape(self) -> Shape {
        if self.op == Op::Plain { self.array.shape } else { self.array.shape.transposed() }
    }
}

/// One term of a sum.
#[derive(Clone, Copy)]
pub(crate) struct ScaledArray<'a> {
    pub(crate) scale: Complex64,
    pub(crate) array: Input<'a>,
}
