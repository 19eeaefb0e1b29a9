//! Least squares finds the rank and the solution of least norm, for every kind of matrix and in any units.

use cusafe::{Device, Layout, Matrix, Reason, Result};
use cusafe_tests::accuracy::{self, LIMIT};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, for_each_type, on_each_backend, under_tuning};
use rayon::prelude::*;

on_each_backend!(
    small_shapes,
    shapes_at_boundaries,
    briefly,
    shared_operands,
    one_to_nine,
    units_change_no_rank,
    a_tall_matrix_keeps_its_rank,
    the_cutoff_is_the_callers,
    a_failure_stays_in_its_problem,
    empty_matrices,
);
under_tuning!(gpu_exact, EXACT: briefly, tight_tiles);

/// Solves each kind of matrix in one batch, and the first few alone.
fn check<T: Number>(device: &Device, (rows, cols, sides): (usize, usize, usize)) -> Result<()> {
    let mut samples = Samples::new(rows + cols);
    let kinds = samples.oblong::<T>(rows, cols);
    let mut b = samples.batch::<T>((kinds.len(), rows, sides));
    for (kind, b) in kinds.iter().zip(&mut b) {
        // Any method has a large residual for an ill-conditioned matrix, unless the solution is short.
        *b = rounded::<T>(&match kind.known {
            Some(_) => scaled(b, kind.scale),
            None => product(&kind.a, &samples.random::<T>(cols, sides)),
        });
    }
    let a: Vec<_> = kinds.iter().map(|kind| kind.a.clone()).collect();

    for range in [0..kinds.len(), 0..1, 3..4] {
        let fit = upload::<T>(device, &a[range.clone()])?
            .least_squares(&upload::<T>(device, &b[range.clone()])?)?;
        let (solutions, ranks) = (download(fit.solution())?, fit.ranks()?);
        let residuals: Vec<f64> =
            fit.residual_norms().to_vec(Layout::ColMajor)?.into_iter().map(Into::into).collect();
        for (at, index) in range.enumerate() {
            let (kind, x) = (&kinds[index], &solutions[at]);
            let case = format!("{fit:?} of {}, {rows} rows, {}", std::any::type_name::<T>(), kind.name);
            let [a, b] = [&a[index], &b[index]].map(|matrix| scaled(matrix, 1.0 / kind.scale));
            let ratio = accuracy::least_squares::<T>(&a, x, &b);
            assert!(ratio < LIMIT, "{case}: {ratio}");

            let allowed = LIMIT * rows.max(cols) as f64 * T::EPS;
            let left = &b - product(&a, x);
            for side in 0..sides {
                let error = (residuals[at * sides + side] / kind.scale - left.col(side).norm_l2()).abs();
                assert!(
                    error <= allowed * (b.norm_l2() + x.norm_l2()),
                    "{case}: the residual is off by {error:e}"
                );
            }
            if let Some((rank, inverse)) = &kind.known {
                assert_eq!(ranks[at], *rank, "{case}");
                let error = one_norm(&(x - product(inverse, &b)));
                assert!(error <= allowed * one_norm(inverse) * one_norm(&b), "{case}: off by {error:e}");
            }
        }
    }
    Ok(())
}

fn check_all(device: &Device, shapes: &[(usize, usize, usize)]) -> Result<()> {
    shapes.par_iter().with_max_len(1).try_for_each(|&shape| for_each_type!(check(device, shape)))
}

fn small_shapes(device: &Device) -> Result<()> {
    let extents = [1, 2, 3, 4, 7, 8, 9, 17, 32];
    let shapes = extents.map(|rows| extents.map(|cols| (rows, cols, 1 + (rows + cols) % 3)));
    check_all(device, &shapes.concat())
}

/// They are on both sides of the narrow plan's width, of a tile's height, and of each size of crew and team.
fn shapes_at_boundaries(device: &Device) -> Result<()> {
    let narrow = [(40, 31, 1), (40, 31, 2), (4, 2, 30), (4, 2, 31), (512, 6, 1), (513, 6, 1), (9000, 30, 2)];
    let others = [
        (44, 44, 1),
        (45, 45, 1),
        (140, 130, 1),
        (600, 40, 40),
        (30, 600, 3),
        (130, 140, 2),
        (3, 1100, 1),
        (20, 1100, 2),
    ];
    check_all(device, &[&narrow[..], &others].concat())
}

