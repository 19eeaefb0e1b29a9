//! Products of middling matrices in large batches, which run on the tensor cores of a card that has fast ones.

use crate::arithmetic::Stored::{Adjoint, Plain, Transposed};
use crate::arithmetic::{Operands, Shared, check_product};
use crate::product_plans::{check_cases, in_each_form};
use cusafe::settings::Route;
use cusafe::{Buffer, Device, Generator, Layout, Matrix, Norm, Result};
use cusafe_tests::host::*;
use cusafe_tests::tuning::{
    EXACT, Tunable, Tuning, following, has_tensor_cores, on_tensor_cores, tuned, with_plans,
};
use rayon::prelude::*;

/// Stacks matrices with few columns or terms too.
const STACKED: Tuning = &[(Tunable::ShortestStackedExtent, 5)];

fn in_any_batch<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: the kernel takes any batch, and these limits are only for speed.
    unsafe { tuned(&[EXACT, STACKED], work) }
}

#[test]
fn every_layout_at_the_edges_of_tiles_and_routes() -> Result<()> {
    let device = &Device::cuda(0)?.new_stream()?;
    let squares =
        [19, 20, 32, 33, 48, 49, 64, 65, 96, 97, 118, 120, 128, 129, 222, 224, 256, 257].map(|n| [n; 3]);
    let oblongs = [
        [31, 70, 45],
        [100, 44, 52],
        [30, 250, 90],
        [255, 29, 256],
        [96, 160, 20],
        [40, 60, 200],
        [256, 128, 21],
    ];
    let forms = [
        Operands(Plain, Plain, Shared::Neither),
        Operands(Transposed, Plain, Shared::Neither),
        Operands(Plain, Transposed, Shared::Neither),
        Operands(Adjoint, Adjoint, Shared::Neither),
        Operands(Plain, Plain, Shared::Left),
        Operands(Plain, Plain, Shared::Right),
    ];
    let cases: Vec<_> = squares
        .into_iter()
        .chain(oblongs)
        .flat_map(|extents| forms.map(|operands| (extents, operands)))
        .collect();
    cases.into_par_iter().try_for_each(|(extents, operands)| {
        in_any_batch(|| {
            // A shared operand and double precision each leave further shapes to cuBLAS.
            let (outcome, plans) = with_plans(|| check_product::<f32>(device, operands, 3, extents));
            if matches!(operands.2, Shared::Neither) {
                let is_middling = extents.iter().all(|extent| (20..=256).contains(extent));
                let uses_tensor_cores = plans.iter().all(|plan| plan.starts_with("product: TensorCores"));
                assert_eq!(uses_tensor_cores, is_middling && has_tensor_cores(), "{extents:?}: {plans:#?}");
            }
            outcome?;
            check_product::<f64>(device, operands, 3, extents)
        })
    })
}

/// Past the middling extents, it takes a batch with a million results.
#[test]
fn large_batches_of_long_matrices() -> Result<()> {
    let forms = [Operands(Plain, Transposed, Shared::Neither), Operands(Adjoint, Plain, Shared::Right)];
    let shapes = [(16, [67, 1001, 31]), (17, [1501, 45, 70]), (16, [259, 257, 300])];
    check_cases(
        &[EXACT],
        on_tensor_cores("product: TensorCores"),
        in_each_form(&forms, &shapes),
        |device, (operands, batch, extents)| {
            check_product::<f32>(device, operands, batch, extents)?;
            check_product::<f64>(device, operands, batch, extents)
        },
    )
}

/// The batches leave none, one and many matrices that fill no group.
#[test]
fn batches_with_a_shared_right_operand_are_stacked() -> Result<()> {
    let forms = [Operands(Plain, Plain, Shared::Right), Operands(Transposed, Adjoint, Shared::Right)];
    let shapes =
        [(64, [4, 128, 128]), (43, [3, 17, 5]), (150, [2, 5, 300]), (20, [19, 70, 33]), (9, [16, 260, 24])];
    check_cases(
        &[EXACT, STACKED],
        on_tensor_cores("product: Grouped"),
        in_each_form(&forms, &shapes),
        |device, (operands, batch, extents)| {
            check_product::<f32>(device, operands, batch, extents)?;
            check_product::<f64>(device, operands, batch, extents)
        },
    )
}

