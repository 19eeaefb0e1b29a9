//! The screen for the eliminations that work in global memory.

use crate::backend::Reduction;
use crate::backend::gpu::launch::{
    CudaStruct, In, Launcher, Matrices, Out, Real, Scalar, Workspace, cuda_struct, lanes_for,
    precompiled_file,
};
use crate::backend::shift_count;
use crate::cuda::LaunchShape;
use crate::types::Code;
use crate::{Result, Shape};

precompiled_file!(FILE for "judge" declares [JudgePivotsArguments, JudgeConditionArguments, CopyWithProbesArguments]);

/// The number of pseudo-random right-hand sides whose solutions estimate the norm of an inverse. A single one
/// is nearly orthogonal to the dominant direction in about one matrix of a hundred.
pub(crate) const PROBES: usize = 3;

cuda_struct! {
    struct JudgePivotsArguments {
        pivots: In<Scalar>,
        /// The elements from one matrix's pivots to the next one's, and from one pivot to the next.
        pivots_stride: usize,
        pivots_step: usize,
        are_reciprocals: bool,
        column_sizes: In<Real>,
        codes: In<Code>,
        verdicts: Out<Code>,
        /// It may be null.
        roundings: Out<Real>,
        batch: usize,
        n: i32,
        jury_size: i32,
    }

    struct JudgeConditionArguments {
        witnesses: In<Real>,
        witnesses_stride: usize,
        witness_count: usize,
        /// The code of each inverse, or null for a solve.
        inverse_codes: In<Code>,
        roundings: In<Real>,
        shifts: Out<i16>,
        verdicts: Out<Code>,
        batch: usize,
        n: i32,
        jury_size: i32,
    }

    /// The counts are in elements.
    struct CopyWithProbesArguments {
        out: Out<Scalar>,
        count: usize,
        size: usize,
        source: In<Scalar>,
        source_stride: usize,
        copied: usize,
    }
}

/// What is kept with results whose equilibration is not undone.
#[derive(Clone, Copy)]
pub(crate) struct Scaling<'a> {
    /// Each matrix has [`shift_count`] numbers of type `i16`.
    pub(crate) shifts: Matrices<'a>,
    /// An estimate of each elimination's backward error, in unit roundoffs.
    pub(crate) roundings: Matrices<'a>,
}

/// What the screen keeps for each matrix of a batch.
pub(crate) struct Records {
    verdicts: Workspace,
    shifts: Workspace,
    roundings: Workspace,
}

impl Records {
    pub(crate) fn new(launcher: Launcher<'_>, a: Shape) -> Result<Self> {
        Ok(Self {
            verdicts: launcher.workspace((a.batch, 1, 1), 1)?,
            shifts: launcher.workspace((a.batch, shift_count(a.rows), 1), size_of::<i16>())?,
            roundings: launcher.real().matrices((a.batch, 1, 1))?,
        })
    }

    pub(crate) fn verdicts(&self) -> Matrices<'_> {
        self.verdicts.matrices()
    }

    pub(crate) fn scaling(&self) -> Scaling<'_> {
        Scaling { shifts: self.shifts.matrices(), roundings: self.roundings.matrices() }
    }
}

