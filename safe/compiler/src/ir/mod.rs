//! The matrix IR: instructions on whole batches, in SSA form.
//!
//! Broadcasts are implicit, since the shapes of an instruction and its operands say all about them, and a
//! call records each instruction anew. So is the status: a problem keeps the first failure of any factoring.

mod graph;
mod print;
mod uses;
mod verify;

pub use graph::{Graph, Instruction, Repeat, Value};
pub(crate) use uses::Uses;
