//! All of cuSOLVER dense, and cuBLAS, found and loaded at run time.
//!
//! Functions follow the conventions of [`cuda_sys`]: C names and arguments, a [`Result`] in place of
//! the status, and the safety contract of NVIDIA's manual.
//!
//! ```
//! use cusolver_sys::*;
//!
//! /// The workspace, in elements, that the LU factorisation of an n × n matrix needs.
//! fn workspace(n: i32) -> Result<i32, Error> {
//!     let (mut handle, mut elements) = (std::ptr::null_mut(), 0);
//!     // SAFETY: the out-pointers are valid, the query reads no matrix, and the handle dies once.
//!     unsafe {
//!         cusolverDnCreate(&mut handle)?;
//!         let asked = cusolverDnDgetrf_bufferSize(handle, n, n, std::ptr::null_mut(), n, &mut elements);
//!         cusolverDnDestroy(handle)?;
//!         asked.map(|()| elements)
//!     }
//! }
//!
//! match workspace(1000) {
//!     Ok(elements) => println!("{elements} elements"),
//!     Err(error) => println!("{error}"),
//! }
//! ```

mod status;

pub use cuda_sys::{CUstream_st, Error, Library};

cuda_sys::bindings!(cublas: "/cublas.rs", use cuda_sys::CUstream_st;);
cuda_sys::bindings!(cusolver: "/cusolver.rs", use {crate::cublas::*, libc::FILE};);