#[cfg(feature = "gpu")]
fn tight_tiles(device: &Device) -> Result<()> {
    check_all(device, &[(3, 3, 1), (16, 4, 1), (64, 4, 1), (64, 16, 1), (256, 16, 1), (3000, 9, 2)])
}

fn briefly(device: &Device) -> Result<()> {
    [(6, 4, 1), (600, 9, 2), (5, 12, 1), (60, 50, 2), (3, 1100, 1)]
        .into_iter()
        .try_for_each(|shape| check::<f32>(device, shape))
}

fn shared_operands(device: &Device) -> Result<()> {
    [(6, 4), (4, 6), (70, 50)].into_iter().try_for_each(|shape| for_each_type!(check_shared(device, shape)))
}

fn check_shared<T: Number>(device: &Device, (rows, cols): (usize, usize)) -> Result<()> {
    let mut samples = Samples::new(rows);
    let kinds = samples.oblong::<T>(rows, cols);
    let (full, deficient, b) = (&kinds[0], &kinds[3], samples.batch::<T>((3, rows, 2)));
    for (kinds, b) in [(vec![full], &b[..]), (vec![deficient], &b), (vec![full, deficient], &b[..1])] {
        let a: Vec<_> = kinds.iter().map(|kind| kind.a.clone()).collect();
        let fit = upload::<T>(device, &a)?.least_squares(&upload::<T>(device, b)?)?;
        let known = kinds.iter().filter_map(|kind| kind.known.as_ref()).cycle();
        let problems = known.zip(b.iter().cycle()).take(a.len().max(b.len()));
        let (ranks, right): (Vec<_>, Vec<_>) =
            problems.map(|((rank, inverse), b)| (*rank, product(inverse, b))).unzip();
        assert_eq!(fit.ranks()?, ranks);
        assert_close(fit.solution(), &right, LIMIT * rows.max(cols) as f64)?;
    }
    Ok(())
}

fn one_to_nine(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device) -> Result<()> {
        let a = upload::<T>(device, &[from_rows(&[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]])])?;
        let fit = a.least_squares(&a)?;
        assert_eq!(fit.ranks()?, [2]);
        let right = scaled(&from_rows(&[[5.0, 2.0, -1.0], [2.0, 2.0, 2.0], [-1.0, 2.0, 5.0]]), 1.0 / 6.0);
        assert_close(fit.solution(), std::slice::from_ref(&right), 3.0 * LIMIT)?;
        assert_close(a.t().least_squares(a.t())?.solution(), &[right], 3.0 * LIMIT)
    }
    for_each_type!(check(device))
}

/// The rounding errors of the two long, dependent columns are far longer than the short, independent one.
fn units_change_no_rank(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, rows: usize) -> Result<()> {
        let directions = Samples::new(rows).random::<T>(rows, 2);
        let columns = [(0, 3e12), (1, 1e-12), (0, 4e12)];
        let a = Host::from_fn(rows, 3, |row, col| directions[(row, columns[col].0)] * columns[col].1);
        let b = Host::from_fn(rows, 1, |row, _| directions[(row, 0)] * 25.0 + directions[(row, 1)] * 10.0);
        let fit = upload::<T>(device, &[a])?.least_squares(&upload::<T>(device, &[b])?)?;
        assert_eq!(fit.ranks()?, [2]);
        for (found, right) in numbers(fit.solution())?.into_iter().zip([3e-12, 1e13, 4e-12]) {
            assert!((found / right - 1.0).norm() < 1000.0 * T::EPS, "{rows} rows: {found:e} for {right:e}");
        }
        Ok(())
    }
    [2, 5, 700].into_iter().try_for_each(|rows| for_each_type!(check(device, rows)))
}

/// A cut-off that grew with the rows would drop real columns here. One that was too small would keep the last
/// column of the second matrix, which is an intercept beside an indicator for each group.
fn a_tall_matrix_keeps_its_rank(device: &Device) -> Result<()> {
    const ROWS: usize = 1 << 20;
    let mut samples = Samples::new(1);
    let mut entries: Vec<f32> = (0..ROWS * 16).map(|_| samples.below(2001) as f32 / 1000.0 - 1.0).collect();
    let (first, others) = entries.split_at_mut(ROWS);
    others.iter_mut().zip(first.iter().cycle()).for_each(|(entry, first)| *entry = first + 0.004 * *entry);
    let in_group = |at: usize| f32::from(at / ROWS == 15 || at % ROWS % 15 == at / ROWS);
    entries.extend((0..ROWS * 16).map(in_group));

    let a = Matrix::from_slice(device, (2, ROWS, 16), Layout::ColMajor, &entries)?;
    let fit = a.least_squares(&a.block(.., ..1)?)?;
    assert_eq!(fit.ranks()?, [16, 15]);
    assert!((fit.solution().get(0, 0, 0)? - 1.0).abs() < 1e-3);
    assert!((fit.solution().get(1, 0, 0)? - 15.0 / 16.0).abs() < 1e-3);
    Ok(())
}

