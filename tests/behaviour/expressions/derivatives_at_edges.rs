//! Derivatives where a plain rule would divide by zero, and where none exists.

use cusafe::Axis::{All, Batch, Cols, Rows};
use cusafe::{
    Complex64, Device, Expr, Layout, Matrix, Norm, Reason, Result, fuse, fuse_each, gradient, jacobian, jvp,
    repeat, vjp,
};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, on_each_backend};

on_each_backend!(
    smooth_functions_have_finite_slopes,
    a_kink_has_the_mean_of_its_slopes,
    a_vector_of_a_repeated_value_fails_alone,
    a_weight_of_zero_hides_no_repeated_value,
    a_defective_matrix_has_no_derivative,
    a_sensitive_repeated_value_counts_as_repeated,
    a_null_space_is_smooth_at_full_rank,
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

#[track_caller]
fn assert_no_derivative(device: &Device, at: Host, function: fn(Expr<f64>) -> Expr<f64>) -> Result<()> {
    let a = upload::<f64>(device, &[at])?;
    assert_fails!(a.map(|a| gradient(a, function).1), NoDerivative);
    assert_fails!(
        a.map(|a| jvp(a, (a.index(Rows) * 3 + a.index(Cols)).cast::<f64>().cos(), function).1),
        NoDerivative
    );
    Ok(())
}

/// Each function has slopes that come only from the vectors, whose cotangents are exactly zero.
fn a_weight_of_zero_hides_no_repeated_value(device: &Device) -> Result<()> {
    fn logarithm(a: Expr<f64>) -> Expr<f64> {
        let e = a.eigh();
        (e.vectors() * e.values().ln().t()).matmul(e.vectors().t()).at(1, 0)
    }
    let exponential = |a: Expr<f64>| {
        let e = a.eig();
        (e.vectors() * e.values().exp().t()).matmul(e.vectors().inverse()).at(0, 1).real()
    };
    let rebuilt = |a: Expr<f64>| {
        let f = a.svd();
        f.u().matmul(Expr::from_diagonal(f.values())).matmul(f.v().t()).at(2, 1)
    };
    assert_no_derivative(device, Host::identity(2, 2), logarithm)?;
    assert_no_derivative(device, Host::identity(2, 2), exponential)?;
    assert_no_derivative(device, Host::zeros(3, 3), rebuilt)?;
    assert_no_derivative(device, from_rows(&[[1.0, 0.0], [0.0, 0.0], [0.0, 0.0]]), rebuilt)?;
    // A side that is not chosen is not used.
    let guarded = |a: Expr<f64>| a.at(0, 0).eq(1.0).select(a.at(1, 0), logarithm(a));
    check(device, &[[1.0, 0.0], [0.0, 1.0]], guarded, &[[0.0, 0.0], [1.0, 0.0]])
}

/// The eigenvalues are 1, 2 and 2, and rounding parts the last two by far more than it would in a normal
/// matrix.
fn a_sensitive_repeated_value_counts_as_repeated(device: &Device) -> Result<()> {
    let at = from_rows(&[[-4.0, -4.0, 2.0], [9.0, 8.0, -3.0], [3.0, 2.0, 1.0]]);
    // A − I projects on the vectors of the double value, and they share its slopes.
    let shared = scaled(&adjoint(&(&at - Host::identity(3, 3))), 0.5);
    let a = upload::<f64>(device, std::slice::from_ref(&at))?;
    assert_close(&a.map(|a| gradient(a, |a| a.eigvals().abs().max_over(Rows)).1)?, &[shared], 1000.0)?;
    assert_no_derivative(device, at, |a| a.eig().vectors().at(0, 2).real())
}

/// The basis jumps at these matrices, through a repeated singular value or a null vector that ends in 0.
fn a_null_space_is_smooth_at_full_rank(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, at: &[Host]) -> Result<()> {
        let by_basis = |a: Expr<T>| {
            let basis = a.full_svd().v().block(.., a.rows()..);
            basis.matmul(basis.adjoint())
        };
        let by_inverse = |a: Expr<T>| {
            Expr::identity((a.cols(), a.cols())) - a.adjoint().matmul(a.matmul(a.adjoint()).solve(a))
        };
        let (rows, cols) = at[0].shape();
        let direction = upload::<T>(device, &Samples::new(cols).batch::<T>((at.len(), rows, cols)))?;
        let slopes = |projector: &dyn Fn(Expr<T>) -> Expr<T>| {
            fuse((&upload::<T>(device, at)?, &direction), |(a, direction)| {
                let first = |a: Expr<T>| jvp(a, direction, projector).1;
                let reverse = vjp(a, direction.adjoint().matmul(direction), projector).1;
                [first(a), reverse, jvp(a, direction, first).1]
            })
        };
        for (found, right) in slopes(&by_basis)?.iter().zip(slopes(&by_inverse)?) {
            assert_close(found, &download(&right)?, 1000.0)?;
        }
        Ok(())
    }
    let with_one = [
        [[1.0, 1.0, 0.0], [1.0, 1.0, 1.0]],
        [[0.6, 0.8, 0.0], [0.0, 0.0, 1.0]],
        [[1.0, 2.0, 0.0], [3.0, 1.0, 1.0]],
    ];
    let with_two =
        [[[1.0, 1.0, 0.0, 2.0], [1.0, 1.0, 1.0, 0.0]], [[0.5, 0.5, 0.5, 0.5], [0.5, -0.5, 0.5, -0.5]]];
    let (with_one, with_two) = (with_one.map(|rows| from_rows(&rows)), with_two.map(|rows| from_rows(&rows)));
    check::<f32>(device, &with_one)?;
    check::<Complex64>(device, &with_one)?;
    check::<f64>(device, &with_two)?;
    let of_rank_one = from_rows(&[[1.0, 2.0, 3.0], [2.0, 4.0, 6.0]]);
    assert_no_derivative(device, of_rank_one, |a| a.full_svd().v().at(0, 2))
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
        // Vectors that come out parallel have no inverse, or one that overflows.
        let expected = [Reason::NoDerivative, Reason::Singular, Reason::NotFinite];
        assert!(reasons.iter().all(|reason| expected.contains(reason)), "{reasons:?}");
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
