//! Cumulative sums and scatters. Only formulas use them, so they have no committed PTX.

mod cumulative_sum;
mod scatter;

use super::launch::Kernel;
use compiler::ops::Operation;
use compiler::types::{DType, Type};

/// The kernel of an operation with this first operand, if it is one of these.
pub(super) fn kernel_for(operation: Operation, terms: Type) -> Option<Kernel> {
    match operation {
        Operation::CumulativeSum(_) => Some(cumulative_sum::kernel(terms.dtype)),
        Operation::Scatter(..) => Some(scatter::kernel(terms.dtype, terms.shape.len())),
        _ => None,
    }
}

/// The kernels for all but the largest sizes.
pub(super) fn kernels() -> impl Iterator<Item = Kernel> {
    let of_dtype = |dtype| [cumulative_sum::kernel(dtype), scatter::kernel(dtype, 0)];
    [DType::F32, DType::F64, DType::Index].into_iter().flat_map(of_dtype)
}
