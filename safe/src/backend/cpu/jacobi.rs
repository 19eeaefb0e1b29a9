//! The one-sided Jacobi method, for the rare matrix on which faer fails. A Hermitian matrix is shifted so
//! that it is positive definite, which makes its SVD its eigendecomposition.

use super::householder::{self, Q, dot, norm_of};
use super::scalar::Scalar;
use super::with_faer::Results;
use crate::Result;
use crate::backend::Spectral;
use crate::storage::zeroed_vec;
use faer::Par;

const MOST_SWEEPS: usize = 80;

/// `a` has no fewer rows than columns, and its largest entry is near 1. It gives
/// whether the method has converged.
pub(super) fn decompose<T: Scalar>(
    spectral: Spectral,
    a: &[T],
    Results { values, tall, square }: &mut Results<'_, T>,
    par: Par,
) -> Result<bool> {
    let (order, rows) = (values.len(), a.len() / values.len());
    let sum_of_magnitudes = |column: &[T]| column.iter().map(|entry| entry.widen().norm()).sum::<f64>();
    let shift = match spectral {
        Spectral::Eigen => a.chunks_exact(rows).map(sum_of_magnitudes).fold(0.0, f64::max),
        Spectral::Singular => 0.0,
    };

    // An identity is stacked under the matrix. It accumulates the rotations, and becomes the square factor.
    let height = rows + order;
    let mut stacked = zeroed_vec::<T>(height * order)?;
    for (col, column) in stacked.chunks_exact_mut(height).enumerate() {
        column[..rows].copy_from_slice(&a[col * rows..][..rows]);
        column[col] += T::of(shift);
        column[rows + col] = T::of(1.0);
    }
    if !(0..MOST_SWEEPS).any(|_| is_orthogonal_after_sweep(&mut stacked, rows, height)) {
        return Ok(false);
    }

    let mut sorted: Vec<_> =
        stacked.chunks_exact(height).map(|column| (norm_of(&column[..rows]) - shift, column)).collect();
    sorted.sort_by(|a, b| b.0.total_cmp(&a.0));
    if spectral == Spectral::Eigen {
        sorted.reverse();
    }
    values.iter_mut().zip(&sorted).for_each(|(out, (value, _))| *out = T::of(*value));
    square
        .chunks_exact_mut(order)
        .zip(&sorted)
        .for_each(|(out, (_, column))| out.copy_from_slice(&column[rows..]));
    if tall.is_empty() {
        return Ok(true);
    }

    // The Q of the sorted columns has their directions, and is orthonormal also where they are negligible.
    let (mut factors, mut taus) = (zeroed_vec::<T>(a.len())?, zeroed_vec::<T>(order)?);
    factors
        .chunks_exact_mut(rows)
        .zip(&sorted)
        .for_each(|(out, (_, column))| out.copy_from_slice(&column[..rows]));
    householder::factor(&mut factors, rows, &mut taus, par)?;
    tall.fill(T::of(0.0));
    for at in (0..order).map(|k| k * rows + k) {
        tall[at] = T::of(1f64.copysign(factors[at].widen().re));
    }
    Q { factors: &factors, rows, taus: &taus }.apply_to_diagonal(tall, par).map(|()| true)
}

/// Rotates each pair of columns whose first `rows` are not orthogonal, and gives whether there was none.
fn is_orthogonal_after_sweep<T: Scalar>(stacked: &mut [T], rows: usize, height: usize) -> bool {
    let ulp = T::DTYPE.ulp();
    let mut is_orthogonal = true;
    for start in (height..stacked.len()).step_by(height) {
        let (earlier, rest) = stacked.split_at_mut(start);
        let y = &mut rest[..height];
        for x in earlier.chunks_exact_mut(height) {
            let (alpha, beta) = (norm_of(&x[..rows]).powi(2), norm_of(&y[..rows]).powi(2));
            let gamma = dot(&x[..rows], &y[..rows]).widen();
            let is_negligible = alpha.min(beta) <= ulp * ulp;
            if is_negligible || gamma.norm() <= 4.0 * ulp * (alpha * beta).sqrt() {
                continue;
            }
            is_orthogonal = false;
            let half_gap = (beta - alpha) / 2.0;
            let tangent = gamma / (half_gap + half_gap.hypot(gamma.norm()).copysign(half_gap));
            let cosine = (1.0 + tangent.norm_sqr()).sqrt().recip();
            for (x, y) in x.iter_mut().zip(y.iter_mut()) {
                let (first, second) = (x.widen(), y.widen());
                *x = T::narrow((first - tangent.conj() * second) * cosine);
                *y = T::narrow((second + tangent * first) * cosine);
            }
        }
    }
    is_orthogonal
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Complex64;
    use faer::{Mat, MatRef};

    fn entries(a: &Mat<Complex64>) -> Vec<Complex64> {
        (0..a.ncols()).flat_map(|col| a.col_as_slice(col).to_vec()).collect()
    }

    /// faer's QR algorithm succeeds on every known matrix, so this last resort is tested directly.
    #[test]
    fn both_decompositions_hold_below_full_rank() {
        let factor = Mat::from_fn(7, 3, |row, col| Complex64::cis((row * row + 3 * row * col) as f64) / 2.0);
        let signs =
            Mat::from_fn(3, 3, |row, col| Complex64::from(f64::from(row == col) * [1.0, -1.0, 0.5][row]));
        let hermitian = &factor * signs * factor.adjoint();
        for (spectral, a) in
            [(Spectral::Singular, hermitian.subcols(0, 5).to_owned()), (Spectral::Eigen, hermitian)]
        {
            let (rows, order) = a.shape();
            let tall_len = if spectral == Spectral::Eigen { 0 } else { rows * order };
            let [mut values, mut tall, mut square] =
                [order, tall_len, order * order].map(|len| vec![Complex64::ZERO; len]);
            let results = &mut Results { values: &mut values, tall: &mut tall, square: &mut square };
            assert!(decompose(spectral, &entries(&a), results, Par::Seq).unwrap());

            let v = MatRef::from_column_major_slice(&square, order, order);
            let u = if tall.is_empty() { v } else { MatRef::from_column_major_slice(&tall, rows, order) };
            let weighted = Mat::from_fn(rows, order, |row, col| u[(row, col)] * values[col]);
            assert!((weighted * v.adjoint() - &a).norm_max() < 1e-14, "{spectral:?}");
            for vectors in [u, v] {
                assert!(
                    (vectors.adjoint() * vectors - Mat::<Complex64>::identity(order, order)).norm_max()
                        < 1e-14
                );
            }
            assert!(values.is_sorted_by_key(|value| if spectral == Spectral::Eigen {
                value.re
            } else {
                -value.re
            }));
        }
    }
}