/// Where the pivots of an elimination are found.
#[derive(Clone, Copy)]
pub(crate) enum Pivots<'a> {
    DiagonalOf(Matrices<'a>),
    /// One column for each matrix.
    Reciprocals(Matrices<'a>),
}

/// The numbers from which the norm of each inverse is estimated.
#[derive(Clone, Copy)]
pub(super) enum Witnesses<'a> {
    /// The norm of each column of the inverses, which have these codes.
    Norms { norms: Matrices<'a>, codes: Matrices<'a> },
    /// The last [`PROBES`] columns of these solutions.
    Probes(Matrices<'a>),
}

/// The threads that reduce `len` numbers for one matrix. Above 32, they are a whole block.
fn jury_size(len: usize) -> usize {
    if len <= 128 { lanes_for(len) } else { len.div_ceil(2).next_power_of_two().min(1024) }
}

fn juries(batch: usize, len: usize) -> LaunchShape {
    match jury_size(len) {
        lanes @ ..=32 => LaunchShape::for_elements(batch * lanes),
        threads => LaunchShape::blocks(batch, threads as u32),
    }
}

impl Launcher<'_> {
    /// The largest magnitude in each column of `a`.
    pub(in crate::backend::gpu) fn column_sizes(self, a: Matrices<'_>) -> Result<Workspace> {
        self.reduce_columns(a, Reduction::MaxAbs)
    }

    pub(super) fn reduce_columns(self, a: Matrices<'_>, reduction: Reduction) -> Result<Workspace> {
        let results = self.real().matrices((a.shape.batch, a.shape.cols, 1))?;
        self.reduce(results.matrices(), a, a.shape.rows, 1, reduction).map(|()| results)
    }

    /// Writes the verdicts, which are the `codes` unless a pivot has grown.
    pub(in crate::backend::gpu) fn judge_pivots(
        self,
        pivots: Pivots<'_>,
        column_sizes: Matrices<'_>,
        codes: Matrices<'_>,
        verdicts: Matrices<'_>,
        roundings: Option<Matrices<'_>>,
    ) -> Result<()> {
        let Shape { batch, rows: n, .. } = column_sizes.shape;
        let (stored, pivots_step) = match pivots {
            Pivots::DiagonalOf(lu) => (lu, n + 1),
            Pivots::Reciprocals(reciprocals) => (reciprocals, 1),
        };
        let arguments = JudgePivotsArguments {
            pivots: stored.into(),
            pivots_stride: stored.shape.size(),
            pivots_step,
            are_reciprocals: matches!(pivots, Pivots::Reciprocals(_)),
            column_sizes: column_sizes.into(),
            codes: codes.into(),
            verdicts: verdicts.into(),
            roundings: roundings.into(),
            batch,
            n: n as i32,
            jury_size: jury_size(n) as i32,
        };
        // SAFETY: each matrix has n pivots and sizes, and one of each of the others.
        unsafe { self.launch_early("judge_pivots", juries(batch, n), arguments) }
    }

    /// Updates the verdicts from `judge_pivots` with the estimate of each matrix's condition.
    pub(super) fn judge_condition(self, witnesses: Witnesses<'_>, records: &Records) -> Result<()> {
        let parts = self.dtype.size() / self.dtype.real().size();
        let (shape, start, stride, count, inverse_codes) = match witnesses {
            Witnesses::Norms { norms, codes } => {
                (norms.shape, norms.address(), norms.shape.rows, norms.shape.rows, Some(codes))
            }
            Witnesses::Probes(x) => {
                let start = x.entry(0, x.shape.cols - PROBES);
                (x.shape, start, x.shape.size() * parts, PROBES * x.shape.rows * parts, None)
            }
        };
        let arguments = JudgeConditionArguments {
            witnesses: start.into(),
            witnesses_stride: stride,
            witness_count: count,
            inverse_codes: inverse_codes.into(),
            roundings: records.scaling().roundings.into(),
            shifts: records.scaling().shifts.into(),
            verdicts: records.verdicts().into(),
            batch: shape.batch,
            n: shape.rows as i32,
            jury_size: jury_size(count) as i32,
        };
        // SAFETY: the witnesses of each matrix lie within it, and the records have the same batch and order.
        unsafe { self.launch_early("judge_condition", juries(shape.batch, count), arguments) }
    }

    /// Copies the leading columns of `source`, if there is one, and fills the rest of `out` with probes.
    pub(in crate::backend::gpu) fn copy_with_probes(
        self,
        out: Matrices<'_>,
        source: Option<Matrices<'_>>,
    ) -> Result<()> {
        let arguments = CopyWithProbesArguments {
            out: out.into(),
            count: out.len(),
            size: out.shape.size(),
            source: source.into(),
            source_stride: source.map_or(0, Matrices::stride),
            copied: source.map_or(0, |source| source.shape.size()),
        };
        // SAFETY: the source has the rows of `out`, and its batch or one matrix. No more than its size is
        // read.
        unsafe { self.launch_early("copy_with_probes", LaunchShape::for_elements(out.len()), arguments) }
    }

    /// Uses programmatic dependent launch, since these kernels take less time than an ordinary launch.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    unsafe fn launch_early(self, name: &str, shape: LaunchShape, arguments: impl CudaStruct) -> Result<()> {
        let shape = shape.starting_early(self.card().starts_early());
        // SAFETY: as the caller promises. Each of them awaits the kernel before it.
        unsafe { self.launch(FILE.kernel(self.dtype), name, shape, arguments) }
    }
}
