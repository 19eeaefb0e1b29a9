//! General matrices in an expression: their eigenvalues, their exponential, and banded systems.

use super::recording::record;
use super::{Expr, IsExpr, expect};
use crate::types::shapes;
use crate::{Axis, Element};
use compiler::ops::Operation;
use compiler::types::Factoring;
use std::fmt;

/// Up to this order, a banded system is solved as a dense one, which stays in the kernel of its formula.
const LARGEST_AS_DENSE: usize = 8;

/// As the same methods of [`Matrix`](crate::Matrix). A matrix that holds NaN or infinity fails.
impl<T: Element> Expr<T> {
    /// The eigenvalues and eigenvectors of square matrices. The vectors are computed only if they are used.
    #[track_caller]
    pub fn eig(self) -> EigExpr<T> {
        let [vectors, values] = record(Operation::Factoring(Factoring::Eig), &[self.handle]);
        EigExpr { values: Expr::new(values), vectors: Expr::new(vectors) }
    }

    /// The eigenvalues, as one column for each matrix.
    #[track_caller]
    pub fn eigvals(self) -> Expr<T::Complex> {
        self.eig().values
    }

    /// The matrix exponential. One that overflows fails.
    #[track_caller]
    pub fn expm(self) -> Self {
        Self::of(Operation::Factoring(Factoring::Exponential), &[self.handle])
    }

    /// The solution of A · X = B, where row i of `self` has the entries (i, i − `below`) to (i, i + `above`)
    /// of A.
    #[track_caller]
    pub fn solve_banded(self, below: usize, above: usize, b: impl IsExpr<T>) -> Self {
        let b = b.into_expr();
        let x = shapes::banded_solution(self.known_shape(), [below, above], b.known_shape());
        let n = self.known_shape().rows;
        let is_small = x.is_ok() && (1..=LARGEST_AS_DENSE).contains(&n);
        expect(x.map(drop));
        if !is_small {
            return Self::of(Operation::Factoring(Factoring::BandedSolve(below)), &[self.handle, b.handle]);
        }
        let entry = |row: usize, col: usize| {
            let diagonal = (col + below).checked_sub(row).filter(|&diagonal| diagonal <= below + above);
            diagonal.map_or_else(|| Self::zeros((1, 1)), |diagonal| self.at(row, diagonal))
        };
        let column =
            |col: usize| Self::concat(Axis::Rows, &Vec::from_iter((0..n).map(|row| entry(row, col))));
        Self::concat(Axis::Cols, &Vec::from_iter((0..n).map(column))).solve(b)
    }
}

/// Eigenvalues and eigenvectors of general matrices inside an expression, with the order and the phases of
/// [`Eig`](crate::Eig).
///
/// ```
/// use cusafe::{Axis, Device, Layout, Matrix};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[0.0f64, -4.0, 1.0, 0.0])?;
/// let spectral_radius = a.map(|a| a.eig().values().abs().max_over(Axis::Rows))?;
/// assert!((spectral_radius.get(0, 0, 0)? - 2.0).abs() < 1e-14);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "an expression computes nothing unless the closure returns it"]
pub struct EigExpr<T: Element> {
    values: Expr<T::Complex>,
    vectors: Expr<T::Complex>,
}

impl<T: Element> EigExpr<T> {
    /// The eigenvalues, as one column for each matrix.
    pub fn values(self) -> Expr<T::Complex> {
        self.values
    }

    /// The eigenvectors, in columns.
    pub fn vectors(self) -> Expr<T::Complex> {
        self.vectors
    }
}

impl<T: Element> fmt::Debug for EigExpr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EigExpr").field(&self.values).field(&self.vectors).finish()
    }
}
