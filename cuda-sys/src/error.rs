//! The error that every call of the three `-sys` crates returns.

use crate::Library;
use std::fmt;
use std::panic::Location;
use std::path::PathBuf;
use std::sync::Arc;

/// Why a call into one of NVIDIA's libraries failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The library could not be found or loaded.
    #[error(transparent)]
    Load(Arc<LoadError>),
    /// The library lacks the function.
    #[error("{} has no function {symbol}; it needs another version of {library}", path.display())]
    #[non_exhaustive]
    MissingSymbol {
        /// The library that should export it.
        library: Library,
        /// The file that was loaded.
        path: PathBuf,
        /// The function's name.
        symbol: String,
    },
    /// The function returned a failing status.
    #[error(transparent)]
    Call(Box<CallError>),
}

impl Error {
    #[doc(hidden)]
    #[cold]
    #[track_caller]
    pub fn from_status(
        library: Library,
        call: &'static str,
        code: u32,
        description: Option<(&'static str, &'static str)>,
    ) -> Self {
        Self::Call(Box::new(CallError { library, call, code, description, location: Location::caller() }))
    }

    /// The status code, if this is a failed call into `library`.
    pub fn code(&self, library: Library) -> Option<u32> {
        match self {
            Self::Call(call) if call.library == library => Some(call.code),
            _ => None,
        }
    }
}

/// A failing status, with the call that returned it.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub struct CallError {
    /// The library that was called.
    pub library: Library,
    /// The C function's name.
    pub call: &'static str,
    /// The status's number.
    pub code: u32,
    /// The caller's file and line.
    pub location: &'static Location<'static>,
    description: Option<(&'static str, &'static str)>,
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { library, call, code, location, description } = self;
        write!(f, "{call} failed at {}:{}: ", location.file(), location.line())?;
        match description {
            Some((name, sentence)) => write!(f, "{sentence} ({name}, {code})"),
            None => write!(f, "{library} returned the unknown status {code}"),
        }
    }
}

/// A search for a library that found nothing usable.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub struct LoadError {
    /// The library that was looked for.
    pub library: Library,
    /// Every place tried, each with the reason why it did not serve.
    pub tried: Vec<String>,
    /// How to install the library.
    pub remedy: String,
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "cannot load {}. Tried:", self.library)?;
        for attempt in &self.tried {
            writeln!(f, "  {attempt}")?;
        }
        write!(f, "To mend this, {}", self.remedy)
    }
}
