//! The SVD meets LAPACK's ratios for every kind of matrix, on both sides of each change of plan.

use cusafe::{Device, Layout, Matrix, Reason, Result};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::spectra::*;
use cusafe_tests::{assert_fails, for_each_type, on_each_backend, under_tuning};
use rayon::prelude::*;

on_each_backend!(
    orders_up_to_70,
    oblong_shapes,
    orders_at_boundaries,
    briefly,
    a_few_matrices_briefly,
    both_ends_of_the_range,
    awkward_small_matrices,
    spectra_with_steps,
    heavy_rows_over_a_cluster,
    a_failure_stays_in_its_matrix,
    empty_matrices,
    full_factors_are_square,
    a_large_batch,
);
under_tuning!(gpu_exact, EXACT: briefly, tight_shapes, awkward_small_matrices, a_failure_stays_in_its_matrix);
under_tuning!(gpu_vendor_second_routine, SECOND_ROUTINES: awkward_small_matrices, both_ends_of_the_range);
under_tuning!(gpu_vendor_unguarded, UNGUARDED: briefly, a_failure_stays_in_its_matrix);
under_tuning!(
    gpu_through_gram,
    THROUGH_GRAM: gram_matrices_briefly,
    tight_shapes,
    spectra_with_steps,
    heavy_rows_over_a_cluster,
    both_ends_of_the_range,
    awkward_small_matrices,
    a_failure_stays_in_its_matrix,
    a_large_batch,
);

/// The common kinds, and some that leave exactly dependent columns or that slow Jacobi's method.
fn kinds<T: Number>(rows: usize, cols: usize) -> Vec<Named> {
    let mut samples = Samples::new(rows + cols);
    let mut kinds: Vec<_> =
        samples.oblong::<T>(rows, cols).into_iter().map(|kind| (kind.name, kind.a)).collect();
    let random = samples.random::<T>(rows, cols);
    let weighted = |weight: &dyn Fn(usize, usize) -> f64| {
        rounded::<T>(&Host::from_fn(rows, cols, |row, col| random[(row, col)] * weight(row, col)))
    };
    let grade = |at: usize, extent: usize| T::EPS.powf(1.5 * at as f64 / extent as f64);
    kinds.extend([
        ("ones".into(), Host::ones(rows, cols)),
        ("rows of zeros".into(), weighted(&|row, _| f64::from(row % 3 != 1))),
        ("graded rows".into(), weighted(&|row, _| grade(row, rows))),
        ("graded columns".into(), weighted(&|_, col| grade(col, cols))),
    ]);
    kinds
}

/// Checks all kinds in one batch, and the first alone.
fn check<T: Number>(device: &Device, (rows, cols): (usize, usize)) -> Result<()> {
    let kinds = kinds::<T>(rows, cols);
    let (together, alone) = (check_svd::<T>(device, &kinds)?, check_svd::<T>(device, &kinds[..1])?);
    assert_same_values::<T>(&alone[0], &together[0], &kinds[0].1, "alone");
    Ok(())
}

fn check_all(device: &Device, shapes: &[(usize, usize)]) -> Result<()> {
    shapes.par_iter().with_max_len(1).try_for_each(|&shape| for_each_type!(check(device, shape)))
}

fn orders_up_to_70(device: &Device) -> Result<()> {
    check_all(device, &(1..=70).map(|n| (n, n)).collect::<Vec<_>>())
}

fn oblong_shapes(device: &Device) -> Result<()> {
    let tall =
        [(2, 1), (5, 3), (16, 2), (17, 2), (40, 20), (41, 20), (128, 3), (129, 3), (150, 80), (2000, 9)];
    check_all(device, &[tall, tall.map(|(rows, cols)| (cols, rows))].concat())
}

fn orders_at_boundaries(device: &Device) -> Result<()> {
    check_all(device, &[96, 128, 129, 257].map(|n| (n, n)))?;
    [256, 513].into_par_iter().try_for_each(|n| check_svd::<f32>(device, &kinds::<f32>(n, n)[..7]).map(drop))
}

#[cfg(feature = "gpu")]
fn gram_matrices_briefly(device: &Device) -> Result<()> {
    cusafe_tests::tuning::following("spectral: ThroughGram", || check::<f32>(device, (19, 19)))
}

#[cfg(feature = "gpu")]
fn tight_shapes(device: &Device) -> Result<()> {
    let squares = [1, 2, 4, 6, 9, 11, 13, 16, 20, 27, 32, 40, 64, 100].map(|n| (n, n));
    check_all(device, &[&squares[..], &[(2, 5), (32, 3), (30, 17), (9, 16)]].concat())
}

