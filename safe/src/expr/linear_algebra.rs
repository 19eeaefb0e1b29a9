//! Products, solves and determinants in an expression.

use super::recording::{Handle, record};
use super::{Expr, IsExpr, expect};
use crate::types::Op;
use crate::{Axis, Element, Error, Reason, Triangle};
use compiler::ops::Operation;
use compiler::types::Factoring;
use std::fmt;

/// Linear algebra, with the pivoting, the range and the accuracy of the same methods of
/// [`Matrix`](crate::Matrix).
///
/// A matrix that fails is NaN in that value alone. [`fuse`](crate::fuse) then gives an error, and
/// [`fuse_each`](crate::fuse_each) lists the matrix in its status.
///
/// ```
/// use cusafe::{Device, Layout, Matrix, fuse_each};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 1, 1), Layout::RowMajor, &[4.0, 0.0])?;
/// let (x, status) = fuse_each((&a,), |(a,)| a.inverse().is_finite().select(a.inverse(), -1.0))?;
/// assert_eq!(x.to_vec(Layout::RowMajor)?, [0.25, -1.0]);
/// assert_eq!(status.failures()?[0].index, 1);
/// # Ok::<(), cusafe::Error>(())
/// ```
impl<T: Element> Expr<T> {
    /// The matrix product.
    #[track_caller]
    pub fn matmul(self, rhs: impl IsExpr<T>) -> Self {
        Self::of(Operation::Product([Op::Plain; 2]), &[self.handle, rhs.into_expr().handle])
    }

    /// The cross products of the columns, which have 3 rows. Nothing is conjugated.
    #[track_caller]
    pub fn cross(self, rhs: impl IsExpr<T>) -> Self {
        let rhs = rhs.into_expr();
        let (own, other) = (self.known_shape(), rhs.known_shape());
        if (own.rows, other.rows) != (3, 3) {
            expect(Err::<(), _>(Error::shape(format!(
                "`cross` needs columns of 3 rows, not {own} and {other}"
            ))));
        }
        let (ax, ay, az) = (self.block(..1, ..), self.block(1..2, ..), self.block(2.., ..));
        let (bx, by, bz) = (rhs.block(..1, ..), rhs.block(1..2, ..), rhs.block(2.., ..));
        Self::concat(Axis::Rows, &[ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])
    }

    /// The `x` with `self · x = b`. One without a correct digit fails as singular.
    #[track_caller]
    pub fn solve(self, b: impl IsExpr<T>) -> Self {
        self.solving(Factoring::Solve, b)
    }

    /// This `triangle` of each matrix, to solve with.
    pub fn triangular(self, triangle: Triangle) -> TriangularExpr<T> {
        TriangularExpr { matrix: self, triangle }
    }

    /// Short for [`triangular`](Self::triangular) and its [`solve`](TriangularExpr::solve).
    #[track_caller]
    pub fn solve_triangular(self, triangle: Triangle, b: impl IsExpr<T>) -> Self {
        self.triangular(triangle).solve(b)
    }

    /// The inverse of each matrix.
    #[track_caller]
    pub fn inverse(self) -> Self {
        Self::of(Operation::Factoring(Factoring::Inverse), &[self.handle])
    }

    /// The LU factors, with partial pivoting, for several solves with one matrix. Factors that have grown too
    /// much to solve with fail as singular.
    #[track_caller]
    pub fn lu(self) -> LuExpr<T> {
        let [packed, pivots] = record(Operation::Factoring(Factoring::Lu), &[self.handle]);
        LuExpr { packed: Self::new(packed), pivots }
    }

    /// The Cholesky factor. Only the lower triangle is read, and only the real part of the diagonal.
    #[track_caller]
    pub fn cholesky(self) -> CholeskyExpr<T> {
        CholeskyExpr { l: Self::of(Operation::Factoring(Factoring::Cholesky), &[self.handle]) }
    }

    /// The determinants, as a batch of 1×1 matrices. A singular matrix has 0, and is no failure.
    #[track_caller]
    pub fn determinant(self) -> Self {
        Self::of(Operation::Factoring(Factoring::Determinant), &[self.handle])
    }

    /// `(sign, log)` with determinant = sign · exp(log). A singular matrix has a sign of 0 and a logarithm of
    /// −∞.
    #[track_caller]
    pub fn log_determinant(self) -> (Self, Expr<T::Real>) {
        let [sign, logarithm] = record(Operation::Factoring(Factoring::LogDeterminant), &[self.handle]);
        (Self::new(sign), Expr::new(logarithm))
    }

    /// This value, except that each matrix for which `condition` holds fails for `reason`, and is NaN.
    ///
    /// These reasons belong to factorings, so the condition becomes a 1×1 matrix that fails in that way.
    #[track_caller]
    pub(crate) fn failing_if(self, condition: Expr<bool>, reason: Reason) -> Self {
        let one_unless = |bad: f64| condition.select::<T::Real>(bad, 1.0).cast::<T>();
        let witness = match reason {
            Reason::Singular => one_unless(0.0).solve_triangular(Triangle::Upper, Self::identity((1, 1))),
            Reason::NotPositiveDefinite => one_unless(-1.0).cholesky().l,
            _ => one_unless(f64::NAN).cholesky().l,
        };
        witness.is_finite().select(self, witness)
    }

