//! Chooses a compiler and a target, and goes through the disk cache.

use super::Architecture;
use super::disk::Disk;
use super::includes;
use super::nvcc::Nvcc;
use super::nvrtc::Nvrtc;
use super::source::{Code, Recipe, Source, digest};
use crate::cuda::Inside;
use crate::settings::Compiler;
use crate::{Error, Result, Settings};
use std::collections::BTreeMap;

/// Compiled code.
///
/// ```
/// use cusafe::cuda::{Architecture, Source};
///
/// let image = Source::ptx("empty.ptx", ".version 8.0\n.target sm_75").compile(Architecture::new(9, 0))?;
/// assert!(!image.is_cubin() && image.bytes().starts_with(b".version"));
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub(super) bytes: Vec<u8>,
    pub(super) is_cubin: bool,
    /// The mangled name of each instantiated template.
    pub(super) names: BTreeMap<String, String>,
}

impl Image {
    /// The CUBIN, or the PTX's text.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether this is machine code, as opposed to PTX.
    pub fn is_cubin(&self) -> bool {
        self.is_cubin
    }
}

#[derive(Clone, Copy, Hash)]
pub(super) struct Target {
    pub(super) architecture: Architecture,
    pub(super) cubin: bool,
}

impl Target {
    pub(super) fn option(self) -> String {
        let (major, minor) = (self.architecture.major(), self.architecture.minor());
        format!("--gpu-architecture={}_{major}{minor}", if self.cubin { "sm" } else { "compute" })
    }
}

pub(super) trait Toolchain: Sync {
    /// Differs between any two builds of the compiler.
    fn identity(&self) -> &str;
    fn version(&self) -> (u32, u32);
    fn architectures(&self) -> &[Architecture];
    fn compile(&self, recipe: &Recipe, code: &str, target: Target) -> Result<Image>;
}

fn toolchain(choice: Compiler) -> Result<&'static dyn Toolchain> {
    match choice {
        Compiler::Nvrtc => Ok(Nvrtc::get()?),
        Compiler::Nvcc => Ok(Nvcc::get()?),
        Compiler::Auto => {
            toolchain(Compiler::Nvrtc).or_else(|missing| toolchain(Compiler::Nvcc).map_err(|_| missing))
        }
    }
}

/// The CUDA version of the compiler that specialises the library's own kernels.
///
/// It fails if there is no such compiler, or if the compiler has dropped this architecture.
pub(crate) fn compiler_version(settings: &Settings, architecture: Architecture) -> Result<(u32, u32)> {
    // nvcc takes seconds for each kernel and needs a host compiler, so `Auto` does not fall back to it here.
    let choice = if settings.compiler() == Compiler::Auto { Compiler::Nvrtc } else { settings.compiler() };
    let toolchain = toolchain(choice)?;
    if toolchain.architectures().iter().all(|&known| known > architecture) {
        return Err(Error::unsupported(format!("{architecture} is too old for {}", toolchain.identity())));
    }
    Ok(toolchain.version())
}

impl Source {
    /// Compiles to a CUBIN, or to PTX if the card is newer than the compiler. Needs no GPU.
    ///
    /// The result comes from the disk cache if it is there, and is stored otherwise.
    ///
    /// # Errors
    /// [`Compile`](crate::Error::Compile), with the compiler's log, if the source is wrong. It also fails if
    /// no compiler is found.
    pub fn compile(&self, architecture: Architecture) -> Result<Image> {
        self.build(Target { architecture, cubin: true })
    }

    /// Compiles to PTX, which runs on `architecture` and all later ones. Needs no GPU.
    ///
    /// # Errors
    /// [`Compile`](crate::Error::Compile), with the compiler's log, if the source is wrong. It also fails if
    /// no compiler is found.
    pub fn compile_to_ptx(&self, architecture: Architecture) -> Result<Image> {
        self.build(Target { architecture, cubin: false })
    }

    fn build(&self, wanted: Target) -> Result<Image> {
        let recipe = &self.recipe;
        let ready =
            |bytes: &[u8], is_cubin| Ok(Image { bytes: bytes.to_vec(), is_cubin, names: BTreeMap::new() });
        let code = match &recipe.code {
            Code::Cubin(bytes) => return ready(bytes, true),
            Code::Ptx(code) | Code::Cuda(code) => code,
        };
        let texts = [&recipe.name, code].into_iter().chain(&recipe.options).chain(&recipe.templates);
        if texts
            .chain(recipe.headers.iter().flat_map(|(name, code)| [name, code]))
            .any(|text| text.contains('\0'))
        {
            return Err(
                recipe.error("the source, a header or an option holds a NUL character; is it UTF-16?")
            );
        }
        if let Some(option) = recipe.options.iter().find(|option| option.contains(['\n', '\r'])) {
            return Err(recipe.error(format!("an option or a macro has more than one line: {option:?}")));
        }
        if let Code::Ptx(_) = recipe.code {
            // The driver would take other text for a binary, and follow its offsets.
            if !code.trim_ascii_start().starts_with(['.', '/', '#']) {
                return Err(recipe.error("this is not PTX, which starts with a directive or a comment"));
            }
            return ready(code.as_bytes(), false);
        }

        let settings = Settings::current()?;
        let toolchain = toolchain(recipe.compiler.unwrap_or(settings.compiler()))?;
        let known = toolchain.architectures().iter().filter(|&&known| known <= wanted.architecture).max();
        let too_old =
            || recipe.error(format!("{} is too old for {}", wanted.architecture, toolchain.identity()));
        let architecture = *known.ok_or_else(too_old)?;
        let target = Target { architecture, cubin: wanted.cubin && architecture == wanted.architecture };

        let (source, includes) = self.identity();
        let key = digest(&(source, target, toolchain.identity()));
        let disk = Disk::open(settings).filter(|_| !includes.incomplete);
        if let Some(image) = disk.as_ref().and_then(|disk| disk.read(&key)) {
            tracing::debug!("{} came from the disk cache", recipe.name);
            return Ok(image);
        }
        let image = Inside::enter().and_then(|_inside| toolchain.compile(recipe, code, target))?;
        tracing::debug!("compiled {} for {architecture}", recipe.name);
        // A header that changed since it was scanned must not be stored under its old contents.
        if let Some(disk) = disk.filter(|_| digest(&includes::scan(recipe)) == digest(includes)) {
            disk.write(&key, &image);
        }
        Ok(image)
    }
}

impl Recipe {
    pub(super) fn error(&self, log: impl Into<String>) -> Error {
        Error::Compile { name: self.name.clone(), log: log.into() }
    }

    /// The options that both compilers take.
    pub(super) fn arguments(&self, target: Target) -> Vec<String> {
        let has = |flags: &[&str]| {
            self.options.iter().any(|option| flags.iter().any(|flag| option.starts_with(flag)))
        };
        let mut arguments = self.options.clone();
        if !has(&["-arch", "--gpu-architecture"]) {
            arguments.push(target.option());
        }
        if !has(&["-std", "--std"]) {
            arguments.push("--std=c++17".to_owned());
        }
        arguments
    }
}
