//! Balances a general matrix for its eigenvalues, as LAPACK's gebal does. The GPU has the same in
//! `balance.cuh`.

use super::square::Square;
use crate::Complex64;
use crate::backend::cpu::range::shifted;
use crate::backend::cpu::scalar::Scalar;
use std::ops::Range;

/// Within these powers of two, the eigenvectors of a balanced matrix stay in range.
const MOST_SHIFT: i32 = 400;
const MOST_SWEEPS: usize = 100;

/// The similarity that was last applied: some swaps of rows and columns, and then a power of two for each
/// column.
pub(super) struct Balancing {
    swaps: Vec<(usize, usize)>,
    shifts: Vec<i32>,
}

impl Balancing {
    pub(super) fn new(n: usize) -> Self {
        Self { swaps: Vec::new(), shifts: vec![0; n] }
    }

    pub(super) fn balance<W: Scalar>(&mut self, t: &mut Square<W>, equalises: bool) {
        self.swaps.clear();
        self.shifts.fill(0);
        let coupled = self.isolate(t);
        for _ in 0..if equalises { MOST_SWEEPS } else { 0 } {
            if coupled.clone().filter(|&k| self.equalise(t, k)).count() == 0 {
                break;
            }
        }
    }

    pub(super) fn has_scaled(&self) -> bool {
        self.shifts.iter().any(|&shift| shift != 0)
    }

    /// Takes an eigenvector of the balanced matrix to one of the original.
    pub(super) fn undo(&self, vector: &mut [Complex64]) {
        let scaled = vector.iter_mut().zip(&self.shifts).filter(|(_, shift)| **shift != 0);
        scaled.for_each(|(entry, &shift)| *entry = shifted(*entry, shift));
        self.swaps.iter().rev().for_each(|&(one, other)| vector.swap(one, other));
    }

    /// Moves each row that has only its diagonal entry to the end, and each such column to the front. Their
    /// eigenvalues are then exact. Returns the rows between.
    fn isolate<W: Scalar>(&mut self, t: &mut Square<W>) -> Range<usize> {
        let (n, mut coupled) = (t.n, 0..t.n);
        loop {
            let is_bare = |k: usize, entry: &dyn Fn(usize) -> W| {
                coupled.clone().all(|at| at == k || entry(at) == W::of(0.0))
            };
            let (one, other) = if let Some(k) = coupled.clone().rfind(|&k| is_bare(k, &|col| t[(k, col)])) {
                coupled.end -= 1;
                (k, coupled.end)
            } else if let Some(k) = coupled.clone().find(|&k| is_bare(k, &|row| t[(row, k)])) {
                coupled.start += 1;
                (k, coupled.start - 1)
            } else {
                return coupled;
            };
            (0..n).for_each(|row| t.entries.swap(one * n + row, other * n + row));
            t.columns_mut(0).for_each(|column| column.swap(one, other));
            self.swaps.push((one, other));
        }
    }

    /// Makes row `k` about as large as its column, and gives whether that changed them. Both count the
    /// diagonal entry, so that a matrix which is nearly triangular is left alone (James, Langou and Lowery,
    /// 2014).
    fn equalise<W: Scalar>(&mut self, t: &mut Square<W>, k: usize) -> bool {
        let row: f64 = (0..t.n).map(|col| t[(k, col)].size()).sum();
        let column: f64 = t.column(k).iter().map(|entry| entry.size()).sum();
        if row == 0.0 || column == 0.0 || (row < 4.0 * column && column < 4.0 * row) {
            return false;
        }
        let total =
            (self.shifts[k] + (libm::ilogb(row) - libm::ilogb(column)) / 2).clamp(-MOST_SHIFT, MOST_SHIFT);
        let shift = total - std::mem::replace(&mut self.shifts[k], total);
        for at in (0..t.n).filter(|&at| at != k) {
            t[(at, k)] = shifted(t[(at, k)], shift);
            t[(k, at)] = shifted(t[(k, at)], -shift);
        }
        shift != 0
    }
}
