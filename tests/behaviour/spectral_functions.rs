//! What is built on eigenvalues and singular values.

use cusafe::{Axis, Device, Expr, Generator, Layout, Matrix, Norm, Reason, Result};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::spectra::*;
use cusafe_tests::{assert_fails, for_each_type, on_each_backend, under_tuning};
use rayon::prelude::*;

on_each_backend!(
    pseudo_inverses_ranks_and_norms,
    a_tall_matrix_keeps_its_rank,
    the_cutoff_is_the_callers,
    nearest_matrices,
    functions_of_a_matrix,
    generalised_problems,
    semidefinite_samples,
    failures_and_empty_matrices,
);
under_tuning!(gpu_exact, EXACT: nearest_matrices, failures_and_empty_matrices);

fn pseudo_inverses_ranks_and_norms(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, (rows, cols): (usize, usize)) -> Result<()> {
        let kinds = Samples::new(rows).oblong::<T>(rows, cols);
        let known = kinds.iter().filter_map(|kind| {
            kind.known
                .as_ref()
                .map(|(rank, inverse)| (kind.a.clone(), (*rank, scaled(inverse, kind.scale.recip()))))
        });
        let (a, (ranks, inverses)): (Vec<_>, (Vec<_>, Vec<_>)) = known.unzip();
        let a = upload::<T>(device, &a)?;
        assert_eq!(a.rank()?, ranks, "{a:?}");
        assert_close(&a.pseudo_inverse()?, &inverses, SVD_LIMIT * rows.max(cols) as f64)?;

        // The first kind has singular values evenly from 1 down to a quarter.
        let order = rows.min(cols) as f64;
        for (norm, right) in
            [(Norm::Spectral, 1.0), (Norm::Nuclear, if order > 1.0 { 0.625 * order } else { 1.0 })]
        {
            let found: f64 = a.t().norm(norm)?.get(0, 0, 0)?.into();
            assert!((found / right - 1.0).abs() < 100.0 * T::EPS, "{a:?}, {norm:?}: {found}");
        }
        Ok(())
    }
    [(1, 1), (3, 3), (4, 7), (33, 33), (200, 20)]
        .into_par_iter()
        .try_for_each(|shape| for_each_type!(check(device, shape)))
}

/// Its condition number is about 1000, and a cut-off that grew with the rows would drop all but one column.
fn a_tall_matrix_keeps_its_rank(device: &Device) -> Result<()> {
    let mut noise = Matrix::<f32>::zeros(device, (1 << 20, 16))?;
    Generator::new(device, 1)?.fill_normal(&mut noise, 0, 1)?;
    assert_eq!(noise.map(|noise| noise.block(.., ..1) + noise * 0.004)?.rank()?, [16]);
    Ok(())
}

fn the_cutoff_is_the_callers(device: &Device) -> Result<()> {
    let a = upload::<f64>(device, &[from_rows(&[[1e3, 0.0], [0.0, 1e-3], [0.0, 0.0]])])?;
    assert_eq!(
        [a.rank_with_cutoff(0.0)?, a.rank_with_cutoff(0.9e-6)?, a.rank_with_cutoff(1.1e-6)?],
        [[2], [2], [1]]
    );
    assert_close(&a.pseudo_inverse_with_cutoff(1e-5)?, &[from_rows(&[[1e-3, 0.0, 0.0], [0.0; 3]])], 8.0)?;
    for cutoff in [-1e-3, 1.0, f64::NAN] {
        assert_fails!(a.rank_with_cutoff(cutoff), InvalidArgument, "cutoff");
        assert_fails!(a.pseudo_inverse_with_cutoff(cutoff), InvalidArgument, "cutoff");
    }
    Ok(())
}

