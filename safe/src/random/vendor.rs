//! How cuRAND's engines draw each distribution.

use super::Engine;
use super::distribution::{Distribution, require};
use crate::backend::gpu::curand::{Curand, Request};
use crate::backend::{Input, ScaledArray};
use crate::linalg::{combine, scaled_array};
use crate::storage::Array;
use crate::storage::Span;
use crate::types::DType;
use crate::{Error, Result};

/// cuRAND's own limit.
const GREATEST_LAMBDA: f64 = 400_000.0;

pub(super) fn draw(
    distribution: Distribution,
    out: &mut Span,
    curand: &mut Curand,
    engine: Engine,
) -> Result<()> {
    let parts = |dtype: DType| {
        if dtype.is_complex() && engine.is_sobol() {
            Err(engine.lacks("complex values", "Philox"))
        } else {
            Ok(dtype.real())
        }
    };
    // The type, scale and shift of an affine pass over cuRAND's output, if one is needed.
    let mut affine = None;
    let request = match distribution {
        Distribution::Bits { bytes: 8 } if engine.has_long_words() => Request::LongWords,
        Distribution::Bits { bytes: 8 } if engine.is_sobol() => {
            return Err(engine.lacks("64-bit words", "Sobol64"));
        }
        Distribution::Bits { .. } if engine.has_long_words() => {
            return Err(engine.lacks("32-bit words", "Sobol32"));
        }
        Distribution::Bits { .. } => Request::Words,
        Distribution::Uniform { dtype, low, high } => {
            affine = ((low, high) != (0.0, 1.0)).then_some((dtype.real(), high - low, low));
            Request::Uniform(parts(dtype)?)
        }
        Distribution::Normal { dtype, mean, deviation } if dtype.is_complex() => {
            affine = (mean != 0.0).then_some((dtype, 1.0, mean));
            Request::Normal(parts(dtype)?, 0.0, deviation)
        }
        Distribution::Normal { dtype, mean, deviation } => Request::Normal(dtype, mean, deviation),
        Distribution::LogNormal { dtype, mean, deviation } => {
            Request::LogNormal(parts(dtype)?, mean, deviation)
        }
        Distribution::Poisson { lambda } => {
            require(lambda <= GREATEST_LAMBDA, "lambda", lambda, "at most 400000 for cuRAND's engines")?;
            // cuRAND refuses a mean of 0. Any other mean moves the generator on by as many values.
            Request::Poisson(if lambda == 0.0 { 1.0 } else { lambda })
        }
        Distribution::Exponential { .. } => return Err(engine.lacks("exponential distribution", "Philox")),
        Distribution::Integers { .. } => return Err(engine.lacks("bounded integers", "Philox")),
        Distribution::Bernoulli { .. } => return Err(engine.lacks("Bernoulli distribution", "Philox")),
    };
    let (len, dimensions) = (out.bytes() / request.value_bytes(), curand.setup.dimensions.unwrap_or(1));
    if len % dimensions as usize != 0 {
        return Err(Error::shape(format!(
            "`out` has {len} elements, which {dimensions} dimensions do not divide"
        )));
    }
    // cuRAND would start again from the first point.
    let end =
        u128::from(curand.setup.offset) + u128::from((curand.drawn + len as u64) / u64::from(dimensions));
    if engine.is_sobol() && end > 1 << if engine.has_long_words() { 64 } else { 32 } {
        return Err(Error::argument("offset", format!("the fill would pass the last point of {engine:?}")));
    }
    if matches!(distribution, Distribution::Poisson { lambda: 0.0 }) {
        let zero = Array::zeros(out.place(), DType::F32, (1, 1).into())?;
        curand.fill(out, request)?;
        return Array::over(out, DType::F32, |out| combine(out, scaled_array(1.0, &zero), None));
    }
    let Some((dtype, scale, shift)) = affine else { return curand.fill(out, request) };
    let shift = Array::scalar(out.device(), dtype, shift.into())?;
    curand.fill(out, request)?;
    Array::over(out, dtype, |out| {
        combine(
            out,
            ScaledArray { scale: scale.into(), array: Input::InPlace },
            Some(scaled_array(1.0, &shift)),
        )
    })
}
