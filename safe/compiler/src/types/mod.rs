//! Element types, shapes and their rules. cusafe uses them outside formulas too, and exports some of them.
//! What users should not see of those is hidden from the documentation.

mod axis;
mod dtype;
mod factoring;
mod fold;
mod indexing;
mod mistake;
mod shape;
pub mod shapes;
mod shared_enum;
mod triangle;
mod variate;

pub use axis::Axis;
pub use dtype::{DType, Type};
pub use factoring::{Factoring, Method};
pub use fold::{Extreme, Fold};
pub use indexing::{Combination, Fault};
pub use mistake::{Mistake, Result};
pub use shape::{Shape, expect_indexable};
pub use shared_enum::SharedEnum;
pub use triangle::{Op, Triangle};
pub use variate::Variate;
