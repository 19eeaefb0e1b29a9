//! Takes, puts, scatters, cumulative sums and searches agree with plain loops, along each axis.

use cusafe::Axis::{All, Batch, Cols, Rows};
use cusafe::{
    Axis, Complex64, Device, Expr, Generator, Layout, Matrix, Reason, Result, fuse, fuse_each, fuse_into,
};
use cusafe_tests::host::{Number, numbers};
use cusafe_tests::samples::Samples;
use cusafe_tests::ways::computed;
use cusafe_tests::{assert_fails, for_each_type, on_each_backend, under_each_schedule};

under_each_schedule!(
    small_matrices,
    an_index_out_of_range_fails_its_problem,
    a_target_may_be_permuted,
    briefly
);

mod at_any_size {
    use super::*;

    on_each_backend!(
        large_matrices,
        long_sums_are_exact,
        scatters_keep_their_digits_and_their_bits,
        corner_cases
    );

    fn large_matrices(device: &Device) -> Result<()> {
        for_each_type!(check_each_axis(device, (3, 700, 37), 150))?;
        check_each_axis::<f32>(device, (5000, 3, 1), 300)
    }

    /// These lengths cross each way in which the lines are shared out.
    fn long_sums_are_exact(device: &Device) -> Result<()> {
        for (shape, axis) in [
            ((1, 3_000_001, 1), Rows),
            ((20_000, 1, 1), Batch),
            ((70_001, 3, 1), Batch),
            ((2, 100, 9000), Cols),
            ((9001, 777, 1), Rows),
            ((7, 30, 50), All),
        ] {
            let ones = Matrix::full(device, shape, 1.0f32)?;
            let are_right = ones.map(|ones| {
                let places = if axis == All {
                    (ones.index(Batch) * 50 + ones.index(Cols)) * 30 + ones.index(Rows)
                } else {
                    ones.index(axis)
                };
                (ones.cumsum(axis).eq((places + 1).cast::<f32>())
                    & (ones.cast::<u32>() * 70_001).cumsum(axis).eq((places + 1) * 70_001))
                .all(All)
            })?;
            assert_eq!(are_right.count()?, 1, "{shape:?} along {axis:?}");
        }
        Ok(())
    }

    fn scatters_keep_their_digits_and_their_bits(device: &Device) -> Result<()> {
        fn check<T: Number>(device: &Device, sums: usize) -> Result<()> {
            let count = 200_000;
            let (terms, indices) = fuse(&mut Generator::new(device, 1)?, |random| {
                let indices = random.bits((count, 1, 1)) % sums as u32;
                // Each sum has a scale of its own, and within it the terms span many digits.
                let exponents =
                    (indices % 5 * 25).cast::<f64>() - 60.0 + random.normal::<f64>((count, 1, 1)) * 3.0;
                (random.normal::<T>((count, 1, 1)) * exponents.exp().cast::<T>(), indices)
            })?;
            let scattered = || {
                numbers(&fuse((&terms, &indices), |(terms, indices)| {
                    terms.scatter_add(Batch, indices, sums)
                })?)
            };
            let (found, mut right) = (scattered()?, vec![(Complex64::ZERO, 0.0); sums]);
            for (term, index) in numbers(&terms)?.into_iter().zip(indices.to_vec()?) {
                right[index as usize].0 += term;
                right[index as usize].1 += term.norm();
            }
            assert!(
                found
                    .iter()
                    .zip(right)
                    .all(|(found, (sum, size))| (found - sum).norm() <= size * (2.0 * T::EPS + 1e-14))
            );
            assert_eq!(found, scattered()?);
            Ok(())
        }
        [7, 50_000].into_iter().try_for_each(|sums| for_each_type!(check(device, sums)))
    }

