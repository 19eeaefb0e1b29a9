//! Page-locked host memory, and transfers that own it.

use super::primary::Primary;
use super::transfer::{Direction, Timer};
use super::{Context, Event, Stream};
use crate::types::error::has_status;
use crate::types::error::{AtCaller, checked_bytes};
use crate::{Error, Refused, Result};
use bytemuck::Pod;
use cuda_sys::{CUdeviceptr, CUresult};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

/// Uninitialised page-locked bytes, which every GPU can reach.
pub(super) struct Pinned {
    pub(super) start: NonNull<u8>,
    primary: Arc<Primary>,
}

// SAFETY: this is plain memory with one owner, and any thread may free it.
unsafe impl Send for Pinned {}
// SAFETY: a shared reference gives only the address.
unsafe impl Sync for Pinned {}

impl Pinned {
    pub(super) fn new(primary: &Arc<Primary>, bytes: usize) -> Result<Self> {
        let (mut start, flags) =
            (std::ptr::null_mut(), cuda_sys::CU_MEMHOSTALLOC_PORTABLE | cuda_sys::CU_MEMHOSTALLOC_DEVICEMAP);
        // SAFETY: the out-pointer is valid.
        let start =
            primary.enter(|| match unsafe { cuda_sys::cuMemHostAlloc(&mut start, bytes.max(1), flags) } {
                Err(error) if has_status(&error, CUresult::CUDA_ERROR_OUT_OF_MEMORY) => Ok(None),
                outcome => Ok(outcome.map(|()| NonNull::new(start.cast()))?),
            })?;
        let refuse = || Error::OutOfMemory {
            requested: bytes as u64,
            in_use: 0,
            limit: "the host's lockable memory".into(),
        };
        Ok(Self { start: start.ok_or_else(refuse)?, primary: primary.clone() })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the memory is freed once; owners leak it instead while a transfer might be running.
        self.primary
            .release("pinned memory", || unsafe { cuda_sys::cuMemFreeHost(self.start.as_ptr().cast()) });
    }
}

/// Page-locked host memory, which moves at the link's full rate and without blocking the host.
///
/// ```no_run
/// use cusafe::{Buffer, Device, cuda::PinnedBuffer};
///
/// let device = Device::cuda(0)?;
/// let mut host = PinnedBuffer::<f32>::zeros(device.stream()?.context(), 1 << 20)?;
/// host.fill(1.0);
/// let mut buffer = Buffer::zeros(&device, host.len())?;
/// let transfer = buffer.upload_async(host)?;
/// // Other work goes here; `host` cannot be touched.
/// let host = transfer.wait()?;
/// # Ok::<(), cusafe::Error>(())
/// ```
pub struct PinnedBuffer<T> {
    memory: Pinned,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> PinnedBuffer<T> {
    /// `len` zeros. Wraps `cuMemHostAlloc`.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if the driver cannot pin that much memory.
    #[track_caller]
    pub fn zeros(context: &Context, len: usize) -> Result<Self> {
        let bytes = checked_bytes(len, size_of::<T>())?;
        let memory = Pinned::new(&context.0.primary, bytes).at_caller()?;
        if !memory.start.cast::<T>().is_aligned() {
            return Err(Error::unsupported("pinned memory is not aligned enough for this element type"));
        }
        // SAFETY: the allocation has this many bytes.
        unsafe { memory.start.write_bytes(0, bytes) };
        Ok(Self { memory, len, element: PhantomData })
    }

    /// A pinned copy of `data`.
    ///
    /// # Errors
    /// As for [`zeros`](Self::zeros).
    #[track_caller]
    pub fn from_slice(context: &Context, data: &[T]) -> Result<Self> {
        let mut pinned = Self::zeros(context, data.len())?;
        pinned.copy_from_slice(data);
        Ok(pinned)
    }

    /// The context that the buffer came from.
    #[cfg(feature = "dlpack")]
    pub(crate) fn primary(&self) -> &Primary {
        &self.memory.primary
    }
}

impl<T: Pod> Deref for PinnedBuffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the memory is aligned and initialised, and a running transfer would own `self`.
        unsafe { std::slice::from_raw_parts(self.memory.start.as_ptr().cast(), self.len) }
    }
}

impl<T: Pod> DerefMut for PinnedBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.memory.start.as_ptr().cast(), self.len) }
    }
}

impl<T> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedBuffer").field("len", &self.len).finish()
    }
}

/// A copy in flight, which owns its pinned memory. Dropping it waits; forgetting it only leaks.
///
/// ```no_run
/// use cusafe::{Buffer, Device, cuda::PinnedBuffer};
///
/// let device = Device::cuda(0)?;
/// let host = PinnedBuffer::from_slice(device.stream()?.context(), &[1.0f32, 2.0])?;
/// let mut buffer = Buffer::zeros(&device, 2)?;
/// let transfer = buffer.upload_async(host)?;
/// assert_eq!(transfer.wait()?[..], [1.0, 2.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping a transfer waits for it and frees its pinned memory"]
pub struct Transfer<T> {
    host: Option<PinnedBuffer<T>>,
    end: Event,
    timer: Option<Timer>,
}

impl<T: Pod> Transfer<T> {
    /// Enqueues a copy between all of `host` and the device memory at `address`.
    ///
    /// # Safety
    /// `address` has `home` as its home and as many bytes as `host`, and may be written if this is an upload.
    pub(crate) unsafe fn start(
        home: &Stream,
        address: CUdeviceptr,
        host: PinnedBuffer<T>,
        upload: bool,
    ) -> Result<Self, Refused<PinnedBuffer<T>>> {
        let (bytes, start) = (size_of_val(&*host), host.memory.start.as_ptr());
        let direction = if upload { Direction::Upload } else { Direction::Download };
        let enqueued = home.enqueue(&[], |scope| {
            let timer = Timer::start(home, direction, bytes)?;
            // SAFETY: the caller vouches for the device side, and `host` is kept until `end`.
            unsafe { direction.enqueue(scope, address, start, bytes) }?;
            Ok((home.record()?, timer))
        });
        match enqueued {
            Ok((end, timer)) => Ok(Self { host: Some(host), end, timer }),
            Err(error) => {
                _ = home.wait_until_idle();
                Err(Refused { error, value: host })
            }
        }
    }

    /// Whether the copy has finished.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn is_done(&self) -> Result<bool> {
        self.end.is_done()
    }

    /// Waits for the copy, and hands the pinned memory back.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn wait(mut self) -> Result<PinnedBuffer<T>> {
        self.land().at_caller()?.ok_or_else(|| Error::unsupported("the transfer has ended already"))
    }
}

impl<T> Transfer<T> {
    fn land(&mut self) -> Result<Option<PinnedBuffer<T>>> {
        self.end.synchronize()?;
        if let Some(timer) = self.timer.take() {
            timer.stop(&self.end)?;
        }
        Ok(self.host.take())
    }
}

impl<T> Drop for Transfer<T> {
    fn drop(&mut self) {
        if self.host.is_some() && self.land().is_err() {
            std::mem::forget(self.host.take_if(|host| host.memory.primary.synchronize().is_err()));
        }
    }
}
