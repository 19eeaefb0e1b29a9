//! A matrix whose entries have one scalar for each lane.

use super::vector::{Lanes, Mask, Real};
use compiler::types::Op;
use std::cell::Cell;

#[derive(Clone, Copy)]
pub(in crate::backend::cpu) struct LaneMatrix<'a, R> {
    entries: &'a [Cell<Lanes<R>>],
    pub(super) rows: usize,
    pub(super) cols: usize,
    /// The distances between rows and between columns.
    steps: [usize; 2],
}

impl<'a, R: Real> LaneMatrix<'a, R> {
    /// A column-major matrix from the start of `entries`, with `spacing` from one entry to the next.
    pub(in crate::backend::cpu) fn new(
        entries: &'a [Cell<Lanes<R>>],
        [rows, cols]: [usize; 2],
        spacing: usize,
    ) -> Self {
        Self { entries, rows, cols, steps: [spacing, spacing * rows] }
    }

    /// Takes a matrix from the start of `workspace`.
    #[inline(always)]
    pub(super) fn take(workspace: &mut &'a [Cell<Lanes<R>>], rows: usize, cols: usize) -> Self {
        let (own, rest) = workspace.split_at(rows * cols);
        *workspace = rest;
        Self::new(own, [rows, cols], 1)
    }

    /// The matrix of the same shape that starts this many entries later.
    #[inline(always)]
    pub(in crate::backend::cpu) fn moved(self, distance: usize) -> Self {
        Self { entries: &self.entries[distance..], ..self }
    }

    /// The matrix as it is read through `op`, without any conjugation.
    #[inline(always)]
    pub(in crate::backend::cpu) fn through(self, op: Op) -> Self {
        let [down, across] = self.steps;
        if op == Op::Plain {
            self
        } else {
            Self { rows: self.cols, cols: self.rows, steps: [across, down], ..self }
        }
    }

    #[inline(always)]
    pub(super) fn get(self, row: usize, col: usize) -> Lanes<R> {
        self.entries[row * self.steps[0] + col * self.steps[1]].get()
    }

    #[inline(always)]
    pub(super) fn set(self, row: usize, col: usize, value: Lanes<R>) {
        self.entries[row * self.steps[0] + col * self.steps[1]].set(value);
    }

    #[inline(always)]
    pub(super) fn fill(self, entry: impl Fn(usize, usize) -> Lanes<R>) {
        for col in 0..self.cols {
            for row in 0..self.rows {
                self.set(row, col, entry(row, col));
            }
        }
    }

    #[inline(always)]
    pub(super) fn fill_identity(self) {
        self.fill(
            #[inline(always)]
            |row, col| Lanes::of(if row == col { 1.0 } else { 0.0 }),
        );
    }

    /// The largest magnitude in a column. It passes over NaN.
    #[inline(always)]
    pub(super) fn column_size(self, col: usize) -> Lanes<R> {
        let mut size = Lanes::of(0.0);
        for row in 0..self.rows {
            size = size.max(self.get(row, col).abs());
        }
        size
    }

    /// The inner product of two columns.
    #[inline(always)]
    pub(super) fn dot(self, p: usize, q: usize) -> Lanes<R> {
        let mut sum = Lanes::of(0.0);
        for row in 0..self.rows {
            sum = self.get(row, p).mul_add(self.get(row, q), sum);
        }
        sum
    }

    #[inline(always)]
    pub(super) fn scale_column(self, col: usize, factor: Lanes<R>) {
        for row in 0..self.rows {
            self.set(row, col, self.get(row, col) * factor);
        }
    }

    /// Swaps two columns, from this row on, in the lanes that `swaps`.
    #[inline(always)]
    pub(super) fn swap_columns(self, swaps: Mask, [p, q]: [usize; 2], first_row: usize) {
        for row in first_row..self.rows {
            let (x, y) = (self.get(row, p), self.get(row, q));
            self.set(row, p, swaps.select(y, x));
            self.set(row, q, swaps.select(x, y));
        }
    }

    #[inline(always)]
    pub(super) fn is_finite(self) -> Mask {
        // Zero times NaN or infinity is NaN.
        let (zero, mut taint) = (Lanes::of(0.0), Lanes::of(0.0));
        for col in 0..self.cols {
            for row in 0..self.rows {
                taint = taint + self.get(row, col) * zero;
            }
        }
        taint.eq(zero)
    }
}