/// A rotation times positive stretches has that rotation as both. With the least stretch negative or zero, it is still
/// the nearest rotation.
fn nearest_matrices(device: &Device) -> Result<()> {
    for n in [2, 3, 12] {
        let mut samples = Samples::new(n);
        let [left, right] = [(); 2].map(|()| samples.orthonormal::<f64>(n, n));
        let with_least = |least: f64| {
            let values: Vec<_> = (0..n).map(|k| if k == 0 { least } else { 1.0 + k as f64 }).collect();
            recomposed(&left, &values, &right)
        };
        let signed = |least: f64| recomposed(&left, &[&[least][..], &vec![1.0; n - 1]].concat(), &right);
        let sign = signed(1.0).determinant().re.signum();
        let a = upload::<f64>(device, &[0.5 * sign, -0.5 * sign, 0.0].map(with_least))?;
        assert_close(&a.nearest_rotation()?, &[sign; 3].map(signed), 100.0 * n as f64)?;
        assert_close(&a.view(..2)?.nearest_orthogonal()?, &[sign, -sign].map(signed), 100.0 * n as f64)?;
    }
    let wide = upload::<cusafe::Complex32>(device, &[from_rows(&[[0.0, 3.0, 4.0]])])?;
    assert_close(&wide.nearest_orthogonal()?, &[from_rows(&[[0.0, 0.6, 0.8]])], 16.0)?;
    let oblong = Matrix::<f32>::zeros(device, (3, 2))?;
    assert_fails!(oblong.nearest_rotation(), Shape, "nearest_rotation", file!());
    assert_fails!(oblong.map(|a| a.nearest_rotation()), Shape, "nearest_rotation", file!());
    Ok(())
}

fn functions_of_a_matrix(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        let vectors = Samples::new(n).orthonormal::<T>(n, n);
        let of = |function: fn(f64) -> f64| {
            recomposed(
                &vectors,
                &(0..n).map(|k| function(0.5 + (k % 3) as f64)).collect::<Vec<_>>(),
                &vectors,
            )
        };
        let (a, roundings) = (upload::<T>(device, &[of(|w| w)])?, EIGEN_LIMIT * n as f64);
        assert_close(&a.map_eigenvalues(Expr::sqrt)?, &[of(f64::sqrt)], roundings)?;
        assert_close(&a.map_eigenvalues(|w| w.sqrt().recip())?, &[of(|w| w.sqrt().recip())], roundings)?;
        assert_close(&a.map_eigenvalues(Expr::ln)?, &[of(f64::ln)], roundings)?;
        assert_close(&a.map_eigenvalues(Expr::exp)?, &[of(f64::exp)], roundings)?;
        assert_fails!(a.map_eigenvalues(|w| (w - 1.0).sqrt()), NotFinite);
        assert_fails!(a.map_eigenvalues(Expr::t), Shape, file!());
        Ok(())
    }
    [3, 20].into_par_iter().try_for_each(|n| for_each_type!(check(device, n)))
}

fn generalised_problems(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        let mut samples = Samples::new(n);
        let a: Vec<_> = samples.hermitian::<T>(n).into_iter().step_by(3).take(2).map(|(_, a)| a).collect();
        let basis = samples.orthonormal::<T>(n, n);
        let b = rounded::<T>(&recomposed(
            &basis,
            &(0..n).map(|k| 1.0 + (k % 2) as f64).collect::<Vec<_>>(),
            &basis,
        ));
        let lower = |a: &Host| {
            Host::from_fn(n, n, |row, col| if row >= col { a[(row, col)] } else { f64::NAN.into() })
        };
        let on_device = upload::<T>(device, &a.iter().map(lower).collect::<Vec<_>>())?;
        let e = on_device.generalised_eigh(&upload::<T>(device, &[lower(&b)])?)?;
        for ((a, values), x) in a.iter().zip(download_values::<T>(e.values())?).zip(download(e.vectors())?) {
            let (allowed, bx) = (EIGEN_LIMIT * n as f64 * T::EPS, product(&b, &x));
            assert!(one_norm(&(product(&adjoint(&x), &bx) - Host::identity(n, n))) < allowed);
            assert!(one_norm(&(a - recomposed(&bx, &values, &bx))) < allowed * one_norm(a));
        }
        assert_fails!(on_device.generalised_eigh(&Matrix::zeros(device, (n, n))?), NotPositiveDefinite);
        assert_fails!(on_device.generalised_eigh(&Matrix::identity(device, (n + 1, n + 1))?), Shape, file!());
        Ok(())
    }
    [3, 20].into_par_iter().try_for_each(|n| for_each_type!(check(device, n)))
}

