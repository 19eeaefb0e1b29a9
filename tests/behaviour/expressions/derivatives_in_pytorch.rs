//! The gradient through each factorisation is the one that PyTorch gives.

use cusafe::Axis::{Cols, Rows};
use cusafe::{Complex64, Device, Expr, Result, Triangle, gradient};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use std::process::Command;

type Function<T> = fn(Expr<T>) -> Expr<T>;

/// The script has a twin of each, under the same name.
fn functions<T: Number>() -> [(&'static str, Function<T>); 12] {
    [
        ("solve", |a| a.solve(a.t())),
        ("inverse", Expr::inverse),
        ("triangular", |a| a.triangular(Triangle::Upper).solve(a.t())),
        ("determinant", |a| (a / a.rows() as f64).determinant()),
        ("log_determinant", |a| a.log_determinant().0 * a.log_determinant().1.cast()),
        ("lu", |a| a.lu().l() + a.lu().u()),
        ("cholesky", |a| a.matmul(a.adjoint()).cholesky().l()),
        ("qr", |a| a.block(.., 1..).qr().q().matmul(a.block(.., 1..).qr().r().powi(2))),
        ("least_squares", |a| a.block(.., 1..).least_squares(a.block(.., ..1)).solution()),
        ("pseudo_inverse", |a| a.block(1.., ..).pseudo_inverse()),
        ("eigh", |a| {
            let eigh = (a + a.adjoint()).eigh();
            (eigh.vectors().abs().powi(2) * eigh.values().t()).cast()
        }),
        ("svd", |a| {
            let svd = a.block(.., 1..).svd();
            svd.u().matmul(svd.v().adjoint() * svd.values().ln().cast())
        }),
    ]
}

fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
    let a = Samples::new(n).random::<T>(n, n) + scaled(&Host::identity(n, n), n as f64);
    let entries = Vec::from_iter((0..n * n).map(|at| a[(at / n, at % n)]).map(|entry| [entry.re, entry.im]));
    let output = Command::new("python3")
        .args([
            "-c",
            include_str!("derivatives_in_pytorch.py"),
            &serde_json::json!([n, T::COMPLEX, entries]).to_string(),
        ])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let gradients: std::collections::HashMap<String, Vec<Vec<[f64; 2]>>> =
        serde_json::from_slice(&output.stdout).unwrap();

    let a = upload::<T>(device, &[a])?;
    for (name, function) in functions::<T>() {
        let found = a.map(|a| {
            let loss = |value: Expr<T>| {
                (value * (value.index(Rows) + value.index(Cols) * 3 + 1).cast::<T>().sin()).real()
            };
            gradient(a, |a| loss(function(a)).sum(Rows).sum(Cols)).1
        })?;
        let right = Host::from_fn(n, n, |row, col| {
            Complex64::new(gradients[name][row][col][0], gradients[name][row][col][1])
        });
        let error = one_norm(&(&download(&found)?[0] - &right)) / one_norm(&right);
        assert!(error < 1e-10, "{name} at order {n} is off by {error:e}");
    }
    Ok(())
}

#[test]
#[ignore = "needs PyTorch"]
fn on_the_gpu() -> Result<()> {
    let device = Device::cuda(0)?;
    check::<f64>(&device, 5)
        .and_then(|()| check::<Complex64>(&device, 4))
        .and_then(|()| check::<f64>(&device, 36))
}
