//! Where the input and the result are representable, no step between them overflows or underflows.

use cusafe::{Axis, Complex64, Device, Matrix, Norm, Result, Triangle};
use cusafe_tests::accuracy::{self, LIMIT};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, for_each_type, on_each_backend, under_tuning};
use rayon::prelude::*;
use std::f64::consts::LN_2;

on_each_backend!(
    sums_and_means,
    norms,
    norms_of_short_lines,
    scaled_sums,
    subnormal_pivots,
    growth_at_the_top_of_the_range,
    uniformly_extreme_matrices,
    rows_of_very_different_sizes,
    terms_of_a_substitution,
    cholesky_of_tiny_matrices,
    results_out_of_range_are_not_finite,
);
under_tuning!(gpu_exact, EXACT:
    subnormal_pivots,
    growth_at_the_top_of_the_range,
    uniformly_extreme_matrices,
    terms_of_a_substitution,
    results_out_of_range_are_not_finite,
    rows_of_very_different_sizes,
    cholesky_of_tiny_matrices,
);
under_tuning!(gpu_in_warps, IN_WARPS:
    subnormal_pivots,
    growth_at_the_top_of_the_range,
    uniformly_extreme_matrices,
    terms_of_a_substitution,
    results_out_of_range_are_not_finite,
);
under_tuning!(gpu_chained, CHAINED:
    subnormal_pivots,
    growth_at_the_top_of_the_range,
    uniformly_extreme_matrices,
    terms_of_a_substitution,
    results_out_of_range_are_not_finite,
);
under_tuning!(gpu_recursive, RECURSIVE:
    subnormal_pivots,
    growth_at_the_top_of_the_range,
    uniformly_extreme_matrices,
    terms_of_a_substitution,
    results_out_of_range_are_not_finite,
);

/// One order for each kind of kernel, and both of the CPU's.
const ORDERS: [usize; 6] = [2, 3, 8, 20, 70, 300];

/// Runs a check of `(device, batch, order)` for each element type and order, alone and in a batch.
macro_rules! at_each_order {
    ($check:ident($device:expr)) => {
        ORDERS.par_iter().try_for_each(|&n| {
            [1, 2].into_iter().try_for_each(|batch| for_each_type!($check($device, batch, n)))
        })
    };
}

/// A power of two that is subnormal in `T`: 2⁻¹³³ in single precision.
fn subnormal<T: Number>() -> f64 {
    T::LEAST_NORMAL / 128.0
}

/// Three quarters of the overflow threshold.
fn huge<T: Number>() -> f64 {
    3.0 / T::LEAST_NORMAL
}

/// 1, or 1 + i. Times [`huge`], even the magnitude of the latter overflows.
fn unit<T: Number>() -> Complex64 {
    T::of(Complex64::new(1.0, 1.0)).wide()
}

fn column(values: &[f64]) -> Host {
    Host::from_fn(values.len(), 1, |row, _| values[row].into())
}

/// A column of `n` zeros that starts with `values`.
fn padded(n: usize, values: &[f64]) -> Host {
    Host::from_fn(n, 1, |row, _| values.get(row).copied().unwrap_or(0.0).into())
}

fn repeated<T: Number>(device: &Device, batch: usize, a: &Host) -> Result<Matrix<T>> {
    upload(device, &vec![a.clone(); batch])
}

/// Asserts that each part of each element, in each matrix, is within a few roundings of its own size.
#[track_caller]
fn assert_each_element<T: Number>(what: &str, found: &Matrix<T>, expected: &Host) -> Result<()> {
    for matrix in download(found)? {
        for (at, (value, expected)) in elements(&matrix).zip(elements(expected)).enumerate() {
            let size = expected.re.abs().max(expected.im.abs());
            let allowed = 16.0 * T::EPS * size + 2.0 * T::EPS * T::LEAST_NORMAL;
            let error = value - expected;
            let is_close = error.re.abs() <= allowed && error.im.abs() <= allowed;
            assert!(is_close, "{what}: element {at} of {found:?} is {value:e}, not {expected:e}");
        }
    }
    Ok(())
}

