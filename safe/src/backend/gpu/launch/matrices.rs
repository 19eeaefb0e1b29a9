//! Batches of matrices in device memory, as the launches see them.

use crate::Shape;
use crate::cuda::Allocation;
use crate::storage::{Array, Span};
use std::marker::PhantomData;
use std::ops::Range;

/// Packed matrices in live device memory, on which all work is ordered before the running stream's tail.
#[derive(Clone, Copy)]
pub(crate) struct Matrices<'a> {
    address: u64,
    pub(crate) shape: Shape,
    element: usize,
    memory: PhantomData<&'a Span>,
}

impl<'a> Matrices<'a> {
    pub(crate) fn of(array: &'a Array) -> Self {
        Self::new(array.span.address(), array.shape, array.dtype.size())
    }

    /// One column of `element`-byte numbers for each of `batch` matrices.
    pub(crate) fn columns(span: &'a Span, batch: usize, element: usize) -> Self {
        Self::new(span.address(), (batch, span.bytes() / batch / element, 1).into(), element)
    }

    fn new(address: u64, shape: Shape, element: usize) -> Self {
        Self { address, shape, element, memory: PhantomData }
    }

    pub(crate) fn address(self) -> u64 {
        self.address
    }

    pub(crate) fn bytes(self) -> usize {
        self.len() * self.element
    }

    pub(crate) fn pointer<T>(self) -> *mut T {
        self.address as *mut T
    }

    /// The address of an element of the first matrix.
    pub(crate) fn entry(self, row: usize, col: usize) -> u64 {
        self.address + ((col * self.shape.rows + row) * self.element) as u64
    }

    pub(crate) fn len(self) -> usize {
        self.shape.len()
    }

    /// The batch stride in elements. It is zero for a batch of one, which broadcasts.
    pub(crate) fn stride(self) -> usize {
        if self.shape.batch == 1 { 0 } else { self.shape.size() }
    }

    /// The matrices in `range`. A batch of one broadcasts, and so gives its only matrix.
    pub(crate) fn slice(self, range: Range<usize>) -> Self {
        let address = self.address + (range.start * self.stride() * self.element) as u64;
        Self::new(address, Shape { batch: range.len().min(self.shape.batch), ..self.shape }, self.element)
    }

    pub(crate) fn at(self, index: usize) -> Self {
        self.slice(index..index + 1)
    }

    /// The same memory in another shape of as many elements.
    pub(crate) fn reshaped(self, shape: impl Into<Shape>) -> Self {
        let shape = shape.into();
        debug_assert_eq!(shape.len(), self.len());
        Self { shape, ..self }
    }

    /// The same memory as a batch of single columns.
    pub(crate) fn split_columns(self) -> Self {
        Self { shape: (self.shape.batch * self.shape.cols, self.shape.rows, 1).into(), ..self }
    }

    /// The same memory as one matrix, the batch side by side.
    pub(crate) fn joined(self) -> Self {
        Self { shape: (self.shape.rows, self.shape.batch * self.shape.cols).into(), ..self }
    }
}

/// `0..count` in runs of at most `most`.
pub(crate) fn runs(count: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(most).map(move |start| start..count.min(start + most))
}

/// Uninitialised temporary matrices.
pub(crate) struct Workspace {
    allocation: Allocation,
    shape: Shape,
    element: usize,
}

impl Workspace {
    pub(crate) fn new(allocation: Allocation, shape: Shape, element: usize) -> Self {
        Self { allocation, shape, element }
    }

    pub(crate) fn matrices(&self) -> Matrices<'_> {
        Matrices::new(self.allocation.address(), self.shape, self.element)
    }
}
