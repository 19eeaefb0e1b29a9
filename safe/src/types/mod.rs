//! The plain types that every other layer uses. Nothing here imports from those layers.

mod axis;
pub(crate) mod cutoff;
mod dtype;
pub(crate) mod element;
pub(crate) mod error;
mod norm;
pub mod settings;
mod shape;
pub(crate) mod shapes;
mod shared_enum;
mod status;
mod triangle;
pub(crate) mod value;

pub use axis::Axis;
pub use norm::Norm;
pub use shape::{Layout, Shape};
pub use status::{Failure, Reason};
pub use triangle::Triangle;

pub(crate) use dtype::DType;
pub(crate) use shape::expect_indexable;
pub(crate) use shared_enum::{SharedEnum, shared_enum};
pub(crate) use status::Code;
pub(crate) use triangle::Op;
