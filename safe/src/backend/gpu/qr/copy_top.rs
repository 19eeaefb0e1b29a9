//! Copies the top rows of matrices, with the phases that make the diagonal of R real.

use crate::backend::gpu::launch::{
    Extents, Launcher, Matrices, SubmatrixBatch, cuda_struct, precompiled_file,
};
use crate::backend::{PhaseStep, RightHandSides};
use crate::types::{Op, shared_enum};
use crate::{Result, Shape};

precompiled_file!(FILE for "copy_top" declares [Part, CopyTopArguments]);

shared_enum! {
    /// What a copy takes from its source.
    pub(in crate::backend::gpu) enum Part: u32 {
        Whole,
        Upper,
        /// The source is not read.
        Identity,
    }
}

cuda_struct! {
    struct CopyTopArguments {
        out: SubmatrixBatch,
        source: SubmatrixBatch,
        factors: SubmatrixBatch,
        /// The elements that are written.
        extents: Extents,
        source_rows: usize,
        phased_rows: usize,
        part: Part,
        /// Any value but `Plain` conjugates the phases.
        op: Op,
    }
}

impl Launcher<'_> {
    /// Copies the top rows of `source` to `out`, with zeros under them. Both have the same columns.
    pub(in crate::backend::gpu) fn copy_top(
        self,
        out: Matrices<'_>,
        part: Part,
        source: Matrices<'_>,
        phases: Option<(Matrices<'_>, Op)>,
    ) -> Result<()> {
        let (factors, op) = phases.unwrap_or((source, Op::Plain));
        let phased_rows = if phases.is_some() { factors.shape.rows.min(factors.shape.cols) } else { 0 };
        let is_in_place = part == Part::Whole && source.address() == out.address();
        let written = if is_in_place { Shape { rows: phased_rows, ..out.shape } } else { out.shape };
        let arguments = CopyTopArguments {
            out: out.submatrix(0, 0).into(),
            source: source.submatrix(0, 0).into(),
            factors: factors.submatrix(0, 0).into(),
            extents: Extents::of(written),
            source_rows: source.shape.rows,
            phased_rows,
            part,
            op,
        };
        // SAFETY: the kernel reads only the rows that the source has, and only the factors' diagonal. Each
        // batch is that of `out` or one.
        unsafe { self.launch_threads(&FILE, "copy_top", written.len(), arguments) }
    }

    /// Clears the first `rows` of `out`, which has at least so many.
    pub(in crate::backend::gpu) fn clear_top(self, out: Matrices<'_>, rows: usize) -> Result<()> {
        let (top, extents) = (out.submatrix(0, 0).into(), Extents::of(Shape { rows, ..out.shape }));
        let arguments = CopyTopArguments {
            out: top,
            source: top,
            factors: top,
            extents,
            source_rows: 0,
            phased_rows: 0,
            part: Part::Whole,
            op: Op::Plain,
        };
        // SAFETY: the written elements are within `out`, and nothing is read.
        unsafe { self.launch_threads(&FILE, "copy_top", extents.count, arguments) }
    }

    pub(in crate::backend::gpu) fn apply_phases(
        self,
        out: Matrices<'_>,
        factors: Matrices<'_>,
        step: PhaseStep<Matrices<'_>>,
    ) -> Result<()> {
        let (part, source, op) = match step {
            PhaseStep::R => (Part::Upper, factors, Op::Adjoint),
            PhaseStep::BeforeQ(RightHandSides::Identity) => (Part::Identity, out, Op::Plain),
            PhaseStep::BeforeQ(RightHandSides::Columns(b)) => (Part::Whole, b, Op::Plain),
            PhaseStep::AfterAdjoint => (Part::Whole, out, Op::Adjoint),
        };
        self.copy_top(out, part, source, Some((factors, op)))
    }
}
