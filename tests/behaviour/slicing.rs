//! Blocks, concatenation, gathering, broadcasting and masks, outside expressions.

use cusafe::{Axis, Buffer, Complex32, Complex64, Device, Layout, Mask, Matrix, Norm, Operand, Result};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, for_each_type, on_each_backend, under_tuning};

on_each_backend!(
    blocks,
    concatenation,
    gathering_and_scattering,
    bad_indices_lose_nothing,
    missing_slices_are_filled,
    broadcasting,
    constructors,
    transposed_operands,
    masks
);
under_tuning!(gpu_exact, EXACT: concatenation, broadcasting, constructors);

type Shape = (usize, usize, usize);

fn tabulated((batch, rows, cols): Shape, element: impl Fn(usize, usize, usize) -> Complex64) -> Vec<Host> {
    (0..batch).map(|matrix| Host::from_fn(rows, cols, |row, col| element(matrix, row, col))).collect()
}

/// Each extent of 1 repeats.
fn at(batch: &[Host], matrix: usize, row: usize, col: usize) -> Complex64 {
    let a = &batch[matrix % batch.len()];
    a[(row % a.nrows(), col % a.ncols())]
}

fn random<T: Number>(device: &Device, shape: Shape, seed: usize) -> Result<(Matrix<T>, Vec<Host>)> {
    let batch = Samples::new(seed).batch::<T>(shape);
    Ok((upload(device, &batch)?, batch))
}

fn blocks(device: &Device) -> Result<()> {
    fn in_type<T: Number>(device: &Device, shape: Shape, [top, left, rows, cols]: [usize; 4]) -> Result<()> {
        let ((mut a, host), part) = (random::<T>(device, shape, 1)?, (shape.0, rows, cols));
        let block = a.block(top..top + rows, left..left + cols)?;
        assert_close(
            &block,
            &tabulated(part, |matrix, row, col| at(&host, matrix, top + row, left + col)),
            0.0,
        )?;
        for source_shape in [part, (1, rows, 1)] {
            let (source, new) = random::<T>(device, source_shape, 2)?;
            a.set_block(top..top + rows, left..left + cols, &source)?;
            let is_inside = |row, col| (top..top + rows).contains(&row) && (left..left + cols).contains(&col);
            let right = tabulated(shape, |matrix, row, col| {
                if is_inside(row, col) {
                    at(&new, matrix, row - top, col - left)
                } else {
                    at(&host, matrix, row, col)
                }
            });
            assert_close(&a, &right, 0.0)?;
        }
        Ok(())
    }
    // These have short columns, aligned ones, single rows, and enough elements for several cores.
    for (shape, place) in [
        ((300, 5, 4), [1, 2, 3, 2]),
        ((3, 40, 9), [8, 1, 16, 7]),
        ((2, 7, 50), [3, 0, 1, 50]),
        ((1, 701, 300), [5, 9, 600, 250]),
    ] {
        for_each_type!(in_type(device, shape, place))?;
    }
    let mut a = Matrix::<f32>::zeros(device, (2, 2))?;
    assert_eq!(a.block(2.., ..)?.shape(), (1, 0, 2));
    assert_fails!(a.block(1..3, ..), Shape, "1..3", "slicing.rs");
    assert_fails!(a.set_block(..1, .., &Matrix::zeros(device, (2, 2))?), Shape, "does not fit");
    Ok(())
}

fn concatenation(device: &Device) -> Result<()> {
    fn in_type<T: Number>(device: &Device) -> Result<()> {
        let ((a, left), (b, right)) =
            (random::<T>(device, (70, 3, 2), 1)?, random::<T>(device, (1, 1, 2), 2)?);
        let either =
            |is_first: bool, matrix, row, col| at(if is_first { &left } else { &right }, matrix, row, col);
        assert_close(
            &Matrix::concat(Axis::Rows, &[&a, &b])?,
            &tabulated((70, 4, 2), |m, row, col| either(row < 3, m, row, col)),
            0.0,
        )?;
        assert_close(
            &Matrix::concat(Axis::Cols, &[&a, &b])?,
            &tabulated((70, 3, 4), |m, row, col| either(col < 2, m, row, col)),
            0.0,
        )?;
        assert_close(
            &Matrix::concat(Axis::Batch, &[&a, &b])?,
            &tabulated((71, 3, 2), |m, row, col| either(m < 70, m, row, col)),
            0.0,
        )?;
        assert_close(
            &Matrix::concat(Axis::Rows, &[&b; 100])?,
            &tabulated((1, 100, 2), |m, row, col| either(false, m, row, col)),
            0.0,
        )?;
        assert_fails!(
            Matrix::concat(Axis::Cols, &[&a, &a.block(..2, ..)?]),
            Shape,
            "concatenate",
            "slicing.rs"
        );
        Ok(())
    }
    for_each_type!(in_type(device))
}