fn full_factors_are_square(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, (rows, cols): (usize, usize)) -> Result<()> {
        let mut kinds = kinds::<T>(rows, cols);
        // The top square of these vectors is zero, and that of the next is a shift.
        for offset in [rows.abs_diff(cols), 1] {
            kinds.push((
                "a shifted identity".into(),
                Host::from_fn(rows, cols, |row, col| {
                    f64::from(row.abs_diff(col) == offset && (row > col) == (rows > cols)).into()
                }),
            ));
        }
        let a = upload::<T>(device, &Vec::from_iter(kinds.iter().map(|(_, a)| a.clone())))?;
        let (f, k) = (a.full_svd()?, rows.min(cols));
        assert_eq!(
            [f.u().shape(), f.values().shape(), f.v().shape()],
            [(rows, rows), (k, 1), (cols, cols)].map(|(rows, cols)| (a.batch(), rows, cols))
        );
        let (u, values, v) = (download(f.u())?, download_values::<T>(f.values())?, download(f.v())?);
        for (at, (name, own)) in kinds.iter().enumerate() {
            let [thin_u, thin_v] = [&u[at], &v[at]].map(|whole| whole.subcols(0, k).to_owned());
            assert_decomposes::<T>(
                own,
                (&thin_u, &values[at], &thin_v),
                SVD_LIMIT,
                &format!("{a:?}, {name}"),
            );
            let ratio =
                cusafe_tests::accuracy::orthonormal::<T>(if rows > cols { &u[at] } else { &v[at] }) / 2.0;
            assert!(ratio < SVD_LIMIT, "{a:?}, {name}: {ratio}");
        }
        Ok(())
    }
    [(2, 3), (8, 9), (5, 1), (4, 4), (40, 7), (70, 150)]
        .into_par_iter()
        .try_for_each(|shape| for_each_type!(check(device, shape)))?;
    let without_rows = Matrix::<f32>::zeros(device, (2, 0, 3))?.full_svd()?;
    assert_close(without_rows.v(), &vec![Host::identity(3, 3); 2], 0.0)
}

fn briefly(device: &Device) -> Result<()> {
    [(3, 3), (5, 11), (35, 35), (200, 3)].into_iter().try_for_each(|shape| check::<f32>(device, shape))
}

/// On a GPU, a matrix of order 66 goes through Gram matrices, and thin ones as long must not.
fn a_few_matrices_briefly(device: &Device) -> Result<()> {
    [(70, 66), (100, 1), (4, 100)]
        .into_iter()
        .try_for_each(|(rows, cols)| check_svd::<f32>(device, &kinds::<f32>(rows, cols)[..4]).map(drop))
}

/// Without scaling, a reflector would overflow in the first, and would give the second a rank above 1.
fn both_ends_of_the_range(device: &Device) -> Result<()> {
    for (rows, cols) in [(2, 2), (20, 20), (300, 2), (5, 300)] {
        let huge =
            Host::from_fn(rows, cols, |row, col| if row == 0 && col < 2 { 2e38.into() } else { 0.0.into() });
        check_svd::<f32>(device, &[("near overflow".into(), rounded::<f32>(&huge))])?;
        assert_eq!(Matrix::full(device, (rows, cols), 1e-42f32)?.rank()?, [1], "{rows}×{cols}");
    }
    Ok(())
}

/// Closed forms fail on these.
fn awkward_small_matrices(device: &Device) -> Result<()> {
    let (sin, cos) = 0.5f64.sin_cos();
    let corners =
        [[[1.0, 0.0], [0.0, 1.0]], [[cos, -sin], [sin, cos]], [[cos, sin], [sin, -cos]], [[0.0; 2]; 2]];
    fn check<T: Number>(device: &Device, corners: &[[[f64; 2]; 2]], n: usize) -> Result<()> {
        let named = |corner: &[[f64; 2]; 2]| {
            (format!("{corner:?}"), rounded::<T>(&in_identity(n, &from_rows(corner))))
        };
        check_svd::<T>(device, &corners.iter().map(named).collect::<Vec<_>>()).map(drop)
    }
    [2, 3].into_iter().try_for_each(|n| for_each_type!(check(device, &corners, n)))
}

/// A Gram matrix finds a value least well just above the length at which its column settles, and needs the most rounds for
/// values just under those lengths. A value of zero must stay within a few roundings of the largest, at any rank.
fn spectra_with_steps(device: &Device) -> Result<()> {
    const ROUNDINGS_OF_ZERO: f64 = 8.0;
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        let mut samples = Samples::new(n);
        let [u, v] = [(); 2].map(|()| samples.orthonormal::<T>(n, n));
        // Each step lowers the values by so many powers of two.
        let flights: [&[f64]; 5] = [&[3.99], &[4.01], &[3.99, 7.9], &[4.01, 8.03, 16.1], &[4.01, 5.6, 5.6]];
        let mut matrices = Vec::new();
        let mut ranks = Vec::new();
        for steps in flights {
            for rank in [n, n - 1, n / 2 + 1] {
                let drop = |k: usize| steps[..(k * steps.len()).div_ceil(rank)].iter().sum::<f64>();
                let values: Vec<_> = (0..n).map(|k| if k < rank { (-drop(k)).exp2() } else { 0.0 }).collect();
                let name = format!("steps of {steps:?} at rank {rank}");
                matrices.push((name, rounded::<T>(&recomposed(&u, &values, &v))));
                ranks.push(rank);
            }
        }
        let together = check_svd::<T>(device, &matrices)?;
        for ((matrix, rank), together) in matrices.iter().zip(ranks).zip(together) {
            let alone = check_svd::<T>(device, std::slice::from_ref(matrix))?.remove(0);
            for values in [together, alone] {
                let roundings = values.get(rank).map_or(0.0, |zero| zero / (2.0 * T::EPS));
                assert!(roundings <= ROUNDINGS_OF_ZERO, "{}, order {n}: {roundings}", matrix.0);
            }
        }
        Ok(())
    }
    [3, 24, 140].into_par_iter().try_for_each(|n| for_each_type!(check(device, n)))
}

