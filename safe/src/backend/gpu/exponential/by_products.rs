//! The exponentials of large matrices, by our ordinary products. The host reads how many squarings the batch
//! needs, so this waits for the device.

use crate::backend::Reduction;
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{
    Extents, In, Kernel, Launcher, Matrices, Out, Real, Scalar, Statuses, cuda_struct, precompiled_file, runs,
};
use crate::backend::gpu::product::{self, Structure};
use crate::backend::gpu::vendor::Gemm;
use crate::backend::gpu::{qr, reduce};
use crate::backend::taylor_degree;
use crate::types::DType;
use crate::{Result, Shape};

/// The matrices that are taken together have at most this many elements, which bounds the memory.
const MOST_ELEMENTS: usize = 1 << 26;

precompiled_file!(FILE for "exponential_by_products" declares [StepArguments]);

cuda_struct! {
    struct StepArguments {
        a: In<Scalar>,
        /// X is A after its first halvings, and E becomes the result.
        x: Out<Scalar>,
        square: In<Scalar>,
        product: In<Scalar>,
        e: Out<Scalar>,
        /// Four batches: the largest magnitudes in A, and the Frobenius norms of X, X² and X³.
        norms: In<Real>,
        /// For each row, the 1 that its diagonal entry has not taken in yet, or 0.
        ones: Out<Real>,
        /// The further halvings of each matrix, and all of them.
        halvings: Out<i32>,
        squarings: Out<i32>,
        extents: Extents,
        batch: usize,
        /// The block of Taylor's polynomial, or the squarings so far.
        step: i32,
    }
}

pub(super) fn kernels(card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
    let files = [&FILE, &reduce::FILE, &qr::NON_FINITE].map(|file| file.kernel(dtype));
    files.into_iter().chain(product::update_kernel(card, dtype, a)).collect()
}

pub(super) fn exponentiate(
    launcher: Launcher<'_>,
    [out, a]: [Matrices<'_>; 2],
    statuses: Statuses<'_>,
) -> Result<()> {
    launcher.load_all(kernels(&launcher.card(), launcher.dtype, a.shape))?;
    runs(a.shape.batch, (MOST_ELEMENTS / a.shape.size()).max(1))
        .try_for_each(|run| exponentiate_together(launcher, out.slice(run.clone()), a.slice(run)))?;
    // NaN or infinity in a matrix has reached its result.
    launcher.conclude(out, a.shape.rows, None, statuses)
}

fn exponentiate_together(launcher: Launcher<'_>, e: Matrices<'_>, a: Matrices<'_>) -> Result<()> {
    let Shape { batch, rows: n, .. } = a.shape;
    let (memory, norms) = (
        launcher.intermediate((4 * batch, n, n).into())?,
        launcher.real().intermediate((4 * batch, 1, 1).into())?,
    );
    let (ones, counts) = (
        launcher.real().intermediate((batch, n, 1).into())?,
        launcher.workspace((2 * batch, 1, 1), size_of::<i32>())?,
    );
    let (memory, norms, counts) = (memory.matrices(), norms.matrices(), counts.matrices());
    let part = |number: usize| number * batch..(number + 1) * batch;
    let [x, square, cube, product] = [0, 1, 2, 3].map(|number| memory.slice(part(number)));
    let arguments = StepArguments {
        a: a.into(),
        x: x.into(),
        square: square.into(),
        product: product.into(),
        e: e.into(),
        norms: norms.into(),
        ones: ones.matrices().into(),
        halvings: counts.slice(part(0)).into(),
        squarings: counts.slice(part(1)).into(),
        extents: Extents::of(a.shape),
        batch,
        step: 0,
    };
    // SAFETY: all matrices have the shape of `a`, and each has its norms, ones and counts.
    let run = |name, threads, arguments: StepArguments| unsafe {
        launcher.launch_threads(&FILE, name, threads, arguments)
    };
    let multiply = |matrices: [Matrices<'_>; 3]| {
        let [out, left, right] = matrices.map(|whole| whole.submatrix(0, 0));
        // SAFETY: these are square matrices of one shape, and no result below is an operand.
        unsafe {
            launcher.multiply_submatrices(Gemm::product(out, [left, right], [n; 3], batch), Structure::DENSE)
        }
    };

    launcher.reduce(norms.slice(part(0)), a, n * n, 1, Reduction::MaxAbs)?;
    run("halve", a.len(), arguments)?;
    multiply([square, x, x])?;
    multiply([cube, x, square])?;
    launcher.reduce(norms.slice(batch..4 * batch), memory.slice(0..3 * batch), n * n, 1, Reduction::Hypot)?;
    run("count_squarings", batch, arguments)?;

    let blocks = taylor_degree(launcher.dtype) as i32 / 3;
    run("add_block", a.len(), StepArguments { step: blocks - 1, product: cube.into(), ..arguments })?;
    for step in (0..blocks - 1).rev() {
        multiply([product, cube, e])?;
        run("add_block", a.len(), StepArguments { step, ..arguments })?;
    }

    let most = launcher.download::<i32>(counts.slice(part(1)))?.into_iter().max().unwrap_or(0);
    for step in 0..most {
        run("take_in_ones", batch * n, StepArguments { step, ..arguments })?;
        multiply([product, e, e])?;
        run("finish_squaring", a.len(), StepArguments { step, ..arguments })?;
    }
    run("take_in_ones", batch * n, StepArguments { step: most, ..arguments })
}
