//! One step of the Kalman and MIMO examples.

#![allow(dead_code, reason = "the examples' own drivers go unused")]

#[path = "../../examples/kalman.rs"]
mod kalman;
#[path = "../../examples/mimo.rs"]
mod mimo;

use crate::common::random;
use crate::table::{OURS, Table};
use anyhow::Result;
use cusafe::Device;

pub(crate) fn run(device: &Device, table: &mut Table) -> Result<()> {
    let count = 1_000_000;
    let (mut filters, measured) = (kalman::Filters::new(device, count)?, random(device, (count, 3, 1))?);
    table.row("kalman", "f32", 6, count).time(OURS, device, || Ok(filters.step(&measured)?.check()?))?;

    let count = 1 << 18;
    let channel = random(device, (count, mimo::RECEIVERS, mimo::SENDERS))?;
    let received = random(device, (count, mimo::RECEIVERS, 1))?;
    table
        .row("mimo", "c32", mimo::SENDERS, count)
        .time(OURS, device, || mimo::detect(&channel, &received))?;
    Ok(())
}
