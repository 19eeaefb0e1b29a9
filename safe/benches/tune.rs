//! Times variants of the tuning table, with no rebuild:
//! `cargo bench --features __internals --bench tune -- PLAN`.
//!
//! Each line of the plan is `operations types orders batch variant...`, the first three as lists:
//!
//!     inverse,lu f32,f64 16,24 0 vendor default GroupLanes=8,GroupBlockThreads=128
//!
//! A batch of 0 is that of the `compare` benchmark. The names are those in `backend/gpu/cards/overrides.rs`.

#[path = "compare/problem.rs"]
mod problem;

use anyhow::{Context, Result, bail};
use cusafe::settings::Route;
use cusafe::{Complex32, Complex64, Device, Layout, Norm};
use problem::{Number, Problem, full_batch, median_milliseconds};
use rayon::prelude::*;

struct Case<'a> {
    operation: &'a str,
    element: &'a str,
    n: usize,
    batch: usize,
    variants: &'a [&'a str],
}

fn main() -> Result<()> {
    let plan = std::fs::read_to_string(std::env::args().nth(1).context("name a plan")?)?;
    let lines: Vec<Vec<_>> = plan.lines().map(|line| line.split_whitespace().collect()).collect();
    let mut cases = Vec::new();
    for line in &lines {
        let [operations, elements, orders, batch, variants @ ..] = &line[..] else {
            bail!("{line:?} is short")
        };
        for (operation, element) in
            operations.split(',').flat_map(|one| elements.split(',').map(move |other| (one, other)))
        {
            for n in orders.split(',') {
                let (n, batch) = (n.parse()?, batch.parse()?);
                cases.push(Case {
                    operation,
                    element,
                    n,
                    batch: if batch == 0 { full_batch(n) } else { batch },
                    variants,
                });
            }
        }
    }
    let device = Device::cuda(0)?;
    // Compiling takes far longer than timing, so all cores do that first.
    cases.par_iter().with_max_len(1).filter(|case| case.n <= 8192).for_each(|case| {
        _ = run(&device, &Case { batch: case.batch.min(4096), ..*case }, false);
    });
    for case in &cases {
        println!(
            "{} {} {} {}:{}",
            case.operation,
            case.element,
            case.n,
            case.batch,
            run(&device, case, true)?
        );
    }
    Ok(())
}

fn run(device: &Device, case: &Case<'_>, timed: bool) -> Result<String> {
    match case.element {
        "f32" => variants::<f32>(device, case, timed),
        "f64" => variants::<f64>(device, case, timed),
        "c32" => variants::<Complex32>(device, case, timed),
        _ => variants::<Complex64>(device, case, timed),
    }
}

fn variants<T: Number>(device: &Device, case: &Case<'_>, timed: bool) -> Result<String> {
    let problem = Problem::<T>::new(device, case.operation, case.n, case.batch)?;
    let vendors = problem.on(&device.with_route(Route::Vendor))?;
    let right = timed.then(|| vendors.answer()).transpose()?;
    let time = |variant: &str| -> Result<String> {
        let pairs = variant.split(',').filter_map(|pair| pair.split_once('='));
        let values: Vec<_> =
            pairs.map(|(name, value)| Ok((name.parse()?, value.parse()?))).collect::<Result<_>>()?;
        // SAFETY: the plan's author vouches for the values.
        unsafe { cusafe::__internals::override_tuning(&values) };
        let problem = if variant == "vendor" { &vendors } else { &problem };
        let answer = problem.answer()?;
        let Some(right) = &right else { return Ok(String::new()) };
        let [errors, sizes] =
            [&answer.sub(right)?, right].map(|x| x.norm(Norm::One)?.to_vec(Layout::ColMajor));
        let wrong = errors?
            .into_iter()
            .zip(sizes?)
            .filter(|&(error, size)| !(0.0..0.1).contains(&(error.into() / size.into())));
        let mark = if wrong.count() > case.batch / 1000 { " (wrong)" } else { "" };
        // A card at its power limit would hold the last variant's work against this one.
        std::thread::sleep(std::time::Duration::from_millis(100));
        Ok(format!(" {:.4}{mark}", median_milliseconds(device, || problem.run())?))
    };
    Ok(case
        .variants
        .iter()
        .map(|variant| time(variant).unwrap_or_else(|error| format!(" ({error:.80})")))
        .collect())
}
