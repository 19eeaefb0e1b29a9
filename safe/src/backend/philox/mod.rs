//! Philox4x32-10 and the portable distributions on the CPU; `philox.cu` is the GPU's twin.
//!
//! `docs/reference/random-sequence.md` defines the sequence, which never changes.

mod coefficients;
pub(super) mod math;
mod samplers;
mod words;

pub(crate) use math::polynomials_in_cuda;
#[cfg(feature = "cpu")]
pub(super) use words::rounds;
pub(crate) use words::{block, one_block};

use crate::Result;
use crate::storage::Span;
use crate::types::shared_enum;
use words::BLOCKS;

shared_enum! {
    /// A distribution. Each variant lists its `Draw::parameters`; floats are passed as their bits.
    pub(crate) enum Sampler: u32 {
        Bits = 0,
        /// Low, width, and the least and greatest result.
        Uniform = 1,
        /// The means of even and of odd values, and the deviation.
        Normal = 2,
        /// As `Normal`.
        LogNormal = 3,
        /// The mean.
        Exponential = 4,
        /// Low, the count of results (0 for all), and the product's low half below which a word is rejected.
        Integers = 5,
        /// The threshold below which a word gives 1, and the bits of 1 in the output type.
        Bernoulli = 6,
        /// The least result, and the table's length, a power of two.
        Poisson = 7,
    }
}

/// Selects one sequence of words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Key {
    pub(crate) seed: u64,
    pub(crate) substream: u32,
}

/// One fill.
#[derive(Clone, Copy)]
pub(crate) struct Draw<'a> {
    pub(crate) key: Key,
    /// The index in the sequence of the first word that the fill uses.
    pub(crate) offset: u64,
    pub(crate) sampler: Sampler,
    /// Whether a value takes two words.
    pub(crate) wide: bool,
    pub(crate) value_bytes: usize,
    pub(crate) parameters: [u64; 4],
    /// For Poisson, the distribution function: the largest word that maps to each result. It is on the device
    /// that runs the fill.
    pub(crate) table: Option<&'a Span>,
}

impl Draw<'_> {
    pub(crate) fn words_a_value(&self) -> u64 {
        1 + u64::from(self.wide)
    }
}

/// Bytes below which a thread is not worth waking.
#[cfg(feature = "cpu")]
const GRAIN: usize = 1 << 16;

/// Fills host memory. `table` is the draw's, on the host.
pub(crate) fn fill(out: &mut [u8], draw: &Draw<'_>, table: &[u32]) -> Result<()> {
    #[cfg(feature = "cpu")]
    if out.len() > 2 * GRAIN {
        let words = (GRAIN / draw.value_bytes) as u64 * draw.words_a_value();
        let fill_chunk = |(index, out): (usize, &mut [u8])| {
            fill_run(out, &Draw { offset: draw.offset + index as u64 * words, ..*draw }, table);
            Ok(())
        };
        return super::cores::try_for_each(out.chunks_mut(GRAIN).enumerate(), fill_chunk);
    }
    fill_run(out, draw, table);
    Ok(())
}

/// As `fill`, on the calling thread.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl+avx2+fma", "x86_64+avx2+fma"))]
pub(crate) fn fill_run(mut out: &mut [u8], draw: &Draw<'_>, table: &[u32]) {
    let (mut block, mut skip) =
        (draw.offset / 4, (draw.offset % 4 / draw.words_a_value()) as usize * draw.value_bytes);
    let mut staged = [0u64; 4 * BLOCKS];
    let batch_bytes = 4 * BLOCKS / draw.words_a_value() as usize * draw.value_bytes;
    while !out.is_empty() {
        if draw.wide {
            samplers::apply::<f64>(&mut staged, draw, block, table);
        } else {
            samplers::apply::<f32>(&mut staged, draw, block, table);
        }
        let (run, rest) = out.split_at_mut(out.len().min(batch_bytes - skip));
        run.copy_from_slice(&bytemuck::cast_slice(&staged)[skip..][..run.len()]);
        (out, block, skip) = (rest, block + BLOCKS as u64, 0);
    }
}
