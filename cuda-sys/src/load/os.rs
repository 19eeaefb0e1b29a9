//! The system's dynamic loader.

use libloading::Library;
use std::error::Error;
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

/// Opens a library for good: NVIDIA's libraries leave threads and exit handlers behind.
pub(super) fn open(path: &Path) -> Result<&'static Library, String> {
    // SAFETY: the name is that of an NVIDIA library, whose initialisers are sound to run.
    match unsafe { Library::new(path) } {
        Ok(library) => Ok(Box::leak(Box::new(library))),
        Err(error) => Err(error.source().unwrap_or(&error).to_string()),
    }
}

pub(super) fn symbol(library: &Library, name: &str) -> Option<NonNull<c_void>> {
    // SAFETY: the symbol is taken as a bare address, which assumes nothing of its type.
    NonNull::new(*unsafe { library.get::<*mut c_void>(name) }.ok()?)
}

/// The library of this name, if the process has it already.
#[cfg(unix)]
pub(super) fn already_open(name: &str) -> Option<Library> {
    // SAFETY: with RTLD_NOLOAD nothing is loaded, so no initialiser runs.
    unsafe { libloading::os::unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }
        .ok()
        .map(Library::from)
}

#[cfg(windows)]
pub(super) fn already_open(name: &str) -> Option<Library> {
    libloading::os::windows::Library::open_already_loaded(name).ok().map(Library::from)
}

/// The file that defines `name`.
#[cfg(unix)]
pub(super) fn path_of(library: &Library, name: &str) -> Option<PathBuf> {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;

    let address = symbol(library, name)?;
    // SAFETY: `Dl_info` is all pointers, so zeros are valid. On success `dli_fname` is a C string
    // that lives as long as the library, which is borrowed.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(address.as_ptr(), &mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

#[cfg(windows)]
pub(super) fn path_of(_: &Library, _: &str) -> Option<PathBuf> {
    None
}
