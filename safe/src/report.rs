//! What cusafe finds on this machine, as `cusafe-doctor` prints it.

use crate::cuda::{self, LaunchShape, Properties, Source};
use crate::device::registry;
use crate::settings::Setting;
use crate::{Buffer, Device, Error, Generator, Layout, Matrix, Result, Settings};
use bytesize::ByteSize;
use cuda_sys::Library;
use serde::Serialize;
use std::fmt;
use std::path::PathBuf;

const TF32_WARNING: &str = "NVIDIA_TF32_OVERRIDE is set, so cuSOLVER may lose three digits in f32 and Complex32; \
    unset it, or set it to 0";

/// The backends, libraries, devices and settings, and the outcome of a few small jobs.
///
/// It prints as text and serialises as data.
///
/// ```
/// let report = cusafe::Report::collect();
/// println!("{report}");
/// assert!(report.is_healthy());
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// cusafe's version.
    pub version: &'static str,
    /// Every backend, the highest priority first.
    pub backends: Vec<BackendReport>,
    /// NVIDIA's libraries.
    pub libraries: Vec<LibraryReport>,
    /// The GPUs that the process may use.
    pub devices: Vec<Properties>,
    /// The settings in force.
    pub settings: Vec<Setting>,
    /// What was ignored while reading them, and variables that cost accuracy.
    pub warnings: Vec<String>,
    /// The jobs, run on [`Device::best`].
    pub checks: Vec<Check>,
}

/// One backend.
///
/// ```
/// let report = cusafe::Report::collect();
/// assert!(report.backends.iter().any(|backend| backend.name == "cpu"));
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BackendReport {
    /// Its name.
    pub name: String,
    /// Its priority.
    pub priority: i32,
    /// Whether [`Device::best`] takes it.
    pub chosen: bool,
    /// What it runs on, where known.
    pub details: Option<String>,
    /// Why it cannot be used.
    pub problem: Option<String>,
}

/// One of NVIDIA's libraries.
///
/// ```
/// for library in cusafe::Report::collect().libraries {
///     println!("{}: {:?}", library.name, library.version);
/// }
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LibraryReport {
    /// Its name.
    pub name: String,
    /// Its version; for the driver, the newest CUDA that it supports.
    pub version: Option<String>,
    /// The file that was loaded.
    pub path: Option<PathBuf>,
    /// How to install it, if it is missing.
    pub remedy: Option<String>,
    /// Why it cannot be used, with every place tried.
    pub problem: Option<String>,
}

/// The outcome of one small computation that the report ran on a device.
///
/// ```
/// for check in cusafe::Report::collect().checks {
///     println!("{check:?}");
/// }
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// What was tried.
    pub name: &'static str,
    /// Why it failed.
    pub problem: Option<String>,
}

impl Report {
    /// Loads every library, opens the best device and runs the jobs. This can take seconds.
    pub fn collect() -> Self {
        let (backends, libraries, devices, settings, warnings, checks) = Default::default();
        let mut report = Self {
            version: env!("CARGO_PKG_VERSION"),
            backends,
            libraries,
            devices,
            settings,
            warnings,
            checks,
        };
        let Some(settings) = report.check("settings", Settings::current()) else { return report };
        (report.settings, report.warnings) = (settings.entries(), settings.warnings().to_vec());
        if cuda::is_tf32_forced() {
            report.warnings.push(TF32_WARNING.to_owned());
        }
        if !settings.disable_cuda() {
            report.libraries =
                [Library::Driver, Library::Nvrtc, Library::Cublas, Library::Cusolver, Library::Curand]
                    .map(library)
                    .into();
        }
        report.devices = cuda::allowed_devices().into_iter().flatten().flat_map(Properties::query).collect();

        let (device, choice) = report.check("device", registry::choose()).unzip();
        for provider in registry::providers(settings) {
            let name = provider.name().to_owned();
            let chosen = choice.as_ref().is_some_and(|choice| choice.provider.name() == name);
            let skipped =
                choice.iter().flat_map(|choice| &choice.skipped).find(|(skipped, _)| *skipped == name);
            let problem = skipped.map(|(_, error)| error.clone()).or_else(|| provider.probe().err());
            let details = match name.as_str() {
                "cpu" => {
                    std::thread::available_parallelism().ok().map(|cores| format!("faer on {cores} cores"))
                }
                _ => device.as_ref().filter(|_| chosen).map(Device::to_string),
            };
            let problem = problem.map(|error| error.to_string());
            report.backends.push(BackendReport {
                name,
                priority: provider.priority(),
                chosen,
                details,
                problem,
            });
        }
        if let Some(device) = device {
            report.check("inverse", inverse(&device));
            report.check("fill", fill(&device));
            if device.is_cuda() {
                report.check("kernel", kernel(&device));
            }
        }
        report
    }

    /// Whether every job gave the right answer, on whichever backend.
    pub fn is_healthy(&self) -> bool {
        self.checks.iter().all(|check| check.problem.is_none())
    }

    fn check<R>(&mut self, name: &'static str, outcome: Result<R>) -> Option<R> {
        self.checks.push(Check { name, problem: outcome.as_ref().err().map(Error::to_string) });
        outcome.ok()
    }
}

