//! Distributions with checked parameters, and how the default engine draws them.

use super::state::Last;
use super::{GeneratorState, poisson};
use crate::backend::philox::{Draw, Sampler};
use crate::storage::Span;
use crate::types::element::Kind;
use crate::{Error, Result};
use std::f64::consts::FRAC_1_SQRT_2;

/// Real parameters are rounded to the element's precision already.
#[derive(Clone, Copy)]
pub(super) enum Distribution {
    Bits {
        bytes: usize,
    },
    Uniform {
        kind: Kind,
        low: f64,
        high: f64,
    },
    /// `deviation` is that of each part.
    Normal {
        kind: Kind,
        mean: f64,
        deviation: f64,
    },
    LogNormal {
        kind: Kind,
        mean: f64,
        deviation: f64,
    },
    Exponential {
        kind: Kind,
        mean: f64,
    },
    Integers {
        bytes: usize,
        low: i128,
        count: u128,
    },
    Bernoulli {
        bytes: usize,
        p: f64,
        one: u64,
    },
    Poisson {
        lambda: f64,
    },
}

fn rounded(kind: Kind, value: f64) -> f64 {
    if kind.real() == Kind::F32 { f64::from(value as f32) } else { value }
}

fn bits(kind: Kind, value: f64) -> u64 {
    if kind.real() == Kind::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

pub(super) fn require(holds: bool, name: &'static str, value: f64, needed: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::argument(name, format!("it is {value:?}, but must be {needed}"))) }
}

fn finite(kind: Kind, name: &'static str, value: f64) -> Result<f64> {
    require(rounded(kind, value).is_finite(), name, value, "finite in the element's precision")?;
    Ok(rounded(kind, value))
}

impl Distribution {
    pub(super) fn uniform(kind: Kind, low: f64, high: f64) -> Result<Self> {
        let (low, high) = (finite(kind, "low", low)?, finite(kind, "high", high)?);
        require(low < high, "high", high, &format!("above `low`, which is {low:?}"))?;
        require(rounded(kind, high - low).is_finite(), "high", high, "a finite distance from `low`")?;
        Ok(Self::Uniform { kind, low, high })
    }

    pub(super) fn normal(kind: Kind, mean: f64, std_dev: f64, logarithmic: bool) -> Result<Self> {
        let (mean, deviation) = (finite(kind, "mean", mean)?, finite(kind, "std_dev", std_dev)?);
        require(std_dev >= 0.0, "std_dev", std_dev, "zero or more")?;
        Ok(match logarithmic {
            true => Self::LogNormal { kind, mean, deviation },
            false if kind.is_complex() => {
                Self::Normal { kind, mean, deviation: rounded(kind, deviation * FRAC_1_SQRT_2) }
            }
            false => Self::Normal { kind, mean, deviation },
        })
    }

    pub(super) fn exponential(kind: Kind, rate: f64) -> Result<Self> {
        let mean = rounded(kind, rate.recip());
        require(
            mean > 0.0 && mean.is_finite(),
            "rate",
            rate,
            "above zero, with a reciprocal in the element's range",
        )?;
        Ok(Self::Exponential { kind, mean })
    }

    /// Fills `out` with the default engine, and moves `state` on if that worked.
    pub(super) fn draw(
        self,
        out: &mut Span,
        state: &mut GeneratorState,
        tables: &mut poisson::Cache,
    ) -> Result<()> {
        let (device, mut table, mut next) = (out.device().clone(), None, Last::Singles);
        let reals = |kind: Kind, sampler, values: [f64; 4]| {
            (sampler, kind.real().size(), values.map(|value| bits(kind, value)))
        };
        let (sampler, value_bytes, parameters) = match self {
            Self::Bits { bytes } => (Sampler::Bits, bytes, [0; 4]),
            Self::Uniform { kind, low, high } => {
                let least =
                    if kind.real() == Kind::F32 { (low as f32).next_up().into() } else { low.next_up() };
                reals(kind, Sampler::Uniform, [low, high - low, least, high])
            }
            Self::Normal { kind, mean, deviation } => {
                next = pairs(kind, [Last::NormalF32, Last::NormalF64]);
                reals(
                    kind,
                    Sampler::Normal,
                    [mean, if kind.is_complex() { 0.0 } else { mean }, deviation, 0.0],
                )
            }
            Self::LogNormal { kind, mean, deviation } => {
                next = pairs(kind, [Last::LogNormalF32, Last::LogNormalF64]);
                reals(kind, Sampler::LogNormal, [mean, mean, deviation, 0.0])
            }
            Self::Exponential { kind, mean } => reals(kind, Sampler::Exponential, [mean, 0.0, 0.0, 0.0]),
            Self::Integers { bytes, low, count } => {
                let all = 1u128 << (8 * bytes);
                (Sampler::Integers, bytes, [low as u64, (count % all) as u64, (all % count) as u64, 0])
            }
            Self::Bernoulli { bytes, p, one } => {
                (Sampler::Bernoulli, bytes, [(p * poisson::WORDS).round() as u64, one, 0, 0])
            }
            Self::Poisson { lambda } => {
                let (least, span) = tables.get(&device, lambda)?;
                table = Some(span);
                (Sampler::Poisson, 4, [least, span.bytes() as u64 / 4, 0, 0])
            }
        };
        let wide = value_bytes == 8 && sampler != Sampler::Bernoulli;
        let (offset, after) =
            state.advanced(next, 1 + u64::from(wide), (out.bytes() / value_bytes) as u64)?;
        device.backend().fill_philox(
            out,
            &Draw { key: state.key(), offset, sampler, wide, value_bytes, parameters, table },
        )?;
        *state = after;
        Ok(())
    }
}

fn pairs(kind: Kind, [narrow, wide]: [Last; 2]) -> Last {
    match kind {
        Kind::F32 => narrow,
        Kind::F64 => wide,
        Kind::C32 => Last::PairsF32,
        Kind::C64 => Last::PairsF64,
    }
}
