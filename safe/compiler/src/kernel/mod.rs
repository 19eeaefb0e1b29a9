//! The kernel IR: typed scalars in SSA form, structured loops, local matrices, guarded memory and calls.
//!
//! A *problem* is all the matrices at one position of the batch. A kernel describes the work on one problem,
//! or on one element if it is elementwise. Several threads may share that work, through [`LoopKind::Shared`],
//! [`Statement::MergeLanes`] and [`Statement::Barrier`]. One thread that takes every turn of each loop, and
//! ignores the other two, computes the same. That is how the CPU runs a kernel.

mod accesses;
mod builder;
mod folding;
mod scalar;
mod statement;
mod unrolling;

pub use accesses::Accesses;
pub(crate) use builder::Builder;
pub use scalar::{Element, Library, Origin, Primitive, Register, ScalarType};
pub use statement::{
    Counter, Kernel, Local, LocalMatrix, LoopKind, Part, Routine, Schedule, Space, Statement, nested,
};
pub use unrolling::unrolled;
