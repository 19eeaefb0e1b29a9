//! Solves from factors.

use super::batch::{Chunk, Inputs, LARGEST_UNBLOCKED};
use super::equilibrate::{Shifts, shift_column, shift_elements};
use super::range::{all_ordinary, column_shift, is_ordinary};
use super::scalar::{Scalar, all_finite};
use super::wide_substitution::solve_wide;
use crate::backend::{Factor, Form, RightHandSides};
use crate::storage::{Array, Codes};
use crate::types::{Code, Op};
use crate::{Result, Triangle};
use faer::linalg::triangular_solve as trsm;
use faer::{Conj, MatMut, MatRef, Par};

pub(super) fn substitute<T: Scalar>(
    x: &mut Array,
    factor: Factor<'_>,
    b: RightHandSides<&Array>,
    codes: &mut Codes,
) -> Result<()> {
    let (n, cols, batch) = (x.shape.rows, x.shape.cols, factor.array.shape.batch);
    let (factors, b) = (Inputs::<T>::of(factor.array), b.map(Inputs::<T>::of));
    let earlier = factor.codes.map(|codes| Code::from_bytes(codes.host())).transpose()?;
    let earlier = earlier.map(|codes| Inputs::new(codes, batch));
    let (triangles, pivots): (_, &[i32]) = match factor.form {
        Form::Lu { pivots } => (LU_TRIANGLES, pivots.host()),
        Form::Cholesky => ((Some((Triangle::Lower, Op::Plain)), (Triangle::Lower, Op::Adjoint)), &[]),
        Form::Triangular(triangle, op) => ((None, (triangle, op)), &[]),
    };
    let pivots = Inputs::new(pivots, batch);
    let chunk = Chunk::new(x.shape.batch, x.span.host_mut()).with_codes(codes, ());
    chunk.spread((n * n).saturating_mul(cols), &|chunk, par| {
        chunk.try_each(|index, x, ()| {
            let a = factors.at(index);
            let outcome = match factor.form {
                Form::Triangular(triangle, _) => screen(a, n, triangle),
                Form::Lu { .. } | Form::Cholesky => earlier.map_or(Code::Ok, |earlier| earlier.at(index)[0]),
            };
            if outcome != Code::Ok {
                return outcome;
            }
            Factors { a, n, triangles, pivots: pivots.at(index), shifts: None }.solve(
                x,
                b.map(|b| b.at(index)),
                par,
            )
        });
        Ok(())
    })
}

/// The first of two triangles that a solve goes through, if there are two, and the last one.
type Triangles = (Option<(Triangle, Op)>, (Triangle, Op));

const LU_TRIANGLES: Triangles = (Some((Triangle::UnitLower, Op::Plain)), (Triangle::Upper, Op::Plain));

/// One matrix's factors.
#[derive(Clone, Copy)]
pub(super) struct Factors<'a, T> {
    pub(super) a: &'a [T],
    pub(super) n: usize,
    pub(super) triangles: Triangles,
    pub(super) pivots: &'a [i32],
    pub(super) shifts: Option<Shifts<'a>>,
}

impl<'a, T: Scalar> Factors<'a, T> {
    #[inline(always)]
    pub(super) fn lu(a: &'a [T], pivots: &'a [i32], shifts: Option<Shifts<'a>>) -> Self {
        Self { a, n: pivots.len(), triangles: LU_TRIANGLES, pivots, shifts }
    }

    /// Solves for `b` into `x`.
    #[inline(always)]
    pub(super) fn solve(&self, x: &mut [T], b: RightHandSides<&[T]>, par: Par) -> Code {
        let Self { a, n, triangles: (first, (last_triangle, last_op)), .. } = *self;
        load(x, b, n);
        let is_extreme = self.shifts.is_some() || b.stored().is_some_and(|b| !all_ordinary(b));
        let rhs_shifts = is_extreme.then(|| self.scale_each_rhs(x));
        x.chunks_exact_mut(n).for_each(|column| self.swap_rows(column));
        if let Some((triangle, op)) = first {
            solve_triangle(x, a, n, triangle, op, par);
        }
        solve_triangle(x, a, n, last_triangle, last_op, par);
        if let Some(rhs_shifts) = rhs_shifts {
            shift_elements(x, n, |row, col| {
                self.shifts.map_or(0, |shifts| shifts.col(row)) - rhs_shifts[col]
            });
        }

        let has_extreme_pivot = !last_triangle.is_unit() && !(0..n).all(|k| is_ordinary(a[k * n + k]));
        if !has_extreme_pivot && all_finite(x) {
            return Code::Ok;
        }
        // Scaled factors are in range already.
        if self.shifts.is_none() {
            self.solve_again(x, b, has_extreme_pivot);
        }
        judge(x)
    }

