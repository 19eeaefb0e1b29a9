//! What a module is built from.

use super::includes::{self, Includes};
use crate::settings::Compiler;
use crate::{Error, Result};
use sha2::{Digest as _, Sha256};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(super) type Digest = [u8; 32];

/// CUDA C++ with its headers and options, or ready PTX or CUBIN.
///
/// Included files are read when the value is first used; make a new one to see later edits.
///
/// ```
/// use cusafe::cuda::Source;
///
/// let source = Source::text("scale.cu", "template <class T> __global__ void scale(T* x) { *x *= FACTOR; }")
///     .define("FACTOR", 3)
///     .instantiate("scale<float>");
/// ```
#[derive(Clone, Debug)]
pub struct Source {
    pub(super) recipe: Recipe,
    identity: OnceLock<(Digest, Includes)>,
}

#[derive(Clone, Debug, Hash)]
pub(super) struct Recipe {
    pub(super) name: String,
    pub(super) code: Code,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) folders: Vec<PathBuf>,
    pub(super) options: Vec<String>,
    pub(super) templates: Vec<String>,
    pub(super) compiler: Option<Compiler>,
    /// Whether the code uses neither textures nor the device's runtime library.
    pub(super) is_minimal: bool,
}

#[derive(Clone, Debug, Hash)]
pub(super) enum Code {
    Cuda(String),
    Ptx(String),
    Cubin(Vec<u8>),
}

impl Source {
    fn new(name: String, code: Code) -> Self {
        let (headers, folders, options, templates) = Default::default();
        Self {
            recipe: Recipe {
                name,
                code,
                headers,
                folders,
                options,
                templates,
                compiler: None,
                is_minimal: false,
            },
            identity: OnceLock::new(),
        }
    }

    /// CUDA C++ from a string. `name` appears in the compiler's messages.
    pub fn text(name: impl Into<String>, code: impl Into<String>) -> Self {
        Self::new(name.into(), Code::Cuda(without_mark(code.into())))
    }

    /// CUDA C++ from a UTF-8 file, which may include its neighbours.
    ///
    /// # Errors
    /// [`Io`](crate::Error::Io) if the file cannot be read as UTF-8 text.
    pub fn file(path: impl AsRef<Path>) -> Result<Self> {
        let path = std::path::absolute(&path).map_err(Error::io(path.as_ref()))?;
        let code = std::fs::read_to_string(&path).map_err(Error::io(&path))?;
        let source = Self::text(path.file_name().unwrap_or_default().to_string_lossy(), code);
        Ok(source.include_folder(path.parent().unwrap_or(&path)))
    }

    /// The file `main` in `folder`, which may include anything in that folder.
    ///
    /// # Errors
    /// As for [`file`](Self::file).
    pub fn folder(folder: impl AsRef<Path>, main: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::file(folder.as_ref().join(main))?.include_folder(folder))
    }

    /// Ready PTX, which the driver compiles for the card.
    pub fn ptx(name: impl Into<String>, ptx: impl Into<String>) -> Self {
        Self::new(name.into(), Code::Ptx(without_mark(ptx.into())))
    }

    /// A ready CUBIN or fat binary.
    ///
    /// # Safety
    /// The bytes are a compiler's whole output. The driver takes no length, and follows the offsets
    /// that it finds inside.
    pub unsafe fn cubin(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(name.into(), Code::Cubin(bytes.into()))
    }

    /// Adds a header that `#include "name"` finds.
    #[must_use]
    pub fn header(self, name: impl Into<String>, code: impl Into<String>) -> Self {
        self.edit(|recipe| _ = recipe.headers.insert(name.into(), without_mark(code.into())))
    }

    /// Adds a folder in which `#include` looks. The toolkit's own is always there.
    #[must_use]
    pub fn include_folder(self, folder: impl AsRef<Path>) -> Self {
        let folder = folder.as_ref();
        self.edit(|recipe| recipe.folders.push(std::path::absolute(folder).unwrap_or_else(|_| folder.into())))
    }

    /// Adds one compiler option, such as `--use_fast_math`.
    #[must_use]
    pub fn option(self, option: impl Into<String>) -> Self {
        let option = option.into();
        match ["-I", "--include-path="].iter().find_map(|flag| option.trim().strip_prefix(flag)) {
            Some(folder) => self.include_folder(folder.trim_start()),
            None => self.edit(|recipe| recipe.options.push(option.trim().to_owned())),
        }
    }

    /// Lets NVRTC skip its declarations of textures and the device's runtime library, which saves time.
    pub(crate) fn minimal(self) -> Self {
        self.edit(|recipe| recipe.is_minimal = true)
    }

    /// Defines a macro.
    #[must_use]
    pub fn define(self, name: &str, value: impl Display) -> Self {
        self.option(format!("-D{name}={value}"))
    }

    /// Makes a kernel that is a template instance, or lacks `extern "C"`, available under `name`.
    #[must_use]
    pub fn instantiate(self, name: impl Into<String>) -> Self {
        self.edit(|recipe| recipe.templates.push(name.into()))
    }

    /// Overrides [`Settings::compiler`](crate::Settings::compiler) for this source.
    #[must_use]
    pub fn compiler(self, compiler: Compiler) -> Self {
        self.edit(|recipe| recipe.compiler = Some(compiler))
    }

    fn edit(mut self, change: impl FnOnce(&mut Recipe)) -> Self {
        change(&mut self.recipe);
        Self { recipe: self.recipe, identity: OnceLock::new() }
    }

    /// A digest of the recipe and of the files that it includes.
    pub(super) fn identity(&self) -> &(Digest, Includes) {
        self.identity.get_or_init(|| {
            let includes = includes::scan(&self.recipe);
            // If the scan of the includes is incomplete, the source may have changed unseen, so it shares a
            // module only with its clones.
            static SERIAL: AtomicU64 = AtomicU64::new(0);
            let serial = includes.incomplete.then(|| SERIAL.fetch_add(1, Relaxed));
            (digest(&(&self.recipe, &includes, serial)), includes)
        })
    }
}

/// NVRTC refuses the byte-order mark that Windows editors write.
fn without_mark(code: String) -> String {
    code.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(code)
}

pub(super) fn digest(value: &(impl Hash + ?Sized)) -> Digest {
    struct Feed(Sha256);

    impl Hasher for Feed {
        fn write(&mut self, bytes: &[u8]) {
            self.0.update(bytes);
        }

        fn finish(&self) -> u64 {
            self.0.clone().finalize().iter().fold(0, |word, &byte| word << 8 | u64::from(byte))
        }
    }

    let mut feed = Feed(Sha256::new());
    value.hash(&mut feed);
    feed.0.finalize().into()
}
