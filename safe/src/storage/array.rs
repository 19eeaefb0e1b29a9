//! A matrix with its element type as a value, which is how the backends see it.

use super::{Place, Span};
use crate::types::element::Kind;
use crate::{Result, Shape};

/// Packed column-major matrices, one after another. The span has exactly the shape's bytes.
pub(crate) struct Array {
    pub(crate) span: Span,
    pub(crate) kind: Kind,
    pub(crate) shape: Shape,
}

impl Array {
    pub(crate) fn zeros(place: &Place, kind: Kind, shape: Shape) -> Result<Self> {
        Ok(Self { span: Span::zeros(place, shape.bytes(kind.size())?)?, kind, shape })
    }

    /// Memory for a result that will be written in full.
    pub(crate) fn scratch(place: &Place, kind: Kind, shape: Shape) -> Result<Self> {
        Ok(Self { span: Span::scratch(place, shape.bytes(kind.size())?)?, kind, shape })
    }

    /// Lends `span` to `work` as one column.
    pub(crate) fn over(
        span: &mut Span,
        kind: Kind,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let shape = (span.bytes() / kind.size(), 1).into();
        // SAFETY: `span` stays borrowed exclusively while the alias lives.
        work(&mut Self { span: unsafe { span.alias(0..usize::MAX) }, kind, shape })
    }

    /// Scratch of the same type, in the same place.
    pub(crate) fn sibling(&self, shape: Shape) -> Result<Self> {
        Self::scratch(self.place(), self.kind, shape)
    }

    pub(crate) fn place(&self) -> &Place {
        self.span.place()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.span.bytes() == 0
    }
}
