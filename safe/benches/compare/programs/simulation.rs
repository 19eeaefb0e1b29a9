//! Monte Carlo programs.

use cusafe::Axis::{Batch, Cols, Rows};
use cusafe::{Draws, Expr, Generator, Matrix, Result, fuse, gradient, jacobian, repeat};

pub(super) const DATES: usize = 252;

/// Each path's payoffs of a European and an Asian call under Heston's model, by Euler's method with full
/// truncation. `start` holds the price and the variance.
fn payoffs(start: Expr<f32>, random: Draws, paths: usize) -> Expr<f32> {
    let (rate, reversion, level, volatility, correlation) = (0.03f64, 2.0f64, 0.04f64, 0.3f64, -0.7f64);
    let interval = 1.0 / DATES as f64;
    let [price, _, sum] =
        repeat(DATES, [start.at(0, 0), start.at(1, 0), Expr::zeros((1, 1))], |[price, variance, sum], _| {
            let shocks = random.normal::<f32>((paths, 2, 1));
            let correlated =
                shocks.at(0, 0) * correlation + shocks.at(1, 0) * (1.0 - correlation * correlation).sqrt();
            let positive = variance.max(0.0);
            let deviation = (positive * interval).sqrt();
            let price = price * ((rate - positive * 0.5) * interval + deviation * shocks.at(0, 0)).exp();
            let variance =
                variance + (level - positive) * (reversion * interval) + deviation * correlated * volatility;
            [price, variance, sum + price]
        });
    (Expr::concat(Rows, &[price, sum * interval]) - 100.0).max(0.0)
}

fn today() -> Expr<f32> {
    Expr::concat(Rows, &[100.0, 0.04].map(|value| Expr::full((1, 1), value)))
}

pub(super) fn heston(generator: &mut Generator, paths: usize) -> Result<Matrix<f32>> {
    fuse(generator, |random: Draws| payoffs(today(), random, paths).mean(Batch))
}

/// Both prices, and their slopes in today's price and variance.
pub(super) fn heston_slopes(generator: &mut Generator, paths: usize) -> Result<[Matrix<f32>; 2]> {
    fuse(generator, |random: Draws| {
        let (payoffs, slopes) = jacobian(today(), |start| payoffs(start, random, paths));
        [payoffs.mean(Batch), slopes.mean(Batch)]
    })
}

/// 20 steps of Crank and Nicolson's method for the heat equation, on rods with cold ends that each have their
/// own diffusivity.
pub(super) fn crank_nicolson(start: &Matrix<f32>, rates: &Matrix<f32>) -> Result<Matrix<f32>> {
    fuse((start, rates), |(start, rate)| {
        let (n, half_step) = (start.rows(), rate.exp() * 0.25);
        let implicit = Expr::concat(Cols, &[-half_step, half_step * 2.0 + 1.0, -half_step]);
        let (bands, end) = (Expr::full((start.batch(), n, 3), implicit), Expr::zeros((1, 1)));
        repeat(20, start, |u, _| {
            let neighbours = Expr::concat(Rows, &[end, u.block(..n - 1, ..)])
                + Expr::concat(Rows, &[u.block(1.., ..), end]);
            bands.solve_banded(1, 1, u + (neighbours - u * 2.0) * half_step)
        })
    })
}

/// 100 transitions of Hamiltonian Monte Carlo on a product of double wells, each with 10 leapfrog steps. It
/// gives the last positions, and each chain's mean.
pub(super) fn hamiltonian(generator: &mut Generator, starts: &Matrix<f32>) -> Result<[Matrix<f32>; 2]> {
    const STEP: f32 = 0.1;
    fuse((starts, generator), |(start, random): (_, Draws)| {
        let potential = |q: Expr<f32>| (q * q - 1.0).powi(2).sum(Rows);
        let energy = |q: Expr<f32>, p: Expr<f32>| potential(q) + (p * p * 0.5).sum(Rows);
        let force = |q: Expr<f32>| -gradient(q, potential).1;
        repeat(100, [start, Expr::zeros((1, 1))], |[q, mean], _| {
            let p = random.normal::<f32>(start.shape());
            let [end_q, end_p] = repeat(10, [q, p], |[q, p], _| {
                let p = p + force(q) * (STEP / 2.0);
                let q = q + p * STEP;
                [q, p + force(q) * (STEP / 2.0)]
            });
            let chance = random.uniform::<f32>((start.batch(), 1, 1));
            let q = chance.ln().lt(energy(q, p) - energy(end_q, end_p)).select(end_q, q);
            [q, mean + q * 0.01]
        })
    })
}
