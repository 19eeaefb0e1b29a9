//! QR factors and least squares in an expression.

use super::recording::record;
use super::{Expr, IsExpr, expect};
use crate::types::cutoff::{default_cutoff, usable_cutoff};
use crate::types::shapes;
use crate::{Axis, Element, Shape};
use compiler::ops::Operation;
use compiler::types::{Factoring, Fold};
use std::fmt;

/// As the same methods of [`Matrix`](crate::Matrix), for any shape and rank. A matrix that holds NaN or
/// infinity fails, as it does in a solve.
impl<T: Element> Expr<T> {
    /// The QR factors.
    #[track_caller]
    pub fn qr(self) -> QrExpr<T> {
        let [q, r] = record(Operation::Factoring(Factoring::Qr), &[self.handle]).map(Self::new);
        QrExpr { q, r }
    }

    /// The shortest `x` that minimises ‖`self` · x − b‖.
    #[track_caller]
    pub fn least_squares(self, b: impl IsExpr<T>) -> LeastSquaresExpr<T> {
        self.least_squares_with_cutoff(b, default_cutoff(T::DTYPE, self.known_shape()))
    }

    /// The same with a cut-off of the caller's. One that is not at least 0 and below 1 is a mistake.
    #[track_caller]
    pub fn least_squares_with_cutoff(self, b: impl IsExpr<T>, cutoff: f64) -> LeastSquaresExpr<T> {
        let b = b.into_expr();
        let (a_shape, b_shape) = (self.known_shape(), b.known_shape());
        // A row or a column of zeros changes no rank, and gives the factorisation something to work on.
        let padded = |value: Self, Shape { batch, rows, cols }| match rows.min(cols) {
            0 => Self::zeros((batch, rows.max(1), cols.max(1))),
            _ => value,
        };
        expect(shapes::least_squares(a_shape, b_shape).map(drop));
        let factoring = Factoring::LeastSquares(expect(usable_cutoff(T::DTYPE, cutoff)).to_bits());
        let operands = [padded(self, a_shape).handle, padded(b, b_shape).handle];
        let [x, ranks] = record(Operation::Factoring(factoring), &operands);
        let solution = Self::new(x).block(..a_shape.cols, ..b_shape.cols);
        LeastSquaresExpr { a: self, b, solution, ranks: Expr::new(ranks) }
    }
}

/// A = Q · R inside an expression, with the sign rule of [`Qr`](crate::Qr). Q is formed only if it is used.
///
/// ```
/// use cusafe::{Device, Layout, Matrix, fuse};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 1), Layout::ColMajor, &[-3.0, 4.0])?;
/// assert_eq!(fuse((&a,), |(a,)| a.qr().r())?.to_vec(Layout::ColMajor)?, [5.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "an expression computes nothing unless the closure returns it"]
pub struct QrExpr<T> {
    q: Expr<T>,
    r: Expr<T>,
}

impl<T: Element> QrExpr<T> {
    /// The thin Q.
    pub fn q(self) -> Expr<T> {
        self.q
    }

    /// R, with zeros under its diagonal.
    pub fn r(self) -> Expr<T> {
        self.r
    }
}

/// The results of least squares inside an expression.
///
/// ```
/// use cusafe::{Device, Layout, Matrix, fuse};
///
/// let a = Matrix::full(&Device::best()?, (2, 2), 1.0f64)?;
/// let has_full_rank = fuse((&a,), |(a,)| a.least_squares(a).ranks().eq(2))?;
/// assert_eq!(has_full_rank.count()?, 0);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "an expression computes nothing unless the closure returns it"]
pub struct LeastSquaresExpr<T> {
    a: Expr<T>,
    b: Expr<T>,
    solution: Expr<T>,
    ranks: Expr<u32>,
}

impl<T: Element> LeastSquaresExpr<T> {
    /// The shortest `x` that minimises ‖A · x − b‖, for each column of `b`.
    pub fn solution(self) -> Expr<T> {
        self.solution
    }

    /// The ranks, as a batch of 1×1 matrices. A problem that failed has 0.
    pub fn ranks(self) -> Expr<u32> {
        self.ranks
    }

    /// ‖A · x − b‖ for each column of `b`, as one row for each problem. It is computed from that product.
    #[track_caller]
    pub fn residual_norms(self) -> Expr<T::Real> {
        (self.a.matmul(self.solution) - self.b).fold_over(Axis::Rows, Fold::Hypot)
    }
}

impl<T: Element> fmt::Debug for QrExpr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("QrExpr").field(&self.q).field(&self.r).finish()
    }
}

impl<T: Element> fmt::Debug for LeastSquaresExpr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LeastSquaresExpr").field(&self.solution).finish()
    }
}
