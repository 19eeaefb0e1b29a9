//! Fills with the default engine.

use super::launch::{In, Kernel, Launcher, Out, Void, cuda_struct, is_refusal, kernel_file, runs};
use crate::Result;
use crate::backend::philox::{self, Draw, Sampler};
use crate::cuda::{LaunchShape, Source, Stream, compiler_version};
use crate::settings::Route;
use crate::storage::{Span, zeroed_vec};
use crate::types::DType;
use std::cell::Cell;
use std::sync::Once;

kernel_file! {
    struct FillParameters for "philox.cu" declares [Sampler, FillArguments] adjusted by match_the_cpu {
        sampler: Sampler,
        value_bytes: usize,
        is_unit: bool,
        threads: usize,
        blocks_per_thread: usize,
    }
}

cuda_struct! {
    struct FillArguments {
        out: Out<Void>,
        count: usize,
        /// The counter of the Philox block that holds the first value.
        first_block: u64,
        /// The values of that block that earlier draws have used.
        skip: u32,
        seed: u64,
        substream: u32,
        parameters: [u64; 4],
        /// Poisson's cumulative probabilities.
        table: In<u32>,
    }
}

/// The values must equal the CPU's to the bit, so the kernel has no implicit fused operations.
fn match_the_cpu(source: Source, _: DType) -> Source {
    source.option("--fmad=false")
}

const THREADS: usize = 256;
/// The Philox blocks for a thread of a small fill, whose kernel compiles sooner, and of a large one.
const BLOCKS_PER_THREAD: [usize; 2] = [1, 8];
const LEAST_LARGE_BYTES: usize = 4 << 20;
/// The most that a fill without a compiler holds on the host.
const STAGED_BYTES: usize = 64 << 20;

fn dtype(wide: bool) -> DType {
    if wide { DType::F64 } else { DType::F32 }
}

fn kernel(
    sampler: Sampler,
    wide: bool,
    value_bytes: usize,
    is_unit: bool,
    blocks_per_thread: usize,
) -> Kernel {
    FillParameters { sampler, value_bytes, is_unit, threads: THREADS, blocks_per_thread }.kernel(dtype(wide))
}

/// Every kernel that a fill can use.
pub(super) fn kernels() -> impl Iterator<Item = Kernel> {
    BLOCKS_PER_THREAD.into_iter().flat_map(kernels_with)
}

fn kernels_with(blocks_per_thread: usize) -> impl Iterator<Item = Kernel> {
    let kernel = move |sampler, wide, value_bytes, is_unit| {
        kernel(sampler, wide, value_bytes, is_unit, blocks_per_thread)
    };
    let samplers = [
        Sampler::Bits,
        Sampler::Uniform,
        Sampler::Normal,
        Sampler::LogNormal,
        Sampler::Exponential,
        Sampler::Integers,
    ];
    let both_widths = samplers
        .into_iter()
        .flat_map(move |sampler| [kernel(sampler, false, 4, false), kernel(sampler, true, 8, false)]);
    let others = [
        kernel(Sampler::Poisson, false, 4, false),
        kernel(Sampler::Uniform, false, 4, true),
        kernel(Sampler::Uniform, true, 8, true),
    ];
    both_widths.chain([1, 4, 8].map(|bytes| kernel(Sampler::Bernoulli, false, bytes, false))).chain(others)
}

pub(super) fn fill(stream: &Stream, out: &mut Span, draw: &Draw<'_>) -> Result<()> {
    static WARNING: Once = Once::new();
    let context = stream.context();
    if let Err(reason) = compiler_version(context.settings(), context.properties().architecture) {
        WARNING.call_once(|| {
            tracing::warn!(
                "NVRTC is missing or has dropped this card, so random numbers are made on the CPU and uploaded, which is slow: {reason}"
            )
        });
        return fill_from_host(out, draw);
    }
    match fill_on_card(stream, out, draw) {
        Err(error) if is_refusal(&error) => fill_from_host(out, draw),
        outcome => outcome,
    }
}

fn fill_on_card(stream: &Stream, out: &mut Span, draw: &Draw<'_>) -> Result<()> {
    let (count, per_block) = (out.bytes() / draw.value_bytes, 4 / draw.words_a_value() as usize);
    let skip = (draw.offset % 4 / draw.words_a_value()) as usize;
    let blocks_per_thread = BLOCKS_PER_THREAD[usize::from(out.bytes() >= LEAST_LARGE_BYTES)];
    let shape =
        LaunchShape::blocks((count + skip).div_ceil(per_block * THREADS * blocks_per_thread), THREADS as u32);
    let one = if draw.wide { 1f64.to_bits() } else { 1f32.to_bits().into() };
    let is_unit = draw.sampler == Sampler::Uniform && draw.parameters[..2] == [0, one];
    let kernel = kernel(draw.sampler, draw.wide, draw.value_bytes, is_unit, blocks_per_thread);
    let arguments = FillArguments {
        out: out.address().into(),
        count,
        first_block: draw.offset / 4,
        skip: skip as u32,
        seed: draw.key.seed,
        substream: draw.key.substream,
        parameters: draw.parameters,
        table: draw.table.map_or(0, Span::address).into(),
    };
    stream.enqueue(&[out.home(), draw.table.and_then(Span::home)], |scope| {
        let launcher =
            Launcher { scope, dtype: dtype(draw.wide), route: Route::Auto, has_launched: &Cell::new(false) };
        // SAFETY: `out` holds `count` values, and Poisson's parameters give its table's length.
        unsafe { launcher.launch(kernel, "fill", shape, arguments) }
    })
}

fn fill_from_host(out: &mut Span, draw: &Draw<'_>) -> Result<()> {
    let table = draw.table.map_or(Ok(Vec::new()), |table| table.to_vec::<u32>(table.bytes() / 4))?;
    let mut staged = zeroed_vec(out.bytes().min(STAGED_BYTES))?;
    for run in runs(out.bytes(), STAGED_BYTES) {
        let (offset, staged) = (
            draw.offset + (run.start / draw.value_bytes) as u64 * draw.words_a_value(),
            &mut staged[..run.len()],
        );
        philox::fill(staged, &Draw { offset, ..*draw }, &table)?;
        // SAFETY: `out` is borrowed exclusively, and not otherwise used meanwhile.
        unsafe { out.alias(run) }.write(staged)?;
    }
    Ok(())
}
