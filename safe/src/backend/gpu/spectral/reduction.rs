//! Householder's reduction of Hermitian matrices to real tridiagonal ones.

use super::stage::{Holder, Stage, padded_rows, stages};
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{
    In, Kernel, Launcher, Matrices, Out, Real, Scalar, Void, cuda_struct, distinct, kernel_file,
};
use crate::backend::gpu::product::Structure;
use crate::backend::gpu::vendor::Gemm;
use crate::cuda::LaunchShape;
use crate::types::{DType, Op};
use crate::{Result, Shape};

/// Between stages, each column starts a line of the cache.
const LINE_BYTES: usize = 128;

kernel_file! {
    struct ReductionParameters for "reduction.cu" declares [Holder, ReductionArguments] {
        holder: Holder,
    }
}

cuda_struct! {
    struct ReductionArguments {
        a: In<Scalar>,
        largest_in_columns: In<Real>,
        largest: Out<Real>,
        tridiagonal: Out<Real>,
        bounds: Out<Real>,
        /// Each of these three is null if it is not wanted.
        v: Out<Scalar>,
        u: Out<Scalar>,
        taus: Out<Scalar>,
        /// The matrices between stages.
        trailing: Out<Scalar>,
        /// Two sets of `slot_count` messages for each matrix, and the factors of its panel. All are 0 at
        /// first.
        slots: Out<Void>,
        left: Out<Scalar>,
        right: Out<Scalar>,
        batch: usize,
        n: i32,
        trailing_pitch: i32,
        slot_count: i32,
        /// The rows and columns that earlier stages have finished.
        first: i32,
        /// The rest are those of `Stage` and its layout.
        steps: i32,
        order: i32,
        blocks: i32,
        team_bits: i32,
        columns_offset: i32,
        pitch: i32,
        stride: i32,
    }
}

/// Real tridiagonal matrices.
#[derive(Clone, Copy)]
pub(super) struct Tridiagonal<'a> {
    /// Column k has the diagonal entry k, and the one below it.
    pub(super) entries: Matrices<'a>,
    /// No eigenvalue of a matrix is larger in magnitude than its bound.
    pub(super) bounds: Matrices<'a>,
}

/// The parts of Q that are wanted. Column k of V has its 1 in row k, and the rows above that are not written.
#[derive(Clone, Copy, Default)]
pub(super) struct Reflectors<'a> {
    pub(super) v: Option<Matrices<'a>>,
    /// V · diag(τ̄).
    pub(super) u: Option<Matrices<'a>>,
    pub(super) taus: Option<Matrices<'a>>,
}

#[derive(Debug)]
pub(super) struct Plan {
    stages: Vec<Stage>,
}

fn kernel_for(dtype: DType, holder: Holder) -> Kernel {
    ReductionParameters { holder }.kernel(dtype)
}

impl Plan {
    pub(super) fn new(card: &Card, dtype: DType, a: Shape) -> Option<Self> {
        stages(card, dtype, a).map(|stages| Self { stages })
    }

    pub(super) fn kernels(&self, dtype: DType) -> Vec<Kernel> {
        distinct(self.stages.iter().map(|stage| kernel_for(dtype, stage.layout.holder)))
    }

    /// Reduces each matrix of `a`, scaled by the power of two that brings its `largest` entry near 1. It
    /// writes that entry too.
    ///
    /// # Safety
    /// The plan is for the order of `a` and at least its batch. All others fit it.
    pub(super) unsafe fn reduce(
        &self,
        launcher: Launcher<'_>,
        [a, largest]: [Matrices<'_>; 2],
        out: Tridiagonal<'_>,
        reflectors: Reflectors<'_>,
    ) -> Result<()> {
        let (dtype, Shape { batch, rows: n, .. }) = (launcher.dtype, a.shape);
        let largest_in_columns = launcher.real().matrices((batch, n, 1))?;
        launcher.find_largest_in_columns(largest_in_columns.matrices(), a)?;
        let trailing_pitch =
            if self.stages.len() > 1 { n.next_multiple_of(LINE_BYTES / dtype.size()) } else { 0 };
        let trailing = launcher.intermediate((batch, trailing_pitch, n).into())?;
        let trailing = trailing.matrices();

        for &Stage { layout, steps } in &self.stages {
            let (first, order, rows) = (n - layout.order, layout.order, padded_rows(dtype, layout.order));
            let width = if layout.holder == Holder::GlobalMemory { 2 * steps } else { 0 };
            let slot_count = if layout.is_cooperative() { order + width } else { 0 };
            let lens = [4 * slot_count, width * rows, width * order].map(|len| batch * len);
            let memory = launcher.intermediate((lens.iter().sum(), 1, 1).into())?;
            let memory = memory.matrices();
            if layout.is_cooperative() {
                launcher.clear(memory)?;
            }
            let right = memory.slice(lens[0]..lens[0] + lens[1]).reshaped((batch, rows, width));
            let left = memory.slice(lens[0] + lens[1]..memory.len()).reshaped((batch, width, order));
            let arguments = ReductionArguments {
                a: a.into(),
                largest_in_columns: largest_in_columns.matrices().into(),
                largest: largest.into(),
                tridiagonal: out.entries.into(),
                bounds: out.bounds.into(),
                v: reflectors.v.into(),
                u: reflectors.u.into(),
                taus: reflectors.taus.into(),
                trailing: trailing.into(),
                slots: memory.into(),
                left: left.into(),
                right: right.into(),
                batch,
                n: n as i32,
                trailing_pitch: trailing_pitch as i32,
                slot_count: slot_count as i32,
                first: first as i32,
                steps: steps as i32,
                order: order as i32,
                blocks: layout.blocks as i32,
                team_bits: layout.teams.ilog2() as i32,
                columns_offset: layout.columns_offset as i32,
                pitch: layout.pitch as i32,
                stride: layout.stride as i32,
            };
            let shape = LaunchShape::blocks(layout.all_blocks(batch), layout.threads as u32)
                .with_shared_memory(layout.shared_bytes as u32)
                .cooperating(layout.is_cooperative());
            // SAFETY: as the caller promises. Each block has a column until the stage ends, and room for all
            // of its own. Blocks that wait for each other are resident together.
            unsafe {
                launcher.launch(kernel_for(dtype, layout.holder), "reduce_to_tridiagonal", shape, arguments)
            }?;

            if width > 0 {
                let panel = [left.submatrix(0, steps), right.submatrix(steps, 0)]
                    .map(|factor| factor.read_as(Op::Adjoint));
                let rest = trailing.submatrix(first + steps, first + steps);
                let update = Gemm::subtraction(rest, panel, [order - steps, order - steps, width], batch);
                // SAFETY: these are the rows and columns after the stage's, and the panel has its own memory.
                unsafe { launcher.multiply_submatrices(update, Structure::DENSE) }?;
            }
        }
        Ok(())
    }
}
