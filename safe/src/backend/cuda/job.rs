//! One operation in progress on a stream, and the memory that it works on.

use super::catalogue::Kernel;
use crate::cuda::{Allocation, Arg, Args, LaunchShape, Scope};
use crate::element::Kind;
use crate::matrix::Array;
use crate::settings::Route;
use crate::span::Span;
use crate::{Complex64, Result, Shape};
use std::marker::PhantomData;
use std::ops::Range;

/// Packed matrices in live device memory, which is ordered before the running stream's tail.
#[derive(Clone, Copy)]
pub(super) struct Slab<'a> {
    address: u64,
    pub(super) shape: Shape,
    element: usize,
    memory: PhantomData<&'a Span>,
}

impl<'a> Slab<'a> {
    pub(super) fn of(array: &'a Array) -> Self {
        Self::new(array.span.address(), array.shape, array.kind.size())
    }

    /// One column of `element`-byte numbers for each of `batch` matrices.
    pub(super) fn columns(span: &'a Span, batch: usize, element: usize) -> Self {
        Self::new(span.address(), (batch, span.bytes() / batch / element, 1).into(), element)
    }

    fn new(address: u64, shape: Shape, element: usize) -> Self {
        Self { address, shape, element, memory: PhantomData }
    }

    pub(super) fn pointer<T>(self) -> *mut T {
        self.address as *mut T
    }

    /// The address of an element of the first matrix.
    pub(super) fn entry(self, row: usize, col: usize) -> u64 {
        self.address + ((col * self.shape.rows + row) * self.element) as u64
    }

    pub(super) fn len(self) -> usize {
        self.shape.len()
    }

    /// The elements from one matrix to the next, which is none in a batch of one.
    pub(super) fn stride(self) -> usize {
        if self.shape.batch == 1 { 0 } else { self.shape.size() }
    }

    /// Some of the matrices, or the only one.
    pub(super) fn part(self, range: Range<usize>) -> Self {
        let address = self.address + (range.start * self.stride() * self.element) as u64;
        Self::new(address, Shape { batch: range.len().min(self.shape.batch), ..self.shape }, self.element)
    }

    pub(super) fn at(self, index: usize) -> Self {
        self.part(index..index + 1)
    }

    /// The same memory as a batch of single columns.
    pub(super) fn split_columns(self) -> Self {
        Self { shape: (self.shape.batch * self.shape.cols, self.shape.rows, 1).into(), ..self }
    }

    /// The same memory as one matrix, the batch side by side.
    pub(super) fn joined(self) -> Self {
        Self { shape: (self.shape.rows, self.shape.batch * self.shape.cols).into(), ..self }
    }
}

impl From<Slab<'_>> for Arg<'_> {
    fn from(slab: Slab<'_>) -> Self {
        slab.address.into()
    }
}

/// The address, or null.
pub(super) fn nullable(slab: Option<Slab<'_>>) -> u64 {
    slab.map_or(0, |slab| slab.address)
}

/// `0..count` in runs of at most `most`.
pub(super) fn runs(count: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(most).map(move |start| start..count.min(start + most))
}

/// Uninitialised temporary matrices.
pub(super) struct Workspace {
    allocation: Allocation,
    shape: Shape,
    element: usize,
}

impl Workspace {
    pub(super) fn slab(&self) -> Slab<'_> {
        Slab::new(self.allocation.address(), self.shape, self.element)
    }
}

/// Where an operation records its failures.
#[derive(Clone, Copy)]
pub(super) struct Outcome<'a> {
    pub(super) codes: Slab<'a>,
    pub(super) alarm: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub(super) scope: &'a Scope<'a>,
    pub(super) kind: Kind,
    pub(super) route: Route,
}

impl Job<'_> {
    pub(super) fn workspace(self, shape: impl Into<Shape>, element: usize) -> Result<Workspace> {
        let shape = shape.into();
        Ok(Workspace { allocation: self.scope.workspace(shape.bytes(element)?)?, shape, element })
    }

    /// Temporary matrices of the job's element type.
    pub(super) fn matrices(self, shape: impl Into<Shape>) -> Result<Workspace> {
        self.workspace(shape, self.kind.size())
    }

    /// Matrices on the way to a result, which the limit on workspaces does not count.
    pub(super) fn intermediate(self, shape: Shape) -> Result<Workspace> {
        let element = self.kind.size();
        Ok(Workspace {
            allocation: Allocation::new(self.scope.running(), shape.bytes(element)?)?,
            shape,
            element,
        })
    }

    pub(super) fn multiprocessors(self) -> usize {
        self.scope.running().context().properties().multiprocessors as usize
    }

    pub(super) fn scalar(self, value: Complex64) -> Arg<'static> {
        Arg::scalar(self.kind.encode(value), self.kind.size())
    }

    pub(super) fn clear(self, slab: Slab<'_>) -> Result<()> {
        // SAFETY: these are the slab's own bytes.
        Ok(unsafe {
            cuda_sys::cuMemsetD8Async(slab.address, 0, slab.len() * slab.element, self.scope.stream())
        }?)
    }

    /// # Safety
    /// With these arguments, the kernel stays within live memory and writes only the job's outputs.
    pub(super) unsafe fn launch<'a, const N: usize>(
        self,
        kernel: Kernel,
        name: &str,
        shape: LaunchShape,
        args: impl Args<'a, N>,
    ) -> Result<()> {
        let function = kernel.load(self.scope.running().context())?.function(name)?;
        // SAFETY: as the caller promises; the module is on the scope's GPU.
        unsafe { function.launch_in(self.scope, shape, args) }
    }
}
