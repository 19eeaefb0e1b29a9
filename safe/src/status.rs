//! Which matrices of a batch failed, and why.

use crate::backend::Selection;
use crate::storage::{Array, Codes, Span};
use crate::types::error::AtCaller;
use crate::types::{Code, DType};
use crate::{Axis, Buffer, Complex64, Device, Failure, Mask, Result};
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
pub struct Status(Arc<Outcomes>);

struct Outcomes {
    device: Device,
    batch: usize,
    /// The status of the steps before `steps`. Its own `earlier` is `None`.
    earlier: Option<Status>,
    /// The codes of each step that can fail, in order. A single code stands for the whole batch.
    steps: Vec<Codes>,
}

impl Status {
    pub(crate) fn new(device: &Device, batch: usize, steps: Vec<Codes>) -> Self {
        Self(Arc::new(Outcomes { device: device.clone(), batch, earlier: None, steps }))
    }

    /// Runs `work` to fill `out`, unless that is empty and so cannot fail.
    pub(crate) fn of(
        out: &mut Array,
        work: impl FnOnce(&Device, &mut Array, &mut Codes) -> Result<()>,
    ) -> Result<Self> {
        let (device, batch) = (out.device().clone(), out.shape.batch);
        if out.is_empty() {
            return Ok(Self::new(&device, batch, Vec::new()));
        }
        let mut codes = Codes::new(device.place(), batch)?;
        work(&device, out, &mut codes)?;
        Ok(Self::new(&device, batch, vec![codes]))
    }

    /// This status with one more step, which fails each matrix whose `result` holds NaN or infinity.
    pub(crate) fn and_finite(self, result: &mut Array) -> Result<Self> {
        if result.is_empty() {
            return Ok(self);
        }
        let (device, batch) = (self.0.device.clone(), self.0.batch);
        let mut codes = Codes::holding(Span::zeros(device.place(), result.shape.batch)?)?;
        device.backend().fail_non_finite(result, &mut codes)?;
        Ok(Self(Arc::new(Outcomes { device, batch, earlier: Some(self), steps: vec![codes] })))
    }

    fn steps(&self) -> impl Iterator<Item = &Codes> {
        self.0.earlier.iter().flat_map(|earlier| &earlier.0.steps).chain(&self.0.steps)
    }

    /// The codes of an operation with one step.
    pub(crate) fn codes(&self) -> Option<&Span> {
        self.0.steps.first().map(|codes| &codes.span)
    }

    /// Whether each matrix failed, as a batch of 1×1 matrices. It does not wait.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix, fuse};
    ///
    /// let a = Matrix::from_slice(&Device::best()?, (2, 1, 1), Layout::RowMajor, &[2.0, 0.0])?;
    /// let (x, status) = a.inverse_each()?;
    /// let x = fuse((&status.failed()?, &x), |(failed, x)| failed.select(0.0, x))?;
    /// assert_eq!(x.to_vec(Layout::RowMajor)?, [0.5, 0.0]);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn failed(&self) -> Result<Mask> {
        let Outcomes { device, batch, .. } = &*self.0;
        let mut mask = Mask::full(device, (*batch, 1, 1), false)?;
        for codes in self.steps().filter(|_| *batch > 0) {
            device.backend().mark_failures(&mut mask.array.span, &codes.span).at_caller()?;
        }
        Ok(mask)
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
    /// The error that is named after the [`Reason`](crate::Reason) of the first matrix that failed,
    /// with its index.
    #[track_caller]
    pub fn check(&self) -> Result<()> {
        self.wait(1).at_caller()?.pop().map_or(Ok(()), |failure| Err(failure.into()))
    }

    /// Waits for the operation, and lists up to `most` failures in order.
    fn wait(&self, most: usize) -> Result<Vec<Failure>> {
        let Outcomes { device, batch, steps, .. } = &*self.0;
        if !steps.is_empty() {
            device.synchronize()?;
        }
        let failing_steps: Vec<_> = self.steps().filter(|codes| codes.has_failure()).collect();
        if failing_steps.is_empty() {
            return Ok(Vec::new());
        }
        // A large batch often has a few failures, which the device finds sooner than all codes can be copied.
        let is_large = device.is_cuda() && (1 << 16..=u32::MAX as usize).contains(batch);
        let indices = is_large.then(|| self.failed()?.indices()).transpose()?;
        let count = indices.as_ref().map_or(*batch, |indices| indices.len());
        let mut merged = vec![Code::Ok as u8; count];
        for Codes { span, .. } in failing_steps.into_iter().filter(|_| count > 0) {
            let own = match &indices {
                Some(indices) if span.bytes() > 1 => codes_at(span, indices)?,
                _ => span.to_vec(span.bytes())?,
            };
            for (code, &found) in merged.iter_mut().zip(own.iter().cycle()) {
                *code = if *code == Code::Ok as u8 { found } else { *code };
            }
        }
        let indices = indices.map(|indices| indices.to_vec()).transpose()?;
        let failure = |(at, code): (usize, &Code)| {
            let index = indices.as_ref().map_or(at, |indices| indices[at] as usize);
            code.reason().map(|reason| Failure { index, reason })
        };
        Ok(Code::from_bytes(&merged)?.iter().enumerate().filter_map(failure).take(most).collect())
    }
}

/// Copies some of the codes to the host. They are gathered as `Bool`, which is also one byte.
fn codes_at(codes: &Span, indices: &Buffer<u32>) -> Result<Vec<u8>> {
    let all = Array {
        span: codes.to_place(codes.place())?,
        dtype: DType::Bool,
        shape: (codes.bytes(), 1, 1).into(),
    };
    let mut chosen = Array::scratch(codes.place(), DType::Bool, (indices.len(), 1, 1).into())?;
    let selection = Selection::new(all.shape, Axis::Batch, &indices.span);
    codes.device().backend().gather(&mut chosen, &all, selection, Complex64::ZERO)?;
    chosen.span.to_vec(indices.len())
}

/// The waiting form of an `_each` operation.
#[track_caller]
pub(crate) fn checked<R>(outcome: Result<(R, Status)>) -> Result<R> {
    let (result, status) = outcome?;
    status.check().map(|()| result)
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Status").finish_non_exhaustive()
    }
}
