//! Copies between the host and a GPU, and between GPUs.

use super::pinned::Pinned;
use super::{Context, Event, Scope, Stream};
use crate::{Error, Result};
use cuda_sys::CUdeviceptr;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

/// The driver moves ordinary memory through one thread's `memcpy`, at a fraction of the link's
/// rate. Large copies go through several threads instead, each with a pinned staging buffer of this size.
const BUFFER_BYTES: usize = 4 << 20;
const MOST_BUFFERS: usize = 8;

/// The transfers between the host and one GPU.
///
/// ```no_run
/// let context = cusafe::cuda::Context::new(0)?;
/// println!("{} bytes went to the GPU", context.transfer_stats().uploads.bytes);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct TransferStats {
    /// To the GPU.
    pub uploads: TransferTotals,
    /// From the GPU.
    pub downloads: TransferTotals,
}

/// The finished transfers in one direction.
///
/// ```no_run
/// let downloads = cusafe::cuda::Context::new(0)?.transfer_stats().downloads;
/// println!("{} bytes came from the GPU", downloads.bytes);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct TransferTotals {
    /// How many there were.
    pub count: u64,
    /// Their bytes.
    pub bytes: u64,
    /// Their time on the stream.
    pub time: Duration,
}

#[derive(Default)]
pub(super) struct Transfers {
    buffers: Mutex<Vec<StagingBuffer>>,
    stats: Mutex<TransferStats>,
}

struct StagingBuffer {
    memory: Pinned,
    copied: Event,
}

impl Transfers {
    pub(super) fn stats(&self) -> TransferStats {
        *self.stats.lock()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Direction {
    Upload,
    Download,
}

impl Direction {
    /// Enqueues a copy, in pieces no larger than the setting.
    ///
    /// # Safety
    /// Both sides have `bytes` bytes and stay valid until the copy ends; the target may be written.
    pub(super) unsafe fn enqueue(
        self,
        scope: &Scope<'_>,
        device: CUdeviceptr,
        host: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        let context = scope.running().context();
        let most = context.settings().max_transfer().of(context.properties().total_memory) as usize;
        for at in (0..bytes).step_by(most) {
            let (device, host, bytes) =
                (device + at as u64, host.wrapping_add(at).cast(), most.min(bytes - at));
            // SAFETY: the piece lies within what the caller vouches for.
            unsafe {
                match self {
                    Self::Upload => cuda_sys::cuMemcpyHtoDAsync_v2(device, host, bytes, scope.stream()),
                    Self::Download => cuda_sys::cuMemcpyDtoHAsync_v2(host, device, bytes, scope.stream()),
                }
            }?;
        }
        Ok(())
    }
}

/// Times one transfer for the statistics.
#[derive(Debug)]
pub(super) struct Timer {
    start: Event,
    direction: Direction,
    bytes: usize,
    context: Context,
}

impl Timer {
    pub(super) fn start(stream: &Stream, direction: Direction, bytes: usize) -> Result<Option<Self>> {
        let context = stream.context();
        let timer = || Ok(Self { start: stream.record()?, direction, bytes, context: context.clone() });
        context.settings().transfer_stats().then(timer).transpose()
    }

    pub(super) fn stop(self, end: &Event) -> Result<()> {
        let time = end.elapsed_since(&self.start)?;
        let stats = &mut *self.context.0.transfers.stats.lock();
        let totals =
            if self.direction == Direction::Upload { &mut stats.uploads } else { &mut stats.downloads };
        *totals = TransferTotals {
            count: totals.count + 1,
            bytes: totals.bytes + self.bytes as u64,
            time: totals.time + time,
        };
        Ok(())
    }
}

/// One blocking copy.
struct BlockingCopy<'a> {
    stream: &'a Stream,
    direction: Direction,
    device: CUdeviceptr,
    host: *mut u8,
    bytes: usize,
}

// SAFETY: the threads copy disjoint pieces, and end before the borrow of the host memory does.
unsafe impl Sync for BlockingCopy<'_> {}

impl BlockingCopy<'_> {
    fn run(&self) -> Result<()> {
        let timer = Timer::start(self.stream, self.direction, self.bytes)?;
        if self.bytes < 2 * BUFFER_BYTES || self.host_is_pinned()? { self.direct() } else { self.staged() }?;
        timer.map_or(Ok(()), |timer| timer.stop(&self.stream.record()?))
    }

    fn host_is_pinned(&self) -> Result<bool> {
        let (mut attribute, mut memory_type) =
            (cuda_sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 0u32);
        let mut value = (&raw mut memory_type).cast();
        self.stream.enqueue(&[], |_| {
            // SAFETY: the one attribute is a 32-bit integer, and the address is only looked up.
            Ok(unsafe { cuda_sys::cuPointerGetAttributes(1, &mut attribute, &mut value, self.host as _) }?)
        })?;
        Ok(memory_type != 0)
    }

