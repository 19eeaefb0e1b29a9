//! The 1-norm and the infinity norm, and the steps around them that give a condition number.

use super::cards::{Card, even_part, logged};
use super::launch::{
    In, Launcher, Matrices, Out, Real, Scalar, cuda_struct, lanes_for, precompiled_file, segments,
};
use crate::backend::{Line, Reduction};
use crate::cuda::LaunchShape;
use crate::types::element::Kind;
use crate::{Result, Shape};

precompiled_file!(FILE for "norm" declares [LineSumArguments, NormaliseArguments, ConditionArguments]);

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
        /// Either this or `parts` is 1.
        matrices_in_block: u32,
        parts: u32,
        lines_in_part: u32,
        /// The base-2 logarithm of the lanes that look for the largest sum of one matrix.
        lane_bits: u32,
        are_lines_columns: bool,
    }

    struct NormaliseArguments {
        a: Out<Scalar>,
        count: usize,
        matrix_size: usize,
        largest: In<Real>,
    }

    struct ConditionArguments {
        norms: Out<Real>,
        inverse_norms: In<Real>,
        batch: usize,
    }
}

#[derive(Debug)]
enum Plan {
    /// Each line is one element.
    LargestMagnitude,
    /// The sums of short lines would be a large part of the traffic, so they are never stored.
    Fused(BlockShare),
    SumsFirst,
}

/// What one block takes: several whole matrices, or some lines of one.
#[derive(Debug)]
struct BlockShare {
    matrices: usize,
    lines: usize,
}

impl Plan {
    fn new(card: &Card, kind: Kind, lines: usize, len: usize) -> Self {
        let most_lines = segments::most_copied(kind) / len;
        if len == 1 {
            Self::LargestMagnitude
        } else if len > card.longest_fused_line(kind) || most_lines == 0 {
            Self::SumsFirst
        } else {
            Self::Fused(BlockShare {
                matrices: (most_lines / lines).max(1),
                lines: even_part(lines, most_lines),
            })
        }
    }
}

impl Launcher<'_> {
    /// For each matrix, the largest sum of magnitudes along one `line`.
    pub(super) fn largest_line_sum(self, out: Matrices<'_>, a: Matrices<'_>, line: Line) -> Result<()> {
        let (batch, (lines, len, stride)) = (a.shape.batch, line.layout(a.shape));
        let reals = Launcher { kind: self.kind.real(), ..self };
        let take_largest =
            |sums: Matrices<'_>| reals.reduce(out, sums, sums.shape.rows, 1, Reduction::MaxAbs);
        match logged("norm", Plan::new(&self.card(), self.kind, lines, len)) {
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
        share: BlockShare,
    ) -> Result<()> {
        let (Shape { batch, rows: parts, .. }, (lines, len, term_stride)) = (out.shape, line.layout(a.shape));
        let arguments = LineSumArguments {
            out: out.into(),
            a: a.into(),
            batch,
            lines,
            len: len as u32,
            matrices_in_block: share.matrices as u32,
            parts: parts as u32,
            lines_in_part: share.lines as u32,
            lane_bits: lanes_for(share.lines).ilog2(),
            // A matrix's only row is stored like a column.
            are_lines_columns: term_stride == 1,
        };
        let shape = LaunchShape::blocks(batch.div_ceil(share.matrices) * parts, segments::THREADS as u32);
        // SAFETY: the lines are those of `a`, a block's share fits its shared memory, and each part of each matrix
        // has an element of `out`. A grid too large for the 32-bit parts is refused.
        unsafe { self.launch(FILE.kernel(self.kind), "largest_line_sum", shape, arguments) }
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

    /// Replaces each of the real `norms` by the reciprocal of its matrix's condition number.
    pub(super) fn reciprocal_conditions(
        self,
        norms: Matrices<'_>,
        inverse_norms: Matrices<'_>,
    ) -> Result<()> {
        let arguments = ConditionArguments {
            norms: norms.into(),
            inverse_norms: inverse_norms.into(),
            batch: norms.len(),
        };
        // SAFETY: both have one real number for each matrix.
        unsafe { self.launch_threads(&FILE, "reciprocal_conditions", norms.len(), arguments) }
    }
}
