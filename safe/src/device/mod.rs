//! Where data lives and work runs.

pub(crate) mod registry;

use crate::backend::Backend;
use crate::cuda::{self, Context, Stream};
use crate::settings::Route;
use crate::storage::{Gpu, Place, Span};
use crate::types::error::AtCaller;
use crate::{Error, Result};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::fmt;

/// The CPU, or a GPU with a stream of work. Clones share that stream.
///
/// ```
/// let device = cusafe::Device::best()?;
/// println!("running on {device}");
/// let side = device.new_stream()?;
/// assert_eq!(side.is_cuda(), device.is_cuda());
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone)]
#[repr(transparent)]
pub struct Device {
    place: Place,
}

impl Device {
    /// The device of the working backend with the highest priority: this process's GPU if there is
    /// one, else the CPU. A backend that the [settings](crate::Settings::backend) name never falls back.
    ///
    /// # Errors
    /// [`Unavailable`](crate::Error::Unavailable), with each backend's reason, if none works, and
    /// [`Setting`](crate::Error::Setting) if a setting is wrong. A backend that the settings name gives its
    /// own error.
    #[track_caller]
    pub fn best() -> Result<Self> {
        registry::best().at_caller()
    }

    /// The CPU, with all its cores. Needs the `cpu` feature.
    ///
    /// # Errors
    /// [`Unavailable`](crate::Error::Unavailable) without the `cpu` feature, and
    /// [`Setting`](crate::Error::Setting) if a setting is wrong.
    pub fn cpu() -> Result<Self> {
        crate::Settings::current()?;
        // Records the process id now: the program may start rayon's pool and fork before any of our work
        // needs the pool.
        #[cfg(feature = "cpu")]
        crate::backend::cores::first_process();
        Ok(Self { place: Place::host()? })
    }

    /// The GPU with the driver's number `ordinal`; never anything else.
    ///
    /// Every call gives the same stream. Starting a GPU takes about a second, so it stays open until
    /// the process ends; [`Context`] and [`Stream`] offer one that closes on drop.
    ///
    /// # Errors
    /// As for [`Context::new`].
    #[track_caller]
    pub fn cuda(ordinal: usize) -> Result<Self> {
        static OPEN: Mutex<BTreeMap<usize, Device>> = Mutex::new(BTreeMap::new());

        // This runs even if the device is already open, since it is what detects a fork.
        let context = Context::new(ordinal)?;
        let mut open = OPEN.lock();
        if let Some(device) = open.get(&ordinal) {
            return Ok(device.clone());
        }
        let device = Self::from(Stream::new(&context)?);
        Ok(open.entry(ordinal).or_insert(device).clone())
    }

    /// Every GPU that the settings allow this process to use.
    ///
    /// # Errors
    /// As for [`Context::new`].
    #[track_caller]
    pub fn all_cuda() -> Result<Vec<Self>> {
        cuda::allowed_devices().at_caller()?.into_iter().map(Self::cuda).collect()
    }

    /// Whether this is a GPU.
    pub fn is_cuda(&self) -> bool {
        self.cuda_stream().is_some()
    }

    /// The same device with a stream of its own, whose work may overlap this one's.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn new_stream(&self) -> Result<Self> {
        match self.place.gpu() {
            Some(gpu) => Ok(Self::on(Stream::new(gpu.stream.context())?, gpu.route)),
            None => Ok(self.clone()),
        }
    }

    /// The same device and stream, on which linear algebra takes `route` whatever the settings say.
    #[must_use]
    pub fn with_route(&self, route: Route) -> Self {
        self.cuda_stream().cloned().map_or_else(|| self.clone(), |stream| Self::on(stream, route))
    }

    /// Waits for all work on this stream.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        match self.cuda_stream() {
            Some(stream) => stream.synchronize(),
            None => Ok(()),
        }
    }

    /// The stream, for the calls in [`cuda`].
    ///
    /// # Errors
    /// [`Unsupported`](crate::Error::Unsupported) on the CPU.
    pub fn stream(&self) -> Result<&Stream> {
        self.cuda_stream().ok_or_else(|| Error::unsupported("this needs a CUDA device, not the CPU"))
    }

    fn on(stream: Stream, route: Route) -> Self {
        Self { place: Place::Gpu(Gpu { stream, route }) }
    }

    #[inline]
    pub(crate) fn cuda_stream(&self) -> Option<&Stream> {
        self.place.stream()
    }

    pub(crate) fn place(&self) -> &Place {
        &self.place
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        self.place.backend()
    }

    /// Checks that an operand on `other` can be used here; its stream may differ.
    #[track_caller]
    pub(crate) fn expect_same(&self, other: &Self) -> Result<()> {
        if self.cuda_stream().map(Stream::context) == other.cuda_stream().map(Stream::context) {
            return Ok(());
        }
        Err(Error::device_mismatch(self, other))
    }
}

impl Span {
    /// The device that this memory is on.
    #[inline]
    pub(crate) fn device(&self) -> &Device {
        // SAFETY: a `Device` is a transparent wrapper of a `Place`, with no further invariant.
        unsafe { &*std::ptr::from_ref(self.place()).cast::<Device>() }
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
        match self.cuda_stream() {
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