    fn corner_cases(device: &Device) -> Result<()> {
        let (infinity, tiny) = (f32::INFINITY, f32::from_bits(1));
        let terms =
            [infinity, 1.0, infinity, -infinity, f32::NAN, 1.0, -infinity, 3e38, 3e38, -3e38, tiny, tiny];
        let indices = [0.0, 0.0, 1.0, 1.0, 2.0, 2.0, 3.0, 4.0, 4.0, 4.0, 5.0, 5.0f32];
        let [terms, indices] =
            [terms, indices].map(|own| Matrix::from_slice(device, (12, 1, 1), Layout::ColMajor, &own));
        let sums =
            fuse((&terms?, &indices?), |(terms, indices)| terms.scatter_add(Batch, indices.cast(), 7))?;
        let right = [infinity, f32::NAN, f32::NAN, -infinity, 3e38, 2.0 * tiny, 0.0];
        assert_eq!(format!("{:?}", sums.to_vec(Layout::ColMajor)?), format!("{right:?}"));

        let x = Matrix::<f32>::identity(device, (2, 3))?;
        let (none, zeros, places) = x.map(|x| {
            let (nothing, no_indices) = (x.block(.., ..0), Expr::<u32>::zeros((0, 1)));
            (
                x.take(Cols, no_indices),
                nothing.scatter_add(Cols, no_indices, 2),
                nothing.search_sorted(Cols, 1.0),
            )
        })?;
        assert_eq!(
            (none.shape(), zeros.to_vec(Layout::ColMajor)?, places.to_vec()?),
            ((1, 2, 0), vec![0.0; 4], vec![0; 2])
        );
        assert_fails!(x.map(|x| x.block(.., ..0).take(Cols, 0)), OutOfRange, "matrix 0");
        assert_eq!(
            x.map(|x| x.put(All, 5, 4.0).take(All, x.index(Rows) + 4))?.to_vec(Layout::ColMajor)?,
            [0.0, 4.0]
        );
        let (taken_by_a_row, line) = (x.map(|x| x.take(Cols, x.index(Cols))), line!());
        assert_fails!(taken_by_a_row, Shape, "one column, not 1×3", &format!("indexing.rs:{line})"));
        assert_fails!(x.map(|x| x.take(Batch, x.index(Rows))), Shape, "a batch of 1×1");
        assert_fails!(x.map(|x| x.put(Rows, 0, x)), Shape, "2×3 does not fit into 1×3");
        assert_fails!(x.map(|x| x.scatter_add(Cols, x.index(Rows), 4)), Shape, "does not fit");
        assert_fails!(x.map(|x| x.cast::<Complex64>().search_sorted(Rows, 0.0)), Expression, "real numbers");
        Ok(())
    }
}

type Shape = (usize, usize, usize);

/// Matrices on the host, in column-major order.
#[derive(Clone)]
struct Table {
    extents: [usize; 3],
    values: Vec<Complex64>,
}

impl Table {
    fn from_fn(
        extents @ [batch, rows, cols]: [usize; 3],
        mut element: impl FnMut([usize; 3]) -> Complex64,
    ) -> Self {
        let place = |at: usize| [at / (rows * cols), at % rows, at / rows % cols];
        Self { extents, values: (0..batch * rows * cols).map(|at| element(place(at))).collect() }
    }

    /// Each extent of 1 repeats.
    fn at(&self, place: [usize; 3]) -> Complex64 {
        let ([matrix, row, col], [_, rows, cols]) =
            ([0, 1, 2].map(|axis| place[axis] % self.extents[axis]), self.extents);
        self.values[(matrix * cols + col) * rows + row]
    }

    fn upload<T: Number>(&self, device: &Device) -> Result<Matrix<T>> {
        let values: Vec<_> = self.values.iter().map(|&value| T::of(value)).collect();
        Matrix::from_slice(device, Shape::from(self.extents), Layout::ColMajor, &values)
    }
}

fn with(mut place: [usize; 3], axis: usize, index: usize) -> [usize; 3] {
    place[axis] = index;
    place
}

/// All values are small integers, so each result is exact.
fn check_axis<T: Number>(
    device: &Device,
    shape: Shape,
    count: usize,
    axis: Axis,
    is_shared: bool,
) -> Result<()> {
    let (extents, along) =
        (<[usize; 3]>::from(shape), [Batch, Rows, Cols].iter().position(|&own| own == axis).unwrap());
    let (extent, mut samples) = (extents[along], Samples::new(count));
    let index_extents =
        if axis == Batch { [count, 1, 1] } else { [if is_shared { 1 } else { shape.0 }, count, 1] };
    let indices = Table::from_fn(index_extents, |_| (samples.below(extent) as f64).into());
    let mut integer = |_| T::of(Complex64::new(samples.below(9) as f64, samples.below(9) as f64)).wide();
    let (x, slices) =
        (Table::from_fn(extents, &mut integer), Table::from_fn(with(extents, along, count), &mut integer));

    let index = |place: [usize; 3], k| {
        indices.at(if axis == Batch { [k, 0, 0] } else { [place[0], k, 0] }).re as usize
    };
    let arrivals = |place: [usize; 3]| {
        let own = (0..count).filter(move |&k| index(place, k) == place[along]);
        own.map(|k| slices.at(with(place, along, k))).collect::<Vec<_>>()
    };
    let sums = Table::from_fn(extents, |place| (0..=place[along]).map(|k| x.at(with(place, along, k))).sum());
    let points = |place| slices.at(place).re * (extent / 2) as f64;
    let below =
        |place| (0..extent).filter(|&k| sums.at(with(place, along, k)).re < points(place)).count() as f64;
    let right = [
        Table::from_fn(slices.extents, |place| x.at(with(place, along, index(place, place[along])))),
        Table::from_fn(extents, |place| arrivals(place).last().copied().unwrap_or(x.at(place))),
        Table::from_fn(extents, |place| arrivals(place).into_iter().sum()),
        Table::from_fn(slices.extents, |place| below(place).into()),
        sums.clone(),
    ];

    let inputs = (&x.upload::<T>(device)?, &slices.upload::<T>(device)?, &indices.upload::<f32>(device)?);
    let found = fuse(inputs, |(x, slices, indices)| {
        let (x, indices) = (computed(x), indices.cast::<u32>());
        let places = x.cumsum(axis).real().search_sorted(axis, slices.real() * (extent / 2) as f64);
        [
            x.take(axis, indices),
            x.put(axis, indices, slices),
            slices.scatter_add(axis, indices, extent),
            places.cast(),
            x.cumsum(axis),
        ]
    })?;
    for ((found, right), name) in
        found.iter().zip(right).zip(["take", "put", "scatter_add", "search_sorted", "cumsum"])
    {
        let is_right = found.shape() == right.extents.into() && numbers(found)? == right.values;
        assert!(is_right, "{name} of {shape:?} along {axis:?} with {count} indices, shared: {is_shared}");
    }
    Ok(())
}

