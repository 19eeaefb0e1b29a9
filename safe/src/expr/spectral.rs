//! Eigenvalues and singular values in an expression, and what is built on them.

use super::recording::record;
use super::{Expr, IsExpr, expect};
use crate::backend::screen::SUSPECT_ERROR;
use crate::types::cutoff::{default_cutoff, usable_cutoff};
use crate::types::shapes;
use crate::{Axis, Element, Norm, Reason, Triangle};
use compiler::ops::{Hint, Operation};
use compiler::types::Factoring;
use std::fmt;

/// As the same methods of [`Matrix`](crate::Matrix). Vectors are computed only if they are used. A matrix
/// that holds NaN or infinity fails, as it does in a solve.
impl<T: Element> Expr<T> {
    /// The eigenvalues and eigenvectors of Hermitian matrices, from their lower triangles.
    #[track_caller]
    pub fn eigh(self) -> EighExpr<T> {
        let [vectors, values] = record(Operation::Factoring(Factoring::Eigh), &[self.handle]);
        EighExpr { values: Expr::new(values), vectors: Self::new(vectors) }
    }

    /// The eigenvalues in ascending order, as one column for each matrix.
    #[track_caller]
    pub fn eigvalsh(self) -> Expr<T::Real> {
        self.eigh().values
    }

    /// The solutions of A · x = λ · B · x for a positive definite `b`. One that is all but singular fails.
    #[track_caller]
    pub fn generalised_eigh(self, b: impl IsExpr<T>) -> EighExpr<T> {
        let b = b.into_expr();
        expect(shapes::expect_square(self.known_shape(), "generalised_eigh"));
        let (row, col) = (self.index(Axis::Rows), self.index(Axis::Cols));
        let a = row.eq(col).select(self.real().cast::<T>(), row.gt(col).select(self, self.adjoint()));
        let l = b.cholesky().l().triangular(Triangle::Lower);
        let reduced = l.solve(l.solve(a).adjoint());
        let most_condition = 2.0 * SUSPECT_ERROR / T::DTYPE.ulp();
        // The error of the factor is about the condition of B, with a unit diagonal, in unit roundoffs.
        let diagonal = b.diagonal().real();
        let inverse_factor = l.solve(Self::from_diagonal(diagonal.sqrt().cast()));
        // Each eigenvalue's error is relative to the largest, and one of them is at most about ‖A‖ / ‖B‖.
        let spread = reduced.norm(Norm::Max) / a.norm(Norm::Max) * diagonal.norm(Norm::Max);
        let is_singular =
            inverse_factor.has_spectral_norm_above(most_condition.sqrt()) | spread.gt(most_condition);
        let reduced = reduced.failing_if(is_singular, Reason::NotPositiveDefinite);
        let EighExpr { values, vectors } = reduced.eigh();
        EighExpr { values, vectors: l.adjoint().solve(vectors) }
    }

    /// An estimate that needs no SVD. It is false for NaN.
    #[track_caller]
    fn has_spectral_norm_above(self, limit: f64) -> Expr<bool> {
        /// Up to this order, the Frobenius norm is under three times the spectral norm.
        const LARGEST_BY_FROBENIUS: usize = 8;
        let frobenius = self.norm(Norm::Frobenius);
        if self.known_shape().rows <= LARGEST_BY_FROBENIUS {
            return frobenius.gt(limit);
        }
        // This is the root of Σσ⁴ / Σσ², which many equal singular values do not raise. It may overflow.
        let estimate = self.adjoint().matmul(self).norm(Norm::Frobenius) / frobenius;
        frobenius.gt(limit) & !estimate.le(limit)
    }

