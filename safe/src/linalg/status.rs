//! Which matrices of a batch failed, and why.

use crate::storage::Array;
use crate::storage::Codes;
use crate::storage::Span;
use crate::types::Code;
use crate::types::error::AtCaller;
use crate::{Device, Failure, Result};
use std::fmt;
use std::sync::Arc;

/// The outcome of an `_each` operation, which may still be running.
///
/// ```
/// use cusafe::{Device, Layout, Matrix, Reason};
///
/// let a = Matrix::from_slice(&Device::best()?, (3, 1, 1), Layout::RowMajor, &[2.0f32, 0.0, 4.0])?;
/// let (x, status) = a.inverse_each()?;
/// let failures = status.failures()?;
/// assert_eq!((failures[0].index, failures[0].reason), (1, Reason::Singular));
/// assert_eq!(x.to_vec(Layout::RowMajor)?[2], 0.25);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone)]
pub struct Status(Option<Arc<Codes>>);

impl Status {
    /// Runs `work` to fill `out`, unless that is empty and so cannot fail.
    pub(super) fn of(
        out: &mut Array,
        work: impl FnOnce(&Device, &mut Array, &mut Codes) -> Result<()>,
    ) -> Result<Self> {
        if out.is_empty() {
            return Ok(Self(None));
        }
        let device = out.device().clone();
        let mut codes = Codes::new(device.place(), out.shape.batch)?;
        work(&device, out, &mut codes)?;
        Ok(Self(Some(Arc::new(codes))))
    }

    pub(super) fn codes(&self) -> Option<&Span> {
        self.0.as_ref().map(|codes| &codes.span)
    }

    /// Waits for the operation, and lists the matrices that failed, in order.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn failures(&self) -> Result<Vec<Failure>> {
        self.wait(usize::MAX).at_caller()
    }

    /// Waits for the operation, and gives the first failure as an error.
    ///
    /// # Errors
    /// [`Singular`](crate::Error::Singular), [`NotFinite`](crate::Error::NotFinite) or
    /// [`NotPositiveDefinite`](crate::Error::NotPositiveDefinite), with the index of the first matrix that
    /// failed.
    #[track_caller]
    pub fn check(&self) -> Result<()> {
        self.wait(1).at_caller()?.pop().map_or(Ok(()), |failure| Err(failure.into()))
    }

    /// Waits for the operation, and lists up to `most` failures in order.
    fn wait(&self, most: usize) -> Result<Vec<Failure>> {
        let mut bytes: Vec<u8> = Vec::new();
        if let Some(Codes { span, failure_flag }) = self.0.as_deref() {
            span.device().synchronize()?;
            if failure_flag.as_ref().is_none_or(|flag| flag.is_set()) {
                bytes = span.to_vec(span.bytes())?;
            }
        }
        let failure = |(index, code): (usize, &Code)| code.reason().map(|reason| Failure { index, reason });
        Ok(Code::from_bytes(&bytes)?.iter().enumerate().filter_map(failure).take(most).collect())
    }
}

/// The waiting form of an `_each` operation.
#[track_caller]
pub(super) fn checked<R>(outcome: Result<(R, Status)>) -> Result<R> {
    let (result, status) = outcome?;
    status.check().map(|()| result)
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Status").finish_non_exhaustive()
    }
}
