//! What every GPU operation uses to specialise a kernel, pass it arguments and launch it.

mod arguments;
mod enqueue;
mod extents;
mod headers;
mod loading;
mod matrices;
mod shared_types;
mod specification;
mod submatrix;
mod tile;

pub(super) use arguments::{
    CudaStruct, CudaType, Declared, Encode, In, Out, Real, Scalar, ScalarSlot, Void, cuda_struct,
};
pub(super) use extents::{Divisor, Extents, Spacing};
pub(crate) use loading::is_refusal;
pub(super) use loading::{on_all_cores, runnable_source};
pub(super) use matrices::{Matrices, Workspace, runs};
pub(super) use shared_types::{Diagonal, Direction, Form, TriangleBatch};
pub(super) use shared_types::{FactorBatch, Factors, Outcomes, Statuses, SubmatrixBatch, Systems, Uplo};
pub(super) use specification::{
    Kernel, KernelFile, Parameter, UNTYPED, distinct, kernel_file, precompiled_file, source_of,
};
pub(super) use submatrix::Submatrix;
pub(super) use tile::{SIZE_CLASSES, ThreadGroup, TileLayout, TileOrder};

use super::card::Card;
use crate::cuda::{Allocation, Arg, Context, LaunchShape, Scope};
use crate::settings::Route;
use crate::storage::zeroed_vec;
use crate::types::DType;
use crate::{Complex64, Error, Result, Shape};
use std::cell::Cell;

/// Enqueues the kernels and vendor calls of one operation on a stream.
#[derive(Clone, Copy)]
pub(super) struct Launcher<'a> {
    pub(super) scope: &'a Scope<'a>,
    /// The operation's element type.
    pub(super) dtype: DType,
    pub(super) route: Route,
    /// Whether one of our kernels has been enqueued, and so may have overwritten an input.
    pub(super) has_launched: &'a Cell<bool>,
}

impl<'a> Launcher<'a> {
    pub(super) fn context(self) -> &'a Context {
        self.scope.running().context()
    }

    pub(super) fn card(self) -> Card {
        Card::of(self.context(), self.route)
    }

    /// This launcher, with the real type of the same precision as its element type.
    pub(super) fn real(self) -> Self {
        Self { dtype: self.dtype.real(), ..self }
    }

    pub(super) fn multiprocessors(self) -> usize {
        self.context().properties().multiprocessors as usize
    }

    /// Temporary matrices whose elements have `element_bytes` each.
    pub(super) fn workspace(self, shape: impl Into<Shape>, element_bytes: usize) -> Result<Workspace> {
        let shape = shape.into();
        let allocation = self.scope.workspace(shape.bytes(element_bytes)?)?;
        Ok(Workspace::new(allocation, shape, element_bytes))
    }

    /// The same for a faster method that has a substitute. There is none if memory or its limits are too
    /// small.
    pub(super) fn optional_workspace(
        self,
        shape: impl Into<Shape>,
        element_bytes: usize,
    ) -> Result<Option<Workspace>> {
        let shape = shape.into();
        // An allocation that fails would wait for the whole GPU, and empty the pool.
        if !self.context().has_room_for(shape.bytes(element_bytes)?)? {
            return Ok(None);
        }
        match self.workspace(shape, element_bytes) {
            Err(Error::OutOfMemory { .. }) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Temporary matrices of the operation's element type.
    pub(super) fn matrices(self, shape: impl Into<Shape>) -> Result<Workspace> {
        self.workspace(shape, self.dtype.size())
    }

    /// Intermediate results. Unlike a workspace, they do not count against the workspace limit.
    pub(super) fn intermediate(self, shape: Shape) -> Result<Workspace> {
        let allocation = Allocation::new(self.scope.running(), shape.bytes(self.dtype.size())?)?;
        Ok(Workspace::new(allocation, shape, self.dtype.size()))
    }

    /// `value` in the operation's element type.
    pub(super) fn scalar(self, value: Complex64) -> ScalarSlot {
        ScalarSlot(crate::types::encode(self.dtype, value))
    }

    /// Sets every byte of `matrices` to zero.
    pub(super) fn clear(self, matrices: Matrices<'_>) -> Result<()> {
        // SAFETY: these are the matrices' own bytes.
        unsafe { self.scope.clear(matrices.address(), matrices.bytes()) }
    }

    /// Waits for the stream, and gives the elements of `matrices`, which have the type `T`.
    pub(super) fn download<T: bytemuck::Pod>(self, matrices: Matrices<'_>) -> Result<Vec<T>> {
        let mut elements = zeroed_vec::<T>(matrices.bytes() / size_of::<T>())?;
        // SAFETY: these are the matrices' own bytes, which are ordered before the stream's tail.
        unsafe {
            self.scope.running().download(
                matrices.address(),
                elements.as_mut_ptr().cast(),
                size_of_val(&elements[..]),
            )
        }?;
        Ok(elements)
    }

    /// A workspace with these elements, each of which is a matrix of its own.
    pub(super) fn upload<T: bytemuck::Pod>(self, elements: &[T]) -> Result<Workspace> {
        let workspace = self.workspace((elements.len(), 1, 1), size_of::<T>())?;
        // SAFETY: the workspace is new, and has these bytes.
        unsafe {
            self.scope.running().upload(workspace.matrices().address(), bytemuck::cast_slice(elements))
        }?;
        Ok(workspace)
    }

    /// Launches the function `name` of `kernel`. Each of our kernels takes one struct.
    ///
    /// # Safety
    /// The function takes this type of struct. With these arguments, it stays within live memory and
    /// writes only the operation's outputs and workspaces.
    pub(super) unsafe fn launch<A: CudaStruct>(
        self,
        kernel: Kernel,
        name: &str,
        shape: LaunchShape,
        arguments: A,
    ) -> Result<()> {
        const MOST_BYTES: usize = 256;
        const { assert!(size_of::<A>() <= MOST_BYTES) };
        // The struct is copied field by field, so that the driver never reads its uninitialised padding.
        let bytes = &mut [0; MOST_BYTES][..size_of::<A>()];
        arguments.encode(bytes);
        // SAFETY: as the caller promises.
        unsafe { self.launch_encoded(kernel, name, shape, bytes) }
    }

    /// The part of [`launch`](Self::launch) that is compiled once for all types of arguments.
    ///
    /// # Safety
    /// As for that method.
    unsafe fn launch_encoded(
        self,
        kernel: Kernel,
        name: &str,
        shape: LaunchShape,
        bytes: &[u8],
    ) -> Result<()> {
        let function = kernel.load(self.context())?.function(name);
        // SAFETY: as the caller promises; the module is on the scope's GPU.
        let outcome = function
            .and_then(|function| unsafe { function.launch_in(self.scope, shape, [Arg::bytes(bytes)]) });
        outcome.inspect_err(|error| kernel.note_failure(self.context(), error))?;
        self.has_launched.set(true);
        Ok(())
    }

    /// Launches a function of a file without parameters, on at least `threads` threads.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    pub(super) unsafe fn launch_threads(
        self,
        file: &'static KernelFile,
        name: &str,
        threads: usize,
        arguments: impl CudaStruct,
    ) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { self.launch(file.kernel(self.dtype), name, LaunchShape::for_elements(threads), arguments) }
    }
}

/// How many neighbouring threads share a run of `len` elements.
pub(super) fn lanes_for(len: usize) -> usize {
    len.div_ceil(8).next_power_of_two().min(32)
}