/// Checks every way to solve that does not need the factors of `a` to be in range.
#[track_caller]
fn assert_solves<T: Number>(a: &Matrix<T>, b: &Host, expected: &Host) -> Result<()> {
    let device = a.device();
    assert_each_element("solve", &a.solve(&repeated(device, 1, b)?)?, expected)?;
    assert_each_element("shared solve", &a.view(..1)?.solve(&repeated(device, 3, b)?)?, expected)?;
    let side_by_side = |column: &Host| Host::from_fn(column.nrows(), 400, |row, _| column[(row, 0)]);
    let many = repeated(device, 1, &side_by_side(b))?;
    assert_each_element("solve for many columns", &a.solve(&many)?, &side_by_side(expected))
}

fn sums_and_means(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, len: usize) -> Result<()> {
        let top = unit::<T>() * huge::<T>();
        let shapes = [(Axis::Batch, (len, 2, 1)), (Axis::Rows, (1, len, 2)), (Axis::Cols, (1, 2, len))];
        for (axis, shape) in shapes.into_iter().chain([(Axis::All, (2, len, 1))]) {
            for value in [top, unit::<T>() * subnormal::<T>()] {
                let mean = filled::<T>(device, shape, value)?.mean(axis)?;
                assert_each_element("mean", &mean, &scaled(&Host::ones(2, 1), value))?;
            }
        }
        let signs: Vec<_> = (0..2 * len + 1).map(|at| if at <= len { 1.0 } else { -1.0 }).collect();
        let sum = upload::<T>(device, &[scaled(&column(&signs), top)])?.sum(Axis::All)?;
        assert_each_element("sum", &sum, &single(top))?;
        assert!(numbers(&filled::<T>(device, (1, len, 1), top)?.sum(Axis::All)?)?[0].re == f64::INFINITY);
        Ok(())
    }
    [2, 5000].into_iter().try_for_each(|len| for_each_type!(check(device, len)))
}

/// Matrices of very different sizes lie side by side, so that one warp adds up the lines of all of them.
fn norms_of_short_lines(device: &Device) -> Result<()> {
    fn check<T: Number<Real: Number>>(device: &Device, (rows, cols): (usize, usize)) -> Result<()> {
        let sizes =
            [1.0, 2.0 * T::EPS * T::LEAST_NORMAL, 0.0, huge::<T>() / 32_768.0, T::LEAST_NORMAL.sqrt() / 3.0];
        let entries = sizes.map(|size| T::of(unit::<T>() * size).wide());
        let a = upload::<T>(device, &entries.map(|entry| scaled(&Host::ones(rows, cols), entry)))?;
        for (norm, terms) in [(Norm::One, rows), (Norm::Infinity, cols)] {
            let found = a.norm(norm)?;
            for (index, entry) in entries.into_iter().enumerate() {
                let expected = single((entry * terms as f64).norm().into());
                assert_each_element(
                    &format!("{norm:?} of {entry:e}"),
                    &*found.view(index..=index)?,
                    &expected,
                )?;
            }
        }
        Ok(())
    }
    [(2, 3), (5, 13), (40, 7)].into_iter().try_for_each(|extents| for_each_type!(check(device, extents)))
}

