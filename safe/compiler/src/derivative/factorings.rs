//! The tangents of solves, determinants and triangular factors.

use super::tape::Term;
use super::term::{Application, Change, difference, sum_of};
use super::{banded, spectral};
use crate::ops::Over;
use crate::types::{Axis, DType, Factoring, Fold, Triangle};

/// Up to this order, the derivatives of a solve are products with the inverse.
const LARGEST_INVERTED: usize = 16;
/// Up to this order, an adjugate is written out by Laplace's expansion.
const LARGEST_EXPANDED: usize = 4;

/// The solution of a small system, from an elimination that also gives the inverse for its derivatives.
pub(super) fn solve_with_inverse<'t>(a: Term<'t>, b: Term<'t>) -> Option<[Term<'t>; 2]> {
    let (n, cols) = (a.shape().rows, b.shape().cols);
    // A shared matrix is better inverted only once.
    (n <= LARGEST_INVERTED && a.shape().batch >= b.shape().batch).then(|| {
        let both = a.factor(Factoring::Solve, &[Term::concat(Axis::Cols, &[b, a.identity(n)])])[0];
        [both.block(0..n, 0..cols), both.block(0..n, cols..cols + n)]
    })
}

/// The change of the right-hand sides that has the same effect on `x` as these changes of both operands.
pub(super) fn residual_change<'t>(da: Change<'t>, x: Term<'t>, db: Change<'t>) -> Change<'t> {
    difference(db, da.map(|da| da.matmul(x)))
}

/// For each row of P · A, its row in A. A solve with unit factors does nothing but swap rows.
pub(super) fn permutation<'t>(packed: Term<'t>, pivots: Term<'t>) -> Term<'t> {
    let n = packed.shape().rows;
    let (rows, unit) = (packed.positions(Axis::Rows, n).cast(packed.dtype()), packed.identity(n));
    unit.broadcast(packed.shape()).factor(Factoring::LuSolve, &[pivots, rows])[0].cast(DType::Index)
}

/// The tangent of a solution from factors, if that of the matrix itself is known.
pub(super) fn solve_again<'t>(
    factoring: Factoring,
    application: Application<'_, 't>,
    da: Term<'t>,
) -> Change<'t> {
    let Application { operands, results, tangents } = application;
    let da = if factoring == Factoring::CholeskySolve { da.hermitian() } else { da };
    let (factors, last) = (&operands[1..operands.len() - 1], operands.len() - 1);
    residual_change(Some(da), results[0], tangents[last])
        .map(|change| operands[0].factor(factoring, &[factors, &[change]].concat())[0])
}