    /// V · diag(`function`(values)) · Vᴴ for Hermitian matrices. Outside the function's domain it is NaN,
    /// which is no failure.
    #[track_caller]
    pub fn map_eigenvalues(self, function: impl FnOnce(Expr<T::Real>) -> Expr<T::Real>) -> Self {
        let EighExpr { values, vectors } = self.eigh();
        // The function gets a copy, so that a derivative can tell its argument from all else.
        let values = Expr::full(values.known_shape(), values);
        let weights = Expr::<T::Real>::full(values.known_shape(), function(values));
        let mapped = EighExpr { values, vectors }.map_values(|_| weights);
        mapped.with_hint(Hint::OfEigenvalues, &[self.handle, vectors.handle, values.handle, weights.handle])
    }

    /// The thin SVD.
    #[track_caller]
    pub fn svd(self) -> SvdExpr<T> {
        let [u, v, values] = record(Operation::Factoring(Factoring::Svd), &[self.handle]);
        SvdExpr { u: Self::new(u), values: Expr::new(values), v: Self::new(v) }
    }

    /// The singular values in descending order, as one column for each matrix.
    #[track_caller]
    pub fn singular_values(self) -> Expr<T::Real> {
        self.svd().values
    }

    /// The Moore-Penrose inverse.
    #[track_caller]
    pub fn pseudo_inverse(self) -> Self {
        self.pseudo_inverse_with_cutoff(default_cutoff(T::DTYPE, self.known_shape()))
    }

    /// The same with a cut-off of the caller's. One that is not at least 0 and below 1 is a mistake.
    #[track_caller]
    pub fn pseudo_inverse_with_cutoff(self, cutoff: f64) -> Self {
        let inverse = self.unchecked_pseudo_inverse(cutoff);
        inverse.failing_if(!inverse.is_finite().all(Axis::Rows).all(Axis::Cols), Reason::NotFinite)
    }

    /// The same, in which an overflow is no failure.
    #[track_caller]
    pub(crate) fn unchecked_pseudo_inverse(self, cutoff: f64) -> Self {
        let SvdExpr { u, values, v } = self.svd();
        // A failed matrix has NaN, which is not dropped.
        let is_dropped = values.le(values.largest_dropped(cutoff));
        let weights = is_dropped.select::<T::Real>(0.0, values.recip());
        let inverse = (v * weights.t().cast::<T>()).matmul(u.adjoint());
        inverse
            .with_hint(Hint::PseudoInverse, &[self.handle, u.handle, v.handle, values.handle, weights.handle])
    }

    /// The ranks, as a batch of 1×1 matrices. A matrix that failed has 0.
    #[track_caller]
    pub fn rank(self) -> Expr<u32> {
        self.rank_with_cutoff(default_cutoff(T::DTYPE, self.known_shape()))
    }

    /// The same with a cut-off of the caller's. One that is not at least 0 and below 1 is a mistake.
    #[track_caller]
    pub fn rank_with_cutoff(self, cutoff: f64) -> Expr<u32> {
        let values = self.singular_values();
        values.gt(values.largest_dropped(cutoff)).cast::<T::Real>().sum(Axis::Rows).cast()
    }

    /// The nearest matrix with orthonormal columns, or with orthonormal rows if this one is wide.
    #[track_caller]
    pub fn nearest_orthogonal(self) -> Self {
        self.svd().polar_factor_of(self)
    }

    /// Of singular values, the largest that does not count towards the rank.
    #[track_caller]
    fn largest_dropped(self, cutoff: f64) -> Expr<T::Real> {
        self.norm(Norm::Max) * expect(usable_cutoff(T::DTYPE, cutoff))
    }
}

impl<T: Element<Real = T>> Expr<T> {
    /// The nearest orthogonal matrix whose determinant is 1, as in Kabsch's method.
    #[track_caller]
    pub fn nearest_rotation(self) -> Self {
        expect(shapes::expect_square(self.known_shape(), "nearest_rotation"));
        let SvdExpr { u, values, v } = self.svd();
        let (nearest, last) = (u.matmul(v.t()), self.cols().saturating_sub(1));
        // If that is a reflection, reversing the pair with the least singular value costs least.
        let least = u.block(.., last..).matmul(v.block(.., last..).t());
        let is_reflection = nearest.determinant().lt(0.0);
        let signs = (is_reflection & values.index(Axis::Rows).eq(last as u32)).select::<T>(-1.0, 1.0);
        let (signed_u, signed_values) = (u * signs.t(), values * signs);
        let rotation = is_reflection.select(nearest - least * 2.0, nearest);
        rotation.with_hint(Hint::PolarFactor, &[self.handle, signed_u.handle, v.handle, signed_values.handle])
    }
}

