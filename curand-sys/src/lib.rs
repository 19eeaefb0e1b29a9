//! All of cuRAND's host API, found and loaded at run time.
//!
//! Functions follow the conventions of [`cuda_sys`]: C names and arguments, a [`Result`] in place of
//! the status, and the safety contract of NVIDIA's manual.
//!
//! ```
//! use curand_sys::*;
//!
//! /// Four words from a host generator, which needs no GPU.
//! fn words() -> Result<[u32; 4], Error> {
//!     let (mut generator, mut words) = (std::ptr::null_mut(), [0; 4]);
//!     // SAFETY: the out-pointers are valid for what is written, and the generator dies once.
//!     unsafe {
//!         curandCreateGeneratorHost(&mut generator, curandRngType::CURAND_RNG_PSEUDO_XORWOW)?;
//!         let drawn = curandGenerate(generator, words.as_mut_ptr(), words.len());
//!         curandDestroyGenerator(generator)?;
//!         drawn.map(|()| words)
//!     }
//! }
//!
//! match words() {
//!     Ok(words) => println!("{words:x?}"),
//!     Err(error) => println!("{error}"),
//! }
//! ```

mod status;

pub use cuda_sys::{CUstream_st, Error, Library};

cuda_sys::bindings!(curand: "/curand.rs", use cuda_sys::CUstream_st;);
