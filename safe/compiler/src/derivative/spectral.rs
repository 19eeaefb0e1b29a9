//! The tangents of eigenvalues, singular values, their vectors, and the functions of a matrix that are built
//! on them.
//!
//! A gap between repeated values has an infinite reciprocal. That spoils only the tangents of those vectors,
//! and only if the change couples them. The check at the end of a derivative reports it if they are used.

use super::functions::recip_or_zero;
use super::tape::Term;
use super::term::{Application, Change, sum_of};
use crate::functions::Function;
use crate::ops::{Hint, Operation, Over};
use crate::types::{Axis, DType, Extreme, Factoring, Fault, Fold};
use std::ops::BitOr;

/// The entry of a vector that is real and positive is the first with this share of the largest magnitude.
const LEADING_SHARE: f64 = 0.9;

fn relative_rounding(values: Term<'_>) -> f64 {
    8.0 * (values.shape().rows as f64).sqrt() * values.dtype().ulp()
}

/// Values that are closer than this may differ only by their rounding errors.
fn resolution(values: Term<'_>) -> Term<'_> {
    values.fold(Fold::MaxAbs, Over::EachMatrix) * relative_rounding(values)
}

/// Whether values i and j agree in all but their last digits. The small values of a graded matrix do not.
pub(super) fn are_tied(values: Term<'_>) -> Term<'_> {
    (values.t() - values)
        .abs()
        .le(values.abs().with(Function::Max, values.t().abs()) * relative_rounding(values))
}

/// For each value, whether rounding hides its distance from another.
pub(super) fn are_repeated(values: Term<'_>) -> Term<'_> {
    is_in_a_pair((values.t() - values).abs().le(resolution(values)))
}

/// For each value, whether it is in one of these pairs with another.
fn is_in_a_pair(pairs: Term<'_>) -> Term<'_> {
    (pairs & !is_on_diagonal(pairs)).fold(Fold::Value(Extreme::Greatest), Over::Axis(Axis::Cols))
}

/// The tangent of values that may be repeated. `within_errors` has further pairs that count as repeated.
///
/// They share their slopes equally, if nothing pairs them with their vectors. In a higher derivative they
/// have none, since a slope of zero would hide that their vectors' are infinite.
fn at_ties<'t>(values: Term<'t>, tangent: Term<'t>, within_errors: Option<Term<'t>>) -> Term<'t> {
    if values.tape.order > 1 {
        let are_repeated =
            within_errors.map(is_in_a_pair).into_iter().fold(are_repeated(values), BitOr::bitor);
        return tangent.scaled(are_repeated.select(f64::NAN, values.literal(1.0)));
    }
    if !values.tape.shares_ties.get() {
        return tangent;
    }
    let ties = within_errors.into_iter().fold(are_tied(values), BitOr::bitor).cast(values.dtype());
    ties.matmul(tangent) / ties.sum(Axis::Cols)
}

/// The tangent of a product that sums over all `vectors`. Any use of it is spoilt if one has no derivative.
///
/// In V · f(Λ) · Vᴴ, the cotangent of a repeated value's vectors is zero if f is. Their infinite slopes would
/// be lost under that, although the product moves with them.
pub(super) fn over_all_vectors<'t>(tangent: Term<'t>, [vectors, values]: [Term<'t>; 2]) -> Term<'t> {
    let mut lacks_slope = are_repeated(values);
    // The vector of a singular value of 0 can also turn out of the span of an oblong U, or change its phase.
    let is_singular = vectors.source().0 == Operation::Factoring(Factoring::Svd);
    if is_singular && (vectors.shape().rows > vectors.shape().cols || vectors.dtype().is_complex()) {
        lacks_slope = lacks_slope | values.le(resolution(values));
    }
    tangent.scaled((!lacks_slope).all(Over::EachMatrix).select(1.0, tangent.literal(f64::NAN)))
}

pub(super) fn is_on_diagonal(values: Term<'_>) -> Term<'_> {
    values.identity(values.shape().rows).cast(DType::Bool)
}

/// 1 over each distance, which is infinite where rounding hides the distance.
pub(super) fn recip_if_resolved<'t>(distances: Term<'t>, values: Term<'t>) -> Term<'t> {
    values.tape.has_gaps.set(true);
    distances.abs().le(resolution(values)).select(f64::INFINITY, distances.recip())
}

/// 1 / (λⱼ − λᵢ) in row i and column j, and 0 on the diagonal.
fn inverse_gaps(values: Term<'_>) -> Term<'_> {
    is_on_diagonal(values).select(0.0, recip_if_resolved(values.t() - values, values))
}

/// 1 / (σᵢ + σⱼ), as a factor of a skew-Hermitian matrix. A real one has no diagonal, so one σ may be 0.
pub(super) fn inverse_sums(values: Term<'_>, dtype: DType) -> Term<'_> {
    let inverses = recip_if_resolved(values.t() + values, values);
    if dtype.is_complex() { inverses } else { inverses.only_where(!is_on_diagonal(values)) }
}

/// For each complex vector, the imaginary multiple of itself that keeps its leading entry real.
fn turns<'t>(vectors: Term<'t>, tangent: Term<'t>) -> Change<'t> {
    vectors.dtype().is_complex().then(|| {
        let largest = vectors.abs().fold(Fold::Value(Extreme::Greatest), Over::Axis(Axis::Rows));
        let is_large = (largest * LEADING_SHARE).le(vectors.abs());
        let is_leading =
            vectors.places()[0].eq(is_large.fold(Fold::Index(Extreme::Greatest), Over::Axis(Axis::Rows)));
        let leading = |entries: Term<'t>| entries.only_where(is_leading).sum(Axis::Rows);
        -(leading(tangent).skew_part() / leading(vectors))
    })
}

fn turned<'t>(vectors: Term<'t>, tangent: Term<'t>, turns: Change<'t>) -> Term<'t> {
    turns.map_or(tangent, |turns| tangent + turns * vectors)
}

pub(super) fn of_eigh<'t>([vectors, values]: [Term<'t>; 2], da: Term<'t>) -> [Term<'t>; 2] {
    let moved = da.hermitian().matmul(vectors);
    let of_vectors =
        vectors.matmul(vectors.adjoint().matmul(moved).scaled(inverse_gaps(values).cast(vectors.dtype())));
    let of_values = (moved * vectors.conj()).real().sum(Axis::Rows).t();
    [turned(vectors, of_vectors, turns(vectors, of_vectors)), at_ties(values, of_values, None)]
}

/// Whether the eigenvalues i and j of a general matrix may differ only by their own errors, which grow with
/// their conditions. `left` is the inverse of the vectors.
fn are_within_errors<'t>(a: Term<'t>, [left, vectors, values]: [Term<'t>; 3]) -> Term<'t> {
    // This bound on each value's error does not depend on the units of the rows and columns.
    let errors = (left.abs().matmul(a.abs()) * vectors.abs().t()).sum(Axis::Cols) * relative_rounding(values);
    (values.t() - values).abs().le(errors + errors.t())
}

/// Whether rounding cannot tell a matrix from a defective one: some value is ill-conditioned, and within its
/// error of another. `left` is the inverse of the vectors, which have length 1.
fn is_defective<'t>(left: Term<'t>, within_errors: Term<'t>) -> Term<'t> {
    // A repeated value that has independent vectors is well conditioned.
    let is_ill_conditioned = !left.abs().sum(Axis::Cols).le(left.dtype().ulp().powf(-0.25));
    (is_in_a_pair(within_errors) & is_ill_conditioned).fold(Fold::Value(Extreme::Greatest), Over::EachMatrix)
}

/// The vectors of a general matrix are not orthogonal, so the change within them has a part along each vector
/// itself. That is taken out, to keep its length. A defective matrix has no derivative.
pub(super) fn of_eig<'t>(a: Term<'t>, [vectors, values]: [Term<'t>; 2], da: Term<'t>) -> [Term<'t>; 2] {
    let moved = da.cast(vectors.dtype()).matmul(vectors);
    let left = vectors.factor(Factoring::Inverse, &[])[0];
    let within_errors = are_within_errors(a, [left, vectors, values]);
    // A NaN alone would be lost under a weight of zero, although the true slope there is infinite.
    let exists = (!is_defective(left, within_errors)).apply(Operation::Require(Fault::NoDerivative), &[]);
    let reduced = exists.select(left, left.literal(f64::NAN)).matmul(moved);
    let inverse_gaps = (within_errors & !is_on_diagonal(values)).select(f64::INFINITY, inverse_gaps(values));
    let within = vectors.matmul(reduced.scaled(inverse_gaps));
    let of_vectors =
        within - vectors * (within * vectors.conj()).real().sum(Axis::Rows).cast(vectors.dtype());
    [
        turned(vectors, of_vectors, turns(vectors, of_vectors)),
        at_ties(values, reduced.diagonal(), Some(within_errors)),
    ]
}

/// A change of A in the bases of its SVD.
struct Reduced<'t> {
    /// The Hermitian and the skew-Hermitian part of Uᴴ · dA · V.
    even: Term<'t>,
    odd: Term<'t>,
    /// The part of dA · V outside the span of U, if A is tall, and that of dAᴴ · U outside the span of V.
    beyond_u: Change<'t>,
    beyond_v: Change<'t>,
}

impl<'t> Reduced<'t> {
    fn of(da: Term<'t>, u: Term<'t>, v: Term<'t>) -> Self {
        let (moved, shape) = (da.matmul(v), da.shape());
        let reduced = u.adjoint().matmul(moved);
        Self {
            even: (reduced + reduced.adjoint()) * 0.5,
            odd: (reduced - reduced.adjoint()) * 0.5,
            beyond_u: (shape.rows > shape.cols).then(|| moved - u.matmul(reduced)),
            beyond_v: (shape.rows < shape.cols).then(|| da.adjoint().matmul(u) - v.matmul(reduced.adjoint())),
        }
    }
}

pub(super) fn of_svd<'t>([u, v, values]: [Term<'t>; 3], da: Term<'t>) -> [Term<'t>; 3] {
    let Reduced { even, odd, beyond_u, beyond_v } = Reduced::of(da, u, v);
    let together = even.scaled(inverse_gaps(values).cast(u.dtype()));
    let apart = odd.scaled(inverse_sums(values, u.dtype()).cast(u.dtype()));
    let inverses = recip_if_resolved(values.t(), values).cast(u.dtype());
    let with_rest = |within: Term<'t>, beyond: Change<'t>| {
        beyond.map_or(within, |beyond| within + beyond.scaled(inverses))
    };
    let (du, dv) =
        (with_rest(u.matmul(together + apart), beyond_u), with_rest(v.matmul(together - apart), beyond_v));
    // The rule for phases holds in V, or in U if A is wide. Both turn alike.
    let turns = if beyond_v.is_some() { turns(u, du) } else { turns(v, dv) };
    let of_values = (da.matmul(v) * u.conj()).real().sum(Axis::Rows).t();
    // A singular value of 0 has the kink of `abs`.
    let of_values =
        if values.tape.shares_ties.get() { of_values.only_where(!values.eq(0.0)) } else { of_values };
    [turned(u, du, turns), turned(v, dv, turns), at_ties(values, of_values, None)]
}

