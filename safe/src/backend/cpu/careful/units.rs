//! The scaling under which a suspect is factored: a power of two for each row and each column.

use crate::backend::cpu::equilibrate::Shifts;
use crate::backend::cpu::range::{exponent_of, shifted};
use crate::backend::cpu::scalar::Scalar;

/// The statistic of a row's or a column's exponents that equilibration brings to zero.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Aim {
    /// The greatest exponent. It misleads if one column outweighs all others and has zeros.
    Greatest,
    /// The mean exponent of the nonzero entries. It misleads if some entries are nearly zero.
    Mean,
}

impl Aim {
    fn shift(self, exponents: impl Iterator<Item = i32>) -> i32 {
        match self {
            Self::Greatest => -exponents.max().unwrap_or(0),
            Self::Mean => {
                let (sum, count) =
                    exponents.fold((0, 0), |(sum, count), exponent| (sum + exponent, count + 1));
                -sum / count.max(1)
            }
        }
    }
}

/// Element (i, j) is scaled by 2^(`rows[i]` + `cols[j]`).
pub(super) struct Units {
    pub(super) rows: Vec<i32>,
    pub(super) cols: Vec<i32>,
}

impl Units {
    pub(super) fn of(shifts: Option<Shifts<'_>>, n: usize) -> Self {
        let rows = (0..n).map(|row| shifts.map_or(0, |shifts| shifts.row(row))).collect();
        Self { rows, cols: (0..n).map(|col| shifts.map_or(0, |shifts| shifts.col(col))).collect() }
    }

    /// Afterwards, the largest entry of each row and each column is near 1.
    pub(super) fn equilibrating<T: Scalar>(a: &[T], n: usize, first_aim: Aim) -> Self {
        /// Each sweep carries the scaling one row further along a band.
        const MEAN_SWEEPS: usize = 8;
        let sweeps = if first_aim == Aim::Mean { MEAN_SWEEPS } else { 0 };
        let Self { mut rows, mut cols } = Self::of(None, n);
        for aim in std::iter::repeat_n(Aim::Mean, sweeps).chain([Aim::Greatest]) {
            for (row, shift) in rows.iter_mut().enumerate() {
                *shift = aim.shift((0..n).filter_map(|col| Some(exponent_of(a[col * n + row])? + cols[col])));
            }
            for (col, shift) in cols.iter_mut().enumerate() {
                *shift = aim.shift((0..n).filter_map(|row| Some(exponent_of(a[col * n + row])? + rows[row])));
            }
        }
        Self { rows, cols }
    }

    pub(super) fn scale<T: Scalar>(&self, scaled: &mut [T], a: &[T]) {
        let n = self.rows.len();
        for (at, (scaled, &entry)) in scaled.iter_mut().zip(a).enumerate() {
            let shift = self.rows[at % n] + self.cols[at / n];
            *scaled = if shift == 0 { entry } else { shifted(entry, shift) };
        }
    }
}

/// The spread between the rows' greatest or mean exponents, as `aim` selects. `None` if a row is all zeros.
pub(super) fn row_spread<T: Scalar>(a: &[T], n: usize, aim: Aim) -> Option<i32> {
    let shift = |row: usize| {
        let mut exponents = a[row..].iter().step_by(n).filter_map(|&entry| exponent_of(entry)).peekable();
        exponents.peek().is_some().then(|| aim.shift(exponents))
    };
    let shifts = (0..n).map(shift).collect::<Option<Vec<_>>>()?;
    Some(shifts.iter().max()? - shifts.iter().min()?)
}
