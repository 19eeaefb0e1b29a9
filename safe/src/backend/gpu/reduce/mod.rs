//! Sums and norms. Threads, blocks and passes each fold a few values, so together they form a tree.

mod extremes;
mod passes;
mod segments;
mod tuning;

pub(super) use extremes::FILE as EXTREMES;

use super::launch::{Kernel, KernelFile, Launcher, Matrices, UNTYPED, precompiled_file};
use crate::backend::Reduction;
use crate::types::DType;
use crate::{Complex64, Result};
use compiler::types::Fold;
use passes::{Method, Plan, ReductionPass};

precompiled_file!(SUM for "sum" declares [ReductionPass]);
precompiled_file!(SUM_OF_MAGNITUDES for "sum_of_magnitudes" declares [ReductionPass]);
precompiled_file!(EUCLIDEAN_NORM for "euclidean_norm" declares [ReductionPass]);
precompiled_file!(LARGEST_MAGNITUDE for "largest_magnitude" declares [ReductionPass]);

pub(super) static PRECOMPILED: [&KernelFile; 4] =
    [&SUM, &SUM_OF_MAGNITUDES, &EUCLIDEAN_NORM, &LARGEST_MAGNITUDE];

/// The kernel for a formula's reduction of elements of this type.
pub(super) fn kernel_for(fold: Fold, dtype: DType) -> Kernel {
    match fold {
        Fold::Value(_) | Fold::Index(_) => EXTREMES.kernel(UNTYPED),
        Fold::Sum | Fold::Mean => SUM.kernel(dtype),
        Fold::SumAbs => SUM_OF_MAGNITUDES.kernel(dtype),
        Fold::Hypot => EUCLIDEAN_NORM.kernel(dtype),
        Fold::MaxAbs => LARGEST_MAGNITUDE.kernel(dtype),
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
        if len == 1 && matches!(reduction, Reduction::Sum { divisor: 1 }) {
            return self.combine(out, (Complex64::ONE, a), None);
        }
        // An accumulator is a set of `f64` bins. A complex sum has two sets, for the real and the imaginary
        // part.
        let bin_bytes = if self.dtype.real() == DType::F64 { 3 } else { 1 } * size_of::<f64>();
        let (file, divisor, accumulator_bytes) = match reduction {
            Reduction::Sum { divisor } => {
                (&SUM, divisor, bin_bytes * (1 + usize::from(self.dtype.is_complex())))
            }
            Reduction::SumAbs => (&SUM_OF_MAGNITUDES, 1, bin_bytes),
            Reduction::Hypot => (&EUCLIDEAN_NORM, 1, bin_bytes),
            Reduction::MaxAbs => (&LARGEST_MAGNITUDE, 1, self.dtype.size()),
        };
        let kernel = file.kernel(self.dtype);
        debug_assert_eq!(a.len(), out.len() * len);
        let first = Plan::for_elements(&self.card(), self.dtype, out.len(), len, stride);
        self.in_passes(out, a, stride, first, accumulator_bytes, |method, shape, pass| {
            let name = match method {
                Method::InTeams => "fold_in_teams",
                Method::ShortRuns => "fold_short_runs",
                Method::CopiedRuns => "fold_copied_runs",
            };
            // SAFETY: `in_passes` gives sound passes, and this kernel's accumulators have `accumulator_bytes`
            // each.
            unsafe { self.launch(kernel, name, shape, ReductionPass { divisor, ..pass }) }
        })
    }
}
