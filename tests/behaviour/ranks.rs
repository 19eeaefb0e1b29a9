//! Dependent columns are found whatever their entries, and fits are right whatever their units.

use cusafe::{Complex64, Device, Layout, Matrix, Reason, Result, fuse, fuse_each};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::ways::computed;
use cusafe_tests::{assert_fails, for_each_type, on_each_backend};
use rayon::prelude::*;

on_each_backend!(
    matrices_of_ones,
    an_intercept_beside_all_indicators,
    wide_systems_in_any_units,
    a_very_wide_system_with_dependent_rows,
    very_wide_systems_of_each_kind,
    subnormal_columns,
    qr_refuses_dependent_columns,
    qr_refuses_a_dependence_among_all_columns,
    qr_solves_what_has_full_rank,
    a_nearly_singular_mass_matrix,
    large_mass_matrices,
    a_pseudo_inverse_that_overflows,
    briefly
);

fn briefly(device: &Device) -> Result<()> {
    check_wide::<f32>(device)?;
    check_very_wide::<f32>(device, 8, 1100)?;
    check_subnormal::<f32>(device)
}

/// Each way of finding the rank must give this one, and the shortest solution for a column of ones.
fn check_rank<T: Number>(device: &Device, host: &Host, rank: usize, shortest: &Host) -> Result<()> {
    let a = upload::<T>(device, std::slice::from_ref(host))?;
    let ones = filled::<T>(device, (1, a.rows(), 1), Complex64::ONE)?;
    let fit = a.least_squares(&ones)?;
    assert_eq!((fit.ranks()?, a.rank()?), (vec![rank], vec![rank]), "{a:?}");
    assert_fails!(a.qr()?.solve(&ones), Singular, "least_squares");
    assert_close(fit.solution(), std::slice::from_ref(shortest), 2000.0)?;
    assert_close(&a.pseudo_inverse()?.matmul(&ones)?, std::slice::from_ref(shortest), 2000.0)
}

fn matrices_of_ones(device: &Device) -> Result<()> {
    let mut shapes =
        vec![(87, 16), (16, 87), (255, 9), (250, 33), (120, 120), (260, 200), (1000, 40), (5000, 3)];
    if !device.is_cuda() {
        shapes.extend((10..260).step_by(7).flat_map(|rows| [(rows, 2), (rows, 17), (rows, rows)]));
    }
    shapes.into_par_iter().try_for_each(|(rows, cols)| {
        let shortest = Host::from_fn(cols, 1, |_, _| (1.0 / cols as f64).into());
        for_each_type!(check_rank(device, &Host::from_fn(rows, cols, |_, _| Complex64::ONE), 1, &shortest))
    })
}

fn an_intercept_beside_all_indicators(device: &Device) -> Result<()> {
    [(24, 10), (24, 40), (9, 27), (60, 4), (100, 20)].into_par_iter().try_for_each(|(levels, each)| {
        let design = Host::from_fn(levels * each, levels + 1, |row, col| {
            f64::from(col == 0 || col == 1 + row / each).into()
        });
        let weight = |row| if row == 0 { levels as f64 } else { 1.0 } / (levels + 1) as f64;
        for_each_type!(check_rank(
            device,
            &design,
            levels,
            &Host::from_fn(levels + 1, 1, |row, _| weight(row).into())
        ))
    })
}

/// The solutions of the ordinary call, of a formula and of the QR factors.
fn fits<T: Number>(a: &Matrix<T>, b: &Matrix<T>) -> Result<[Host; 3]> {
    let in_formula = fuse((a, b), |(a, b)| computed(a).least_squares(b).solution())?;
    let [plain, in_formula, by_qr] =
        [a.least_squares(b)?.into_solution(), in_formula, a.qr()?.solve(b)?].map(|x| download(&x));
    Ok([plain?.remove(0), in_formula?.remove(0), by_qr?.remove(0)])
}

fn wide_systems_in_any_units(device: &Device) -> Result<()> {
    for_each_type!(check_wide(device))
}

