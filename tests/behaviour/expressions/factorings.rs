//! Solves, factors and determinants in an expression are as accurate as the ordinary ones, over the same range,
//! and fail in the same way.

use cusafe::{Complex64, Device, Layout, Matrix, Reason, Result, Status, Triangle, fuse, fuse_each};
use cusafe_tests::accuracy::{self, LIMIT};
use cusafe_tests::host::*;
use cusafe_tests::samples::{Samples, growth_matrix};
use cusafe_tests::ways::{answers, computed};
use cusafe_tests::{assert_fails, for_each_type, on_each_backend, under_tuning};
use rayon::prelude::*;

on_each_backend!(
    every_kind_of_matrix,
    extreme_matrices,
    failures,
    lu_factors_serve_several_solves,
    lu_factors_fail_by_themselves,
    a_shared_failure_fails_the_whole_batch,
    briefly
);
under_tuning!(gpu_in_shared_memory, IN_SHARED_MEMORY: every_kind_of_matrix, extreme_matrices, failures, briefly);
under_tuning!(gpu_in_small_groups, IN_SMALL_GROUPS: every_kind_of_matrix, extreme_matrices, failures, briefly);

fn at_orders(orders: &[usize], check: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    orders.par_iter().with_max_len(1).try_for_each(|&n| check(n))
}

fn every_kind_of_matrix(device: &Device) -> Result<()> {
    at_orders(&[1, 2, 3, 6, 8, 13, 24, 25], |n| for_each_type!(check_kinds(device, n)))
}

fn check_kinds<T: Number>(device: &Device, n: usize) -> Result<()> {
    let mut samples = Samples::new(n);
    let side = samples.random::<T>(n, 2);
    let b = upload::<T>(device, std::slice::from_ref(&side))?;

    let (names, general): (Vec<_>, Vec<_>) = samples.invertible::<T>(n).into_iter().unzip();
    let a = upload::<T>(device, &general)?;
    let solutions = answers(fuse_each((&a, &b), |(a, b)| computed(a).solve(b))?)?;
    let inverses = answers(fuse_each(&a, |a| computed(a).inverse())?)?;
    for (((name, a), x), inverse) in names.iter().zip(&general).zip(solutions).zip(inverses) {
        let ratios =
            [x.map(|x| accuracy::solve::<T>(a, &x, &side)), inverse.map(|x| accuracy::inverse::<T>(a, &x))];
        assert!(ratios.iter().all(|&ratio| Samples::accepts::<T>(name, ratio)), "{name}, {b:?}: {ratios:?}");
    }

    let (names, definite): (Vec<_>, Vec<_>) = samples.definite::<T>(n).into_iter().unzip();
    let (l, x) = fuse((&upload::<T>(device, &definite)?, &b), |(a, b)| {
        (computed(a).cholesky().l(), computed(a).cholesky().solve(b))
    })?;
    for (((name, a), l), x) in names.iter().zip(&definite).zip(download(&l)?).zip(download(&x)?) {
        let ratios = [accuracy::factors::<T>(a, &l, &adjoint(&l)), accuracy::solve::<T>(a, &x, &side)];
        assert!(ratios.iter().all(|&ratio| ratio < LIMIT), "{name}, {b:?}: {ratios:?}");
    }
    Ok(())
}

fn lu_factors_serve_several_solves(device: &Device) -> Result<()> {
    fn in_type<T: Number>(device: &Device, n: usize) -> Result<()> {
        let mut samples = Samples::new(n);
        let (matrices, side) = (samples.batch::<T>((40, n, n)), samples.random::<T>(n, 2));
        let (a, b) = (upload::<T>(device, &matrices)?, upload::<T>(device, std::slice::from_ref(&side))?);
        let (x, inverse, l, u) = fuse((&a, &b), |(a, b)| {
            let lu = computed(a).lu();
            (lu.solve(b), lu.inverse(), lu.l(), lu.u())
        })?;
        for ((a, x), inverse) in matrices.iter().zip(download(&x)?).zip(download(&inverse)?) {
            let ratios = [accuracy::solve::<T>(a, &x, &side), accuracy::inverse::<T>(a, &inverse)];
            assert!(ratios.iter().all(|&ratio| ratio < LIMIT), "{b:?}: {ratios:?}");
        }
        let ordinary = a.lu()?;
        assert_close(&l.matmul(&u)?, &download(&ordinary.l()?.matmul(&ordinary.u()?)?)?, 100.0 * n as f64)
    }
    at_orders(&[1, 3, 5, 40], |n| for_each_type!(in_type(device, n)))
}

