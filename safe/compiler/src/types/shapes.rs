//! The shapes that products, solves and indexing accept, inside a formula and outside.

use super::{Axis, Mistake, Result, Shape, expect_indexable};

/// The batch of a result from `a` and `b`.
fn common_batch(a: Shape, b: Shape) -> Result<usize> {
    match (a.batch, b.batch) {
        (1, batch) | (batch, 1) => Ok(batch),
        (left, right) if left == right => Ok(left),
        (left, right) => Err(Mistake::Shape(format!(
            "batches of {left} and {right} do not match; only a batch of one broadcasts"
        ))),
    }
}

pub fn expect_square(a: Shape, operation: &str) -> Result<()> {
    if a.rows == a.cols {
        Ok(())
    } else {
        Err(Mistake::Shape(format!("{operation} needs square matrices, not {a}")))
    }
}

pub fn product(left: Shape, right: Shape) -> Result<Shape> {
    let batch = common_batch(left, right)?;
    if left.cols != right.rows {
        return Err(Mistake::Shape(format!(
            "cannot multiply {left} by {right}: {} columns against {} rows",
            left.cols, right.rows
        )));
    }
    Ok(Shape { batch, rows: left.rows, cols: right.cols })
}

pub fn solution(a: Shape, b: Shape) -> Result<Shape> {
    expect_square(a, "solve")?;
    least_squares(a, b)
}

/// The shape of the solutions, for matrices that need not be square.
pub fn least_squares(a: Shape, b: Shape) -> Result<Shape> {
    if b.rows != a.rows {
        return Err(Mistake::Shape(format!(
            "cannot solve {a} for {b}: the right-hand side needs {} rows",
            a.rows
        )));
    }
    Ok(Shape { batch: common_batch(a, b)?, rows: a.cols, cols: b.cols })
}

/// The shape of the solutions, for matrices with so many diagonals under and over the main one.
pub fn banded_solution(bands: Shape, [below, above]: [usize; 2], b: Shape) -> Result<Shape> {
    if below.checked_add(above).and_then(|beside| beside.checked_add(1)) != Some(bands.cols) {
        return Err(Mistake::Shape(format!(
            "solve_banded needs a column for the main diagonal, {below} below it and {above} above it, not {bands}"
        )));
    }
    least_squares(bands, b).map(|x| Shape { rows: bands.rows, ..x })
}

/// The order of the matrices that have these diagonals.
pub fn diagonal_order(diagonal: Shape) -> Result<usize> {
    match (diagonal.rows, diagonal.cols) {
        (order, 1) | (1, order) => Ok(order),
        _ => Err(Mistake::Shape(format!("a diagonal is one column or one row, not {diagonal}"))),
    }
}

/// The shape of the slices of `whole` at these indices. The axis is not `All`.
pub fn taken(whole: Shape, axis: Axis, indices: Shape) -> Result<Shape> {
    expect_indexable(axis.extent(whole))?;
    match axis {
        Axis::Batch if indices.size() == 1 => Ok(Shape { batch: indices.batch, ..whole }),
        Axis::Batch => Err(Mistake::Shape(format!("indices along Batch are a batch of 1×1, not {indices}"))),
        _ if indices.cols == 1 => {
            Ok(axis.resized(Shape { batch: common_batch(whole, indices)?, ..whole }, indices.rows))
        }
        _ => Err(Mistake::Shape(format!("indices along {axis:?} are one column, not {indices}"))),
    }
}

/// The shape of the places of `points` among entries that are sorted along an axis, which is not `All`.
pub fn searched(sorted: Shape, axis: Axis, points: Shape) -> Result<Shape> {
    expect_indexable(axis.extent(sorted))?;
    axis.resized(sorted, 1).broadcast(points).ok_or_else(|| {
        Mistake::Shape(format!(
            "cannot search {sorted} along {axis:?} for {points}; the other extents differ"
        ))
    })
}
