//! What the test programs share.

pub mod accuracy;
pub mod child;
#[cfg(doctest)]
pub mod compile_fail;
pub mod fake;
pub mod formulas;
pub mod host;
#[cfg(doctest)]
pub mod manual;
pub mod oblong;
pub mod ptx;
pub mod samples;
pub mod spectra;
pub mod tuning;
pub mod ways;

/// The folders of CUDA 12 and 13.
pub const TOOLKITS: [&str; 2] = [
    concat!(env!("CARGO_MANIFEST_DIR"), "/../.toolkit/cu12"),
    concat!(env!("CARGO_MANIFEST_DIR"), "/../.toolkit/cu13"),
];

/// A file or a folder within the one that `CUSAFE_TEST_DATA` names.
pub fn data_path(name: &str) -> std::path::PathBuf {
    let folder = std::env::var_os("CUSAFE_TEST_DATA").expect("CUSAFE_TEST_DATA names the data's folder");
    std::path::Path::new(&folder).join(name)
}

/// How often a stress test repeats its work. A sanitizer slows each launch, and sees no more in the last than in the first.
pub fn repeats(usual: usize) -> usize {
    if std::env::var_os("CUSAFE_TEST_SANITIZED").is_some() { usual / 50 } else { usual }
}

/// Turns each function of a `&Device` into a test on the CPU and, with feature `gpu`, on both GPU routes.
#[macro_export]
macro_rules! on_each_backend {
    ($($test:ident),* $(,)?) => {
        $crate::on_each_backend!(@on cpu, cusafe::Device::cpu()?, $($test)*);
        #[cfg(feature = "gpu")]
        $crate::on_each_backend!(@on gpu, cusafe::Device::cuda(0)?, $($test)*);
        #[cfg(feature = "gpu")]
        $crate::on_each_backend!(@on gpu_vendor, cusafe::Device::cuda(0)?.with_route(cusafe::settings::Route::Vendor), $($test)*);
    };
    (@on $module:ident, $device:expr, $($test:ident)*) => {
        mod $module {
            $(
                #[test]
                fn $test() -> cusafe::Result<()> {
                    super::$test(&$device.new_stream()?)
                }
            )*
        }
    };
}

/// [`on_each_backend`] for one function that reads files through [`data_path`].
#[macro_export]
macro_rules! on_each_backend_with_data {
    ($check:ident) => {
        #[test]
        #[ignore = "needs the folder CUSAFE_TEST_DATA"]
        fn on_the_cpu() -> cusafe::Result<()> {
            $check(&cusafe::Device::cpu()?)
        }

        #[test]
        #[cfg(feature = "gpu")]
        #[ignore = "needs the folder CUSAFE_TEST_DATA"]
        fn on_the_gpu() -> cusafe::Result<()> {
            $check(&cusafe::Device::cuda(0)?)
        }

        #[test]
        #[cfg(feature = "gpu")]
        #[ignore = "needs the folder CUSAFE_TEST_DATA"]
        fn on_the_vendors_route() -> cusafe::Result<()> {
            $check(&cusafe::Device::cuda(0)?.with_route(cusafe::settings::Route::Vendor))
        }
    };
}

/// Repeats functions of a `&Device` as tests on the GPU, under one of the tunings in [`tuning`].
#[macro_export]
macro_rules! under_tuning {
    ($module:ident, $tuning:ident: $($test:ident),* $(,)?) => {
        #[cfg(feature = "gpu")]
        mod $module {
            $(
                #[test]
                fn $test() -> cusafe::Result<()> {
                    let device = cusafe::Device::cuda(0)?.new_stream()?;
                    // SAFETY: these tunings only move the limits between plans that take any shape.
                    unsafe { $crate::tuning::tuned_on_all_threads($crate::tuning::$tuning, || super::$test(&device)) }
                }
            )*
        }
    };
}

/// [`on_each_backend`] for tests of formulas, and again under each schedule: on a GPU, and emulated on the CPU.
#[macro_export]
macro_rules! under_each_schedule {
    ($($test:ident),* $(,)?) => {
        $crate::on_each_backend!($($test),*);
        $crate::under_tuning!(gpu_busy, BUSY: $($test),*);
        $crate::under_tuning!(gpu_in_shared_memory, IN_SHARED_MEMORY: $($test),*);
        $crate::under_tuning!(gpu_in_small_groups, IN_SMALL_GROUPS: $($test),*);
        mod emulated_on_the_cpu {
            $(
                #[test]
                fn $test() -> cusafe::Result<()> {
                    $crate::tuning::emulated(super::$test)
                }
            )*
        }
    };
}

/// Calls a generic function with each element type.
#[macro_export]
macro_rules! for_each_type {
    ($function:ident($($argument:expr),*)) => {{
        $function::<f32>($($argument),*)?;
        $function::<f64>($($argument),*)?;
        $function::<cusafe::Complex32>($($argument),*)?;
        $function::<cusafe::Complex64>($($argument),*)
    }};
}

/// Asserts that a call fails with a message that holds each of the texts.
#[macro_export]
macro_rules! assert_fails {
    ($call:expr, $variant:ident $(, $text:expr)* $(,)?) => {{
        let error = cusafe::Error::from($call.map(drop).expect_err("the call must fail"));
        assert!(matches!(error, cusafe::Error::$variant { .. }), "{error:?}");
        $(assert!(error.to_string().contains($text), "{:?} is not in: {error}", $text);)*
    }};
}
