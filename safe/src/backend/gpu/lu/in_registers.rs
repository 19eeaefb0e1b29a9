//! Eliminations of matrices that fit in the registers of one thread group, in one launch.

use super::outputs::LuOutputs;
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{
    In, Kernel, Launcher, Matrices, Out, Outcomes, Real, Scalar, Statuses, Systems, TileLayout, TileOrder,
    cuda_struct, kernel_file,
};
use crate::backend::{RightHandSides, shift_count};
use crate::cuda::LaunchShape;
use crate::types::{Code, DType, shared_enum};
use crate::{Result, Shape};

shared_enum! {
    /// What an elimination produces.
    pub(super) enum Goal: u32 {
        Inverse = 0,
        Lu = 1,
        Solve = 2,
    }
}

kernel_file! {
    struct EliminateParameters for "eliminate.cu" declares [Goal, EliminateArguments] {
        n: usize,
        is_exact: bool,
        lanes: usize,
        warps: usize,
        threads: usize,
        shares_pivot_row: bool,
        pitch: usize,
        stride: usize,
        goal: Goal,
    }
}

kernel_file! {
    struct Invert2x2Parameters for "invert_2x2.cu" declares [Invert2x2Arguments] {
        threads: usize,
        per_thread: usize,
    }
}

cuda_struct! {
    struct EliminateArguments {
        /// The inverses or the factors.
        out: Out<Scalar>,
        a: In<Scalar>,
        /// For a solve.
        systems: Systems,
        batch: usize,
        n: i32,
        /// This field and the next four are only for LU.
        pivots: Out<i32>,
        verdicts: Out<Code>,
        /// Whether the shifts and the roundings are written.
        keeps_shifts: bool,
        shifts: Out<i16>,
        roundings: Out<Real>,
        outcomes: Outcomes,
    }

    struct Invert2x2Arguments {
        x: Out<Scalar>,
        a: In<Scalar>,
        batch: usize,
        outcomes: Outcomes,
    }
}

impl EliminateArguments {
    /// The arguments of an inverse, which the other goals add to.
    fn new(out: Matrices<'_>, a: Matrices<'_>, statuses: Statuses<'_>) -> Self {
        Self {
            out: out.into(),
            a: a.into(),
            systems: Systems::new(out, RightHandSides::Identity),
            batch: a.shape.batch,
            n: a.shape.rows as i32,
            pivots: None.into(),
            verdicts: None.into(),
            keeps_shifts: false,
            shifts: None.into(),
            roundings: None.into(),
            outcomes: statuses.into(),
        }
    }
}

/// A launch of `eliminate.cu` for one goal and one shape.
#[derive(Debug)]
pub(super) struct Elimination {
    pub(super) kernel: Kernel,
    shape: LaunchShape,
}

impl Elimination {
    pub(super) fn plan(card: &Card, dtype: DType, a: Shape, goal: Goal) -> Option<Self> {
        let order @ TileOrder { n, is_exact } = card.tile_order(a.rows, a.batch)?;
        let group = card.elimination_group(dtype, order)?;
        // The order of the pivot rows and any shifts lie behind each tile, in 16-bit numbers.
        let shifts = if matches!(goal, Goal::Lu) { shift_count(n) } else { 1 };
        let layout = TileLayout::new(dtype, group, n, n, 2 * (n + shifts));
        let parameters = EliminateParameters {
            n,
            // An order that has a size class to itself is a compile-time constant, but still uses the thread
            // group for small problems.
            is_exact: is_exact || card.has_own_class(a.rows),
            lanes: group.lanes,
            warps: group.warps,
            threads: group.threads,
            shares_pivot_row: card.shares_pivot_row(dtype, order, group),
            pitch: layout.pitch,
            stride: layout.stride,
            goal,
        };
        card.can_run(layout.shared_bytes)
            .then(|| Self { kernel: parameters.kernel(dtype), shape: layout.launch_shape(a.batch) })
    }

    /// `x` may be `a`. For a matrix that is left as a suspect, `x` gets a copy of the input.
    pub(super) fn invert(
        self,
        launcher: Launcher<'_>,
        x: Matrices<'_>,
        a: Matrices<'_>,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        // SAFETY: the plan is for inverses of the shape of `a`, which `x` has too.
        unsafe {
            launcher.launch(self.kernel, "eliminate", self.shape, EliminateArguments::new(x, a, statuses))
        }
    }

    pub(super) fn solve(
        self,
        launcher: Launcher<'_>,
        x: Matrices<'_>,
        a: Matrices<'_>,
        b: Matrices<'_>,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        let arguments = EliminateArguments {
            systems: Systems::new(x, RightHandSides::Columns(b)),
            ..EliminateArguments::new(x, a, statuses)
        };
        // SAFETY: the plan is for solves with the shape of `a`, whose batch `x` has and `b` fits.
        unsafe { launcher.launch(self.kernel, "eliminate", self.shape, arguments) }
    }

    pub(super) fn factor(
        self,
        launcher: Launcher<'_>,
        outputs: LuOutputs<'_>,
        a: Matrices<'_>,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        let arguments = EliminateArguments {
            pivots: outputs.pivots.into(),
            verdicts: outputs.verdicts.into(),
            keeps_shifts: outputs.scaling.is_some(),
            shifts: outputs.scaling.map(|scaling| scaling.shifts).into(),
            roundings: outputs.scaling.map(|scaling| scaling.roundings).into(),
            ..EliminateArguments::new(outputs.lu, a, statuses)
        };
        // SAFETY: the plan is for factors of the shape of `a`, and each output has room for each matrix.
        unsafe { launcher.launch(self.kernel, "eliminate", self.shape, arguments) }
    }
}

/// A launch of `invert_2x2.cu`, in which a thread inverts whole matrices.
#[derive(Debug)]
pub(super) struct Inversion2x2(Invert2x2Parameters);

impl Inversion2x2 {
    pub(super) fn plan(card: &Card, dtype: DType, batch: usize) -> Option<Self> {
        let [threads, per_thread] = card.inverse_2x2_shape(dtype, batch)?;
        card.can_run(0).then_some(Self(Invert2x2Parameters { threads, per_thread }))
    }

    pub(super) fn kernel(&self, dtype: DType) -> Kernel {
        self.0.kernel(dtype)
    }

    /// `x` may be `a`. Both start on multiples of 16 bytes.
    pub(super) fn invert(
        self,
        launcher: Launcher<'_>,
        x: Matrices<'_>,
        a: Matrices<'_>,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        let (Invert2x2Parameters { threads, per_thread }, batch) = (self.0, a.shape.batch);
        let shape = LaunchShape::blocks(batch.div_ceil(threads * per_thread), threads as u32);
        let arguments = Invert2x2Arguments { x: x.into(), a: a.into(), batch, outcomes: statuses.into() };
        // SAFETY: both have this batch of aligned matrices of order 2, and each matrix has a code.
        unsafe { launcher.launch(self.0.kernel(launcher.dtype), "invert_2x2", shape, arguments) }
    }
}