pub(super) fn tangents<'t>(factoring: Factoring, application: Application<'_, 't>) -> Vec<Change<'t>> {
    let Application { operands, results, tangents } = application;
    let (a, x, da, db) = (operands[0], results[0], tangents[0], tangents[tangents.len() - 1]);
    let trace_with = |weights: Term<'t>| da.map(|da| (da * weights).fold(Fold::Sum, Over::EachMatrix));
    let only = match factoring {
        Factoring::Solve if a.shape().rows <= LARGEST_INVERTED => {
            residual_change(da, x, db).map(|change| a.factor(Factoring::Inverse, &[])[0].matmul(change))
        }
        Factoring::Solve => residual_change(da, x, db).map(|change| {
            let lu = a.factor(Factoring::Lu, &[]);
            lu[0].factor(Factoring::LuSolve, &[lu[1], change])[0]
        }),
        Factoring::Inverse => da.map(|da| -x.matmul(da).matmul(x)),
        Factoring::Determinant => trace_with(cofactors(a)),
        Factoring::LogDeterminant => {
            let relative = trace_with(a.factor(Factoring::Inverse, &[])[0].t());
            let of_sign = relative.filter(|_| a.dtype().is_complex()).map(|own| own.skew_part() * x);
            return vec![of_sign, relative.map(Term::real)];
        }
        Factoring::Lu => da.map(|da| {
            let halfway = x.substitute(Triangle::UnitLower, da.take(Axis::Rows, permutation(x, results[1])));
            let reduced = x.substitute_from_right(Triangle::Upper, halfway);
            let below = reduced.within(Triangle::UnitLower);
            let of_l = below + x.within(Triangle::UnitLower).matmul(below);
            of_l + reduced.within(Triangle::Upper).matmul(x.within(Triangle::Upper))
        }),
        Factoring::LuSolve => {
            let through_factors = da.map(|da| {
                let of_l = da.within(Triangle::UnitLower).matmul(a.within(Triangle::Upper).matmul(x));
                let of_u = da.within(Triangle::Upper).matmul(x);
                a.substitute(Triangle::Upper, a.substitute(Triangle::UnitLower, of_l) + of_u)
            });
            difference(db.map(|db| a.factor(factoring, &[operands[1], db])[0]), through_factors)
        }
        Factoring::Cholesky => da.map(|da| {
            let reduced =
                x.substitute(Triangle::Lower, x.substitute(Triangle::Lower, da.hermitian()).adjoint());
            let [row, col] = reduced.places();
            x.matmul(row.eq(col).select(reduced * 0.5, reduced.within(Triangle::Lower)))
        }),
        Factoring::CholeskySolve => {
            let of_matrix = da.map(|dl| dl.matmul(a.adjoint().matmul(x)) + a.matmul(dl.adjoint().matmul(x)));
            difference(db, of_matrix).map(|change| a.factor(factoring, &[change])[0])
        }
        Factoring::TriangularSolve(triangle, _) => residual_change(da.map(|da| da.within(triangle)), x, db)
            .map(|change| a.substitute(triangle, change)),
        Factoring::Qr => return da.map_or(Vec::new(), |da| of_qr(a, [x, results[1]], da).map(Some).into()),
        Factoring::LeastSquares(_) => of_least_squares(factoring, application),
        Factoring::Eigh => {
            return da.map_or(Vec::new(), |da| spectral::of_eigh([x, results[1]], da).map(Some).into());
        }
        Factoring::Svd => {
            return da
                .map_or(Vec::new(), |da| spectral::of_svd([x, results[1], results[2]], da).map(Some).into());
        }
        Factoring::Eig => {
            return da.map_or(Vec::new(), |da| spectral::of_eig(a, [x, results[1]], da).map(Some).into());
        }
        Factoring::Exponential => da.map(|da| a.factor(Factoring::ExponentialSlope, &[da])[0]),
        Factoring::ExponentialSlope => sum_of([
            db.map(|de| a.factor(factoring, &[de])[0]),
            da.map(|da| second_slope(a, operands[1], da)),
        ]),
        Factoring::BandedSolve(below) => difference(db, da.map(|da| banded::product(da, below, x)))
            .map(|change| a.factor(factoring, &[change])[0]),
        Factoring::R | Factoring::Eigenvalues | Factoring::SingularValues | Factoring::GeneralEigenvalues => {
            unreachable!("only simplification, which comes later, drops the vectors")
        }
    };
    vec![only]
}

/// The second derivative of exp(A). The first along E is a block of the exponential of [A E; 0 A], and this
/// is the same block of that matrix's derivative.
fn second_slope<'t>(a: Term<'t>, e: Term<'t>, da: Term<'t>) -> Term<'t> {
    let n = a.shape().rows;
    let doubled = |diagonal: Term<'t>, corner: Term<'t>| {
        Term::concat(
            Axis::Rows,
            &[Term::concat(Axis::Cols, &[diagonal, corner]), diagonal.padded(Axis::Cols, n, 2 * n)],
        )
    };
    let change = doubled(da, da.tape.zeros(da.own_type()));
    doubled(a, e).factor(Factoring::ExponentialSlope, &[change])[0].block(0..n, n..2 * n)
}

