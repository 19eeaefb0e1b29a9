//! Loaded modules and their kernels.

use super::Source;
use crate::cuda::Context;
use crate::cuda::primary::Primary;
use crate::types::error::{AtCaller, has_status};
use crate::{Error, Result};
use cuda_sys::{CUfunction, CUfunction_attribute as Attribute, CUjit_option, CUmodule, CUresult};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

/// Compiled code on one GPU, from [`Context::module`]. It stays loaded while this value or one of
/// its functions lives.
///
/// ```no_run
/// use cusafe::cuda::{Context, Source};
///
/// let module = Context::new(0)?.module(&Source::file("filters.cu")?)?;
/// let (blur, sharpen) = (module.function("blur")?, module.function("sharpen")?);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Module {
    loaded: Arc<Loaded>,
    pub(super) context: Context,
}

/// One kernel, ready to [launch](Self::launch).
///
/// ```no_run
/// use cusafe::cuda::{LaunchShape, Source};
///
/// let device = cusafe::Device::cuda(0)?;
/// let source = Source::text("idle.cu", r#"extern "C" __global__ void idle() {}"#);
/// let idle = device.stream()?.context().function(&source, "idle")?;
/// // SAFETY: the kernel has no parameters, and touches no memory.
/// unsafe { idle.launch(device.stream()?, LaunchShape::for_elements(1), ()) }?;
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Function {
    pub(super) entry: Arc<Entry>,
    pub(super) module: Module,
}

#[derive(Debug)]
pub(super) struct Loaded {
    raw: CUmodule,
    name: String,
    mangled: BTreeMap<String, String>,
    entries: Mutex<BTreeMap<String, Arc<Entry>>>,
    primary: Arc<Primary>,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub(super) raw: CUfunction,
    pub(super) name: String,
    /// The parameters' sizes, where the driver can tell them.
    pub(super) sizes: Option<Vec<usize>>,
    pub(super) largest_cluster: OnceLock<usize>,
}

// SAFETY: modules and functions are not changed after set-up, and any thread may use them.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}
// SAFETY: as above.
unsafe impl Send for Entry {}
// SAFETY: as above.
unsafe impl Sync for Entry {}

impl Loaded {
    pub(super) fn new(context: &Context, source: &Source) -> Result<Self> {
        let primary = &context.0.primary;
        // Fail before a long compilation if the context is unusable.
        let image = primary.enter(|| source.compile(context.properties().architecture))?;
        // A vector of 64-bit words aligns a CUBIN, and its extra zero word ends PTX with a NUL.
        let mut words = vec![0u64; image.bytes.len() / 8 + 1];
        bytemuck::cast_slice_mut(&mut words)[..image.bytes.len()].copy_from_slice(&image.bytes);

        let (mut raw, mut log) = (null_mut(), [0u8; 8192]);
        let mut options =
            [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let load = || {
            let mut values = [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len() - 1)];
            // SAFETY: the image is whole: it is a compiler's output, checksummed if it came from
            // disk, or text, or vouched for in `Source::cubin`. The log has the stated size.
            unsafe {
                cuda_sys::cuModuleLoadDataEx(
                    &mut raw,
                    words.as_ptr().cast(),
                    2,
                    options.as_mut_ptr(),
                    values.as_mut_ptr(),
                )
            }
        };
        if let Err(error) = primary.enter(|| context.with_retry(load)) {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            return Err(if log.is_empty() { error } else { source.recipe.error(format!("{log}\n{error}")) });
        }
        Ok(Self {
            raw,
            name: source.recipe.name.clone(),
            mangled: image.names,
            entries: Mutex::default(),
            primary: primary.clone(),
        })
    }

    fn find(&self, name: &str) -> Result<Entry> {
        let missing = || {
            let advice = "declare it `extern \"C\"`, or name it in `Source::instantiate`";
            Error::argument("name", format!("{} has no kernel {name:?}; {advice}", self.name))
        };
        let symbol =
            CString::new(self.mangled.get(name).map_or(name, String::as_str)).map_err(|_| missing())?;
        let (mut raw, mut fixed_shared) = (null_mut(), 0);
        // SAFETY: the module is alive, the name ends in NUL, and the out-pointers are valid.
        unsafe {
            match cuda_sys::cuModuleGetFunction(&mut raw, self.raw, symbol.as_ptr()) {
                Err(error) if has_status(&error, CUresult::CUDA_ERROR_NOT_FOUND) => return Err(missing()),
                outcome => outcome?,
            }
            // More than 48 KiB of shared memory needs an opt-in, which costs nothing if unused.
            cuda_sys::cuFuncGetAttribute(
                &mut fixed_shared,
                Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                raw,
            )?;
            let dynamic_shared = self.primary.properties.max_shared_memory as i32 - fixed_shared;
            cuda_sys::cuFuncSetAttribute(
                raw,
                Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                dynamic_shared,
            )?;
            // So does a cluster of more than eight blocks. Both are set here, since a module that was
            // evicted and loaded again has lost them.
            if self.primary.properties.architecture.major() >= 9 {
                let large_clusters = Attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
                cuda_sys::cuFuncSetAttribute(raw, large_clusters, 1)?;
            }
        }
        let mut sizes = Vec::new();
        let sizes = loop {
            let mut size = 0;
            // SAFETY: the function is alive, and the out-pointers are valid.
            match unsafe { cuda_sys::cuFuncGetParamInfo(raw, sizes.len(), &mut 0, &mut size) } {
                Ok(()) => sizes.push(size),
                // The driver has no call that counts the parameters, so we ask until it refuses.
                Err(error) if has_status(&error, CUresult::CUDA_ERROR_INVALID_VALUE) => break Some(sizes),
                Err(cuda_sys::Error::MissingSymbol { .. }) => break None,
                Err(error) => return Err(error.into()),
            }
        };
        Ok(Entry { raw, name: name.to_owned(), sizes, largest_cluster: OnceLock::new() })
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the module is unloaded once, after every launch from it has ended.
        self.primary.release("a module", || unsafe {
            cuda_sys::cuCtxSynchronize()?;
            cuda_sys::cuModuleUnload(self.raw)
        });
    }
}

impl Module {
    pub(super) fn new(context: &Context, loaded: Arc<Loaded>) -> Self {
        Self { loaded, context: context.clone() }
    }

    /// The kernel that is `extern "C"` or [instantiated](Source::instantiate) under `name`.
    /// Wraps `cuModuleGetFunction`.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if the module has no kernel of that name.
    #[track_caller]
    pub fn function(&self, name: &str) -> Result<Function> {
        let mut entries = self.loaded.entries.lock();
        let entry = match entries.get(name) {
            Some(entry) => entry.clone(),
            None => {
                let entry = self.loaded.primary.enter(|| self.loaded.find(name)).at_caller()?;
                entries.entry(name.to_owned()).or_insert(Arc::new(entry)).clone()
            }
        };
        Ok(Function { entry, module: self.clone() })
    }
}
