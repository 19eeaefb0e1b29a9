//! Derivatives where a plain rule would divide by zero, and where none exists.

use cusafe::Axis::{All, Batch, Cols, Rows};
use cusafe::{
    Device, Expr, Layout, Matrix, Norm, Reason, Result, fuse, fuse_each, gradient, jacobian, jvp, repeat, vjp,
};
use cusafe_tests::host::*;
use cusafe_tests::{assert_fails, on_each_backend};

on_each_backend!(
    smooth_functions_have_finite_slopes,
    a_kink_has_the_mean_of_its_slopes,
    a_vector_of_a_repeated_value_fails_alone,
    a_defective_matrix_has_no_derivative,
    shared_parameters_have_one_gradient_and_many_jacobians,
    a_detached_solution_has_its_implicit_derivative,
    mistakes_are_named
);

/// Checks a gradient in both modes.
#[track_caller]
fn check<const N: usize>(
    device: &Device,
    at: &[[f64; N]],
    function: fn(Expr<f64>) -> Expr<f64>,
    right: &[[f64; N]],
) -> Result<()> {
    let x = upload::<f64>(device, &[from_rows(at)])?;
    let modes = x.map(|x| {
        let (place, size) = (x.index(Rows) + x.index(Cols) * x.rows() as u32, x.rows() * x.cols());
        let unit = |element: usize| place.eq(element as u32).select(1.0, 0.0);
        let along = |element| unit(element) * jvp(x, unit(element), function).1;
        let forward = (1..size).fold(along(0), |sum, element| sum + along(element));
        [gradient(x, function).1, vjp(x, Expr::full((1, 1), 1.0), function).1, forward]
    })?;
    for (mode, found) in modes.iter().enumerate() {
        let found = found.to_vec(Layout::RowMajor)?;
        assert!(
            found.iter().zip(right.as_flattened()).all(|(found, right)| (found - right).abs() < 1e-13),
            "mode {mode}: {found:?}"
        );
    }
    Ok(())
}

fn smooth_functions_have_finite_slopes(device: &Device) -> Result<()> {
    check(device, &[[-1.0, 0.0, 4.0]], |x| x.le(0.0).select(0.0, x.sqrt()).sum(All), &[[0.0, 0.0, 0.25]])?;
    check(device, &[[0.0, 0.0]], |x| x.norm(Norm::Frobenius), &[[0.0, 0.0]])?;
    check(device, &[[0.0, 0.0]], |x| x.norm(Norm::Frobenius).powi(2), &[[0.0, 0.0]])?;
    check(device, &[[0.0, 2.0, 3.0]], |x| x.product(Cols), &[[6.0, 0.0, 0.0]])?;
    check(
        device,
        &[[0.0, 0.0]],
        |x| gradient(x, |x| x.norm(Norm::Frobenius).powi(2)).1.at(0, 0),
        &[[2.0, 0.0]],
    )?;
    check(device, &[[0.0]], |x| gradient(x, |x| x.abs().powi(2)).1, &[[2.0]])?;
    check(device, &[[-800.0]], |x| ((-x).exp() + 1.0).recip(), &[[0.0]])?;
    check(device, &[[1.0, 0.0], [0.0, 0.0]], |a| a.nearest_rotation().at(0, 1), &[[0.0, 1.0], [-1.0, 0.0]])?;
    check(
        device,
        &[[2.0]],
        |x| (x * 1e170).pseudo_inverse() * 1e170 + (x * 1e-170).pseudo_inverse() * 1e-170,
        &[[-0.5]],
    )?;
    let identity = [[1.0, 0.0], [0.0, 1.0]];
    check(device, &identity, |a| a.map_eigenvalues(Expr::sqrt).sum(All), &[[0.5, 0.0], [1.0, 0.5]])?;
    check(device, &identity, |a| a.eigvalsh().powi(2).sum(All), &[[2.0, 0.0], [0.0, 2.0]])?;
    check(device, &identity, |a| a.nearest_rotation().at(0, 1), &[[0.0, 0.5], [-0.5, 0.0]])?;
    check(device, &[[1.0; 3]; 3], |a| a.singular_values().at(0, 0), &[[1.0 / 3.0; 3]; 3])?;
    check(
        device,
        &[[1.0; 3]; 3],
        |a| a.svd().u().at(0, 0).powi(2),
        &[[4.0 / 27.0; 3], [-2.0 / 27.0; 3], [-2.0 / 27.0; 3]],
    )?;
    check(device, &[[1.0, 2.0], [2.0, 4.0]], Expr::determinant, &[[4.0, -2.0], [-2.0, 1.0]])?;
    let (mut singular, mut adjugate) = ([[0.0; 6]; 6], [[0.0; 6]; 6]);
    (1..6).for_each(|k| singular[k][k] = 1.0);
    adjugate[0][0] = 1.0;
    check(device, &singular, Expr::determinant, &adjugate)?;
    let (mut unit, mut curvature) = (singular, [[0.0; 6]; 6]);
    (unit[0][0], curvature[1][0]) = (1.0, -1.0);
    check(device, &unit, |a| gradient(a, Expr::determinant).1.at(0, 1), &curvature)?;
    check(device, &[[4.0, 9.0], [2.0, 2.0]], |a| a.cholesky().l().sum(All), &[[0.25, 0.0], [0.0, 0.5]])
}