fn check_each_axis<T: Number>(device: &Device, shape: Shape, count: usize) -> Result<()> {
    let ways = [(Batch, false), (Rows, false), (Cols, true)];
    ways.into_iter().try_for_each(|(axis, is_shared)| check_axis::<T>(device, shape, count, axis, is_shared))
}

fn small_matrices(device: &Device) -> Result<()> {
    check_each_axis::<f32>(device, (77, 4, 3), 5)?;
    check_each_axis::<Complex64>(device, (37, 3, 2), 1)?;
    check_axis::<f64>(device, (37, 2, 45), 3, Cols, false)?;
    check_axis::<cusafe::Complex32>(device, (11, 20, 12), 25, Rows, true)
}

fn briefly(device: &Device) -> Result<()> {
    check_axis::<f32>(device, (77, 4, 3), 5, Rows, false)?;
    check_axis::<f32>(device, (3000, 1, 1), 300, Batch, false)?;
    check_axis::<f32>(device, (5, 20, 12), 25, Cols, false)
}

fn an_index_out_of_range_fails_its_problem(device: &Device) -> Result<()> {
    for n in [3, 9000] {
        let x = Matrix::full(device, (3, n, 1), 1.0f32)?;
        let indices =
            Matrix::from_slice(device, (3, 2, 1), Layout::ColMajor, &[0.0, 2.0, 1.0, n as f32, 5e9, 0.0])?;
        type Indexed = fn(Expr<f32>, Expr<u32>) -> Expr<f32>;
        let formulas: [Indexed; 3] = [
            |x, i| x.take(Rows, i),
            |x, i| x.put(Rows, i, 2.0),
            |x, i| x.at(0, 0).scatter_add(Rows, i, x.rows()),
        ];
        for formula in formulas {
            let (y, status) = fuse_each((&x, &indices), |(x, i)| formula(x, i.cast()).sum(Rows))?;
            let failures: Vec<_> =
                status.failures()?.iter().map(|failure| (failure.index, failure.reason)).collect();
            assert_eq!(failures, [(1, Reason::OutOfRange), (2, Reason::OutOfRange)]);
            assert_eq!(
                y.to_vec(Layout::ColMajor)?.iter().map(|sum| sum.is_nan()).collect::<Vec<_>>(),
                [false, true, true]
            );
        }
    }
    let indices = Matrix::from_slice(device, (3, 1, 1), Layout::ColMajor, &[1.0, 3.0, 1.0f32])?;
    let ([sums, replaced, taken], status) = fuse_each(&indices, |x| {
        [
            x.scatter_add(Batch, x.cast(), 3),
            x.put(Batch, x.cast::<u32>(), 9.0),
            x.take(Batch, x.cast::<u32>()),
        ]
    })?;
    assert_eq!(
        (sums.to_vec(Layout::ColMajor)?, replaced.to_vec(Layout::ColMajor)?),
        (vec![0.0, 2.0, 0.0], vec![1.0, 9.0, 1.0])
    );
    assert_eq!(
        (format!("{:?}", taken.to_vec(Layout::ColMajor)?).as_str(), status.failures()?.len()),
        ("[3.0, NaN, 3.0]", 1)
    );
    assert_fails!(status.check(), OutOfRange, "matrix 1");
    Ok(())
}

fn a_target_may_be_permuted(device: &Device) -> Result<()> {
    let (batch, values) = (3000, Vec::from_iter((0..6000).map(|value| value as f32)));
    let mut x = Matrix::from_slice(device, (batch, 2, 1), Layout::ColMajor, &values)?;
    fuse_into(&mut x, (), |x, ()| x.take(Batch, 2999 - x.index(Batch)) + x.sum(Rows) * 0.0)?;
    fuse_into(&mut x, (), |x, ()| x.take(Rows, 1 - x.index(Rows)))?;
    assert!(x.to_vec(Layout::ColMajor)?.into_iter().eq(values.into_iter().rev()));
    Ok(())
}
