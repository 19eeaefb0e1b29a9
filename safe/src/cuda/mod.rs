//! CUDA only: contexts, streams, events, pinned memory, kernels and raw calls.
//!
//! A buffer has a home stream, and whenever no call borrows it, all work on it is ordered before
//! that stream's tail. Calls that mix streams insert the fences themselves, so `&` and `&mut` are
//! all that a user has to know.

mod args;
mod context;
mod devices;
mod event;
mod exit;
mod failure_flag;
#[cfg(feature = "cudarc")]
mod foreign;
mod handles;
mod kernel;
mod pinned;
mod pool;
mod primary;
mod returned;
mod scope;
mod stream;
mod transfer;

pub use args::{Arg, Args};
pub use context::Context;
pub use devices::Properties;
pub use event::Event;
pub use kernel::{Architecture, Function, Image, LaunchShape, Module, Source};
pub use pinned::{PinnedBuffer, Transfer};
pub use pool::{AllocationRecord, MemoryStats};
pub use scope::Scope;
pub use stream::Stream;
pub use transfer::{TransferStats, TransferTotals};

pub(crate) use devices::{allowed_devices, worker_device};
pub(crate) use exit::Inside;
pub(crate) use failure_flag::FailureFlag;
#[cfg(feature = "cudarc")]
pub(crate) use foreign::ForeignStream;
pub(crate) use handles::is_tf32_forced;
pub(crate) use kernel::{BuiltinKey, compiler_version, writable_cache_folder};
pub(crate) use pool::Allocation;
#[cfg(feature = "dlpack")]
pub(crate) use returned::drop_after_next_wait;
