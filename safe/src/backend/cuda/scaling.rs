//! Launches of the kernels in `scaling.cuh`, which keep the blocked and the vendor's routines in range.

use super::Substitution;
use super::catalogue::Kernel;
use super::job::{Job, Outcome, Slab, Workspace, nullable};
use super::support::{Part, lanes_for};
use crate::Result;
use crate::backend::{Op, shift_count};
use crate::cuda::{Arg, LaunchShape};
use bytemuck::{Pod, Zeroable};

/// What a scaled matrix is factored for. `scaling.cuh` has the same numbers.
#[derive(Clone, Copy)]
pub(super) enum ScaledFor {
    Solving = 0,
    Lu = 1,
    Cholesky = 2,
    Inverse = 3,
}

/// The kernels' `SquareBatch`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct SquareBatch {
    a: u64,
    batch: u64,
    shifts: u64,
    codes: u64,
    n: i32,
    per_block: u32,
    purpose: u32,
    unused: u32,
}

/// The kernels' `Sides`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct SidesArgument {
    x: u64,
    b: u64,
    b_stride: u64,
    batch: u64,
    cols: u64,
    factor_shifts: u64,
    side_shifts: u64,
    factor_step: i32,
    n: i32,
    lane_count: i32,
    unused: i32,
}

impl SidesArgument {
    fn new(task: &Substitution<'_>, side_shifts: Slab<'_>) -> Self {
        let shape = task.x.shape;
        Self {
            x: task.x.entry(0, 0),
            b: nullable(task.b),
            b_stride: task.b.map_or(0, Slab::stride) as u64,
            batch: shape.batch as u64,
            cols: shape.cols as u64,
            factor_shifts: nullable(task.factors.shifts()),
            side_shifts: side_shifts.entry(0, 0),
            factor_step: (task.a.shape.batch > 1).into(),
            n: shape.rows as i32,
            lane_count: lanes_for(shape.rows) as i32,
            unused: 0,
        }
    }

    fn threads(&self) -> usize {
        (self.batch * self.cols) as usize * self.lane_count as usize
    }
}

/// The kernels' `Factors`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct FactorsArgument {
    start: u64,
    pitch: u64,
    n: i32,
    form: u32,
    part: u32,
    op: u32,
    pivots: u64,
}

impl Job<'_> {
    /// Room for the shifts of the square matrices `a`.
    pub(super) fn shifts_for(self, a: Slab<'_>) -> Result<Workspace> {
        self.workspace((a.shape.batch, shift_count(a.shape.rows), 1), size_of::<i16>())
    }

    /// Starts a factorisation: copies the square `a` to `copy`, which may be `a`, marks the matrices that
    /// are not finite, and equilibrates those with extreme entries.
    pub(super) fn screen_and_equilibrate(
        self,
        copy: Slab<'_>,
        a: Slab<'_>,
        purpose: ScaledFor,
        shifts: Slab<'_>,
        codes: Slab<'_>,
    ) -> Result<()> {
        let part = match purpose {
            ScaledFor::Solving | ScaledFor::Lu | ScaledFor::Inverse => Part::WHOLE,
            ScaledFor::Cholesky => Part::HERMITIAN,
        };
        self.clear(shifts)?;
        let args = (copy, a, a.len(), a.shape.rows, part.0, shifts);
        // SAFETY: both have the same square shape, and each matrix has its shifts.
        unsafe { self.support("screen_input", a.len().div_ceil(4), args) }?;

        let (matrices, shape) = self.square_batch(copy, purpose, shifts, codes);
        // SAFETY: the matrices are square, and each has its shifts and its code.
        unsafe {
            self.launch(Kernel::support(self.kind), "equilibrate_flagged", shape, (Arg::plain(&matrices),))
        }
    }

    /// Ends a factorisation or an inversion: scales the results back, and fills the failed ones with NaN.
    pub(super) fn finish_factoring(
        self,
        x: Slab<'_>,
        purpose: ScaledFor,
        shifts: Slab<'_>,
        outcome: Outcome<'_>,
    ) -> Result<()> {
        let (matrices, shape) = self.square_batch(x, purpose, shifts, outcome.codes);
        let args = (Arg::plain(&matrices), outcome.alarm);
        // SAFETY: the matrices are square, and each has its shifts and its code.
        unsafe { self.launch(Kernel::support(self.kind), "finish_factoring", shape, args) }
    }

    fn square_batch(
        self,
        a: Slab<'_>,
        purpose: ScaledFor,
        shifts: Slab<'_>,
        codes: Slab<'_>,
    ) -> (SquareBatch, LaunchShape) {
        let (batch, n) = (a.shape.batch, a.shape.rows);
        let threads = if n <= 64 { 128 } else { 1024 };
        let per_block = batch.div_ceil(4 * self.multiprocessors()).min(threads);
        let matrices = SquareBatch {
            a: a.entry(0, 0),
            batch: batch as u64,
            shifts: shifts.entry(0, 0),
            codes: codes.entry(0, 0),
            n: n as i32,
            per_block: per_block as u32,
            purpose: purpose as u32,
            unused: 0,
        };
        (matrices, LaunchShape::blocks(batch.div_ceil(per_block), threads as u32))
    }

    /// Copies the right-hand sides, which must be given, to `x`. Extreme columns are scaled on the way.
    pub(super) fn scale_sides(self, task: &Substitution<'_>, side_shifts: Slab<'_>) -> Result<()> {
        let sides = SidesArgument::new(task, side_shifts);
        // SAFETY: the extents are those of `x`, which `b` and the factors fit, and each column has a shift.
        unsafe { self.support("scale_sides", sides.threads(), (Arg::plain(&sides),)) }
    }

    /// Scales the solutions back, solves again those that went out of range, and marks the failures.
    pub(super) fn finish_solutions(
        self,
        task: &Substitution<'_>,
        side_shifts: Slab<'_>,
        factor_codes: Slab<'_>,
        codes: Slab<'_>,
    ) -> Result<()> {
        let sides = SidesArgument::new(task, side_shifts);
        let (form, part, op): (usize, Part, Op) = task.factors.reading();
        let factors = FactorsArgument {
            start: task.a.entry(0, 0),
            pitch: task.a.shape.rows as u64,
            n: task.a.shape.rows as i32,
            form: form as u32,
            part: part.0,
            op: op as u32,
            pivots: nullable(task.factors.pivots()),
        };
        let args = (Arg::plain(&sides), Arg::plain(&factors), factor_codes, codes);
        // SAFETY: as in `scale_sides`; each factor and each solution has a code, and the pivots are in range.
        unsafe { self.support("finish_solutions", sides.threads(), args) }
    }
}
