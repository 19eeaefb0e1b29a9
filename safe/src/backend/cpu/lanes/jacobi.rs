//! Eigenvalues and singular values by cyclic Jacobi methods: the two-sided one for a symmetric matrix, and
//! the one-sided one of Hestenes for the SVD. A lane that needs no rotation gets the identity, which changes
//! nothing.

use super::matrix::LaneMatrix;
use super::vector::{Lanes, Mask, Real};
use crate::backend::cpu::spectral::LEADING_SQUARE;
use compiler::types::Op;
use std::cell::Cell;

/// A lane that needs more goes to the scalar code.
const MOST_SWEEPS: usize = 20;
/// A matrix is scaled so that its largest entry is between this and twice this. Fourth powers then do not
/// overflow, and underflow only for negligible entries.
const UNIT: f64 = 65536.0;

/// The rotation by the smaller angle that makes the symmetric matrix [α γ; γ β] diagonal.
#[derive(Clone, Copy)]
struct Rotation<R> {
    sine: Lanes<R>,
    /// The tangent of half the angle. Updates with it keep the lengths of the columns from drifting.
    half_tangent: Lanes<R>,
    /// The rotation subtracts this from α and adds it to β.
    shift: Lanes<R>,
}

impl<R: Real> Rotation<R> {
    #[inline(always)]
    fn new([alpha, beta, gamma]: [Lanes<R>; 3], is_wanted: Mask) -> Self {
        let (half_gap, one) = ((beta - alpha) * Lanes::of(0.5), Lanes::of(1.0));
        let radius = half_gap.mul_add(half_gap, gamma * gamma).sqrt();
        let tangent = is_wanted.select(gamma / (half_gap + radius.copysign(half_gap)), Lanes::of(0.0));
        let secant = tangent.mul_add(tangent, one).sqrt();
        Self { sine: tangent / secant, half_tangent: tangent / (one + secant), shift: tangent * gamma }
    }

    #[inline(always)]
    fn apply(self, x: Lanes<R>, y: Lanes<R>) -> [Lanes<R>; 2] {
        [
            (-self.sine).mul_add(self.half_tangent.mul_add(x, y), x),
            self.sine.mul_add((-self.half_tangent).mul_add(y, x), y),
        ]
    }

    #[inline(always)]
    fn apply_to_columns(self, a: LaneMatrix<'_, R>, p: usize, q: usize) {
        for row in 0..a.rows {
            let [x, y] = self.apply(a.get(row, p), a.get(row, q));
            a.set(row, p, x);
            a.set(row, q, y);
        }
    }
}

/// Scales a matrix to about [`UNIT`]. Returns the factor that undoes that, and the lanes that are finite and
/// of ordinary size. The others become zero, so that they need no sweep.
#[inline(always)]
fn scale_to_unit<R: Real>(a: LaneMatrix<'_, R>) -> (Lanes<R>, Mask) {
    let mut size = Lanes::of(0.0);
    for col in 0..a.cols {
        size = size.max(a.column_size(col));
    }
    let (scale, is_ordinary) =
        (size.map(R::unit_scale) * Lanes::of(UNIT), size.is_ordinary() & a.is_finite());
    a.fill(
        #[inline(always)]
        |row, col| is_ordinary.select(a.get(row, col) * scale, Lanes::of(0.0)),
    );
    (scale.recip(), is_ordinary)
}

/// Sorts the values, and the columns of the `vectors` with them. Equal values keep their order.
#[inline(always)]
fn sort<R: Real>(values: LaneMatrix<'_, R>, ascends: bool, vectors: &[LaneMatrix<'_, R>]) {
    for last in (1..values.rows).rev() {
        for k in 0..last {
            let (first, second) = (values.get(k, 0), values.get(k + 1, 0));
            let swaps = if ascends { second.lt(first) } else { first.lt(second) };
            values.through(Op::Transposed).swap_columns(swaps, [k, k + 1], 0);
            for own in vectors {
                own.swap_columns(swaps, [k, k + 1], 0);
            }
        }
    }
}

/// The sign of a unit vector's leading entry.
#[inline(always)]
fn leading_sign<R: Real>(vectors: LaneMatrix<'_, R>, col: usize) -> Lanes<R> {
    let size = vectors.column_size(col);
    let (least_square, mut leading) = (size * size * Lanes::of(LEADING_SQUARE), size);
    for row in (0..vectors.rows).rev() {
        let entry = vectors.get(row, col);
        leading = least_square.le(entry * entry).select(entry, leading);
    }
    Lanes::of(1.0).copysign(leading)
}

