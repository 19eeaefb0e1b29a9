//! The error of a long sum does not grow with its length.
//!
//! Equal terms are the hard case, since all their roundings go the same way.

use cusafe::{Axis, Complex64, Device, Matrix, Norm, Result};
use cusafe_tests::host::*;
use cusafe_tests::{for_each_type, on_each_backend};

on_each_backend!(sums_and_norms, inner_products);

/// A tenth in each part, as `T` holds it.
fn tenth<T: Number>() -> Complex64 {
    T::of(Complex64::new(0.1, 0.1)).wide()
}

#[track_caller]
fn assert_all_near<T: Number>(found: &Matrix<T>, expected: Complex64, roundings: f64) -> Result<()> {
    let (batch, rows, cols) = found.shape();
    assert_close(found, &vec![scaled(&Host::ones(rows, cols), expected); batch], roundings)
}

fn sums_and_norms(device: &Device) -> Result<()> {
    fn check<T: Number<Real: Number>>(device: &Device) -> Result<()> {
        const LEN: usize = 10_000_000;
        // The bound for pairwise summation is a rounding for each level of the tree.
        let roundings = (LEN as f64).log2();
        let a = filled::<T>(device, (1, LEN, 1), tenth::<T>())?;
        assert_all_near(&a.sum(Axis::All)?, tenth::<T>() * LEN as f64, roundings)?;
        assert_all_near(&a.norm(Norm::One)?, (tenth::<T>().norm() * LEN as f64).into(), roundings)?;
        assert_all_near(
            &a.norm(Norm::Frobenius)?,
            (tenth::<T>().norm() * (LEN as f64).sqrt()).into(),
            roundings,
        )?;

        let elements = a.as_buffer();
        let wide = elements.as_matrix((5, LEN / 5))?;
        assert_all_near(&wide.mean(Axis::Cols)?, tenth::<T>(), roundings)?;
        assert_all_near(
            &wide.norm(Norm::Infinity)?,
            (tenth::<T>().norm() * (LEN / 5) as f64).into(),
            roundings,
        )?;
        assert_all_near(&elements.as_matrix((LEN / 20, 4, 5))?.mean(Axis::Batch)?, tenth::<T>(), roundings)
    }
    for_each_type!(check(device))
}

fn inner_products(device: &Device) -> Result<()> {
    fn check<T: Number>(
        device: &Device,
        shape @ (_, depth, _): (usize, usize, usize),
        roundings: f64,
    ) -> Result<()> {
        let x = filled::<T>(device, shape, tenth::<T>())?;
        assert_all_near(&x.adjoint().matmul(&x)?, (tenth::<T>().norm_sqr() * depth as f64).into(), roundings)
    }
    // The leaves of the tree are runs of a few hundred terms, which a SIMD unit or a warp splits further.
    check::<f32>(device, (1, 1 << 25, 1), 64.0)?;
    for shape in [(1, 1_000_003, 1), (1, 500_000, 4), (40, 20_000, 3), (1, 100_000, 24)] {
        for_each_type!(check(device, shape, 256.0))?;
    }
    Ok(())
}
