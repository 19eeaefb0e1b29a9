//! The plain types that every other layer uses. Nothing here imports from those layers.

pub(crate) mod element;
pub(crate) mod error;
pub mod settings;
mod shape;
mod shared_enum;
mod status;
mod triangle;

pub use shape::{Layout, Shape};
pub use status::{Failure, Reason};
pub use triangle::Triangle;

pub(crate) use shared_enum::{SharedEnum, shared_enum};
pub(crate) use status::Code;
pub(crate) use triangle::Op;
