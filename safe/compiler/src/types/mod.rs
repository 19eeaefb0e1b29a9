//! Element types, shapes and their rules. cusafe uses them outside formulas too, and exports some of them.
//! What users should not see of those is hidden from the documentation.

mod axis;
mod dtype;
mod factoring;
mod fold;
mod mistake;
mod shape;
pub mod shapes;
mod shared_enum;
mod triangle;

pub use axis::Axis;
pub use dtype::{DType, Type};
pub use factoring::{Factoring, Method};
pub use fold::{Extreme, Fold};
pub use mistake::{Mistake, Result};
pub use shape::{Shape, expect_indexable};
pub use shared_enum::SharedEnum;
pub use triangle::{Op, Triangle};
