//! Builds and steers the fake driver of `tests/fake`, which the real discovery code loads.

use crate::child::in_children;
use cusafe::Result;
use cusafe::cuda_sys::Library;
use std::ffi::{CString, c_long, c_void};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

const SOURCES: [(&str, &str); 3] = [
    ("driver.c", include_str!("../fake/driver.c")),
    ("ledger.h", include_str!("../fake/ledger.h")),
    ("libraries.h", include_str!("../fake/libraries.h")),
];
const LIBRARIES: [&str; 6] =
    ["cublas.so.13", "cublasLt.so.13", "cusolver.so.12", "cusparse.so.12", "nvJitLink.so.13", "curand.so.10"];

pub fn c_compiler() -> Command {
    let target = format!("{}-unknown-linux-gnu", env::consts::ARCH);
    cc::Build::new()
        .target(&target)
        .host(&target)
        .opt_level(1)
        .warnings(false)
        .cargo_metadata(false)
        .get_compiler()
        .to_command()
}

/// A folder for `CUSAFE_CUDA_ROOT` with the fake driver and libraries, and links to the `real` files.
pub fn root(real: &[&Path]) -> String {
    let mut hasher = DefaultHasher::new();
    (SOURCES, real).hash(&mut hasher);
    let root = env::current_exe().unwrap().with_file_name(format!("fake-cuda-{:x}", hasher.finish()));
    if !root.exists() {
        let stage = tempfile::tempdir_in(root.parent().unwrap()).unwrap();
        SOURCES.iter().for_each(|(name, code)| fs::write(stage.path().join(name), code).unwrap());
        assert!(
            c_compiler()
                .current_dir(&stage)
                .args(["-shared", "-pthread", "driver.c", "-o", "libcuda.so.1"])
                .status()
                .unwrap()
                .success()
        );
        LIBRARIES.iter().for_each(|name| {
            std::os::unix::fs::symlink("libcuda.so.1", stage.path().join(format!("lib{name}"))).unwrap()
        });
        real.iter().for_each(|path| {
            std::os::unix::fs::symlink(path, stage.path().join(path.file_name().unwrap())).unwrap()
        });
        // Another test may have been quicker.
        _ = fs::rename(&stage, &root);
    }
    root.display().to_string()
}

/// One child on the fake driver for each set of variables.
#[track_caller]
pub fn on_the_fake(cases: &[&[(&str, &str)]], work: impl FnOnce(usize) -> Result<()>) -> Vec<String> {
    let root = root(&[]);
    let cases: Vec<_> = cases.iter().map(|case| [&[("CUSAFE_CUDA_ROOT", &*root)], *case].concat()).collect();
    in_children(&cases.iter().map(Vec::as_slice).collect::<Vec<_>>(), work)
}

fn call(name: &str, first: c_long, second: c_long) -> i64 {
    let address = Library::Driver.load().unwrap().symbol(name).unwrap();
    // SAFETY: each function for the tests takes up to two words.
    unsafe {
        std::mem::transmute::<*mut c_void, extern "C" fn(c_long, c_long) -> c_long>(address.as_ptr())(
            first, second,
        )
    }
}

/// How often a function has been called.
pub fn count(function: &str) -> i64 {
    let name = CString::new(function).unwrap();
    call("fake_count", name.as_ptr() as c_long, 0)
}

/// The contexts, streams, events, pools, modules, handles, device allocations and pinned ones that are alive.
pub fn alive() -> [i64; 8] {
    std::array::from_fn(|kind| call("fake_alive", kind as c_long, 0))
}

pub fn live_handles() -> i64 {
    alive()[5]
}

/// Makes the `nth` call from now fail: once with status 999, and for good with any other. 0 disarms it.
pub fn fail(nth: i64, status: i64) {
    call("fake_fail", nth, status);
}

pub fn has_failed() -> bool {
    call("fake_calls_until_failure", 0, 0) == 0
}