#[test]
fn wide_products_are_cut_into_strips() -> Result<()> {
    let forms = [Operands(Plain, Plain, Shared::Left), Operands(Transposed, Plain, Shared::Left)];
    let shapes = [(1, [32, 1024, 32]), (1, [28, 385, 9]), (100, [33, 3, 64])];
    check_cases(
        &[EXACT],
        on_tensor_cores("product: Grouped"),
        in_each_form(&forms, &shapes),
        |device, (operands, batch, extents)| check_product::<f32>(device, operands, batch, extents),
    )
}

/// The operands start `offset` elements into their buffers, and the first matrix of `a` is NaN.
fn agrees_with_cublas<T: Number>(n: usize, batch: usize, offset: usize) -> Result<()> {
    let (device, shape) = (&Device::cuda(0)?.new_stream()?, (batch, n, n));
    let (mut generator, len) = (Generator::new(device, n as u64)?, offset + batch * n * n);
    let mut random =
        || Buffer::<T>::zeros(device, len).and_then(|mut x| generator.fill_normal(&mut x, 0, 1).map(|()| x));
    let (mut a, b, mut c) = (random()?, random()?, random()?);
    a.view_mut(offset..offset + n * n)?.as_matrix_mut((n, n))?.scale(T::of(f64::NAN))?;
    let (a, b, mut c) = (a.view(offset..)?, b.view(offset..)?, c.view_mut(offset..)?);
    let (a, b, mut c) = (a.as_matrix(shape)?, b.as_matrix(shape)?, c.as_matrix_mut(shape)?);
    following(on_tensor_cores("product: TensorCores"), || c.gemm(T::of(1.0), &a, &b, T::of(0.0)))?;

    let mut right = Matrix::<T>::zeros(&device.with_route(Route::Vendor), shape)?;
    following("product: Cublas", || right.gemm(T::of(1.0), &a, &b, T::of(0.0)))?;
    let errors = right.sub(&c)?.norm(Norm::Max)?.to_vec(Layout::ColMajor)?;
    let wrong = errors
        .into_iter()
        .enumerate()
        .filter(|&(_, error)| !(0.0..16.0 * T::EPS * n as f64).contains(&error.into()));
    assert_eq!(wrong.map(|(index, _)| index).collect::<Vec<_>>(), [0], "{c:?} at {offset}");
    assert!(is_all_nan(&download(&*c.view(..1)?)?[0]));
    Ok(())
}

#[test]
fn full_batches_at_any_alignment() -> Result<()> {
    let cases =
        [(31, 0), (32, 0), (32, 1), (48, 0), (64, 0), (64, 2), (100, 0), (128, 0), (128, 3), (256, 0)];
    cases.into_par_iter().try_for_each(|(n, offset)| {
        let batch = (1 << 24) / (n * n) + 1;
        agrees_with_cublas::<f32>(n, batch, offset)?;
        // In f64, cuBLAS is the faster at order 100, so there would be nothing to compare it with.
        if n == 100 { Ok(()) } else { agrees_with_cublas::<f64>(n, batch, offset) }
    })
}

/// Little work, for compute-sanitizer's slowest tools, but more tiles than blocks.
#[test]
fn briefly() -> Result<()> {
    let device = &Device::cuda(0)?.new_stream()?;
    let plain = Operands(Plain, Plain, Shared::Neither);
    let transposed = Operands(Transposed, Transposed, Shared::Neither);
    for (operands, batch, extents) in
        [(plain, 2, [31, 70, 45]), (transposed, 2, [64; 3]), (plain, 40, [224, 224, 40])]
    {
        in_any_batch(|| {
            following(on_tensor_cores("product: TensorCores"), || {
                check_product::<f32>(device, operands, batch, extents)
            })?;
            following(on_tensor_cores("product: TensorCores"), || {
                check_product::<f64>(device, operands, batch, extents)
            })
        })?;
    }
    let stacked = Operands(Plain, Plain, Shared::Right);
    in_any_batch(|| {
        following(on_tensor_cores("product: Grouped"), || {
            check_product::<f32>(device, stacked, 50, [6, 20, 40])
        })
    })
}
