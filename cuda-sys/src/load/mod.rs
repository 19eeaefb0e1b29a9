//! Loads each library once, on first need, and never unloads it.

mod names;
mod os;
mod places;
mod search;

use crate::{Error, LoadError};
use parking_lot::Mutex;
use search::Search;
use std::ffi::c_void;
use std::fmt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

/// One of NVIDIA's libraries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Library {
    /// The driver API, which comes with the GPU driver.
    Driver,
    /// The run-time compiler.
    Nvrtc,
    /// cuBLAS.
    Cublas,
    /// cuSOLVER.
    Cusolver,
    /// cuRAND.
    Curand,
}

const LIBRARIES: usize = 5;

/// A library that is in the process.
#[derive(Debug)]
pub struct Loaded {
    library: Library,
    handle: &'static libloading::Library,
    path: PathBuf,
}

struct State {
    search: Search,
    /// A failed search reads dozens of folders, so it is repeated only when the places change.
    failures: [Option<Arc<LoadError>>; LIBRARIES],
}

static LOADED: [OnceLock<Loaded>; LIBRARIES] = [const { OnceLock::new() }; LIBRARIES];
static STATE: Mutex<State> =
    Mutex::new(State { search: Search::new(), failures: [const { None }; LIBRARIES] });

impl Library {
    /// Finds and loads the library, or returns the one that is loaded.
    ///
    /// Places are tried in this order: `CUSAFE_CUDA_ROOT` (final if set), what the process has
    /// loaded, [added folders](add_search_folder), pip wheels, `CONDA_PREFIX`, `CUDA_PATH`,
    /// `CUDA_HOME`, the system's loader, and the default toolkit folder.
    ///
    /// # Errors
    /// [`Error::Load`], with every place that was tried, if no usable copy is found.
    pub fn load(self) -> Result<&'static Loaded, Error> {
        let slot = &LOADED[self as usize];
        if let Some(loaded) = slot.get() {
            return Ok(loaded);
        }
        self.search(|search, newest| match slot.get() {
            Some(loaded) => Ok(loaded),
            None => search.load(self, newest).map(|loaded| slot.get_or_init(|| loaded)),
        })
    }

    /// Checks that the library's files exist, which is much quicker than loading them.
    ///
    /// # Errors
    /// As for [`load`](Self::load).
    pub fn find(self) -> Result<(), Error> {
        if LOADED[self as usize].get().is_some() {
            return Ok(());
        }
        self.search(|search, newest| search.find(self, newest))
    }

    fn search<R>(
        self,
        run: impl FnOnce(&mut Search, Option<u32>) -> Result<R, LoadError>,
    ) -> Result<R, Error> {
        let newest = if self == Self::Driver { None } else { driver_major() };
        let State { search, failures } = &mut *STATE.lock();
        let failure = &mut failures[self as usize];
        if let Some(error) = failure {
            return Err(Error::Load(error.clone()));
        }
        run(search, newest).map_err(|error| Error::Load(failure.insert(Arc::new(error)).clone()))
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Driver => "the CUDA driver",
            Self::Nvrtc => "NVRTC",
            Self::Cublas => "cuBLAS",
            Self::Cusolver => "cuSOLVER",
            Self::Curand => "cuRAND",
        })
    }
}

impl Loaded {
    /// The file that was loaded, or its bare name where the system does not tell.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The address of a function, for those that the bindings lack.
    ///
    /// # Errors
    /// [`Error::MissingSymbol`] if the library has no function of this name.
    pub fn symbol(&self, name: &str) -> Result<NonNull<c_void>, Error> {
        os::symbol(self.handle, name).ok_or_else(|| Error::MissingSymbol {
            library: self.library,
            path: self.path.clone(),
            symbol: name.to_owned(),
        })
    }
}

/// Adds a toolkit, a `site-packages` or a plain library folder to those searched from now on.
///
/// Libraries found there are trusted to be NVIDIA's, like those on the system's library path.
pub fn add_search_folder(folder: impl Into<PathBuf>) {
    change_places(|places| places.added.push(folder.into()));
}

/// Takes the place of `CUSAFE_CUDA_ROOT`: libraries not yet loaded come from `root` alone, or with
/// `None` from all the usual places.
///
/// Only the driver, which is no part of a toolkit, is still asked of the system's loader.
pub fn set_root(root: Option<PathBuf>) {
    change_places(|places| places.root = Some(root));
}

fn change_places(change: impl FnOnce(&mut places::Places)) {
    let mut state = STATE.lock();
    change(&mut state.search.places);
    state.failures = Default::default();
}

fn driver_major() -> Option<u32> {
    let mut version = 0;
    // SAFETY: `version` is valid for writes, and this call needs no `cuInit`.
    unsafe { crate::cuDriverGetVersion(&mut version) }.ok()?;
    u32::try_from(version / 1000).ok().filter(|&major| major > 0)
}
