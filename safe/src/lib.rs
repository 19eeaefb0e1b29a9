//! Dense linear algebra and random numbers on NVIDIA GPUs, from safe Rust.
//!
//! One binary runs with CUDA 12, with CUDA 13, and with neither: NVIDIA's libraries are found at
//! run time, and [`Device::best`] falls back to the CPU.
//!
//! ```
//! use cusafe::{Device, Generator, Layout, Matrix};
//!
//! let device = Device::best()?;
//! let mut a = Matrix::<f64>::zeros(&device, (100, 100))?;
//! Generator::new(&device, 42)?.fill_normal(&mut a, 0.0, 1.0)?;
//! let identity = a.matmul(&a.inverse()?)?.to_vec(Layout::RowMajor)?;
//! assert!((identity[0] - 1.0).abs() < 1e-9);
//! # Ok::<(), cusafe::Error>(())
//! ```
//!
//! - [`Matrix`] is a batch of matrices, and has the linear algebra.
//! - [`fuse`] runs a formula over matrices, written with [`Expr`]s, as one kernel.
//! - [`Generator`] fills matrices and [`Buffer`]s with random numbers.
//! - [`cuda`] has streams, pinned memory, your own kernels and raw calls.
//! - [`interop`] exchanges matrices with ndarray, nalgebra, faer, cudarc and DLPack.
//! - [`Settings`] steer all of it, and a [`Report`] says what was found.

#![warn(clippy::missing_errors_doc)]

mod backend;
mod buffer;
pub mod cuda;
mod device;
mod expr;
mod indices;
pub mod interop;
mod linalg;
mod mask;
mod matrix;
mod random;
pub mod report;
mod run;
mod status;
mod storage;
mod types;

pub use backend::gpu::{WarmCache, warm_kernel_cache};
pub use buffer::{Buffer, Storage, View, ViewMut};
pub use cuda_sys::add_search_folder;
pub use device::Device;
pub use device::registry::{Provider, register_provider};
pub use expr::{
    CholeskyExpr, Draws, EigExpr, EighExpr, Expr, Inputs, IntoExpr, IsExpr, LeastSquaresExpr, LuExpr,
    Outputs, QrExpr, State, SvdExpr, Targets, TriangularExpr,
};
pub use expr::{
    explain, fuse, fuse_each, fuse_into, fuse_into_each, gradient, jacobian, jvp, repeat, repeat_while, scan,
    scan_back, vjp,
};
pub use indices::Indices;
pub use linalg::{Cholesky, Eig, Eigh, LeastSquares, Lu, Qr, Svd, Triangular};
pub use mask::Mask;
pub use matrix::{Matrix, MatrixView, MatrixViewMut, Operand};
pub use num_complex::{Complex32, Complex64};
#[cfg(feature = "rand_core")]
pub use random::PhiloxRng;
pub use random::{CurandOrdering, Engine, Generator, GeneratorState, Indicator, Integer};
pub use report::Report;
pub use status::Status;
pub use types::element::Element;
pub use types::error::{Error, Refused, Result};
pub use types::settings::Settings;
pub use types::value::{Arithmetic, Value};
pub use types::{Axis, Failure, Layout, Norm, Reason, Shape, Triangle, settings};
pub use {bytemuck, cuda_sys, curand_sys, cusolver_sys};

#[cfg(feature = "__internals")]
#[doc(hidden)]
pub mod __internals {
    pub use crate::backend::gpu::internals::*;
    pub use crate::expr::internals::*;
}