fn library(library: Library) -> LibraryReport {
    let version = version(library);
    let remedy = match &version {
        Err(cuda_sys::Error::Load(error)) => Some(error.remedy.clone()),
        _ => None,
    };
    LibraryReport {
        name: library.to_string(),
        path: library.load().ok().map(|loaded| loaded.path().to_owned()),
        remedy,
        problem: version.as_ref().err().map(ToString::to_string),
        version: version.ok(),
    }
}

fn version(library: Library) -> Result<String, cuda_sys::Error> {
    let mut parts = vec![0; if matches!(library, Library::Driver | Library::Nvrtc) { 2 } else { 3 }];
    for (index, part) in (0..).zip(&mut parts) {
        let mut both = [0; 2];
        // SAFETY: the out-pointers are valid, and 0, 1 and 2 name the major, minor and patch level.
        unsafe {
            match library {
                Library::Cublas => {
                    cusolver_sys::cublasGetProperty(cusolver_sys::libraryPropertyType(index), part)?
                }
                Library::Cusolver => {
                    cusolver_sys::cusolverGetProperty(cusolver_sys::libraryPropertyType(index), part)?
                }
                Library::Curand => {
                    curand_sys::curandGetProperty(curand_sys::libraryPropertyType(index), part)?
                }
                Library::Nvrtc => {
                    let [major, minor] = &mut both;
                    cuda_sys::nvrtcVersion(major, minor)?;
                    *part = both[index as usize];
                }
                _ => {
                    cuda_sys::cuDriverGetVersion(part)?;
                    *part = if index == 0 { *part / 1000 } else { *part % 1000 / 10 };
                }
            }
        }
    }
    Ok(parts.iter().map(i32::to_string).collect::<Vec<_>>().join("."))
}

fn expect<T: PartialEq + fmt::Debug>(found: Vec<T>, right: &[T]) -> Result<()> {
    if found == right {
        Ok(())
    } else {
        Err(Error::unavailable("a right answer", format!("got {found:?}, not {right:?}")))
    }
}

fn inverse(device: &Device) -> Result<()> {
    // The vendor route needs every library that the other routes need, so this checks them all.
    let device = device.with_route(crate::settings::Route::Vendor);
    let a = Matrix::from_slice(&device, (2, 2), Layout::RowMajor, &[0.0, 2.0, 4.0, 1.0])?;
    expect(a.inverse()?.to_vec(Layout::RowMajor)?, &[-0.125, 0.25, 0.5, 0.0])
}

fn fill(device: &Device) -> Result<()> {
    let mut words = Buffer::<u32>::zeros(device, 2)?;
    Generator::new(device, 0)?.fill_bits(&mut words)?;
    expect(words.to_vec()?, &[0x6627_e8d5, 0xe169_c58d])
}

fn kernel(device: &Device) -> Result<()> {
    let (stream, mut word) = (device.stream()?, Buffer::<u32>::zeros(device, 1)?);
    let source =
        Source::text("answer.cu", r#"extern "C" __global__ void answer(unsigned* word) { *word = 42; }"#);
    // SAFETY: one thread writes the one word.
    unsafe {
        stream.context().function(&source, "answer")?.launch(
            stream,
            LaunchShape::new([1; 3], [1; 3]),
            (&mut word,),
        )
    }?;
    expect(word.to_vec()?, &[42])
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let indented = |problem: &String| problem.replace('\n', "\n      ");
        writeln!(f, "cusafe {}\n\nBackends", self.version)?;
        for BackendReport { name, priority, chosen, details, problem } in &self.backends {
            let state = if *chosen { "chosen" } else { "available" };
            let details = details.as_ref().map(|details| format!(": {details}")).unwrap_or_default();
            let state = problem
                .as_ref()
                .map_or(format!("{state}{details}"), |problem| format!("skipped: {}", indented(problem)));
            writeln!(f, "  {name} (priority {priority}) {state}")?;
        }
        writeln!(f, "\nLibraries")?;
        for library in &self.libraries {
            match (&library.version, &library.path) {
                (Some(version), Some(path)) => {
                    writeln!(f, "  {} {version}: {}", library.name, path.display())?
                }
                _ => writeln!(f, "  {}", library.problem.as_ref().map(indented).unwrap_or_default())?,
            }
        }
        writeln!(f, "\nDevices")?;
        for gpu in &self.devices {
            writeln!(
                f,
                "  cuda:{} {}, {}, {}",
                gpu.ordinal,
                gpu.name,
                gpu.architecture,
                ByteSize(gpu.total_memory)
            )?;
        }
        if self.devices.is_empty() {
            writeln!(f, "  no GPU")?;
        }
        writeln!(f, "\nSettings")?;
        for Setting { key, value, origin } in &self.settings {
            writeln!(f, "  {key} = {value} ({origin})")?;
        }
        for warning in &self.warnings {
            writeln!(f, "  warning: {warning}")?;
        }
        write!(f, "\nChecks")?;
        for Check { name, problem } in &self.checks {
            write!(
                f,
                "\n  {name}: {}",
                problem.as_ref().map_or("ok".into(), |problem| format!("FAILED: {}", indented(problem)))
            )?;
        }
        Ok(())
    }
}
