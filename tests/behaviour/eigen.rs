//! Eigenvalues and eigenvectors meet LAPACK's ratios for every kind of matrix, on both sides of each change of plan.

use cusafe::{Device, Layout, Matrix, Reason, Result};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::spectra::*;
use cusafe_tests::{assert_fails, for_each_type, on_each_backend, under_tuning};
use rayon::prelude::*;

on_each_backend!(
    orders_up_to_70,
    orders_at_boundaries,
    briefly,
    the_same_vectors_on_every_device,
    awkward_small_matrices,
    a_large_matrix_of_rank_one,
    vanishing_columns,
    a_failure_stays_in_its_matrix,
    empty_and_oblong_matrices,
    a_large_batch,
);
under_tuning!(gpu_exact, EXACT: briefly, tight_shapes, awkward_small_matrices, a_failure_stays_in_its_matrix);
under_tuning!(gpu_in_lanes, REDUCED_IN_LANES: briefly, few_levels, awkward_small_matrices, a_failure_stays_in_its_matrix);
under_tuning!(gpu_through_tridiagonal, THROUGH_TRIDIAGONAL: briefly, few_levels, awkward_small_matrices, vanishing_columns);
under_tuning!(gpu_vendor_one_by_one, WITHOUT_BATCHED_EIGH: awkward_small_matrices);
under_tuning!(gpu_vendor_second_routine, SECOND_ROUTINES: the_same_vectors_on_every_device);
under_tuning!(gpu_in_two_sweeps, TWO_SWEEPS: too_few_sweeps_are_reported);
under_tuning!(gpu_through_gram_in_two_sweeps, THROUGH_GRAM_IN_TWO_SWEEPS: too_few_sweeps_are_reported);

/// Checks all kinds in one batch, and the first alone.
fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
    let kinds = Samples::new(n).hermitian::<T>(n);
    let (together, alone) = (check_eigh::<T>(device, &kinds)?, check_eigh::<T>(device, &kinds[..1])?);
    assert_same_values::<T>(&alone[0], &together[0], &kinds[0].1, "alone");
    Ok(())
}

fn check_all(device: &Device, orders: impl IntoParallelIterator<Item = usize>) -> Result<()> {
    orders.into_par_iter().try_for_each(|n| for_each_type!(check(device, n)))
}

fn orders_up_to_70(device: &Device) -> Result<()> {
    check_all(device, 1..=70)
}

fn orders_at_boundaries(device: &Device) -> Result<()> {
    check_all(device, [96, 128, 129, 200])
}

#[cfg(feature = "gpu")]
fn tight_shapes(device: &Device) -> Result<()> {
    check_all(device, [1, 2, 4, 5, 6, 8, 9, 13, 16, 20, 32, 40, 64])
}

#[cfg(feature = "gpu")]
fn few_levels(device: &Device) -> Result<()> {
    cusafe_tests::tuning::following("spectral: ThroughTridiagonal", || check::<f64>(device, 9))?;
    check_all(device, [1, 2, 3, 4, 5, 8, 17, 32, 33, 63])
}

/// These reach every stage of the reduction: lanes, blocks, grids that take matrices in turn, and panels.
#[cfg(feature = "gpu")]
#[test]
fn large_orders_have_their_ratios() -> Result<()> {
    use cusafe::{Axis, Complex64, Draws, Expr, Generator, Norm, fuse};

    fn check<T: Number>(device: &Device, shape @ (_, n, _): (usize, usize, usize)) -> Result<()> {
        // Each matrix is a Gram matrix whose factor has rows of other sizes, so the batch has flat and steep spectra.
        let a = fuse(&mut Generator::new(device, 1)?, |random: Draws| {
            let root = random.normal::<T>(shape);
            let steepness = (root.index(Axis::Batch) % 3).cast::<f64>() * (-12.0 / n as f64);
            let root = root * (root.index(Axis::Cols).cast::<f64>() * steepness).exp().cast::<T>();
            let gram = root.matmul(root.adjoint());
            gram + gram.adjoint()
        })?;
        let (e, alone) = (a.eigh()?, a.eigvalsh()?);
        let errors = fuse((&a, e.vectors(), e.values(), &alone), |(a, v, values, alone)| {
            let [a, v] = [a, v].map(|own| own.cast::<Complex64>());
            let [values, alone] = [values, alone].map(|own| own.cast::<Complex64>());
            let errors = [
                (a - (v * values.t()).matmul(v.adjoint())).norm(Norm::One) / a.norm(Norm::One),
                (v.adjoint().matmul(v) - Expr::identity((n, n))).norm(Norm::One),
                (values - alone).norm(Norm::Max) / a.norm(Norm::One),
            ];
            Expr::concat(Axis::Rows, &errors).max_over(Axis::Batch)
        })?;
        let ratios = Vec::from_iter(
            errors.to_vec(Layout::ColMajor)?.iter().map(|error| error / (n as f64 * 2.0 * T::EPS)),
        );
        println!("{a:?}: {ratios:.2?}");
        assert!(ratios.iter().all(|&ratio| ratio < EIGEN_LIMIT), "{a:?}: {ratios:?}");
        Ok(())
    }
    let device = &Device::cuda(0)?.new_stream()?;
    [(5001, 19), (3000, 45), (300, 177), (1, 330), (50, 515), (7, 1030), (3, 2050), (1, 4099)]
        .into_iter()
        .try_for_each(|(batch, n)| for_each_type!(check(device, (batch, n, n))))
}

