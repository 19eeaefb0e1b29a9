//! Checks eigenvalues, singular values and their vectors, for any test that has matrices to decompose.

use crate::accuracy;
use crate::host::{Host, Number, adjoint, download, one_norm, product, scaled, upload};
use cusafe::{Complex64, Device, Layout, Matrix, Result};
use std::any::type_name;

/// LAPACK's limits for the ratios of its tests.
pub const EIGEN_LIMIT: f64 = 60.0;
pub const SVD_LIMIT: f64 = 50.0;

/// A matrix with the name by which a failure knows it.
pub type Named = (String, Host);

/// The column of values of each matrix.
pub fn download_values<T: Number>(values: &Matrix<T::Real>) -> Result<Vec<Vec<f64>>> {
    let all: Vec<f64> = values.to_vec(Layout::ColMajor)?.into_iter().map(Into::into).collect();
    Ok(all.chunks(values.rows()).map(<[f64]>::to_vec).collect())
}

/// U · diag(values) · Vᴴ.
pub fn recomposed(u: &Host, values: &[f64], v: &Host) -> Host {
    product(&Host::from_fn(u.nrows(), u.ncols(), |row, col| u[(row, col)] * values[col]), &adjoint(v))
}

/// An error in units of `a`'s norm, its longer extent and the element's ulp. Zero passes, also for a matrix of zeros.
fn ratio<T: Number>(error: f64, a: &Host) -> f64 {
    if error == 0.0 { 0.0 } else { error / one_norm(a) / (a.nrows().max(a.ncols()) as f64 * 2.0 * T::EPS) }
}

/// Asserts that two lists of `a`'s values agree.
#[track_caller]
pub fn assert_same_values<T: Number>(found: &[f64], right: &[f64], a: &Host, case: &str) {
    assert_eq!(found.len(), right.len(), "{case}");
    for (found, right) in found.iter().zip(right) {
        assert!(ratio::<T>((found - right).abs(), a) < SVD_LIMIT, "{case}: {found:e} for {right:e}");
    }
}

/// The first entry within 0.9 of the largest is real and positive. Rounding may move an entry across that bound.
pub fn follows_the_rule_for_phases(vector: &[Complex64]) -> bool {
    let bound = 0.9 * vector.iter().map(|entry| entry.norm()).fold(0.0, f64::max);
    let last_candidate = vector.iter().position(|entry| entry.norm() >= 1.001 * bound).unwrap_or(0);
    vector[..=last_candidate].iter().any(|entry| entry.re >= 0.999 * bound && entry.im == 0.0)
}

/// Asserts LAPACK's ratios, and the rule for the phases of the square factor.
#[track_caller]
pub fn assert_decomposes<T: Number>(
    a: &Host,
    (u, values, v): (&Host, &[f64], &Host),
    limit: f64,
    case: &str,
) {
    // The reference itself must neither overflow nor underflow.
    let unit = a.norm_max().max(f64::MIN_POSITIVE).log2().floor().exp2();
    let (a, values): (_, Vec<_>) =
        (scaled(a, unit.recip()), values.iter().map(|value| value / unit).collect());
    let longest = a.nrows().max(a.ncols()) as f64;
    let [left, right] = [u, v].map(|q| accuracy::orthonormal::<T>(q) * q.nrows() as f64 / (2.0 * longest));
    let ratios = [ratio::<T>(one_norm(&(&a - recomposed(u, &values, v))), &a), left, right];
    assert!(ratios.iter().all(|&ratio| ratio < limit), "{case}: {ratios:?}");
    let square = if a.nrows() >= a.ncols() { v } else { u };
    assert!((0..square.ncols()).all(|col| follows_the_rule_for_phases(square.col_as_slice(col))), "{case}");
}

fn case_of<T: Number>(operation: &str, a: &Matrix<T>, name: &str) -> String {
    format!("{operation} of {a:?}, {}, {name}", type_name::<T>())
}

/// Checks `eigh` and `eigvalsh` on Hermitian matrices in one batch, and gives their values. All that they must not read is NaN.
pub fn check_eigh<T: Number>(device: &Device, matrices: &[Named]) -> Result<Vec<Vec<f64>>> {
    let lower = |(_, a): &Named| {
        Host::from_fn(a.nrows(), a.ncols(), |row, col| match row.cmp(&col) {
            std::cmp::Ordering::Less => f64::NAN.into(),
            std::cmp::Ordering::Equal => Complex64::new(a[(row, col)].re, f64::NAN),
            std::cmp::Ordering::Greater => a[(row, col)],
        })
    };
    let batch = upload::<T>(device, &matrices.iter().map(lower).collect::<Vec<_>>())?;
    let (e, alone) = (batch.eigh_each()?.0, download_values::<T>(&batch.eigvalsh_each()?.0)?);
    let (values, vectors) = (download_values::<T>(e.values())?, download(e.vectors())?);
    for (at, (name, a)) in matrices.iter().enumerate() {
        let case = case_of("eigh", &batch, name);
        assert_decomposes::<T>(a, (&vectors[at], &values[at], &vectors[at]), EIGEN_LIMIT, &case);
        assert!(values[at].is_sorted() && alone[at].is_sorted(), "{case}");
        assert_same_values::<T>(&alone[at], &values[at], a, &format!("{case}, values alone"));
    }
    Ok(values)
}

/// Checks `svd` and `singular_values` on matrices in one batch, and gives their values.
pub fn check_svd<T: Number>(device: &Device, matrices: &[Named]) -> Result<Vec<Vec<f64>>> {
    let batch = upload::<T>(device, &matrices.iter().map(|(_, a)| a.clone()).collect::<Vec<_>>())?;
    let (f, alone) = (batch.svd_each()?.0, download_values::<T>(&batch.singular_values_each()?.0)?);
    let (u, values, v) = (download(f.u())?, download_values::<T>(f.values())?, download(f.v())?);
    let descends =
        |values: &[f64]| values.is_sorted_by(|a, b| a >= b) && values.iter().all(|&value| value >= 0.0);
    for (at, (name, a)) in matrices.iter().enumerate() {
        let case = case_of("svd", &batch, name);
        assert_decomposes::<T>(a, (&u[at], &values[at], &v[at]), SVD_LIMIT, &case);
        assert!(descends(&values[at]) && descends(&alone[at]), "{case}");
        assert_same_values::<T>(&alone[at], &values[at], a, &format!("{case}, values alone"));
    }
    Ok(values)
}
