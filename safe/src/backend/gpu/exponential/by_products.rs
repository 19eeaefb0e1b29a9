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
use crate::backend::{first_judged_squaring, taylor_degree};
use crate::types::{Code, DType};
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
        /// The largest magnitudes in E.
        largest: In<Real>,
        /// For each row, the 1 that its diagonal entry has not taken in yet, or 0.
        ones: Out<Real>,
        /// The further halvings of each matrix, and all of them.
        halvings: Out<i32>,
        squarings: Out<i32>,
        /// Whether an entry of the matrix underflows in those.
        has_underflow: Out<i32>,
        codes: Out<Code>,
        extents: Extents,
        batch: usize,
        /// The block of Taylor's polynomial, or the squarings so far.
        step: i32,
    }
}

pub(super) fn kernels(card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
    let files = [&FILE, &reduce::LARGEST_MAGNITUDE, &reduce::EUCLIDEAN_NORM, &qr::NON_FINITE]
        .map(|file| file.kernel(dtype));
    files.into_iter().chain(product::update_kernel(card, dtype, a)).collect()
}

pub(super) fn exponentiate(
    launcher: Launcher<'_>,
    [out, a]: [Matrices<'_>; 2],
    statuses: Statuses<'_>,
) -> Result<()> {
    launcher.load_all(kernels(&launcher.card(), launcher.dtype, a.shape))?;
    launcher.clear(statuses.codes)?;
    runs(a.shape.batch, (MOST_ELEMENTS / a.shape.size()).max(1)).try_for_each(|run| {
        exponentiate_together(launcher, [out, a, statuses.codes].map(|own| own.slice(run.clone())))
    })?;
    // NaN or infinity in a matrix has reached its result.
    launcher.add_failures(out, a.shape.rows, None, statuses)
}

fn exponentiate_together(launcher: Launcher<'_>, [e, a, codes]: [Matrices<'_>; 3]) -> Result<()> {
    let Shape { batch, rows: n, .. } = a.shape;
    let (memory, norms) = (
        launcher.intermediate((4 * batch, n, n).into())?,
        launcher.real().intermediate((5 * batch, 1, 1).into())?,
    );
    let (ones, counts) = (
        launcher.real().intermediate((batch, n, 1).into())?,
        launcher.workspace((3 * batch, 1, 1), size_of::<i32>())?,
    );
    let (memory, norms, counts) = (memory.matrices(), norms.matrices(), counts.matrices());
    let part = |number: usize| number * batch..(number + 1) * batch;
    let [x, square, cube, product] = [0, 1, 2, 3].map(|number| memory.slice(part(number)));
    let (norms, largest) = (norms.slice(0..4 * batch), norms.slice(part(4)));
    let arguments = StepArguments {
        a: a.into(),
        x: x.into(),
        square: square.into(),
        product: product.into(),
        e: e.into(),
        norms: norms.into(),
        largest: largest.into(),
        ones: ones.matrices().into(),
        halvings: counts.slice(part(0)).into(),
        squarings: counts.slice(part(1)).into(),
        has_underflow: counts.slice(part(2)).into(),
        codes: codes.into(),
        extents: Extents::of(a.shape),
        batch,
        step: 0,
    };
    // SAFETY: all matrices have the shape of `a`, and each has its norms, ones, counts and code.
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
    let first_judged = first_judged_squaring(launcher.dtype);
    if most >= first_judged {
        run("mark_underflows", a.len(), arguments)?;
    }
    for step in 0..=most {
        let arguments = StepArguments { step, ..arguments };
        run("take_in_ones", batch * n, arguments)?;
        if step >= first_judged {
            launcher.reduce(largest, e, n * n, 1, Reduction::MaxAbs)?;
            run("judge", batch, arguments)?;
        }
        if step < most {
            multiply([product, e, e])?;
            run("finish_squaring", a.len(), arguments)?;
        }
    }
    Ok(())
}
