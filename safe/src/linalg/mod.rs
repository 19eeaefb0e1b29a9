//! Linear algebra: checks the arguments once, handles the empty cases, and calls the backend.

#![forbid(unsafe_code)]

mod arithmetic;
mod banded;
mod cholesky;
mod determinant;
mod eig;
mod eigen;
mod exponential;
mod factor;
mod indexing;
mod least_squares;
mod lu;
mod product;
mod qr;
mod reduce;
mod slicing;
mod solve;
mod svd;
mod transposed;
mod triangular;

pub use cholesky::Cholesky;
pub use eig::Eig;
pub use eigen::Eigh;
pub use least_squares::LeastSquares;
pub use lu::Lu;
pub use qr::Qr;
pub use svd::Svd;
pub use triangular::Triangular;

pub(crate) use arithmetic::{combine, scaled_array};
pub(crate) use product::accumulate;

use crate::storage::Array;
use crate::types::shapes;
use crate::{Result, Triangle};

fn expect_square(a: &Array, operation: &str) -> Result<()> {
    Ok(shapes::expect_square(a.shape, operation)?)
}
