//! The cheap screen of an elimination; see `backend/screen.rs`. The GPU has the same in `screen.cuh`.

use super::scalar::Scalar;
use crate::backend::screen::{GROWTH_PER_ORDER, SUSPECT_ERROR};
use crate::types::Code;

/// Independent running results let the compiler vectorise a fold.
const LANES: usize = 8;

/// What an LU factorisation has found.
#[derive(Clone, Copy)]
pub(super) struct Findings {
    pub(super) outcome: Code,
    /// `Ok`, `Grown` or `Ruined`.
    growth: Code,
    /// An estimate of the elimination's absolute backward error, in multiples of the unit roundoff.
    rounding: f64,
}

impl Findings {
    pub(super) const NOT_FINITE: Self =
        Self { outcome: Code::NotFinite, growth: Code::Ok, rounding: f64::NAN };

    /// `column_sizes` holds the largest `abs1` in each column of the matrix before it was factored into `lu`.
    #[inline(always)]
    pub(super) fn of<T: Scalar>(outcome: Code, lu: &[T], column_sizes: &[f64]) -> Self {
        let n = column_sizes.len();
        let (mut growth, mut rounding) = (Code::Ok, 0.0);
        for (k, &column_size) in column_sizes.iter().enumerate() {
            let pivot = lu[k * n + k].size();
            if pivot > GROWTH_PER_ORDER * n as f64 * column_size && growth == Code::Ok {
                growth = if k + 1 == n { Code::Grown } else { Code::Ruined };
            }
            rounding = larger(larger(rounding, pivot), (n as f64).sqrt() * column_size);
        }
        Self { outcome, growth, rounding }
    }

    /// Whether the factors can be solved with, and otherwise why not. Growth can be the cause of a zero
    /// pivot.
    #[inline(always)]
    pub(super) fn verdict(self) -> Code {
        match (self.outcome, self.growth) {
            (Code::Ok, growth) | (Code::Singular, growth @ Code::Ruined) => growth,
            (failure, _) => failure,
        }
    }

    /// Whether the results could lack a correct digit, given the inverse, or a solution whose norm estimates
    /// the inverse's.
    #[inline(always)]
    pub(super) fn is_suspect<T: Scalar>(self, inverse: &[T]) -> bool {
        let add_square = |sum: f64, value: T| sum + value.size() * value.size();
        let squares = fold_in_lanes(inverse, add_square, |a, b| a + b);
        // The comparison is false for NaN.
        let passes = (T::DTYPE.ulp() / 2.0 * self.rounding).powi(2) * squares <= SUSPECT_ERROR.powi(2);
        !passes
    }
}

#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

/// `merge` joins the results of two lanes, each of which starts from 0.
#[inline(always)]
fn fold_in_lanes<T: Scalar>(
    values: &[T],
    fold: impl Fn(f64, T) -> f64,
    merge: impl Fn(f64, f64) -> f64,
) -> f64 {
    let (rounds, rest) = values.as_chunks::<LANES>();
    let last = rest.iter().fold(0.0, |result, &value| fold(result, value));
    if rounds.is_empty() {
        return last;
    }
    let mut lanes = [0.0; LANES];
    for round in rounds {
        lanes.iter_mut().zip(round).for_each(|(lane, &value)| *lane = fold(*lane, value));
    }
    lanes.into_iter().fold(last, merge)
}

#[inline(always)]
pub(super) fn largest_size<T: Scalar>(values: &[T]) -> f64 {
    fold_in_lanes(values, |most, value| larger(most, value.size()), larger)
}

/// Entry `at` of a fixed right-hand side without any pattern. Its magnitude is from 0.5 to 1.5.
#[inline(always)]
pub(super) fn probe_entry(at: usize) -> f64 {
    let spread = (at as u32).wrapping_add(1).wrapping_mul(0x9e37_79b9);
    let bits = (spread ^ (spread >> 15)).wrapping_mul(0x85eb_ca6b);
    let magnitude = 0.5 + f64::from((bits >> 15) & 0xffff) / 65536.0;
    if bits >> 31 == 0 { magnitude } else { -magnitude }
}

/// Fills `probe` with a solution that is about as large as the inverse. As in LINPACK's estimate of the
/// condition, each step gives its entry of the right-hand side the sign that makes the unknown larger.
#[inline(always)]
pub(super) fn solve_for_growth<T: Scalar>(probe: &mut [T], lu: &[T], pushes: &mut [f64]) {
    let n = probe.len();
    let pushed = |sum: T, by: f64| sum + T::of(by.copysign(sum.widen().re));
    probe.fill(T::of(0.0));
    // The compiler unrolls these loops over indices for a constant order, but not the same ones over chunks.
    for k in 0..n {
        let column = &lu[k * n..][..n];
        let known = pushed(probe[k], probe_entry(k));
        pushes[k] = known.size();
        probe[k] = T::of(0.0);
        probe[k + 1..].iter_mut().zip(&column[k + 1..]).for_each(|(sum, &entry)| *sum -= entry * known);
    }
    for k in (0..n).rev() {
        let column = &lu[k * n..][..n];
        let known = pushed(probe[k], pushes[k]) * column[k].reciprocal();
        probe[k] = known;
        probe[..k].iter_mut().zip(column).for_each(|(sum, &entry)| *sum -= entry * known);
    }
}