fn norms(device: &Device) -> Result<()> {
    fn check<T: Number<Real: Number>>(device: &Device) -> Result<()> {
        let least = 2.0 * T::EPS * T::LEAST_NORMAL;
        for size in [least, huge::<T>() / 32_768.0] {
            let a = filled::<T>(device, (1, 10_000, 1), unit::<T>() * size)?;
            let expected = |count: f64| single((count * unit::<T>().norm() * size).into());
            assert_each_element("Frobenius", &a.norm(Norm::Frobenius)?, &expected(100.0))?;
            assert_each_element("1-norm", &a.norm(Norm::One)?, &expected(10_000.0))?;
            assert_each_element("largest magnitude", &a.norm(Norm::Max)?, &expected(1.0))?;

            // The square of one entry is out of range, and that of the other is not.
            let mixed = Host::from_fn(2, 1, |row, _| unit::<T>() * [size, 1.0][row]);
            let largest = single((unit::<T>().norm() * size.max(1.0)).into());
            assert_each_element(
                "of two sizes",
                &repeated::<T>(device, 1, &mixed)?.norm(Norm::Max)?,
                &largest,
            )?;
        }
        Ok(())
    }
    for_each_type!(check(device))
}

fn scaled_sums(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device) -> Result<()> {
        let top = unit::<T>() * huge::<T>();
        let mut sum = filled::<T>(device, (1, 1, 1), -top)?;
        sum.add_scaled(T::of(2.0), &filled(device, (1, 1, 1), top)?)?;
        assert_each_element("add_scaled", &sum, &single(top))?;
        if T::COMPLEX {
            // The product of the real parts overflows before that of the imaginary parts is subtracted.
            let (value, factor) = (Complex64::new(1.0, 0.5), Complex64::new(1.375, 0.5));
            let product = filled::<T>(device, (1, 1, 1), value * huge::<T>())?.scaled(T::of(factor))?;
            assert_each_element("scaled", &product, &single(value * factor * huge::<T>()))?;
        }
        Ok(())
    }
    for_each_type!(check(device))
}

fn subnormal_pivots(device: &Device) -> Result<()> {
    fn check<T: Number<Real: Number>>(device: &Device, batch: usize, n: usize) -> Result<()> {
        let tiny = subnormal::<T>();
        let large = 2f64.powi(-26) / T::LEAST_NORMAL;
        // Each has the solution, and then the determinant, that follows it.
        let cases = [
            ([[tiny, 0.0], [0.0, large]], [1.0, 1.0], tiny * large),
            ([[large, 0.0], [large, tiny]], [0.0, 3.0], tiny * large),
            ([[1.0, large], [0.0, tiny]], [0.0, 1.0], tiny),
            ([[2.0 * tiny, 0.0], [tiny, large]], [1.0, 0.0], 2.0 * tiny * large),
        ];
        for (corner, solution, determinant) in cases {
            let host = in_identity(n, &from_rows(&corner));
            let solution = padded(n, &solution);
            let side = product(&host, &solution);
            let (a, b) = (repeated::<T>(device, batch, &host)?, repeated::<T>(device, 1, &side)?);
            assert_solves(&a, &side, &solution)?;
            assert_each_element("determinant", &a.determinant()?, &single(determinant.into()))?;

            let lu = a.lu()?;
            assert_each_element("lu.determinant", &lu.determinant()?, &single(determinant.into()))?;
            assert_each_element("lu.solve", &lu.solve(&b)?, &solution)?;
            assert_eq!(product(&download(&lu.l()?)?[0], &download(&lu.u()?)?[0]), host, "{a:?}");
            let triangle = if corner[0][1] == 0.0 { Triangle::Lower } else { Triangle::Upper };
            assert_each_element("solve_triangular", &a.solve_triangular(triangle, &b)?, &solution)?;
        }
        Ok(())
    }
    at_each_order!(check(device))
}