fn check_wide<T: Number>(device: &Device) -> Result<()> {
    let digits = -T::EPS.log2() as i32;
    let far = 2f64.powi(if digits > 24 { 600 } else { 75 });
    let mut systems =
        vec![(from_rows(&[[far, 1.0 / far, 0.0], [0.0, 1.0 / far, 0.0]]), from_rows(&[[0.0], [1.0]]))];
    for s in [4, digits / 2, digits - 5, digits, 2 * digits].map(|exponent| 2f64.powi(exponent)) {
        systems.push((from_rows(&[[1.0, 2.0, 3.0 * s], [3.0, -1.0, 2.0 * s]]), from_rows(&[[1.0], [-2.0]])));
        let mut samples = Samples::new(0);
        let plain = samples.random::<T>(20, 50);
        let a = Host::from_fn(20, 50, |row, col| plain[(row, col)] * if col % 10 == 9 { s } else { 1.0 });
        systems.push((a, samples.random::<T>(20, 1)));
    }
    for (index, (a, b)) in systems.iter().enumerate() {
        let [a_there, b_there] = [a, b].map(|host| upload::<T>(device, std::slice::from_ref(host)));
        for (way, x) in fits(&a_there?, &b_there?)?.iter().enumerate() {
            let roundings = one_norm(&(product(a, x) - b)) / one_norm(b) / T::EPS;
            assert!(roundings < 1000.0, "system {index} in way {way}: the residual is {roundings} roundings");
        }
    }
    Ok(())
}

/// On the vendor's route, the whole grid takes each row of the first, and a block each row of the second.
fn a_very_wide_system_with_dependent_rows(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, rank: usize, cols: usize) -> Result<()> {
        let distinct = Samples::new(rank).random::<T>(rank, cols);
        let a =
            upload::<T>(device, &[Host::from_fn(rank + 2, cols, |row, col| distinct[(row % rank, col)])])?;
        let fit = a.least_squares(&filled::<T>(device, (1, rank + 2, 1), Complex64::ONE)?)?;
        assert_eq!(fit.ranks()?, [rank]);
        // The repeated equations change nothing.
        let ones = filled::<T>(device, (1, rank, 1), Complex64::ONE)?;
        let shortest = upload::<T>(device, &[distinct])?.least_squares(&ones)?;
        assert_close(fit.solution(), &download(shortest.solution())?, 2000.0)
    }
    [(3, 30_001), (20, 9000)]
        .into_iter()
        .try_for_each(|(rank, cols)| for_each_type!(check(device, rank, cols)))
}

fn very_wide_systems_of_each_kind(device: &Device) -> Result<()> {
    [(8, 1100), (40, 300), (70, 3000)]
        .into_par_iter()
        .try_for_each(|(rows, cols)| for_each_type!(check_very_wide(device, rows, cols)))
}

/// A GPU solves some of this batch from their triangles, and must leave the others.
fn check_very_wide<T: Number>(device: &Device, rows: usize, cols: usize) -> Result<()> {
    let mut samples = Samples::new(rows);
    let (random, b) = (samples.random::<T>(rows, cols), samples.random::<T>(rows, 2));
    let repeated = |rank: usize| Host::from_fn(rows, cols, |row, col| random[(row % rank, col)]);
    let mut with_zeros = repeated(3);
    with_zeros.subcols_mut(0, 10).fill(Complex64::ZERO);
    let mut with_a_short_column = repeated(3);
    with_a_short_column.subcols_mut(5, 1).copy_from(scaled(&random.subcols(0, 1).to_owned(), T::EPS));
    // One column leaves the others' span by a few times the cut-off, which is lost in the norm of the whole matrix.
    let mut with_a_stray = repeated(3);
    let cutoff = 8.0 * T::EPS * ((rows as f64).sqrt() + (cols as f64).log2());
    let step = 2.5 * cutoff * with_a_stray.col(7).norm_l2();
    with_a_stray[(0, 7)] += step;
    with_a_stray[(3, 7)] -= step;
    let all =
        [repeated(rows), repeated(rows - 1), repeated(1), with_zeros, with_a_short_column, with_a_stray];
    let (a, b) = (upload::<T>(device, &all)?, upload::<T>(device, &[b])?);

    let fit = a.least_squares(&b)?;
    assert_eq!(fit.ranks()?, [rows, rows - 1, 1, 3, 4, 4], "{a:?}");
    let (a, x) = (a.view(..4)?, fit.solution().view(..4)?);
    assert_close(&x, &download(&a.pseudo_inverse()?.matmul(&b)?)?, 2000.0)?;
    let (residuals, b) = (fit.residual_norms().to_vec(Layout::ColMajor)?, download(&b)?.remove(0));
    for (at, x) in download(&x)?.iter().enumerate() {
        let left = product(&all[at], x) - &b;
        for side in 0..2 {
            let found: f64 = residuals[2 * at + side].into();
            assert!((found - left.col(side).norm_l2()).abs() < 2000.0 * T::EPS, "{a:?}, {at}");
        }
    }
    Ok(())
}

