//! Products, sums and reductions against a plain reference, on seeded shapes.

use cusafe::{Axis, Complex64, Device, Layout, Matrix, Norm, Operand, Result};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{for_each_type, on_each_backend, under_tuning};
use rayon::prelude::*;

on_each_backend!(
    products,
    long_products,
    products_keep_full_precision,
    sums_and_diagonals,
    reductions,
    means_of_ones_are_one,
    real_scales_keep_infinities,
    layouts_agree
);
under_tuning!(gpu_exact, EXACT: products);
under_tuning!(gpu_short_runs, SHORT_RUNS: reductions);

/// How an operand is stored, relative to the factor that the product needs.
#[derive(Clone, Copy, Debug)]
pub enum Stored {
    Plain,
    Transposed,
    Adjoint,
}

impl Stored {
    const ALL: [Self; 3] = [Self::Plain, Self::Transposed, Self::Adjoint];

    fn store(self, factor: &Host) -> Host {
        match self {
            Self::Plain => factor.clone(),
            Self::Transposed => factor.transpose().to_owned(),
            Self::Adjoint => adjoint(factor),
        }
    }

    fn read<T: Number>(self, matrix: &Matrix<T>) -> Operand<'_, T> {
        match self {
            Self::Plain => matrix.into(),
            Self::Transposed => matrix.t(),
            Self::Adjoint => matrix.adjoint(),
        }
    }
}

/// Which operands are one matrix for the whole batch.
#[derive(Clone, Copy, Debug)]
pub enum Shared {
    Neither,
    Left,
    Right,
    Both,
}

/// The form in which a product gets its left and right operands.
#[derive(Clone, Copy, Debug)]
pub struct Operands(pub Stored, pub Stored, pub Shared);

impl Operands {
    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for shared in [Shared::Neither, Shared::Left, Shared::Right, Shared::Both] {
            for right in Stored::ALL {
                all.extend(Stored::ALL.map(|left| Self(left, right, shared)));
            }
        }
        all
    }
}

pub fn check_product<T: Number>(
    device: &Device,
    operands @ Operands(left, right, shared): Operands,
    batch: usize,
    [rows, cols, depth]: [usize; 3],
) -> Result<()> {
    let (left_batch, right_batch) = match shared {
        Shared::Neither => (batch, batch),
        Shared::Left => (1, batch),
        Shared::Right => (batch, 1),
        Shared::Both => (1, 1),
    };
    let mut samples = Samples::new(rows * cols + depth);
    let lefts = samples.batch::<T>((left_batch, rows, depth));
    let rights = samples.batch::<T>((right_batch, depth, cols));
    let a = upload::<T>(device, &lefts.iter().map(|factor| left.store(factor)).collect::<Vec<_>>())?;
    let b = upload::<T>(device, &rights.iter().map(|factor| right.store(factor)).collect::<Vec<_>>())?;
    let products: Vec<_> =
        (0..batch).map(|index| product(&lefts[index % lefts.len()], &rights[index % rights.len()])).collect();
    let (a, b) = (left.read(&a), right.read(&b));
    // Against a bound from the terms, since a sum may cancel.
    let expect = |c: &Matrix<T>, right: &[Host]| {
        let worst = download(c)?
            .iter()
            .zip(right)
            .flat_map(|(c, right)| elements(&(c - right)).collect::<Vec<_>>())
            .all(|error| error.norm() < 16.0 * T::EPS * depth as f64);
        assert!(worst, "{operands:?}: {a:?} by {b:?}");
        Ok::<_, cusafe::Error>(())
    };
    expect(&a.matmul(b)?, &products)?;
    let (olds, alpha, beta) = (
        samples.batch::<T>((batch, rows, cols)),
        T::of(Complex64::new(0.5, -1.0)),
        T::of(Complex64::new(-0.25, 0.5)),
    );
    let mut c = upload::<T>(device, &olds)?;
    c.gemm(alpha, a, b, beta)?;
    expect(
        &c,
        &products
            .iter()
            .zip(&olds)
            .map(|(new, old)| scaled(new, alpha.wide()) + scaled(old, beta.wide()))
            .collect::<Vec<_>>(),
    )?;
    c.scale(T::of(f64::NAN))?;
    c.gemm(T::of(1.0), a, b, T::of(0.0))?;
    expect(&c, &products)
}