/// The tangent of the polar factor, or of the adjoint of the pseudo-inverse. It needs that of no vector.
pub(super) fn of_singular_value_function<'t>(
    hint: Hint,
    Application { operands, tangents, .. }: Application<'_, 't>,
) -> Change<'t> {
    let (u, v, values, da) = (operands[2], operands[3], operands[4], tangents[1]?);
    if hint == Hint::PolarFactor {
        return of_singular_values_replaced([u, v, values], None, da);
    }
    // In these units, the products of two weights stay in range.
    let unit = operands[5].largest_or_one().detached();
    let in_units = of_singular_values_replaced(
        [u, v, values * unit],
        Some(operands[5] / unit),
        da * unit.cast(u.dtype()),
    );
    in_units.map(|change| change * unit.cast(u.dtype()))
}

/// The tangent of U · diag(g) · Vᴴ. Each of the `weights` g is 1/σ or 0; without them, each is 1.
fn of_singular_values_replaced<'t>(
    [u, v, values]: [Term<'t>; 3],
    weights: Change<'t>,
    da: Term<'t>,
) -> Change<'t> {
    let Reduced { even, odd, beyond_u, beyond_v } = Reduced::of(da, u, v);
    // These are (gᵢ − gⱼ) / (σᵢ − σⱼ), (gᵢ + gⱼ) / (σᵢ + σⱼ) and gⱼ / σⱼ.
    let (of_even, of_odd, of_beyond) = if let Some(weights) = weights {
        let are_alike = weights.eq(0.0).eq(weights.t().eq(0.0));
        let of_even =
            are_alike.select(-(weights * weights.t()), (weights - weights.t()) / (values - values.t()));
        (Some(of_even), (weights + weights.t()) * recip_or_zero(values + values.t()), (weights * weights).t())
    } else {
        (None, inverse_sums(values, u.dtype()) * 2.0, recip_if_resolved(values.t(), values))
    };
    let dtype = u.dtype();
    let within =
        sum_of([of_even.map(|own| even.scaled(own.cast(dtype))), Some(odd.scaled(of_odd.cast(dtype)))]);
    let left =
        sum_of([within.map(|own| u.matmul(own)), beyond_u.map(|own| own.scaled(of_beyond.cast(dtype)))]);
    sum_of([
        left.map(|own| own.matmul(v.adjoint())),
        beyond_v.map(|own| u.matmul(own.scaled(of_beyond.cast(dtype)).adjoint())),
    ])
}