fn growth_at_the_top_of_the_range(device: &Device) -> Result<()> {
    fn check<T: Number<Real: Number>>(device: &Device, batch: usize, n: usize) -> Result<()> {
        let (unit, huge) = (unit::<T>(), huge::<T>());
        let rotation = from_rows(&[[1.0, 1.0], [-1.0, 1.0]]);
        let side = scaled(&padded(n, &[huge, 0.5 * huge]), unit);

        // The second pivot of this one is out of range, but nothing else is.
        let a = repeated::<T>(device, batch, &in_identity(n, &scaled(&rotation, unit * huge)))?;
        assert_fails!(a.lu(), NotFinite);
        assert_solves(&a, &side, &padded(n, &[0.25, 0.75]))?;
        let inverse = scaled(&adjoint(&rotation), unit.inv() * 0.5 / huge);
        assert_each_element("inverse", &a.inverse()?, &in_identity(n, &inverse))?;
        let log = LN_2 + 2.0 * (huge.ln() + unit.norm().ln());
        assert_each_element("log_determinant", &a.log_determinant()?.1, &single(log.into()))?;

        // Here the right-hand side grows out of range on its way.
        let a = repeated::<T>(device, batch, &in_identity(n, &rotation))?;
        let solution = scaled(&padded(n, &[0.25 * huge, 0.75 * huge]), unit);
        assert_solves(&a, &side, &solution)?;
        assert_each_element("lu.solve", &a.lu()?.solve(&repeated(device, 1, &side)?)?, &solution)
    }
    at_each_order!(check(device))
}

/// Small integers stay exact at any scale, so the scaled problem has the same solution.
fn small_integers<T: Number>(rows: usize, cols: usize) -> Host {
    let random = Samples::new(rows).random::<T>(rows, cols);
    let round = |part: f64| (3.0 * part).round();
    Host::from_fn(rows, cols, |row, col| {
        Complex64::new(round(random[(row, col)].re), round(random[(row, col)].im))
    })
}

/// A Hermitian matrix of small integers, whose diagonal of 2048 makes it positive definite.
fn definite_integers<T: Number>(n: usize) -> Host {
    let random = small_integers::<T>(n, n);
    Host::from_fn(n, n, |row, col| {
        if row == col { 2048.0.into() } else { random[(row, col)] + random[(col, row)].conj() }
    })
}

fn uniformly_extreme_matrices(device: &Device) -> Result<()> {
    fn check<T: Number<Real: Number>>(device: &Device, batch: usize, n: usize) -> Result<()> {
        let (host, side) =
            (definite_integers::<T>(n), small_integers::<T>(n, 2) + scaled(&Host::ones(n, 2), 4.0));
        let ordinary = upload::<T>(device, std::slice::from_ref(&host))?.lu()?;
        let (log, rcond) = (numbers(&ordinary.log_determinant()?.1)?[0].re, ordinary.rcond()?[0].into());
        let least = 2.0 * T::EPS * T::LEAST_NORMAL;
        for scale in [least, T::LEAST_NORMAL / 2048.0, 1.0 / (1024.0 * T::LEAST_NORMAL)] {
            let a = repeated::<T>(device, batch, &scaled(&host, scale))?;
            let b = repeated::<T>(device, 1, &scaled(&side, scale))?;
            let mut solutions = vec![a.solve(&b)?, a.cholesky()?.solve(&b)?];
            let expected_log = log + n as f64 * scale.ln();
            assert_each_element("log_determinant", &a.log_determinant()?.1, &single(expected_log.into()))?;
            let mut rconds = vec![a.cholesky()?.rcond()?[0].into()];
            // At the least scale, U itself has too few digits.
            if scale > least {
                solutions.push(a.lu()?.solve(&b)?);
                rconds.push(a.lu()?.rcond()?[0].into());
                let inverse = scaled(&download(&a.inverse()?)?[batch - 1], scale);
                assert!(accuracy::inverse::<T>(&host, &inverse) < LIMIT, "inverse of {a:?} at {scale:e}");
            }
            for (way, x) in solutions.iter().enumerate() {
                let ratio = accuracy::solve::<T>(&host, &download(x)?[batch - 1], &side);
                assert!(ratio < LIMIT, "solve {way} of {a:?} at {scale:e}: the ratio is {ratio}");
            }
            assert!(rconds.iter().all(|found: &f64| (found / rcond - 1.0).abs() < 1e-3), "{a:?}: {rconds:?}");
        }
        Ok(())
    }
    at_each_order!(check(device))
}

