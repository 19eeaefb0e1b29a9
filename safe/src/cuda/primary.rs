//! A device's primary context: which devices may be opened, entering one, and noticing its end.

use super::{Architecture, Inside};
use crate::{Error, Result, Settings};
use cuda_sys::{CUcontext, CUdevice, CUdevice_attribute as Attribute, Library};
use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

static FORKED: AtomicBool = AtomicBool::new(false);

/// What a GPU is.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Properties {
    /// The driver's number for it.
    pub ordinal: usize,
    /// Its product name.
    pub name: String,
    /// Its compute capability.
    pub architecture: Architecture,
    /// Its memory, in bytes.
    pub total_memory: u64,
    /// Its number of multiprocessors.
    pub multiprocessors: u32,
    /// The most shared memory that one block can have, in bytes.
    pub max_shared_memory: u32,
}

impl Properties {
    /// Describes a GPU without starting a context on it.
    pub(crate) fn query(ordinal: usize) -> Result<Self> {
        let device = device_handle(ordinal)?;
        let (mut name, mut memory) = ([0u8; 256], 0);
        // SAFETY: both out-pointers are valid, and the name's length leaves its last byte zero.
        unsafe {
            cuda_sys::cuDeviceGetName(name.as_mut_ptr().cast(), 255, device)?;
            cuda_sys::cuDeviceTotalMem_v2(&mut memory, device)?;
        }
        Ok(Self {
            ordinal,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            architecture: Architecture::new(
                attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ),
            total_memory: memory as u64,
            multiprocessors: attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            max_shared_memory: attribute(
                device,
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            )?,
        })
    }
}

fn device_handle(ordinal: usize) -> Result<CUdevice> {
    let mut device = 0;
    // SAFETY: the out-pointer is valid, and the driver checks the number.
    unsafe { cuda_sys::cuDeviceGet(&mut device, ordinal.try_into().unwrap_or(-1)) }?;
    Ok(device)
}

fn attribute(device: CUdevice, attribute: Attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the out-pointer is valid.
    unsafe { cuda_sys::cuDeviceGetAttribute(&mut value, attribute, device) }?;
    Ok(value as u32)
}

/// Starts the driver, and lists the GPUs that the settings name.
fn listed_devices(settings: &Settings) -> Result<Vec<usize>> {
    if settings.disable_cuda() {
        return Err(Error::unavailable("CUDA", "it is switched off by CUSAFE_DISABLE_CUDA"));
    }
    let _inside = admit()?;
    let (mut version, mut count) = (0, 0);
    // SAFETY: the flags must be 0, and the out-pointers are valid.
    unsafe {
        cuda_sys::cuInit(0)?;
        cuda_sys::cuDriverGetVersion(&mut version)?;
        cuda_sys::cuDeviceGetCount(&mut count)?;
    }
    watch_for_fork();
    if version < 12000 {
        let reason = format!(
            "the driver supports CUDA {}, and 12 is needed; install driver 525 or later",
            version / 1000
        );
        return Err(Error::unavailable("CUDA", reason));
    }
    let count = usize::try_from(count).unwrap_or(0);
    match settings.devices() {
        _ if count == 0 => Err(Error::unavailable("CUDA", "the driver sees no GPU")),
        Some(list) if list.iter().all(|&ordinal| ordinal < count) => Ok(list),
        Some(_) => {
            Err(settings.reject("devices", format!("numbers below {count}, the count of visible GPUs")))
        }
        None => Ok((0..count).collect()),
    }
}

/// The GPU that is this process's own.
pub(crate) fn worker_device() -> Result<usize> {
    let settings = Settings::current()?;
    let listed = listed_devices(settings)?;
    Ok(listed[settings.worker_index().unwrap_or(0) % listed.len()])
}

/// The GPUs that this process may open.
pub(crate) fn allowed_devices() -> Result<Vec<usize>> {
    let settings = Settings::current()?;
    if settings.single_gpu() { Ok(vec![worker_device()?]) } else { listed_devices(settings) }
}

fn watch_for_fork() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            FORKED.store(true, Ordering::Relaxed);
        }
        static WATCHING: std::sync::Once = std::sync::Once::new();
        // SAFETY: the handler only stores to an atomic, which a forked child may do.
        WATCHING.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    }
}

