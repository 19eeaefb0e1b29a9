//! The functions that a formula applies to each element. Each is defined once, in the kernel IR, so a row in
//! the table of `table.rs` gives it to every backend.

mod complex;
mod definition;
mod library;
mod notation;
mod table;

pub(crate) use notation::{cast, multiply_add, select};
pub use table::Function;