fn gathering_and_scattering(device: &Device) -> Result<()> {
    fn in_type<T: Number>(device: &Device, axis: Axis) -> Result<()> {
        let (shape, places) = ((50, 8, 7), [6, 0, 6, 3]);
        let ((mut a, host), indices) = (random::<T>(device, shape, 1)?, Buffer::from_slice(device, &places)?);
        let along = [Axis::Batch, Axis::Rows, Axis::Cols].iter().position(|&other| other == axis).unwrap();
        let replaced = |mut place: [usize; 3], index: usize| {
            place[along] = index;
            place
        };
        let slices = replaced(shape.into(), places.len()).into();
        let gathered = tabulated(slices, |matrix, row, col| {
            let [matrix, row, col] = replaced([matrix, row, col], places[[matrix, row, col][along]] as usize);
            at(&host, matrix, row, col)
        });
        assert_close(&a.gather(axis, &indices)?, &gathered, 0.0)?;

        let (source, new) = random::<T>(device, slices, 2)?;
        a.scatter(axis, &indices, &source)?;
        let scattered = tabulated(shape, |matrix, row, col| {
            match places.iter().rposition(|&index| index as usize == [matrix, row, col][along]) {
                Some(last) => {
                    let [matrix, row, col] = replaced([matrix, row, col], last);
                    at(&new, matrix, row, col)
                }
                None => at(&host, matrix, row, col),
            }
        });
        assert_close(&a, &scattered, 0.0)
    }
    [Axis::Batch, Axis::Rows, Axis::Cols]
        .into_iter()
        .try_for_each(|axis| for_each_type!(in_type(device, axis)))?;

    let mut a = Matrix::from_slice(device, (2, 2), Layout::ColMajor, &[1.0, -2.0, -3.0, 4.0])?;
    let negative = a.map(|a| a.lt(0.0))?.indices()?;
    assert_eq!(a.gather(Axis::All, &negative)?.to_vec(Layout::ColMajor)?, [-2.0, -3.0]);
    a.scatter(Axis::All, &negative, &Matrix::zeros(device, (1, 1))?)?;
    assert_eq!(a.to_vec(Layout::ColMajor)?, [1.0, 0.0, 0.0, 4.0]);
    assert_eq!(a.gather(Axis::Cols, &Buffer::zeros(device, 0)?)?.shape(), (1, 2, 0));
    Ok(())
}

/// The slices move in words of several sizes.
fn missing_slices_are_filled(device: &Device) -> Result<()> {
    fn in_type<T: Number>(device: &Device, rows: usize) -> Result<()> {
        let ((a, host), (one, missing)) =
            (random::<T>(device, (5, rows, 3), 1)?, random::<T>(device, (1, 1, 1), 2)?);
        let places = [2, 3, 0, u32::MAX];
        let found = a.gather_or(Axis::Cols, &Buffer::from_slice(device, &places)?, one.get(0, 0, 0)?)?;
        let right = tabulated((5, rows, 4), |matrix, row, col| match places[col] as usize {
            place @ ..3 => at(&host, matrix, row, place),
            _ => at(&missing, 0, 0, 0),
        });
        assert_close(&found, &right, 0.0)
    }
    [1, 2, 4, 7].into_iter().try_for_each(|rows| for_each_type!(in_type(device, rows)))?;
    let none = Matrix::<f32>::zeros(device, (0, 1, 2))?;
    assert_eq!(
        none.gather_or(Axis::Batch, &Buffer::zeros(device, 1)?, 7.0)?.to_vec(Layout::ColMajor)?,
        [7.0; 2]
    );
    Ok(())
}

fn bad_indices_lose_nothing(device: &Device) -> Result<()> {
    let mut a = Matrix::full(device, (3, 2, 2), 1.0f32)?;
    for bad in [3, u32::MAX] {
        let indices = Buffer::from_slice(device, &[0, bad, 2])?;
        assert_fails!(
            a.gather(Axis::Batch, &indices),
            Shape,
            &format!("index {bad}, at position 1"),
            "slicing.rs"
        );
        assert_fails!(
            a.scatter(Axis::Batch, &indices, &Matrix::zeros(device, (3, 2, 2))?),
            Shape,
            "past the end"
        );
    }
    assert_fails!(
        Matrix::<f32>::zeros(device, (0, 2))?.gather(Axis::Rows, &Buffer::zeros(device, 1)?),
        Shape,
        "past the end"
    );
    assert_eq!(a.to_vec(Layout::ColMajor)?, [1.0; 12]);
    Ok(())
}