/// In the reduction of each of these, the squares of a column underflow.
fn vanishing_kinds<T: Number>(n: usize) -> Vec<Named> {
    let random = Samples::new(n).random::<T>(n, n);
    let dense = adjoint(&random) + random;
    let weighted = |weight: &dyn Fn(usize, usize) -> f64| {
        rounded::<T>(&Host::from_fn(n, n, |row, col| dense[(row, col)] * weight(row, col)))
    };
    let subnormal_root = (T::LEAST_NORMAL.sqrt() * T::EPS.sqrt()) * 8.0;
    let falling = |at: usize| subnormal_root.powf(at as f64 / n as f64);
    let rising = |at: usize| falling(n - 1 - at);
    let blocks = Host::from_fn(n, n, |row, col| f64::from((2 * row < n) == (2 * col < n)).into());
    vec![
        ("ones".into(), Host::ones(n, n)),
        ("tenths".into(), rounded::<T>(&scaled(&Host::ones(n, n), 0.1))),
        ("two blocks of ones".into(), blocks),
        (
            "a tiny first column".into(),
            weighted(&|row, col| if row.min(col) == 0 { subnormal_root } else { 1.0 }),
        ),
        ("falling".into(), weighted(&|row, col| falling(row) * falling(col))),
        ("rising".into(), weighted(&|row, col| rising(row) * rising(col))),
        (
            "a falling band".into(),
            weighted(&|row, col| f64::from(row.abs_diff(col) < 3) * falling(row + col)),
        ),
    ]
}

fn vanishing_columns(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        let kinds = vanishing_kinds::<T>(n);
        // cuSOLVER has other kernels for one matrix, for a few, and for many.
        check_eigh::<T>(device, &[&kinds[..], &kinds[..]].concat())?;
        kinds.chunks(1).try_for_each(|alone| check_eigh::<T>(device, alone).map(drop))
    }
    [7, 16, 19, 38, 46, 129, 260].into_par_iter().try_for_each(|n| for_each_type!(check(device, n)))
}

/// The second routine would be right too, but is far slower. The largest order has its vectors checked in several blocks.
#[cfg(feature = "gpu")]
#[test]
fn hard_matrices_need_no_second_routine() -> Result<()> {
    let device = Device::cuda(0)?.new_stream()?.with_route(cusafe::settings::Route::Vendor);
    [7, 19, 38, 129, 260, 1100].into_par_iter().try_for_each(|n| {
        let mut kinds = Samples::new(n).hermitian::<f32>(n);
        kinds.retain(|(name, _)| name.starts_with("repeated") || name.starts_with("clustered"));
        kinds.extend(vanishing_kinds::<f32>(n));
        for batch in [&kinds[..], &kinds[..4]] {
            let (outcome, plans) = cusafe_tests::tuning::with_plans(|| check_eigh::<f32>(&device, batch));
            outcome?;
            assert!(!plans.iter().any(|plan| plan.ends_with("Syevj")), "order {n}: {plans:?}");
        }
        Ok(())
    })
}

fn briefly(device: &Device) -> Result<()> {
    [3, 11, 35].into_iter().try_for_each(|n| check::<f32>(device, n))
}