#[inline]
pub(super) fn has_forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

/// Checks that this process may still call the driver.
#[inline]
fn admit() -> Result<Inside> {
    if has_forked() { Err(Error::Forked) } else { Inside::enter() }
}

/// One retain of a primary context. Everything that the context owns holds it alive.
#[derive(Debug)]
pub(crate) struct Primary {
    raw: CUcontext,
    device: CUdevice,
    pub(super) properties: Properties,
    pub(super) settings: &'static Settings,
    fatal: OnceLock<cuda_sys::Error>,
}

// SAFETY: a context may be current on any number of threads, and the driver locks it itself.
unsafe impl Send for Primary {}
// SAFETY: as above.
unsafe impl Sync for Primary {}

impl Primary {
    pub(super) fn retain(ordinal: usize) -> Result<Self> {
        let _inside = admit()?;
        let (properties, settings, device) =
            (Properties::query(ordinal)?, Settings::current()?, device_handle(ordinal)?);
        let mut raw = null_mut();
        // SAFETY: the out-pointer is valid; `Drop` balances the retain.
        unsafe { cuda_sys::cuDevicePrimaryCtxRetain(&mut raw, device) }?;
        Ok(Self { raw, device, properties, settings, fatal: OnceLock::new() })
    }

    pub(super) fn raw(&self) -> CUcontext {
        self.raw
    }

    pub(super) fn has_pools(&self) -> Result<bool> {
        Ok(attribute(self.device, Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0)
    }

    /// Runs `work` with this context current, and restores the caller's.
    #[inline]
    pub(super) fn enter<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let _inside = admit()?;
        if let Some(cause) = self.fatal.get() {
            return Err(Error::ContextLost { cause: cause.clone() });
        }
        let _current = Current::switch_to(self.raw).map_err(|error| self.diagnose(error))?;
        work().map_err(|error| self.diagnose(error))
    }

    /// Frees a resource from `Drop`: a failure is logged, and the resource leaks.
    pub(super) fn release(&self, what: &str, free: impl FnOnce() -> Result<(), cuda_sys::Error>) {
        if let Err(error @ Error::Cuda { .. }) = self.enter(|| Ok(free()?)) {
            tracing::warn!("{what} is leaked: {error}");
        }
    }

    pub(super) fn synchronize(&self) -> Result<()> {
        // SAFETY: the call takes no arguments.
        self.enter(|| Ok(unsafe { cuda_sys::cuCtxSynchronize() }?))
    }

    /// Records an error that ends the context, so that later calls name the first cause.
    #[cold]
    fn diagnose(&self, error: Error) -> Error {
        let Error::Cuda { cause: cause @ cuda_sys::Error::Call(call) } = &error else { return error };
        let suspect = match call.library {
            Library::Driver => Some(cause.clone()),
            Library::Nvrtc => None,
            // The other libraries report a dead context in their own vague terms.
            // SAFETY: the call takes no arguments.
            _ => unsafe { cuda_sys::cuCtxSynchronize() }.err(),
        };
        match suspect.filter(|cause| {
            matches!(cause.code(Library::Driver), Some(226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911))
        }) {
            Some(cause) => Error::ContextLost { cause: self.fatal.get_or_init(|| cause).clone() },
            None => error,
        }
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        if let Ok(_inside) = admit() {
            // SAFETY: this balances the one retain, and nothing that the context owns is left.
            _ = unsafe { cuda_sys::cuDevicePrimaryCtxRelease_v2(self.device) };
        }
    }
}

/// Restores the thread's earlier context, on unwinding too.
struct Current {
    pushed: bool,
}

impl Current {
    #[inline]
    fn switch_to(context: CUcontext) -> Result<Self> {
        let mut current = null_mut();
        // SAFETY: the out-pointer is valid, and the caller keeps `context` retained.
        unsafe {
            cuda_sys::cuCtxGetCurrent(&mut current)?;
            if current != context {
                cuda_sys::cuCtxPushCurrent_v2(context)?;
            }
        }
        Ok(Self { pushed: current != context })
    }
}

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        if self.pushed {
            // SAFETY: the out-pointer is valid, and the top of the stack is what was pushed.
            _ = unsafe { cuda_sys::cuCtxPopCurrent_v2(&mut null_mut()) };
        }
    }
}
