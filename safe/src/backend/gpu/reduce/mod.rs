//! Sums and norms. Each pass folds short runs, so the passes together form a tree.

use super::launch::{In, Launcher, Matrices, Out, Void, Workspace, cuda_struct, precompiled_file};
use crate::Result;
use crate::backend::Reduction;
use crate::types::element::Kind;
use crate::types::shared_enum;

precompiled_file!(FILE for "reduce" declares [Fold, ReductionPass]);

/// The elements that one thread folds.
const FOLDED_PER_THREAD: usize = 32;

shared_enum! {
    /// The accumulator that a pass uses.
    enum Fold: u32 {
        Sum = 0,
        SumOfMagnitudes = 1,
        LargestMagnitude = 2,
        Euclidean = 3,
    }
}

cuda_struct! {
    struct ReductionPass {
        /// The results if there is one partial for each run, and accumulators otherwise.
        out: Out<Void>,
        /// Elements in the first pass, and accumulators in the later ones.
        input: In<Void>,
        /// The threads, each of which writes one output.
        count: usize,
        len: usize,
        stride: usize,
        /// The outputs for each run.
        partials: usize,
        divisor: usize,
        fold: Fold,
        is_first: bool,
    }
}

impl Launcher<'_> {
    /// Folds runs of `len` elements that lie `stride` apart.
    pub(super) fn reduce(
        self,
        out: Matrices<'_>,
        a: Matrices<'_>,
        len: usize,
        stride: usize,
        reduction: Reduction,
    ) -> Result<()> {
        let (fold, divisor) = match reduction {
            Reduction::Sum { divisor } => (Fold::Sum, divisor),
            Reduction::SumAbs => (Fold::SumOfMagnitudes, 1),
            Reduction::MaxAbs => (Fold::LargestMagnitude, 1),
            Reduction::Hypot => (Fold::Euclidean, 1),
        };
        // The largest accumulator is a sum's, which has bins of `f64` for the real and the imaginary part.
        let bins = if self.kind.real() == Kind::F64 { 3 } else { 1 };
        let accumulator_bytes = bins * size_of::<f64>() * (1 + usize::from(self.kind.is_complex()));
        let mut previous: Option<Workspace> = None;
        let mut len = len;
        loop {
            let partials = len.div_ceil(FOLDED_PER_THREAD);
            let accumulators = (partials > 1)
                .then(|| self.workspace((out.len(), partials), accumulator_bytes))
                .transpose()?;
            let target = accumulators.as_ref().map_or(out, Workspace::matrices);
            let pass = ReductionPass {
                out: target.into(),
                input: previous.as_ref().map_or(a, Workspace::matrices).into(),
                count: target.len(),
                len,
                stride,
                partials,
                divisor,
                fold,
                is_first: previous.is_none(),
            };
            // SAFETY: the input has `len` elements for each of `out`, and the target has `partials`.
            unsafe { self.launch_threads(&FILE, "reduce", target.len(), pass) }?;
            if partials == 1 {
                return Ok(());
            }
            (previous, len) = (accumulators, partials);
        }
    }
}