fn rows_of_very_different_sizes(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, batch: usize, n: usize) -> Result<()> {
        // The multiplier, small / large, is far below the range.
        let small = 2f64.powi(26) * T::LEAST_NORMAL;
        let large = 1.0 / small;
        let a = repeated::<T>(
            device,
            batch,
            &in_identity(n, &from_rows(&[[large, large], [small, 2.0 * small]])),
        )?;
        assert_each_element("determinant", &a.determinant()?, &single(Complex64::ONE))?;
        assert_solves(&a, &padded(n, &[2.0 * large, 3.0 * small]), &padded(n, &[1.0, 1.0]))?;
        let inverse = from_rows(&[[2.0 * small, -large], [-small, large]]);
        assert_each_element("inverse", &a.inverse()?, &in_identity(n, &inverse))
    }
    at_each_order!(check(device))
}

fn terms_of_a_substitution(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, batch: usize, n: usize) -> Result<()> {
        let small = 2f64.powi(26) * T::LEAST_NORMAL;
        // The corner's first row times the solution underflows in one case, and overflows in the other.
        for size in [small, 1.0 / small] {
            let upper = in_identity(n, &scaled(&from_rows(&[[size, size], [0.0, 1.0]]), unit::<T>()));
            let b = repeated::<T>(device, 1, &scaled(&padded(n, &[0.0, size]), unit::<T>()))?;
            let solution = padded(n, &[-size, size]);
            let a = repeated::<T>(device, batch, &upper)?;
            assert_each_element("upper", &a.solve_triangular(Triangle::Upper, &b)?, &solution)?;
            let lower = repeated::<T>(device, batch, &adjoint(&upper))?;
            assert_each_element(
                "adjoint",
                &lower.triangular(Triangle::Lower).adjoint().solve(&b)?,
                &solution,
            )?;
            assert_each_element("lu.solve", &a.lu()?.solve(&b)?, &solution)?;
        }
        Ok(())
    }
    at_each_order!(check(device))
}

fn cholesky_of_tiny_matrices(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, batch: usize, n: usize) -> Result<()> {
        let host = definite_integers::<T>(n);
        let least = 2.0 * T::EPS * T::LEAST_NORMAL;
        let a = repeated::<T>(device, batch, &scaled(&host, least))?;
        for factor in [a.cholesky()?, a.into_cholesky()?] {
            let l = scaled(&download(&factor.l())?[batch - 1], least.sqrt().recip());
            let ratio = accuracy::factors::<T>(&host, &l, &adjoint(&l));
            assert!(ratio < LIMIT, "{factor:?}: the ratio is {ratio}");
        }
        let indefinite = in_identity(n, &from_rows(&[[least, huge::<T>()], [huge::<T>(), least]]));
        assert_fails!(repeated::<T>(device, batch, &indefinite)?.cholesky(), NotPositiveDefinite);
        Ok(())
    }
    at_each_order!(check(device))
}

fn results_out_of_range_are_not_finite(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, batch: usize, n: usize) -> Result<()> {
        let tiny = T::LEAST_NORMAL.powf(0.75);
        let a = repeated::<T>(device, batch, &in_identity(n, &from_rows(&[[tiny, 1.0], [0.0, tiny]])))?;
        let b = upload(device, &[Host::ones(n, 1)])?;
        assert_fails!(a.inverse(), NotFinite);
        assert_fails!(a.solve(&b), NotFinite);
        assert_fails!(a.solve_triangular(Triangle::Upper, &b), NotFinite);
        let lu = a.lu()?;
        assert_fails!(lu.solve(&b), NotFinite);
        assert_fails!(lu.inverse(), NotFinite);
        Ok(())
    }
    at_each_order!(check(device))
}
