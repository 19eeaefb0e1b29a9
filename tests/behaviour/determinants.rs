//! Determinants of singular, failed and ordinary matrices.

use cusafe::{Complex64, Device, Reason, Result};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, for_each_type, on_each_backend, under_tuning};
use rayon::prelude::*;

on_each_backend!(a_singular_matrix_has_zero, they_agree_with_the_factors);
under_tuning!(gpu_exact, EXACT: a_singular_matrix_has_zero);

fn a_singular_matrix_has_zero(device: &Device) -> Result<()> {
    fn check<T: Number<Real: Number>>(device: &Device, n: usize) -> Result<()> {
        let singular = in_identity(n, &from_rows(&[[1.0, 2.0], [2.0, 4.0]]));
        let regular = in_identity(n, &from_rows(&[[0.0, 2.0], [4.0, 1.0]]));
        let not_finite = in_identity(n, &from_rows(&[[0.0, f64::NAN], [0.0, 1.0]]));
        let a = upload::<T>(device, &[singular, regular, Host::zeros(n, n), not_finite])?;

        let (values, status) = a.determinant_each()?;
        let ((signs, logs), log_status) = a.log_determinant_each()?;
        for status in [status, log_status] {
            let failures: Vec<_> =
                status.failures()?.iter().map(|failure| (failure.index, failure.reason)).collect();
            assert_eq!(failures, [(3, Reason::NotFinite)], "{a:?}");
        }
        let (factors, _) = a.lu_each()?;
        for (values, (signs, logs)) in
            [(values, (signs, logs)), (factors.determinant()?, factors.log_determinant()?)]
        {
            let [values, signs, logs] = [numbers(&values)?, numbers(&signs)?, numbers(&logs)?];
            assert_eq!(values[..3], [0.0, -8.0, 0.0].map(Complex64::from), "{a:?}");
            assert_eq!(signs[..3], [0.0, -1.0, 0.0].map(Complex64::from), "{a:?}");
            assert_eq!([logs[0].re, logs[2].re], [f64::NEG_INFINITY; 2], "{a:?}");
            assert!((logs[1].re - 8f64.ln()).abs() < 8.0 * T::EPS, "{a:?}");
            assert!(values[3].is_nan() && signs[3].is_nan() && logs[3].is_nan(), "{a:?}");
        }
        assert_eq!(numbers(&a.view(..1)?.determinant()?)?, [Complex64::ZERO]);
        assert_eq!(numbers(&a.view(..1)?.log_determinant()?.0)?, [Complex64::ZERO]);
        assert_fails!(a.determinant(), NotFinite, "matrix 3");
        assert_fails!(a.log_determinant(), NotFinite, "matrix 3");
        Ok(())
    }
    [2, 8, 20, 70, 300].par_iter().try_for_each(|&n| for_each_type!(check(device, n)))
}

fn they_agree_with_the_factors(device: &Device) -> Result<()> {
    fn check<T: Number<Real: Number>>(device: &Device, n: usize) -> Result<()> {
        let a = upload::<T>(device, &Samples::new(n).batch::<T>((3, n, n)))?;
        let (signs, logs) = a.log_determinant()?;
        let (expected_signs, expected_logs) = a.lu()?.log_determinant()?;
        assert_close(&signs, &download(&expected_signs)?, 0.0)?;
        assert_close(&logs, &download(&expected_logs)?, 0.0)
    }
    [1, 8, 20, 300].par_iter().try_for_each(|&n| for_each_type!(check(device, n)))
}
