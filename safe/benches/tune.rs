//! Times variants of the tuning table, with no rebuild:
//! `cargo bench --features __internals --bench tune -- PLAN`.
//!
//! Each line of the plan is `operations types shapes variant...`, the first three as lists:
//!
//!     inverse,lu f32,f64 0x16,1000x24 vendor default GroupLanes=8,GroupBlockThreads=128
//!
//! `common/case.rs` describes the shapes. The names are those in `backend/gpu/card/overrides.rs`. Each variant's
//! result is compared with that of the first.

mod common;

use anyhow::{Context, Result, bail};
use common::case::Case;
use common::work::{Work, agree, prepare};
use common::{median_milliseconds, override_tuning};
use cusafe::__internals::with_plans;
use cusafe::Device;
use cusafe::settings::Route;
use rayon::prelude::*;

fn main() -> Result<()> {
    let plan = std::fs::read_to_string(std::env::args().nth(1).context("name a plan")?)?;
    let mut trials: Vec<(Case, Vec<&str>)> = Vec::new();
    for line in plan.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let [operations, elements, shapes, ref variants @ ..] =
            line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            bail!("{line:?} is short")
        };
        for operation in operations.split(',') {
            for element in elements.split(',') {
                for shape in shapes.split(',') {
                    trials.push((format!("{operation} {element} {shape}").parse()?, variants.to_vec()));
                }
            }
        }
    }

    // Compiling takes far longer than timing, so all cores do that first.
    let device = Device::cuda(0)?;
    let all: Vec<_> =
        trials.iter().flat_map(|(case, variants)| variants.iter().map(move |one| (case, one))).collect();
    all.par_iter().with_max_len(1).filter(|(case, _)| case.rows <= 8192).for_each(|(case, variant)| {
        _ = prepare_variant(&device, **case, variant).and_then(|mut work| work.run());
    });

    for (case, variants) in trials {
        let expected = prepare_variant(&device, case, variants.first().unwrap_or(&"default"))?.sample()?;
        print!("{case}:");
        for variant in variants {
            let mut work = prepare_variant(&device, case, variant)?;
            print!(
                " {}",
                time(&device, &mut *work, &expected).unwrap_or_else(|error| format!("({error:.80})"))
            );
        }
        println!();
    }
    Ok(())
}

/// The variant stays in force on this thread.
fn prepare_variant(device: &Device, case: Case, variant: &str) -> Result<Box<dyn Work>> {
    override_tuning(variant)?;
    prepare(&device.with_route(if variant == "vendor" { Route::Vendor } else { Route::Auto }), case)
}

fn time(device: &Device, work: &mut dyn Work, expected: &[f64]) -> Result<String> {
    let (sample, plans) = with_plans(|| work.sample());
    let mark = if agree(&sample?, expected) { "" } else { " (wrong)" };
    // A plan is recorded as `product: Tiled(..)`, of which the name is enough here.
    let plan = plans.first().and_then(|plan| plan.split([' ', '(']).nth(1)).unwrap_or_default();
    // A card at its power limit would hold the last variant's work against this one.
    std::thread::sleep(std::time::Duration::from_millis(20));
    Ok(format!("{plan}={:.4}{mark}", median_milliseconds(device, || work.run())?))
}
