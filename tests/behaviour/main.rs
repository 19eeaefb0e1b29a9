//! What every backend must do. With feature `gpu`, each test runs on the GPU too.

mod accuracy;
mod arithmetic;
mod banded;
#[cfg(feature = "gpu")]
mod blocked;
#[cfg(feature = "gpu")]
mod cuda;
#[cfg(any(feature = "gpu", feature = "toolkit"))]
mod curand;
mod determinants;
mod digits;
mod dlpack;
mod eig;
mod eigen;
mod examples;
mod exponential;
mod expressions;
mod failures;
mod function_tables;
mod growth;
mod in_lanes;
mod interop;
mod least_squares;
mod long_sums;
mod matrix_market;
mod memory;
mod nist;
mod nist_fits;
mod operands;
mod philox;
#[cfg(feature = "gpu")]
mod pieces;
mod pivots;
#[cfg(feature = "gpu")]
mod product_plans;
mod qr;
mod range;
mod ranks;
mod real_matrices;
mod slicing;
mod spectral_functions;
mod statistics;
mod stcollection;
#[cfg(feature = "gpu")]
mod substitution;
mod svd;
#[cfg(feature = "gpu")]
mod tensor;
