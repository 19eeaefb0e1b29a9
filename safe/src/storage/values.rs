//! Matrices of numbers, truth values or indices, which is what expressions read and write.

use super::{Array, Place, Span};
use crate::types::ValueType;
use crate::{Error, Result, Shape};
use std::marker::PhantomData;
use std::ops::{Deref, Range};

/// Packed column-major matrices, one after another. The span has exactly the shape's bytes.
pub(crate) struct Values {
    pub(crate) span: Span,
    pub(crate) value_type: ValueType,
    pub(crate) shape: Shape,
}

/// Another handle on some memory, for reading while the first handle is borrowed.
pub(crate) struct Lent<'a, T> {
    handle: T,
    borrow: PhantomData<&'a Span>,
}

impl<T> Deref for Lent<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.handle
    }
}

impl Values {
    /// Memory for a result that will be written in full.
    pub(crate) fn scratch(place: &Place, value_type: ValueType, shape: Shape) -> Result<Self> {
        Ok(Self { span: Span::scratch(place, shape.bytes(value_type.size())?)?, value_type, shape })
    }

    /// All of `span`, which has exactly the shape's bytes.
    pub(crate) fn lent(span: &Span, value_type: ValueType, shape: Shape) -> Lent<'_, Self> {
        // SAFETY: the result borrows `span`, and only reads.
        let span = unsafe { span.alias(0..usize::MAX) };
        Lent { handle: Self { span, value_type, shape }, borrow: PhantomData }
    }

    /// The `elements` of these values, in a shape that holds as many.
    ///
    /// # Safety
    /// As for [`Span::alias`].
    pub(crate) unsafe fn alias(&self, elements: Range<usize>, shape: Shape) -> Self {
        let size = self.value_type.size();
        // SAFETY: as the caller promises.
        let span = unsafe { self.span.alias(elements.start * size..elements.end * size) };
        Self { span, value_type: self.value_type, shape }
    }

    /// The same numbers, as the linear algebra takes them.
    pub(crate) fn as_array(&self) -> Result<Lent<'_, Array>> {
        // SAFETY: the result borrows `self`, and only reads.
        let alias = unsafe { self.alias(0..self.shape.len(), self.shape) };
        Ok(Lent { handle: alias.into_array()?, borrow: PhantomData })
    }

    /// Lends the numbers to `work`, for writing.
    pub(crate) fn with_array(&mut self, work: impl FnOnce(&mut Array) -> Result<()>) -> Result<()> {
        // SAFETY: `self` stays borrowed exclusively while the alias lives.
        work(&mut unsafe { self.alias(0..self.shape.len(), self.shape) }.into_array()?)
    }

    pub(crate) fn into_array(self) -> Result<Array> {
        let Self { span, value_type, shape } = self;
        let not_numbers = || Error::unsupported(format!("{} is no element type", value_type.name()));
        Ok(Array { span, kind: value_type.kind().ok_or_else(not_numbers)?, shape })
    }
}

impl Array {
    pub(crate) fn as_values(&self) -> Lent<'_, Values> {
        Values::lent(&self.span, ValueType::of(self.kind), self.shape)
    }

    /// Lends the elements to `work`, for writing.
    pub(crate) fn with_values(&mut self, work: impl FnOnce(&mut Values) -> Result<()>) -> Result<()> {
        // SAFETY: `self` stays borrowed exclusively while the alias lives.
        let span = unsafe { self.span.alias(0..usize::MAX) };
        work(&mut Values { span, value_type: ValueType::of(self.kind), shape: self.shape })
    }
}
