//! Integrates Robertson's stiff reactions for many sets of rates, with Shampine and Reichelt's Rosenbrock
//! method of order 2(3). Each system chooses its own steps. On a GPU, the whole ensemble is one kernel.

use anyhow::{Result, ensure};
use cusafe::Axis::{All, Batch, Rows};
use cusafe::{Device, Draws, Expr, Generator, Layout, Matrix, fuse, jacobian, repeat_while};
use std::f64::consts::SQRT_2;

const END: f64 = 1e5;
const RELATIVE_TOLERANCE: f64 = 1e-5;
const ABSOLUTE_TOLERANCE: f64 = 1e-9;
const MOST_STEPS: usize = 5000;
const RATES: [f64; 3] = [0.04, 3e7, 1e4];

fn slope(rates: Expr<f64>, y: Expr<f64>) -> Expr<f64> {
    let ([k1, k2, k3], [a, b, c]) = ([0, 1, 2].map(|k| rates.at(k, 0)), [0, 1, 2].map(|k| y.at(k, 0)));
    let (first, last) = (k3 * b * c - k1 * a, k2 * b * b);
    Expr::concat(Rows, &[first, -first - last, last])
}

/// The concentrations at the end, for each column of rates.
pub(crate) fn integrate(rates: &Matrix<f64>) -> cusafe::Result<Matrix<f64>> {
    rates.map(|rates| {
        let start = [Expr::identity((3, 1)), Expr::zeros((1, 1)), Expr::full((rates.batch(), 1, 1), 1e-6)];
        let [y, _, _] = repeat_while(
            MOST_STEPS,
            start,
            |[_, time, _]| time.lt(END),
            |[y, time, h], _| {
                let h = h.min(END - time);
                let (f0, jacobian) = jacobian(y, |y| slope(rates, y));
                let w = (Expr::identity((3, 3)) - jacobian * (h * (1.0 / (2.0 + SQRT_2)))).lu();
                let k1 = w.solve(f0);
                let f1 = slope(rates, y + k1 * (h * 0.5));
                let k2 = w.solve(f1 - k1) + k1;
                let trial = y + k2 * h;
                let k3 = w.solve(slope(rates, trial) - (k2 - f1) * (6.0 + SQRT_2) - (k1 - f0) * 2.0);

                let allowed = y.abs().max(trial.abs()) * RELATIVE_TOLERANCE + ABSOLUTE_TOLERANCE;
                let error = ((k1 - k2 * 2.0 + k3).abs() / allowed).max_over(Rows) * h * (1.0 / 6.0);
                let is_accepted = error.le(1.0);
                let next_h = h * (0.8f64 / error.cbrt()).clamp(0.2, 5.0);
                [is_accepted.select(trial, y), is_accepted.select(time + h, time), next_h]
            },
        );
        y
    })
}

/// Robertson's own rates for the first system, and for the others each within a factor of ten of those.
pub(crate) fn spread_rates(device: &Device, count: usize) -> Result<Matrix<f64>> {
    let rates = Matrix::from_slice(device, (3, 1), Layout::ColMajor, &RATES)?;
    Ok(fuse((&rates, &mut Generator::new(device, 1)?), |(rates, random): (_, Draws)| {
        let decades = random.uniform::<f64>((count, 3, 1)) * 2.0 - 1.0;
        rates * (decades.put(Batch, 0, 0.0) * 10f64.ln()).exp()
    })?)
}

fn main() -> Result<()> {
    run(&Device::best()?, 1 << 16)
}

pub(crate) fn run(device: &Device, count: usize) -> Result<()> {
    let y = integrate(&spread_rates(device, count)?)?;
    let drift = y.map(|y| (y.sum(Rows) - 1.0).abs().max_over(All))?.get(0, 0, 0)?;
    let first = y.get(0, 0, 0)?;
    println!(
        "on {device}: of {count} systems, the first has {first:.5} of its first species left; mass drifts by {drift:.1e}"
    );
    // Hairer and Wanner's reference solution.
    ensure!((first / 1.786_592_1e-2 - 1.0).abs() < 1e-3 && drift < 1e-10, "the integration is off");
    Ok(())
}