fn lu_factors_fail_by_themselves(device: &Device) -> Result<()> {
    for n in [3, 60] {
        let mut matrices =
            vec![Host::identity(n, n), Host::zeros(n, n), scaled(&Host::identity(n, n), f64::NAN)];
        matrices.extend([scaled(&Host::identity(n, n), 1e-310), growth_matrix(n, 1.0)]);
        let (x, status) = fuse_each(&upload::<f64>(device, &matrices)?, |a| computed(a).lu().solve(a))?;
        let failures: Vec<_> =
            status.failures()?.iter().map(|failure| (failure.index, failure.reason)).collect();
        let grown = (n == 60).then_some((4, Reason::Singular));
        assert_eq!(
            failures,
            Vec::from_iter([(1, Reason::Singular), (2, Reason::NotFinite)].into_iter().chain(grown))
        );
        for (index, x) in download(&x)?.iter().enumerate() {
            let has_failed = failures.iter().any(|failure| failure.0 == index);
            assert!(
                if has_failed { is_all_nan(x) } else { (x - Host::identity(n, n)).norm_max() < 1e-14 },
                "{index} at {n}"
            );
        }
    }
    Ok(())
}

/// Asserts that each element is near the ordinary operation's, beside its own size.
#[track_caller]
fn assert_same<T: Number>(name: &str, found: &Matrix<T>, ordinary: &Matrix<T>) -> Result<()> {
    for (place, (own, right)) in numbers(found)?.into_iter().zip(numbers(ordinary)?).enumerate() {
        let allowed = 2000.0 * T::EPS * right.l1_norm().max(T::LEAST_NORMAL);
        assert!(
            own == right || (own - right).l1_norm() <= allowed,
            "{name}, element {place} of {found:?}: {own:e} and {right:e}"
        );
    }
    Ok(())
}

fn extreme_matrices(device: &Device) -> Result<()> {
    fn in_type<T: Number>(device: &Device, n: usize) -> Result<()>
    where
        T::Real: Number,
    {
        // The signs make every entry of the inverse and of the solution a sum without cancellation.
        let base = Host::from_fn(n, n, |row, col| if row == col { 2.0 } else { -1.0 / n as f64 }.into());
        let (tiny, huge) = (T::LEAST_NORMAL * 256.0, 1.0 / (T::LEAST_NORMAL * 256.0));
        let alternating = |k: usize| if k.is_multiple_of(2) { tiny } else { huge };
        let with_scales = |row_scale: &dyn Fn(usize) -> f64, col_scale: &dyn Fn(usize) -> f64| {
            let a = Host::from_fn(n, n, |row, col| base[(row, col)] * (row_scale(row) * col_scale(col)));
            (a, Host::from_fn(n, 1, |row, _| row_scale(row).into()))
        };
        let one = |_| 1.0;
        let systems = [
            with_scales(&one, &one),
            with_scales(&|_| tiny, &one),
            with_scales(&|_| huge, &one),
            with_scales(&alternating, &one),
            with_scales(&one, &alternating),
        ];
        let (a, b): (Vec<_>, Vec<_>) = systems.into_iter().unzip();
        let (a, b) = (upload::<T>(device, &a)?, upload::<T>(device, &b)?);

        let (x, (sign, log), lower) = fuse((&a, &b), |(a, b)| {
            (
                computed(a).solve(b),
                computed(a).log_determinant(),
                computed(a).solve_triangular(Triangle::Lower, b),
            )
        })?;
        assert_same("solve", &x, &a.solve(&b)?)?;
        assert_same("sign", &sign, &a.log_determinant()?.0)?;
        assert_same("logarithm", &log, &a.log_determinant()?.1)?;
        assert_same("triangular solve", &lower, &a.solve_triangular(Triangle::Lower, &b)?)?;

        let (a, b) = (a.view(..3)?, b.view(..3)?);
        let (l, x, log) = fuse((&a, &b), |(a, b)| {
            let factor = computed(a).cholesky();
            (factor.l(), factor.solve(b), factor.log_determinant())
        })?;
        assert_same("Cholesky", &l, &a.cholesky()?.l())?;
        assert_same("Cholesky solve", &x, &a.cholesky()?.solve(&b)?)?;
        assert_same("Cholesky logarithm", &log, &a.cholesky()?.log_determinant()?)
    }
    at_orders(&[2, 5], |n| for_each_type!(in_type(device, n)))
}