    /// Applies the factors' row shifts, and brings each extreme column near 1. Gives each column's shift.
    #[cold]
    fn scale_each_rhs(&self, x: &mut [T]) -> Vec<i32> {
        let row_shift = |row| self.shifts.map_or(0, |shifts| shifts.row(row));
        let scale = |column: &mut [T]| {
            let shift = column_shift(column, row_shift);
            shift_column(column, |row| row_shift(row) + shift);
            shift
        };
        x.chunks_exact_mut(self.n).map(scale).collect()
    }

    /// Solves the columns that are not finite again with unbounded exponents, or all if `every_column`.
    #[cold]
    fn solve_again(&self, x: &mut [T], b: RightHandSides<&[T]>, every_column: bool) {
        for (col, column) in x.chunks_exact_mut(self.n).enumerate() {
            if !every_column && all_finite(column) {
                continue;
            }
            for (row, value) in column.iter_mut().enumerate() {
                *value = match b {
                    RightHandSides::Identity => T::of(f64::from(row == col)),
                    RightHandSides::Columns(b) => b[col * self.n + row],
                };
            }
            if all_finite(column) {
                solve_wide(column, self);
            }
            // One failed column fails the matrix.
            if !all_finite(column) {
                return;
            }
        }
    }

    #[inline(always)]
    pub(super) fn swap_rows(&self, column: &mut [T]) {
        self.pivots.iter().enumerate().for_each(|(k, &pivot)| column.swap(k, pivot as usize - 1));
    }
}

/// Element (`row`, `col`) of a matrix of order `n`, read through `op`.
#[inline(always)]
pub(super) fn entry<T: Scalar>(a: &[T], n: usize, op: Op, row: usize, col: usize) -> T {
    match op {
        Op::Plain => a[col * n + row],
        Op::Transposed => a[row * n + col],
        Op::Adjoint => a[row * n + col].conjugated(),
    }
}

fn screen<T: Scalar>(a: &[T], n: usize, triangle: Triangle) -> Code {
    let skip = usize::from(triangle.is_unit());
    let finite = a.chunks_exact(n).enumerate().all(|(k, column)| {
        all_finite(if triangle.is_lower() { &column[k + skip..] } else { &column[..k + 1 - skip] })
    });
    match finite {
        false => Code::NotFinite,
        true if skip == 0 && a.iter().step_by(n + 1).any(|&pivot| pivot == T::of(0.0)) => Code::Singular,
        true => Code::Ok,
    }
}

#[inline(always)]
pub(super) fn judge<T: Scalar>(x: &[T]) -> Code {
    if all_finite(x) { Code::Ok } else { Code::NotFinite }
}

#[inline(always)]
fn load<T: Scalar>(x: &mut [T], b: RightHandSides<&[T]>, n: usize) {
    match b {
        RightHandSides::Columns(b) => x.copy_from_slice(b),
        RightHandSides::Identity => {
            x[..n * n].fill(T::of(0.0));
            (0..n).for_each(|k| x[k * n + k] = T::of(1.0));
        }
    }
}

#[inline(always)]
pub(super) fn solve_triangle<T: Scalar>(
    x: &mut [T],
    a: &[T],
    n: usize,
    triangle: Triangle,
    op: Op,
    par: Par,
) {
    if n > LARGEST_UNBLOCKED {
        return large_triangle(x, a, n, triangle, op, par);
    }
    let entry = |row, col| entry(a, n, op, row, col);
    let forward = triangle.is_lower() == (op == Op::Plain);
    for step in 0..n {
        let (k, rest) = if forward { (step, step + 1..n) } else { (n - 1 - step, 0..n - 1 - step) };
        let scale = if triangle.is_unit() { None } else { Some(entry(k, k).reciprocal()) };
        for column in x.chunks_exact_mut(n) {
            let known = scale.map_or(column[k], |scale| column[k] * scale);
            column[k] = known;
            rest.clone().for_each(|row| column[row] -= entry(row, k) * known);
        }
    }
}

#[inline(never)]
fn large_triangle<T: Scalar>(x: &mut [T], a: &[T], n: usize, triangle: Triangle, op: Op, par: Par) {
    let (cols, a) = (x.len() / n, MatRef::from_column_major_slice(a, n, n));
    let (x, a) =
        (MatMut::from_column_major_slice_mut(x, n, cols), if op == Op::Plain { a } else { a.transpose() });
    let conj = if op == Op::Adjoint { Conj::Yes } else { Conj::No };
    match (triangle.is_lower() == (op == Op::Plain), triangle.is_unit()) {
        (true, false) => trsm::solve_lower_triangular_in_place_with_conj(a, conj, x, par),
        (true, true) => trsm::solve_unit_lower_triangular_in_place_with_conj(a, conj, x, par),
        (false, false) => trsm::solve_upper_triangular_in_place_with_conj(a, conj, x, par),
        (false, true) => trsm::solve_unit_upper_triangular_in_place_with_conj(a, conj, x, par),
    }
}
