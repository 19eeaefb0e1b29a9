//! Exchanging matrices with other crates. Each is behind the feature of its name.
//!
//! | Feature | What it adds |
//! |---|---|
//! | `ndarray`, `nalgebra`, `faer` | `Matrix::from_host` and `Matrix::to_host`, which copy |
//! | `cudarc` | `Buffer::lend_to_cudarc` and `Buffer::borrow_from_cudarc`, which do not |
//! | `dlpack` | `Matrix::into_dlpack` and `Matrix::from_dlpack`, their `legacy` forms, and the export of a `PinnedBuffer` |

#[cfg(feature = "cudarc")]
mod cudarc;
#[cfg(feature = "dlpack")]
mod dlpack;
#[cfg(any(feature = "ndarray", feature = "nalgebra", feature = "faer"))]
mod host;

#[cfg(feature = "dlpack")]
pub use dlpack::{DLManagedTensor, DLManagedTensorVersioned};
#[cfg(any(feature = "ndarray", feature = "nalgebra", feature = "faer"))]
pub use host::{FromMatrix, ToMatrix};