/// Reads the lower triangle.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn eigh<R: Real>(
    lower: LaneMatrix<'_, R>,
    vectors: Option<LaneMatrix<'_, R>>,
    values: LaneMatrix<'_, R>,
    mut workspace: &[Cell<Lanes<R>>],
) -> Mask {
    let (n, ulp): (_, f64) = (lower.rows, R::epsilon().into());
    let a = LaneMatrix::take(&mut workspace, n, n);
    a.fill(
        #[inline(always)]
        |row, col| if row >= col { lower.get(row, col) } else { Lanes::of(0.0) },
    );
    let (unscale, is_ordinary) = scale_to_unit(a);
    // Without vectors, a matrix with no rows stands in for them.
    let vectors = vectors.unwrap_or(LaneMatrix::take(&mut workspace, 0, n));
    vectors.fill_identity();

    let mut has_rotated = Mask::splat(1);
    for _ in 0..MOST_SWEEPS {
        has_rotated = Mask::splat(0);
        for p in 0..n {
            for q in p + 1..n {
                let entries @ [alpha, beta, gamma] = [a.get(p, p), a.get(q, q), a.get(q, p)];
                // An entry is compared with its own diagonal entries, which keeps small eigenvalues accurate.
                let negligible = Lanes::of((UNIT * ulp / 256.0).powi(2));
                let is_wanted =
                    (alpha * beta).abs().mul_add(Lanes::of(ulp * ulp / 4.0), negligible).lt(gamma * gamma);
                if !is_wanted.any() {
                    continue;
                }
                has_rotated = has_rotated | is_wanted;
                let rotation = Rotation::new(entries, is_wanted);
                a.set(p, p, alpha - rotation.shift);
                a.set(q, q, beta + rotation.shift);
                a.set(q, p, is_wanted.select(Lanes::of(0.0), gamma));
                for k in (0..n).filter(|&k| k != p && k != q) {
                    let [x, y] = rotation.apply(a.get(k.max(p), k.min(p)), a.get(k.max(q), k.min(q)));
                    a.set(k.max(p), k.min(p), x);
                    a.set(k.max(q), k.min(q), y);
                }
                rotation.apply_to_columns(vectors, p, q);
            }
        }
        if !has_rotated.any() {
            break;
        }
    }

    values.fill(
        #[inline(always)]
        |k, _| a.get(k, k) * unscale,
    );
    sort(values, true, &[vectors]);
    for col in 0..n {
        vectors.scale_column(col, leading_sign(vectors, col));
    }
    has_rotated | !is_ordinary
}

/// `vectors` are U and V. A matrix with a negligible singular value is left to the scalar code, which
/// completes U.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn svd<R: Real>(
    a: LaneMatrix<'_, R>,
    vectors: Option<[LaneMatrix<'_, R>; 2]>,
    values: LaneMatrix<'_, R>,
    mut workspace: &[Cell<Lanes<R>>],
) -> Mask {
    // A wide matrix uses the SVD of its transpose, with U and V swapped.
    let is_wide = a.rows < a.cols;
    let (a, ulp): (_, f64) =
        (a.through(if is_wide { Op::Transposed } else { Op::Plain }), R::epsilon().into());
    let [tall, square] = match vectors {
        Some([u, v]) => {
            if is_wide {
                [v, u]
            } else {
                [u, v]
            }
        }
        None => [a.rows, 0].map(|rows| LaneMatrix::take(&mut workspace, rows, a.cols)),
    };
    tall.fill(
        #[inline(always)]
        |row, col| a.get(row, col),
    );
    let (unscale, mut is_trusted) = scale_to_unit(tall);
    square.fill_identity();

    let least_square = Lanes::of((UNIT * ulp / 256.0).powi(2));
    let mut has_rotated = Mask::splat(1);
    for _ in 0..MOST_SWEEPS {
        has_rotated = Mask::splat(0);
        for p in 0..a.cols {
            for q in p + 1..a.cols {
                let products @ [alpha, beta, gamma] = [tall.dot(p, p), tall.dot(q, q), tall.dot(p, q)];
                let is_oblique = (alpha * beta * Lanes::of(4.0 * ulp * ulp)).lt(gamma * gamma);
                let is_wanted = is_oblique & least_square.lt(alpha) & least_square.lt(beta);
                if is_wanted.any() {
                    has_rotated = has_rotated | is_wanted;
                    let rotation = Rotation::new(products, is_wanted);
                    rotation.apply_to_columns(tall, p, q);
                    rotation.apply_to_columns(square, p, q);
                }
            }
        }
        if !has_rotated.any() {
            break;
        }
    }

    for col in 0..a.cols {
        let squared_length = tall.dot(col, col);
        is_trusted = is_trusted & least_square.lt(squared_length);
        values.set(col, 0, squared_length.sqrt() * unscale);
        let sign = leading_sign(square, col);
        tall.scale_column(col, sign / squared_length.sqrt());
        square.scale_column(col, sign);
    }
    sort(values, false, &[tall, square]);
    has_rotated | !is_trusted
}
