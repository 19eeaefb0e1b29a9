//! A mistake in a closure comes back with its line, and leaves everything usable.

use cusafe::{Axis, Complex32, Device, Error, Expr, Layout, Matrix, Result, fuse};
use cusafe_tests::{assert_fails, on_each_backend};
use std::panic::{AssertUnwindSafe, catch_unwind};

on_each_backend!(
    wrong_shapes,
    complex_numbers_have_no_order,
    stale_values,
    nested_calls,
    a_panic,
    long_expressions
);

/// Asserts that the call fails with the line on which it is written.
macro_rules! assert_fails_here {
    ($call:expr, $variant:ident, $text:expr) => {
        assert_fails!($call, $variant, $text, &format!("mistakes.rs:{})", line!()))
    };
}

fn is_still_usable(a: &Matrix<f32>) -> Result<()> {
    assert_eq!(a.map(|a| a.sum(Axis::All) + 1.0)?.get(0, 0, 0)?, 3.0);
    Ok(())
}

fn wrong_shapes(device: &Device) -> Result<()> {
    let a = Matrix::<f32>::identity(device, (2, 3))?;
    assert_fails_here!(a.map(|a| a + a.t()), Shape, "2×3 and 3×2");
    assert_fails_here!(a.map(|a| a.matmul(a)), Shape, "3 columns against 2 rows");
    assert_fails_here!(a.map(|a| a.inverse()), Shape, "square");
    assert_fails_here!(a.map(|a| a.block(..3, ..)), Shape, "0..3");
    assert_fails_here!(a.map(|a| a.reshape((4, 2))), Shape, "reshape");
    assert_fails_here!(a.map(|a| Expr::concat(Axis::Cols, &[a, a.t()])), Shape, "concatenate");
    assert_fails_here!(a.map(|_| Expr::<f32>::concat(Axis::Cols, &[])), Shape, "one piece");
    assert_fails_here!(a.map(|a| Expr::from_diagonal(a) * 2.0), Shape, "one column");
    assert_fails_here!(a.map(|_| Expr::<f32>::zeros((usize::MAX, 2))), Shape, "any memory");
    assert_fails!(a.map(|_| Expr::<f32>::identity((1 << 25, 1 << 25))), OutOfMemory);

    let mut line = 0;
    let outcome = a.map(|a| {
        let doubled = a * 2.0;
        line = line!() + 1;
        let wrong = doubled.solve(a);
        wrong.matmul(a).block(9.., ..)
    });
    assert!(matches!(outcome, Err(Error::Shape { location, .. }) if location.line() == line), "{outcome:?}");
    is_still_usable(&a)
}

fn complex_numbers_have_no_order(device: &Device) -> Result<()> {
    let (z, x) = (Matrix::<Complex32>::zeros(device, (2, 2))?, Matrix::<f32>::zeros(device, (2, 2))?);
    assert_fails_here!(z.map(|z| z.lt(1.0)), Expression, "real numbers");
    assert_fails_here!(z.map(|z| z.max_over(Axis::Rows)), Expression, "real numbers");
    assert_fails_here!(x.map(|x| x * Complex32::I), Expression, "complex type");
    Ok(())
}

fn stale_values(device: &Device) -> Result<()> {
    let a = Matrix::<f32>::identity(device, (2, 2))?;
    let mut kept = Expr::zeros((1, 1));
    assert_fails_here!(a.map(|a| a + kept), Expression, "current call");
    a.map(|a| {
        kept = a.exp();
        kept
    })?;
    assert_fails_here!(a.map(|a| a * kept), Expression, "current call");
    assert_fails_here!(a.map(|_| kept), Expression, "current call");
    assert_fails_here!(fuse((), |()| Expr::<f32>::zeros((1, 1))), Expression, "needs an input");
    is_still_usable(&a)
}

fn nested_calls(device: &Device) -> Result<()> {
    let a = Matrix::<f32>::identity(device, (2, 2))?;
    let mut inner = Vec::new();
    let outer = a.map(|outer| {
        let doubled = outer * 2.0;
        inner.push(a.map(|own| own * 3.0));
        inner.push(a.map(|own| own + outer));
        doubled + 1.0
    })?;
    assert_eq!(outer.to_vec(Layout::ColMajor)?, [3.0, 1.0, 1.0, 3.0]);
    assert_fails!(inner.remove(1), Expression, "current call");
    assert_eq!(inner.remove(0)?.get(0, 1, 1)?, 3.0);
    Ok(())
}

fn a_panic(device: &Device) -> Result<()> {
    let a = Matrix::<f32>::identity(device, (2, 2))?;
    let panicking = || a.map(|a| if a.rows() == 2 { panic!("in the closure") } else { a });
    assert!(catch_unwind(AssertUnwindSafe(panicking)).is_err());
    let outer =
        a.map(|outer| if catch_unwind(AssertUnwindSafe(panicking)).is_err() { outer + 1.0 } else { outer })?;
    assert_eq!(outer.get(0, 0, 0)?, 2.0);
    is_still_usable(&a)
}

fn long_expressions(device: &Device) -> Result<()> {
    let a = Matrix::<f32>::identity(device, (2, 2))?;
    let counted = |steps: usize| a.map(|a| (0..steps).fold(a, |sum, _| sum + a));
    assert_eq!(counted(3000)?.get(0, 0, 0)?, 3001.0);
    assert_fails!(counted(1_000_000), Expression, "at most 10000 operations");

    // Computing each element of these running sums by itself would take 2¹⁶ reads.
    let ones = Matrix::full(device, (1 << 16, 1), 1.0f32)?;
    let shifted = |e: Expr<f32>, by: usize| {
        Expr::concat(Axis::Rows, &[Expr::zeros((by, 1)), e.block(..e.rows() - by, ..)])
    };
    let sums = ones.map(|ones| (0..16).fold(ones, |sums, power| sums + shifted(sums, 1 << power)))?;
    assert!(sums.to_vec(Layout::ColMajor)?.into_iter().eq((1..=1 << 16).map(|count| count as f32)));
    Ok(())
}

#[cfg(feature = "gpu")]
#[test]
fn mixed_devices() -> Result<()> {
    let (a, b) = (
        Matrix::<f32>::identity(&Device::cuda(0)?, (2, 2))?,
        Matrix::<f32>::identity(&Device::cpu()?, (2, 2))?,
    );
    assert_fails_here!(fuse((&a, &b), |(a, b)| a + b), DeviceMismatch, "cpu");
    assert_fails_here!(fuse((&b, &a), |(b, _)| b), DeviceMismatch, "cuda");
    is_still_usable(&a)
}