fn a_kink_has_the_mean_of_its_slopes(device: &Device) -> Result<()> {
    check(device, &[[0.0, -1.0]], |x| x.abs().sum(All), &[[0.0, -1.0]])?;
    check(device, &[[0.0, 1.0]], |x| x.max(0.0).sum(All), &[[0.5, 1.0]])?;
    check(device, &[[1.0, 0.0], [0.0, 1.0]], |a| a.eigvalsh().at(1, 0), &[[0.5, 0.0], [0.0, 0.5]])?;
    check(device, &[[1.0, 0.0], [0.0, 0.0]], |a| a.singular_values().sum(Rows), &[[1.0, 0.0], [0.0, 0.0]])?;
    check(device, &[[2.0, 1.0, 2.0]], |x| x.max_over(All), &[[0.5, 0.0, 0.5]])
}

fn a_vector_of_a_repeated_value_fails_alone(device: &Device) -> Result<()> {
    let a =
        upload::<f64>(device, &[from_rows(&[[1.0, 0.0], [0.0, 2.0]]), from_rows(&[[1.0, 0.0], [0.0, 1.0]])])?;
    let (slopes, status) =
        fuse_each(&a, |a| gradient(a, |a| a.eigh().vectors().block(.., ..1).sum(Rows).powi(2)).1)?;
    let failures = status.failures()?;
    assert_eq!(
        failures.iter().map(|failure| (failure.index, failure.reason)).collect::<Vec<_>>(),
        [(1, Reason::NoDerivative)]
    );
    assert!((slopes.get(0, 1, 0)? + 2.0).abs() < 1e-14);
    Ok(())
}

fn a_defective_matrix_has_no_derivative(device: &Device) -> Result<()> {
    // This is the trace of A², whose gradient is twice the transpose.
    let squares = |a: Expr<f64>| a.eigvals().powi(2).real().sum(Rows);
    let defective = [
        [[1.0, 1.0], [0.0, 1.0]],
        [[3.0, 1.0], [-1.0, 1.0]],
        [[0.0, 1.0], [0.0, 0.0]],
        [[0.3, 0.9], [-0.1, -0.3]],
    ];
    let a = upload::<f64>(device, &defective.map(|rows| from_rows(&rows)))?;
    let reverse = fuse_each(&a, |a| gradient(a, squares).1)?.1;
    let forward = fuse_each(&a, |a| jvp(a, a.t(), squares).1)?.1;
    for status in [reverse, forward] {
        let reasons = Vec::from_iter(status.failures()?.iter().map(|failure| failure.reason));
        assert_eq!(reasons.len(), 4);
        // Vectors that come out parallel have no inverse.
        assert!(
            reasons.iter().all(|reason| matches!(reason, Reason::NoDerivative | Reason::Singular)),
            "{reasons:?}"
        );
    }
    // Neither a repeated value nor mixed units make a matrix defective.
    check(device, &[[2.0, 0.0], [0.0, 2.0]], squares, &[[4.0, 0.0], [0.0, 4.0]])?;
    let in_mixed_units = upload::<f64>(device, &[from_rows(&[[1.0, 1e12], [1e-12, 3.0]])])?;
    assert!((in_mixed_units.map(|a| gradient(a, squares).1)?.get(0, 1, 1)? - 6.0).abs() < 1e-10);
    Ok(())
}

fn shared_parameters_have_one_gradient_and_many_jacobians(device: &Device) -> Result<()> {
    let p = Matrix::from_slice(device, (2, 1), Layout::ColMajor, &[2.0f32, 3.0])?;
    let data = Matrix::from_slice(device, (3, 1, 1), Layout::ColMajor, &[1.0f32, 10.0, 100.0])?;
    let [summed, of_the_sum, each] = fuse((&p, &data), |(p, data)| {
        let model = |p: Expr<f32>| repeat(2, data, |y, _| y * p.at(0, 0)) + p.at(1, 0);
        [gradient(p, model).1, gradient(p, |p| model(p).sum(Batch)).1, jacobian(p, model).1]
    })?;
    assert_eq!(summed.to_vec(Layout::ColMajor)?, [444.0, 3.0]);
    assert_eq!(of_the_sum.to_vec(Layout::ColMajor)?, [444.0, 3.0]);
    assert_eq!(each.to_vec(Layout::ColMajor)?, [4.0, 1.0, 40.0, 1.0, 400.0, 1.0]);
    Ok(())
}

fn a_detached_solution_has_its_implicit_derivative(device: &Device) -> Result<()> {
    let root = |a: Expr<f64>| {
        let newton = |x: Expr<f64>| x - (x * x - a) / (x * 2.0);
        newton(repeat(20, a, |x, _| newton(x)).detach())
    };
    check(device, &[[4.0]], root, &[[0.25]])
}

fn mistakes_are_named(device: &Device) -> Result<()> {
    let x = Matrix::<f32>::zeros(device, (2, 2, 1))?;
    assert_fails!(x.map(|x| gradient(x, |x| x).1), Shape, "1×1");
    assert_fails!(x.map(|x| jacobian(x.t(), |x| x.t()).1), Shape, "parameters in one column");
    assert_fails!(x.map(|x| jacobian(x, |x| x + x.sum(Batch)).1), Shape);
    Ok(())
}
