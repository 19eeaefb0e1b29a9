//! Matrices of numbers, truth values or indices, with their type as a value. The backends see only these.

use super::{Place, Span};
use crate::types::DType;
use crate::{Result, Shape};
use std::ops::Range;

/// Packed column-major matrices, one after another. The span has exactly the shape's bytes.
pub(crate) struct Array {
    pub(crate) span: Span,
    pub(crate) dtype: DType,
    pub(crate) shape: Shape,
}

impl Array {
    pub(crate) fn zeros(place: &Place, dtype: DType, shape: Shape) -> Result<Self> {
        Ok(Self { span: Span::zeros(place, shape.bytes(dtype.size())?)?, dtype, shape })
    }

    /// Memory for a result that will be written in full.
    pub(crate) fn scratch(place: &Place, dtype: DType, shape: Shape) -> Result<Self> {
        Ok(Self { span: Span::scratch(place, shape.bytes(dtype.size())?)?, dtype, shape })
    }

    /// Lends `span` to `work` as one column.
    pub(crate) fn over(
        span: &mut Span,
        dtype: DType,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let shape = (span.bytes() / dtype.size(), 1).into();
        // SAFETY: `span` stays borrowed exclusively while the alias lives.
        work(&mut Self { span: unsafe { span.alias(0..usize::MAX) }, dtype, shape })
    }

    /// The `elements` of this array, in a shape that holds as many.
    ///
    /// # Safety
    /// As for [`Span::alias`].
    pub(crate) unsafe fn alias(&self, elements: Range<usize>, shape: Shape) -> Self {
        let size = self.dtype.size();
        // SAFETY: as the caller promises.
        let span = unsafe { self.span.alias(elements.start * size..elements.end * size) };
        Self { span, dtype: self.dtype, shape }
    }

    /// Scratch of the same type, in the same place.
    pub(crate) fn sibling(&self, shape: Shape) -> Result<Self> {
        Self::scratch(self.place(), self.dtype, shape)
    }

    pub(crate) fn place(&self) -> &Place {
        self.span.place()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.span.bytes() == 0
    }
}
