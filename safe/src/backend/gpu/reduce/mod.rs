//! Sums and norms. Threads, blocks and passes each fold a few values, so together they form a tree.

mod extremes;
mod passes;
mod segments;
mod tuning;

pub(super) use extremes::FILE as EXTREMES;

use super::launch::{Launcher, Matrices, precompiled_file};
use crate::backend::Reduction;
use crate::types::DType;
use crate::{Complex64, Result};
use passes::{Plan, ReductionPass};

precompiled_file!(FILE for "reduce" declares [ReductionPass]);

/// The name of the kernel for each [`passes::Method`].
macro_rules! kernel_names {
    ($stem:literal) => {
        [concat!($stem, "_in_teams"), concat!($stem, "_of_short_runs"), concat!($stem, "_of_copied_runs")]
    };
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
        if len == 1 && matches!(reduction, Reduction::Sum { divisor: 1 }) {
            return self.combine(out, (Complex64::ONE, a), None);
        }
        // An accumulator is a set of `f64` bins. A complex sum has two sets, for the real and the imaginary
        // part.
        let bin_bytes = if self.dtype.real() == DType::F64 { 3 } else { 1 } * size_of::<f64>();
        let (names, divisor, accumulator_bytes) = match reduction {
            Reduction::Sum { divisor } => {
                (kernel_names!("sum"), divisor, bin_bytes * (1 + usize::from(self.dtype.is_complex())))
            }
            Reduction::SumAbs => (kernel_names!("sum_of_magnitudes"), 1, bin_bytes),
            Reduction::Hypot => (kernel_names!("euclidean_norm"), 1, bin_bytes),
            Reduction::MaxAbs => (kernel_names!("largest_magnitude"), 1, self.dtype.size()),
        };
        debug_assert_eq!(a.len(), out.len() * len);
        let first = Plan::for_elements(&self.card(), self.dtype, out.len(), len, stride);
        self.in_passes(out, a, stride, first, accumulator_bytes, |method, shape, pass| {
            // SAFETY: `in_passes` gives sound passes, and this kernel's accumulators have `accumulator_bytes`
            // each.
            unsafe {
                self.launch(
                    FILE.kernel(self.dtype),
                    names[method as usize],
                    shape,
                    ReductionPass { divisor, ..pass },
                )
            }
        })
    }
}
