//! Solves, inverses, and LU and Cholesky factors. They have the method and the screen of
//! `factor_in_registers.cuh`.

use super::matrix::LaneMatrix;
use super::vector::{Lanes, Mask, Real};
use crate::backend::cpu::screen::probe_entry;
use crate::backend::screen::{GROWTH_PER_ORDER, SUSPECT_ERROR};
use compiler::types::{Op, Triangle};
use std::cell::Cell;

/// Whether no column of right-hand sides is extreme. One of zeros is not.
#[inline(always)]
fn has_ordinary_columns<R: Real>(b: LaneMatrix<'_, R>) -> Mask {
    let mut is_ordinary = Mask::splat(1);
    for col in 0..b.cols {
        let size = b.column_size(col);
        is_ordinary = is_ordinary & (size.is_ordinary() | size.eq(Lanes::of(0.0)));
    }
    is_ordinary
}

/// Solves for `b`, or for the identity, by elimination with partial pivoting of the equilibrated rows.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn solve<R: Real>(
    original: LaneMatrix<'_, R>,
    b: Option<LaneMatrix<'_, R>>,
    x: LaneMatrix<'_, R>,
    mut workspace: &[Cell<Lanes<R>>],
) -> Mask {
    let n = original.rows;
    let a = LaneMatrix::take(&mut workspace, n, n);
    let [probe, column_sizes, reciprocals] = [(); 3].map(|()| LaneMatrix::take(&mut workspace, n, 1));
    let mut is_trusted = Mask::splat(1);

    // Phase 1: equilibrate the rows.
    match b {
        Some(b) => {
            is_trusted = has_ordinary_columns(b);
            x.fill(
                #[inline(always)]
                |row, col| b.get(row, col),
            );
        }
        None => x.fill_identity(),
    }
    for row in 0..n {
        let size = original.through(Op::Transposed).column_size(row);
        is_trusted = is_trusted & size.is_ordinary();
        let scale = size.map(R::unit_scale);
        for col in 0..n {
            a.set(row, col, original.get(row, col) * scale);
        }
        x.through(Op::Transposed).scale_column(row, scale);
        probe.set(row, 0, Lanes::of(0.0));
    }
    for col in 0..n {
        column_sizes.set(col, 0, a.column_size(col));
        is_trusted = is_trusted & column_sizes.get(col, 0).is_ordinary();
    }

    // Phase 2: eliminate. The probe is one more right-hand side, whose signs make its solution large.
    for k in 0..n {
        for row in k + 1..n {
            let swaps = a.get(k, k).abs().lt(a.get(row, k).abs());
            if swaps.any() {
                a.through(Op::Transposed).swap_columns(swaps, [k, row], k);
                x.through(Op::Transposed).swap_columns(swaps, [k, row], 0);
                probe.through(Op::Transposed).swap_columns(swaps, [k, row], 0);
            }
        }
        probe.set(k, 0, pushed(probe.get(k, 0), Lanes::of(probe_entry(k))));
        let reciprocal = a.get(k, k).recip();
        reciprocals.set(k, 0, reciprocal);
        for row in k + 1..n {
            let multiplier = -a.get(row, k) * reciprocal;
            add_row(a, [row, k], multiplier, k + 1);
            add_row(x, [row, k], multiplier, 0);
            add_row(probe, [row, k], multiplier, 0);
        }
    }

    // Phase 3: substitute, and estimate the error in the units in which each column has the size 1.
    let (mut rounding, mut squares) = (Lanes::<R>::of(n as f64), Lanes::of(0.0));
    for k in (0..n).rev() {
        let mut sum = Lanes::of(0.0);
        for known in k + 1..n {
            add_row(x, [k, known], -a.get(k, known), 0);
            sum = (-a.get(k, known)).mul_add(probe.get(known, 0), sum);
        }
        x.through(Op::Transposed).scale_column(k, reciprocals.get(k, 0));
        probe.set(k, 0, pushed(sum, probe.get(k, 0)) * reciprocals.get(k, 0));
        let scaled = probe.get(k, 0) * column_sizes.get(k, 0);
        squares = scaled.mul_add(scaled, squares);
        rounding = rounding.max(a.get(k, k).abs() * column_sizes.get(k, 0).map(R::unit_scale));
    }
    let limit = SUSPECT_ERROR / (R::epsilon().into() / 2.0);
    let is_accurate = (rounding * rounding * squares).le(Lanes::of(limit * limit));
    let is_stable = rounding.le(Lanes::of(GROWTH_PER_ORDER * n as f64));
    !(is_trusted & is_accurate & is_stable & x.is_finite())
}

/// Adds ±`by` to a sum, with the sign that makes it larger.
#[inline(always)]
fn pushed<R: Real>(sum: Lanes<R>, by: Lanes<R>) -> Lanes<R> {
    sum + by.copysign(sum)
}

