//! Points in a stream's work.

use super::primary::Primary;
use crate::Result;
use crate::types::error::{AtCaller, has_status};
use cuda_sys::{CUevent, CUevent_flags, CUresult, CUstream};
use std::sync::Arc;
use std::time::Duration;

/// A point in a stream's work, from [`Stream::record`](super::Stream::record).
///
/// ```no_run
/// # let device = cusafe::Device::cuda(0)?;
/// let start = device.stream()?.record()?;
/// let zeros = cusafe::Buffer::<f32>::zeros(&device, 1 << 20)?;
/// println!("{:?}", device.stream()?.record()?.elapsed_since(&start)?);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Debug)]
pub struct Event {
    raw: CUevent,
    primary: Arc<Primary>,
}

// SAFETY: the driver allows an event to be recorded, queried and awaited from any thread.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    pub(super) fn new(primary: &Arc<Primary>, timed: bool) -> Result<Self> {
        let flags =
            if timed { CUevent_flags::CU_EVENT_DEFAULT } else { CUevent_flags::CU_EVENT_DISABLE_TIMING };
        let mut raw = std::ptr::null_mut();
        // SAFETY: the out-pointer is valid.
        primary.enter(|| Ok(unsafe { cuda_sys::cuEventCreate(&mut raw, flags.0 as _) }?))?;
        Ok(Self { raw, primary: primary.clone() })
    }

    /// Moves the event to the tail of `stream`.
    ///
    /// # Safety
    /// `stream` is alive.
    pub(super) unsafe fn record_on(&self, stream: CUstream) -> Result<()> {
        // SAFETY: both handles are alive; the driver checks that their contexts match.
        self.primary.enter(|| Ok(unsafe { cuda_sys::cuEventRecord(self.raw, stream) }?))
    }

    pub(super) fn raw(&self) -> CUevent {
        self.raw
    }

    /// Waits until the work before the event is done. Wraps `cuEventSynchronize`.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is alive.
        self.primary.enter(|| Ok(unsafe { cuda_sys::cuEventSynchronize(self.raw) }?)).at_caller()
    }

    /// Whether the work before the event is done. Wraps `cuEventQuery`.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        let query = || match unsafe { cuda_sys::cuEventQuery(self.raw) } {
            Err(error) if has_status(&error, CUresult::CUDA_ERROR_NOT_READY) => Ok(false),
            outcome => Ok(outcome.map(|()| true)?),
        };
        self.primary.enter(query).at_caller()
    }

    /// Waits for both events, and gives the GPU's time from `start` to this one, or zero if this
    /// one came first. Wraps `cuEventElapsedTime`.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        start.synchronize()?;
        self.synchronize()?;
        let mut milliseconds = 0.0;
        // SAFETY: the out-pointer is valid, and both events are alive.
        let measure = || Ok(unsafe { cuda_sys::cuEventElapsedTime(&mut milliseconds, start.raw, self.raw) }?);
        self.primary.enter(measure).at_caller()?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is destroyed once; the driver keeps it until pending work has passed it.
        self.primary.release("an event", || unsafe { cuda_sys::cuEventDestroy_v2(self.raw) });
    }
}
