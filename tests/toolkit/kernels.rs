//! The library's own kernels compile.

use crate::TOOLKITS;
use cusafe::__internals::kernels;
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

#[test]
fn the_committed_ptx_is_current() {
    in_child(&[("CUSAFE_CUDA_ROOT", TOOLKITS[0])], || {
        for (path, ptx) in cusafe_tests::ptx::compile_all()? {
            let is_current = std::fs::read_to_string(&path).unwrap() == ptx;
            assert!(is_current, "{} is out of date; run `cargo xtask ptx`", path.display());
        }
        Ok(())
    });
}
