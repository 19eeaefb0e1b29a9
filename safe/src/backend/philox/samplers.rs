//! From words to values, a batch of blocks at a time.

use super::math::Real;
use super::words::{BLOCKS, Batch, block};
use super::{Draw, Sampler};
use bytemuck::{Pod, cast, cast_slice_mut};

/// Writes the values of the blocks from `first_block` on to the front of `out`.
#[inline(always)]
pub(super) fn apply<R: Real>(out: &mut [u64; 4 * BLOCKS], draw: &Draw<'_>, first_block: u64, table: &[u32]) {
    let (words, p) = (&Batch::new(draw.key, first_block), draw.parameters);
    let [a, b, c, d]: [R; 4] = p.map(|bits| cast(R::word(bits)));
    match draw.sampler {
        Sampler::Bits => each::<R, _>(
            out,
            words,
            #[inline(always)]
            |word| word,
        ),
        Sampler::Uniform => each::<R, _>(
            out,
            words,
            #[inline(always)]
            |word| {
                let x = R::unit(word).fma(b, a);
                let x = if x < c { c } else { x };
                if x > d { d } else { x }
            },
        ),
        Sampler::Normal | Sampler::LogNormal => {
            normals(out, words, [a, b], c);
            if draw.sampler == Sampler::LogNormal {
                for value in &mut cast_slice_mut::<_, R>(out)[..slots::<R>() * BLOCKS] {
                    *value = value.exponential();
                }
            }
        }
        Sampler::Exponential => each::<R, _>(
            out,
            words,
            #[inline(always)]
            |word| (R::of(0.0) - R::unit(word).logarithm()) * a,
        ),
        Sampler::Integers => integers::<R>(out, words, draw, first_block),
        Sampler::Bernoulli => {
            let flip = |word: R::Word| if word.into() < p[0] { p[1] } else { 0 };
            match draw.value_bytes {
                1 => each::<R, _>(out, words, |word| flip(word) as u8),
                4 => each::<R, _>(out, words, |word| flip(word) as u32),
                _ => each::<R, _>(out, words, flip),
            }
        }
        Sampler::Poisson => each::<R, _>(out, words, |word| {
            p[0] as u32 + table.partition_point(|&last| u64::from(last) < word.into()) as u32
        }),
    }
}

/// The values in one block.
const fn slots<R>() -> usize {
    16 / size_of::<R>()
}

/// The word, or pair of words, of value `slot` in a block.
#[inline(always)]
fn word_of<R: Real>(slot: usize, word: impl Fn(usize) -> u32) -> R::Word {
    R::word(if slots::<R>() == 4 {
        word(slot).into()
    } else {
        u64::from(word(2 * slot)) | u64::from(word(2 * slot + 1)) << 32
    })
}

#[inline(always)]
fn each<R: Real, V: Pod>(out: &mut [u64; 4 * BLOCKS], words: &Batch, value: impl Fn(R::Word) -> V) {
    let out = &mut cast_slice_mut::<_, V>(out)[..slots::<R>() * BLOCKS];
    for slot in 0..slots::<R>() {
        let mut values = [V::zeroed(); BLOCKS];
        for (index, out) in values.iter_mut().enumerate() {
            *out = value(word_of::<R>(slot, |at| words.0[at][index]));
        }
        scatter(out, slot, &values);
    }
}

#[inline(always)]
fn scatter<V: Pod>(out: &mut [V], slot: usize, values: &[V; BLOCKS]) {
    for (block, &value) in out.chunks_exact_mut(out.len() / BLOCKS).zip(values) {
        block[slot] = value;
    }
}

#[inline(always)]
fn normals<R: Real>(out: &mut [u64; 4 * BLOCKS], words: &Batch, means: [R; 2], deviation: R) {
    let out = &mut cast_slice_mut::<_, R>(out)[..slots::<R>() * BLOCKS];
    for slot in (0..slots::<R>()).step_by(2) {
        let (mut even, mut odd) = ([deviation; BLOCKS], [deviation; BLOCKS]);
        for index in 0..BLOCKS {
            let word = |at: usize| words.0[at][index];
            let (first, second) = R::box_muller(word_of::<R>(slot, word), word_of::<R>(slot + 1, word));
            (even[index], odd[index]) = (first.fma(deviation, means[0]), second.fma(deviation, means[1]));
        }
        scatter(out, slot, &even);
        scatter(out, slot + 1, &odd);
    }
}

/// Lemire's method. A rejected word is replaced by the word at the same position, generated with the next
/// `attempt` in the counter.
#[inline(always)]
fn integers<R: Real>(out: &mut [u64; 4 * BLOCKS], words: &Batch, draw: &Draw<'_>, first_block: u64) {
    let [low, span, threshold, _] = draw.parameters;
    each::<R, _>(out, words, |word| word);
    for (at, value) in cast_slice_mut::<_, R::Word>(out)[..slots::<R>() * BLOCKS].iter_mut().enumerate() {
        let (mut word, mut attempt): (u64, u32) = ((*value).into(), 0);
        while R::word(word.wrapping_mul(span)).into() < threshold {
            attempt += 1;
            let again = block(draw.key, first_block + (at / slots::<R>()) as u64, attempt);
            word = word_of::<R>(at % slots::<R>(), |at| again[at]).into();
        }
        let scaled = if span == 0 {
            word
        } else {
            ((u128::from(word) * u128::from(span)) >> (8 * size_of::<R>())) as u64
        };
        *value = R::word(low.wrapping_add(scaled));
    }
}