fn products(device: &Device) -> Result<()> {
    let forms = Operands::all();
    (0..45).into_par_iter().try_for_each(|seed| {
        let mut samples = Samples::new(seed);
        let (most, batch) = ([4, 9, 17, 33, 70][seed % 5], 1 + samples.below(40));
        let extents = if seed < 10 { [most - 1; 3] } else { [(); 3].map(|()| 1 + samples.below(most)) };
        let operands = forms[seed % forms.len()];
        for_each_type!(check_product(device, operands, batch, extents))
    })
}

/// These are summed in runs, with a shorter one at the end.
fn long_products(device: &Device) -> Result<()> {
    let cases: Vec<_> = Operands::all().into_iter().zip([1, 2, 11, 1].into_iter().cycle()).collect();
    cases.into_par_iter().try_for_each(|(operands, batch)| {
        for_each_type!(check_product(device, operands, batch, [3, 2, 4500]))
    })
}

fn products_keep_full_precision(device: &Device) -> Result<()> {
    for n in [1, 256] {
        let one = Matrix::<f32>::identity(device, (n, n))?;
        assert_eq!(one.scaled(1024.5)?.matmul(&one)?.to_vec(Layout::RowMajor)?[0], 1024.5);
    }
    Ok(())
}

/// Short and long runs along each axis, and matrices that are smaller, narrower and larger than a warp's share.
const SHAPES: [(usize, usize, usize); 15] = [
    (1, 1, 1),
    (5, 3, 4),
    (2, 70, 33),
    (1500, 2, 2),
    (1, 2000, 3),
    (2, 3, 3000),
    (300, 5, 7),
    (1, 257, 300),
    (40, 1, 17),
    (7, 2, 30),
    (3, 32, 70),
    (2, 150, 32),
    (1, 200, 200),
    (3, 9000, 2),
    (70, 13, 27),
];

fn sums_and_diagonals(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, shape @ (batch, rows, cols): (usize, usize, usize)) -> Result<()> {
        let mut samples = Samples::new(rows);
        let (hosts, single, factor) =
            (samples.batch::<T>(shape), samples.random::<T>(rows, cols), T::of(Complex64::new(2.0, 0.5)));
        let (a, b) = (upload::<T>(device, &hosts)?, upload::<T>(device, std::slice::from_ref(&single))?);
        let expect = |found: &Matrix<T>, right: &dyn Fn(&Host) -> Host| {
            assert_close(found, &hosts.iter().map(right).collect::<Vec<_>>(), 16.0)
        };
        expect(&a.add(&b)?, &|a| a + &single)?;
        expect(&b.sub(&a)?, &|a| &single - a)?;
        expect(&a.scaled(factor)?, &|a| scaled(a, factor.wide()))?;
        expect(&a.adjoint().to_matrix()?, &adjoint)?;
        expect(&a.diagonal()?, &|a| Host::from_fn(rows.min(cols), 1, |k, _| a[(k, k)]))?;
        let mut c = Matrix::<T>::zeros(device, (batch + 2, rows, cols))?;
        let mut inner = c.view_mut(1..=batch)?;
        inner.copy_from(&b)?;
        inner.add_scaled(factor, &a)?;
        inner.add_to_diagonal(T::of(8.0))?;
        expect(&inner, &|a| &single + scaled(a, factor.wide()) + scaled(&Host::identity(rows, cols), 8.0))?;
        [0, batch + 1]
            .into_iter()
            .try_for_each(|edge| assert_close(&*c.view(edge..=edge)?, &[Host::zeros(rows, cols)], 0.0))
    }
    SHAPES.into_iter().try_for_each(|shape| for_each_type!(check(device, shape)))
}