    #[track_caller]
    fn solving(self, factoring: Factoring, b: impl IsExpr<T>) -> Self {
        Self::of(Operation::Factoring(factoring), &[self.handle, b.into_expr().handle])
    }
}

/// P · A = L · U inside an expression. As with [`Lu`](crate::Lu), a solve is backward stable, and is not
/// refused for a large condition number.
///
/// ```
/// use cusafe::{Device, Layout, Matrix, fuse};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[0.0, 2.0, 4.0, 0.0])?;
/// let b = Matrix::from_slice(a.device(), (2, 1), Layout::RowMajor, &[8.0, 16.0])?;
/// let x = fuse((&a, &b), |(a, b)| {
///     let lu = a.lu();
///     lu.solve(lu.solve(b))
/// })?;
/// assert_eq!(x.to_vec(Layout::RowMajor)?, [1.0, 2.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "an expression computes nothing unless the closure returns it"]
pub struct LuExpr<T> {
    packed: Expr<T>,
    /// Users cannot reach these, so a solve only ever gets pivots that are in range.
    pivots: Handle,
}

impl<T: Element> LuExpr<T> {
    /// L, which is lower triangular with ones on its diagonal.
    #[track_caller]
    pub fn l(self) -> Expr<T> {
        self.packed.triangle(Triangle::UnitLower)
    }

    /// U, which is upper triangular.
    #[track_caller]
    pub fn u(self) -> Expr<T> {
        self.packed.triangle(Triangle::Upper)
    }

    /// The `x` with `A · x = b`.
    #[track_caller]
    pub fn solve(self, b: impl IsExpr<T>) -> Expr<T> {
        Expr::of(
            Operation::Factoring(Factoring::LuSolve),
            &[self.packed.handle, self.pivots, b.into_expr().handle],
        )
    }

    /// The inverse of A.
    #[track_caller]
    pub fn inverse(self) -> Expr<T> {
        self.solve(Expr::identity((self.packed.rows(), self.packed.rows())))
    }
}

impl<T: Element> fmt::Debug for LuExpr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LuExpr").field(&self.packed).finish()
    }
}

/// One triangle of each matrix inside an expression, as a [`Triangular`](crate::Triangular) is outside.
///
/// ```
/// use cusafe::{Device, Layout, Matrix, Triangle, fuse};
///
/// let l = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[2.0, f64::NAN, 1.0, 1.0])?;
/// let b = Matrix::from_slice(l.device(), (2, 1), Layout::RowMajor, &[4.0, 2.0])?;
/// let x = fuse((&l, &b), |(l, b)| l.triangular(Triangle::Lower).t().solve(b))?;
/// assert_eq!(x.to_vec(Layout::RowMajor)?, [1.0, 2.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "an expression computes nothing unless the closure returns it"]
pub struct TriangularExpr<T> {
    matrix: Expr<T>,
    triangle: Triangle,
}

impl<T: Element> TriangularExpr<T> {
    /// The transpose of the triangle.
    #[track_caller]
    pub fn t(self) -> Self {
        self.matrix.t().triangular(self.triangle.transposed())
    }

    /// The conjugate transpose of the triangle.
    #[track_caller]
    pub fn adjoint(self) -> Self {
        self.matrix.adjoint().triangular(self.triangle.transposed())
    }

    /// The `x` with `self · x = b`.
    #[track_caller]
    pub fn solve(self, b: impl IsExpr<T>) -> Expr<T> {
        self.matrix.solving(Factoring::TriangularSolve(self.triangle, Op::Plain), b)
    }
}

impl<T: Element> fmt::Debug for TriangularExpr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TriangularExpr").field(&self.matrix).field(&self.triangle).finish()
    }
}

/// A = L · Lᴴ inside an expression.
///
/// ```
/// use cusafe::{Device, Layout, Matrix, fuse};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[4.0, 2.0, 2.0, 5.0])?;
/// let b = Matrix::from_slice(a.device(), (2, 1), Layout::RowMajor, &[6.0, 7.0])?;
/// let x = fuse((&a, &b), |(a, b)| a.cholesky().solve(b))?;
/// assert_eq!(x.to_vec(Layout::RowMajor)?, [1.0, 1.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "an expression computes nothing unless the closure returns it"]
pub struct CholeskyExpr<T> {
    l: Expr<T>,
}

impl<T: Element> CholeskyExpr<T> {
    /// L, with zeros above its diagonal.
    pub fn l(self) -> Expr<T> {
        self.l
    }

    /// The `x` with `A · x = b`.
    #[track_caller]
    pub fn solve(self, b: impl IsExpr<T>) -> Expr<T> {
        self.l.solving(Factoring::CholeskySolve, b)
    }

    /// The inverse of A.
    #[track_caller]
    pub fn inverse(self) -> Expr<T> {
        self.solve(Expr::identity((self.l.rows(), self.l.rows())))
    }

    /// The logarithms of A's determinants, as a batch of 1×1 matrices.
    #[track_caller]
    pub fn log_determinant(self) -> Expr<T::Real> {
        let of_factor = self.l.diagonal().real().ln().sum(Axis::Rows);
        of_factor + of_factor
    }
}

impl<T: Element> fmt::Debug for CholeskyExpr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CholeskyExpr").field(&self.l).finish()
    }
}
