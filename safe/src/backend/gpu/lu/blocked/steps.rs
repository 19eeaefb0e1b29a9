//! The two steps of a blocked elimination: factoring a panel, and updating other columns with it.

use super::tuning::{Blocking, UpdateShape};
use crate::backend::gpu::launch::{
    In, Kernel, Launcher, Matrices, Out, Scalar, Submatrix, SubmatrixBatch, cuda_struct, kernel_file, runs,
};
use crate::backend::gpu::product::Structure;
use crate::backend::gpu::substitute;
use crate::backend::gpu::vendor::Gemm;
use crate::cuda::LaunchShape;
use crate::types::{Code, DType, shared_enum};
use crate::{Result, Shape, Triangle};
use std::ops::Range;

shared_enum! {
    /// Which rows a panel eliminates: those below each pivot, or all the others.
    pub(crate) enum Method: u32 {
        Lu = 0,
        GaussJordan = 1,
    }
}

shared_enum! {
    /// The columns that an update works on.
    pub(super) enum Target: u32 {
        /// Columns of an LU factorisation.
        Lu = 0,
        /// Columns of the block that a Gauss-Jordan elimination is factoring.
        Block = 1,
        /// Columns of the matrix that a Gauss-Jordan elimination is inverting.
        Inverse = 2,
    }
}

shared_enum! {
    /// The last of an update's three moves that the kernel makes. Other kernels make the rest.
    enum Reach: u32 {
        Swaps = 0,
        Solve = 1,
        Product = 2,
    }
}

kernel_file! {
    struct PanelParameters for "panel.cu" declares [Method, PanelArguments] {
        method: Method,
        width: usize,
        rows: usize,
        threads: usize,
        most_blocks: usize,
        stages: usize,
    }
}

kernel_file! {
    struct UpdateParameters for "update.cu" declares [Target, Reach, Steps, UpdateArguments] {
        depth: usize,
        columns: usize,
        threads: usize,
        reach: Reach,
        rows: usize,
    }
}

cuda_struct! {
    struct PanelArguments {
        /// Where the factored panel goes.
        target: SubmatrixBatch,
        /// Where the panel is read from, which may be the target.
        source: SubmatrixBatch,
        /// Where Gauss-Jordan elimination keeps the panel's unit triangle.
        lower: SubmatrixBatch,
        n: i32,
        /// The panel's first elimination step.
        first: i32,
        width: i32,
        /// The blocks that share each panel.
        blocks: i32,
        pivots: Out<i32>,
        /// For Gauss-Jordan elimination, the original position of each row.
        origins: Out<i32>,
        /// For Gauss-Jordan elimination, the reciprocal of each pivot.
        pivot_scales: Out<Scalar>,
        codes: Out<Code>,
    }

    /// The elimination steps that an update applies, and the columns that it applies them to.
    struct Steps {
        n: i32,
        first: i32,
        width: i32,
        cols: i32,
        /// The first step's column, counted from column 0 of `x`. It may be negative.
        first_col: i32,
        target: Target,
    }

    struct UpdateArguments {
        x: SubmatrixBatch,
        /// Where the pivot rows of the columns that are only swapped go.
        swapped_rows: SubmatrixBatch,
        /// Where R goes.
        solved_rows: SubmatrixBatch,
        lower: SubmatrixBatch,
        multipliers: SubmatrixBatch,
        pivots: In<i32>,
        steps: Steps,
        /// The blocks that share each matrix.
        blocks: u32,
    }
}

pub(super) fn panel_kernel(dtype: DType, blocking: Blocking, method: Method) -> Kernel {
    let Blocking { widths: [.., width], rows_per_thread, threads, most_blocks, stages, .. } = blocking;
    PanelParameters { method, width, rows: rows_per_thread, threads, most_blocks, stages }.kernel(dtype)
}

pub(super) fn update_kernel(dtype: DType, shape: UpdateShape) -> Kernel {
    let UpdateShape { depth, columns, threads, rows_per_thread, .. } = shape;
    let reach = match (shape.includes_solve, shape.includes_product) {
        (false, _) => Reach::Swaps,
        (true, false) => Reach::Solve,
        (true, true) => Reach::Product,
    };
    UpdateParameters { depth, columns, threads, reach, rows: rows_per_thread }.kernel(dtype)
}

