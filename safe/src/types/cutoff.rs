//! The relative size below which a column or a singular value counts as zero.

use super::DType;
use crate::{Error, Result, Shape};

/// Checks a user's cut-off, and raises a tiny one, since the squares of smaller distances could underflow.
#[track_caller]
pub(crate) fn usable_cutoff(dtype: DType, cutoff: f64) -> Result<f64> {
    if !(0.0..1.0).contains(&cutoff) {
        return Err(Error::argument("cutoff", format!("{cutoff} is not at least 0 and below 1")));
    }
    Ok(cutoff.max(dtype.ulp().powi(2)))
}

/// Each reflector adds a rounding error to a column, and each level of a pairwise sum adds another.
pub(crate) fn default_cutoff(dtype: DType, Shape { rows, cols, .. }: Shape) -> f64 {
    let (steps, terms) = (rows.min(cols).max(1) as f64, rows.max(cols).max(1) as f64);
    4.0 * dtype.ulp() * (steps.sqrt() + terms.log2())
}
