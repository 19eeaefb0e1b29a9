//! Packs release builds of everything that needs a GPU.

use crate::{in_project, run};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

const MOST_BYTES: u64 = 50 << 20;

pub(crate) fn pack() -> Result<()> {
    let bundle = in_project(".bundle");
    let stage = in_project("target/bundle");
    if stage.exists() {
        fs::remove_dir_all(&stage)?;
    }
    fs::create_dir_all(&bundle)?;
    fs::create_dir_all(&stage)?;

    let messages = run(Command::new(env::var_os("CARGO").context("run this as `cargo xtask`")?)
        .current_dir(in_project(""))
        .env("PYO3_BUILD_EXTENSION_MODULE", "1")
        .args(["build", "--release", "--features", "gpu", "--lib", "--bin", "cusafe-doctor", "--examples"])
        .args(["cusafe", "cusafe-tests", "cusafe-python-example"].map(|name| format!("--package={name}")))
        .args([
            "--test",
            "behaviour",
            "--test",
            "settings",
            "--test",
            "soak",
            "--test",
            "release",
            "--bench",
            "compare",
            "--bench",
            "fusion",
            "--bench",
            "survey",
            "--bench",
            "tune",
        ])
        .arg("--message-format=json-render-diagnostics"))?;
    for line in messages.lines() {
        let message: Value = serde_json::from_str(line)?;
        let target = &message["target"];
        if let (Some(program), Some(name)) = (message["executable"].as_str(), target["name"].as_str()) {
            run(Command::new("strip").arg("-o").arg(stage.join(name)).arg(program))?;
        }
    }
    add_python_extension(&stage)?;
    fs::copy(in_project("build/run.sh"), bundle.join("run.sh"))?;

    // The programs share most of their code, so a wide window shrinks them severalfold.
    let archive = bundle.join("programs.tar.xz");
    run(Command::new("tar")
        .env("XZ_OPT", "--lzma2=preset=1,dict=64MiB")
        .arg("-cJf")
        .arg(&archive)
        .arg("-C")
        .arg(&stage)
        .arg("."))?;
    let bytes = fs::metadata(&archive)?.len();
    ensure!(bytes < MOST_BYTES, "the bundle has {bytes} bytes; the limit is {MOST_BYTES}");
    println!("{}: {} MiB. On the GPU machine: bash run.sh", bundle.display(), bytes >> 20);
    Ok(())
}

/// It is built for Python's stable interface, so it needs no wheel for the GPU machine's version.
fn add_python_extension(stage: &Path) -> Result<()> {
    let library = in_project("target/release/libcusafe_example.so");
    run(Command::new("strip").arg("-o").arg(stage.join("cusafe_example.abi3.so")).arg(library))?;
    run(Command::new("cp").arg("-r").arg(in_project("python-example/tests")).arg(stage.join("python_tests")))
        .map(drop)
}