fn subnormal_columns(device: &Device) -> Result<()> {
    for_each_type!(check_subnormal(device))
}

fn check_subnormal<T: Number>(device: &Device) -> Result<()> {
    let tiny = T::LEAST_NORMAL / 4096.0;
    for (rows, other_scale) in [(5, tiny), (5, 1.0), (60, tiny), (700, tiny)] {
        let u = |row: usize| (row * 5 % 7 + 1) as f64;
        for (rank, other) in [(1, &(|row| 3.0 * u(row)) as &dyn Fn(usize) -> f64), (2, &|row| u(row + 3))] {
            let host = Host::from_fn(rows, 2, |row, col| {
                if col == 0 { u(row) * tiny } else { other(row) * other_scale }.into()
            });
            let (a, b) = (upload::<T>(device, std::slice::from_ref(&host))?, host.subcols(1, 1).to_owned());
            let sides = upload::<T>(device, &[scaled(&b, tiny / other_scale)])?;
            let in_formula = fuse((&a, &sides), |(a, b)| computed(a).least_squares(b).ranks())?.to_vec()?;
            assert_eq!(
                (a.least_squares(&sides)?.ranks()?, in_formula),
                (vec![rank], vec![rank as u32]),
                "{a:?}"
            );
        }
    }
    Ok(())
}

fn qr_refuses_dependent_columns(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device) -> Result<()> {
        let dependent = from_rows(&[[1.0, 1.0], [2.0, 2.0], [3.0, 3.0]]);
        let in_other_units = from_rows(&[[1e-20, 1e10], [2e-20, 0.0], [3e-20, 0.0]]);
        let not_finite = from_rows(&[[1.0, f64::NAN], [2.0, 2.0], [3.0, 3.0]]);
        let a = upload::<T>(device, &[dependent, in_other_units, not_finite])?;
        for a in [a.t().to_matrix()?, a] {
            let (x, status) =
                a.qr_each()?.0.solve_each(&filled::<T>(device, (1, a.rows(), 1), Complex64::ONE)?)?;
            let failures =
                Vec::from_iter(status.failures()?.iter().map(|failure| (failure.index, failure.reason)));
            assert_eq!(failures, [(0, Reason::Singular), (2, Reason::NotFinite)], "{a:?}");
            assert_eq!(Vec::from_iter(download(&x)?.iter().map(is_all_nan)), [true, false, true]);
        }
        Ok(())
    }
    for_each_type!(check(device))
}

/// No two columns stand out in a graph's Laplacian, or in a product of lower rank.
fn qr_refuses_a_dependence_among_all_columns(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        let mut samples = Samples::new(n);
        let mut batch = Vec::new();
        for _ in 0..8 {
            let weights = Host::from_fn(n, n, |_, _| (1.0 + samples.below(9) as f64).into());
            let weight = |row, col| weights[(row, col)] + weights[(col, row)];
            let degree = |row| (0..n).filter(|&col| col != row).map(|col| weight(row, col)).sum();
            batch.push(Host::from_fn(
                n,
                n,
                |row, col| if row == col { degree(row) } else { -weight(row, col) },
            ));
            batch.push(product(&samples.random::<T>(n, n - 1), &samples.random::<T>(n - 1, n)));
        }
        let b = upload::<T>(device, &[samples.random::<T>(n, 1)])?;
        let failures = upload::<T>(device, &batch)?.qr()?.solve_each(&b)?.1.failures()?;
        let reasons = Vec::from_iter(failures.iter().map(|failure| failure.reason));
        assert_eq!(reasons, vec![Reason::Singular; batch.len()], "order {n}");
        Ok(())
    }
    [3, 8, 30, 120].into_par_iter().try_for_each(|n| for_each_type!(check(device, n)))
}