/// An elimination's method, with the storage that only it needs.
#[derive(Clone, Copy)]
pub(super) enum Scheme<'a> {
    /// L and R stay in the matrix.
    Lu,
    GaussJordan {
        /// The block's unit triangle L.
        lower: Matrices<'a>,
        /// Room for R.
        solved_rows: Matrices<'a>,
        /// The original position of each row.
        origins: Matrices<'a>,
        /// The reciprocal of each pivot, or 1 for a pivot that has failed.
        pivot_scales: Matrices<'a>,
    },
}

/// The elimination of a block of columns. Column 0 of `x` is column `start` of the square matrices.
#[derive(Clone, Copy)]
pub(super) struct BlockElimination<'a> {
    pub(super) launcher: Launcher<'a>,
    pub(super) blocking: Blocking,
    pub(super) x: Matrices<'a>,
    pub(super) start: usize,
    pub(super) pivots: Matrices<'a>,
    pub(super) codes: Matrices<'a>,
    pub(super) scheme: Scheme<'a>,
}

impl<'a> BlockElimination<'a> {
    /// The columns from `first` on.
    fn columns(self, first: usize) -> Submatrix<'a> {
        self.x.submatrix(0, first - self.start)
    }

    /// The part of L whose corner is at this row and column of the whole matrix.
    fn lower(self, row: usize, col: usize) -> Submatrix<'a> {
        let holder = match self.scheme {
            Scheme::Lu => self.x,
            Scheme::GaussJordan { lower, .. } => lower,
        };
        holder.submatrix(row - self.start, col - self.start)
    }

    /// Eliminates `columns` in nested blocks of these `widths`.
    pub(super) fn factor(self, columns: Range<usize>, widths: &[usize]) -> Result<()> {
        let Some((&width, narrower)) = widths.split_first() else {
            return self.panel(columns.clone(), self.columns(columns.start));
        };
        let target = match self.scheme {
            Scheme::Lu => Target::Lu,
            Scheme::GaussJordan { .. } => Target::Block,
        };
        for run in runs(columns.len(), width) {
            let steps = columns.start + run.start..columns.start + run.end;
            self.factor(steps.clone(), narrower)?;
            if steps != columns {
                self.update(steps, self.columns(columns.start), columns.clone(), target)?;
            }
        }
        Ok(())
    }

    /// Factors the columns of `steps`, which it reads from `source`.
    pub(super) fn panel(self, steps: Range<usize>, source: Submatrix<'_>) -> Result<()> {
        let (n, blocking) = (self.x.shape.rows, self.blocking);
        let (method, rows, origins, pivot_scales) = match self.scheme {
            Scheme::Lu => (Method::Lu, n - steps.start, None, None),
            Scheme::GaussJordan { origins, pivot_scales, .. } => {
                (Method::GaussJordan, n, Some(origins), Some(pivot_scales))
            }
        };
        let threads = rows.div_ceil(blocking.rows_per_thread);
        let blocks = threads.div_ceil(blocking.threads).next_power_of_two();
        let threads_per_block = threads.div_ceil(blocks).next_multiple_of(32);
        let shape = LaunchShape::blocks(self.x.shape.batch * blocks, threads_per_block as u32)
            .with_cluster(blocks as u32)
            .starting_early(blocking.starts_early);
        let arguments = PanelArguments {
            target: self.columns(steps.start).into(),
            source: source.into(),
            lower: self.lower(steps.start, steps.start).into(),
            n: n as i32,
            first: steps.start as i32,
            width: steps.len() as i32,
            blocks: blocks as i32,
            pivots: self.pivots.into(),
            origins: origins.into(),
            pivot_scales: pivot_scales.into(),
            codes: self.codes.into(),
        };
        let kernel = panel_kernel(self.launcher.dtype, blocking, method);
        // SAFETY: the submatrices hold these steps' columns, and the threads cover the rows within the
        // kernel's limits. The kernel waits for the one before it.
        unsafe { self.launcher.launch(kernel, "panel", shape, arguments) }
    }

    /// Applies the finished `steps` to `columns`, the first of which is at the corner of `x`.
    pub(super) fn update(
        self,
        steps: Range<usize>,
        x: Submatrix<'_>,
        columns: Range<usize>,
        target: Target,
    ) -> Result<()> {
        self.update_except(steps, x, columns, target, 0..0)
    }

    /// As [`update`](Self::update), but may leave nonsense in the `unwanted` columns, counted from the first.
    pub(super) fn update_except(
        self,
        steps: Range<usize>,
        x: Submatrix<'_>,
        columns: Range<usize>,
        target: Target,
        unwanted: Range<usize>,
    ) -> Result<()> {
        // Even an empty launch would load its kernel, which no plan lists for compiling beforehand.
        if columns.is_empty() {
            return Ok(());
        }
        let (launcher, n, batch, width) = (self.launcher, self.x.shape.rows, self.x.shape.batch, steps.len());
        let lower = self.lower(steps.start, steps.start);
        let multipliers = self.columns(steps.start);
        let solved_rows = match self.scheme {
            Scheme::Lu => x.shifted(steps.start, 0),
            Scheme::GaussJordan { solved_rows, .. } => solved_rows.submatrix(0, 0),
        };
        let swapped_rows = match target {
            Target::Inverse => solved_rows,
            Target::Lu | Target::Block => self.lower(steps.start, columns.start),
        };

        let plan = launcher.card().update_shape(launcher.dtype, (batch, n, columns.len()).into(), width);
        let strips = columns.len().div_ceil(plan.columns);
        let blocks = if plan.includes_solve { strips } else { strips.min(2 * launcher.multiprocessors()) };
        let shape = LaunchShape::blocks(batch * blocks, plan.threads as u32)
            .starting_early(self.blocking.starts_early);
        let arguments = UpdateArguments {
            x: x.into(),
            swapped_rows: swapped_rows.into(),
            solved_rows: solved_rows.into(),
            lower: lower.into(),
            multipliers: multipliers.into(),
            pivots: self.pivots.into(),
            steps: Steps {
                n: n as i32,
                first: steps.start as i32,
                width: width as i32,
                cols: columns.len() as i32,
                first_col: steps.start as i32 - columns.start as i32,
                target,
            },
            blocks: blocks as u32,
        };
        // SAFETY: each submatrix holds the columns that go to it, and the panels left the pivots within
        // range. The kernel waits for the one before it.
        unsafe { launcher.launch(update_kernel(launcher.dtype, plan), "update", shape, arguments) }?;

        // The columns up to the end of the steps only have their rows swapped, except in the inverse.
        let (first_row, first_col) = match target {
            Target::Lu => (steps.end, steps.end.saturating_sub(columns.start)),
            Target::Block => (0, steps.end - columns.start),
            Target::Inverse => (0, 0),
        };
        if plan.includes_product || first_col >= columns.len() {
            return Ok(());
        }
        if !plan.includes_solve {
            let (x, shape) =
                (solved_rows.shifted(0, first_col), (batch, width, columns.len() - first_col).into());
            // SAFETY: the shape fits the submatrices, which are disjoint.
            unsafe { substitute::solve_unit_triangle(launcher, [x, lower], shape, Triangle::UnitLower) }?;
        }
        let wanted = [first_col..unwanted.start, unwanted.end.max(first_col)..columns.len()];
        wanted.into_iter().filter(|cols| !cols.is_empty()).try_for_each(|cols| {
            let gemm = Gemm::subtraction(
                x.shifted(first_row, cols.start),
                [multipliers.shifted(first_row, 0), solved_rows.shifted(0, cols.start)],
                [n - first_row, cols.len(), width],
                batch,
            );
            // SAFETY: the extents fit the submatrices, and the three are disjoint.
            unsafe { launcher.multiply_submatrices(gemm, Structure::DENSE) }
        })
    }
}

/// Splits the batch into the ranges of matrices that are eliminated together.
pub(super) fn groups(launcher: Launcher<'_>, a: Shape) -> impl Iterator<Item = Range<usize>> {
    runs(a.batch, launcher.card().eliminated_together(a))
}
