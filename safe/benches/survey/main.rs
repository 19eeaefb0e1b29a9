//! Times a few hundred shapes of every operation beside PyTorch and the vendor route, to find slow ones:
//! `cargo bench --features __internals --bench survey -- --help`.

#[path = "../common/mod.rs"]
mod common;
mod shapes;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use common::case::{Case, Family, Operation};
use common::python::Script;
use common::work::{agree, prepare};
use common::{median_milliseconds, random};
use cusafe::__internals::with_plans;
use cusafe::settings::Route;
use cusafe::{Device, Matrix};
use rayon::prelude::*;
use serde::Serialize;
use std::path::PathBuf;

/// A reduction of fewer bytes takes the time of its launches, and cannot reach the speed of memory.
const LEAST_BYTES_AT_READING_SPEED: usize = 1 << 28;

#[derive(Parser)]
struct Options {
    /// Chooses the random shapes
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The number of random shapes
    #[arg(long, default_value_t = 336)]
    count: usize,
    /// Time only these operations
    #[arg(long, value_delimiter = ',')]
    operations: Vec<Operation>,
    /// Leave out the named shapes and those at the plans' boundaries
    #[arg(long)]
    only_random: bool,
    /// Time the cases in this file instead, which is written like named.txt
    #[arg(long)]
    cases: Option<PathBuf>,
    /// Leave out PyTorch
    #[arg(long)]
    no_python: bool,
    /// The file for all the times
    #[arg(long, default_value = "survey.json")]
    json: PathBuf,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// Times are in milliseconds.
#[derive(Serialize)]
struct Row {
    case: String,
    cusafe: f64,
    vendor_route: f64,
    pytorch: Option<f64>,
    /// For a large reduction, its speed over that at which the card copies memory.
    share_of_reading_speed: Option<f64>,
    #[serde(skip)]
    plans: Vec<String>,
    #[serde(skip)]
    routes_agree: bool,
}

/// Whether `ours` is more than a tenth and 10 µs behind.
fn is_behind(ours: f64, theirs: f64) -> bool {
    ours > 1.1 * theirs + 0.01
}

fn main() -> Result<()> {
    let options = Options::parse();
    let pytorch = (!options.no_python).then(|| Script::start(include_str!("pytorch.py"))).transpose()?;
    let mut cases = match &options.cases {
        Some(path) => shapes::from_file(path).with_context(|| format!("cannot read {}", path.display()))?,
        None if options.only_random => shapes::random(options.seed, options.count),
        None => {
            [shapes::random(options.seed, options.count), shapes::named()?, shapes::boundaries()?].concat()
        }
    };
    cases.retain(|case| options.operations.is_empty() || options.operations.contains(&case.operation));

    // Compiling takes far longer than timing, so all cores do that first.
    let device = Device::cuda(0)?;
    cases
        .par_iter()
        .with_max_len(1)
        .for_each(|&case| _ = prepare(&device, case).and_then(|mut work| work.run()));

    let bytes_per_millisecond = copy_speed(&device)?;
    let measure =
        |&case: &Case| measure(&device, case, bytes_per_millisecond).with_context(|| case.to_string());
    let mut rows = cases.iter().map(measure).collect::<Result<Vec<_>>>()?;
    device.stream()?.context().trim()?;
    if let Some(script) = pytorch {
        let questions: Vec<_> = cases.iter().map(|case| (case, case.operand_shapes())).collect();
        let times: Vec<Option<f64>> = script.answer(&questions)?;
        rows.iter_mut().zip(times).for_each(|(row, time)| row.pytorch = time);
    }

    print(&rows);
    write(&options, &device, &rows)?;
    ensure!(rows.iter().all(|row| row.routes_agree), "the routes disagree on the cases marked as wrong");
    Ok(())
}

/// The bytes that a copy reads and writes in a millisecond.
fn copy_speed(device: &Device) -> Result<f64> {
    let len = 1 << 28;
    let (source, mut target) = (random::<f32>(device, (1, len, 1))?, Matrix::zeros(device, (len, 1))?);
    Ok((2 * len * size_of::<f32>()) as f64 / median_milliseconds(device, || Ok(target.copy_from(&source)?))?)
}

fn measure(device: &Device, case: Case, bytes_per_millisecond: f64) -> Result<Row> {
    let (mut ours, mut vendors) = (prepare(device, case)?, prepare(&device.with_route(Route::Vendor), case)?);
    let (sample, plans) = with_plans(|| ours.sample());
    let routes_agree = agree(&sample?, &vendors.sample()?);
    let cusafe = median_milliseconds(device, || ours.run())?;
    let read = case.batch * case.rows * case.cols;
    // The results of short sums are a good part of the traffic.
    let written = match case.operation {
        Operation::SumRows => read / case.rows,
        Operation::SumCols => read / case.cols,
        Operation::MeanBatch => read / case.batch,
        _ => 0,
    };
    let bytes = (read + written) * case.element.bytes();
    let is_large_reduction =
        case.operation.family() == Family::Reduction && bytes >= LEAST_BYTES_AT_READING_SPEED;
    Ok(Row {
        case: case.to_string(),
        cusafe,
        vendor_route: median_milliseconds(device, || vendors.run())?,
        pytorch: None,
        share_of_reading_speed: is_large_reduction.then(|| bytes as f64 / cusafe / bytes_per_millisecond),
        plans: plans
            .iter()
            .filter_map(|plan| Some(plan.split(['(', '{']).next()?.trim().to_owned()))
            .collect(),
        routes_agree,
    })
}

fn print(rows: &[Row]) {
    println!("case: ms for cusafe, the vendor route and PyTorch [plans]");
    let mut counts = [0; 4];
    let faults = ["behind PyTorch", "behind the vendor route", "below 80% of reading speed", "wrong"];
    for row in rows {
        let found = [
            row.pytorch.is_some_and(|theirs| is_behind(row.cusafe, theirs)),
            is_behind(row.cusafe, row.vendor_route),
            row.share_of_reading_speed.is_some_and(|share| share < 0.8),
            !row.routes_agree,
        ];
        let pytorch = row.pytorch.map_or("-".to_owned(), |time| format!("{time:.4}"));
        print!(
            "{}: {:.4} {:.4} {pytorch} [{}]",
            row.case,
            row.cusafe,
            row.vendor_route,
            row.plans.join(", ")
        );
        for at in (0..faults.len()).filter(|&at| found[at]) {
            counts[at] += 1;
            print!(" ({})", faults[at]);
        }
        println!();
    }
    for (count, fault) in counts.iter().zip(faults) {
        println!("{count} of {} cases are {fault}", rows.len());
    }
}

/// Each row gets a line, which keeps the changes to the file readable.
fn write(options: &Options, device: &Device, rows: &[Row]) -> Result<()> {
    let (device, seed) = (serde_json::to_string(&device.to_string())?, options.seed);
    let rows = rows.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?.join(",\n");
    Ok(std::fs::write(
        &options.json,
        format!("{{\"device\":{device},\"seed\":{seed},\"rows\":[\n{rows}\n]}}\n"),
    )?)
}
