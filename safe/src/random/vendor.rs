//! How cuRAND's engines draw each distribution.

use super::Engine;
use super::distribution::{Distribution, require};
use crate::backend::gpu::curand::{Curand, Request};
use crate::backend::{Input, Term};
use crate::linalg::{combine, term};
use crate::storage::Array;
use crate::storage::Span;
use crate::types::element::Kind;
use crate::{Error, Result};

/// cuRAND's own limit.
const GREATEST_LAMBDA: f64 = 400_000.0;

pub(super) fn draw(
    distribution: Distribution,
    out: &mut Span,
    curand: &mut Curand,
    engine: Engine,
) -> Result<()> {
    let parts = |kind: Kind| {
        if kind.is_complex() && engine.is_sobol() {
            Err(engine.lacks("complex values", "Philox"))
        } else {
            Ok(kind.real())
        }
    };
    // What cuRAND leaves to a second pass: the type it works in, a scale and a shift.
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
        Distribution::Uniform { kind, low, high } => {
            affine = ((low, high) != (0.0, 1.0)).then_some((kind.real(), high - low, low));
            Request::Uniform(parts(kind)?)
        }
        Distribution::Normal { kind, mean, deviation } if kind.is_complex() => {
            affine = (mean != 0.0).then_some((kind, 1.0, mean));
            Request::Normal(parts(kind)?, 0.0, deviation)
        }
        Distribution::Normal { kind, mean, deviation } => Request::Normal(kind, mean, deviation),
        Distribution::LogNormal { kind, mean, deviation } => {
            Request::LogNormal(parts(kind)?, mean, deviation)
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
        let zero = Array::zeros(out.place(), Kind::F32, (1, 1).into())?;
        curand.fill(out, request)?;
        return Array::over(out, Kind::F32, |out| combine(out, term(1.0, &zero), None));
    }
    let Some((kind, scale, shift)) = affine else { return curand.fill(out, request) };
    let shift = Array::scalar(out.device(), kind, shift.into())?;
    curand.fill(out, request)?;
    Array::over(out, kind, |out| {
        combine(out, Term { scale: scale.into(), array: Input::InPlace }, Some(term(1.0, &shift)))
    })
}
