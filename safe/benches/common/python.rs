//! Runs a script that times Python peers.

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

/// A script that reads one JSON value and prints another. It imports its libraries while we go on.
pub(crate) struct Script {
    process: Child,
    _folder: TempDir,
}

impl Script {
    pub(crate) fn start(code: &str) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("script.py");
        std::fs::write(&path, code)?;
        std::fs::write(folder.path().join("timing.py"), include_str!("timing.py"))?;
        std::fs::write(folder.path().join("ways.py"), include_str!("ways.py"))?;
        let process = Command::new("python3").arg(path).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        Ok(Self { process: process.context("cannot start python3")?, _folder: folder })
    }

    pub(crate) fn answer<T: DeserializeOwned>(mut self, question: &impl Serialize) -> Result<T> {
        const FAILURE: &str = "the Python peers failed; --no-python leaves them out";
        serde_json::to_writer(self.process.stdin.take().context(FAILURE)?, question).context(FAILURE)?;
        let output = self.process.wait_with_output()?;
        ensure!(output.status.success(), FAILURE);
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}
