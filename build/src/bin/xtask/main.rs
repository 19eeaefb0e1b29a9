//! The project's maintenance commands: `cargo xtask --help`.

mod bindings;
mod bundle;
mod toolkit;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install pinned NVIDIA wheels into .toolkit/ (about 5 GB)
    Toolkit,
    /// Regenerate the committed bindings from the toolkit's CUDA 12 headers
    Bindings {
        /// Write nothing, and fail if the committed files differ
        #[arg(long)]
        check: bool,
    },
    /// Regenerate the committed PTX with the toolkit's CUDA 12 compiler
    Ptx,
    /// Pack the GPU tests, examples and benchmarks into .bundle/, for a machine without Rust
    Bundle,
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Toolkit => toolkit::install(),
        Task::Bindings { check } => bindings::regenerate(check),
        Task::Ptx => regenerate_ptx(),
        Task::Bundle => bundle::pack(),
    }
}

/// The kernels' sources are assembled by the library, so a program that links it does the work.
fn regenerate_ptx() -> Result<()> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--bin", "ptx"]).current_dir(in_project("."));
    run(cargo.env("CUSAFE_CUDA_ROOT", in_project(".toolkit/cu12"))).map(drop)
}

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// Runs a command to its end and returns what it printed.
fn run(command: &mut Command) -> Result<String> {
    let output =
        command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}
