//! What both backends agree on for the matrix exponential.

use crate::types::DType;

/// The degree of Taylor's polynomial. It is a multiple of 6, for which the squares
/// and the cubes each bound the remainder.
pub(crate) fn taylor_degree(dtype: DType) -> usize {
    if dtype.real() == DType::F32 { 12 } else { 18 }
}

/// An exponential is refused if the squarings may have amplified a rounding beyond this relative error. The
/// true error can come near that estimate, but is mostly several times less.
pub(crate) const MOST_AMPLIFIED_ROUNDING: f64 = 0.0625;

/// With fewer squarings than this, no rounding is amplified that far.
pub(crate) fn first_judged_squaring(dtype: DType) -> i32 {
    -dtype.ulp().log2() as i32 - 10
}

/// A small entry can underflow in the halvings. The squarings undo those, and the largest entry so far then
/// multiplies the loss. This is the binary logarithm of the most that both may enlarge it by, which brings
/// the least subnormal number to 2⁻¹³. That leaves room for a mode that has decayed since it was largest.
pub(crate) fn most_underflow_gain(dtype: DType) -> i32 {
    if dtype.real() == DType::F32 { 149 - 13 } else { 1074 - 13 }
}
