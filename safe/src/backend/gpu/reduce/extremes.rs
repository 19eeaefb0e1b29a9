//! The least or the greatest value of each run, or its index.

use super::passes::{Plan, ReductionPass, Teams};
use crate::Result;
use crate::backend::gpu::launch::{Launcher, Matrices, UNTYPED, cuda_struct, precompiled_file};
use crate::backend::{Extreme, Wanted};
use crate::storage::Array;
use crate::types::DType;

precompiled_file!(FILE for untyped "extremes" declares [ReductionPass, Wanted, SearchPass]);

cuda_struct! {
    struct SearchPass {
        pass: ReductionPass,
        extreme: Extreme,
        wanted: Wanted,
    }
}

impl Launcher<'_> {
    /// Searches the runs whose elements lie `stride` apart. The values are not complex.
    pub(in crate::backend::gpu) fn extremes(
        self,
        out: &Array,
        a: &Array,
        stride: usize,
        extreme: Extreme,
        wanted: Wanted,
    ) -> Result<()> {
        let name = match a.dtype {
            DType::F64 => "search_f64",
            DType::Bool => "search_bool",
            DType::Index => "search_u32",
            _ => "search_f32",
        };
        // An accumulator is a value and an index, each in a slot of this size.
        let slot_bytes = a.dtype.size().max(size_of::<u32>());
        let runs = out.shape.len();
        let first = Plan::in_teams(Teams::new(&self.card(), runs, a.shape.len() / runs, stride, slot_bytes));
        self.in_passes(Matrices::of(out), Matrices::of(a), stride, first, 2 * slot_bytes, |_, shape, pass| {
            // SAFETY: `in_passes` gives sound passes. The kernel's values are no larger than those of `a`,
            // and `out` has the type that is wanted.
            unsafe { self.launch(FILE.kernel(UNTYPED), name, shape, SearchPass { pass, extreme, wanted }) }
        })
    }
}
