//! Distributions with checked parameters, and how the default engine draws them.

use super::state::Last;
use super::{GeneratorState, poisson};
use crate::backend::philox::{Draw, Sampler};
use crate::storage::Span;
use crate::types::DType;
use crate::{Error, Result};
use std::f64::consts::FRAC_1_SQRT_2;

/// Real parameters are rounded to the element's precision already.
#[derive(Clone, Copy)]
pub(super) enum Distribution {
    Bits {
        bytes: usize,
    },
    Uniform {
        dtype: DType,
        low: f64,
        high: f64,
    },
    /// For a complex type, `deviation` is that of the real and of the imaginary part.
    Normal {
        dtype: DType,
        mean: f64,
        deviation: f64,
    },
    LogNormal {
        dtype: DType,
        mean: f64,
        deviation: f64,
    },
    Exponential {
        dtype: DType,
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

fn rounded(dtype: DType, value: f64) -> f64 {
    if dtype.real() == DType::F32 { f64::from(value as f32) } else { value }
}

fn bits(dtype: DType, value: f64) -> u64 {
    if dtype.real() == DType::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

pub(super) fn require(holds: bool, name: &'static str, value: f64, needed: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::argument(name, format!("it is {value:?}, but must be {needed}"))) }
}

fn finite(dtype: DType, name: &'static str, value: f64) -> Result<f64> {
    require(rounded(dtype, value).is_finite(), name, value, "finite in the element's precision")?;
    Ok(rounded(dtype, value))
}

impl Distribution {
    pub(super) fn uniform(dtype: DType, low: f64, high: f64) -> Result<Self> {
        let (low, high) = (finite(dtype, "low", low)?, finite(dtype, "high", high)?);
        require(low < high, "high", high, &format!("above `low`, which is {low:?}"))?;
        require(rounded(dtype, high - low).is_finite(), "high", high, "a finite distance from `low`")?;
        Ok(Self::Uniform { dtype, low, high })
    }

    pub(super) fn normal(dtype: DType, mean: f64, std_dev: f64, logarithmic: bool) -> Result<Self> {
        let (mean, deviation) = (finite(dtype, "mean", mean)?, finite(dtype, "std_dev", std_dev)?);
        require(std_dev >= 0.0, "std_dev", std_dev, "zero or more")?;
        Ok(match logarithmic {
            true => Self::LogNormal { dtype, mean, deviation },
            false if dtype.is_complex() => {
                Self::Normal { dtype, mean, deviation: rounded(dtype, deviation * FRAC_1_SQRT_2) }
            }
            false => Self::Normal { dtype, mean, deviation },
        })
    }

    pub(super) fn exponential(dtype: DType, rate: f64) -> Result<Self> {
        let mean = rounded(dtype, rate.recip());
        require(
            mean > 0.0 && mean.is_finite(),
            "rate",
            rate,
            "above zero, with a reciprocal in the element's range",
        )?;
        Ok(Self::Exponential { dtype, mean })
    }

    /// Fills `out` with the default engine, and moves `state` on if that worked.
    pub(super) fn draw(
        self,
        out: &mut Span,
        state: &mut GeneratorState,
        tables: &mut poisson::Cache,
    ) -> Result<()> {
        let (device, mut table, mut next) = (out.device().clone(), None, Last::Singles);
        let reals = |dtype: DType, sampler, values: [f64; 4]| {
            (sampler, dtype.real().size(), values.map(|value| bits(dtype, value)))
        };
        let (sampler, value_bytes, parameters) = match self {
            Self::Bits { bytes } => (Sampler::Bits, bytes, [0; 4]),
            Self::Uniform { dtype, low, high } => {
                let least =
                    if dtype.real() == DType::F32 { (low as f32).next_up().into() } else { low.next_up() };
                reals(dtype, Sampler::Uniform, [low, high - low, least, high])
            }
            Self::Normal { dtype, mean, deviation } => {
                next = pairs(dtype, [Last::NormalF32, Last::NormalF64]);
                reals(
                    dtype,
                    Sampler::Normal,
                    [mean, if dtype.is_complex() { 0.0 } else { mean }, deviation, 0.0],
                )
            }
            Self::LogNormal { dtype, mean, deviation } => {
                next = pairs(dtype, [Last::LogNormalF32, Last::LogNormalF64]);
                reals(dtype, Sampler::LogNormal, [mean, mean, deviation, 0.0])
            }
            Self::Exponential { dtype, mean } => reals(dtype, Sampler::Exponential, [mean, 0.0, 0.0, 0.0]),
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

fn pairs(dtype: DType, [narrow, wide]: [Last; 2]) -> Last {
    match dtype {
        DType::C32 => Last::PairsF32,
        DType::C64 => Last::PairsF64,
        DType::F64 => wide,
        _ => narrow,
    }
}
