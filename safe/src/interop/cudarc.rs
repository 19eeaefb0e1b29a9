//! Borrowing device memory from cudarc and lending it, with no copy.
//!
//! Each borrow is a closure, so that the fence at its end cannot be forgotten. A stream that is
//! being captured into a graph is refused.

use crate::cuda::{ForeignStream, Stream};
use crate::storage::Span;
use crate::types::error::AtCaller;
use crate::{Buffer, Device, Error, Result, ViewMut};
use bytemuck::Pod;
use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice};
use std::sync::Arc;

impl<T: Pod> Buffer<T> {
    /// Lets cudarc read the buffer inside `work`, once `stream` has caught up with it. Afterwards this
    /// waits for the GPU, since cudarc may have used the view on any stream.
    ///
    /// # Errors
    /// [`Unsupported`](crate::Error::Unsupported) on the CPU or if the stream is being captured, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the stream belongs to another GPU.
    ///
    /// ```no_run
    /// let buffer = cusafe::Buffer::from_slice(&cusafe::Device::cuda(0)?, &[1.0f32, 2.0])?;
    /// let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
    /// assert_eq!(buffer.lend_to_cudarc(&stream, |view| stream.clone_dtoh(&view))??, [1.0, 2.0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn lend_to_cudarc<R>(
        &self,
        stream: &Arc<CudaStream>,
        work: impl FnOnce(CudaView<'_, T>) -> R,
    ) -> Result<R> {
        // SAFETY: the view only reads.
        unsafe { self.lend(stream, |slice| work(slice.as_view())) }.at_caller()
    }

    /// Lets cusafe read cudarc's memory inside `work`, as a buffer on `device`, in order with all
    /// other use of it. [`as_matrix`](Self::as_matrix) gives it a shape.
    ///
    /// # Errors
    /// [`Unsupported`](crate::Error::Unsupported) on the CPU or if the stream is being captured, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the stream belongs to another GPU.
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if the view is not aligned to its elements.
    #[track_caller]
    pub fn borrow_from_cudarc<R>(
        device: &Device,
        view: &CudaView<'_, T>,
        work: impl FnOnce(&Self) -> R,
    ) -> Result<R> {
        // Taking the pointer enqueues on the stream, so a capture is refused before that.
        foreign(view.stream(), device.stream()?).at_caller()?;
        let (address, _records_the_read) = view.device_ptr(view.stream());
        // SAFETY: the view's memory is now ordered before its stream's tail, and `work` only reads.
        unsafe { Self::borrow(device, view.stream(), address, view.len(), |buffer| work(buffer)) }.at_caller()
    }

