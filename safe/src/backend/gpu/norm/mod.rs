//! The 1-norm and the infinity norm, and the steps around them that give a condition number.

mod tuning;

use super::card::{Card, logged};
use super::launch::{In, Launcher, Matrices, Out, Real, Scalar, cuda_struct, lanes_for, precompiled_file};
use crate::backend::{Line, Reduction};
use crate::cuda::LaunchShape;
use crate::types::DType;
use crate::{Result, Shape};
use tuning::LineShare;

precompiled_file!(FILE for "norm" declares [LineSumArguments, NormaliseArguments]);

cuda_struct! {
    struct LineSumArguments {
        /// One number for each part of each matrix.
        out: Out<Real>,
        a: In<Scalar>,
        batch: usize,
        /// The lines of each matrix.
        lines: usize,
        /// The terms of each line.
        len: u32,
        /// The elements from one line to the next, and from one term to the next.
        line_stride: u32,
        term_stride: usize,
        /// The whole matrices that one warp takes. Either this or `parts` is 1.
        matrices_in_share: u32,
        parts: u32,
        lines_in_part: u32,
        /// The base-2 logarithms of the lanes that add up one line, and of those that search one matrix's
        /// sums.
        sharer_bits: u32,
        searcher_bits: u32,
    }

    struct NormaliseArguments {
        a: Out<Scalar>,
        count: usize,
        matrix_size: usize,
        largest: In<Real>,
    }
}

#[derive(Debug)]
enum Plan {
    /// Each line is one element.
    LargestMagnitude,
    /// The sums of short lines would be a large part of the traffic, so they are never stored.
    Fused(LineShare),
    SumsFirst,
}

impl Plan {
    fn new(card: &Card, dtype: DType, lines: usize, len: usize, stride: usize) -> Self {
        if len == 1 {
            return Self::LargestMagnitude;
        }
        card.line_share(dtype, lines, len, stride).map_or(Self::SumsFirst, Self::Fused)
    }
}

impl Launcher<'_> {
    /// For each matrix, the largest sum of magnitudes along one `line`.
    pub(super) fn largest_line_sum(self, out: Matrices<'_>, a: Matrices<'_>, line: Line) -> Result<()> {
        let (batch, (lines, len, stride)) = (a.shape.batch, line.layout(a.shape));
        let reals = self.real();
        let take_largest =
            |sums: Matrices<'_>| reals.reduce(out, sums, sums.shape.rows, 1, Reduction::MaxAbs);
        match logged("norm", Plan::new(&self.card(), self.dtype, lines, len, stride)) {
            Plan::LargestMagnitude => self.reduce(out, a, lines, 1, Reduction::MaxAbs),
            Plan::Fused(share) if share.lines == lines => self.largest_in_parts(out, a, line, share),
            Plan::Fused(share) => {
                let in_parts = reals.intermediate((batch, lines.div_ceil(share.lines), 1).into())?;
                self.largest_in_parts(in_parts.matrices(), a, line, share)?;
                take_largest(in_parts.matrices())
            }
            Plan::SumsFirst => {
                let sums = reals.intermediate((batch, lines, 1).into())?;
                self.reduce(sums.matrices(), a, len, stride, Reduction::SumAbs)?;
                take_largest(sums.matrices())
            }
        }
    }

    /// `out` has a column for each matrix, with a row for each part.
    fn largest_in_parts(
        self,
        out: Matrices<'_>,
        a: Matrices<'_>,
        line: Line,
        share: LineShare,
    ) -> Result<()> {
        let (Shape { batch, rows: parts, .. }, (lines, len, term_stride)) = (out.shape, line.layout(a.shape));
        let arguments = LineSumArguments {
            out: out.into(),
            a: a.into(),
            batch,
            lines,
            len: len as u32,
            // A matrix's only row is stored like a column.
            line_stride: if term_stride == 1 { len as u32 } else { 1 },
            term_stride,
            matrices_in_share: share.matrices as u32,
            parts: parts as u32,
            lines_in_part: share.lines as u32,
            sharer_bits: share.sharers.ilog2(),
            searcher_bits: lanes_for(share.lines).ilog2(),
        };
        let warps = batch.div_ceil(share.matrices) * parts;
        let shape = LaunchShape::blocks(warps.div_ceil(LineShare::WARPS), 32 * LineShare::WARPS as u32);
        // SAFETY: the lines are those of `a`, a warp's sums fit its shared memory, and each part of each
        // matrix has an element of `out`. No memory holds enough parts to overflow their 32-bit count.
        unsafe { self.launch(FILE.kernel(self.dtype), "largest_line_sum", shape, arguments) }
    }

    /// Scales each matrix whose `largest` magnitude is far from 1 by a power of two that brings it near.
    pub(super) fn normalise(self, a: Matrices<'_>, largest: Matrices<'_>) -> Result<()> {
        let arguments = NormaliseArguments {
            a: a.into(),
            count: a.len(),
            matrix_size: a.shape.size(),
            largest: largest.into(),
        };
        // SAFETY: `largest` has a real number for each matrix.
        unsafe { self.launch_threads(&FILE, "normalise", a.len(), arguments) }
    }
}
