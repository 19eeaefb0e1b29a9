//! Plans and launches cumulative sums.

use crate::Result;
use crate::backend::Lines;
use crate::backend::gpu::launch::{In, Kernel, Launcher, Out, Void, cuda_struct, kernel_file};
use crate::cuda::LaunchShape;
use crate::storage::Array;
use crate::types::DType;

kernel_file! {
    struct Parameters for "cumulative_sum.cu" declares [LineArguments] {
        is_index: bool,
        threads: usize,
        terms: usize,
    }
}

cuda_struct! {
    struct LineArguments {
        out: Out<Void>,
        terms: In<Void>,
        /// For each line, the sum of each segment, or null.
        segment_sums: Out<Void>,
        lines: usize,
        len: usize,
        stride: usize,
        segment_len: usize,
        segments: u32,
        /// The threads of a line. Like the next, it is a power of two.
        parts: u32,
        /// The neighbouring lines that neighbouring threads take.
        width: u32,
    }
}

const THREADS: usize = 256;
const TERMS: usize = 8;
/// The blocks on each multiprocessor for which lines are cut into segments.
const BLOCKS_PER_MULTIPROCESSOR: usize = 4;
/// Up to this many rounds, a block adds up the terms before its segment by itself.
const MOST_REREAD_ROUNDS: usize = 16;

pub(super) fn kernel(dtype: DType) -> Kernel {
    Parameters { is_index: dtype == DType::Index, threads: THREADS, terms: TERMS }.kernel(dtype.real())
}

impl Launcher<'_> {
    pub(in crate::backend::gpu) fn cumulative_sum(
        self,
        out: &Array,
        terms: &Array,
        along: Lines,
    ) -> Result<()> {
        let (lines, Lines { len, stride, .. }) = (along.count(), along);
        let adjacent_lines = stride.next_power_of_two();
        let parts = len.div_ceil(TERMS).next_power_of_two().min(THREADS / adjacent_lines.min(32));
        let (blocks, rounds) = (lines.div_ceil(THREADS / parts), len.div_ceil(parts * TERMS));
        let wanted_segments = (BLOCKS_PER_MULTIPROCESSOR * self.multiprocessors() / blocks).max(1);
        let segment_len = rounds.div_ceil(wanted_segments) * parts * TERMS;
        let segments = len.div_ceil(segment_len);

        let has_sums = segments > 1 && rounds > MOST_REREAD_ROUNDS;
        let sums = has_sums.then(|| self.workspace((lines, segments), size_of::<f64>())).transpose()?;
        let arguments = LineArguments {
            out: out.span.address().into(),
            terms: terms.span.address().into(),
            segment_sums: sums.as_ref().map_or(0, |sums| sums.matrices().address()).into(),
            lines,
            len,
            stride,
            segment_len,
            segments: segments as u32,
            parts: parts as u32,
            width: adjacent_lines.min(THREADS / parts) as u32,
        };
        let shape = LaunchShape::blocks(blocks * segments, THREADS as u32);
        let names = has_sums.then_some("sum_segments").into_iter().chain(["accumulate"]);
        // SAFETY: the lines cover both arrays exactly, and the workspace has a sum for each of their
        // segments.
        names
            .into_iter()
            .try_for_each(|name| unsafe { self.launch(kernel(out.dtype), name, shape, arguments) })
    }
}
