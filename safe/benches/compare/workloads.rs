//! The work of the examples. `workloads.py` has their twins.

#![allow(dead_code, reason = "the examples' own drivers go unused")]

#[path = "../../examples/curve_fit.rs"]
pub(crate) mod curve_fit;
#[path = "../../examples/ensemble_filter.rs"]
mod ensemble_filter;
#[path = "../../examples/mimo.rs"]
mod mimo;
#[path = "../../examples/point_clouds.rs"]
mod point_clouds;
#[path = "../../examples/regression.rs"]
mod regression;

use crate::common::{random, seeded};
use crate::table::{OURS, Table};
use anyhow::Result;
use cusafe::Device;

pub(crate) fn run(device: &Device, table: &mut Table) -> Result<()> {
    let (count, points) = (100_000, point_clouds::POINTS);
    let (patches, moved) = (seeded(device, (count, 3, points), 1)?, seeded(device, (count, 3, points), 2)?);
    table
        .row("point clouds", "f32", points, count)
        .time(OURS, device, || Ok(point_clouds::register(&patches, &moved)?))?;

    let count = 1_000_000;
    let series = curve_fit::Series::new(device, count)?;
    table.row("curve fit", "f32", curve_fit::SAMPLES, count).time(OURS, device, || {
        let (parameters, status) = curve_fit::fit(&series)?;
        Ok(status.check().map(|()| parameters)?)
    })?;

    let (samples, variables) = (1_000_000, regression::VARIABLES);
    let (x, y) = (random(device, (1, samples, variables))?, random(device, (1, samples, 1))?);
    table
        .row("regression", "f64", variables, samples)
        .time(OURS, device, || Ok(regression::analyse(&x, &y)?))?;

    let (points, members) = (20_000, ensemble_filter::MEMBERS);
    let (ensemble, observed) = (seeded(device, (points, members, 1), 1)?, seeded(device, (points, 1, 1), 2)?);
    let neighbours = ensemble_filter::neighbours(device, points)?;
    table.row("ensemble filter", "f32", members, points).time(OURS, device, || {
        let (analysis, status) = ensemble_filter::analyse(&ensemble, &observed, &neighbours)?;
        Ok(status.check().map(|()| analysis)?)
    })?;

    let count = 1 << 18;
    let channel = random(device, (count, mimo::RECEIVERS, mimo::SENDERS))?;
    let received = random(device, (count, mimo::RECEIVERS, 1))?;
    table
        .row("mimo", "c32", mimo::SENDERS, count)
        .time(OURS, device, || mimo::detect(&channel, &received))?;
    Ok(())
}
