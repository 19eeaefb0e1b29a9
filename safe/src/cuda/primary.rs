//! A device's primary context: entering it, and noticing its end.

use super::devices::{Properties, attribute, device_handle};
use super::{Inside, returned};
use crate::{Error, Result, Settings};
use cuda_sys::{CUcontext, CUdevice, CUdevice_attribute as Attribute, Library};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

static FORKED: AtomicBool = AtomicBool::new(false);

pub(super) fn watch_for_fork() {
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
pub(super) fn admit() -> Result<Inside> {
    if has_forked() { Err(Error::Forked) } else { Inside::enter() }
}

/// One retain of a primary context. Everything that the context owns holds it alive.
#[derive(Debug)]
pub(crate) struct Primary {
    raw: CUcontext,
    device: CUdevice,
    pub(crate) properties: Properties,
    pub(super) has_double_tensor_cores: bool,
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
        // Some Hopper cards have few `f64` units, and on later architectures `f64` is slower than `f32`.
        let has_double_tensor_cores = properties.architecture.major() == 9
            && attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)? <= 2;
        let mut raw = null_mut();
        // SAFETY: the out-pointer is valid; `Drop` balances the retain.
        unsafe { cuda_sys::cuDevicePrimaryCtxRetain(&mut raw, device) }?;
        Ok(Self { raw, device, properties, has_double_tensor_cores, settings, fatal: OnceLock::new() })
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
        returned::drop_after(self.properties.ordinal, || {
            // SAFETY: the call takes no arguments.
            self.enter(|| Ok(unsafe { cuda_sys::cuCtxSynchronize() }?))
        })
    }

    /// Waits for the GPU only if another library has handed back memory, which is then freed.
    pub(crate) fn free_returned_memory(&self) -> Result<()> {
        if returned::has_any(self.properties.ordinal) { self.synchronize() } else { Ok(()) }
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
        match suspect.filter(|cause| cause.code(Library::Driver).is_some_and(is_fatal)) {
            Some(cause) => Error::ContextLost { cause: self.fatal.get_or_init(|| cause).clone() },
            None => error,
        }
    }
}

/// Whether the driver's manual says that this status leaves the context unusable. The numbers are
/// written out because the bindings come from CUDA 12's header, which lacks the newest.
fn is_fatal(code: u32) -> bool {
    const CONTAINED: u32 = 226;
    const ILLEGAL_ADDRESS: u32 = 700;
    const LAUNCH_TIMEOUT: u32 = 702;
    const ASSERT: u32 = 710;
    const HARDWARE_STACK_ERROR: u32 = 714;
    const ILLEGAL_INSTRUCTION: u32 = 715;
    const MISALIGNED_ADDRESS: u32 = 716;
    const INVALID_ADDRESS_SPACE: u32 = 717;
    const INVALID_PC: u32 = 718;
    const LAUNCH_FAILED: u32 = 719;
    const TENSOR_MEMORY_LEAK: u32 = 721;
    const MPS_CLIENT_TERMINATED: u32 = 810;
    const EXTERNAL_DEVICE: u32 = 911;

    matches!(
        code,
        CONTAINED
            | ILLEGAL_ADDRESS
            | LAUNCH_TIMEOUT
            | ASSERT
            | HARDWARE_STACK_ERROR
            | ILLEGAL_INSTRUCTION
            | MISALIGNED_ADDRESS
            | INVALID_ADDRESS_SPACE
            | INVALID_PC
            | LAUNCH_FAILED
            | TENSOR_MEMORY_LEAK
            | MPS_CLIENT_TERMINATED
            | EXTERNAL_DEVICE
    )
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
