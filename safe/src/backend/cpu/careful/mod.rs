//! The slow path, for the matrices that do not pass the screen; see `backend/screen.rs`. The GPU has the same
//! in `careful.cuh`.

mod attempt;
mod units;

use super::equilibrate::shift_elements;
use super::range::Wide;
use super::scalar::{Scalar, all_finite};
use super::screen::probe_entry;
use super::solve::{Factors, judge};
use crate::Result;
use crate::backend::RightHandSides;
use crate::backend::screen::{
    BALANCED_EXPONENTS, CONVERGED_ERROR, FEW_RHS, MIXED_EXPONENTS, MOST_ERROR, MOST_SPREAD_PER_BIT,
};
use crate::types::Code;
use attempt::{Convergence, Lu, Scaled, copy_of};
use faer::Par;
use units::{Aim, Units, row_spread};

/// The outcome of LU with partial pivoting.
#[derive(Clone, Copy)]
pub(super) struct FirstTry<'a, T> {
    /// The factors can be used only if this is `Ok`.
    pub(super) verdict: Code,
    pub(super) factors: Factors<'a, T>,
}

impl<T: Scalar> FirstTry<'_, T> {
    fn scaled(self, a: &[T]) -> Result<Scaled<T>> {
        Scaled::new(a, Units::of(self.factors.shifts, self.factors.n))
    }

    /// The equilibrations with which complete pivoting could do better. There are none if the first try was
    /// stable.
    fn aims_left(self, a: &[T]) -> &'static [Aim] {
        let is_sound = matches!(self.verdict, Code::Ok | Code::Singular);
        let [of_greatest, of_mean] = [Aim::Greatest, Aim::Mean].map(|aim| row_spread(a, self.factors.n, aim));
        match of_greatest.max(of_mean).map(|spread| spread <= BALANCED_EXPONENTS) {
            None => &[],
            Some(true) if is_sound => &[],
            Some(true) => &[Aim::Greatest],
            Some(false) => &[Aim::Mean, Aim::Greatest],
        }
    }

    fn can_be_refined(self, a: &[T]) -> bool {
        let most_spread = MOST_SPREAD_PER_BIT * (2.0 / T::DTYPE.ulp()).log2();
        self.verdict == Code::Ok
            && row_spread(a, self.factors.n, Aim::Greatest)
                .is_some_and(|spread| f64::from(spread) <= most_spread)
    }

    /// The largest probe error at which the first try's inverse is accepted, or `None` if a probe cannot
    /// vouch for it.
    fn most_inverse_error(self, a: &[T]) -> Option<f64> {
        let excess = (row_spread(a, self.factors.n, Aim::Greatest)? - MIXED_EXPONENTS).max(0);
        // Shifted columns hide the spread of the rows from the probe.
        let can_tell = self.verdict == Code::Ok && (excess == 0 || self.factors.shifts.is_none());
        can_tell.then(|| (MOST_ERROR * 0.5f64.powi(excess)).max((T::DTYPE.ulp() / 2.0).powf(0.75)))
    }
}

fn eliminate_again<T: Scalar>(a: &[T], n: usize, aim: Aim) -> Result<Option<(Scaled<T>, Lu<T>)>> {
    let scaled = Scaled::new(a, Units::equilibrating(a, n, aim))?;
    Ok(Lu::with_complete_pivoting(copy_of(&scaled.a)?, n).map(|lu| (scaled, lu)))
}

/// How the systems with one matrix are solved.
pub(super) enum Solver<'a, T> {
    Trusted(Factors<'a, T>),
    Refining(Box<Refinement<T>>),
    Failed(Code),
}

impl<T: Scalar> Solver<'_, T> {
    #[inline(never)]
    pub(super) fn solve(&self, x: &mut [T], b: &[T], par: Par) -> Code {
        match self {
            Self::Trusted(factors) => factors.solve(x, RightHandSides::Columns(b), par),
            Self::Refining(refinement) => refinement.solve(x, b),
            Self::Failed(code) => *code,
        }
    }
}

/// Factors with which refinement converges.
pub(super) struct Refinement<T> {
    scaled: Scaled<T>,
    lu: Lu<T>,
    convergence: Convergence,
}

fn solving_with<T: Scalar>(lu: &Lu<T>) -> impl Fn(&[T]) -> Vec<T> + Copy {
    move |b| {
        let mut x = b.to_vec();
        lu.solve(&mut x, RightHandSides::Columns(b));
        x
    }
}

impl<T: Scalar> Refinement<T> {
    fn new((scaled, lu): (Scaled<T>, Lu<T>)) -> Option<Self> {
        let convergence = scaled.convergence(solving_with(&lu)(&scaled.probe()), None, solving_with(&lu))?;
        Some(Self { scaled, lu, convergence })
    }

    /// Whether solutions have several correct digits without refinement. A second probe guards against a
    /// lucky first one.
    fn is_needless(&self) -> bool {
        let is_sharp = |convergence: Convergence| convergence.first_error <= CONVERGED_ERROR;
        let solve = solving_with(&self.lu);
        let mut scrambled = solve(&self.scaled.probe());
        let n = scrambled.len();
        scrambled.iter_mut().enumerate().for_each(|(row, value)| *value *= T::of(probe_entry(n + row)));
        is_sharp(self.convergence) && self.scaled.convergence(scrambled, None, solve).is_some_and(is_sharp)
    }

