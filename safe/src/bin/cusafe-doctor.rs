//! Prints what cusafe finds on this machine and how to mend what is missing, or warms the kernel cache.

use bytesize::ByteSize;
use cusafe::cuda::Architecture;
use cusafe::{Device, Report, warm_kernel_cache};
use std::collections::BTreeSet;
use std::error::Error;
use std::io::{IsTerminal, Write, stderr, stdout};
use std::process::ExitCode;

const USAGE: &str = "usage: cusafe-doctor [--json]
       cusafe-doctor --warm [ARCHITECTURE...]

Prints backends, libraries, devices and settings, and runs a small inverse, fill and kernel.
Exits with 1 if one of those fails.

--warm compiles the kernels for every class of sizes into the disk cache, for this machine's GPUs.
For named architectures, such as sm_80 or 8.9, it needs no GPU.";

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let arguments: Vec<_> =
        std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => report(|report| Ok(report.to_string())),
        ["--json"] => report(|report| Ok(serde_json::to_string_pretty(report)?)),
        ["--help" | "-h"] | ["--warm", "--help" | "-h"] => {
            println!("{USAGE}");
            return ExitCode::SUCCESS;
        }
        ["--warm", ref names @ ..] => warm(names).map(|()| ExitCode::SUCCESS),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("cusafe-doctor: {error}");
        ExitCode::FAILURE
    })
}

fn report(format: impl FnOnce(&Report) -> Outcome<String>) -> Outcome<ExitCode> {
    let report = Report::collect();
    writeln!(stdout(), "{}", format(&report)?)
        .map_err(|error| format!("cannot print the report: {error}"))?;
    Ok(if report.is_healthy() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn warm(names: &[&str]) -> Outcome<()> {
    let names = names.iter().flat_map(|list| list.split([',', ';', ' '])).filter(|name| !name.is_empty());
    let mut architectures = names.map(str::parse).collect::<Result<BTreeSet<Architecture>, _>>()?;
    if architectures.is_empty() {
        architectures = architectures_here()
            .map_err(|error| format!("{error}\nWithout a GPU, name one, as in --warm sm_80."))?;
    }
    for architecture in architectures {
        let warm = warm_kernel_cache(architecture, |ready, total| show_progress(architecture, ready, total))?;
        let (size, folder) = (ByteSize(warm.bytes), warm.folder.display());
        writeln!(stdout(), "{architecture}: {} kernels ({size}) are in {folder}", warm.kernels)?;
    }
    Ok(())
}

fn architectures_here() -> cusafe::Result<BTreeSet<Architecture>> {
    Device::all_cuda()?
        .iter()
        .map(|device| Ok(device.stream()?.context().properties().architecture))
        .collect()
}

/// A terminal gets one line that is redrawn, and a log gets a line for each tenth.
fn show_progress(architecture: Architecture, ready: usize, total: usize) {
    const WIDTH: usize = 40;
    let is_terminal = stderr().is_terminal();
    if is_terminal || ready == total || ready.is_multiple_of(total.div_ceil(10)) {
        let bar = "#".repeat(WIDTH * ready / total);
        let end = if is_terminal && ready < total { '\r' } else { '\n' };
        // The kernels are worth having even if nobody reads this.
        _ = write!(stderr(), "{architecture} [{bar:WIDTH$}] {ready}/{total}{end}");
    }
}