    /// [`borrow_from_cudarc`](Self::borrow_from_cudarc), for writing.
    ///
    /// # Errors
    /// [`Unsupported`](crate::Error::Unsupported) on the CPU or if the stream is being captured, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the stream belongs to another GPU.
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if the view is not aligned to its elements.
    #[track_caller]
    pub fn borrow_mut_from_cudarc<R>(
        device: &Device,
        view: &mut CudaViewMut<'_, T>,
        work: impl FnOnce(ViewMut<'_, T>) -> R,
    ) -> Result<R> {
        let (stream, len) = (view.stream().clone(), view.len());
        // Taking the pointer enqueues on the stream, so a capture is refused before that.
        foreign(&stream, device.stream()?).at_caller()?;
        let (address, _records_the_write) = view.device_ptr_mut(&stream);
        // SAFETY: the view's memory is now ordered before its stream's tail, and is borrowed exclusively.
        // `work` gets only a view, so it cannot move the buffer out.
        unsafe { Self::borrow(device, &stream, address, len, |buffer| buffer.view_mut(..).map(work)) }
            .at_caller()?
    }

    /// # Safety
    /// `work` does not move or replace the slice, and writes only if the buffer is borrowed exclusively.
    unsafe fn lend<R>(
        &self,
        stream: &Arc<CudaStream>,
        work: impl FnOnce(&mut CudaSlice<T>) -> R,
    ) -> Result<R> {
        let ours = self.device().stream()?;
        foreign(stream, ours)?.follow()?;
        let _end = EndOfLoan(ours);
        // This reports a deferred error, on which the next call would panic.
        stream.context().bind_to_thread().map_err(|error| Error::unavailable("cudarc's context", error))?;
        let mut lent = Lent(None);
        // SAFETY: the buffer has these elements, and outlives the slice, which is never freed.
        let slice = lent.0.insert(unsafe { stream.upgrade_device_ptr(self.span.address(), self.len()) });
        // Counts as a write on `stream`, for which cudarc's other streams then wait.
        drop(slice.device_ptr_mut(stream));
        Ok(work(slice))
    }

    /// # Safety
    /// `address` holds `len` elements whose earlier use is ordered before `stream`'s tail. `work` does not
    /// move or replace the buffer, and writes only if the memory is borrowed exclusively.
    unsafe fn borrow<R>(
        device: &Device,
        stream: &CudaStream,
        address: u64,
        len: usize,
        work: impl FnOnce(&mut Self) -> R,
    ) -> Result<R> {
        let ours = device.stream()?;
        foreign(stream, ours)?.lead()?;
        let _end = EndOfBorrow { ours, theirs: stream };
        // Kernels load a complex number in one piece.
        if address.trailing_zeros() < size_of::<T>().trailing_zeros().min(4) {
            return Err(Error::argument("view", "it is not aligned to its elements' size"));
        }
        // SAFETY: the memory outlives the span, and between the fences its home is the device's stream.
        let span = unsafe { Span::new(device.place(), address as *mut u8, len * size_of::<T>(), ()) };
        Ok(work(&mut Self::from_span(span, len)))
    }
}

macro_rules! writable {
    ($type:ty) => {
        impl<T: Pod> $type {
            /// [`lend_to_cudarc`](Buffer::lend_to_cudarc), for writing.
            ///
            /// # Errors
            /// [`Unsupported`](crate::Error::Unsupported) on the CPU or if the stream is being captured, and
            /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the stream belongs to another GPU.
            #[track_caller]
            pub fn lend_mut_to_cudarc<R>(
                &mut self,
                stream: &Arc<CudaStream>,
                work: impl FnOnce(CudaViewMut<'_, T>) -> R,
            ) -> Result<R> {
                // SAFETY: the borrow is exclusive, and `work` gets only a view, so it cannot move the slice
                // out.
                unsafe { self.lend(stream, |slice| work(slice.as_view_mut())) }.at_caller()
            }
        }
    };
}
writable!(Buffer<T>);
writable!(ViewMut<'_, T>);

/// A slice that does not own its memory.
struct Lent<T>(Option<CudaSlice<T>>);

impl<T> Drop for Lent<T> {
    fn drop(&mut self) {
        self.0.take().map(CudaSlice::leak);
    }
}

/// cudarc's stream, if it is in the same context as `ours` and is not being captured.
fn foreign<'a>(theirs: &'a CudaStream, ours: &'a Stream) -> Result<ForeignStream<'a>> {
    let context = theirs.context();
    if !ours.context().is(context.cu_ctx().cast()) {
        let found =
            format!("a cudarc context of cuda:{} that is not this device's primary one", context.ordinal());
        return Err(Error::device_mismatch(ours.context(), found));
    }
    // SAFETY: the stream is borrowed, and so alive, and its context is ours.
    unsafe { ForeignStream::new(theirs.cu_stream().cast(), ours) }
}

/// Ends a loan to cudarc, also when its closure panics.
struct EndOfLoan<'a>(&'a Stream);

impl Drop for EndOfLoan<'_> {
    fn drop(&mut self) {
        _ = self.0.await_foreign_work();
    }
}

/// Ends a borrow from cudarc, also when its closure panics.
struct EndOfBorrow<'a> {
    ours: &'a Stream,
    theirs: &'a CudaStream,
}

impl Drop for EndOfBorrow<'_> {
    fn drop(&mut self) {
        // If their stream cannot wait, as when the closure began to capture it, the host does.
        if foreign(self.theirs, self.ours).and_then(|theirs| theirs.follow()).is_err() {
            _ = self.ours.wait_until_idle();
        }
    }
}