/// A sum from left to right would be less accurate than the ones that it is to check.
fn pairwise_sum(terms: &[Complex64]) -> Complex64 {
    match terms.split_at(terms.len() / 2) {
        ([], last) => last.iter().sum(),
        (first, second) => pairwise_sum(first) + pairwise_sum(second),
    }
}

fn reductions(device: &Device) -> Result<()> {
    fn check<T: Number<Real: Number>>(
        device: &Device,
        shape @ (batch, rows, cols): (usize, usize, usize),
    ) -> Result<()> {
        let hosts: Vec<_> = Samples::new(rows)
            .batch::<T>(shape)
            .iter()
            .map(|a| rounded::<T>(&(a + Host::ones(rows, cols))))
            .collect();
        let (a, each) = (upload::<T>(device, &hosts)?, |right: &dyn Fn(&Host) -> Host| {
            hosts.iter().map(right).collect::<Vec<_>>()
        });
        let total = hosts.iter().fold(Host::zeros(rows, cols), |sum, a| sum + a);
        assert_close(&a.sum(Axis::Rows)?, &each(&|a| product(&Host::ones(1, rows), a)), 64.0)?;
        assert_close(&a.sum(Axis::Cols)?, &each(&|a| product(a, &Host::ones(cols, 1))), 64.0)?;
        assert_close(&a.mean(Axis::Batch)?, &[scaled(&total, 1.0 / batch as f64)], 64.0)?;
        assert_close(
            &a.sum(Axis::All)?,
            &[single(pairwise_sum(&elements(&total).collect::<Vec<_>>()))],
            64.0,
        )?;
        let frobenius: fn(&Host) -> f64 = |a| elements(a).map(|value| value.norm_sqr()).sum::<f64>().sqrt();
        let largest = |a: &Host| elements(a).map(|value| value.norm()).fold(0.0, f64::max);
        for (norm, right) in [
            (Norm::Frobenius, frobenius),
            (Norm::One, one_norm),
            (Norm::Infinity, |a| one_norm(&adjoint(a))),
            (Norm::Max, largest),
        ] {
            let huge = T::LEAST_NORMAL.powf(-0.75);
            assert_close(
                &a.scaled(T::of(huge))?.norm(norm)?,
                &each(&|a| single((huge * right(a)).into())),
                64.0,
            )?;
            assert!(is_all_nan(&download(&a.scaled(T::of(f64::NAN))?.norm(norm)?)?[0]));
        }
        Ok(())
    }
    SHAPES.into_iter().try_for_each(|shape| for_each_type!(check(device, shape)))
}

fn means_of_ones_are_one(device: &Device) -> Result<()> {
    [49, 49 * 128].into_iter().try_for_each(|rows| {
        assert_close(
            &upload::<f64>(device, &[Host::ones(rows, 1)])?.mean(Axis::All)?,
            &[Host::ones(1, 1)],
            0.0,
        )
    })
}

fn real_scales_keep_infinities(device: &Device) -> Result<()> {
    let infinite = Complex64::from(f64::INFINITY);
    let a = Matrix::from_slice(device, (1, 1), Layout::RowMajor, &[infinite])?;
    assert_eq!(Matrix::zeros(device, (1, 1))?.sub(&a)?.to_vec(Layout::RowMajor)?, [-infinite]);
    assert_eq!(a.scaled(2.0.into())?.to_vec(Layout::RowMajor)?, [infinite]);
    Ok(())
}

fn layouts_agree(device: &Device) -> Result<()> {
    let b = Matrix::from_slice(device, (2, 2), Layout::RowMajor, &[4.0, 3.0, 8.0, 4.0])?;
    for (layout, data) in [(Layout::RowMajor, [2.0, 1.0, 0.0, 4.0]), (Layout::ColMajor, [2.0, 0.0, 1.0, 4.0])]
    {
        let a = Matrix::from_slice(device, (2, 2), layout, &data)?;
        assert_eq!(a.to_vec(layout)?, data);
        assert_eq!(a.solve(&b)?.to_vec(Layout::RowMajor)?, [1.0, 1.0, 2.0, 1.0]);
    }
    Ok(())
}
