//! The default engine's words, one at a time on the host.

use crate::backend::philox::{self, Draw, Key, Sampler};
use rand_core::{SeedableRng, TryRng};
use std::convert::Infallible;

const BUFFERED: usize = 256;

/// The words of [`Engine::Philox`](crate::Engine::Philox) through `rand_core`'s traits. It needs no device.
///
/// ```
/// use cusafe::PhiloxRng;
/// use rand_core::{Rng, SeedableRng};
///
/// assert_eq!(PhiloxRng::seed_from_u64(0).next_u32(), 0x6627_e8d5);
/// ```
#[derive(Clone, Debug)]
pub struct PhiloxRng {
    key: Key,
    offset: u64,
    /// The `BUFFERED` words that start at `offset` rounded down to a multiple of `BUFFERED`.
    words: [u32; BUFFERED],
}

impl PhiloxRng {
    /// Starts where a [`Generator`](crate::Generator) with these values would.
    pub fn new(seed: u64, substream: u32, offset: u64) -> Self {
        let mut rng = Self { key: Key { seed, substream }, offset, words: [0; BUFFERED] };
        rng.refill();
        rng
    }

    /// The position in the sequence, in 32-bit words. It wraps around after 2⁶⁴.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    fn refill(&mut self) {
        let offset = self.offset - self.offset % BUFFERED as u64;
        let draw = Draw {
            key: self.key,
            offset,
            sampler: Sampler::Bits,
            wide: false,
            value_bytes: 4,
            parameters: [0; 4],
            table: None,
        };
        philox::fill_run(bytemuck::cast_slice_mut(&mut self.words), &draw, &[]);
    }
}

impl TryRng for PhiloxRng {
    type Error = Infallible;

    #[inline]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        let word = self.words[self.offset as usize % BUFFERED];
        self.offset = self.offset.wrapping_add(1);
        if self.offset.is_multiple_of(BUFFERED as u64) {
            self.refill();
        }
        Ok(word)
    }

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(u64::from(self.try_next_u32()?) | u64::from(self.try_next_u32()?) << 32)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        for bytes in bytes.chunks_mut(4) {
            bytes.copy_from_slice(&self.try_next_u32()?.to_le_bytes()[..bytes.len()]);
        }
        Ok(())
    }
}

impl SeedableRng for PhiloxRng {
    type Seed = [u8; 8];

    fn from_seed(seed: [u8; 8]) -> Self {
        Self::new(u64::from_le_bytes(seed), 0, 0)
    }

    /// Takes the seed as it is, so that the words are a `Generator`'s.
    fn seed_from_u64(seed: u64) -> Self {
        Self::new(seed, 0, 0)
    }
}
