//! Writes or checks the committed bindings.

use crate::in_project;
use anyhow::{Result, ensure};
use cusafe_build::{ALL, include_folders};
use std::fs;

pub(crate) fn regenerate(check: bool) -> Result<()> {
    let includes = include_folders(&in_project(".toolkit/cu12"));
    ensure!(!includes.is_empty(), "no headers; run `cargo xtask toolkit` first");
    for bindings in &ALL {
        let path = in_project(bindings.folder).join(format!("src/generated/{}.rs", bindings.module));
        let source = bindings.generate(&includes)?;
        if check {
            ensure!(
                fs::read_to_string(&path)? == source,
                "{} is out of date; run `cargo xtask bindings`",
                path.display()
            );
        } else {
            fs::write(path, source)?;
        }
    }
    Ok(())
}
