//! Which matrices of a batch failed, and why.

use crate::backend::{Codes, code};
use crate::error::AtCaller;
use crate::matrix::Array;
use crate::span::Span;
use crate::{Device, Error, Result};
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

/// One matrix that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// Its place in the batch.
    pub index: usize,
    /// Why it failed.
    pub reason: Reason,
}

/// Why a matrix failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// A pivot is exactly zero.
    Singular,
    /// The input holds NaN or infinity, or the result overflowed.
    NotFinite,
    /// A Cholesky pivot is not positive.
    NotPositiveDefinite,
}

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
        let mut codes = Codes::new(&device, out.shape.batch)?;
        work(&device, out, &mut codes)?;
        Ok(Self(Some(Arc::new(codes))))
    }

    pub(super) fn codes(&self) -> Option<&Span> {
        self.0.as_ref().map(|codes| &codes.span)
    }

    /// Waits for the operation, and lists the matrices that failed, in order.
    #[track_caller]
    pub fn failures(&self) -> Result<Vec<Failure>> {
        Ok(self.wait().at_caller()?.collect())
    }

    /// Waits for the operation, and gives the first failure as an error.
    #[track_caller]
    pub fn check(&self) -> Result<()> {
        self.wait().at_caller()?.next().map_or(Ok(()), |failure| Err(failure.into()))
    }

    fn wait(&self) -> Result<impl Iterator<Item = Failure>> {
        let mut bytes: Vec<u8> = Vec::new();
        if let Some(Codes { span, alarm }) = self.0.as_deref() {
            span.device().synchronize()?;
            if alarm.as_ref().is_none_or(|alarm| alarm.has_rung()) {
                bytes = span.to_vec(span.bytes())?;
            }
        }
        Ok(bytes.into_iter().enumerate().filter_map(|(index, code)| {
            let reason = match code {
                code::OK => return None,
                code::NOT_FINITE => Reason::NotFinite,
                code::NOT_POSITIVE_DEFINITE => Reason::NotPositiveDefinite,
                _ => Reason::Singular,
            };
            Some(Failure { index, reason })
        }))
    }
}

/// The waiting form of an `_each` operation.
#[track_caller]
pub(super) fn checked<R>(outcome: Result<(R, Status)>) -> Result<R> {
    let (result, status) = outcome?;
    status.check().map(|()| result)
}

impl From<Failure> for Error {
    fn from(Failure { index, reason }: Failure) -> Self {
        match reason {
            Reason::Singular => Self::Singular { index },
            Reason::NotFinite => Self::NotFinite { index },
            Reason::NotPositiveDefinite => Self::NotPositiveDefinite { index },
        }
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Status").finish_non_exhaustive()
    }
}