/// Adds a multiple of the row `source` to the row `target`, from this column on.
#[inline(always)]
fn add_row<R: Real>(
    a: LaneMatrix<'_, R>,
    [target, source]: [usize; 2],
    multiple: Lanes<R>,
    first_col: usize,
) {
    for col in first_col..a.cols {
        a.set(target, col, multiple.mul_add(a.get(source, col), a.get(target, col)));
    }
}

/// Packs the factors, and counts the pivots from 1, as LAPACK does.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn lu<R: Real>(a: LaneMatrix<'_, R>, lu: LaneMatrix<'_, R>, pivots: &[Cell<Lanes<u32>>]) -> Mask {
    let (n, mut is_trusted) = (a.rows, Mask::splat(1));
    lu.fill(
        #[inline(always)]
        |row, col| a.get(row, col),
    );
    for (k, pivot) in pivots[..n].iter().enumerate() {
        let (mut largest, mut place) = (lu.get(k, k).abs(), Lanes::splat(k as u32 + 1));
        for row in k + 1..n {
            place = largest.lt(lu.get(row, k).abs()).select(Lanes::splat(row as u32 + 1), place);
            largest = largest.max(lu.get(row, k).abs());
        }
        pivot.set(place);
        swap_rows(lu, k, place);
        // The scalar code judges any growth that is worth the name.
        is_trusted = is_trusted & largest.is_ordinary() & largest.le(a.column_size(k) * Lanes::of(n as f64));
        let reciprocal = lu.get(k, k).recip();
        for row in k + 1..n {
            lu.set(row, k, lu.get(row, k) * reciprocal);
            add_row(lu, [row, k], -lu.get(row, k), k + 1);
        }
    }
    !(is_trusted & lu.is_finite())
}

/// Swaps row `k` with each lane's pivot row.
#[inline(always)]
fn swap_rows<R: Real>(a: LaneMatrix<'_, R>, k: usize, pivot: Lanes<u32>) {
    for row in k + 1..a.rows {
        let swaps = pivot.eq(Lanes::splat(row as u32 + 1));
        if swaps.any() {
            a.through(Op::Transposed).swap_columns(swaps, [k, row], 0);
        }
    }
}

#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn solve_from_lu<R: Real>(
    lu: LaneMatrix<'_, R>,
    pivots: &[Cell<Lanes<u32>>],
    b: LaneMatrix<'_, R>,
    x: LaneMatrix<'_, R>,
) -> Mask {
    x.fill(
        #[inline(always)]
        |row, col| b.get(row, col),
    );
    for (k, pivot) in pivots[..lu.rows].iter().enumerate() {
        swap_rows(x, k, pivot.get());
    }
    substitute(lu, &[(Triangle::UnitLower, Op::Plain), (Triangle::Upper, Op::Plain)], x, x)
}

/// Reads the lower triangle of `a`.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn cholesky<R: Real>(a: LaneMatrix<'_, R>, l: LaneMatrix<'_, R>) -> Mask {
    let mut is_trusted = Mask::splat(1);
    for col in 0..a.cols {
        let mut reciprocal = Lanes::of(0.0);
        for row in 0..col {
            l.set(row, col, Lanes::of(0.0));
        }
        for row in col..a.rows {
            let mut sum = a.get(row, col);
            for k in 0..col {
                sum = (-l.get(row, k)).mul_add(l.get(col, k), sum);
            }
            if row == col {
                // Any NaN or overflow on the way ends in a pivot that is not ordinary.
                is_trusted = is_trusted & sum.is_ordinary();
                l.set(row, col, sum.sqrt());
                reciprocal = l.get(row, col).recip();
            } else {
                l.set(row, col, sum * reciprocal);
            }
        }
    }
    !is_trusted
}

/// Solves with each of these readings of `stored` in turn. The triangle is named before the `Op` is applied.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn substitute<R: Real>(
    stored: LaneMatrix<'_, R>,
    readings: &[(Triangle, Op)],
    b: LaneMatrix<'_, R>,
    x: LaneMatrix<'_, R>,
) -> Mask {
    let (n, mut is_trusted) = (stored.rows, has_ordinary_columns(b));
    x.fill(
        #[inline(always)]
        |row, col| b.get(row, col),
    );
    for &(triangle, op) in readings {
        let (a, is_forward) = (stored.through(op), triangle.is_lower() == (op == Op::Plain));
        let in_order = |step: usize| if is_forward { step } else { n - 1 - step };
        for step in 0..n {
            let k = in_order(step);
            for known in (0..step).map(in_order) {
                add_row(x, [k, known], -a.get(k, known), 0);
            }
            if !triangle.is_unit() {
                is_trusted = is_trusted & a.get(k, k).abs().is_ordinary();
                x.through(Op::Transposed).scale_column(k, a.get(k, k).recip());
            }
        }
    }
    !(is_trusted & x.is_finite())
}
