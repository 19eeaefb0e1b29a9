//! Bad matrices, bad shapes and empty ones.

use cusafe::{
    Axis, Buffer, Device, Error, Generator, Layout, Matrix, Norm, Reason, Result, Status, Triangle,
};
use cusafe_tests::accuracy::{self, LIMIT};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, for_each_type, on_each_backend, under_tuning};
use rayon::prelude::*;

on_each_backend!(
    small_bad_matrices_are_named,
    a_failure_spares_its_neighbours,
    a_late_pivot_that_is_not_positive_is_named,
    shape_errors_name_the_callers_line,
    bad_shapes_are_refused,
    empty_inputs_give_empty_results,
    the_tail_of_a_long_batch_is_right,
    consuming_forms_match_and_hand_back,
);
under_tuning!(gpu_exact, EXACT: small_bad_matrices_are_named, a_failure_spares_its_neighbours, a_late_pivot_that_is_not_positive_is_named);
under_tuning!(gpu_in_warps, IN_WARPS: a_failure_spares_its_neighbours);
under_tuning!(gpu_chained, CHAINED: a_failure_spares_its_neighbours);
under_tuning!(gpu_recursive, RECURSIVE: a_failure_spares_its_neighbours);

fn small_bad_matrices_are_named(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device) -> Result<()> {
        let matrix = |rows| upload::<T>(device, &[from_rows(rows)]);
        assert_fails!(matrix(&[[1.0, 2.0], [2.0, 4.0]])?.inverse(), Singular, "matrix 0");
        assert_fails!(matrix(&[[1.0, f64::NAN], [2.0, 4.0]])?.inverse(), NotFinite);
        assert_fails!(matrix(&[[f64::INFINITY, 1.0], [2.0, 4.0]])?.inverse(), NotFinite);
        assert_fails!(matrix(&[[0.0, f64::NAN], [0.0, 4.0]])?.inverse(), NotFinite);
        assert_fails!(matrix(&[[1.0, 2.0], [2.0, 1.0]])?.cholesky(), NotPositiveDefinite);
        assert_close(
            &*matrix(&[[4.0, f64::NAN], [2.0, 5.0]])?.cholesky()?.l(),
            &[from_rows(&[[2.0, 0.0], [1.0, 2.0]])],
            4.0,
        )?;
        let hidden: f64 = matrix(&[[4.0, 4.0], [12.0, 12.0]])?.lu_each()?.0.rcond()?[0].into();
        assert!(hidden < T::EPS);
        let (zero_pivot, b) = (matrix(&[[1.0, 0.0], [1.0, 0.0]])?, matrix(&[[1.0; 2]; 2])?);
        assert_fails!(zero_pivot.solve_triangular(Triangle::Lower, &b), Singular);
        assert_fails!(
            zero_pivot.solve(&upload(device, &[(); 3].map(|()| from_rows(&[[1.0], [1.0]])))?),
            Singular
        );
        Ok(())
    }
    for_each_type!(check(device))
}

fn listed(status: &Status) -> Result<Vec<(usize, Reason)>> {
    Ok(status.failures()?.iter().map(|failure| (failure.index, failure.reason)).collect())
}

fn a_failure_spares_its_neighbours(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        let mut samples = Samples::new(n);
        let (dominant, side) = (samples.dominant::<T>(n), samples.random::<T>(n, 1));
        let mut hosts = vec![&dominant + adjoint(&dominant); 7].iter().map(rounded::<T>).collect::<Vec<_>>();
        (hosts[1], hosts[3][(n - 1, n / 2)], hosts[4][(0, 0)]) =
            (Host::zeros(n, n), f64::NAN.into(), f64::INFINITY.into());
        let (a, b) = (upload::<T>(device, &hosts)?, upload::<T>(device, std::slice::from_ref(&side))?);
        let ((lu, lu_status), (cholesky, cholesky_status)) = (a.lu_each()?, a.cholesky_each()?);
        let expected = |first| [(1, first), (3, Reason::NotFinite), (4, Reason::NotFinite)];
        assert_eq!(listed(&lu_status)?, expected(Reason::Singular), "{a:?}");
        assert_eq!(listed(&cholesky_status)?, expected(Reason::NotPositiveDefinite), "{a:?}");
        assert!(is_all_nan(&download(&cholesky.l())?[1]) && is_all_nan(&download(&lu.determinant()?)?[3]));
        let results = [
            a.inverse_each()?,
            lu.inverse_each()?,
            a.solve_each(&b)?,
            lu.solve_each(&b)?,
            cholesky.solve_each(&b)?,
        ];
        for (step, (x, status)) in results.iter().enumerate() {
            assert_eq!(
                listed(status)?,
                expected(if step < 4 { Reason::Singular } else { Reason::NotPositiveDefinite }),
                "{a:?}, {step}"
            );
            for (index, x) in download(x)?.iter().enumerate() {
                let ratio = if step < 2 {
                    accuracy::inverse::<T>(&hosts[0], x)
                } else {
                    accuracy::solve::<T>(&hosts[0], x, &side)
                };
                assert!(
                    if [1, 3, 4].contains(&index) { is_all_nan(x) } else { ratio < LIMIT },
                    "{a:?}, {step}, matrix {index}"
                );
            }
        }
        assert!(matches!(a.inverse(), Err(Error::Singular { index: 1, .. })));
        assert_fails!(a.view(3..4)?.inverse(), NotFinite);
        assert_fails!(a.view(4..5)?.lu(), NotFinite);
        assert_fails!(a.view(..1)?.solve(&b.scaled(T::of(f64::NAN))?), NotFinite);
        Ok(())
    }
    [1, 2, 3, 8, 13, 32, 48, 100, 300].par_iter().try_for_each(|&n| for_each_type!(check(device, n)))
}