fn reasons(status: &Status) -> Result<Vec<(usize, Reason)>> {
    Ok(status.failures()?.iter().map(|failure| (failure.index, failure.reason)).collect())
}

fn failures(device: &Device) -> Result<()> {
    at_orders(&[3, 12, 40], |n| {
        check_failures::<f32>(device, n).and_then(|()| check_failures::<Complex64>(device, n))
    })
}

fn briefly(device: &Device) -> Result<()> {
    check_failures::<f32>(device, 3)?;
    check_kinds::<f32>(device, 6)
}

/// A zero pivot, a NaN and an infinity lie among identities, and the last matrix is negative.
fn check_failures<T: Number>(device: &Device, n: usize) -> Result<()> {
    use Reason::{NotFinite, NotPositiveDefinite, Singular};
    let with_last = |value: f64| {
        Host::from_fn(n, n, |row, col| {
            if (row, col) == (n - 1, n - 1) { value } else { f64::from(row == col) }.into()
        })
    };
    let a = upload::<T>(device, &[1.0, 0.0, f64::NAN, 1.0, f64::INFINITY, -1.0].map(with_last))?;
    let unsolvable = [(1, Singular), (2, NotFinite), (4, NotFinite)];

    let ((x, guarded, apart), status) = fuse_each(&a, |a| {
        let x = computed(a).solve(a.block(.., ..1));
        (x, x.is_finite().select(x, 5.0), a.block(..1, ..1) * 2.0)
    })?;
    assert_eq!(reasons(&status)?, unsolvable);
    assert_eq!(status.failed()?.to_vec(Layout::ColMajor)?, [false, true, true, false, true, false]);
    assert_eq!(
        download(&x)?.iter().map(is_all_nan).collect::<Vec<_>>(),
        [false, true, true, false, true, false]
    );
    assert_eq!(
        [0, 1, 5].map(|index| guarded.get(index, 0, 0).ok()),
        [1.0, 5.0, 1.0].map(|value| Some(T::of(value)))
    );
    assert_eq!(numbers(&apart)?, [2.0.into(); 6]);

    assert_eq!(
        reasons(&fuse_each(&a, |a| computed(a).solve_triangular(Triangle::Upper, a.block(.., ..1)))?.1)?,
        unsolvable
    );
    let (determinants, status) = fuse_each(&a, |a| computed(a).determinant())?;
    assert_eq!(reasons(&status)?, unsolvable[1..]);
    assert_eq!(
        [0, 1, 5].map(|index| determinants.get(index, 0, 0).ok()),
        [1.0, 0.0, -1.0].map(|value| Some(T::of(value)))
    );
    // The solve meets only NaN, so the factorisation's reason must win.
    let (_, status) = fuse_each(&a, |a| computed(a).cholesky().inverse())?;
    assert_eq!(
        reasons(&status)?,
        [(1, NotPositiveDefinite), (2, NotFinite), (4, NotFinite), (5, NotPositiveDefinite)]
    );
    assert_fails!(a.map(|a| computed(a).inverse()), Singular, "matrix 1");
    Ok(())
}

fn a_shared_failure_fails_the_whole_batch(device: &Device) -> Result<()> {
    let (zero, b) = (Matrix::<f64>::zeros(device, (2, 2))?, Matrix::<f64>::identity(device, (3, 2, 2))?);
    let (_, status) = fuse_each((&zero, &b), |(zero, b)| (zero.inverse(), zero.inverse().matmul(b)))?;
    assert_eq!(reasons(&status)?, [0, 1, 2].map(|index| (index, Reason::Singular)));
    assert_eq!(status.failed()?.count()?, 3);
    let (_, status) = fuse_each((&zero, &b), |(zero, b)| (zero.inverse() * b).sum(cusafe::Axis::Batch))?;
    assert_eq!(status.failed()?.count()?, 3);

    let (_, status) = fuse_each((&zero, &b), |(zero, b)| {
        let _unused = zero.inverse();
        b + b
    })?;
    assert_eq!((status.failures()?.len(), status.failed()?.shape()), (0, (3, 1, 1)));
    Ok(())
}