    #[inline(never)]
    fn solve(&self, x: &mut [T], b: &[T]) -> Code {
        let (n, is_quick) = (self.scaled.units.rows.len(), self.convergence.is_quick);
        let columns = x.chunks_exact_mut(n).zip(b.chunks_exact(n));
        let mut outcomes =
            columns.map(|(x, b)| self.scaled.solve_column(x, b, solving_with(&self.lu), is_quick));
        outcomes.find(|&outcome| outcome != Code::Ok).unwrap_or(Code::Ok)
    }
}

/// Chooses how to solve with the suspect `a` for `rhs_count` right-hand sides.
#[cold]
pub(super) fn solver<'a, T: Scalar>(
    a: &[T],
    first: FirstTry<'a, T>,
    rhs_count: usize,
) -> Result<Solver<'a, T>> {
    if !all_finite(a) {
        return Ok(Solver::Failed(Code::NotFinite));
    }
    let mut latest = None;
    if first.can_be_refined(a) {
        latest = Refinement::new((first.scaled(a)?, Lu::copy_of(first.factors)?));
        if rhs_count > FEW_RHS && latest.as_ref().is_some_and(Refinement::is_needless) {
            return Ok(Solver::Trusted(first.factors));
        }
    }
    let is_settled =
        |latest: &Option<Refinement<T>>| latest.as_ref().is_some_and(|it| it.convergence.is_quick);
    let aims = if is_settled(&latest) { &[] } else { first.aims_left(a) };
    for &aim in aims {
        latest = eliminate_again(a, first.factors.n, aim)?.and_then(Refinement::new);
        if is_settled(&latest) {
            break;
        }
    }
    Ok(latest.map_or(Solver::Failed(Code::Singular), |refinement| Solver::Refining(Box::new(refinement))))
}

/// Inverts the suspect `a`. If the first try is `Ok`, `x` holds the inverse of the equilibrated matrix on
/// entry.
#[cold]
pub(super) fn invert<T: Scalar>(x: &mut [T], a: &[T], first: FirstTry<'_, T>) -> Result<Code> {
    let n = first.factors.n;
    if !all_finite(a) {
        return Ok(Code::NotFinite);
    }
    if let Some(most_error) = first.most_inverse_error(a)
        && let Some(outcome) = accept_inverse(x, &first.scaled(a)?, most_error)
    {
        return Ok(outcome);
    }
    for &aim in first.aims_left(a) {
        let Some((scaled, lu)) = eliminate_again(a, n, aim)? else { continue };
        lu.solve(x, RightHandSides::Identity);
        if let Some(outcome) = accept_inverse(x, &scaled, MOST_ERROR) {
            return Ok(outcome);
        }
    }
    Ok(Code::Singular)
}

/// If the inverse of the scaled matrix is within `most_error`, turns it into that of the original one.
fn accept_inverse<T: Scalar>(x: &mut [T], scaled: &Scaled<T>, most_error: f64) -> Option<Code> {
    let Units { rows, cols } = &scaled.units;
    let multiply = |b: &[T]| {
        let mut product = vec![T::of(0.0); b.len()];
        for (column, &factor) in x.chunks_exact(b.len()).zip(b) {
            product.iter_mut().zip(column).for_each(|(sum, &entry)| *sum += entry * factor);
        }
        product
    };
    let probe = scaled.probe();
    let convergence = scaled.convergence(multiply(&probe), None, multiply)?;
    let is_small_beside_its_terms = || {
        let again = scaled.convergence(multiply(&probe), Some(&largest_terms(x, &probe)), multiply);
        again.is_some_and(|again| again.first_error <= most_error)
    };
    let is_proven = convergence.is_quick && convergence.first_error <= most_error;
    (is_proven || (convergence.may_be_overstated && is_small_beside_its_terms())).then(|| {
        shift_elements(x, rows.len(), |row, col| cols[row] + rows[col]);
        judge(x)
    })
}

/// The size of the largest term in each entry of the product of a square matrix and a column.
fn largest_terms<T: Scalar>(matrix: &[T], factors: &[T]) -> Vec<T> {
    let mut terms = vec![T::of(0.0); factors.len()];
    for (column, &factor) in matrix.chunks_exact(factors.len()).zip(factors) {
        for (largest, &entry) in terms.iter_mut().zip(column) {
            *largest = T::of(largest.size().max((entry * factor).size()));
        }
    }
    terms
}

/// The determinant of a finite matrix whose LU with partial pivoting has grown too much or overflowed.
#[cold]
pub(super) fn determinant<T: Scalar>(a: &[T], n: usize) -> Result<Wide> {
    let Some((Scaled { units, .. }, lu)) = eliminate_again(a, n, Aim::Greatest)? else {
        return Ok(Wide::new(0.0, 0));
    };
    Ok(lu.determinant() * Wide::new(1.0, -units.rows.iter().chain(&units.cols).sum::<i32>()))
}
