//! General eigenproblems in cuSOLVER, one after another. The host reads each verdict, so this waits for the
//! device.

use super::task::Task;
use crate::backend::gpu::launch::{
    In, Launcher, Matrices, Out, Outcomes, Real, Scalar, Void, cuda_struct, precompiled_file,
};
use crate::backend::gpu::vendor::Gemm;
use crate::backend::gpu::{norm, reduce};
use crate::backend::{Line, Reduction};
use crate::types::DType;
use crate::{Result, Shape};

precompiled_file!(FILE for "arrange_eig" declares [RefuseArguments, ScaleArguments, ArrangeArguments]);

cuda_struct! {
    struct RefuseArguments {
        /// Both are complex, and belong to this matrix. The vectors are null if they are not wanted.
        values: Out<Void>,
        vectors: Out<Void>,
        outcomes: Outcomes,
        matrix: usize,
        n: usize,
    }

    struct ScaleArguments {
        out: Out<Scalar>,
        a: In<Scalar>,
        largest: In<Real>,
        len: usize,
    }

    struct ArrangeArguments {
        /// These three are complex. The vectors are null if they are not wanted.
        values: Out<Void>,
        vectors: Out<Void>,
        found_values: In<Void>,
        found_vectors: In<Scalar>,
        /// The scaled matrix times the vectors that were found, and that matrix's 1-norm.
        products: In<Scalar>,
        norm: In<Real>,
        largest: In<Real>,
        rejection: Out<i32>,
        n: i32,
    }
}

/// Returns the matrices that cuSOLVER cannot take, or whose results are rejected.
pub(super) fn solve(launcher: Launcher<'_>, task: Task<'_>) -> Result<Vec<usize>> {
    let (dtype, a) = (launcher.dtype, task.a);
    launcher.load_all([&FILE, &reduce::LARGEST_MAGNITUDE, &norm::FILE].map(|file| file.kernel(dtype)))?;
    launcher.clear(task.statuses.codes)?;
    let largest = launcher.real().matrices((a.shape.batch, 1, 1))?;
    launcher.reduce(largest.matrices(), a, a.shape.size(), 1, Reduction::MaxAbs)?;
    // cuSOLVER must not meet NaN or infinity.
    let is_finite: Vec<bool> = match dtype.real() {
        DType::F32 => launcher.download(largest.matrices())?.into_iter().map(f32::is_finite).collect(),
        _ => launcher.download(largest.matrices())?.into_iter().map(f64::is_finite).collect(),
    };
    let mut left = Vec::new();
    for (index, is_finite) in is_finite.into_iter().enumerate() {
        if !is_finite {
            refuse(launcher, task, index)?;
        } else if !solve_one(launcher, task, largest.matrices().at(index), index)? {
            left.push(index);
        }
    }
    Ok(left)
}

fn refuse(launcher: Launcher<'_>, task: Task<'_>, index: usize) -> Result<()> {
    let arguments = RefuseArguments {
        values: task.values.at(index).into(),
        vectors: task.vectors.map(|vectors| vectors.at(index)).into(),
        outcomes: task.statuses.into(),
        matrix: index,
        n: task.a.shape.rows,
    };
    // SAFETY: the results have this order, and the matrix has a code.
    unsafe { launcher.launch_threads(&FILE, "refuse", task.a.shape.size(), arguments) }
}

/// Returns whether the results are accepted.
fn solve_one(launcher: Launcher<'_>, task: Task<'_>, largest: Matrices<'_>, index: usize) -> Result<bool> {
    let (a, vectors) = (task.a.at(index), task.vectors.map(|vectors| vectors.at(index)));
    let n = a.shape.rows;
    let of_vectors = Shape { batch: usize::from(vectors.is_some()), ..a.shape };
    let [scaled, found_vectors, products] =
        [a.shape, of_vectors, of_vectors].map(|shape| launcher.intermediate(shape));
    let (scaled, found_vectors, products) = (scaled?, found_vectors?, products?);
    let (found_values, norm) = (launcher.real().matrices((2 * n, 1))?, launcher.real().matrices((1, 1))?);
    let rejection = launcher.workspace((1, 1), size_of::<i32>())?;
    let [scaled, found_vectors, products, found_values, norm, rejection] =
        [&scaled, &found_vectors, &products, &found_values, &norm, &rejection]
            .map(|memory| memory.matrices());
    let scale = || {
        let arguments =
            ScaleArguments { out: scaled.into(), a: a.into(), largest: largest.into(), len: a.len() };
        // SAFETY: both have `len` elements.
        unsafe { launcher.launch_threads(&FILE, "scale_input", a.len(), arguments) }
    };

    scale()?;
    if !launcher.geev(scaled, found_values, vectors.map(|_| found_vectors), rejection)? {
        return Ok(false);
    }
    if vectors.is_some() {
        // The routine has overwritten its matrix.
        scale()?;
        launcher.largest_line_sum(norm, scaled, Line::Column)?;
        let [out, left, right] = [products, scaled, found_vectors].map(|square| square.submatrix(0, 0));
        // SAFETY: these are three separate squares of one order.
        unsafe { launcher.gemm(Gemm::product(out, [left, right], [n; 3], 1)) }?;
    }
    let arguments = ArrangeArguments {
        values: task.values.at(index).into(),
        vectors: vectors.into(),
        found_values: found_values.into(),
        found_vectors: found_vectors.into(),
        products: products.into(),
        norm: norm.into(),
        largest: largest.into(),
        rejection: rejection.into(),
        n: n as i32,
    };
    // SAFETY: all have this order, and the kernel checks each position that it derives from the values.
    unsafe { launcher.launch_threads(&FILE, "arrange", 32 * n, arguments) }?;
    Ok(launcher.download::<i32>(rejection)? == [0])
}
