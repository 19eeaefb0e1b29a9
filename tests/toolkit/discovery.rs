//! Where the real libraries are found.

use crate::TOOLKITS;
use cusafe::Result;
use cusafe::cuda_sys::{self, Library};
use cusafe_tests::child::{in_child, in_children, shared_folder};
use cusafe_tests::{assert_fails, fake};
use std::fs;
use std::os::unix::fs::symlink;

const ALL: [Library; 4] = [Library::Cublas, Library::Cusolver, Library::Nvrtc, Library::Curand];

/// Also asserts that no dependency came from the other toolkit.
fn expect_all_from(toolkit: &str) -> Result<()> {
    let toolkit = fs::canonicalize(toolkit).unwrap();
    for library in ALL {
        assert!(fs::canonicalize(library.load()?.path()).unwrap().starts_with(&toolkit), "{library}");
    }
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let mut nvidias = maps.lines().filter(|line| line.contains("/nvidia/"));
    assert!(
        maps.contains("libnvJitLink") && nvidias.all(|line| line.contains(toolkit.to_str().unwrap())),
        "{maps}"
    );
    Ok(())
}

#[test]
fn places_are_tried_in_order() {
    let ([old, new], (environment, keep)) = (TOOLKITS, shared_folder());
    if keep.is_some() {
        fs::create_dir_all(format!("{environment}/lib/python3.12")).unwrap();
        symlink(old, format!("{environment}/lib/python3.12/site-packages")).unwrap();
    }
    let on_the_loaders_path = format!("{new}/nvidia/cu13/lib");
    let cases: [(&[_], _); 6] = [
        (&[("CUSAFE_CUDA_ROOT", new), ("VIRTUAL_ENV", &environment)], new),
        (&[("VIRTUAL_ENV", &environment), ("CONDA_PREFIX", new)], old),
        (&[("VIRTUAL_ENV", &environment), ("LD_LIBRARY_PATH", &on_the_loaders_path)], old),
        (&[("CONDA_PREFIX", old), ("CUDA_PATH", new)], old),
        (&[("CUDA_HOME", old), ("LD_LIBRARY_PATH", &on_the_loaders_path)], old),
        (&[("LD_LIBRARY_PATH", &on_the_loaders_path)], new),
    ];
    in_children(&cases.map(|case| case.0), |case| expect_all_from(cases[case].1));
}

#[test]
fn libraries_newer_than_the_driver_are_passed_over() {
    let driver = fake::root(&[]);
    let variables = [
        ("LD_LIBRARY_PATH", &*driver),
        ("FAKE_VERSION", "12040"),
        ("CUDA_PATH", TOOLKITS[1]),
        ("CUDA_HOME", TOOLKITS[0]),
    ];
    in_child(&variables, || expect_all_from(TOOLKITS[0]));
}

#[test]
fn a_root_of_auto_leaves_the_usual_places() {
    in_child(&[("CUSAFE_CUDA_ROOT", "auto"), ("CUDA_PATH", TOOLKITS[1])], || {
        cusafe::Settings::current().and_then(|_| expect_all_from(TOOLKITS[1]))
    });
}

#[test]
fn a_damaged_family_is_passed_over() {
    let (damaged, keep) = shared_folder();
    if keep.is_some() {
        for name in ["cusolver.so.12", "cusparse.so.12", "cublas.so.13", "cublasLt.so.13", "nvJitLink.so.13"]
        {
            fs::write(format!("{damaged}/lib{name}"), "cut short").unwrap();
        }
    }
    in_child(&[("CONDA_PREFIX", &damaged), ("CUDA_PATH", TOOLKITS[0])], || expect_all_from(TOOLKITS[0]));
}

#[test]
fn a_root_is_final_and_a_failure_lists_what_was_tried() {
    let (root, keep) = shared_folder();
    if keep.is_some() {
        fs::write(format!("{root}/libcurand.so.10"), "cut short").unwrap();
        symlink(format!("{}/nvidia/cu13/lib/libnvrtc.so.13", TOOLKITS[1]), format!("{root}/libnvrtc.so"))
            .unwrap();
    }
    in_child(&[("CUSAFE_CUDA_ROOT", &root), ("CUDA_PATH", TOOLKITS[1])], || {
        assert_fails!(
            Library::Nvrtc.load(),
            Cuda,
            &root,
            "no libnvrtc.so.13",
            "no libnvrtc.so.12",
            "pip install"
        );
        assert_fails!(Library::Curand.load(), Cuda, "libcurand.so.10", "too short");
        cuda_sys::set_root(Some(TOOLKITS[0].into()));
        assert_fails!(Library::Nvrtc.load()?.symbol("nvrtcAbsent"), Cuda, "nvrtcAbsent");
        expect_all_from(TOOLKITS[0])
    });
}
