//! Equilibration: scaling a matrix by powers of two, so that factoring it neither overflows nor
//! underflows. Only matrices with extreme entries come here. The GPU has the same in `equilibrate.cuh`.
//!
//! Element (i, j) becomes a(i, j) × 2^(row shift i + column shift j). Column shifts change neither the
//! pivots nor any rounding. A row is shifted only if it is negligible in every column, since its
//! multipliers could underflow, and never beyond a column's largest entry, which keeps the elimination
//! as stable as before.

use super::range::{ExponentLimits, column_shift, exponent_of, shifted};
use super::scalar::Scalar;

/// The shifts of one matrix of order n, stored as a flag, n row shifts and n column shifts.
#[derive(Clone, Copy)]
pub(super) struct Shifts<'a>(&'a [i16]);

impl<'a> Shifts<'a> {
    /// The stored shifts, if there are any and their flag is set.
    #[inline(always)]
    pub(super) fn if_any(stored: &'a [i16]) -> Option<Self> {
        let (&flag, shifts) = stored.split_first()?;
        (flag != 0).then_some(Self(shifts))
    }

    pub(super) fn row(self, row: usize) -> i32 {
        self.0[row].into()
    }

    pub(super) fn col(self, col: usize) -> i32 {
        self.0[self.0.len() / 2 + col].into()
    }
}

/// Whether rows may be scaled as well as columns.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lines {
    /// The pivots stay those of the original matrix.
    Columns,
    RowsAndColumns,
}

/// Scales the finite matrix `a` of order `n`, and stores its shifts.
#[cold]
pub(super) fn equilibrate<T: Scalar>(a: &mut [T], n: usize, lines: Lines, stored: &mut [i16]) {
    let (row_shifts, col_shifts) = stored[1..].split_at_mut(n);
    row_shifts.fill(0);
    if lines == Lines::RowsAndColumns {
        shift_negligible_rows(a, row_shifts);
    }
    let row_shift = |row: usize| i32::from(row_shifts[row]);
    for (column, col_shift) in a.chunks_exact_mut(n).zip(col_shifts) {
        let shift = column_shift(column, row_shift);
        shift_column(column, |row| row_shift(row) + shift);
        *col_shift = shift as i16;
    }
    stored[0] = stored[1..].iter().any(|&shift| shift != 0).into();
}

/// Shifts each negligible row until it reaches the greatest exponent of some column.
fn shift_negligible_rows<T: Scalar>(a: &[T], row_shifts: &mut [i16]) {
    const ONLY_ZEROS: i16 = i16::MAX;
    row_shifts.fill(ONLY_ZEROS);
    for column in a.chunks_exact(row_shifts.len()) {
        let top = column.iter().filter_map(|&value| exponent_of(value)).max().unwrap_or(0);
        for (least_gap, &value) in row_shifts.iter_mut().zip(column) {
            let gap = exponent_of(value).map_or(ONLY_ZEROS, |exponent| (top - exponent) as i16);
            *least_gap = gap.min(*least_gap);
        }
    }
    for gap in row_shifts {
        if *gap == ONLY_ZEROS || i32::from(*gap) <= ExponentLimits::of::<T>().safe {
            *gap = 0;
        }
    }
}

/// Multiplies entry `i` by 2^`shift(i)`.
pub(super) fn shift_column<T: Scalar>(column: &mut [T], shift: impl Fn(usize) -> i32) {
    for (row, value) in column.iter_mut().enumerate() {
        *value = shifted(*value, shift(row));
    }
}

/// Multiplies element (i, j) of a matrix with `rows` rows by 2^`shift(i, j)`.
#[cold]
pub(super) fn shift_elements<T: Scalar>(a: &mut [T], rows: usize, shift: impl Fn(usize, usize) -> i32) {
    for (col, column) in a.chunks_exact_mut(rows).enumerate() {
        shift_column(column, |row| shift(row, col));
    }
}

/// Whether this diagonal entry is so small that the products of a Cholesky factorisation could underflow.
/// They cannot overflow, since the diagonal bounds them.
#[inline(always)]
pub(super) fn is_tiny_diagonal<T: Scalar>(entry: T) -> bool {
    let entry = entry.widen().re;
    entry > 0.0 && entry < ExponentLimits::of::<T>().safe_max().recip()
}

/// Brings the tiny entries on the diagonal of a Hermitian matrix near 1, with the same shift for a row
/// and its column. The factor of the result has its rows shifted by the returned shifts.
#[cold]
pub(super) fn equilibrate_hermitian<T: Scalar>(a: &mut [T], n: usize) -> Vec<i32> {
    let shift_of =
        |&entry: &T| if is_tiny_diagonal(entry) { -exponent_of(entry).unwrap_or(0) / 2 } else { 0 };
    let shifts: Vec<_> = a.iter().step_by(n + 1).map(shift_of).collect();
    shift_elements(a, n, |row, col| shifts[row] + shifts[col]);
    shifts
}
