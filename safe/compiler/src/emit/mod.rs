//! Prints the kernel IR as CUDA. The headers that the text includes are beside cusafe's GPU backend.
//!
//! Every name in the text is numbered within its kernel, so equal parts of a formula share one compilation.

mod function_table;
mod kernel;
mod routines;
mod scalars;

pub use function_table::function_table;
pub use kernel::{Cuda, Launch, cuda, staged_bytes, warp_bytes};
pub use scalars::cuda_type;
