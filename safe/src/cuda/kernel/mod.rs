//! Run-time kernels: from source, through the caches, to a launch.

mod architecture;
mod cache;
mod compile;
mod disk;
mod includes;
mod launch;
mod module;
mod nvcc;
mod nvrtc;
mod source;

pub use architecture::Architecture;
pub use compile::Image;
pub use launch::LaunchShape;
pub use module::{Function, Module};
pub use source::Source;

pub(crate) use cache::BuiltinKey;
pub(super) use cache::ModuleCache;
pub(crate) use compile::compiler_version;
pub(crate) use disk::writable_cache_folder;
