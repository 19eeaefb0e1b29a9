//! The QL method for real tridiagonal matrices up to order 32, which may be the leaves of larger ones.

use super::reduction::Tridiagonal;
use crate::Result;
use crate::backend::gpu::launch::{
    In, Kernel, Launcher, Matrices, Out, Real, Void, cuda_struct, kernel_file,
};
use crate::cuda::LaunchShape;
use crate::types::DType;

const LEAF_ROWS: usize = 4;

kernel_file! {
    struct LeafParameters for "leaves.cu" declares [LeafArguments] {
        leaf_rows: usize,
    }
}

cuda_struct! {
    struct LeafArguments {
        tridiagonal: In<Real>,
        bounds: In<Real>,
        /// The values of leaves are in double precision.
        values: Out<Void>,
        vectors: Out<Real>,
        rejections: Out<i32>,
        batch: u32,
        n: u32,
        /// The rows of all leaves of a matrix, and those of one.
        padded: u32,
        order: u32,
    }
}

pub(super) fn kernel(dtype: DType) -> Kernel {
    LeafParameters { leaf_rows: LEAF_ROWS }.kernel(dtype.real())
}

/// Writes the rising `values` of whole matrices.
///
/// # Safety
/// As for [`solve`].
pub(super) unsafe fn find_values(
    launcher: Launcher<'_>,
    t: Tridiagonal<'_>,
    results: [Matrices<'_>; 2],
) -> Result<()> {
    // SAFETY: as the caller promises.
    unsafe { solve(launcher, t, results, None) }
}

/// Writes the rising `values` of each leaf. `vectors` has a square for each, and without it a matrix is one
/// leaf. `rejections` gets a 1 for each matrix that does not converge, and 0 for the others.
///
/// # Safety
/// The leaves cover the matrices, have at most 32 rows, and have room for their results.
pub(super) unsafe fn solve(
    launcher: Launcher<'_>,
    t: Tridiagonal<'_>,
    [values, rejections]: [Matrices<'_>; 2],
    vectors: Option<Matrices<'_>>,
) -> Result<()> {
    let (batch, n) = (t.entries.shape.batch, t.entries.shape.size() / 2);
    let (leaves, order) = vectors.map_or((batch, n), |vectors| (vectors.shape.batch, vectors.shape.rows));
    let (name, rows, threads) = if vectors.is_some() {
        ("solve_leaves", LEAF_ROWS, order.div_ceil(LEAF_ROWS))
    } else {
        ("find_values", 0, 1)
    };
    let arguments = LeafArguments {
        tridiagonal: t.entries.into(),
        bounds: t.bounds.into(),
        values: values.into(),
        vectors: vectors.into(),
        rejections: rejections.into(),
        batch: batch as u32,
        n: n as u32,
        padded: (leaves / batch * order) as u32,
        order: order as u32,
    };
    let shape = LaunchShape::blocks((leaves * threads).div_ceil(32), 32)
        .with_shared_memory((32 * (rows + 2) * order * launcher.dtype.real().size()) as u32);
    launcher.clear(rejections)?;
    // SAFETY: as the caller promises, and each thread has its share of a leaf.
    unsafe { launcher.launch(kernel(launcher.dtype), name, shape, arguments) }
}
