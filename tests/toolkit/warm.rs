//! Warming the kernel cache without a GPU.

use crate::TOOLKITS;
use cusafe::cuda::Architecture;
use cusafe::warm_kernel_cache;
use cusafe_tests::assert_fails;
use cusafe_tests::child::{in_child, in_children, shared_folder};

const HOPPER: Architecture = Architecture::new(9, 0);

#[test]
fn the_first_warming_compiles_each_kernel_and_the_second_none() {
    let (folder, _owner) = shared_folder();
    let variables = [("CUSAFE_CUDA_ROOT", TOOLKITS[1]), ("CUSAFE_CACHE_DIR", &folder)];
    let logs = in_children(&[&variables[..]; 2], |_| {
        let mut reports = Vec::new();
        let warm = warm_kernel_cache(HOPPER, |ready, total| reports.push((ready, total)))?;
        assert_eq!(reports, (0..=warm.kernels).map(|ready| (ready, warm.kernels)).collect::<Vec<_>>());
        assert_eq!(std::fs::read_dir(&warm.folder).unwrap().count(), warm.kernels);
        Ok(())
    });
    let compiled: Vec<_> = logs.iter().map(|log| log.matches("compiled ").count()).collect();
    assert_eq!(compiled, [cusafe::__internals::class_kernels(HOPPER).len(), 0]);
}

#[test]
fn a_cache_that_cannot_hold_the_kernels_is_an_error() {
    let (folder, _owner) = shared_folder();
    let below_a_file = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml/cache");
    let cases = [(&*folder, "0"), (&*folder, "1 kB"), (below_a_file, "1 GB")];
    let variables = cases.map(|(folder, limit)| {
        [("CUSAFE_CUDA_ROOT", TOOLKITS[1]), ("CUSAFE_CACHE_DIR", folder), ("CUSAFE_MAX_DISK_CACHE", limit)]
    });
    in_children(&variables.each_ref().map(|each| &each[..]), |case| {
        let outcome = warm_kernel_cache(HOPPER, |_, _| {});
        if cases[case].0 == below_a_file {
            assert_fails!(outcome, Io, "Cargo.toml");
        } else {
            assert_fails!(outcome, Unavailable, "CUSAFE_MAX_DISK_CACHE");
        }
        Ok(())
    });
}

#[test]
fn an_architecture_that_the_compiler_has_dropped_is_an_error() {
    in_child(&[("CUSAFE_CUDA_ROOT", TOOLKITS[1])], || {
        assert_fails!(
            warm_kernel_cache(Architecture::new(7, 0), |_, _| {}),
            Unsupported,
            "sm_70",
            "NVRTC 13"
        );
        Ok(())
    });
}
