//! Where data lives and work runs.

use crate::backend::cuda::CudaBackend;
use crate::backend::{self, Backend, registry};
use crate::cuda::{self, Context, Stream};
use crate::error::AtCaller;
use crate::settings::Route;
use crate::{Error, Result};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// The CPU, or a GPU with a queue of work. Clones share that queue.
///
/// ```
/// let device = cusafe::Device::best()?;
/// println!("running on {device}");
/// let side = device.new_stream()?;
/// assert_eq!(side.is_cuda(), device.is_cuda());
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    backend: Arc<dyn Backend>,
    stream: Option<Stream>,
}

impl Device {
    /// The device of the working backend with the highest priority: this process's GPU if there is
    /// one, else the CPU. A backend that the [settings](crate::Settings::backend) name never falls back.
    #[track_caller]
    pub fn best() -> Result<Self> {
        registry::best().at_caller()
    }

    /// The CPU, with all its cores. Needs the `cpu` feature.
    pub fn cpu() -> Result<Self> {
        crate::Settings::current()?;
        Ok(Self { backend: backend::cpu()?, stream: None })
    }

    /// The GPU with the driver's number `ordinal`; never anything else.
    ///
    /// Every call gives the same queue. Starting a GPU takes about a second, so it stays open until
    /// the process ends; [`Context`] and [`Stream`] offer one that closes on drop.
    #[track_caller]
    pub fn cuda(ordinal: usize) -> Result<Self> {
        static OPEN: Mutex<BTreeMap<usize, Device>> = Mutex::new(BTreeMap::new());

        // Also when it is open: this is what notices a fork.
        let context = Context::new(ordinal)?;
        let mut open = OPEN.lock();
        if let Some(device) = open.get(&ordinal) {
            return Ok(device.clone());
        }
        let device = Self::from(Stream::new(&context)?);
        Ok(open.entry(ordinal).or_insert(device).clone())
    }

    /// Every GPU that the settings allow this process to use.
    #[track_caller]
    pub fn all_cuda() -> Result<Vec<Self>> {
        cuda::allowed_devices().at_caller()?.into_iter().map(Self::cuda).collect()
    }

    /// Whether this is a GPU.
    pub fn is_cuda(&self) -> bool {
        self.stream.is_some()
    }

    /// The same device with a queue of its own, whose work may overlap this one's.
    #[track_caller]
    pub fn new_stream(&self) -> Result<Self> {
        match &self.stream {
            Some(stream) => Ok(Self::on(Stream::new(stream.context())?, self.backend.route())),
            None => Ok(self.clone()),
        }
    }

    /// The same device and queue, on which linear algebra takes `route` whatever the settings say.
    #[must_use]
    pub fn with_route(&self, route: Route) -> Self {
        self.stream.clone().map_or_else(|| self.clone(), |stream| Self::on(stream, route))
    }

    /// Waits for all work on this queue.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        match &self.stream {
            Some(stream) => stream.synchronize(),
            None => Ok(()),
        }
    }

    /// The queue, for the calls in [`cuda`]. An error on the CPU.
    pub fn stream(&self) -> Result<&Stream> {
        self.cuda_stream().ok_or_else(|| Error::unsupported("this needs a CUDA device, not the CPU"))
    }

    fn on(stream: Stream, route: Route) -> Self {
        Self { backend: Arc::new(CudaBackend::new(stream.clone(), route)), stream: Some(stream) }
    }

    #[inline]
    pub(crate) fn cuda_stream(&self) -> Option<&Stream> {
        self.stream.as_ref()
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    /// Checks that an operand on `other` can be used here; its queue may differ.
    pub(crate) fn expect_same(&self, other: &Self) -> Result<()> {
        if self.cuda_stream().map(Stream::context) == other.cuda_stream().map(Stream::context) {
            return Ok(());
        }
        Err(Error::DeviceMismatch { expected: self.to_string(), found: other.to_string() })
    }
}

impl From<Stream> for Device {
    fn from(stream: Stream) -> Self {
        let route = stream.context().settings().route();
        Self::on(stream, route)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.stream {
            Some(stream) => stream.context().fmt(f),
            None => f.write_str("cpu"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
