//! Printing matrices.

use crate::{Element, Matrix, MatrixView, MatrixViewMut, Result};
use std::fmt;

/// Enough for any `f64`, and within what `format!` can pad.
const MOST_DECIMALS: usize = 1074;

/// The indices that are printed, with `None` for those left out between the two edges.
fn shown(len: usize, edge: usize) -> Vec<Option<usize>> {
    if len <= 2 * edge + 1 {
        return (0..len).map(Some).collect();
    }
    (0..edge).map(Some).chain([None]).chain((len - edge..len).map(Some)).collect()
}

impl<T: Element> Matrix<T> {
    fn lines(&self, index: usize, precision: Option<usize>) -> Result<String> {
        let (_, rows, cols) = self.shape();
        let cell = |row: Option<usize>, col: Option<usize>| -> Result<String> {
            let Some((row, col)) = row.zip(col) else { return Ok("…".to_owned()) };
            Ok(number(self.get(index, row, col)?, precision))
        };
        let column = |col| {
            let cells = shown(rows, 4).into_iter().map(|row| cell(row, col)).collect::<Result<Vec<_>>>()?;
            let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
            Ok(cells.iter().map(|cell| format!("  {cell:>width$}")).collect())
        };
        let columns = shown(cols, 4).into_iter().map(column).collect::<Result<Vec<Vec<_>>>>()?;
        let line = |row: usize| columns.iter().fold("\n".to_owned(), |line, column| line + &column[row]);
        Ok((0..shown(rows, 4).len()).map(line).collect())
    }
}

fn number<T: Element>(value: T, precision: Option<usize>) -> String {
    let (value, digits) = (value.widen(), precision.unwrap_or(4).min(MOST_DECIMALS));
    let part = |x: f64| match x == 0.0 || (1e-3..1e6).contains(&x.abs()) || precision.is_some() {
        true => format!("{x:.digits$}"),
        false => format!("{x:.digits$e}"),
    };
    match T::DTYPE.is_complex() {
        true => {
            format!("{}{}{}i", part(value.re), if value.im < 0.0 { '-' } else { '+' }, part(value.im.abs()))
        }
        false => part(value.re),
    }
}

/// Waits for the device, and prints the corners of the first and last matrices. `{:.2}` sets the decimals.
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// let a = Matrix::from_slice(&Device::cpu()?, (2, 2), Layout::RowMajor, &[1.0, -2.5, 30.0, 4.0])?;
/// assert_eq!(format!("{a:.1}"), "2×2 on cpu\n   1.0  -2.5\n  30.0   4.0");
/// # Ok::<(), cusafe::Error>(())
/// ```
impl<T: Element> fmt::Display for Matrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.array.shape, self.device())?;
        for index in shown(if self.array.is_empty() { 0 } else { self.batch() }, 2) {
            match index.map(|index| (index, self.lines(index, f.precision()))) {
                None => write!(f, "\n…"),
                // An error here would make `println!` panic.
                Some((_, Err(error))) => return write!(f, "\n({error})"),
                Some((_, Ok(lines))) if self.batch() == 1 => f.write_str(&lines),
                Some((index, Ok(lines))) => write!(f, "\n[{index}]{lines}"),
            }?;
        }
        Ok(())
    }
}

impl<T: Element> fmt::Display for MatrixView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: Element> fmt::Display for MatrixViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
