//! Whole programs with loops. `programs.py` has their twins in JAX.

#![allow(dead_code, reason = "the examples' own drivers go unused")]

mod control;
mod fitting;
mod inference;
#[path = "../../../examples/kalman.rs"]
mod kalman;
mod simulation;
#[path = "../../../examples/stiff_ensemble.rs"]
mod stiff_ensemble;

use crate::common::seeded;
use crate::table::{FIRST_CALL, OURS, Table};
use anyhow::Result;
use cusafe::{Axis, Device, Draws, Generator, fuse};
use std::time::Instant;

/// Times each program whose name has one of the `filters` in it, or all. The CPU gets sizes that suit it.
pub(crate) fn run(device: &Device, filters: &[String], table: &mut Table) -> Result<()> {
    let mut timer = Timer { device, filters, table };
    let generator = &mut Generator::new(device, 1)?;
    for count in timer.sizes("smoother", &[1024, 32_768], 1024) {
        let tracks = kalman::Tracks::new(device, count, 1000)?;
        timer.time("smoother", "f32", (1000, count), || kalman::smooth(&tracks))?;
    }
    for count in timer.sizes("heston", &[1 << 20], 1 << 16) {
        timer.time("heston", "f32", (simulation::DATES, count), || simulation::heston(generator, count))?;
    }
    for count in timer.sizes("robertson", &[4096, 1 << 20], 4096) {
        let rates = stiff_ensemble::spread_rates(device, count)?;
        timer.time("robertson", "f64", (3, count), || stiff_ensemble::integrate(&rates))?;
    }
    for count in timer.sizes("ilqr", &[1024, 65_536], 1024) {
        let starts = seeded(device, (count, 2, 1), 1)?;
        timer.time("ilqr", "f32", (control::KNOTS, count), || control::swing_up(&starts))?;
    }
    for count in timer.sizes("particle filter", &[16_384, 1 << 20], 1 << 16) {
        let observed = seeded::<f32>(device, (1, 1, 100), 1)?.map(|noise| noise * noise * 5.0)?;
        timer.time("particle filter", "f32", (100, count), || {
            inference::filter_particles(generator, &observed, count)
        })?;
    }
    for count in timer.sizes("mixture", &[1 << 20], 1 << 16) {
        let points = seeded(device, (count, 3, 1), 1)?;
        timer.time("mixture", "f32", (inference::COMPONENTS, count), || inference::fit_mixture(&points))?;
    }
    for count in timer.sizes("hamiltonian", &[1 << 16], 1024) {
        let starts = seeded(device, (count, 8, 1), 1)?;
        timer.time("hamiltonian", "f32", (8, count), || simulation::hamiltonian(generator, &starts))?;
    }
    for count in timer.sizes("viterbi", &[16_384], 1024) {
        let (signals, costs) = (seeded(device, (count, 1, 1000), 1)?, seeded(device, (1, 8, 8), 2)?);
        timer.time("viterbi", "f32", (1000, count), || inference::viterbi(&signals, &costs))?;
    }
    for count in timer.sizes("sinkhorn", &[16_384], 1024) {
        let costs = seeded(device, (count, 32, 32), 1)?;
        timer.time("sinkhorn", "f32", (32, count), || control::sinkhorn(&costs))?;
    }
    for count in timer.sizes("crank nicolson", &[1 << 16], 1024) {
        let (start, rates) = (seeded(device, (count, 256, 1), 1)?, seeded(device, (count, 1, 1), 2)?);
        timer.time("crank nicolson", "f32", (256, count), || simulation::crank_nicolson(&start, &rates))?;
    }
    for (count, sums) in timer
        .sizes("scatter", &[1 << 24], 1 << 22)
        .into_iter()
        .flat_map(|count| [(count, 100), (count, 1_000_000)])
    {
        let values = seeded::<f32>(device, (count, 1, 1), 1)?;
        let indices = fuse(&mut *generator, |random: Draws| random.bits((count, 1, 1)) % sums as u32)?;
        let add =
            || fuse((&values, &indices), |(values, indices)| values.scatter_add(Axis::Batch, indices, sums));
        timer.time("scatter", "f32", (sums, count), add)?;
    }
    with_derivatives(&mut timer, generator)
}

fn with_derivatives(timer: &mut Timer<'_>, generator: &mut Generator) -> Result<()> {
    let device = timer.device;
    for count in timer.sizes("likelihood", &[1024, 32_768], 1024) {
        let tracks = kalman::Tracks::new(device, count, 1000)?;
        timer.time("likelihood", "f32", (1000, count), || kalman::likelihood(&tracks))?;
    }
    for count in timer.sizes("heston slopes", &[1 << 20], 1 << 16) {
        timer.time("heston slopes", "f32", (simulation::DATES, count), || {
            simulation::heston_slopes(generator, count)
        })?;
    }
    for count in timer.sizes("spots", &[1 << 20], 1 << 14) {
        let side = fitting::SIDE as usize;
        let images =
            fitting::spots(&seeded(device, (count, 5, 1), 1)?, &seeded(device, (count, side * side, 1), 2)?)?;
        timer.time("spots", "f32", (side, count), || fitting::fit_spots(&images))?;
    }
    for count in timer.sizes("recurrence", &[16_384], 1024) {
        let (weights, size) = (seeded(device, (count, 10, 10), 1)?, (fitting::STEPS, count));
        timer.time("recurrence", "f32", size, || fitting::recurrence_value(&weights))?;
        timer.time("recurrence gradient", "f32", size, || fitting::recurrence_gradient(&weights))?;
    }
    for n in timer.sizes("process gradient", &[8192], 1024) {
        let (places, values) = (seeded(device, (1, n, 1), 1)?, seeded(device, (1, n, 1), 2)?);
        timer.time("process gradient", "f64", (n, 1), || fitting::process_gradient(&places, &values))?;
    }
    for count in timer.sizes("logistic", &[1 << 18], 1 << 13) {
        let signed = seeded(device, (count, 32, 4), 1)?;
        timer.time("logistic", "f32", (32, count), || fitting::logistic(&signed))?;
    }
    for count in timer.sizes("stress", &[1 << 20], 1 << 16) {
        let strains = seeded(device, (count, 3, 3), 1)?;
        timer.time("stress", "f32", (3, count), || fitting::stress(&strains))?;
    }
    Ok(())
}

struct Timer<'a> {
    device: &'a Device,
    filters: &'a [String],
    table: &'a mut Table,
}

impl Timer<'_> {
    fn sizes(&self, name: &str, on_gpu: &[usize], on_cpu: usize) -> Vec<usize> {
        let is_wanted = self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter));
        let sizes = if self.device.is_cuda() { on_gpu.to_vec() } else { vec![on_cpu] };
        if is_wanted { sizes } else { Vec::new() }
    }

    fn time<R>(
        &mut self,
        name: &str,
        element: &str,
        (n, batch): (usize, usize),
        mut program: impl FnMut() -> cusafe::Result<R>,
    ) -> Result<()> {
        self.device.synchronize()?;
        let start = Instant::now();
        program()?;
        self.device.synchronize()?;
        let first = start.elapsed().as_secs_f64() * 1e3;
        let name = format!("{}program {name}", if self.device.is_cuda() { "" } else { "cpu " });
        let row = self.table.row(&name, element, n, batch).record(FIRST_CALL, first);
        row.time(OURS, self.device, || Ok(program()?)).map(drop)
    }
}
