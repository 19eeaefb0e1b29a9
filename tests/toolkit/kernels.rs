//! The library's own kernels compile.

use crate::{TOOLKITS, in_project};
use cusafe::__internals::{kernels, precompiled};
use cusafe::cuda::Architecture;
use cusafe_tests::child::in_child;
use rayon::prelude::*;

fn compile_all(toolkit: &str, architectures: &[(u32, u32)]) {
    in_child(&[("CUSAFE_CUDA_ROOT", toolkit), ("CUSAFE_MAX_DISK_CACHE", "0")], || {
        for &(major, minor) in architectures {
            let architecture = Architecture::new(major, minor);
            kernels(architecture).par_iter().for_each(|(name, source)| {
                assert!(
                    source
                        .compile(architecture)
                        .unwrap_or_else(|error| panic!("{name} for {architecture}: {error}"))
                        .is_cubin()
                );
            });
        }
        Ok(())
    });
}

#[test]
fn every_kernel_compiles_with_cuda_13() {
    compile_all(TOOLKITS[1], &[(7, 5), (8, 0), (8, 9), (9, 0), (10, 0)]);
}

#[test]
fn every_kernel_compiles_with_cuda_12() {
    compile_all(TOOLKITS[0], &[(9, 0)]);
}

/// With `CUSAFE_TEST_UPDATE` set, this rewrites the files.
#[test]
fn the_committed_ptx_is_current() {
    in_child(&[("CUSAFE_CUDA_ROOT", TOOLKITS[0])], || {
        for (name, source) in precompiled() {
            let (path, image) =
                (in_project("safe/src/kernels").join(name), source.compile_to_ptx(Architecture::new(6, 0))?);
            let lines = str::from_utf8(image.bytes())
                .unwrap()
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with("//"));
            let ptx: String = ["// @generated from support.cu. Do not edit."]
                .into_iter()
                .chain(lines)
                .flat_map(|line| [line, "\n"])
                .collect();
            if std::env::var_os("CUSAFE_TEST_UPDATE").is_some() {
                std::fs::write(&path, &ptx).unwrap();
            }
            assert!(
                std::fs::read_to_string(&path).unwrap() == ptx,
                "{name} is out of date; run this test with CUSAFE_TEST_UPDATE=1"
            );
        }
        Ok(())
    });
}