/// The vectors of a chain of springs are symmetric, so each has two largest entries.
fn the_same_vectors_on_every_device(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        let a = Host::from_fn(n, n, |row, col| {
            [2.0, -1.0].get(row.abs_diff(col)).map_or(0.0, |&entry| entry).into()
        });
        let mode = |row: usize, col: usize| {
            (((row + 1) * (col + 1)) as f64 * std::f64::consts::PI / (n + 1) as f64).sin()
        };
        let right = Host::from_fn(n, n, |row, col| {
            let largest = (0..n).map(|row| mode(row, col).abs()).fold(0.0, f64::max);
            let leading = (0..n).map(|row| mode(row, col)).find(|entry| entry.abs() >= 0.9 * largest);
            (mode(row, col) * leading.map_or(0.0, f64::signum) * (2.0 / (n + 1) as f64).sqrt()).into()
        });
        assert_close(upload::<T>(device, &[a])?.eigh()?.vectors(), &[right], 30.0 * (n * n) as f64)
    }
    [2, 4, 11].into_iter().try_for_each(|n| for_each_type!(check(device, n)))
}

/// Closed forms fail on the first ones, and some Jacobi routines on the nearly diagonal one.
fn awkward_small_matrices(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device) -> Result<()> {
        let outer = from_rows(&[[1.0, 2.0, 2.0], [2.0, 4.0, 4.0], [2.0, 4.0, 4.0]]);
        let axis = from_rows(&[[0.0; 3], [0.0; 3], [0.0, 0.0, 1.0]]);
        let swap = from_rows(&[[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]]);
        for (a, right) in [(outer, [0.0, 0.0, 9.0]), (axis, [0.0, 0.0, 1.0]), (swap, [-1.0, 1.0, 1.0])] {
            assert_same_values::<T>(
                &check_eigh::<T>(device, &[(format!("{right:?}"), a.clone())])?[0],
                &right,
                &a,
                "3×3",
            );
        }
        let entry =
            |row: usize, col: usize| if row == col { (row / 2) as f64 } else { 1e-20 * (row + col) as f64 };
        let nearly_diagonal = rounded::<T>(&Host::from_fn(40, 40, |row, col| entry(row, col).into()));
        check_eigh::<T>(device, &[("nearly diagonal".into(), nearly_diagonal)]).map(drop)
    }
    for_each_type!(check(device))
}

fn a_large_matrix_of_rank_one(device: &Device) -> Result<()> {
    let g = Samples::new(1).random::<f32>(700, 1);
    check_eigh::<f32>(device, &[("g gᵀ".into(), rounded::<f32>(&product(&g, &adjoint(&g))))]).map(drop)
}

fn a_failure_stays_in_its_matrix(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        let mut a = Samples::new(n).batch::<T>((6, n, n));
        let right = upload::<T>(device, &a)?.eigh()?;
        a[1][(n - 1, 0)] = f64::NAN.into();
        a[3][(0, 0)] = f64::INFINITY.into();
        // Its entries are finite, but its largest eigenvalue is not.
        a[4] = scaled(&Host::ones(n, n), 3.0 / T::LEAST_NORMAL);
        let a = upload::<T>(device, &a)?;
        let ((e, status), (alone, status_alone)) = (a.eigh_each()?, a.eigvalsh_each()?);
        for status in [status, status_alone] {
            let failures: Vec<_> =
                status.failures()?.iter().map(|failure| (failure.index, failure.reason)).collect();
            assert_eq!(failures, [1, 3, 4].map(|index| (index, Reason::NotFinite)), "{a:?}");
        }
        let (vectors, right) = (download(e.vectors())?, download(right.vectors())?);
        let values = [download_values::<T>(e.values())?, download_values::<T>(&alone)?];
        for index in 0..6 {
            let has_failed = [1, 3, 4].contains(&index);
            assert!(
                if has_failed { is_all_nan(&vectors[index]) } else { vectors[index] == right[index] },
                "{a:?}, {index}"
            );
            assert!(
                values.iter().flat_map(|values| &values[index]).all(|value| value.is_nan() == has_failed)
            );
        }
        assert_fails!(a.eigh(), NotFinite, "matrix 1");
        Ok(())
    }
    [3, 16, 40, 130].into_par_iter().try_for_each(|n| for_each_type!(check(device, n)))
}

/// The diagonal matrix needs no rotation, and is right beside the one that fails.
#[cfg(feature = "gpu")]
fn too_few_sweeps_are_reported(device: &Device) -> Result<()> {
    for n in [4, 20] {
        let a = upload::<f64>(device, &[Host::identity(n, n), Samples::new(n).random::<f64>(n, n)])?;
        let ((e, eigh_status), (f, svd_status)) = (a.eigh_each()?, a.svd_each()?);
        for (status, vectors) in [(eigh_status, e.vectors()), (svd_status, f.u())] {
            let failures: Vec<_> =
                status.failures()?.iter().map(|failure| (failure.index, failure.reason)).collect();
            assert_eq!(failures, [(1, Reason::NotConverged)]);
            let vectors = download(vectors)?;
            assert!(one_norm(&(&vectors[0] - Host::identity(n, n))) < 1e-15 && is_all_nan(&vectors[1]));
        }
        assert_fails!(a.eigh(), NotConverged, "matrix 1");
    }
    Ok(())
}

