//! The CUDA driver API and NVRTC, found and loaded at run time.
//!
//! Every C function is an `unsafe fn` of the same name and arguments. It loads its library on first
//! need and returns a [`Result`]: a failing status, a missing library and a missing symbol are all
//! an [`Error`]. Names keep their `_v2` suffixes. Each function's safety contract is that of
//! NVIDIA's manual.
//!
//! ```
//! fn device_count() -> Result<i32, cuda_sys::Error> {
//!     let mut count = 0;
//!     // SAFETY: the flags must be 0, and `count` is valid for writes.
//!     unsafe {
//!         cuda_sys::cuInit(0)?;
//!         cuda_sys::cuDeviceGetCount(&mut count)?;
//!     }
//!     Ok(count)
//! }
//!
//! match device_count() {
//!     Ok(count) => println!("{count} devices"),
//!     Err(error) => println!("{error}"),
//! }
//! ```

#![warn(clippy::missing_errors_doc)]

mod error;
#[macro_use]
mod function;
mod load;
mod status;

pub use error::{CallError, Error, LoadError};
pub use load::{Library, Loaded, add_search_folder, set_root};

/// Shared with the sibling `-sys` crates; not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::function::{Return, Symbol};
}

bindings!(driver: "/driver.rs");
bindings!(nvrtc: "/nvrtc.rs");
