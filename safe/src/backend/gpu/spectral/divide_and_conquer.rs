//! The eigenvalues and eigenvectors of real tridiagonal matrices. Deflation changes no shape, so nothing
//! waits for the device.

use super::leaves;
use super::reduction::Tridiagonal;
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{
    In, Kernel, Launcher, Matrices, Out, Real, Scalar, Void, cuda_struct, kernel_file, lanes_for,
};
use crate::backend::gpu::product::Structure;
use crate::backend::gpu::vendor::Gemm;
use crate::cuda::LaunchShape;
use crate::types::DType;
use crate::{Result, Shape};

const THREADS: usize = 128;
/// The bytes of a merge's state and of an `Entry` for each row, as in `divide_and_conquer.cu`.
const STATE_BYTES: usize = 88;
const ENTRY_BYTES: usize = 24;

kernel_file! {
    struct MergeParameters for "divide_and_conquer.cu" declares [MergeArguments, CollectArguments] {
        threads: usize,
    }
}

cuda_struct! {
    struct MergeArguments {
        tridiagonal: In<Real>,
        bounds: In<Real>,
        /// The eigenvectors of the halves.
        vectors: In<Real>,
        /// S.
        out: Out<Real>,
        /// It starts with the eigenvalues.
        state: Out<Void>,
        /// The poles of each merge.
        counts: Out<i32>,
        rejections: Out<i32>,
        batch: u32,
        n: u32,
        padded: u32,
        /// The order of two halves together.
        order: u32,
        lanes: u32,
    }

    struct CollectArguments {
        values: Out<Real>,
        out: Out<Scalar>,
        state: In<Void>,
        vectors: In<Real>,
        batch: u32,
        n: u32,
        padded: u32,
        lanes: u32,
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub(super) kernel: Kernel,
    leaf_order: usize,
    levels: u32,
}

impl Plan {
    pub(super) fn new(card: &Card, dtype: DType, a @ Shape { rows: n, .. }: Shape) -> Option<Self> {
        let leaves = n.div_ceil(card.largest_leaf(dtype, a)).next_power_of_two();
        let plan = Self {
            kernel: MergeParameters { threads: THREADS }.kernel(dtype),
            leaf_order: n.div_ceil(leaves),
            levels: leaves.ilog2(),
        };
        card.can_run(plan.padded() * ENTRY_BYTES).then_some(plan)
    }

    fn padded(self) -> usize {
        self.leaf_order << self.levels
    }

    /// The intermediate vectors of one matrix.
    pub(super) fn matrix_bytes(self, dtype: DType) -> usize {
        3 * self.padded().pow(2) * dtype.real().size()
    }

    /// Writes the rising `values` and their `vectors`, which have the operation's element type. `rejections`
    /// gets a 1 for each matrix that does not converge, and 0 for the others.
    ///
    /// # Safety
    /// The plan is for the order of these matrices, which all outputs fit.
    pub(super) unsafe fn solve(
        self,
        launcher: Launcher<'_>,
        t: Tridiagonal<'_>,
        [values, rejections]: [Matrices<'_>; 2],
        vectors: Matrices<'_>,
    ) -> Result<()> {
        let (Shape { batch, rows: n, .. }, padded, real) = (values.shape, self.padded(), launcher.real());
        let rows = batch * padded;
        let state = launcher.workspace((rows, 1), STATE_BYTES)?;
        let counts = launcher.workspace((rows / self.leaf_order, 1), size_of::<i32>())?;
        // The vectors of one level and of the next take turns in the first two parts. The third has S.
        let memory = real.intermediate((3 * rows * padded, 1, 1).into())?;
        let part = |number: usize, order: usize| {
            let start = number * rows * padded;
            memory.matrices().slice(start..start + rows * order).reshaped((rows / order, order, order))
        };
        let threads = |count: usize| LaunchShape::blocks(count.div_ceil(THREADS), THREADS as u32);
        // SAFETY: as the caller promises. The state starts with room for the values.
        unsafe {
            leaves::solve(launcher, t, [state.matrices(), rejections], Some(part(0, self.leaf_order)))
        }?;

        for level in 1..=self.levels as usize {
            let (order, half) = (self.leaf_order << level, self.leaf_order << (level - 1));
            let (halves, s, merged) = (part((level - 1) % 2, half), part(2, order), part(level % 2, order));
            let (merges, lanes) = (rows / order, launcher.card().lanes_for_root(rows, order));
            let arguments = MergeArguments {
                tridiagonal: t.entries.into(),
                bounds: t.bounds.into(),
                vectors: halves.into(),
                out: s.into(),
                state: state.matrices().into(),
                counts: counts.matrices().into(),
                rejections: rejections.into(),
                batch: batch as u32,
                n: n as u32,
                padded: padded as u32,
                order: order as u32,
                lanes: lanes as u32,
            };
            // The lanes of a column write whole sectors.
            let writing_lanes = lanes.max(32 / real.dtype.size());
            let deflating = threads(merges * THREADS).with_shared_memory((order * ENTRY_BYTES) as u32);
            let product = |first: usize| {
                Gemm::product(
                    merged.submatrix(first, 0),
                    [halves.reshaped((merges, half, order)).submatrix(0, first), s.submatrix(first, 0)],
                    [half, order, half],
                    merges,
                )
            };
            // SAFETY: the three parts of the memory are disjoint, and each has the shape that its kernels
            // take.
            unsafe {
                launcher.launch(self.kernel, "deflate", deflating, arguments)?;
                for (name, lanes) in
                    [("find_roots", lanes), ("correct_weights", lanes), ("form_vectors", writing_lanes)]
                {
                    let arguments = MergeArguments { lanes: lanes as u32, ..arguments };
                    launcher.launch(self.kernel, name, threads(rows * lanes), arguments)?;
                }
                [0, half]
                    .into_iter()
                    .try_for_each(|first| real.multiply_submatrices(product(first), Structure::DENSE))?;
            }
        }

        let arguments = CollectArguments {
            values: values.into(),
            out: vectors.into(),
            state: state.matrices().into(),
            vectors: part(self.levels as usize % 2, padded).into(),
            batch: batch as u32,
            n: n as u32,
            padded: padded as u32,
            lanes: lanes_for(n) as u32,
        };
        // SAFETY: as the caller promises.
        unsafe { launcher.launch(self.kernel, "collect", threads(values.len() * lanes_for(n)), arguments) }
    }
}