/// Eigenvalues and eigenvectors inside an expression, with the order and the phases of [`Eigh`](crate::Eigh).
///
/// ```
/// use cusafe::{Axis, Device, Layout, Matrix};
///
/// // The normal of four points in the plane z = 1.
/// let corners = [0.0f64, 0.0, 1.0, 1.0, 0.0, 1.0, 0.0, 1.0, 1.0, 1.0, 1.0, 1.0];
/// let points = Matrix::from_slice(&Device::best()?, (3, 4), Layout::ColMajor, &corners)?;
/// let normal = points.map(|p| {
///     let centred = p - p.mean(Axis::Cols);
///     centred.matmul(centred.t()).eigh().vectors().block(.., ..1)
/// })?;
/// assert!((normal.get(0, 2, 0)? - 1.0).abs() < 1e-14);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "an expression computes nothing unless the closure returns it"]
pub struct EighExpr<T: Element> {
    values: Expr<T::Real>,
    vectors: Expr<T>,
}

impl<T: Element> EighExpr<T> {
    /// The eigenvalues in ascending order, as one column for each matrix.
    pub fn values(self) -> Expr<T::Real> {
        self.values
    }

    /// The eigenvectors, in columns.
    pub fn vectors(self) -> Expr<T> {
        self.vectors
    }

    pub(crate) fn new(values: Expr<T::Real>, vectors: Expr<T>) -> Self {
        Self { values, vectors }
    }

    #[track_caller]
    pub(crate) fn map_values(self, function: impl FnOnce(Expr<T::Real>) -> Expr<T::Real>) -> Expr<T> {
        let weights = Expr::<T::Real>::full(self.values.known_shape(), function(self.values));
        (self.vectors * weights.t().cast::<T>()).matmul(self.vectors.adjoint())
    }
}

/// A = U · diag(values) · Vᴴ inside an expression, with the order and the phases of [`Svd`](crate::Svd).
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[4.0f64, 0.0, 0.0, 1.0])?;
/// let condition = a.map(|a| {
///     let values = a.svd().values();
///     values.block(..1, ..) / values.block(1.., ..)
/// })?;
/// assert!((condition.get(0, 0, 0)? - 4.0).abs() < 1e-14);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "an expression computes nothing unless the closure returns it"]
pub struct SvdExpr<T: Element> {
    u: Expr<T>,
    values: Expr<T::Real>,
    v: Expr<T>,
}

impl<T: Element> SvdExpr<T> {
    /// The left singular vectors, in columns.
    pub fn u(self) -> Expr<T> {
        self.u
    }

    /// The singular values in descending order, as one column for each matrix.
    pub fn values(self) -> Expr<T::Real> {
        self.values
    }

    /// The right singular vectors, in columns.
    pub fn v(self) -> Expr<T> {
        self.v
    }

    pub(super) fn new(u: Expr<T>, values: Expr<T::Real>, v: Expr<T>) -> Self {
        Self { u, values, v }
    }

    /// U · Vᴴ, for the matrix whose SVD this is.
    #[track_caller]
    pub(super) fn polar_factor_of(self, a: Expr<T>) -> Expr<T> {
        let Self { u, values, v } = self;
        u.matmul(v.adjoint()).with_hint(Hint::PolarFactor, &[a.handle, u.handle, v.handle, values.handle])
    }
}

impl<T: Element> fmt::Debug for EighExpr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EighExpr").field(&self.values).field(&self.vectors).finish()
    }
}

impl<T: Element> fmt::Debug for SvdExpr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SvdExpr").field(&self.u).field(&self.values).field(&self.v).finish()
    }
}
