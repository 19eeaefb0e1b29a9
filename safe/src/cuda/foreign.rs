//! Ordering our streams with those of another library.

use super::{Event, Stream};
use crate::{Error, Result};
use cuda_sys::{CUstream, CUstreamCaptureStatus};

/// Another library's stream in the context of `ours`.
///
/// A stream that waits for one that is being captured into a graph joins the capture. Our stream is
/// shared, so the graph would record unrelated work, and could replay it after its memory is freed.
pub(crate) struct ForeignStream<'a> {
    raw: CUstream,
    ours: &'a Stream,
}

impl<'a> ForeignStream<'a> {
    /// Refuses a stream that is being captured, and leaves its capture intact.
    ///
    /// # Safety
    /// `raw` is a stream of the context of `ours`, and stays alive for `'a`.
    pub(crate) unsafe fn new(raw: CUstream, ours: &'a Stream) -> Result<Self> {
        let mut status = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the stream is alive, and the out-pointer is valid.
        ours.primary().enter(|| Ok(unsafe { cuda_sys::cuStreamIsCapturing(raw, &mut status) }?))?;
        if status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE {
            return Err(Error::unsupported(
                "the stream is being captured into a graph, which could outlive the memory; end the capture first",
            ));
        }
        Ok(Self { raw, ours })
    }

    /// Orders our stream's later work after everything on this one so far.
    pub(crate) fn lead(&self) -> Result<()> {
        let tail = Event::new(self.ours.primary(), false)?;
        // SAFETY: the stream is alive.
        unsafe { tail.record_on(self.raw) }?;
        // Another thread may have begun a capture since `new`. Querying a captured event is an error.
        tail.is_done()?;
        self.ours.wait(&tail)
    }

    /// Orders this stream's later work after everything on ours so far.
    pub(crate) fn follow(&self) -> Result<()> {
        let tail = Event::new(self.ours.primary(), false)?;
        self.ours.mark(&tail)?;
        // SAFETY: the stream and the event are alive.
        self.ours.primary().enter(|| Ok(unsafe { cuda_sys::cuStreamWaitEvent(self.raw, tail.raw(), 0) }?))
    }
}
