//! Prints what cusafe finds on this machine, and how to mend what is missing.

use std::io::Write;
use std::process::ExitCode;

const USAGE: &str = "usage: cusafe-doctor [--json]

Prints backends, libraries, devices and settings, and runs a small inverse, fill and kernel.
Exits with 1 if one of those fails.";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let json = match arguments.iter().map(|argument| argument.to_str()).collect::<Vec<_>>()[..] {
        [] => false,
        [Some("--json")] => true,
        [Some("--help" | "-h")] => {
            println!("{USAGE}");
            return ExitCode::SUCCESS;
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    let report = cusafe::Report::collect();
    let text =
        if json { serde_json::to_string_pretty(&report).map_err(Into::into) } else { Ok(report.to_string()) };
    if let Err(error) = text.and_then(|text| writeln!(std::io::stdout(), "{text}")) {
        eprintln!("cannot print the report: {error}");
        return ExitCode::FAILURE;
    }
    if report.is_healthy() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