    fn direct(&self) -> Result<()> {
        let copy = |scope: &Scope<'_>| {
            // SAFETY: the copy's creator vouches for both sides, and the copy is awaited on every path.
            unsafe { self.direction.enqueue(scope, self.device, self.host, self.bytes) }?;
            self.stream.synchronize()
        };
        self.stream.enqueue(&[], copy).inspect_err(|_| _ = self.stream.wait_until_idle())
    }

    fn staged(&self) -> Result<()> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let helpers = cores.min(MOST_BUFFERS).min(self.bytes / BUFFER_BYTES) - 1;
        let next = AtomicUsize::new(0);
        std::thread::scope(|threads| {
            // A thread that cannot start leaves its pieces to the others.
            let spawn =
                |_| std::thread::Builder::new().spawn_scoped(threads, || self.copy_pieces(&next)).ok();
            let helpers: Vec<_> = (0..helpers).filter_map(spawn).collect();
            let own = self.copy_pieces(&next);
            let crashed = |_| Err(Error::unavailable("a transfer thread", "it panicked"));
            helpers.into_iter().map(|helper| helper.join().unwrap_or_else(crashed)).chain([own]).collect()
        })
    }

    fn copy_pieces(&self, next: &AtomicUsize) -> Result<()> {
        let (buffers, primary) = (&self.stream.context().0.transfers.buffers, self.stream.primary());
        let spare = buffers.lock().pop();
        let buffer = match spare {
            Some(buffer) => buffer,
            None => StagingBuffer {
                memory: Pinned::new(primary, BUFFER_BYTES)?,
                copied: Event::new(primary, false)?,
            },
        };
        let staging = buffer.memory.start.as_ptr();
        let outcome = self.stream.enqueue(&[], |scope| {
            loop {
                let at = next.fetch_add(BUFFER_BYTES, Ordering::Relaxed);
                if at >= self.bytes {
                    return Ok(());
                }
                let bytes = BUFFER_BYTES.min(self.bytes - at);
                // SAFETY: the piece is this thread's alone and fits the staging buffer, which the host
                // touches only before the copy is enqueued and after it has ended.
                unsafe {
                    if self.direction == Direction::Upload {
                        staging.copy_from_nonoverlapping(self.host.add(at), bytes);
                    }
                    self.direction.enqueue(scope, self.device + at as u64, staging, bytes)?;
                    self.stream.mark(&buffer.copied)?;
                    buffer.copied.synchronize()?;
                    if self.direction == Direction::Download {
                        staging.copy_to_nonoverlapping(self.host.add(at), bytes);
                    }
                }
            }
        });
        if outcome.is_err() {
            _ = self.stream.wait_until_idle();
        }
        let mut buffers = buffers.lock();
        if buffers.len() < MOST_BUFFERS {
            buffers.push(buffer);
        }
        outcome
    }
}

impl Stream {
    /// Copies `data` to the device, and waits.
    ///
    /// # Safety
    /// `address` has this stream as its home and `data.len()` bytes that may be written.
    pub(crate) unsafe fn upload(&self, address: CUdeviceptr, data: &[u8]) -> Result<()> {
        BlockingCopy {
            stream: self,
            direction: Direction::Upload,
            device: address,
            host: data.as_ptr().cast_mut(),
            bytes: data.len(),
        }
        .run()
    }

    /// Fills `bytes` bytes at `host` from the device, and waits.
    ///
    /// # Safety
    /// `address` has this stream as its home and `bytes` bytes. Nothing else uses the `bytes` bytes at
    /// `host`, which may be uninitialised.
    pub(crate) unsafe fn download(&self, address: CUdeviceptr, host: *mut u8, bytes: usize) -> Result<()> {
        BlockingCopy { stream: self, direction: Direction::Download, device: address, host, bytes }.run()
    }

    /// Enqueues a copy from memory whose home is `from`, on this GPU or another.
    ///
    /// # Safety
    /// Both sides have `bytes` bytes and are disjoint; `target` has this stream as its home and may be
    /// written.
    pub(crate) unsafe fn copy(
        &self,
        target: CUdeviceptr,
        from: &Stream,
        source: CUdeviceptr,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: as the caller promises, and `enqueue` fences the source.
        self.enqueue(&[Some(from)], |scope| unsafe {
            if from.context() == self.context() {
                return Ok(cuda_sys::cuMemcpyDtoDAsync_v2(target, source, bytes, scope.stream())?);
            }
            Ok(cuda_sys::cuMemcpyPeerAsync(
                target,
                self.primary().raw(),
                source,
                from.primary().raw(),
                bytes,
                scope.stream(),
            )?)
        })
    }

    /// Makes sure, before memory is let go, that no work still touches it. If this fails, the context
    /// is dead or the process is ending.
    pub(crate) fn wait_until_idle(&self) -> Result<()> {
        self.synchronize().or_else(|_| self.context().synchronize())
    }
}
