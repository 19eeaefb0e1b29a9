//! Passes from one graph to another with the same outputs.

mod folding;
mod interning;
mod prune;
mod simplify;

pub use simplify::{Simplified, simplify};
