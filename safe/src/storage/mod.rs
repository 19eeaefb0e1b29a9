//! Untyped memory on the host or a GPU, and the arrays and status codes that are kept in it.

mod array;
mod codes;
mod place;
mod span;

pub(crate) use array::Array;
pub(crate) use codes::Codes;
pub(crate) use place::{Gpu, Place};
pub(crate) use span::{Span, as_bytes_mut, within, zeroed_vec};
