//! A formula means the same at every size and for every value of its numbers, and its memory stays bounded.

use cusafe::{Axis, Device, Expr, Layout, Matrix, Result, explain, fuse};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, for_each_type, on_each_backend};

on_each_backend!(
    zeros_and_identities_are_structural_at_every_size,
    equal_numbers_may_differ_in_a_later_call,
    appending_many_columns,
    products_over_each_axis,
    elements_and_cross_products
);

fn zeros_and_identities_are_structural_at_every_size(device: &Device) -> Result<()> {
    for n in [2, 20, 200] {
        let a = Matrix::full(device, (n, n), 1.0f32)?;
        let shifted = a.map(|a| a.matmul(a) + Expr::identity((n, n)) * f32::INFINITY)?;
        assert_eq!([shifted.get(0, 1, 1)?, shifted.get(0, 0, 1)?], [f32::INFINITY, n as f32], "order {n}");
        let zeros = a.map(|a| Expr::zeros((n, n)) * (a * f32::NAN) + Expr::zeros((n, n)).matmul(a / 0.0))?;
        assert_eq!(zeros.to_vec(Layout::ColMajor)?, vec![0.0; n * n]);
    }
    Ok(())
}

fn equal_numbers_may_differ_in_a_later_call(device: &Device) -> Result<()> {
    let x = Matrix::full(device, (3, 1), 1.0f64)?;
    let formula =
        |first: f64, second: f64| move |x: Expr<f64>| (x * first).recip() + (x * second).recip() * 0.5;
    assert_eq!(explain(&x, formula(2.0, 2.0))?.matches("= divide(").count(), 1);
    for (first, second, right) in
        [(2.0, 2.0, 0.75), (2.0, 4.0, 0.625), (4.0, 4.0, 0.375), (0.0, -0.0, f64::NAN)]
    {
        assert_eq!(x.map(formula(first, second))?.get(0, 2, 0)?.to_string(), right.to_string());
    }
    Ok(())
}

fn appending_many_columns(device: &Device) -> Result<()> {
    let column = Matrix::full(device, (500, 1), 1.0f32)?;
    let append = |first: Expr<f32>| {
        (1..1000).fold(first, |table, k| Expr::concat(Axis::Cols, &[table, first * k as f32]))
    };
    assert_eq!(explain(&column, append)?.matches("= concat").count(), 1);
    let table = column.map(append)?;
    assert_eq!((table.shape(), table.get(0, 499, 999)?, table.get(0, 0, 1)?), ((1, 500, 1000), 999.0, 1.0));
    Ok(())
}

fn products_over_each_axis(device: &Device) -> Result<()> {
    fn in_type<T: Number>(device: &Device) -> Result<()> {
        let (batch, rows, cols) = (3, 7, 2);
        let near_one = |a: &Host| Host::from_fn(rows, cols, |row, col| a[(row, col)] * 0.25 + 1.0);
        let matrices: Vec<_> = Samples::new(1)
            .batch::<T>((batch, rows, cols))
            .iter()
            .map(|a| rounded::<T>(&near_one(a)))
            .collect();
        let down = |a: &Host| Host::from_fn(1, cols, |_, col| (0..rows).map(|row| a[(row, col)]).product());
        let across = |a: &Host| Host::from_fn(rows, 1, |row, _| a[(row, 0)] * a[(row, 1)]);
        let through = Host::from_fn(rows, cols, |row, col| matrices.iter().map(|a| a[(row, col)]).product());
        let right = [
            matrices.iter().map(down).collect(),
            matrices.iter().map(across).collect(),
            vec![single(elements(&through).product())],
            vec![through],
        ];
        let found = upload::<T>(device, &matrices)?
            .map(|a| [Axis::Rows, Axis::Cols, Axis::All, Axis::Batch].map(|axis| a.product(axis)))?;
        found.iter().zip(right).try_for_each(|(found, right): (_, Vec<_>)| assert_close(found, &right, 100.0))
    }
    let of_nothing = Matrix::<f32>::zeros(device, (0, 2))?.map(|a| a.product(Axis::Rows))?;
    assert_eq!(of_nothing.to_vec(Layout::ColMajor)?, [1.0; 2]);
    for_each_type!(in_type(device))
}

fn elements_and_cross_products(device: &Device) -> Result<()> {
    let a = Matrix::from_slice(device, (3, 2), Layout::ColMajor, &[1.0f64, 2.0, 3.0, 0.0, 0.0, 1.0])?;
    let b = Matrix::from_slice(device, (3, 1), Layout::ColMajor, &[4.0f64, 5.0, 6.0])?;
    let (crossed, element) = fuse((&a, &b), |(a, b)| (a.cross(b), a.at(2, 0)))?;
    assert_eq!(crossed.to_vec(Layout::ColMajor)?, [-3.0, 6.0, -3.0, -5.0, 4.0, 0.0]);
    assert_eq!(element.to_vec(Layout::ColMajor)?, [3.0]);
    assert_fails!(a.map(|a| a.t().cross(a.t())), Shape, "3 rows");
    assert_fails!(a.map(|a| a.at(0, 2)), Shape, "2..3");
    Ok(())
}

#[cfg(feature = "gpu")]
#[test]
fn a_long_sum_needs_no_more_than_twice_the_memory_of_separate_calls() {
    // Separate calls hold two matrices of 16 MB beside the input.
    cusafe_tests::child::in_child(&[("CUSAFE_MAX_DEVICE_MEMORY", "80MB")], || {
        let x = Matrix::<f32>::zeros(&Device::cuda(0)?, (2000, 2000))?;
        let term = |x: Expr<f32>, k: u8| (x - f32::from(k)).abs().sum(Axis::Rows);
        let total = x.map(|x| (1..100).fold(term(x, 0), |total, k| total + term(x, k)))?;
        assert_eq!(total.get(0, 0, 1999)?, 2000.0 * 4950.0);
        Ok(())
    });
}