fn the_cutoff_is_the_callers(device: &Device) -> Result<()> {
    let a = upload::<f64>(device, &[from_rows(&[[1.0, 1e9], [0.0, 1e3], [0.0, 0.0]])])?;
    let ranks = |cutoff| a.least_squares_with_cutoff(&a, cutoff)?.ranks();
    assert_eq!([ranks(0.0)?, ranks(0.9e-6)?, ranks(1.1e-6)?, ranks(0.99)?], [[2], [2], [1], [1]]);
    for cutoff in [-1e-3, 1.0, f64::NAN] {
        assert_fails!(ranks(cutoff), InvalidArgument, "cutoff");
    }
    assert_fails!(a.least_squares(a.t()), Shape, "needs 3 rows");
    Ok(())
}

fn a_failure_stays_in_its_problem(device: &Device) -> Result<()> {
    let shapes = [(5, 3), (3, 5), (600, 4), (60, 50)];
    shapes.into_iter().try_for_each(|shape| for_each_type!(check_failures(device, shape)))
}

fn check_failures<T: Number>(device: &Device, (rows, cols): (usize, usize)) -> Result<()> {
    let mut samples = Samples::new(rows);
    let (mut a, mut b) = (samples.batch::<T>((5, rows, cols)), samples.batch::<T>((5, rows, 2)));
    a[1][(rows - 1, cols - 1)] = f64::NAN.into();
    a[3] = Host::zeros(rows, cols);
    b[2][(0, 1)] = f64::INFINITY.into();
    b[3][(rows - 1, 0)] = f64::NAN.into();
    let cases = [(0..5, vec![1, 2, 3]), (0..1, vec![2, 3]), (1..2, vec![0, 1, 2, 3, 4]), (3..4, vec![2, 3])];
    for (range, failed) in cases {
        let a = &a[range];
        let (fit, status) = upload::<T>(device, a)?.least_squares_each(&upload::<T>(device, &b)?)?;
        let failures: Vec<_> =
            status.failures()?.iter().map(|failure| (failure.index, failure.reason)).collect();
        assert_eq!(
            failures,
            failed.iter().map(|&index| (index, Reason::NotFinite)).collect::<Vec<_>>(),
            "{fit:?}"
        );
        let (ranks, residuals) = (fit.ranks()?, fit.residual_norms().to_vec(Layout::ColMajor)?);
        for (index, x) in download(fit.solution())?.iter().enumerate() {
            let has_failed = failed.contains(&index);
            assert!(residuals[2 * index..][..2].iter().all(|&norm| norm.into().is_nan() == has_failed));
            if has_failed {
                assert!(is_all_nan(x) && ranks[index] == 0, "{fit:?}, {index}");
            } else {
                assert!(
                    accuracy::least_squares::<T>(&a[index % a.len()], x, &b[index]) < LIMIT,
                    "{fit:?}, {index}"
                );
            }
        }
    }
    Ok(())
}

fn empty_matrices(device: &Device) -> Result<()> {
    // The shape of A, the columns of B, the rank and each residual.
    let cases =
        [((0, 4, 2), 1, 0, 0.0), ((2, 0, 3), 2, 0, 0.0), ((2, 4, 0), 3, 0, 2.0), ((2, 4, 2), 0, 2, 0.0)];
    for (shape @ (batch, rows, cols), sides, rank, residual) in cases {
        let fit = Matrix::<f32>::identity(device, shape)?.least_squares(&Matrix::full(
            device,
            (rows, sides),
            1.0,
        )?)?;
        assert_eq!(fit.ranks()?, vec![rank; batch]);
        assert_eq!(fit.residual_norms().shape(), (batch, 1, sides));
        let norms = fit.residual_norms().to_vec(Layout::ColMajor)?;
        assert!(
            norms.iter().all(|norm| (norm - residual).abs() <= 4.0 * f32::EPSILON * residual),
            "{norms:?}"
        );
        assert_eq!(fit.into_solution().to_vec(Layout::ColMajor)?, vec![0.0; batch * cols * sides]);
    }
    Ok(())
}
