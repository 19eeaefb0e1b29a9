//! Seeded tests that the values follow their distributions.

use crate::philox::drawn;
use cusafe::{Axis, Complex64, Device, Generator, Matrix, Result};
use cusafe_tests::host::*;
use cusafe_tests::on_each_backend;
use std::f64::consts::SQRT_2;

on_each_backend!(
    continuous_laws,
    normal_tails,
    discrete_laws,
    substreams_are_uncorrelated,
    multivariate_normal
);

pub const COUNT: usize = 200_000;

pub fn normal_below(x: f64) -> f64 {
    libm::erfc(-x / SQRT_2) / 2.0
}

/// Kolmogorov and Smirnov's test, at a level of 1 in 10,000.
#[track_caller]
pub fn assert_follows(values: Vec<impl Into<f64>>, below: impl Fn(f64) -> f64) {
    let (n, mut shares) =
        (values.len() as f64, values.into_iter().map(|value| below(value.into())).collect::<Vec<_>>());
    shares.sort_by(f64::total_cmp);
    assert!(
        shares
            .iter()
            .enumerate()
            .all(|(rank, share)| (share - (rank as f64 + 0.5) / n).abs() * n.sqrt() < 2.23)
    );
}

/// Within 4.5 standard errors.
#[track_caller]
pub fn assert_mean(values: impl ExactSizeIterator<Item = f64>, mean: f64, variance: f64) {
    let n = values.len() as f64;
    let found = values.sum::<f64>() / n;
    assert!((found - mean).abs() <= 4.5 * (variance / n).sqrt(), "the mean is {found}, not {mean}");
}

fn continuous_laws(device: &Device) -> Result<()> {
    fn check<T: Number + Into<f64>>(generator: &mut Generator) -> Result<()> {
        assert_follows(
            drawn::<T>(generator, COUNT, |generator, out| generator.fill_uniform_range(out, -1, 3))?,
            |x| (x + 1.0) / 4.0,
        );
        assert_follows(
            drawn::<T>(generator, COUNT, |generator, out| generator.fill_normal(out, 2, 3))?,
            |x| normal_below((x - 2.0) / 3.0),
        );
        assert_follows(
            drawn::<T>(generator, COUNT, |generator, out| generator.fill_log_normal(out, 1, 2))?,
            |x| normal_below((x.ln() - 1.0) / 2.0),
        );
        assert_follows(
            drawn::<T>(generator, COUNT, |generator, out| generator.fill_exponential(out, 4))?,
            |x| 1.0 - (-4.0 * x).exp(),
        );
        let narrow = drawn::<T>(generator, 1000, |generator, out| {
            generator.fill_uniform_range(out, 1, 1.0 + 4.0 * T::EPS)
        })?;
        assert!(narrow.into_iter().all(|x| x.into() > 1.0 && x.into() <= 1.0 + 4.0 * T::EPS));
        Ok(())
    }
    let generator = &mut Generator::new(device, 11)?;
    check::<f32>(generator)?;
    check::<f64>(generator)?;
    let circular = drawn::<Complex64>(generator, COUNT, |generator, out| generator.fill_normal(out, 5, 2))?;
    assert_follows(circular.iter().map(|z| (z - 5.0).norm_sqr()).collect(), |x| 1.0 - (-x / 4.0).exp());
    assert_follows(circular.iter().map(|z| (z - 5.0).arg()).collect(), |x| x / std::f64::consts::TAU + 0.5);
    let uniforms = drawn::<f64>(generator, COUNT, |generator, out| generator.fill_uniform(out))?;
    assert_mean(uniforms.iter().map(|x| x * 2f64.powi(53) % 2.0), 0.5, 0.25);
    Ok(())
}

fn normal_tails(device: &Device) -> Result<()> {
    fn check<T: Number + Into<f64>>(generator: &mut Generator) -> Result<()> {
        let values: Vec<f64> =
            drawn::<T>(generator, 1 << 23, |generator, out| generator.fill_normal(out, 0, 1))?
                .into_iter()
                .map(Into::into)
                .collect();
        for (power, mean, variance) in [(1, 0.0, 1.0), (2, 1.0, 2.0), (3, 0.0, 15.0), (4, 3.0, 96.0)] {
            assert_mean(values.iter().map(|x| x.powi(power)), mean, variance);
        }
        for edge in [3.0, 4.0, 4.5] {
            assert_mean(
                values.iter().map(|x| f64::from(x.abs() > edge)),
                2.0 * normal_below(-edge),
                2.0 * normal_below(-edge),
            );
        }
        assert_mean(values.windows(2).map(|pair| pair[0] * pair[1]), 0.0, 1.0);
        Ok(())
    }
    check::<f32>(&mut Generator::new(device, 12)?)?;
    check::<f64>(&mut Generator::new(device, 13)?)
}

