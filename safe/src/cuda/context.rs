//! A GPU and what cusafe keeps for it.

use super::devices::allowed_devices;
use super::failure_flag::FailureFlags;
use super::handles::Handles;
use super::kernel::ModuleCache;
use super::pool::Pool;
use super::primary::Primary;
use super::transfer::Transfers;
use super::{AllocationRecord, MemoryStats, Properties, TransferStats};
use crate::types::error::AtCaller;
use crate::{Error, Result, Settings};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Weak};

/// A GPU's primary context, which is shared with other libraries and never reset.
///
/// All values for one GPU are the same context, with one memory pool and one kernel cache. It is
/// released when the last of them, and of its streams and buffers, is dropped.
///
/// ```no_run
/// let context = cusafe::cuda::Context::new(0)?;
/// println!("{}: {} bytes alive", context.properties().name, context.memory_stats()?.live);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone)]
pub struct Context(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) handles: Handles,
    pub(super) modules: ModuleCache,
    pub(super) transfers: Transfers,
    pub(super) failure_flags: FailureFlags,
    pub(super) pool: Arc<Pool>,
    pub(super) primary: Arc<Primary>,
}

impl Context {
    /// Opens the GPU with the driver's number `ordinal`. Wraps `cuDevicePrimaryCtxRetain`.
    ///
    /// # Errors
    /// [`Unavailable`](crate::Error::Unavailable) if there is no such GPU or the settings exclude it, and
    /// [`Cuda`](crate::Error::Cuda) if the driver is missing.
    #[track_caller]
    pub fn new(ordinal: usize) -> Result<Self> {
        Self::open(ordinal).at_caller()
    }

    fn open(ordinal: usize) -> Result<Self> {
        static OPEN: Mutex<BTreeMap<usize, Weak<Shared>>> = Mutex::new(BTreeMap::new());

        let allowed = allowed_devices()?;
        if !allowed.contains(&ordinal) {
            let reason =
                format!("the driver, CUSAFE_DEVICES and CUSAFE_SINGLE_GPU leave the devices {allowed:?}");
            return Err(Error::unavailable(format!("cuda:{ordinal}"), reason));
        }
        let mut open = OPEN.lock();
        if let Some(shared) = open.get(&ordinal).and_then(Weak::upgrade) {
            return Ok(Self(shared));
        }
        let primary = Arc::new(Primary::retain(ordinal)?);
        let shared = Arc::new(Shared {
            handles: Handles::new(primary.clone()),
            modules: ModuleCache::default(),
            transfers: Transfers::default(),
            failure_flags: FailureFlags::default(),
            pool: Pool::new(primary.clone(), &allowed)?,
            primary,
        });
        open.insert(ordinal, Arc::downgrade(&shared));
        Ok(Self(shared))
    }

    /// What the GPU is.
    pub fn properties(&self) -> &Properties {
        &self.0.primary.properties
    }

    /// Waits for all work on the GPU, other libraries' too. Wraps `cuCtxSynchronize`.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        self.0.primary.synchronize().at_caller()
    }

    /// How much memory is alive, cached and free.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn memory_stats(&self) -> Result<MemoryStats> {
        self.0.pool.stats().at_caller()
    }

    /// Waits for the GPU, and returns all cached memory to the driver. Wraps `cuMemPoolTrimTo`.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn trim(&self) -> Result<()> {
        self.0.pool.trim().at_caller()
    }

    /// Whether the limits and the card leave room for `bytes` more bytes.
    pub(crate) fn has_room_for(&self, bytes: usize) -> Result<bool> {
        self.0.pool.has_room_for(bytes as u64)
    }

    /// The most that one workspace may take.
    pub(crate) fn most_workspace_bytes(&self) -> usize {
        self.0.pool.most_workspace_bytes() as usize
    }

    /// The live allocations, if [`Settings::allocation_backtraces`] is on.
    pub fn allocations(&self) -> Vec<AllocationRecord> {
        self.0.pool.records()
    }

    /// The transfers so far, if [`Settings::transfer_stats`] is on.
    pub fn transfer_stats(&self) -> TransferStats {
        self.0.transfers.stats()
    }

    /// How many cuSOLVER and cuBLAS handles exist, with threads or idle.
    #[cfg(feature = "__internals")]
    #[doc(hidden)]
    pub fn handle_count(&self) -> usize {
        self.0.handles.count()
    }

    #[cfg(feature = "cudarc")]
    pub(crate) fn is(&self, raw: cuda_sys::CUcontext) -> bool {
        self.0.primary.raw() == raw
    }

    /// Whether the GPU's tensor cores run `f64` as fast as its CUDA cores run `f32`.
    pub(crate) fn has_double_tensor_cores(&self) -> bool {
        self.0.primary.has_double_tensor_cores
    }

    pub(crate) fn settings(&self) -> &'static Settings {
        self.0.primary.settings
    }

    /// Runs `create` again after a trim if it fails, since the pool may hold the memory it lacks.
    pub(crate) fn with_retry<R>(&self, mut create: impl FnMut() -> Result<R, cuda_sys::Error>) -> Result<R> {
        match create() {
            // The libraries report a lack of memory under several statuses.
            Err(cuda_sys::Error::Call(_)) => {
                self.0.pool.trim()?;
                Ok(create()?)
            }
            outcome => Ok(outcome?),
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // Running kernels may still use the handles and the failure flags. If the wait fails, those leak.
        if self.primary.synchronize().is_ok() {
            self.handles.destroy_all();
        } else {
            std::mem::forget(std::mem::take(&mut self.failure_flags));
        }
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Context {}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cuda:{} ({})", self.properties().ordinal, self.properties().name)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({self})")
    }
}
