//! The SVD whose U and V are square: the thin one, with a basis of the null space appended.

use super::{Expr, SvdExpr};
use crate::{Axis, Element, Triangle};
use compiler::ops::Hint;
use std::cmp::Ordering;

impl<T: Element> Expr<T> {
    /// The SVD whose U and V are square.
    #[track_caller]
    pub fn full_svd(self) -> SvdExpr<T> {
        let thin = self.svd();
        let (u, values, v) = (thin.u(), thin.values(), thin.v());
        let (rows, cols) = (self.known_shape().rows, self.known_shape().cols);
        match rows.cmp(&cols) {
            Ordering::Equal => thin,
            Ordering::Greater => {
                let appended = null_space(thin, thin.polar_factor_of(self));
                SvdExpr::new(Self::concat(Axis::Cols, &[u, appended]), values, v)
            }
            Ordering::Less => {
                let appended = null_space(SvdExpr::new(v, values, u), thin.polar_factor_of(self).adjoint());
                SvdExpr::new(u, values, Self::concat(Axis::Cols, &[v, appended]))
            }
        }
    }

    #[track_caller]
    fn top_square(self) -> Self {
        self.block(..self.known_shape().cols, ..)
    }

    #[track_caller]
    fn below_square(self) -> Self {
        self.block(self.known_shape().cols.., ..)
    }
}

/// Orthonormal columns that are orthogonal to those of a tall matrix, from its SVD and its U · Vᴴ.
///
/// For any unitary W, one block reflector with the vectors U + [W; 0] takes U into the first rows, and its
/// other columns are such a basis. With the W of the top square's QR, the matrix that it inverts is a
/// triangle.
#[track_caller]
fn null_space<T: Element>(svd: SvdExpr<T>, polar_factor: Expr<T>) -> Expr<T> {
    let (u, qr) = (svd.u(), svd.u().top_square().qr());
    let identity = Expr::identity(qr.r().known_shape());
    let weights = (qr.r() + identity).triangular(Triangle::Upper).adjoint().solve(u.below_square().adjoint());
    let basis = last_of_reflector([u, qr.q()], weights);

    // The rest is computed only for a derivative. The null space is smooth wherever the matrix has full rank,
    // but U and W are not. With these in their place, the basis is smooth too.
    let mut factors = [polar_factor.matmul(svd.v().detach()), qr.q().detach()];
    // One real column cannot turn within its span, so there both have the same derivatives.
    if T::DTYPE.is_complex() || basis.known_shape().cols > 1 {
        let is_smooth = are_smooth(svd.values(), qr.r());
        // The derivative of a singular matrix's QR would fail its problem, even on the side that is not
        // chosen.
        let w = is_smooth.select(u.top_square(), identity).qr().q();
        factors = [is_smooth.select(u, factors[0]), is_smooth.select(w, factors[1])];
    }
    let [u, w] = factors;
    let weights =
        (u.top_square().adjoint().matmul(w) + identity).inverse().matmul(u.below_square().adjoint());
    basis.with_hint(Hint::ChangingAs, &[last_of_reflector(factors, weights).handle])
}

/// The last columns of the identity, less (U + [W; 0]) · `weights`.
#[track_caller]
fn last_of_reflector<T: Element>([u, w]: [Expr<T>; 2], weights: Expr<T>) -> Expr<T> {
    let count = weights.known_shape().cols;
    let top = -(u.top_square() + w).matmul(weights);
    Expr::concat(Axis::Rows, &[top, Expr::identity((count, count)) - u.below_square().matmul(weights)])
}

/// Whether U and W have slopes that keep half of their digits: the singular values are apart, and so is the
/// diagonal of `r` from 0.
#[track_caller]
fn are_smooth<T: Element>(values: Expr<T::Real>, r: Expr<T>) -> Expr<bool> {
    let least = T::DTYPE.ulp().sqrt();
    let is_diagonal = values.index(Axis::Rows).eq(values.t().index(Axis::Cols));
    let are_apart = is_diagonal | (values - values.t()).abs().gt(values * least);
    are_apart.all(Axis::Rows).all(Axis::Cols) & r.diagonal().abs().gt(least).all(Axis::Rows)
}