/// The least singular value is under the cut-off, but each column is several times further from the others.
/// Large random matrices in single precision are like that.
fn qr_solves_what_has_full_rank(device: &Device) -> Result<()> {
    const N: usize = 256;
    let least = 50.0 * f64::from(f32::EPSILON);
    let a = Host::from_fn(N, N, |row, col| (f64::from(row == col) - (1.0 - least) / N as f64).into());
    let x = Samples::new(0).random::<f32>(N, 1);
    let b = [product(&a, &x)];
    let (a, b_there) = (upload::<f32>(device, &[a])?, upload::<f32>(device, &b)?);
    assert_eq!(a.least_squares(&b_there)?.ranks()?, [N]);
    assert_close(&a.matmul(&a.qr()?.solve(&b_there)?)?, &b, 100.0)
}

fn a_nearly_singular_mass_matrix(device: &Device) -> Result<()> {
    fn check<T: Number<Real: Number>>(device: &Device) -> Result<()> {
        let identity = Matrix::<T>::identity(device, (2, 2))?;
        let singular = upload::<T>(device, &[from_rows(&[[0.1, 0.3], [0.3, 0.9]])])?;
        assert_fails!(identity.generalised_eigh(&singular), NotPositiveDefinite);
        assert_fails!(
            fuse((&identity, &singular), |(a, b)| a.generalised_eigh(b).values()),
            NotPositiveDefinite
        );

        let graded = upload::<T>(device, &[from_rows(&[[1.0, 0.0], [0.0, 1e-20]])])?;
        assert_fails!(identity.generalised_eigh(&graded), NotPositiveDefinite);
        // The same units in both matrices do no harm.
        let alike = upload::<T>(device, &[from_rows(&[[2.0, 1e-10], [1e-10, 2e-20]])])?;
        let values = numbers(alike.generalised_eigh(&graded)?.values())?;
        assert!((values[0] - 1.0).norm() + (values[1] - 3.0).norm() < 30.0 * T::EPS, "{values:?}");
        Ok(())
    }
    for_each_type!(check(device))
}

/// Many small eigenvalues of B do no more harm than one, and a null vector need not show in any one row.
fn large_mass_matrices(device: &Device) -> Result<()> {
    const N: usize = 300;
    const GAP: f64 = 1.0 / 16384.0;
    let in_pairs =
        |row: usize, col: usize| if row == col { 1.0 } else { f64::from(row / 2 == col / 2) * (1.0 - GAP) };
    let b = upload::<f32>(device, &[Host::from_fn(N, N, |row, col| in_pairs(row, col).into())])?;
    let values = numbers(Matrix::identity(device, (N, N))?.generalised_eigh(&b)?.values())?;
    assert!((values[0] * 2.0 - 1.0).norm() < 0.05 && (values[N - 1] * GAP - 1.0).norm() < 0.05, "{values:?}");

    for n in [9, 40, N] {
        let centring =
            Host::from_fn(n, n, |row, col| (f64::from(row == col) - (1.0 - 1e-7) / n as f64).into());
        let b = upload::<f32>(device, &[centring])?;
        assert_fails!(Matrix::identity(device, (n, n))?.generalised_eigh(&b), NotPositiveDefinite);
        assert_fails!(b.generalised_eigh(&b), NotPositiveDefinite);
    }
    Ok(())
}

fn a_pseudo_inverse_that_overflows(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device) -> Result<()> {
        let a = upload::<T>(
            device,
            &[2.0, T::LEAST_NORMAL / 64.0].map(|size| scaled(&Host::identity(2, 2), size)),
        )?;
        for (x, status) in [a.pseudo_inverse_each()?, fuse_each(&a, |a| a.pseudo_inverse())?] {
            let failures =
                Vec::from_iter(status.failures()?.iter().map(|failure| (failure.index, failure.reason)));
            assert_eq!(failures, [(1, Reason::NotFinite)]);
            assert!(is_all_nan(&download(&x)?[1]));
            assert_close(&*x.view(..1)?, &[scaled(&Host::identity(2, 2), 0.5)], 8.0)?;
        }
        Ok(())
    }
    for_each_type!(check(device))
}
