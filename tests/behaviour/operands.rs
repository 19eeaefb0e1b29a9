//! The same text means the same on a matrix and in a formula, in one call or in two.

use cusafe::{Axis, Complex64, Device, Indices, Layout, Matrix, Result, Triangle, fuse, fuse_into};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, on_each_backend};
use std::sync::Arc;

on_each_backend!(triangles, stored_indices, transposes_as_second_operands);

fn triangles(device: &Device) -> Result<()> {
    let mut samples = Samples::new(0);
    let (host, side) = (samples.dominant::<Complex64>(5), samples.random::<Complex64>(5, 2));
    let lower = Host::from_fn(5, 5, |row, col| host[(row, col)] * f64::from(row >= col));
    let (l, b) =
        (upload::<Complex64>(device, &[host])?, upload::<Complex64>(device, std::slice::from_ref(&side))?);
    macro_rules! check {
        ($($call:ident($($argument:expr)?)).+, $matrix:expr) => {
            for x in [l.$($call($($argument)?)).+.solve(&b)?, fuse((&l, &b), |(l, b)| l.$($call($($argument)?)).+.solve(b))?] {
                assert!(one_norm(&(product(&$matrix, &download(&x)?[0]) - &side)) < 1e-13, stringify!($($call).+));
            }
        };
    }
    check!(triangular(Triangle::Lower), lower);
    check!(triangular(Triangle::Lower).t(), lower.transpose().to_owned());
    check!(triangular(Triangle::Lower).adjoint(), adjoint(&lower));
    check!(triangular(Triangle::Lower).adjoint().t(), adjoint(&lower).transpose().to_owned());
    check!(t().triangular(Triangle::Upper), lower.transpose().to_owned());
    check!(adjoint().triangular(Triangle::Upper).adjoint(), lower);
    Ok(())
}

fn stored_indices(device: &Device) -> Result<()> {
    let x = Matrix::from_slice(device, (2, 2), Layout::RowMajor, &[1.0f64, 5.0, 3.0, 2.0])?;
    let picked = |x: cusafe::Expr<f64>, places| {
        x.index(Axis::Rows).eq(places).select(x, 0.0).sum(Axis::Rows).sum(Axis::Cols)
    };
    let mut places: Indices = x.map(|x| x.argmax(Axis::Rows))?;
    assert_eq!(places.shape(), (1, 1, 2));
    for sum in
        [x.map(|x| picked(x, x.argmax(Axis::Rows)))?, fuse((&x, &places), |(x, places)| picked(x, places))?]
    {
        assert_eq!(sum.to_vec(Layout::RowMajor)?, [8.0]);
    }
    assert_eq!(x.gather(Axis::Rows, &places)?.to_vec(Layout::RowMajor)?, [3.0, 2.0, 1.0, 5.0]);

    fuse_into(&mut places, &x, |_, x| x.argmin(Axis::Rows))?;
    assert_fails!(fuse_into(&mut places, &x, |_, x| x.argmin(Axis::Cols)), Shape);
    assert_eq!(fuse(&*places, |places| places)?.shape(), (2, 1, 1));
    assert_eq!(places.into_buffer().to_vec()?, [0, 1]);
    Ok(())
}

fn transposes_as_second_operands(device: &Device) -> Result<()> {
    let mut samples = Samples::new(0);
    let a = upload::<f64>(device, &[samples.dominant::<f64>(3)])?;
    let (a, b) = (a.matmul(a.t())?, upload::<f64>(device, &[samples.random::<f64>(3, 3)])?);
    let (lu, cholesky, stored) = (a.lu()?, a.cholesky()?, Arc::new(b.t().to_matrix()?));
    macro_rules! check {
        ($(|$operand:ident| $call:expr;)*) => {$(
            let lazy = { let $operand = b.t(); $call? };
            let $operand = &stored;
            assert_eq!(numbers(&lazy)?, numbers(&$call?)?, stringify!($call));
        )*};
    }
    check! {
        |b| a.add(b);
        |b| a.sub(b);
        |b| a.solve(b);
        |b| a.solve_triangular(Triangle::Upper, b);
        |b| lu.solve(b);
        |b| cholesky.solve(b);
        |b| a.try_clone().and_then(|mut c| c.add_scaled(2.0, b).map(|()| c));
        |b| a.try_clone().and_then(|mut c| c.copy_from(b).map(|()| c));
    }
    Ok(())
}
