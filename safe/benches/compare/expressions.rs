//! Fused steps, elementwise work on large matrices, and the host's cost of a repeated call.

use crate::common::steps::{Fits, Pair, Regulators, kalman_step, kalman_step_by_calls};
use crate::common::{random, seeded};
use crate::table::{CEILING, ORDINARY_CALLS, OURS, Table};
use anyhow::Result;
use cusafe::{Axis, Buffer, Device, Matrix, Status, fuse_each};
use std::time::Instant;

pub(crate) const PROBLEMS: usize = 1_000_000;
/// Few enough that the driver's queue never fills, so that a loop of them times the host.
const CALLS: usize = 200;

pub(crate) fn run(device: &Device, table: &mut Table) -> Result<()> {
    for (name, models) in [("fused kalman", PROBLEMS), ("fused kalman with a shared model", 1)] {
        let filters = Filters::new(device, PROBLEMS, models)?;
        let row =
            table.row(name, "f32", 6, PROBLEMS).time(OURS, device, || Ok(filters.step()?.1.check()?))?;
        row.time(ORDINARY_CALLS, device, || filters.step_by_calls())?;
    }

    // Each run starts from the first guess, so that all runs do the same work.
    let fits = Fits::new(device, PROBLEMS)?;
    table.row("fused fit", "f32", 4, PROBLEMS).time(OURS, device, || Ok(fits.next()?.1.check()?))?;

    control_step(device, table)?;
    elementwise(device, table)?;

    let (x, filters) = (random::<f32>(device, (1, 100, 1))?, Filters::new(device, 32, 32)?);
    table
        .row("calls of a short map", "f32", 100, CALLS)
        .record(OURS, on_the_host(device, || x.map(|x| (x * 0.5).exp()))?);
    table
        .row("calls of a kalman step", "f32", 6, CALLS)
        .record(OURS, on_the_host(device, || filters.step())?);
    Ok(())
}

pub(crate) struct Filters([Matrix<f32>; 5]);

impl Filters {
    /// `models` is the batch of the motion and of the observation.
    pub(crate) fn new(device: &Device, count: usize, models: usize) -> Result<Self> {
        let root = seeded::<f32>(device, (count, 6, 6), 1)?;
        let [f, h, x, z] = [(models, 6, 6), (models, 3, 6), (count, 6, 1), (count, 3, 1)]
            .map(|shape| seeded(device, shape, shape.1 as u64 + 2));
        Ok(Self([f?, h?, x?, root.matmul(root.t())?, z?]))
    }

    pub(crate) fn to_device(&self, device: &Device) -> Result<Self> {
        let [f, h, x, p, z] = self.0.each_ref().map(|a| a.to_device(device));
        Ok(Self([f?, h?, x?, p?, z?]))
    }

    pub(crate) fn step(&self) -> cusafe::Result<(Pair<Matrix<f32>>, Status)> {
        let [f, h, x, p, z] = &self.0;
        fuse_each((f, h, x, p, z), kalman_step)
    }

    pub(crate) fn step_by_calls(&self) -> Result<(Matrix<f32>, Matrix<f32>)> {
        Ok(kalman_step_by_calls(self.0.each_ref())?)
    }
}

/// With the upload of the measurements and the download of the commands.
fn control_step(device: &Device, table: &mut Table) -> Result<()> {
    const SYSTEMS: usize = 256;
    let mut measured = random::<f32>(device, (SYSTEMS, 6, 1))?;
    let (on_host, mut commands) = (measured.as_buffer().to_vec()?, vec![0.0; 4 * SYSTEMS]);
    let mut regulators = Regulators::new(device, SYSTEMS)?;
    let row = table.row("control step", "f32", 12, SYSTEMS);
    for who in [OURS, ORDINARY_CALLS] {
        row.time(who, device, || {
            measured.as_buffer_mut().copy_from_slice(&on_host)?;
            let status = if who == OURS {
                Some(regulators.step(&measured)?)
            } else {
                regulators.step_by_calls(&measured).map(|()| None)?
            };
            regulators.command.as_buffer().copy_to_slice(&mut commands)?;
            Ok(status.map_or(Ok(()), |status| status.check())?)
        })?;
    }
    Ok(())
}

/// Each ceiling is a copy of as many elements as the result has.
fn elementwise(device: &Device, table: &mut Table) -> Result<()> {
    const N: usize = 8192;
    const SMALL: usize = 1 << 22;
    let (a, row, column) =
        (random::<f32>(device, (1, N, N))?, random(device, (1, 1, N))?, random(device, (1, N, 1))?);
    let (half, small, pair) =
        (a.block(..N / 2, ..)?, a.reshape((SMALL, 4, 4))?, a.reshape((SMALL, 4, 4))?.block(..2, ..)?);
    let shuffled =
        Buffer::from_slice(device, &(0..N as u32).map(|k| k * 1237 % N as u32).collect::<Vec<_>>())?;
    type Work<'a> = &'a dyn Fn() -> cusafe::Result<Matrix<f32>>;
    let cases: [(&str, Work<'_>); 8] = [
        ("map of exp", &|| a.map(|a| a.exp())),
        ("broadcast of a row", &|| a.add(&row)),
        ("broadcast of a column", &|| a.sub(&column)),
        ("block", &|| a.block(1.., 1..)),
        ("concatenation", &|| Matrix::concat(Axis::Rows, &[&half, &half])),
        ("blocks of small matrices", &|| small.block(.., ..3)),
        ("concatenation of small matrices", &|| Matrix::concat(Axis::Rows, &[&pair, &pair])),
        ("gather of columns", &|| a.gather(Axis::Cols, &shuffled)),
    ];
    for (name, work) in cases {
        let source = work()?;
        let mut target = source.try_clone()?;
        let row = table.row(name, "f32", N, 1).time(OURS, device, || Ok(work()?))?;
        row.time(CEILING, device, || Ok(target.copy_from(&source)?))?;
    }
    Ok(())
}

/// The median time of enqueueing all the calls, with their allocations and frees.
fn on_the_host<R>(device: &Device, call: impl Fn() -> cusafe::Result<R>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..11 {
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| call().map(drop))?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
        device.synchronize()?;
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}
