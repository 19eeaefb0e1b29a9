//! Times cusafe beside NVIDIA's libraries, cudarc, PyTorch, CuPy and JAX: `cargo bench --bench compare --
//! --help`.

#[path = "../common/mod.rs"]
mod common;
mod cpu;
mod expressions;
mod first_calls;
mod general;
mod linalg;
mod oblong;
mod problem;
mod programs;
mod random;
mod raw;
mod runtime;
mod spectral;
mod table;
mod workloads;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use cusafe::{Complex32, Complex64, Device};
use std::path::PathBuf;
use table::Table;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Group {
    /// The card's copy, fill and GEMM rates
    Ceilings,
    /// One matrix
    Single,
    /// Batches of small matrices
    Batched,
    /// QR and least squares
    Oblong,
    /// Eigenvalues and singular values
    Spectral,
    /// General eigenvalues, the matrix exponential and tridiagonal solves
    General,
    Random,
    /// Launches, allocation, transfers and the kernel cache
    Runtime,
    /// First calls, with an empty and with a warmed kernel cache
    FirstCalls,
    /// The work of the examples
    Workloads,
    /// Fused steps, and elementwise work on large matrices
    Expressions,
    /// Whole programs with loops, and their first calls
    Programs,
    /// The CPU backend; needs no GPU
    Cpu,
    /// The whole programs on the CPU; needs no GPU
    CpuPrograms,
}

const OPERATIONS: [&str; 6] = ["inverse", "solve", "lu", "cholesky", "cholesky-inverse", "product"];

#[derive(Parser)]
struct Options {
    /// What to time; everything, if none is named
    groups: Vec<Group>,
    #[arg(long, value_delimiter = ',', default_value = "f32,f64,c32,c64", value_parser = ["f32", "f64", "c32", "c64"])]
    types: Vec<String>,
    #[arg(long, value_delimiter = ',', default_values = OPERATIONS, value_parser = OPERATIONS)]
    operations: Vec<String>,
    /// Matrix orders, in place of each group's own
    #[arg(long, value_delimiter = ',')]
    sizes: Vec<usize>,
    /// Parts of the names of the whole programs, in place of all
    #[arg(long, value_delimiter = ',')]
    programs: Vec<String>,
    /// Other thresholds, such as `QueueLength=128,FusedLanes=8`
    #[cfg(feature = "__internals")]
    #[arg(long, default_value = "")]
    tuning: String,
    /// Leave out PyTorch, CuPy and JAX
    #[arg(long)]
    no_python: bool,
    /// Leave out all peers
    #[arg(long)]
    alone: bool,
    /// The file of times, into which this run's rows are merged
    #[arg(long, default_value = "benchmark.json")]
    json: PathBuf,
    /// The group of first calls passes this to each of its processes
    #[arg(long, hide = true)]
    first_calls_of: Option<first_calls::Program>,
    /// Prints the milliseconds of the first call of a case, such as "svd f32 400x176x176"
    #[arg(long)]
    first_call_of: Option<common::case::Case>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn run_typed<T: common::Number>(
    device: &Device,
    group: Group,
    options: &Options,
    table: &mut Table,
) -> Result<()> {
    match group {
        Group::Oblong => oblong::run::<T>(device, table),
        Group::Spectral => spectral::run::<T>(device, table),
        Group::General => general::run::<T>(device, table),
        _ => linalg::run::<T>(device, group, options, table),
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(case) = options.first_call_of {
        return first_calls::time_case_in_this_process(case);
    }
    if let Some(program) = options.first_calls_of {
        return first_calls::time_in_this_process(program);
    }
    #[cfg(feature = "__internals")]
    common::override_tuning(&options.tuning)?;
    let mut stored = Table::read(&options.json)?;
    let mut measured = Table::default();
    let table = &mut measured;
    let is_wanted = |group: &Group| options.groups.is_empty() || options.groups.contains(group);
    for group in Group::value_variants().iter().copied().filter(is_wanted) {
        if group == Group::Cpu {
            cpu::run(table)?;
            continue;
        }
        if group == Group::CpuPrograms {
            programs::run(&Device::cpu()?, &options.programs, table)?;
            continue;
        }
        let device = &Device::cuda(0)?;
        stored.set_device(device)?;
        table.set_device(device)?;
        match group {
            Group::Ceilings => linalg::ceilings(device, table)?,
            Group::Random => random::run(device, table)?,
            Group::Runtime => runtime::run(device, table)?,
            Group::FirstCalls => first_calls::run(table)?,
            Group::Workloads => workloads::run(device, table)?,
            Group::Programs => programs::run(device, &options.programs, table)?,
            Group::Expressions => expressions::run(device, table)?,
            _ => options.types.iter().try_for_each(|name| match name.as_str() {
                "f32" => run_typed::<f32>(device, group, &options, table),
                "f64" => run_typed::<f64>(device, group, &options, table),
                "c32" => run_typed::<Complex32>(device, group, &options, table),
                _ => run_typed::<Complex64>(device, group, &options, table),
            })?,
        }
        device.stream()?.context().trim()?;
    }
    let has_other_peers =
        [Group::Single, Group::Batched, Group::Random, Group::Runtime].iter().any(is_wanted);
    let scripts = [
        (has_other_peers, include_str!("peers.py")),
        (is_wanted(&Group::Oblong), include_str!("oblong.py")),
        (is_wanted(&Group::Spectral), include_str!("spectral.py")),
        (is_wanted(&Group::General), include_str!("general.py")),
        (is_wanted(&Group::Workloads), include_str!("workloads.py")),
        (is_wanted(&Group::Expressions), include_str!("expressions.py")),
        (is_wanted(&Group::Programs) || is_wanted(&Group::CpuPrograms), include_str!("programs/programs.py")),
    ];
    let mut scripts =
        scripts.into_iter().filter(|&(is_needed, _)| is_needed && !options.no_python && !options.alone);
    let peers = scripts.try_for_each(|(_, script)| table.add_python_peers(script));
    table.print();
    stored.merge(measured);
    stored.write(&options.json)?;
    peers
}
