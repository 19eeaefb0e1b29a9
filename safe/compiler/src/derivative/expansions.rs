//! Taylor polynomials of functions of a matrix, in the bases of its decomposition.
//!
//! The bases and the values are constants here, and only the matrix changes. So a polynomial has all
//! derivatives up to its order, also at repeated values, where the vectors have none.

use super::series::{are_close, derivative_of};
use super::spectral::{are_tied, inverse_sums, is_on_diagonal, recip_if_resolved};
use super::tape::Term;
use crate::types::Axis;

/// The Hermitian matrix diag(`values`) + `change`. The change is zero, but has derivatives.
#[derive(Clone, Copy)]
pub(super) struct Perturbed<'t> {
    pub(super) values: Term<'t>,
    pub(super) change: Term<'t>,
}

impl<'t> Perturbed<'t> {
    /// `a` in the basis of its eigenvectors.
    pub(super) fn of_eigh(a: Term<'t>, [vectors, values]: [Term<'t>; 2]) -> Self {
        let vectors = vectors.detached();
        let change = vectors.adjoint().matmul(a.hermitian().change()).matmul(vectors);
        Self { values: values.detached(), change }
    }

    /// A function of this matrix. `series` has its Taylor coefficients at each value, to one more than
    /// `order`.
    pub(super) fn function(self, series: &[Term<'t>], order: usize) -> Term<'t> {
        let constant = series[0].only_where(is_on_diagonal(self.values)).cast(self.change.dtype());
        self.terms(series, order).into_iter().fold(constant, |sum, term| sum + term)
    }

    /// A column whose sum is the trace of that function.
    pub(super) fn trace_terms(self, series: &[Term<'t>], order: usize) -> Term<'t> {
        // The gradient of tr f(A) is f′(A), whose differences lose fewer digits than those of f.
        let of_slope = derivative_of(series);
        let linear = series[0] + self.change.diagonal().real().scaled(of_slope[0]);
        (2..).zip(self.terms(&of_slope, order - 1)).fold(linear, |sum, (degree, term)| {
            sum + (term * self.change.t()).real().sum(Axis::Cols) * (1.0 / f64::from(degree))
        })
    }

    /// The terms of degree 1 to `order` in the change.
    ///
    /// Let row i of Gᵣ be that of g(A), where g(x) is the divided difference f[λᵢ, …, λᵢ, x] with r times λᵢ.
    /// So G₀ is f(A), which commutes with A, and Gᵣ₊₁ · A − Λ · Gᵣ₊₁ is Gᵣ less a constant. For a pair of
    /// values that lie apart, these equations are solved upwards in r, as in Parlett's recurrence. For a
    /// close pair they are solved downwards, which divides by nothing.
    fn terms(self, series: &[Term<'t>], order: usize) -> Vec<Term<'t>> {
        let Self { values, change } = self;
        values.tape.has_gaps.set(true);
        let (gaps, is_close, dtype) = (values.t() - values, are_close(values, series), change.dtype());
        // The function is not smooth at a tie that is not close, even if it has one value there.
        let is_kink = are_tied(values) & !is_close;
        let rises = is_kink.select(1.0, series[0].t() - series[0]);
        let inverse_gaps = is_kink.select(f64::INFINITY, gaps.recip()).only_where(!is_close);
        let [if_close, close_gaps, inverse_gaps] =
            [is_close, gaps.only_where(is_close), inverse_gaps].map(|own| own.cast(dtype));

        // These hold for the terms of the degree before: Δ · G₀ − G₀ · Δ, and Gᵣ · Δ from r = 1 on.
        let mut commutator = change.scaled(rises.cast(dtype));
        let mut products: Vec<_> = series[1..].iter().map(|own| change.scaled(own.cast(dtype))).collect();
        let mut terms = Vec::new();
        for _ in 0..order {
            let mut of_close: Vec<_> = products.iter().map(|product| product.scaled(if_close)).collect();
            for r in (1..of_close.len()).rev() {
                of_close[r - 1] = of_close[r - 1] + of_close[r].scaled(close_gaps);
            }
            let mut of_distant = vec![commutator.scaled(inverse_gaps)];
            for r in 1..of_close.len() {
                of_distant.push((of_distant[r - 1] - products[r - 1]).scaled(inverse_gaps));
            }
            let term = of_close[0] + of_distant[0];
            commutator = change.matmul(term) - term.matmul(change);
            products = (1..of_close.len()).map(|r| (of_close[r] + of_distant[r]).matmul(change)).collect();
            terms.push(term);
        }
        terms
    }
}

/// A matrix with no more columns than rows, in the basis of its right singular vectors.
#[derive(Clone, Copy)]
pub(super) struct Tall<'t> {
    u: Term<'t>,
    v: Term<'t>,
    values: Term<'t>,
    /// A · V, of which only A changes.
    columns: Term<'t>,
    is_adjoint: bool,
}

impl<'t> Tall<'t> {
    /// Takes the adjoint of a wide matrix.
    pub(super) fn of_svd(a: Term<'t>, svd: [Term<'t>; 3]) -> Self {
        let [u, v, values] = svd.map(Term::detached);
        let is_adjoint = a.shape().rows < a.shape().cols;
        let (a, u, v) = if is_adjoint { (a.adjoint(), v, u) } else { (a, u, v) };
        let columns = u * values.t().cast(a.dtype()) + a.change().matmul(v);
        Self { u, v, values, columns, is_adjoint }
    }

    /// The polar factor of the columns. Each of these Newton steps with a fixed Jacobian gains one order.
    fn orthonormal_columns(self, order: usize) -> Term<'t> {
        let Self { values, columns, .. } = self;
        let (shape, dtype) = (columns.shape(), columns.dtype());
        (0..order).fold(self.u, |mut q, _| {
            if shape.rows > shape.cols {
                let outside = (columns - q.matmul(q.adjoint().matmul(columns))).change();
                q = q + outside.scaled(recip_if_resolved(values.t(), values).cast(dtype));
            }
            q = q - q.matmul(q.adjoint().matmul(q).change()) * 0.5;
            let reduced = q.adjoint().matmul(columns);
            let skew = (reduced - reduced.adjoint()).change();
            q + q.matmul(skew.scaled(inverse_sums(values, dtype).cast(dtype)))
        })
    }

    pub(super) fn polar_factor(self, order: usize) -> Term<'t> {
        self.oriented(self.orthonormal_columns(order).matmul(self.v.adjoint()))
    }

    /// The Hermitian factor of the polar decomposition, whose eigenvalues are the singular values.
    pub(super) fn hermitian_factor(self, order: usize) -> Perturbed<'t> {
        let factor = self.orthonormal_columns(order).adjoint().matmul(self.columns);
        Perturbed { values: self.values, change: factor.change() }
    }

    /// g(Aᴴ · A) · Aᴴ, where g is the reciprocal for each value whose weight is not 0, and 0 for the others.
    pub(super) fn pseudo_inverse(self, weights: Term<'t>, order: usize) -> Term<'t> {
        // In these units, no power of a weight overflows.
        let (weights, dtype) = (weights.detached(), self.columns.dtype());
        let unit = weights.largest_or_one();
        let (columns, values, weights) =
            (self.columns * unit.cast(dtype), self.values * unit, weights / unit);
        let gram = Perturbed { values: values * values, change: columns.adjoint().matmul(columns).change() };
        let reciprocals = weights * weights;
        let powers = std::iter::successors(Some(reciprocals), |&power| Some(-(power * reciprocals)));
        let inverse_gram = gram.function(&powers.take(order + 2).collect::<Vec<_>>(), order);
        self.oriented(self.v.matmul(inverse_gram).matmul(columns.adjoint()) * unit.cast(dtype))
    }

    fn oriented(self, result: Term<'t>) -> Term<'t> {
        if self.is_adjoint { result.adjoint() } else { result }
    }
}
