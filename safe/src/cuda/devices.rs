//! Which GPUs may be opened, and what they are.

use super::Architecture;
use super::primary::{admit, watch_for_fork};
use crate::{Error, Result, Settings};
use cuda_sys::{CUdevice, CUdevice_attribute as Attribute};
use std::ffi::CStr;

/// What a GPU is.
///
/// ```no_run
/// let context = cusafe::cuda::Context::new(0)?;
/// println!("{} has {} bytes", context.properties().name, context.properties().total_memory);
/// # Ok::<(), cusafe::Error>(())
/// ```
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

pub(super) fn device_handle(ordinal: usize) -> Result<CUdevice> {
    let mut device = 0;
    // SAFETY: the out-pointer is valid, and the driver checks the number.
    unsafe { cuda_sys::cuDeviceGet(&mut device, ordinal.try_into().unwrap_or(-1)) }?;
    Ok(device)
}

pub(super) fn attribute(device: CUdevice, attribute: Attribute) -> Result<u32> {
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

/// The GPU that this process's worker index selects.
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
