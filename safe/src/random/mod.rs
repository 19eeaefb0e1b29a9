//! Random numbers: checks the arguments once, and calls an engine.

#![deny(unsafe_code)]

mod distribution;
mod draws;
mod engine;
mod fill;
mod multivariate;
mod poisson;
#[cfg(feature = "rand_core")]
mod rng;
mod state;
mod types;
mod vendor;

pub use engine::{CurandOrdering, Engine};
#[cfg(feature = "rand_core")]
pub use rng::PhiloxRng;
pub use state::GeneratorState;
pub use types::{Indicator, Integer};

use crate::backend::gpu::curand::{Curand, Setup};
use crate::types::error::AtCaller;
use crate::{Device, Error, Result};

/// cuRAND has Sobol direction vectors for this many dimensions.
const MOST_DIMENSIONS: usize = 20_000;

/// A source of random numbers on one device. Each fill runs on the stream of what it fills.
///
/// With the default [`Engine::Philox`], the values depend only on the seed, substream and offset:
/// not on the backend, on how a fill is split, or on the version of cusafe. A refused call leaves
/// the generator where it was.
///
/// ```
/// use cusafe::{Buffer, Device, Generator};
///
/// let device = Device::best()?;
/// let mut words = Buffer::<u32>::zeros(&device, 2)?;
/// Generator::new(&device, 0)?.fill_bits(&mut words)?;
/// assert_eq!(words.to_vec()?, [0x6627_e8d5, 0xe169_c58d]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Debug)]
pub struct Generator {
    device: Device,
    engine: Engine,
    engine_state: EngineState,
}

#[derive(Debug)]
enum EngineState {
    Philox(GeneratorState, poisson::Cache),
    Vendor(Curand),
}

impl Generator {
    /// A generator with the default engine.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    pub fn new(device: &Device, seed: u64) -> Result<Self> {
        Self::with_engine(device, Engine::default(), seed)
    }

    /// A generator with `engine`. All but the default need cuRAND, on the CPU too.
    ///
    /// # Errors
    /// [`Cuda`](crate::Error::Cuda) if the engine is one of cuRAND's and that library is missing or refuses
    /// it.
    #[track_caller]
    pub fn with_engine(device: &Device, engine: Engine, seed: u64) -> Result<Self> {
        let Some(raw) = engine.in_curand() else {
            return Self::from_state(device, GeneratorState::new(seed, 0));
        };
        let setup = Setup {
            engine: raw,
            seed,
            offset: 0,
            ordering: None,
            dimensions: engine.is_sobol().then_some(1),
        };
        Ok(Self {
            device: device.clone(),
            engine,
            engine_state: EngineState::Vendor(Curand::new(device.place(), setup).at_caller()?),
        })
    }

    /// A generator that goes on from a saved [`state`](Self::state), on any device.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    pub fn from_state(device: &Device, state: GeneratorState) -> Result<Self> {
        Ok(Self {
            device: device.clone(),
            engine: Engine::Philox,
            engine_state: EngineState::Philox(state, poisson::Cache::default()),
        })
    }

    /// The generator's position in its sequence. Only the default engine can report it.
    ///
    /// # Errors
    /// [`Unsupported`](crate::Error::Unsupported) for a cuRAND engine, whose state cannot be saved.
    pub fn state(&self) -> Result<GeneratorState> {
        match &self.engine_state {
            EngineState::Philox(state, _) => Ok(state.clone()),
            EngineState::Vendor(_) => Err(self.engine.lacks("saved state", "Philox")),
        }
    }

    /// The engine.
    pub fn engine(&self) -> Engine {
        self.engine
    }

    /// The device whose memory it fills.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Sets the seed, and rewinds to offset 0. The Sobol engines only rewind.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn set_seed(&mut self, seed: u64) -> Result<()> {
        if let EngineState::Philox(state, _) = &mut self.engine_state {
            *state = GeneratorState::new(seed, state.substream());
        }
        self.restart(|setup| Setup { seed, offset: 0, ..setup })
    }

    /// Moves to `offset` from the start of the sequence: in 32-bit words for Philox, which takes no
    /// time, and in points for Sobol. MTGP32 and MT19937 have no offsets.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if the offset is beyond the engine's range, and
    /// [`Unsupported`](crate::Error::Unsupported) if the engine has no offsets.
    #[track_caller]
    pub fn set_offset(&mut self, offset: u64) -> Result<()> {
        match (&mut self.engine_state, self.engine) {
            (EngineState::Philox(state, _), _) => state.seek(offset),
            (_, Engine::Mtgp32 | Engine::Mt19937) if offset != 0 => {
                return Err(self.engine.lacks("offsets", "Philox"));
            }
            (_, Engine::Sobol32 | Engine::ScrambledSobol32) if offset > u32::MAX.into() => {
                return Err(Error::argument(
                    "offset",
                    format!("{offset} is past the 2³² points of {:?}", self.engine),
                ));
            }
            _ => {}
        }
        self.restart(|setup| Setup { offset, ..setup })
    }

    /// Moves to the start of one of the seed's 2³² sequences, no two of which overlap. Number them
    /// by thread, rank or device. Only the default engine has them.
    ///
    /// # Errors
    /// [`Unsupported`](crate::Error::Unsupported) unless this is the default engine.
    pub fn set_substream(&mut self, substream: u32) -> Result<()> {
        let EngineState::Philox(state, _) = &mut self.engine_state else {
            return Err(self.engine.lacks("substreams", "Philox"));
        };
        *state = GeneratorState::new(state.seed(), substream);
        Ok(())
    }

    /// Sets a Sobol engine's dimensions, from 1 to 20,000, and goes back to the offset last set.
    ///
    /// A fill of `n` points holds all `n` values of the first dimension, then those of the second,
    /// and so on. So a matrix of `n` rows has a point in each row.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if the number is out of range, and
    /// [`Unsupported`](crate::Error::Unsupported) unless the engine is one of Sobol's.
    #[track_caller]
    pub fn set_dimensions(&mut self, dimensions: usize) -> Result<()> {
        if !self.engine.is_sobol() {
            return Err(self.engine.lacks("dimensions", "Sobol32"));
        }
        if !(1..=MOST_DIMENSIONS).contains(&dimensions) {
            return Err(Error::argument(
                "dimensions",
                format!("{dimensions} is not from 1 to {MOST_DIMENSIONS}"),
            ));
        }
        self.restart(|setup| Setup { dimensions: Some(dimensions as u32), ..setup })
    }

    /// Sets the ordering of one of cuRAND's pseudo-random engines, and goes back to the offset last set.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if the engine does not offer the ordering.
    #[track_caller]
    pub fn set_ordering(&mut self, ordering: CurandOrdering) -> Result<()> {
        if !ordering.suits(self.engine, self.device.is_cuda()) {
            let message =
                format!("Engine::{:?} on {} has no {ordering:?} ordering", self.engine, self.device);
            return Err(Error::argument("ordering", message));
        }
        self.restart(|setup| Setup { ordering: ordering.in_curand(), ..setup })
    }

    #[track_caller]
    fn restart(&mut self, change: impl FnOnce(Setup) -> Setup) -> Result<()> {
        if let EngineState::Vendor(curand) = &mut self.engine_state {
            *curand = Curand::new(self.device.place(), change(curand.setup)).at_caller()?;
        }
        Ok(())
    }
}
