//! The plain types that every other layer uses. Nothing here imports from those layers. Shapes and element
//! types are defined beside their rules, in the compiler's crate.

pub(crate) mod cutoff;
pub(crate) mod element;
pub(crate) mod error;
mod kernel_enum;
mod layout;
mod norm;
pub mod settings;
mod status;
pub(crate) mod value;

pub use layout::Layout;
pub use norm::Norm;
pub use status::{Failure, Reason};

/// ```
/// use cusafe::{Axis, Device, Layout, Matrix};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[1.0, -2.0, 3.0, 4.0])?;
/// assert_eq!(a.sum(Axis::Rows)?.to_vec(Layout::RowMajor)?, [4.0, 2.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[doc(inline)]
pub use compiler::types::Axis;
/// ```
/// let shape = cusafe::Shape::from((5, 2, 3));
/// assert_eq!((shape.batch(), shape.rows(), shape.cols()), (5, 2, 3));
/// ```
#[doc(inline)]
pub use compiler::types::Shape;
/// ```
/// use cusafe::{Device, Layout, Matrix, Triangle};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[1.0, -2.0, 3.0, 4.0])?;
/// let b = Matrix::from_slice(a.device(), (2, 1), Layout::RowMajor, &[1.0, 11.0])?;
/// assert_eq!(a.solve_triangular(Triangle::Lower, &b)?.to_vec(Layout::RowMajor)?, [1.0, 2.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[doc(inline)]
pub use compiler::types::Triangle;

pub(crate) use compiler::types::{DType, Op, expect_indexable, shapes};
pub(crate) use element::encode;
pub(crate) use kernel_enum::{KernelEnum, shared_enum};
pub(crate) use status::Code;
