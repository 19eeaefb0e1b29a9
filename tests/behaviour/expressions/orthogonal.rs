//! QR factors and least squares in an expression, for every kind of matrix.

use cusafe::{Device, Expr, Layout, Matrix, Result, fuse, fuse_each};
use cusafe_tests::accuracy::{self, LIMIT};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, for_each_type, on_each_backend};
use rayon::prelude::*;

on_each_backend!(
    every_kind_of_matrix,
    briefly,
    failures,
    a_norm_that_overflows_fails,
    empty_matrices_and_mistakes,
    repeated_factorisations
);

fn every_kind_of_matrix(device: &Device) -> Result<()> {
    let shapes = [(1, 1), (4, 3), (2, 5), (16, 4), (40, 20), (300, 200)];
    shapes.into_par_iter().with_max_len(1).try_for_each(|shape| for_each_type!(check(device, shape)))
}

fn briefly(device: &Device) -> Result<()> {
    check::<f32>(device, (4, 3))
}

fn check<T: Number>(device: &Device, (rows, cols): (usize, usize)) -> Result<()> {
    let mut samples = Samples::new(rows);
    let mut kinds = samples.oblong::<T>(rows, cols);
    kinds.retain(|kind| kind.known.is_some());
    let b = samples.random::<T>(rows, 2);
    let (a, sides): (Vec<_>, Vec<_>) =
        kinds.iter().map(|kind| (kind.a.clone(), scaled(&b, kind.scale))).unzip();
    let (a, sides) = (upload::<T>(device, &a)?, upload::<T>(device, &sides)?);

    // The negations make each factorisation a part of something larger.
    let (qs, rs) = fuse(&a, |a| {
        let qr = (-a).qr();
        (-qr.q(), qr.r())
    })?;
    let r_alone = download(&fuse(&a, |a| (-a).qr().r())?)?;
    let (solutions, ranks, residuals) = fuse((&a, &sides), |(a, b)| {
        let fit = (-a).least_squares(-b);
        (fit.solution(), fit.ranks().cast::<f32>(), fit.residual_norms().cast::<T>())
    })?;
    let [qs, rs, solutions, residuals] =
        [download(&qs)?, download(&rs)?, download(&solutions)?, download(&residuals)?];
    let ranks = ranks.to_vec(Layout::ColMajor)?;

    for (at, kind) in kinds.iter().enumerate() {
        let case = format!("{a:?}, {}", kind.name);
        assert!(accuracy::qr::<T>(&kind.a, &qs[at], &rs[at]) < LIMIT, "{case}");
        assert!(accuracy::orthonormal::<T>(&qs[at]) < LIMIT, "{case}");
        assert!((0..rows.min(cols)).all(|k| rs[at][(k, k)].re >= 0.0) && r_alone[at] == rs[at], "{case}");

        let (rank, inverse) = kind.known.as_ref().expect("the others are gone");
        let (right, allowed) = (product(inverse, &b), LIMIT * rows.max(cols) as f64 * T::EPS * one_norm(&b));
        assert_eq!(ranks[at], *rank as f32, "{case}");
        assert!(one_norm(&(&solutions[at] - &right)) <= allowed * one_norm(inverse), "{case}");
        let left = &b - product(&scaled(&kind.a, 1.0 / kind.scale), &right);
        assert!((residuals[at][(0, 1)].re / kind.scale - left.col(1).norm_l2()).abs() <= allowed, "{case}");
    }
    Ok(())
}

fn failures(device: &Device) -> Result<()> {
    for (rows, cols) in [(4, 2), (2, 4), (40, 20)] {
        let mut samples = Samples::new(rows);
        let (mut a, mut b) = (samples.batch::<f32>((4, rows, cols)), samples.batch::<f32>((4, rows, 1)));
        a[1][(rows - 1, 1)] = f64::INFINITY.into();
        b[2][(rows - 1, 0)] = f64::NAN.into();
        let (a, b) = (upload::<f32>(device, &a)?, upload::<f32>(device, &b)?);
        let ((q, x, ranks), status) = fuse_each((&a, &b), |(a, b)| {
            let fit = a.least_squares(b);
            (a.qr().q(), fit.solution(), fit.ranks().cast::<f32>())
        })?;
        assert_eq!(status.failures()?.iter().map(|failure| failure.index).collect::<Vec<_>>(), [1, 2]);
        let failed =
            |value: &Matrix<f32>| download(value).map(|all| all.iter().map(is_all_nan).collect::<Vec<_>>());
        assert_eq!([failed(&q)?, failed(&x)?], [[false, true, false, false], [false, true, true, false]]);
        let full = rows.min(cols) as f32;
        assert_eq!(ranks.to_vec(Layout::ColMajor)?, [full, 0.0, 0.0, full]);
    }
    Ok(())
}

/// Each entry is finite, but the length of the first column is not.
fn a_norm_that_overflows_fails(device: &Device) -> Result<()> {
    for cols in [2, 3] {
        let a = Host::from_fn(2, cols, |row, col| [3e38, row as f64, 1.0][col].into());
        let (a, b) = (upload::<f32>(device, &[a])?, Matrix::full(device, (2, 1), 1.0)?);
        assert_fails!(fuse((&a, &b), |(a, b)| (-a).least_squares(b).solution()), NotFinite);
        assert_fails!(a.least_squares(&b), NotFinite);
    }
    Ok(())
}

fn empty_matrices_and_mistakes(device: &Device) -> Result<()> {
    for (shape @ (batch, rows, cols), sides, rank) in
        [((2, 0, 3), 1, 0.0), ((2, 3, 0), 1, 0.0), ((2, 3, 2), 0, 2.0), ((0, 3, 2), 1, 0.0)]
    {
        let a = Matrix::<f64>::identity(device, shape)?;
        let (r, x, ranks) = fuse(&a, |a| {
            let fit = a.least_squares(Expr::full((rows, sides), 1.0));
            (a.qr().r(), fit.solution(), fit.ranks().cast::<f64>())
        })?;
        assert_eq!(r.shape(), (batch, rows.min(cols), cols));
        assert_eq!(x.to_vec(Layout::ColMajor)?, vec![0.0; batch * cols * sides]);
        assert_eq!(ranks.to_vec(Layout::ColMajor)?, vec![rank; batch]);
    }
    let a = Matrix::<f64>::identity(device, (3, 2))?;
    assert_fails!(fuse(&a, |a| a.least_squares(a.t()).solution()), Shape, "needs 3 rows", file!());
    assert_fails!(fuse(&a, |a| a.least_squares_with_cutoff(a, 2.0).solution()), InvalidArgument, "cutoff");
    Ok(())
}

/// The two calls merge into one factorisation, although the first alone would not need Q.
fn repeated_factorisations(device: &Device) -> Result<()> {
    for n in [3, 200] {
        let a = Samples::new(n).batch::<f64>((2, n, n));
        let restored = fuse(&upload::<f64>(device, &a)?, |a| {
            let (r, qr) = (a.qr().r(), a.qr());
            (qr.q().matmul(qr.r()) + a.qr().q().matmul(r)) * 0.5
        })?;
        assert_close(&restored, &a, LIMIT * n as f64)?;
    }
    Ok(())
}
