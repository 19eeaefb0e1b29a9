//! Setting, counting and listing true values. The device counts each chunk of a mask, and the host, which has
//! to wait for the total anyway, adds them up.

use super::launch::{In, Launcher, Out, Outcomes, Statuses, cuda_struct, precompiled_file};
use crate::Result;
use crate::storage::{Codes, Gpu, Span};
use crate::types::Code;

precompiled_file!(FILE for untyped "mask" declares [MarkArguments, KeepArguments, ChunkArguments]);

/// The values that one warp takes.
const CHUNK: usize = 4096;

cuda_struct! {
    struct MarkArguments {
        mask: Out<bool>,
        codes: In<Code>,
        count: usize,
        /// Zero if one code stands for all matrices.
        step: usize,
    }

    struct KeepArguments {
        first: Outcomes,
        later: In<Code>,
        /// It may be null.
        running: In<bool>,
        count: usize,
        step: usize,
        running_step: usize,
    }

    struct ChunkArguments {
        /// The count of each chunk, or the list.
        out: Out<u32>,
        mask: In<bool>,
        /// For listing, the true values before each chunk.
        starts: In<u32>,
        len: usize,
    }
}

impl Launcher<'_> {
    pub(super) fn mark_failures(self, mask: &Span, codes: &Span) -> Result<()> {
        let (count, step) = count_and_step(mask, codes);
        let arguments =
            MarkArguments { mask: mask.address().into(), codes: codes.address().into(), count, step };
        // SAFETY: the count is within both.
        unsafe { self.launch_threads(&FILE, "mark_failures", count, arguments) }
    }

    pub(super) fn keep_first_failures(
        self,
        first: &Codes,
        later: &Span,
        running: Option<&Span>,
    ) -> Result<()> {
        let (count, step) = count_and_step(&first.span, later);
        let (most, running_step) = running.map_or((count, 0), |running| count_and_step(&first.span, running));
        let count = count.min(most);
        let arguments = KeepArguments {
            first: Statuses::of(first).into(),
            later: later.address().into(),
            running: running.map_or(0, Span::address).into(),
            count,
            step,
            running_step,
        };
        // SAFETY: the count is within all three.
        unsafe { self.launch_threads(&FILE, "keep_first_failures", count, arguments) }
    }
}

/// How many bytes of `out` have a code, and the step from one of those codes to the next.
fn count_and_step(out: &Span, codes: &Span) -> (usize, usize) {
    if codes.bytes() == 1 { (out.bytes(), 0) } else { (codes.bytes().min(out.bytes()), 1) }
}

/// # Safety
/// `out` has room for all that the kernel `name` writes, and `starts` holds all that it reads there.
unsafe fn each_chunk(
    gpu: &Gpu,
    name: &str,
    out: &mut Span,
    mask: &Span,
    starts: Option<&Span>,
) -> Result<()> {
    let arguments = ChunkArguments {
        out: out.address().into(),
        mask: mask.address().into(),
        starts: starts.map_or(0, Span::address).into(),
        len: mask.bytes(),
    };
    gpu.enqueue_untyped([Some(out), Some(mask), starts], |launcher| {
        // SAFETY: as the caller promises. A mask is an allocation of its own, and so is aligned.
        unsafe { launcher.launch_threads(&FILE, name, 32 * mask.bytes().div_ceil(CHUNK), arguments) }
    })
}

/// The true values in each chunk.
pub(super) fn counts(gpu: &Gpu, mask: &Span) -> Result<Vec<u32>> {
    let chunks = mask.bytes().div_ceil(CHUNK);
    let mut counts = Span::scratch(mask.place(), chunks * size_of::<u32>())?;
    // SAFETY: there is a count for each chunk.
    unsafe { each_chunk(gpu, "count_chunks", &mut counts, mask, None) }?;
    counts.to_vec(chunks)
}

pub(super) fn true_indices(gpu: &Gpu, mask: &Span) -> Result<Span> {
    let mut starts = counts(gpu, mask)?;
    let mut total = 0;
    for start in &mut starts {
        total += std::mem::replace(start, total);
    }
    let starts = Span::from_bytes(mask.place(), bytemuck::cast_slice(&starts))?;
    let mut indices = Span::scratch(mask.place(), total as usize * size_of::<u32>())?;
    // SAFETY: the mask has stayed borrowed since it was counted, so each chunk's indices fit after its start.
    unsafe { each_chunk(gpu, "list_chunks", &mut indices, mask, Some(&starts)) }?;
    Ok(indices)
}
