//! What every backend must do. With feature `gpu`, each test runs on the GPU too.

mod accuracy;
mod arithmetic;
#[cfg(feature = "gpu")]
mod blocked;
#[cfg(feature = "gpu")]
mod cuda;
#[cfg(any(feature = "gpu", feature = "toolkit"))]
mod curand;
mod examples;
mod failures;
mod interop;
mod matrix_market;
mod memory;
mod philox;
mod real_matrices;
mod statistics;
#[cfg(feature = "gpu")]
mod tensor;