fn empty_and_oblong_matrices(device: &Device) -> Result<()> {
    for shape @ (batch, n, _) in [(0, 3, 3), (2, 0, 0)] {
        let a = Matrix::<f32>::zeros(device, shape)?;
        let (values, vectors) = a.eigh()?.into_parts();
        assert_eq!(
            [values.shape(), vectors.shape(), a.eigvalsh()?.shape()],
            [(batch, n, 1), shape, (batch, n, 1)]
        );
    }
    let oblong = Matrix::<f32>::zeros(device, (3, 2))?;
    assert_fails!(oblong.eigh(), Shape, "eigh", file!());
    assert_fails!(oblong.eigvalsh(), Shape, "eigvalsh", file!());
    Ok(())
}

/// The vendor's batched routines take fewer matrices in one call. Matrix k has the eigenvalues k ± 1.
fn a_large_batch(device: &Device) -> Result<()> {
    const BATCH: usize = 2_100_000;
    let entries: Vec<f64> = (0..BATCH).flat_map(|k| [k as f64, 1.0, 1.0, k as f64]).collect();
    let a = Matrix::from_slice(device, (BATCH, 2, 2), Layout::ColMajor, &entries)?;
    let values = a.eigh()?.values().to_vec(Layout::ColMajor)?;
    for (k, pair) in values.chunks(2).enumerate() {
        let allowed = 8.0 * f64::EPSILON * (k + 1) as f64;
        assert!(
            (pair[0] - (k as f64 - 1.0)).abs() <= allowed && (pair[1] - (k + 1) as f64).abs() <= allowed,
            "{k}: {pair:?}"
        );
    }
    Ok(())
}

/// The batches have more than 2³¹ elements, and cuSOLVER's workspace for the single matrices has nearly as many.
#[cfg(feature = "gpu")]
#[test]
#[ignore = "needs 60 GB on the card"]
fn huge_matrices() -> Result<()> {
    use cusafe::{Error, Expr, Generator, Triangle};

    let device = Device::cuda(0)?.new_stream()?;
    for (batch, n) in [((1 << 27) + 3, 4), ((1 << 23) + 3, 16)] {
        let mut a = Matrix::<f32>::zeros(&device, (batch, n, n))?;
        Generator::new(&device, 1)?.fill_normal(&mut a, 0, 1)?;
        let (e, f, last) = (a.eigh()?, a.svd()?, a.view(batch - 1..)?);
        let hermitian = last.map(|a| {
            a.triangle(Triangle::Lower) + a.triangle(Triangle::Lower).t() - Expr::from_diagonal(a.diagonal())
        })?;
        let of_last = |all: &Matrix<f32>| download(&*all.view(batch - 1..)?).map(|mut one| one.remove(0));
        let values_of_last =
            |all: &Matrix<f32>| download_values::<f32>(&*all.view(batch - 1..)?).map(|mut one| one.remove(0));
        let vectors = of_last(e.vectors())?;
        assert_decomposes::<f32>(
            &download(&hermitian)?[0],
            (&vectors, &values_of_last(e.values())?, &vectors),
            EIGEN_LIMIT,
            "eigh",
        );
        assert_decomposes::<f32>(
            &of_last(&a)?,
            (&of_last(f.u())?, &values_of_last(f.values())?, &of_last(f.v())?),
            SVD_LIMIT,
            "svd",
        );
    }

    // A matrix of ones has one eigenvalue of n, and all others are zero.
    let n = 26_000;
    match Matrix::full(&device, (n, n), 1.0f32)?.eigh() {
        Ok(e) => {
            let values = e.values().to_vec(Layout::ColMajor)?;
            assert!(
                (values[n - 1] / n as f32 - 1.0).abs() < 1e-3
                    && values[0].abs().max(values[n - 2]) < 1e-3 * n as f32
            );
            assert!((e.vectors().get(0, 0, n - 1)? * (n as f32).sqrt() - 1.0).abs() < 1e-2);
        }
        Err(error) => assert!(matches!(error, Error::Unsupported { .. }), "{error}"),
    }
    let beyond = Matrix::<f32>::zeros(&device, (32_768, 32_768))?;
    assert_fails!(beyond.eigh(), Unsupported, "32767");
    assert_fails!(beyond.singular_values(), Unsupported, "32767");
    device.stream()?.context().trim()
}
