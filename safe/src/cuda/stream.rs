//! Streams, and the one function through which all work is enqueued.

use super::primary::Primary;
use super::{Context, Event, Scope};
use crate::Result;
use crate::types::error::AtCaller;
use cuda_sys::{CUstream, CUstream_flags};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// A CUDA stream, which runs work on one GPU in order. Clones are the same stream.
///
/// ```no_run
/// use cusafe::cuda::{Context, Stream};
///
/// let stream = Stream::new(&Context::new(0)?)?;
/// let device = cusafe::Device::from(stream);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Stream(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    raw: CUstream,
    /// No later stream gets the same number, although it may get the same address.
    id: u64,
    /// The event that other streams wait on to follow this one. It is locked from the record to the wait, so
    /// that a wait is for the caller's own record, and the driver never sees it recorded and awaited at once.
    tail: Mutex<Event>,
    /// Set when another stream's work on this stream's memory could not be ordered before its tail. That
    /// memory is then leaked instead of freed.
    in_doubt: AtomicBool,
    context: Context,
}

// SAFETY: the driver allows any thread to enqueue on a stream, also at the same time.
unsafe impl Send for Shared {}
// SAFETY: as above.
unsafe impl Sync for Shared {}

impl Stream {
    /// A new stream, which does not wait for CUDA's default stream. Wraps `cuStreamCreateWithPriority`.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn new(context: &Context) -> Result<Self> {
        Self::with_priority(context, 0).at_caller()
    }

    /// A stream whose blocks start before those of ordinary ones.
    pub(crate) fn urgent(context: &Context) -> Result<Self> {
        Self::with_priority(context, -100)
    }

    /// A lower priority number runs first. The driver clamps the number to its range.
    fn with_priority(context: &Context, priority: i32) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);

        let primary = &context.0.primary;
        let tail = Mutex::new(Event::new(primary, false)?);
        let (mut raw, flags) = (std::ptr::null_mut(), CUstream_flags::CU_STREAM_NON_BLOCKING.0 as _);
        // SAFETY: the out-pointer is valid.
        primary.enter(|| Ok(unsafe { cuda_sys::cuStreamCreateWithPriority(&mut raw, flags, priority) }?))?;
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Ok(Self(Arc::new(Shared {
            raw,
            id,
            tail,
            in_doubt: AtomicBool::new(false),
            context: context.clone(),
        })))
    }

    /// The GPU that the stream runs on.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// Waits for all work enqueued so far. Wraps `cuStreamSynchronize`.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        self.primary().enter(|| Ok(unsafe { cuda_sys::cuStreamSynchronize(self.0.raw) }?)).at_caller()
    }

    /// Marks the end of the work enqueued so far. Wraps `cuEventRecord`.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn record(&self) -> Result<Event> {
        let event = Event::new(self.primary(), true).at_caller()?;
        self.mark(&event).map(|()| event).at_caller()
    }

    /// Makes later work wait for `event`, without blocking the host. Wraps `cuStreamWaitEvent`.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn wait(&self, event: &Event) -> Result<()> {
        // SAFETY: the stream and the event are alive.
        self.primary()
            .enter(|| Ok(unsafe { cuda_sys::cuStreamWaitEvent(self.0.raw, event.raw(), 0) }?))
            .at_caller()
    }

    /// Runs `work`, which enqueues on this stream and touches operands whose homes are `homes`.
    ///
    /// Before `work`, this stream waits for each other home stream. Afterwards each of those waits for this
    /// one, whether `work` succeeds, fails or unwinds.
    #[inline]
    pub(crate) fn enqueue<R>(
        &self,
        homes: &[Option<&Stream>],
        work: impl FnOnce(&Scope<'_>) -> Result<R>,
    ) -> Result<R> {
        self.primary().enter(|| {
            let mut fences = self.follow_all(homes)?;
            let outcome = work(&Scope::new(self));
            let closed = fences.close();
            outcome.and_then(|value| closed.map(|()| value))
        })
    }

    fn follow_all<'a>(&'a self, homes: &[Option<&'a Stream>]) -> Result<Fences<'a>> {
        let mut fences = Fences { running: self, foreign: Vec::new() };
        for &home in homes.iter().flatten().filter(|&&home| home != self) {
            if !fences.foreign.contains(&home) {
                self.follow(home)?;
                fences.foreign.push(home);
            }
        }
        Ok(fences)
    }

    /// Orders this stream's later work after everything on `leader` so far.
    pub(crate) fn follow(&self, leader: &Stream) -> Result<()> {
        let tail = leader.0.tail.lock();
        leader.mark(&tail)?;
        self.wait(&tail)
    }

    /// Waits for the whole GPU, since work on other streams has touched memory whose home this is.
    /// If that fails, the work may still be running, so this stream's memory leaks from now on.
    pub(crate) fn await_foreign_work(&self) -> Result<()> {
        self.context().synchronize().inspect_err(|_| self.0.in_doubt.store(true, Ordering::Release))
    }

    pub(super) fn mark(&self, event: &Event) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { event.record_on(self.0.raw) }
    }

    pub(super) fn raw(&self) -> CUstream {
        self.0.raw
    }

    pub(super) fn id(&self) -> u64 {
        self.0.id
    }

    pub(super) fn is_in_doubt(&self) -> bool {
        self.0.in_doubt.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn primary(&self) -> &Arc<Primary> {
        &self.0.context.0.primary
    }
}

impl PartialEq for Stream {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Stream {}

impl Drop for Shared {
    fn drop(&mut self) {
        // SAFETY: the stream is destroyed once; the driver lets its pending work finish.
        self.context.0.primary.release("a stream", || unsafe { cuda_sys::cuStreamDestroy_v2(self.raw) });
    }
}

/// The foreign homes that must wait for the running stream when a call ends.
struct Fences<'a> {
    running: &'a Stream,
    foreign: Vec<&'a Stream>,
}

impl Fences<'_> {
    #[inline]
    fn close(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        while let Some(home) = self.foreign.pop() {
            if let Err(error) = home.follow(self.running) {
                if self.running.synchronize().is_err() {
                    home.0.in_doubt.store(true, Ordering::Release);
                }
                outcome = Err(error);
            }
        }
        outcome
    }
}

impl Drop for Fences<'_> {
    #[inline]
    fn drop(&mut self) {
        _ = self.close();
    }
}
