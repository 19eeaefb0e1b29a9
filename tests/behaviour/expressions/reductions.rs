//! Reductions in an expression have the range of the ordinary ones, and handle ties, NaN and empty axes.

use cusafe::{Axis, Device, Expr, Layout, Matrix, Norm, Result, fuse};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, for_each_type, on_each_backend, under_tuning};

on_each_backend!(sums_and_norms_keep_their_range, extremes_over_each_axis, empty_matrices);
under_tuning!(gpu_in_shared_memory, IN_SHARED_MEMORY: sums_and_norms_keep_their_range, extremes_over_each_axis);

const AXES: [Axis; 4] = [Axis::Batch, Axis::Rows, Axis::Cols, Axis::All];

fn sums_and_norms_keep_their_range(device: &Device) -> Result<()> {
    fn in_type<T: Number>(device: &Device, shape: (usize, usize, usize)) -> Result<()>
    where
        T::Real: Number,
    {
        let batch = Samples::new(1).batch::<T>(shape);
        for scale in [T::LEAST_NORMAL * 64.0, 1.0 / (T::LEAST_NORMAL * 64.0)] {
            let a = upload::<T>(device, &batch.iter().map(|a| scaled(a, scale)).collect::<Vec<_>>())?;
            let norms = [Norm::One, Norm::Infinity, Norm::Frobenius, Norm::Max];
            let fused = a.map(|a| norms.map(|norm| (-a).norm(norm)))?;
            for (found, norm) in fused.iter().zip(norms) {
                assert_close(found, &download(&a.norm(norm)?)?, 8.0)?;
            }
        }
        let huge = filled::<T>(device, shape, (2.0 / T::LEAST_NORMAL).into())?;
        let means = huge.map(|a| (-a).mean(Axis::Rows))?;
        assert_close(
            &means,
            &download(&filled::<T>(device, means.shape(), (-2.0 / T::LEAST_NORMAL).into())?)?,
            2.0,
        )
    }
    [(5, 4, 3), (5, 50, 2)].into_iter().try_for_each(|shape| for_each_type!(in_type(device, shape)))
}

/// The place of the first greatest value, where NaN is the greatest.
fn first_greatest(run: &[f32]) -> usize {
    let is_greater = |a: f32, b: f32| a > b || (a.is_nan() && !b.is_nan());
    (0..run.len()).fold(0, |best, place| if is_greater(run[place], run[best]) { place } else { best })
}

fn extremes_over_each_axis(device: &Device) -> Result<()> {
    for shape @ (batch, rows, cols) in [(3, 4, 2), (5, 70, 3), (2, 700, 310), (70_001, 2, 1)] {
        // Few distinct values give many ties.
        let mut samples = Samples::new(rows);
        let mut values: Vec<f32> =
            (0..batch * rows * cols).map(|_| samples.below(50) as f32 - 60.0).collect();
        values[rows * cols + rows - 1] = f32::NAN;
        let a = Matrix::from_slice(device, shape, Layout::ColMajor, &values)?;
        for (axis, (len, stride)) in
            AXES.into_iter().zip([(batch, rows * cols), (rows, 1), (cols, rows), (values.len(), 1)])
        {
            let run = |index: usize| {
                (0..len)
                    .map(|k| values[index / stride * len * stride + index % stride + k * stride])
                    .collect::<Vec<_>>()
            };
            let (places, of_negated, greatest, has_top, are_finite) = a.map(|a| {
                (
                    a.argmax(axis),
                    (-a).argmin(axis),
                    a.cast::<f64>().max_over(axis),
                    a.eq(-11.0).any(axis),
                    a.is_finite().all(axis),
                )
            })?;
            let (places, greatest) = (places.to_vec()?, greatest.to_vec(Layout::ColMajor)?);
            assert_eq!(of_negated.to_vec()?, places, "{shape:?} {axis:?}");
            let truths =
                has_top.to_vec(Layout::ColMajor)?.into_iter().zip(are_finite.to_vec(Layout::ColMajor)?);
            assert_eq!(places.len(), values.len() / len);
            for (index, found) in truths.enumerate() {
                let run = run(index);
                let place = first_greatest(&run);
                assert_eq!(places[index] as usize, place, "{shape:?} {axis:?}");
                assert_eq!(greatest[index].to_string(), run[place].to_string(), "{shape:?} {axis:?}");
                assert_eq!(found, (run.contains(&-11.0), !run[place].is_nan()), "{shape:?} {axis:?}");
            }
        }
    }
    Ok(())
}

fn empty_matrices(device: &Device) -> Result<()> {
    let (flat, none) = (Matrix::<f64>::zeros(device, (2, 0, 3))?, Matrix::<f64>::zeros(device, (0, 3, 3))?);
    let (sums, gram, determinants, all, any, joined, inverses) = fuse((&flat, &none), |(flat, none)| {
        let joined = Expr::concat(Axis::Rows, &[flat, Expr::identity((1, 3))]);
        let (sign, log) = flat.matmul(flat.t()).log_determinant();
        let is_positive = flat.gt(0.0);
        (
            flat.sum(Axis::Rows),
            flat.t().matmul(flat) + 1.0,
            sign + log,
            is_positive.all(Axis::All),
            is_positive.any(Axis::All),
            joined,
            none.inverse().exp(),
        )
    })?;
    assert_eq!(sums.to_vec(Layout::ColMajor)?, [0.0; 6]);
    assert_eq!(gram.to_vec(Layout::ColMajor)?, [1.0; 18]);
    assert_eq!(determinants.to_vec(Layout::ColMajor)?, [1.0; 2]);
    assert_eq!((all.count()?, any.count()?), (1, 0));
    assert_eq!(joined.to_vec(Layout::ColMajor)?, [1.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
    assert_eq!(inverses.shape(), (0, 3, 3));
    assert_fails!(flat.map(|a| a.mean(Axis::Rows)), Shape, "no `mean`");
    assert_fails!(flat.map(|a| a.argmax(Axis::Rows)), Shape, "no `argmax`");
    Ok(())
}
