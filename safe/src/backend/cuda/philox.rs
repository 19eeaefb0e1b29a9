//! Fills with the default engine.

use super::catalogue::{File, Kernel, kernel_file};
use super::job::Job;
use crate::Result;
use crate::backend::philox::{self, Draw, Law};
use crate::cuda::{Arg, LaunchShape, Stream, has_compiler};
use crate::element::Kind;
use crate::span::{Span, zeroed_vec};
use std::sync::Once;

pub(super) static FILE: File =
    kernel_file!("philox.cu", "LAW", "VALUE_BYTES", "IS_UNIT", "THREADS", "BLOCKS_A_THREAD");
const THREADS: usize = 256;
const BLOCKS_A_THREAD: usize = 8;
/// The most that a fill without a compiler holds on the host.
const STAGED_BYTES: usize = 64 << 20;

fn kind(wide: bool) -> Kind {
    if wide { Kind::F64 } else { Kind::F32 }
}

fn kernel(law: Law, wide: bool, value_bytes: usize, is_unit: bool) -> Kernel {
    Kernel::new(&FILE, kind(wide), &[law as usize, value_bytes, is_unit.into(), THREADS, BLOCKS_A_THREAD])
}

#[cfg(feature = "__internals")]
pub(super) fn variants() -> impl Iterator<Item = Kernel> {
    let laws = [Law::Bits, Law::Uniform, Law::Normal, Law::LogNormal, Law::Exponential, Law::Integers];
    let both_widths =
        laws.into_iter().flat_map(|law| [kernel(law, false, 4, false), kernel(law, true, 8, false)]);
    let others = [kernel(Law::Poisson, false, 4, false), kernel(Law::Uniform, false, 4, true)];
    both_widths.chain([1, 4, 8].map(|bytes| kernel(Law::Bernoulli, false, bytes, false))).chain(others)
}

pub(super) fn fill(stream: &Stream, out: &mut Span, draw: &Draw<'_>) -> Result<()> {
    if !has_compiler(stream.context().settings()) {
        return fill_from_host(out, draw);
    }
    let (count, per_block) = (out.bytes() / draw.value_bytes, 4 / draw.words_a_value() as usize);
    let skip = (draw.offset % 4 / draw.words_a_value()) as usize;
    let shape =
        LaunchShape::blocks((count + skip).div_ceil(per_block * THREADS * BLOCKS_A_THREAD), THREADS as u32);
    let [a, b, c, d] = draw.parameters;
    let one = if draw.wide { 1f64.to_bits() } else { 1f32.to_bits().into() };
    let is_unit = draw.law == Law::Uniform && [a, b] == [0, one];
    let packed = [draw.key.seed, draw.key.substream.into(), a, b, c, d];
    let args = (
        out.address(),
        count,
        draw.offset / 4,
        skip as u32,
        Arg::plain(&packed),
        draw.table.map_or(0, Span::address),
    );
    stream.enqueue(&[out.home(), draw.table.and_then(Span::home)], |scope| {
        // SAFETY: `out` holds `count` values, and Poisson's parameters give its table's length.
        unsafe {
            Job { scope, kind: kind(draw.wide), route: crate::settings::Route::Auto }.launch(
                kernel(draw.law, draw.wide, draw.value_bytes, is_unit),
                "fill",
                shape,
                args,
            )
        }
    })
}

fn fill_from_host(out: &mut Span, draw: &Draw<'_>) -> Result<()> {
    static WARNING: Once = Once::new();
    WARNING.call_once(|| {
        tracing::warn!("NVRTC is missing, so random numbers are made on the CPU and uploaded, which is slow")
    });
    let table = draw.table.map_or(Ok(Vec::new()), |table| table.to_vec::<u32>(table.bytes() / 4))?;
    let mut staged = zeroed_vec(out.bytes().min(STAGED_BYTES))?;
    for run in super::job::runs(out.bytes(), STAGED_BYTES) {
        let (offset, staged) = (
            draw.offset + (run.start / draw.value_bytes) as u64 * draw.words_a_value(),
            &mut staged[..run.len()],
        );
        philox::fill(staged, &Draw { offset, ..*draw }, &table);
        // SAFETY: `out` is borrowed exclusively, and not otherwise used meanwhile.
        unsafe { out.alias(run) }.write(staged)?;
    }
    Ok(())
}