/// Daleckii and Krein's formula for V · diag(w) · Vᴴ. `slopes_along` gives the tangent of w for one of λ.
pub(super) fn of_eigenvalue_function<'t>(
    Application { operands, tangents, .. }: Application<'_, 't>,
    slopes_along: impl Fn(Term<'t>) -> Term<'t>,
) -> Change<'t> {
    let (vectors, values, weights) = (operands[2], operands[3], operands[4]);
    let (is_diagonal, dtype) = (is_on_diagonal(values), vectors.dtype());
    let off_diagonal = tangents[1].map(|da| {
        let differences = divided_differences(values, weights, slopes_along).only_where(!is_diagonal);
        vectors.adjoint().matmul(da.hermitian()).matmul(vectors).scaled(differences.cast(dtype))
    });
    let on_diagonal = tangents[4].map(|of_weights| of_weights.cast(dtype).only_where(is_diagonal));
    sum_of([off_diagonal, on_diagonal]).map(|change| vectors.matmul(change).matmul(vectors.adjoint()))
}

/// (wᵢ − wⱼ) / (λᵢ − λⱼ). Where that cancels, it is the mean of the slopes at both ends.
fn divided_differences<'t>(
    values: Term<'t>,
    weights: Term<'t>,
    slopes_along: impl Fn(Term<'t>) -> Term<'t>,
) -> Term<'t> {
    values.tape.has_gaps.set(true);
    // Each w may depend on all eigenvalues. These two directions give what is left of that in the limit.
    let ramp = values.places()[0].cast(values.dtype());
    let [level, rising] =
        [values.literal(1.0), ramp].map(|direction| slopes_along(direction.broadcast(values.shape())));
    let limit = (rising - rising.t() - (level - level.t()) * (ramp + ramp.t()) * 0.5) / (ramp - ramp.t());

    let (gaps, rises, ulp) = (values - values.t(), weights - weights.t(), values.dtype().ulp());
    let sizes = weights.abs() + weights.t().abs();
    let agrees = (limit * gaps - rises).abs().le(sizes * (4.0 * ulp));
    let largest = weights.fold(Fold::MaxAbs, Over::EachMatrix) + (limit * values).abs();
    let is_repeated = gaps.abs().le(resolution(values)) & rises.abs().le(largest * ulp.sqrt());
    (agrees | is_repeated).select(limit, rises / gaps)
}
