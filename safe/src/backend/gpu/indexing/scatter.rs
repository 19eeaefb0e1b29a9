//! Plans and launches scatters.

use crate::Result;
use crate::backend::Scatter;
use crate::backend::gpu::launch::{Extents, In, Kernel, Launcher, Out, Void, cuda_struct, kernel_file};
use crate::cuda::LaunchShape;
use crate::storage::Array;
use crate::types::DType;
use compiler::types::Combination;

kernel_file! {
    struct Parameters for "scatter.cu" declares [ScatterArguments] {
        is_index: bool,
        is_wide: bool,
        limbs: usize,
    }
}

cuda_struct! {
    struct ScatterArguments {
        out: Out<Void>,
        terms: In<Void>,
        indices: In<u32>,
        /// All three start as zeros.
        summaries: Out<Void>,
        limbs: Out<u64>,
        /// What each replica has seen of each summary's greatest value.
        greatest_seen: Out<u32>,
        terms_shape: Extents,
        /// The slices of a group of terms and of results, and the elements of a slice.
        len: usize,
        extent: usize,
        width: usize,
        /// The groups that share a list of indices, or 0 if all do.
        groups_per_list: usize,
        results: usize,
        replicas: u32,
        limb_bits: u32,
    }
}

const MOST_REPLICAS: usize = 256;
/// A replica is worth adding up if it takes this many terms for each result.
const LEAST_TERMS_PER_REPLICA: usize = 64;
/// This many sums leave the atomic operations little to wait for.
const AMPLE_SUMS: usize = 1 << 17;

/// With 2³² terms a limb has 30 bits, and these keep the error of all of them below one rounding.
fn limbs(dtype: DType) -> usize {
    match dtype.real() {
        DType::F32 => 2,
        DType::F64 => 3,
        _ => 1,
    }
}

pub(super) fn kernel(dtype: DType, terms: usize) -> Kernel {
    // A complex term is two real ones.
    let is_wide = 2 * terms > Extents::MOST_NARROW;
    Parameters { is_index: dtype == DType::Index, is_wide, limbs: limbs(dtype) }.kernel(dtype.real())
}

impl Launcher<'_> {
    pub(in crate::backend::gpu) fn scatter_terms(self, out: &Array, scatter: Scatter<'_>) -> Result<()> {
        let Scatter { terms, indices, along, extent, groups_per_list, combination } = scatter;
        let results = along.count() * extent;
        let replicas =
            (along.len / extent / LEAST_TERMS_PER_REPLICA).min(AMPLE_SUMS / results).clamp(1, MOST_REPLICAS);
        // The first column has the summaries, which are as large as a limb. The limbs and the rest follow.
        let limb_columns = replicas * limbs(out.dtype);
        let workspace = Launcher { dtype: DType::F64, ..self }
            .intermediate((results, 1 + limb_columns + replicas.div_ceil(2)).into())?;
        self.clear(workspace.matrices())?;
        let (summaries, terms_shape) =
            (workspace.matrices().address(), Extents::of((along.groups, along.stride, along.len).into()));
        let arguments = ScatterArguments {
            out: out.span.address().into(),
            terms: terms.span.address().into(),
            indices: indices.address().into(),
            summaries: summaries.into(),
            limbs: (summaries + (results * size_of::<u64>()) as u64).into(),
            greatest_seen: (summaries + ((1 + limb_columns) * results * size_of::<u64>()) as u64).into(),
            terms_shape,
            len: along.len,
            extent,
            width: along.stride,
            groups_per_list: groups_per_list.unwrap_or(0),
            results,
            replicas: replicas as u32,
            limb_bits: 62 - along.len.next_power_of_two().ilog2(),
        };
        let passes: &[&str] = match (out.dtype, combination) {
            (_, Combination::Greatest) => &["summarise"],
            (DType::Index, Combination::Sum) => &["add_limbs"],
            (_, Combination::Sum) => &["summarise", "add_limbs"],
        };
        let launches = passes.iter().map(|&name| (name, terms_shape.count)).chain([("conclude", results)]);
        launches.into_iter().try_for_each(|(name, threads)| {
            // SAFETY: each group of terms has its indices, a term whose index is out of range is dropped, and
            // the workspace has a summary and the replicas for each element of `out`.
            unsafe {
                self.launch(
                    kernel(out.dtype, terms.shape.len()),
                    name,
                    LaunchShape::for_elements(threads),
                    arguments,
                )
            }
        })
    }
}
