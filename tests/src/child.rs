//! Runs part of a test in a process of its own, since settings and libraries are fixed once.

use std::panic::Location;
use std::process::Command;
use std::{env, thread};

const PLACE: &str = "CUSAFE_TEST_CHILD";
const FINISHED: &str = "the child finished";

/// Runs `work` in a new process with these variables, and returns all that it printed or logged.
///
/// The child runs the same test up to this call, skipping earlier ones, so check the output only
/// after the last of them.
#[track_caller]
pub fn in_child(variables: &[(&str, &str)], work: impl FnOnce() -> cusafe::Result<()>) -> String {
    in_children(&[variables], |_| work()).concat()
}

/// One child for each set of variables. `work` gets the set's index.
#[track_caller]
pub fn in_children(cases: &[&[(&str, &str)]], work: impl FnOnce(usize) -> cusafe::Result<()>) -> Vec<String> {
    let place = Location::caller().to_string();
    if let Ok(wanted) = env::var(PLACE) {
        let Some(case) = wanted.strip_prefix(&format!("{place} ")) else {
            return vec![String::new(); cases.len()];
        };
        tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).without_time().init();
        work(case.parse().unwrap()).unwrap_or_else(|error| panic!("{error}"));
        println!("{FINISHED}");
        std::process::exit(0);
    }
    let run = |(case, variables): (usize, &&[(&str, &str)])| {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", thread::current().name().unwrap(), "--nocapture", "--include-ignored"]);
        // With one thread, the harness would run the test on its own.
        command.arg("--test-threads=2");
        let output =
            command.env(PLACE, format!("{place} {case}")).envs(variables.iter().copied()).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(
            output.status.success() && text.contains(FINISHED),
            "{variables:?}: {}\n{text}",
            output.status
        );
        text
    };
    cases.iter().enumerate().map(run).collect()
}

/// A temporary folder that a test and its children share.
pub fn shared_folder() -> (String, Option<tempfile::TempDir>) {
    let name = format!("cusafe-{}", thread::current().name().unwrap().replace(':', "_"));
    if env::var_os(PLACE).is_some() {
        return (
            env::temp_dir()
                .join(format!("{name}-{}", std::os::unix::process::parent_id()))
                .display()
                .to_string(),
            None,
        );
    }
    let folder = tempfile::Builder::new()
        .prefix(&format!("{name}-{}", std::process::id()))
        .rand_bytes(0)
        .tempdir()
        .unwrap();
    (folder.path().display().to_string(), Some(folder))
}
