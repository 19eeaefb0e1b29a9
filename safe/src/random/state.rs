//! The default engine's position, and its stored form.

use crate::backend::philox::Key;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

/// Where a [`Generator`](crate::Generator) with the default engine stands, for storing with serde.
///
/// The stored form has a version, and every later cusafe reads it.
///
/// ```
/// use cusafe::{Device, Generator};
///
/// let device = Device::best()?;
/// let saved = serde_json::to_string(&Generator::new(&device, 7)?.state()?)?;
/// let restored = Generator::from_state(&device, serde_json::from_str(&saved)?)?;
/// assert_eq!(restored.state()?.seed(), 7);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GeneratorState {
    #[serde(deserialize_with = "known_version")]
    version: u32,
    #[serde(with = "decimal")]
    seed: u64,
    substream: u32,
    #[serde(with = "decimal")]
    offset: u64,
    after: Last,
}

/// The kind of the last fill or seek, which tells whether the words just after the offset have been used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Last {
    Seek,
    /// Values that share no word with their neighbours.
    Singles,
    NormalF32,
    NormalF64,
    LogNormalF32,
    LogNormalF64,
    /// Whole pairs, two or four words long.
    PairsF32,
    PairsF64,
}

impl Last {
    /// The number of words that one value depends on. Box-Muller makes two values from the same words.
    fn group(self) -> u64 {
        match self {
            Self::Seek | Self::Singles => 1,
            Self::NormalF32 | Self::LogNormalF32 | Self::PairsF32 => 2,
            Self::NormalF64 | Self::LogNormalF64 | Self::PairsF64 => 4,
        }
    }
}

impl GeneratorState {
    pub(super) fn new(seed: u64, substream: u32) -> Self {
        Self { version: VERSION, seed, substream, offset: 0, after: Last::Seek }
    }

    /// The seed.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The substream.
    pub fn substream(&self) -> u32 {
        self.substream
    }

    /// The position in the sequence, in 32-bit words.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub(super) fn key(&self) -> Key {
        Key { seed: self.seed, substream: self.substream }
    }

    pub(super) fn seek(&mut self, offset: u64) {
        (self.offset, self.after) = (offset, Last::Seek);
    }

    /// The offset at which a fill of `count` values of `words` words each starts, and the state after it.
    pub(super) fn advanced(&self, next: Last, words: u64, count: u64) -> Result<(u64, Self)> {
        let goes_on = next == self.after || self.after == Last::Seek;
        let whole_pairs = matches!(next, Last::PairsF32 | Last::PairsF64);
        let step =
            if goes_on && !whole_pairs { words } else { words.max(next.group()).max(self.after.group()) };
        let start = self.offset.checked_next_multiple_of(step);
        match start.zip(start.and_then(|start| start.checked_add(count.checked_mul(words)?))) {
            Some((start, offset)) => Ok((start, Self { offset, after: next, ..*self })),
            None => {
                Err(Error::argument("offset", "the fill would pass the end of the substream's 2⁶⁴ words"))
            }
        }
    }
}

fn known_version<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        VERSION => Ok(VERSION),
        other => Err(serde::de::Error::custom(format!(
            "the generator's state has version {other}; this cusafe reads {VERSION}"
        ))),
    }
}

/// Serialises a `u64` as text, since TOML and many readers of JSON cannot hold 64 unsigned bits.
mod decimal {
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(value: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(value)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
