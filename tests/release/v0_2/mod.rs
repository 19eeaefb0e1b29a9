//! What the manual of cusafe 0.2.0 shows beyond 0.1.0.
//!
//! The programs that need a GPU always compile, and run with the feature `gpu`.

#![allow(clippy::all, deprecated, reason = "a later lint must not force an edit to these files")]

mod expressions;
mod factorisations;
mod operations;
mod parts;
mod runtime;

use cusafe::{Device, Layout, Matrix, Result};

/// One matrix, from its rows.
fn matrix<const COLS: usize>(rows: &[[f64; COLS]]) -> Result<Matrix<f64>> {
    Matrix::from_slice(&Device::best()?, (rows.len(), COLS), Layout::RowMajor, rows.as_flattened())
}

#[track_caller]
fn assert_near(found: &Matrix<f64>, expected: &[f64]) -> Result<()> {
    let found = found.to_vec(Layout::RowMajor)?;
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12), "{found:?}");
    Ok(())
}