/// The third variable is the sum of the others.
fn semidefinite_samples(device: &Device) -> Result<()> {
    const COUNT: usize = 100_000;
    let covariance = from_rows(&[[4.0, 0.0, 4.0], [0.0, 1.0, 1.0], [4.0, 1.0, 5.0]]);
    let (mean, mut samples) = (Matrix::full(device, (3, 1), 7.0f64)?, Matrix::zeros(device, (3, COUNT))?);
    let mut generator = Generator::new(device, 1)?;
    let e = upload::<f64>(device, std::slice::from_ref(&covariance))?.eigh()?;
    generator.fill_semidefinite_normal(&mut samples, &mean, &e)?;
    let centred = samples.sub(&mean)?;
    let found = centred.matmul(centred.t())?.scaled(1.0 / COUNT as f64)?;
    assert_close(&found, std::slice::from_ref(&covariance), 0.02 / f64::EPS)?;
    let leftover = centred.map(|x| (x.block(..2, ..).sum(Axis::Rows) - x.block(2.., ..)).norm(Norm::Max))?;
    assert!(leftover.get(0, 0, 0)? < 100.0 * f64::EPSILON.sqrt());

    // A variance that is far below another is still a variance.
    let mixed = upload::<f64>(device, &[from_rows(&[[1e20, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0; 3]])])?;
    generator.fill_semidefinite_normal(&mut samples, &mean, &mixed.eigh()?)?;
    let deviations = samples.map(|x| (x - 7.0).powi(2).mean(Axis::Cols).sqrt())?.to_vec(Layout::ColMajor)?;
    assert!((deviations[1] - 1.0).abs() < 0.02 && deviations[2] == 0.0, "{deviations:?}");

    let indefinite =
        upload::<f64>(device, &[covariance.clone(), covariance - scaled(&Host::identity(3, 3), 1e-6)])?;
    let mut two = Matrix::zeros(device, (2, 3, 1))?;
    assert_fails!(
        generator.fill_semidefinite_normal(&mut two, &mean, &indefinite.eigh()?),
        NotPositiveDefinite,
        "matrix 1"
    );
    let generalised = mixed.generalised_eigh(&Matrix::identity(device, (3, 3))?)?;
    assert_fails!(
        generator.fill_semidefinite_normal(&mut samples, &mean, &generalised),
        InvalidArgument,
        "generalised_eigh"
    );
    Ok(())
}

fn failures_and_empty_matrices(device: &Device) -> Result<()> {
    // The last has an inverse that overflows.
    let diagonals = [2.0, f32::NAN, 0.0, 1e-42].map(|entry| [entry, 0.0, 0.0, entry]);
    let a = Matrix::from_slice(device, (4, 2, 2), Layout::ColMajor, diagonals.as_flattened())?;
    let (inverses, status) = a.pseudo_inverse_each()?;
    let failures: Vec<_> = status.failures()?.iter().map(|failure| (failure.index, failure.reason)).collect();
    assert_eq!(failures, [(1, Reason::NotFinite), (3, Reason::NotFinite)]);
    assert_eq!(download(&inverses)?.iter().map(is_all_nan).collect::<Vec<_>>(), [false, true, false, true]);
    assert_eq!(a.rank_each()?.0.to_vec()?, [2, 0, 0, 2]);
    for norm in [Norm::Spectral, Norm::Nuclear] {
        let norms = a.norm(norm)?.to_vec(Layout::ColMajor)?;
        assert!(norms[1].is_nan() && norms[2] == 0.0, "{norms:?}");
    }

    for shape @ (batch, rows, cols) in [(0, 3, 3), (2, 0, 3), (2, 3, 0), (2, 0, 0)] {
        let a = Matrix::<f32>::zeros(device, shape)?;
        assert_eq!(
            [a.pseudo_inverse()?.shape(), a.nearest_orthogonal()?.shape()],
            [(batch, cols, rows), shape]
        );
        assert_eq!(a.rank()?, vec![0; batch]);
        assert_eq!(a.norm(Norm::Spectral)?.to_vec(Layout::ColMajor)?, vec![0.0; batch]);
        if rows == cols {
            let results = [
                a.nearest_rotation()?,
                a.map_eigenvalues(Expr::exp)?,
                a.generalised_eigh(&a)?.into_parts().1,
            ];
            assert!(results.iter().all(|result| result.shape() == shape));
        }
    }
    Ok(())
}
