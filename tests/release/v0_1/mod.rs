//! Every public item of cusafe 0.1.0.
//!
//! The programs that need a GPU always compile, and run with the feature `gpu`.

#![allow(clippy::all, deprecated, reason = "a later lint must not force an edit to these files")]

mod cuda;
mod errors;
mod interop;
mod linalg;
mod memory;
mod random;
mod settings;
mod sys;
mod sys_names;
mod traits;