fn a_late_pivot_that_is_not_positive_is_named(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        for last in [-1.0, 0.0] {
            let mut a = Host::identity(n, n);
            a[(n - 1, n - 1)] = last.into();
            assert_fails!(upload::<T>(device, &[a.clone()])?.cholesky(), NotPositiveDefinite);
            assert_fails!(
                upload::<T>(device, &[Host::identity(n, n), a])?.cholesky(),
                NotPositiveDefinite,
                "matrix 1"
            );
        }
        Ok(())
    }
    [1, 32, 64, 128, 256, 257, 512].par_iter().try_for_each(|&n| for_each_type!(check(device, n)))
}

/// Asserts that each call fails with a shape error that names the line of this macro's use.
macro_rules! assert_blames_this_line {
    ($($call:expr),* $(,)?) => {$(
        assert_fails!($call, Shape, &format!("{}:{})", file!(), line!()));
    )*};
}

fn shape_errors_name_the_callers_line(device: &Device) -> Result<()> {
    let mut a = Matrix::<f64>::zeros(device, (2, 3))?;
    let b = Matrix::<f64>::zeros(device, (5, 5))?;
    let copy = || b.as_buffer().view(..6)?.as_matrix((2, 3))?.to_device(device);
    let mut buffer = Buffer::<f64>::zeros(device, 3)?;
    let identity = Matrix::<f64>::identity(device, (2, 2))?;
    let factor = identity.cholesky()?;

    assert_blames_this_line!(a.inverse(), a.lu(), a.cholesky(), a.determinant(), a.log_determinant());
    assert_blames_this_line!(copy()?.into_inverse(), copy()?.into_lu(), copy()?.into_cholesky());
    assert_blames_this_line!(identity.solve(&b), factor.solve(&b), identity.lu()?.solve_each(&b));
    assert_blames_this_line!(b.solve_triangular(Triangle::Lower, &a), a.matmul(&b), a.t().matmul(&b));
    assert_blames_this_line!(a.add(&b), a.sub(&b), a.add_scaled(1.0, &b), a.copy_from(&b));
    assert_blames_this_line!(a.gemm(1.0, &b, &b, 0.0), a.view(..9), a.view_mut(..9));
    assert_blames_this_line!(a.view(..0)?.mean(Axis::Batch), a.view_mut(..)?.add_scaled(1.0, &b));
    assert_blames_this_line!(Matrix::from_slice(device, (2, 2), Layout::RowMajor, &[1.0]));
    assert_blames_this_line!(Matrix::from_buffer(buffer.to_device(device)?, (2, 2)));
    assert_blames_this_line!(buffer.as_matrix((2, 2)), buffer.as_matrix_mut((2, 2)));
    assert_blames_this_line!(buffer.view(..9), buffer.view_mut(..9), buffer.copy_from(&b.as_buffer()));
    assert_blames_this_line!(buffer.copy_from_slice(&[1.0]), buffer.copy_to_slice(&mut [1.0]));
    assert_blames_this_line!(Generator::new(device, 1)?.fill_multivariate_normal(&mut a, &b, &factor));
    assert_blames_this_line!(a.view(..0)?.to_host::<faer::Mat<f64>>());
    Ok(())
}

