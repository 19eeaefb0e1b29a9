//! The time of a program's first calls, while the kernels that they need are compiled or read from disk.

use crate::common::case::Case;
use crate::common::steps::Fits;
use crate::common::work::prepare;
use crate::expressions::{Filters, PROBLEMS};
use crate::problem::Problem;
use crate::table::{OURS, Table};
use anyhow::{Result, ensure};
use clap::ValueEnum;
use cusafe::{Axis, Device, Expr, Generator, jacobian, repeat};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

/// The single operations that have the most to compile.
const CASES: [&str; 20] = [
    "eigh f64 1000x32",
    "eigh c64 34x33",
    "eigh c64 100000x16",
    "eigh c64 1x2048",
    "svd f32 400x176x176",
    "svd c64 300x90x90",
    "svd c64 1000x128x128",
    "svd c32 4096x64x64",
    "svd c64 1x100000x100",
    "full-svd c64 1000x8x9",
    "eig c64 1000x32",
    "expm c64 1000x32",
    "pseudo-inverse c64 100x60x40",
    "banded c32 1000x256x5x1",
    "qr f32 2000x128x128",
    "inverse c64 100x128",
    "rcond c64 100x100",
    "solve c32 100x128x1",
    "least-squares c64 1x5000x300x1",
    "least-squares c32 1x20x50000x1",
];

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Program {
    /// An inverse, a product, a solve, and a Cholesky factor with a solve from it, at each of 20 orders from
    /// 5 to 119.
    TwentySizes,
    Readme,
    LargeInverse,
    KalmanStep,
    FitStep,
    /// Fills the cache.
    Warming,
}

/// Each program runs in a process of its own, without the driver's and NVRTC's own caches.
pub(crate) fn run(table: &mut Table) -> Result<()> {
    let mut time_with = |name: &str, option: String, cache: &Path| -> Result<()> {
        let output = Command::new(std::env::current_exe()?)
            .arg(&option)
            .env("CUDA_CACHE_DISABLE", "1")
            .env("CUSAFE_CACHE_DIR", cache)
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(output.status.success(), "{option} failed");
        table.row(name, "f64", 1, 1).record(OURS, serde_json::from_slice(&output.stdout)?);
        Ok(())
    };
    for case in CASES {
        time_with(
            &format!("first case {case}"),
            format!("--first-call-of={case}"),
            tempfile::tempdir()?.path(),
        )?;
    }
    let mut time = |name: &str, program: Program, cache: &Path| {
        let program = program.to_possible_value().expect("none is hidden");
        time_with(name, format!("--first-calls-of={}", program.get_name()), cache)
    };
    time("first calls at 20 sizes", Program::TwentySizes, tempfile::tempdir()?.path())?;
    time("first run of the README", Program::Readme, tempfile::tempdir()?.path())?;
    time("first inverse of order 1000", Program::LargeInverse, tempfile::tempdir()?.path())?;
    time("first kalman step", Program::KalmanStep, tempfile::tempdir()?.path())?;
    time("first fit step", Program::FitStep, tempfile::tempdir()?.path())?;
    let warm = tempfile::tempdir()?;
    time("warming the cache", Program::Warming, warm.path())?;
    time("first calls at 20 sizes, warmed", Program::TwentySizes, warm.path())
}

/// Prints the program's milliseconds, from when the device is open and the operands are on it.
pub(crate) fn time_in_this_process(program: Program) -> Result<()> {
    let device = &Device::cuda(0)?;
    let problem = |operation, n| Problem::<f64>::new(&Device::cpu()?, operation, n, 1)?.on(device);
    let work: Box<dyn FnOnce() -> Result<()>> = match program {
        Program::TwentySizes => {
            let at_order = |n| {
                ["inverse", "product", "solve", "cholesky and solve"].map(|operation| problem(operation, n))
            };
            let problems = (5..120).step_by(6).flat_map(at_order).collect::<Result<Vec<_>>>()?;
            Box::new(move || problems.iter().try_for_each(Problem::run))
        }
        Program::LargeInverse => {
            let problem = problem("inverse", 1000)?;
            Box::new(move || problem.run())
        }
        Program::Readme => Box::new(|| {
            let mut generator = Generator::new(device, 42)?;
            let a = generator.normal::<f64>((1000, 4, 4), 0.0, 1.0)?;
            a.inverse()?.matmul(&a)?;
            generator.normal::<f32>((1000, 32, 1), 0.0, 0.01)?.map(|noise| {
                let t = noise.index(Axis::Rows).cast::<f32>() / 16.0;
                let y = (t * -1.2).exp() * 1.5 + noise;
                repeat(8, Expr::full((2, 1), 1.0f32), |p, _| {
                    let (model, j) = jacobian(p, |p| p.at(0, 0) * (-t * p.at(1, 0)).exp());
                    p + j.t().matmul(j).cholesky().solve(j.t().matmul(y - model))
                })
            })?;
            Ok(device.synchronize()?)
        }),
        Program::KalmanStep => {
            let filters = Filters::new(&Device::cpu()?, PROBLEMS, PROBLEMS)?.to_device(device)?;
            Box::new(move || Ok(filters.step().map(drop)?))
        }
        Program::FitStep => {
            let fits = Fits::new(&Device::cpu()?, PROBLEMS)?.to_device(device)?;
            Box::new(move || Ok(fits.next().map(drop)?))
        }
        Program::Warming => {
            let architecture = device.stream()?.context().properties().architecture;
            Box::new(move || Ok(cusafe::warm_kernel_cache(architecture, |_, _| {}).map(drop)?))
        }
    };
    print_milliseconds(device, work)
}

/// The same for one operation.
pub(crate) fn time_case_in_this_process(case: Case) -> Result<()> {
    let device = &Device::cuda(0)?;
    let mut work = prepare(device, case)?;
    print_milliseconds(device, || work.run())
}

fn print_milliseconds(device: &Device, work: impl FnOnce() -> Result<()>) -> Result<()> {
    device.synchronize()?;
    let start = Instant::now();
    work()?;
    device.synchronize()?;
    println!("{}", start.elapsed().as_secs_f64() * 1e3);
    Ok(())
}
