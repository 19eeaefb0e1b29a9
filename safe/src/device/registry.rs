//! Chooses a backend by priority, and remembers why others were skipped.

use crate::storage::Place;
use crate::{Device, Error, Result, Settings, cuda};
use cuda_sys::Library;
use parking_lot::Mutex;
use std::sync::Arc;

/// A source of devices for [`Device::best`], beside the built-in `cuda` and `cpu`.
///
/// ```
/// use cusafe::{Device, Provider, Result};
///
/// struct SecondGpu;
///
/// impl Provider for SecondGpu {
///     fn name(&self) -> &str { "second-gpu" }
///     fn priority(&self) -> i32 { 200 }
///     fn open(&self) -> Result<Device> { Device::cuda(1) }
/// }
///
/// cusafe::register_provider(SecondGpu)?;
/// println!("{}", Device::best()?);
/// # Ok::<(), cusafe::Error>(())
/// ```
pub trait Provider: Send + Sync + 'static {
    /// The name by which `CUSAFE_BACKEND` asks for it, in any letter case.
    fn name(&self) -> &str;

    /// Higher ones are tried first. CUDA has 100 and the CPU 0, unless the settings say otherwise.
    fn priority(&self) -> i32;

    /// A quick check that it can work here.
    ///
    /// # Errors
    /// Any error is kept as the reason for skipping this provider.
    fn probe(&self) -> Result<()> {
        Ok(())
    }

    /// Opens its device. It must not call [`Device::best`].
    ///
    /// # Errors
    /// As for [`probe`](Self::probe).
    fn open(&self) -> Result<Device>;
}

struct Builtin {
    name: &'static str,
    priority: i32,
    probe: fn() -> Result<()>,
    open: fn() -> Result<Device>,
}

impl Provider for Builtin {
    fn name(&self) -> &str {
        self.name
    }

    fn priority(&self) -> i32 {
        self.priority
    }

    fn probe(&self) -> Result<()> {
        (self.probe)()
    }

    fn open(&self) -> Result<Device> {
        (self.open)()
    }
}

struct Registry {
    added: Vec<Arc<dyn Provider>>,
    /// Set once the choice among the present providers has been logged.
    chosen: Option<Choice>,
}

/// The backend that was taken, and those that were passed over on the way.
#[derive(Clone)]
pub(crate) struct Choice {
    pub(crate) provider: Arc<dyn Provider>,
    pub(crate) skipped: Vec<(String, Error)>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry { added: Vec::new(), chosen: None });

/// Adds a backend for later calls of [`Device::best`] to consider. Its name must be new.
///
/// # Errors
/// [`InvalidArgument`](crate::Error::InvalidArgument) if the name is taken.
pub fn register_provider(provider: impl Provider) -> Result<()> {
    let name = provider.name().to_lowercase();
    let mut registry = REGISTRY.lock();
    if ["", "auto", "cuda", "cpu"].contains(&name.as_str())
        || registry.added.iter().any(|added| added.name().to_lowercase() == name)
    {
        return Err(Error::argument("provider", format!("the name {name:?} is taken")));
    }
    registry.added.push(Arc::new(provider));
    registry.chosen = None;
    Ok(())
}

/// All providers, the highest priority first.
pub(crate) fn providers(settings: &Settings) -> Vec<Arc<dyn Provider>> {
    // A GPU that cannot invert is of no use as the default device.
    let probe = || cuda::worker_device().and_then(|_| Ok(Library::Cusolver.find()?));
    let mut providers = REGISTRY.lock().added.clone();
    providers.push(Arc::new(Builtin {
        name: "cuda",
        priority: settings.priority_cuda(),
        probe,
        open: || Device::cuda(cuda::worker_device()?),
    }));
    providers.push(Arc::new(Builtin {
        name: "cpu",
        priority: settings.priority_cpu(),
        probe: || Place::host().map(drop),
        open: Device::cpu,
    }));
    providers.sort_by_key(|provider| std::cmp::Reverse(provider.priority()));
    providers
}

pub(crate) fn best() -> Result<Device> {
    choose().map(|(device, _)| device)
}

pub(crate) fn choose() -> Result<(Device, Choice)> {
    let chosen = REGISTRY.lock().chosen.clone();
    if let Some(choice) = chosen {
        return Ok((choice.provider.open()?, choice));
    }
    let settings = Settings::current()?;
    let mut candidates = providers(settings);
    let named = settings.backend();
    if let Some(name) = &named {
        let names: Vec<_> = candidates.iter().map(|provider| provider.name().to_owned()).collect();
        candidates.retain(|provider| provider.name().to_lowercase() == *name);
        if candidates.is_empty() {
            return Err(settings.reject("backend", format!("{}, or auto", names.join(", "))));
        }
    }
    let mut skipped = Vec::new();
    for provider in candidates {
        match provider.probe().and_then(|()| provider.open()) {
            Ok(device) => {
                let choice = Choice { provider, skipped };
                if REGISTRY.lock().chosen.replace(choice.clone()).is_none() {
                    log(settings, &device, &choice);
                }
                return Ok((device, choice));
            }
            // Falling back would hide a mistake.
            Err(error @ (Error::Setting { .. } | Error::Forked)) => return Err(error),
            Err(error) if named.is_some() => return Err(error),
            Err(error) => skipped.push((provider.name().to_owned(), error)),
        }
    }
    let reasons: Vec<_> = skipped.iter().map(|(name, error)| format!("\n{name}: {error}")).collect();
    Err(Error::unavailable("a backend", reasons.concat()))
}

fn log(settings: &Settings, device: &Device, choice: &Choice) {
    for (name, error) in &choice.skipped {
        if name == "cuda" && !device.is_cuda() && !settings.disable_cuda() && machine_has_gpu() {
            tracing::warn!("this machine has a GPU, but cusafe falls back to the CPU: {error}");
        } else {
            tracing::info!("skipped the backend {name}: {error}");
        }
    }
    tracing::info!("chose the backend {}, on {device}", choice.provider.name());
}

/// Whether the machine has an NVIDIA GPU, even if its driver is missing, which is the commonest reason for a
/// fallback.
fn machine_has_gpu() -> bool {
    let is_gpu = |device: std::fs::DirEntry| {
        let starts = |file, prefix| {
            std::fs::read_to_string(device.path().join(file)).is_ok_and(|text| text.starts_with(prefix))
        };
        starts("vendor", "0x10de") && starts("class", "0x03")
    };
    cuda::allowed_devices().is_ok()
        || std::fs::read_dir("/sys/bus/pci/devices").into_iter().flatten().flatten().any(is_gpu)
}
