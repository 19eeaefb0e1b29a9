//! Banded matrices, of which row i has the entries (i, i − below) and onwards. Their corners may hold
//! anything.

use super::tape::Term;
use super::term::sum_of;
use crate::types::Axis;
use std::ops::Range;

/// The rows in which a diagonal lies within the matrix, and the columns that it has there.
fn extent_of(diagonal: usize, below: usize, n: usize) -> [Range<usize>; 2] {
    let (first_row, first_col) =
        (below.saturating_sub(diagonal).min(n), diagonal.saturating_sub(below).min(n));
    let len = n - first_row - first_col;
    [first_row..first_row + len, first_col..first_col + len]
}

pub(super) fn product<'t>(bands: Term<'t>, below: usize, x: Term<'t>) -> Term<'t> {
    let n = bands.shape().rows;
    let terms = (0..bands.shape().cols).map(|diagonal| {
        let [rows, cols] = extent_of(diagonal, below, n);
        (!rows.is_empty()).then(|| {
            let term = bands.block(rows.clone(), diagonal..diagonal + 1) * x.block(cols, 0..x.shape().cols);
            term.padded(Axis::Rows, rows.start, n)
        })
    });
    sum_of(terms).unwrap_or_else(|| x.tape.zeros(x.own_type()))
}

/// The bands of the adjoint, whose diagonals below are those that were above.
pub(super) fn adjoint(bands: Term<'_>, below: usize) -> Term<'_> {
    let n = bands.shape().rows;
    let mirrored = (0..bands.shape().cols).rev().map(|diagonal| {
        let [rows, cols] = extent_of(diagonal, below, n);
        bands.block(rows, diagonal..diagonal + 1).conj().padded(Axis::Rows, cols.start, n)
    });
    Term::concat(Axis::Cols, &Vec::from_iter(mirrored))
}
