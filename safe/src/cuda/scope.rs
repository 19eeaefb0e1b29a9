//! What a closure may use while it enqueues work.

use super::args::check_homes;
use super::handles::{HandleKind, Lease};
use super::{Allocation, Args, Stream};
use crate::Result;
use crate::types::error::AtCaller;
use cuda_sys::{CUdeviceptr, CUstream};
use cusolver_sys::{cublasHandle_t, cusolverDnHandle_t, cusolverDnParams_t};
use std::cell::OnceCell;

/// The raw stream and handles, inside [`Stream::with_raw`].
///
/// ```no_run
/// let device = cusafe::Device::cuda(0)?;
/// device.stream()?.with_raw((), |scope, []| {
///     // SAFETY: the scope's stream is alive until the closure returns.
///     Ok(unsafe { cusafe::cuda_sys::cuStreamSynchronize(scope.stream()) }?)
/// })?;
/// # Ok::<(), cusafe::Error>(())
/// ```
pub struct Scope<'a> {
    stream: &'a Stream,
    leases: [OnceCell<Lease>; 2],
}

impl std::fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Scope").field(self.stream).finish()
    }
}

impl Stream {
    /// Runs `work` with the context current and the operands' device pointers, for calls through
    /// the `-sys` crates.
    ///
    /// Work that it enqueues on [`Scope::stream`] is ordered with all other use of the operands.
    /// Pointers and handles are valid only inside it, and an operand borrowed with `&` may only be
    /// read. Matrices are column-major and packed. A handle's stream, pointer mode and math mode
    /// are reset afterwards; other changes must be undone.
    ///
    /// # Errors
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if an argument is on another device, and any error
    /// of the closure.
    ///
    /// ```no_run
    /// # let device = cusafe::Device::cuda(0)?;
    /// let mut x = cusafe::Buffer::from_slice(&device, &[1.0f32, 2.0])?;
    /// device.stream()?.with_raw((&mut x,), |scope, [x]| {
    ///     // SAFETY: `x` holds two floats, and the factor is read before the call returns.
    ///     Ok(unsafe { cusolver_sys::cublasSscal_v2(scope.cublas()?, 2, &10.0, x as *mut f32, 1) }?)
    /// })?;
    /// assert_eq!(x.to_vec()?, [10.0, 20.0]);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn with_raw<'a, const N: usize, R>(
        &self,
        operands: impl Args<'a, N>,
        work: impl FnOnce(&Scope<'_>, [CUdeviceptr; N]) -> Result<R>,
    ) -> Result<R> {
        let operands = operands.into_args();
        self.enqueue(&check_homes(self, &operands)?, |scope| {
            let _reset = ResetHandles(scope);
            work(scope, operands.map(|operand| operand.address()))
        })
    }
}

struct ResetHandles<'a>(&'a Scope<'a>);

impl Drop for ResetHandles<'_> {
    fn drop(&mut self) {
        self.0.leases.iter().filter_map(OnceCell::get).for_each(Lease::distrust);
    }
}

impl<'a> Scope<'a> {
    #[inline]
    pub(super) fn new(stream: &'a Stream) -> Self {
        Self { stream, leases: Default::default() }
    }

    /// The stream to enqueue on.
    #[inline]
    pub fn stream(&self) -> CUstream {
        self.stream.raw()
    }

    /// This thread's cuSOLVER handle for the device, made on first use and set to the stream.
    ///
    /// # Errors
    /// [`Cuda`](crate::Error::Cuda) if cuSOLVER is missing or cannot make a handle.
    #[track_caller]
    pub fn cusolver(&self) -> Result<cusolverDnHandle_t> {
        Ok(self.lease(HandleKind::Solver).at_caller()?.raw().cast())
    }

    /// This thread's cuBLAS handle for the device, made on first use and set to the stream.
    ///
    /// # Errors
    /// [`Cuda`](crate::Error::Cuda) if cuBLAS is missing or cannot make a handle.
    #[track_caller]
    pub fn cublas(&self) -> Result<cublasHandle_t> {
        Ok(self.lease(HandleKind::Blas).at_caller()?.raw().cast())
    }

    /// The default parameters that cuSOLVER's 64-bit calls take.
    pub(crate) fn cusolver_params(&self) -> Result<cusolverDnParams_t> {
        Ok(self.lease(HandleKind::Solver)?.params())
    }

    pub(crate) fn running(&self) -> &'a Stream {
        self.stream
    }

    /// Uninitialised temporary memory, freed in stream order when it is dropped.
    pub(crate) fn workspace(&self, bytes: usize) -> Result<Allocation> {
        Allocation::workspace(self.stream, bytes)
    }

    /// Enqueues setting `bytes` bytes to zero.
    ///
    /// # Safety
    /// They are live device memory that may be written on this stream.
    pub(crate) unsafe fn clear(&self, address: CUdeviceptr, bytes: usize) -> Result<()> {
        // SAFETY: as the caller promises.
        Ok(unsafe { cuda_sys::cuMemsetD8Async(address, 0, bytes, self.stream()) }?)
    }

    fn lease(&self, kind: HandleKind) -> Result<&Lease> {
        let slot = &self.leases[kind as usize];
        match slot.get() {
            Some(lease) => Ok(lease),
            None => {
                // A user's closure may have made another context current.
                let lease = self.stream.primary().enter(|| Lease::take(self.stream, kind))?;
                Ok(slot.get_or_init(|| lease))
            }
        }
    }
}
