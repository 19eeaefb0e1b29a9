//! The engines, and cuRAND's orderings.

use crate::Error;
use curand_sys::{curandOrdering, curandRngType};

/// The algorithm behind a [`Generator`](crate::Generator). All but the first are cuRAND's.
///
/// ```
/// use cusafe::{Device, Engine, Generator};
///
/// assert_eq!(Generator::new(&Device::best()?, 42)?.engine(), Engine::Philox);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Engine {
    /// cusafe's Philox4x32-10: the fastest, and the same bits on every backend.
    #[default]
    Philox,
    /// cuRAND's Philox4x32-10, whose words and `f32` uniforms equal the default's.
    CurandPhilox,
    /// XORWOW, cuRAND's own default.
    Xorwow,
    /// MRG32k3a.
    Mrg32k3a,
    /// The Mersenne Twister for GPUs.
    Mtgp32,
    /// The Mersenne Twister MT19937.
    Mt19937,
    /// The Sobol sequence in 32 bits. Its first point is a corner of the cube: −6.34 as a normal.
    Sobol32,
    /// The Sobol sequence in 32 bits, with one fixed scrambling.
    ScrambledSobol32,
    /// The Sobol sequence in 64 bits. Its first point is a corner too.
    Sobol64,
    /// The Sobol sequence in 64 bits, with one fixed scrambling.
    ScrambledSobol64,
}

impl Engine {
    pub(super) fn in_curand(self) -> Option<curandRngType> {
        Some(match self {
            Self::Philox => return None,
            Self::CurandPhilox => curandRngType::CURAND_RNG_PSEUDO_PHILOX4_32_10,
            Self::Xorwow => curandRngType::CURAND_RNG_PSEUDO_XORWOW,
            Self::Mrg32k3a => curandRngType::CURAND_RNG_PSEUDO_MRG32K3A,
            Self::Mtgp32 => curandRngType::CURAND_RNG_PSEUDO_MTGP32,
            Self::Mt19937 => curandRngType::CURAND_RNG_PSEUDO_MT19937,
            Self::Sobol32 => curandRngType::CURAND_RNG_QUASI_SOBOL32,
            Self::ScrambledSobol32 => curandRngType::CURAND_RNG_QUASI_SCRAMBLED_SOBOL32,
            Self::Sobol64 => curandRngType::CURAND_RNG_QUASI_SOBOL64,
            Self::ScrambledSobol64 => curandRngType::CURAND_RNG_QUASI_SCRAMBLED_SOBOL64,
        })
    }

    pub(super) fn is_sobol(self) -> bool {
        matches!(self, Self::Sobol32 | Self::ScrambledSobol32) || self.has_long_words()
    }

    pub(super) fn has_long_words(self) -> bool {
        matches!(self, Self::Sobol64 | Self::ScrambledSobol64)
    }

    pub(super) fn lacks(self, what: &str, instead: &str) -> Error {
        Error::unsupported(format!("Engine::{self:?} has no {what}; use Engine::{instead}"))
    }
}

/// How cuRAND deals a pseudo-random sequence out to memory. Each gives other values.
///
/// ```no_run
/// use cusafe::{CurandOrdering, Device, Engine, Generator};
///
/// let mut generator = Generator::with_engine(&Device::cuda(0)?, Engine::Xorwow, 42)?;
/// generator.set_ordering(CurandOrdering::Dynamic)?;
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CurandOrdering {
    /// The same on every GPU.
    #[default]
    Default,
    /// The same in every version of cuRAND too.
    Legacy,
    /// XORWOW only: quicker to seed, with no guarantee that threads do not overlap.
    Seeded,
    /// Fitted to the GPU, so the fastest and different from card to card. Not for MT19937 or the CPU.
    Dynamic,
}

impl CurandOrdering {
    pub(super) fn in_curand(self) -> Option<curandOrdering> {
        match self {
            Self::Default => None,
            Self::Legacy => Some(curandOrdering::CURAND_ORDERING_PSEUDO_LEGACY),
            Self::Seeded => Some(curandOrdering::CURAND_ORDERING_PSEUDO_SEEDED),
            Self::Dynamic => Some(curandOrdering::CURAND_ORDERING_PSEUDO_DYNAMIC),
        }
    }

    pub(super) fn suits(self, engine: Engine, on_gpu: bool) -> bool {
        match self {
            Self::Default => true,
            _ if engine == Engine::Philox || engine.is_sobol() => false,
            Self::Legacy => true,
            Self::Seeded => engine == Engine::Xorwow,
            Self::Dynamic => on_gpu && engine != Engine::Mt19937,
        }
    }
}