fn bad_shapes_are_refused(device: &Device) -> Result<()> {
    let zeros = |shape: (usize, usize, usize)| Matrix::<f64>::zeros(device, shape);
    assert_fails!(zeros((1, 2, 3))?.inverse(), Shape, "square", "2×3");
    assert_fails!(zeros((1, 2, 3))?.lu(), Shape);
    assert_fails!(zeros((1, 0, 3))?.cholesky(), Shape);
    assert_fails!(zeros((1, 2, 2))?.solve(&zeros((1, 3, 1))?), Shape);
    assert_fails!(zeros((2, 2, 2))?.solve(&zeros((3, 2, 1))?), Shape, "2 and 3");
    assert_fails!(zeros((1, 2, 3))?.matmul(&zeros((1, 2, 3))?), Shape);
    assert_fails!(zeros((1, 2, 3))?.add(&zeros((1, 3, 2))?), Shape);
    assert_fails!(zeros((1, 2, 2))?.gemm(1.0, &zeros((2, 2, 2))?, &zeros((2, 2, 2))?, 0.0), Shape);
    assert_fails!(zeros((2, 2, 2))?.view(1..3), Shape);
    assert_fails!(zeros((0, 2, 2))?.mean(Axis::Batch), Shape);
    assert_fails!(Matrix::from_slice(device, (2, 2), Layout::RowMajor, &[1.0; 5]), Shape, "4", "5");
    assert_fails!(Matrix::from_slice(device, (1 << 32, 1 << 32), Layout::RowMajor, &[0.0; 0]), Shape);
    assert_fails!(Matrix::from_slice(device, (0, 1 << 31, 1 << 31), Layout::ColMajor, &[0.0; 0]), Shape);
    assert_fails!(zeros((1 << 40, 1 << 20, 1 << 20)), OutOfMemory);
    assert_fails!(zeros((1 << 20, 1 << 15, 1 << 15)), OutOfMemory);
    Ok(())
}

fn empty_inputs_give_empty_results(device: &Device) -> Result<()> {
    let zeros = |shape: (usize, usize, usize)| Matrix::<f32>::zeros(device, shape);
    for shape in [(1, 0, 0), (0, 3, 3), (5, 0, 0)] {
        let a = zeros(shape)?;
        for result in [
            a.inverse()?,
            a.solve(&a)?,
            a.matmul(&a)?,
            a.lu()?.inverse()?,
            a.cholesky()?.solve(&a)?,
            a.t().to_matrix()?,
        ] {
            assert_eq!((result.shape(), result.to_vec(Layout::RowMajor)?), (shape, vec![]));
        }
        assert_eq!(a.lu()?.determinant()?.to_vec(Layout::RowMajor)?, vec![1.0; shape.0]);
        assert_eq!(a.determinant()?.to_vec(Layout::RowMajor)?, vec![1.0; shape.0]);
        assert_eq!(a.log_determinant()?.1.to_vec(Layout::RowMajor)?, vec![0.0; shape.0]);
        assert_eq!(a.norm(Norm::One)?.to_vec(Layout::RowMajor)?, vec![0.0; shape.0]);
    }
    assert_eq!(Matrix::<f32>::identity(device, (3, 3))?.solve(&zeros((1, 3, 0))?)?.shape(), (1, 3, 0));
    assert_eq!(zeros((1, 2, 0))?.matmul(&zeros((1, 0, 1))?)?.to_vec(Layout::RowMajor)?, [0.0; 2]);
    Ok(())
}

fn the_tail_of_a_long_batch_is_right(device: &Device) -> Result<()> {
    for (n, batch) in [(2, 65_535), (2, 65_536), (3, 65_537), (9, 65_537)] {
        // Powers of four on the diagonal make every result exact.
        let diagonal = |power: f32| -> Vec<f32> {
            let value = |at: usize| {
                if (at % (n * n)).is_multiple_of(n + 1) {
                    2f32.powi((2.0 * power) as i32 * (at / (n * n) % 7) as i32)
                } else {
                    0.0
                }
            };
            (0..batch * n * n).map(value).collect()
        };
        let a = Matrix::from_slice(device, (batch, n, n), Layout::RowMajor, &diagonal(1.0))?;
        let (one, cholesky) = (Matrix::identity(device, (n, n))?, a.cholesky()?);
        let results = [
            (a.inverse()?, -1.0),
            (a.solve(&one)?, -1.0),
            (cholesky.inverse()?, -1.0),
            (one.solve(&a)?, 1.0),
            (a.matmul(&a)?, 2.0),
            (a.lu()?.u()?, 1.0),
        ];
        for (step, (result, power)) in results.iter().enumerate() {
            assert!(result.to_vec(Layout::RowMajor)? == diagonal(*power), "{a:?}, {step}");
        }
    }
    Ok(())
}

fn consuming_forms_match_and_hand_back(device: &Device) -> Result<()> {
    for (batch, n) in [(50, 4), (9, 20), (3, 60), (1, 100), (3, 200), (1, 700)] {
        let a = upload::<f64>(device, &Samples::new(n).batch::<f64>((batch, n, n)))?;
        let mut gram = a.matmul(a.t())?;
        gram.add_to_diagonal(1.0)?;
        assert_close(&a.to_device(device)?.into_inverse()?, &download(&a.inverse()?)?, 1e6)?;
        assert_close(&a.to_device(device)?.into_lu()?.u()?, &download(&a.lu()?.u()?)?, 1e3)?;
        assert_close(&*gram.to_device(device)?.into_cholesky()?.l(), &download(&gram.cholesky()?.l())?, 1e3)?;
    }
    let refused =
        Matrix::from_slice(device, (1, 2), Layout::RowMajor, &[1.0, 2.0])?.into_inverse().unwrap_err();
    assert_eq!(refused.value.to_vec(Layout::RowMajor)?, [1.0, 2.0]);
    Ok(())
}
