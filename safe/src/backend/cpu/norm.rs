//! The 1-norm and the infinity norm, and the steps around them that give a condition number.

use super::elementwise::each_matrix;
use super::range::{ExponentLimits, exponent_of, shifted};
use super::reduce::reduce;
use super::scalar::Scalar;
use crate::backend::{Line, Reduction};
use crate::storage::Array;
use crate::{Element, Result};

/// The sum of the magnitudes in each row, or each column, of each matrix.
pub(super) fn line_sums<T: Scalar>(a: &Array, line: Line) -> Result<Array> {
    let (lines, len, stride) = line.layout(a.shape);
    let mut sums = Array::scratch(a.place(), a.dtype.real(), (a.shape.batch, lines, 1).into())?;
    reduce::<T>(&mut sums, a, len, stride, Reduction::SumAbs).map(|()| sums)
}

pub(super) fn normalise<T: Scalar>(a: &mut Array, largest: &Array) -> Result<()> {
    let ExponentLimits { max, safe, .. } = ExponentLimits::of::<T>();
    let largest = largest.span.host::<<T as Element>::Real>();
    each_matrix::<T>(a, |index, a| {
        let largest: f64 = largest[index].into();
        // A complex entry's magnitude may overflow. NaN belongs to a failed matrix, which needs no scaling.
        let exponent = if largest.is_infinite() { max } else { exponent_of(largest).unwrap_or(0) };
        if exponent.abs() > safe / 4 {
            a.iter_mut().for_each(|value| *value = shifted(*value, -exponent));
        }
    })
}
