//! Linear algebra: checks the arguments once, handles the empty cases, and calls the backend.

#![forbid(unsafe_code)]

mod arithmetic;
mod cholesky;
mod determinant;
mod factor;
mod lu;
mod operand;
mod product;
mod reduce;
mod solve;
mod status;

pub use cholesky::Cholesky;
pub use lu::Lu;
pub use operand::Operand;
pub use reduce::{Axis, Norm};
pub use status::Status;

pub(crate) use arithmetic::{combine, term};
pub(crate) use product::accumulate;

use crate::storage::Array;
use crate::{Error, Result, Triangle};

/// The batch of a result from `a` and `b`, which must be on one device.
fn broadcast(a: &Array, b: &Array) -> Result<usize> {
    a.device().expect_same(b.device())?;
    match (a.shape.batch, b.shape.batch) {
        (1, batch) | (batch, 1) => Ok(batch),
        (left, right) if left == right => Ok(left),
        (left, right) => Err(Error::shape(format!(
            "batches of {left} and {right} do not match; only a batch of one broadcasts"
        ))),
    }
}

fn expect_square(a: &Array, operation: &str) -> Result<()> {
    if a.shape.rows == a.shape.cols {
        Ok(())
    } else {
        Err(Error::shape(format!("{operation} needs square matrices, not {}", a.shape)))
    }
}