/// The 1-norm of these is far under their largest value, so the ratios leave little room for errors in the many small values.
fn heavy_rows_over_a_cluster(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, (rows, cols): (usize, usize)) -> Result<()> {
        let random = Samples::new(rows).random::<T>(rows, cols);
        // Each has the lengths of the heavy rows and then the value of the cluster, as negated powers of two.
        let exponents: [(&[f64], f64); 7] = [
            (&[0.0], 1.98),
            (&[0.0], 2.98),
            (&[0.0], 3.98),
            (&[0.0, 1.05], 2.98),
            (&[0.0, 4.05], 8.98),
            (&[0.0, 4.05], 11.98),
            (&[0.0, 1.05, 3.15, 7.4, 15.9], 32.9),
        ];
        let matrices = exponents.map(|(heavy, cluster)| {
            let a = Host::from_fn(rows, cols, |row, col| match heavy.get(row) {
                Some(exponent) => random[(row, col)] * (-exponent).exp2() / random.row(row).norm_l2(),
                None => (f64::from(row == col) * (-cluster).exp2()).into(),
            });
            (format!("rows of {heavy:?} over {cluster}"), rounded::<T>(&a))
        });
        check_svd::<T>(device, &matrices)?;
        matrices.chunks(1).try_for_each(|alone| check_svd::<T>(device, alone).map(drop))
    }
    [(24, 24), (128, 128), (127, 128), (260, 260)]
        .into_par_iter()
        .try_for_each(|shape| for_each_type!(check(device, shape)))
}

fn a_failure_stays_in_its_matrix(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, (rows, cols): (usize, usize)) -> Result<()> {
        let mut a = Samples::new(rows).batch::<T>((6, rows, cols));
        let right = upload::<T>(device, &a)?.svd()?;
        a[1][(0, 0)] = f64::NAN.into();
        a[3] = Host::identity(rows, cols);
        a[3][(rows - 1, cols - 1)] = f64::INFINITY.into();
        // Its entries are finite, but its largest singular value is not.
        a[4] = scaled(&Host::ones(rows, cols), 3.0 / T::LEAST_NORMAL);
        let a = upload::<T>(device, &a)?;
        let ((f, status), (alone, status_alone)) = (a.svd_each()?, a.singular_values_each()?);
        for status in [status, status_alone] {
            let failures: Vec<_> =
                status.failures()?.iter().map(|failure| (failure.index, failure.reason)).collect();
            assert_eq!(failures, [1, 3, 4].map(|index| (index, Reason::NotFinite)), "{a:?}");
        }
        let values = [download_values::<T>(f.values())?, download_values::<T>(&alone)?];
        for (found, right) in [(f.u(), right.u()), (f.v(), right.v())] {
            for (index, (found, right)) in download(found)?.iter().zip(download(right)?).enumerate() {
                let has_failed = [1, 3, 4].contains(&index);
                assert!(if has_failed { is_all_nan(found) } else { *found == right }, "{a:?}, {index}");
                assert!(
                    values.iter().flat_map(|values| &values[index]).all(|value| value.is_nan() == has_failed)
                );
            }
        }
        assert_fails!(a.svd(), NotFinite, "matrix 1");
        Ok(())
    }
    [(1, 2), (3, 3), (12, 16), (40, 40), (300, 5)]
        .into_par_iter()
        .try_for_each(|shape| for_each_type!(check(device, shape)))
}

fn empty_matrices(device: &Device) -> Result<()> {
    for shape @ (batch, rows, cols) in [(0, 3, 2), (2, 0, 3), (2, 3, 0)] {
        let (a, k) = (Matrix::<f64>::zeros(device, shape)?, rows.min(cols));
        let (u, values, v) = a.svd()?.into_parts();
        assert_eq!(
            [u.shape(), values.shape(), v.shape()],
            [(batch, rows, k), (batch, k, 1), (batch, cols, k)]
        );
        assert_eq!(a.singular_values()?.shape(), (batch, k, 1));
    }
    Ok(())
}

/// cuSOLVER's batched routine takes fewer matrices in one call.
fn a_large_batch(device: &Device) -> Result<()> {
    let a = Samples::new(1).batch::<f32>((70_000, 3, 3));
    let f = upload::<f32>(device, &a)?.svd()?;
    let weights = f.values().t().to_matrix()?;
    let weighted = cusafe::fuse((f.u(), &weights), |(u, weights)| u * weights)?;
    assert!(weights.to_vec(Layout::ColMajor)?.chunks(3).all(|values| values.is_sorted_by(|a, b| a >= b)));
    assert_close(&weighted.matmul(f.v().t())?, &a, 6.0 * SVD_LIMIT)
}