fn discrete_laws(device: &Device) -> Result<()> {
    let generator = &mut Generator::new(device, 14)?;
    // Without rejection, multiples of three would come up half of the time.
    let narrow = drawn::<u32>(generator, COUNT, |generator, out| generator.fill_integers(out, ..3 << 30))?;
    let wide = drawn::<u64>(generator, COUNT, |generator, out| generator.fill_integers(out, ..3 << 62))?;
    assert_mean(narrow.iter().map(|x| f64::from(x % 3 == 0)), 1.0 / 3.0, 2.0 / 9.0);
    assert_mean(wide.iter().map(|x| f64::from(x % 3 == 0)), 1.0 / 3.0, 2.0 / 9.0);
    assert_mean(
        drawn::<i32>(generator, COUNT, |generator, out| generator.fill_integers(out, -2..=0))?
            .into_iter()
            .map(f64::from),
        -1.0,
        2.0 / 3.0,
    );
    for p in [0.0, 0.2, 1.0] {
        assert_mean(
            drawn::<f64>(generator, COUNT, |generator, out| generator.fill_bernoulli(out, p))?.into_iter(),
            p,
            p * (1.0 - p),
        );
    }
    for lambda in [1e-300, 0.01, 1.0, 37.5, 1e9] {
        let counts = drawn(generator, COUNT, |generator, out| generator.fill_poisson(out, lambda))?;
        assert_mean(counts.iter().map(|&k| f64::from(k)), lambda, lambda);
        assert_mean(
            counts.iter().map(|&k| (f64::from(k) - lambda).powi(2)),
            lambda,
            lambda + 2.0 * lambda * lambda,
        );
    }
    Ok(())
}

fn substreams_are_uncorrelated(device: &Device) -> Result<()> {
    let streams = [0, 1, 2, 1 << 16, u32::MAX].map(|substream| {
        let generator = &mut Generator::new(device, 15).unwrap();
        generator.set_substream(substream).unwrap();
        drawn::<f64>(generator, COUNT, |generator, out| generator.fill_normal(out, 0, 1)).unwrap()
    });
    for (index, first) in streams.iter().enumerate() {
        for (second, lag) in
            streams[..index].iter().flat_map(|second| [(second, 0), (second, 1), (second, 2)])
        {
            assert_mean(first.iter().zip(&second[lag..]).map(|(x, y)| x * y), 0.0, 1.0);
        }
    }
    Ok(())
}

fn multivariate_normal(device: &Device) -> Result<()> {
    assert_multivariate(&mut Generator::new(device, 16)?, 0.03)
}

pub fn assert_multivariate(generator: &mut Generator, tolerance: f64) -> Result<()> {
    let (device, count) = (&generator.device().clone(), 1 << 16);
    let covariance = from_rows(&[[4.0, -1.0, 0.5], [-1.0, 2.0, 0.0], [0.5, 0.0, 1.0]]);
    let (means, factor) = (
        [from_rows(&[[1.0], [-2.0], [3.0]]), from_rows(&[[5.0], [0.0], [0.0]])],
        upload(device, std::slice::from_ref(&covariance))?.cholesky()?,
    );
    for means in [&means[..1], &means] {
        let (mean, mut x) =
            (upload::<f64>(device, means)?, Matrix::<f64>::zeros(device, (means.len(), 3, count))?);
        generator.fill_multivariate_normal(&mut x.view_mut(..)?, &mean, &factor)?;
        assert_close(&x.mean(Axis::Cols)?, means, tolerance / f64::EPS)?;
        let spread = x.matmul(x.t())?.scaled(1.0 / count as f64)?.sub(&mean.matmul(mean.t())?)?;
        assert_close(&spread, &vec![covariance.clone(); means.len()], 2.0 * tolerance / f64::EPS)?;
    }
    Ok(())
}
