//! The compiler of cusafe's formulas. It has no stable interface of its own, and touches no device.
//!
//! ```text
//! matrix IR → simplify → partition ─ large operations → the backend's ordinary operations
//!                                  └ fused regions → schedule → kernel IR → CUDA, or the CPU's lanes
//! ```
//!
//! Each module imports only from those above it in this list:
//!
//! - [`types`]: element types, shapes and their rules.
//! - [`kernel`]: the kernel IR, which describes one problem's work in scalars, loops and local matrices.
//! - [`functions`]: each elementwise function, defined once for all backends.
//! - [`ops`]: the operations of the matrix IR, with their type rules.
//! - [`ir`]: the matrix IR, which describes work on whole batches.
//! - [`derivative`]: adds the derivatives of some values to a graph.
//! - [`transform`]: simplifies a graph.
//! - [`plan`]: cuts a graph into the stages of a program.
//! - [`lower`]: the three schedules that turn a region into a kernel.
//! - [`emit`]: prints a kernel as CUDA.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "an item here is documented where its name does not say it all")]

pub mod derivative;
pub mod emit;
pub mod functions;
pub mod ir;
pub mod kernel;
pub mod lower;
mod operators;
pub mod ops;
pub mod plan;
#[cfg(test)]
mod testing;
pub mod transform;
pub mod types;
