//! What both backends agree on for the matrix exponential.

use crate::types::DType;

/// The degree of Taylor's polynomial. It is a multiple of 6, for which the squares
/// and the cubes each bound the remainder.
pub(crate) fn taylor_degree(dtype: DType) -> usize {
    if dtype.real() == DType::F32 { 12 } else { 18 }
}