fn broadcasting(device: &Device) -> Result<()> {
    fn in_type<T: Number>(device: &Device, left: Shape, right: Shape) -> Result<()> {
        let ((a, x), (b, y)) = (random::<T>(device, left, 1)?, random::<T>(device, right, 2)?);
        let shape = (left.0.max(right.0), left.1.max(right.1), left.2.max(right.2));
        let combined = |sign: f64| {
            tabulated(shape, |m, row, col| T::of(at(&x, m, row, col) + at(&y, m, row, col) * sign).wide())
        };
        assert_close(&a.sub(&b)?, &combined(-1.0), 0.0)?;
        let mut sum = a.add(&b)?;
        assert_close(&sum, &combined(1.0), 0.0)?;
        sum.copy_from(&b)?;
        assert_close(&sum, &tabulated(shape, |m, row, col| at(&y, m, row, col)), 0.0)
    }
    for (left, right) in [((9, 4, 3), (9, 4, 1)), ((1, 5, 1), (6, 1, 7)), ((1, 300, 200), (1, 1, 200))] {
        for_each_type!(in_type(device, left, right))?;
    }
    let mut column = Matrix::<f32>::zeros(device, (3, 1))?;
    assert_fails!(column.add(&Matrix::zeros(device, (2, 1))?), Shape, "3×1 and 2×1", "slicing.rs");
    assert_fails!(column.copy_from(&Matrix::zeros(device, (3, 2))?), Shape, "does not fit");
    Ok(())
}

fn constructors(device: &Device) -> Result<()> {
    let z = Matrix::full(device, (2, 2, 1), Complex64::new(0.1, 2.0))?;
    assert_eq!(z.cast::<Complex32>()?.to_vec(Layout::ColMajor)?, [Complex32::new(0.1, 2.0); 4]);
    assert_eq!(z.cast::<f32>()?.cast::<Complex64>()?.get(1, 1, 0)?, f64::from(0.1f32).into());

    let a = Matrix::from_slice(device, (2, 1, 2), Layout::RowMajor, &[1.0, 2.0, 3.0, 4.0])?;
    assert_eq!(
        Matrix::from_diagonal(&a)?.to_vec(Layout::RowMajor)?,
        [1.0, 0.0, 0.0, 2.0, 3.0, 0.0, 0.0, 4.0]
    );
    assert_fails!(Matrix::from_diagonal(&*a.reshape((2, 2))?), Shape, "one column");
    assert_fails!(a.get(2, 0, 0), Shape, "not within", "slicing.rs");
    assert_fails!(a.reshape((3, 1)), Shape, "cannot reshape");
    assert_fails!(Matrix::full(device, (usize::MAX, 2), 1.0), OutOfMemory);

    let mut copy = a.try_clone()?.into_shape((4, 1))?;
    copy.scale(2.0)?;
    assert_eq!((a.get(1, 0, 1)?, copy.get(0, 3, 0)?), (4.0, 8.0));
    Ok(())
}

fn transposed_operands(device: &Device) -> Result<()> {
    let ((a, _), (mut b, _)) =
        (random::<Complex64>(device, (2, 4, 4), 1)?, random::<Complex64>(device, (2, 4, 4), 2)?);
    let (lazy, stored) = (a.adjoint(), a.adjoint().to_matrix()?);
    let same =
        |found: Matrix<Complex64>, right: Matrix<Complex64>| assert_close(&found, &download(&right)?, 8.0);
    same(lazy.add(&b)?, stored.add(&b)?)?;
    same(b.sub(lazy)?, b.sub(&stored)?)?;
    same(lazy.block(1.., ..2)?, stored.block(1.., ..2)?)?;
    same(lazy.solve(b.t())?, stored.solve(&b.t().to_matrix()?)?)?;
    same(lazy.inverse()?, stored.inverse()?)?;
    same(lazy.sum(Axis::Rows)?, stored.sum(Axis::Rows)?)?;
    same(lazy.mean(Axis::Batch)?, stored.mean(Axis::Batch)?)?;
    same(lazy.norm(Norm::One)?.cast()?, stored.norm(Norm::One)?.cast()?)?;
    same(Operand::concat(Axis::Cols, &[lazy, (&b).into()])?, Matrix::concat(Axis::Cols, &[&stored, &b])?)?;
    b.set_block(.., .., lazy)?;
    same(b, stored)
}

fn masks(device: &Device) -> Result<()> {
    for len in [0, 1, 17, 4096, 4097, 100_003] {
        let mut samples = Samples::new(len);
        let values: Vec<_> = (0..len).map(|_| samples.below(3) == 0).collect();
        let mask = Mask::from_slice(device, (len, 1, 1), Layout::ColMajor, &values)?;
        let places: Vec<_> = (0..len as u32).filter(|&place| values[place as usize]).collect();
        assert_eq!((mask.count()?, mask.indices()?.to_vec()?), (places.len(), places));
        assert_eq!(mask.to_device(&Device::cpu()?)?.to_vec(Layout::RowMajor)?, values);
    }
    let by_rows = [true, true, false, false, false, true];
    let mask = Mask::from_slice(device, (2, 3), Layout::RowMajor, &by_rows)?;
    assert_eq!(
        (mask.indices()?.to_vec()?, mask.to_vec(Layout::RowMajor)?),
        (vec![0, 2, 5], by_rows.to_vec())
    );
    assert_fails!(Mask::from_slice(device, (2, 2), Layout::RowMajor, &by_rows), Shape, "needs 4 elements");
    Ok(())
}