/// The transposed adjugate. Unlike the determinant times the inverse, it is right at any rank.
fn cofactors(a: Term<'_>) -> Term<'_> {
    let n = a.shape().rows;
    let all: Vec<_> = (0..n).collect();
    if n <= LARGEST_EXPANDED {
        let cofactor = |row: usize, col: usize| {
            let minor = minor(a, &without(&all, row), &without(&all, col));
            if (row + col).is_multiple_of(2) { minor } else { -minor }
        };
        let column = |col: usize| {
            Term::concat(Axis::Rows, &all.iter().map(|&row| cofactor(row, col)).collect::<Vec<_>>())
        };
        return Term::concat(Axis::Cols, &all.iter().map(|&col| column(col)).collect::<Vec<_>>());
    }
    // With constant unitary U and V, this holds for any change. Only the least singular values can be near 0.
    let svd = a.detached().factor(Factoring::Svd, &[]);
    let (u, v, values) = (svd[0], svd[1], svd[2]);
    // If an inverted value is as good as 0, so are all that follow it, and the cofactors vanish with those.
    let least_normal =
        if values.dtype() == DType::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    let is_lifted = values.places()[0].lt((n - LARGEST_EXPANDED) as f64) & values.lt(least_normal.sqrt());
    let diagonal = is_lifted.select(values.largest_or_one() * values.dtype().ulp(), values);
    let reduced = diagonal.only_where(spectral::is_on_diagonal(values)).cast(a.dtype());
    let phase = u.matmul(v.adjoint()).factor(Factoring::Determinant, &[])[0];
    u.conj().matmul(cofactors_by_blocks(reduced, u.adjoint().matmul(a.change()).matmul(v))).matmul(v.t())
        * phase
}

/// The cofactors of `diagonal` + `change`, by the Schur complement of all but the last few rows and columns.
fn cofactors_by_blocks<'t>(diagonal: Term<'t>, change: Term<'t>) -> Term<'t> {
    let n = diagonal.shape().rows;
    let (first, last, whole) = (0..n - LARGEST_EXPANDED, n - LARGEST_EXPANDED..n, diagonal + change);
    let [inverse, determinant] = [Factoring::Inverse, Factoring::Determinant]
        .map(|own| whole.block(first.clone(), first.clone()).factor(own, &[])[0]);
    let (below, beside) = (change.block(last.clone(), first.clone()), change.block(first, last.clone()));
    let (left, right) = (below.matmul(inverse), inverse.matmul(beside));
    let complement = whole.block(last.clone(), last) - left.matmul(beside);

    let corner = cofactors(complement);
    let of_complement = (complement * corner).block(0..LARGEST_EXPANDED, 0..1).sum(Axis::Rows);
    let (upper_right, lower_left) = (-left.t().matmul(corner), -corner.matmul(right.t()));
    let upper_left = inverse.t() * of_complement - upper_right.matmul(right.t());
    let rows = [[upper_left, upper_right], [lower_left, corner]].map(|row| Term::concat(Axis::Cols, &row));
    Term::concat(Axis::Rows, &rows) * determinant
}

fn without(lines: &[usize], position: usize) -> Vec<usize> {
    [&lines[..position], &lines[position + 1..]].concat()
}

/// The determinant of these rows and columns.
fn minor<'t>(a: Term<'t>, rows: &[usize], cols: &[usize]) -> Term<'t> {
    let Some(&col) = cols.first() else { return a.literal(1.0) };
    let entry = |row: usize| a.block(row..row + 1, col..col + 1);
    if let &[row] = rows {
        return entry(row);
    }
    rows.iter().enumerate().fold(a.literal(0.0), |sum, (position, &row)| {
        let term = entry(row) * minor(a, &without(rows, position), &cols[1..]);
        if position.is_multiple_of(2) { sum + term } else { sum - term }
    })
}

/// The diagonal of R stays real. A wide matrix has the Q of its leading square.
fn of_qr<'t>(a: Term<'t>, [q, r]: [Term<'t>; 2], da: Term<'t>) -> [Term<'t>; 2] {
    let (rows, steps, cols) = (a.shape().rows, r.shape().rows, a.shape().cols);
    let square = r.block(0..steps, 0..steps);
    let divided = square.substitute_from_right(Triangle::Upper, da.block(0..rows, 0..steps));
    // Qᴴ · dA · R⁻¹ is a skew-Hermitian matrix, which turns Q, plus an upper triangular one.
    let reduced = q.adjoint().matmul(divided);
    let [row, col] = reduced.places();
    let upper = row
        .eq(col)
        .select(reduced.real().cast(a.dtype()), (reduced + reduced.adjoint()).within(Triangle::Upper));
    let (dq, of_square) = (divided - q.matmul(upper), upper.matmul(square));
    if steps == cols {
        return [dq, of_square];
    }
    let of_rest = dq.adjoint().matmul(a.block(0..rows, steps..cols))
        + q.adjoint().matmul(da.block(0..rows, steps..cols));
    [dq, Term::concat(Axis::Cols, &[of_square, of_rest])]
}

/// Golub and Pereyra's formula, for changes that keep the rank.
fn of_least_squares<'t>(
    factoring: Factoring,
    Application { operands, results, tangents }: Application<'_, 't>,
) -> Change<'t> {
    let (a, b, x, da) = (operands[0], operands[1], results[0], tangents[0]);
    let (rows, cols) = (a.shape().rows, a.shape().cols);
    // R has the columns' lengths and angles, and so the same rank under the same cut-off.
    let inverse = if rows > cols {
        let qr = a.factor(Factoring::Qr, &[]);
        qr[1].factor(factoring, &[a.identity(cols)])[0].matmul(qr[0].adjoint())
    } else {
        a.factor(factoring, &[a.identity(rows)])[0]
    };
    let of_range = da.map(|da| inverse.adjoint().matmul(da.adjoint().matmul(b - a.matmul(x))));
    let within_rows =
        sum_of([residual_change(da, x, tangents[1]), of_range]).map(|change| inverse.matmul(change));
    // With full column rank there is no null space, and the projection would give only its rounding errors.
    let has_null_space = results[1].lt(cols as f64);
    let of_null_space = da.map(|da| {
        let change = da.adjoint().matmul(inverse.adjoint().matmul(x));
        (change - inverse.matmul(a.matmul(change))).only_where(has_null_space)
    });
    sum_of([within_rows, of_null_space])
}
