//! Inverses and solves in one step: an elimination, the screen, and the slow path for the suspects.

use super::batch::{Chunk, Inputs, LARGEST_UNBLOCKED, alone, with_order};
use super::careful::{self, FirstTry, Solver};
use super::equilibrate::{Lines, Shifts};
use super::factor::LuWork;
use super::scalar::Scalar;
use super::screen::{Findings, solve_for_growth};
use super::solve::{Factors, judge};
use crate::Result;
use crate::backend::{Input, RightHandSides};
use crate::storage::{Array, Codes, zeroed_vec};
use crate::types::Code;
use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::lu::partial_pivoting::inverse;
use faer::{MatMut, MatRef, Par, perm::PermRef};

pub(super) fn invert<T: Scalar>(x: &mut Array, a: Input<'_>, codes: &mut Codes) -> Result<()> {
    let (n, a) = (x.shape.rows, Inputs::<T>::if_separate(a));
    let chunk = Chunk::new(x.shape.batch, x.span.host_mut()).with_codes(codes, ());
    chunk.spread((n * n).saturating_mul(2 * n), &|chunk, par| {
        let more = if n > LARGEST_UNBLOCKED {
            inverse::inverse_scratch::<usize, T>(n, par)
        } else {
            StackReq::EMPTY
        };
        let elimination = &mut Elimination::new(n, par, more)?;
        let original = &mut zeroed_vec::<T>(if a.is_none() { n * n } else { 0 })?;
        with_order!(
            n,
            chunk.try_each_with_memory(|index, x, ()| {
                let a = a.map_or_else(
                    || {
                        original.copy_from_slice(x);
                        &original[..]
                    },
                    |a| a.at(index),
                );
                elimination.invert(x, a, n)
            })
        )
    })
}

pub(super) fn solve<T: Scalar>(x: &mut Array, a: &Array, b: &Array, codes: &mut Codes) -> Result<()> {
    let (batch, n, cols) = (x.shape.batch, x.shape.rows, x.shape.cols);
    let (is_shared, a, b) = (a.shape.batch < batch, Inputs::<T>::of(a), Inputs::<T>::of(b));
    let chunk = Chunk::new(batch, x.span.host_mut()).with_codes(codes, ());
    if is_shared {
        let (mut elimination, cost) = (None, n * n * n);
        let solver = alone(cost, |par| {
            Option::insert(&mut elimination, Elimination::new(n, par, StackReq::EMPTY)?).solver(
                a.at(0),
                n,
                batch * cols,
            )
        })?;
        return chunk.spread((n * n).saturating_mul(cols), &|chunk, par| {
            chunk.try_each(|index, x, ()| solver.solve(x, b.at(index), par));
            Ok(())
        });
    }
    chunk.spread((n * n).saturating_mul(n + cols), &|chunk, par| {
        let elimination = &mut Elimination::new(n, par, StackReq::EMPTY)?;
        with_order!(
            n,
            chunk.try_each_with_memory(|index, x, ()| {
                elimination.solve(x, a.at(index), b.at(index), n, par)
            })
        )
    })
}

/// LU factors, in memory that is reused for each matrix. They stay equilibrated, so they are in range even
/// where the original matrix's factors are not.
pub(super) struct Elimination<T> {
    lu: Vec<T>,
    pivots: Vec<i32>,
    work: LuWork,
    probe: Vec<T>,
    pushes: Vec<f64>,
}

impl<T: Scalar> Elimination<T> {
    pub(super) fn new(n: usize, par: Par, more: StackReq) -> Result<Self> {
        Ok(Self {
            lu: zeroed_vec(n * n)?,
            pivots: zeroed_vec(n)?,
            work: LuWork::new::<T>(n, par, more)?,
            probe: zeroed_vec(n)?,
            pushes: zeroed_vec(n)?,
        })
    }

    #[inline(always)]
    pub(super) fn factor(&mut self, a: &[T], n: usize) -> Findings {
        self.lu[..n * n].copy_from_slice(a);
        self.work.factor(&mut self.lu, n, &mut self.pivots, Lines::RowsAndColumns)
    }

    #[inline(always)]
    pub(super) fn factors(&self, n: usize) -> Factors<'_, T> {
        Factors::lu(&self.lu[..n * n], &self.pivots[..n], Shifts::if_any(&self.work.shifts))
    }

    /// Factors `a` and screens it. Gives the verdict of a suspect, and nothing if the factors can be trusted.
    #[inline(always)]
    fn factor_for_solving(&mut self, a: &[T], n: usize) -> Option<Code> {
        let found = self.factor(a, n);
        let (verdict, probe) = (found.verdict(), &mut self.probe[..n]);
        solve_for_growth(probe, &self.lu[..n * n], &mut self.pushes[..n]);
        let is_trusted = verdict == Code::Ok && !found.is_suspect(probe) && self.factors(n).shifts.is_none();
        (!is_trusted).then_some(verdict)
    }

    /// Factors `a`, and chooses how to solve with it for `rhs_count` right-hand sides.
    fn solver(&mut self, a: &[T], n: usize, rhs_count: usize) -> Result<Solver<'_, T>> {
        match self.factor_for_solving(a, n) {
            None => Ok(Solver::Trusted(self.factors(n))),
            Some(verdict) => careful::solver(a, FirstTry { verdict, factors: self.factors(n) }, rhs_count),
        }
    }

    /// Trusted factors bypass `Solver`, which would hide a constant `n` from the compiler.
    #[inline(always)]
    fn solve(&mut self, x: &mut [T], a: &[T], b: &[T], n: usize, par: Par) -> Result<Code> {
        let Some(verdict) = self.factor_for_solving(a, n) else {
            return Ok(Factors { shifts: None, ..self.factors(n) }.solve(x, RightHandSides::Columns(b), par));
        };
        let solver = careful::solver(a, FirstTry { verdict, factors: self.factors(n) }, b.len() / n)?;
        Ok(solver.solve(x, b, par))
    }

    #[inline(always)]
    fn invert(&mut self, x: &mut [T], a: &[T], n: usize) -> Result<Code> {
        let found = self.factor(a, n);
        let mut verdict = found.verdict();
        if verdict == Code::Ok {
            verdict = self.invert_scaled(x, n);
        }
        let factors = self.factors(n);
        if verdict == Code::Ok && !found.is_suspect(&x[..n * n]) && factors.shifts.is_none() {
            return Ok(Code::Ok);
        }
        careful::invert(x, a, FirstTry { verdict, factors })
    }

    /// Inverts the matrix as it was equilibrated.
    #[inline(always)]
    fn invert_scaled(&mut self, x: &mut [T], n: usize) -> Code {
        if n <= LARGEST_UNBLOCKED {
            return Factors { shifts: None, ..self.factors(n) }.solve(x, RightHandSides::Identity, Par::Seq);
        }
        self.invert_large(x, n);
        judge(x)
    }

    #[inline(never)]
    fn invert_large(&mut self, x: &mut [T], n: usize) {
        let scratch = &mut self.work.scratch;
        let (lu, [forward, backward]) =
            (MatRef::from_column_major_slice(&self.lu, n, n), &scratch.permutations);
        let (x, permutation) =
            (MatMut::from_column_major_slice_mut(x, n, n), PermRef::new_checked(forward, backward, n));
        inverse::inverse(x, lu, lu, permutation, scratch.par, MemStack::new(&mut scratch.stack));
    }
}
