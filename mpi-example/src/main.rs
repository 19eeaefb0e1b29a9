//! Prices a geometric Asian call by Monte Carlo, with the same result for any number of ranks:
//! `mpirun -n 4 cusafe-mpi-example`.

use anyhow::{Context, Result, ensure};
use cusafe::{Axis, Device, Draws, Expr, Generator, fuse, repeat};
use mpi::collective::SystemOperation;
use mpi::traits::*;
use std::io::Write;

const SHARDS: usize = 64;
const PATHS_IN_SHARD: usize = 1 << 12;
/// Over one year. The asset starts at 1, which is the strike too.
const DATES: usize = 52;
const RATE: f64 = 0.03;
const VOLATILITY: f64 = 0.2;
/// By Kemna and Vorst's closed form.
const PRICE: f64 = 0.05167;

/// The mean discounted payoff of some paths, of which the first has this number among all.
fn mean_payoff(device: &Device, first_path: usize) -> cusafe::Result<f64> {
    let interval = 1.0 / DATES as f64;
    let mean = fuse(&mut Generator::new(device, 42)?, |random: Draws| {
        let random = random.starting_at(first_path);
        let [_, log_sum] = repeat(DATES, [Expr::<f64>::zeros((1, 1)); 2], |[log_price, log_sum], _| {
            let shock = random.normal::<f64>((PATHS_IN_SHARD, 1, 1)) * (VOLATILITY * interval.sqrt());
            let log_price = log_price + (RATE - VOLATILITY * VOLATILITY / 2.0) * interval + shock;
            [log_price, log_sum + log_price]
        });
        ((log_sum * interval).exp() - 1.0).max(0.0).mean(Axis::Batch)
    })?;
    Ok(mean.get(0, 0, 0)? * (-RATE).exp())
}

fn main() -> Result<()> {
    let universe = mpi::initialize().context("MPI is initialised already")?;
    let world = universe.world();
    // Each rank gets the GPU that its local rank picks.
    let device = Device::best()?;
    // In one write, so that the ranks' lines do not mix.
    std::io::stderr().write_all(format!("rank {} runs on {device}\n", world.rank()).as_bytes())?;

    let mut own = [0.0; SHARDS];
    for shard in (world.rank() as usize..SHARDS).step_by(world.size() as usize) {
        own[shard] = mean_payoff(&device, shard * PATHS_IN_SHARD)?;
    }

    // The other ranks add zeros, so the shards are summed in one order however they were shared out.
    let mut all = [0.0; SHARDS];
    world.all_reduce_into(&own[..], &mut all[..], SystemOperation::sum());
    let price = all.iter().sum::<f64>() / SHARDS as f64;
    if world.rank() == 0 {
        println!("{price}");
    }
    ensure!((price - PRICE).abs() < 6e-4, "{price} is too far from {PRICE}");
    Ok(())
}
