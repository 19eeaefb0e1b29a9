//! The operations of the matrix IR. Each works on whole batches, and each extent of 1 of an operand repeats.
//!
//! Every rule here is an exhaustive match, so a new operation does not compile until it has them all.

mod cost;
mod operation;
mod typing;

pub use operation::{Class, Constant, Course, Hint, Loop, Looping, Operation, Over};
