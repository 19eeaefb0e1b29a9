//! A card or a compiler that cannot take one of our kernels costs speed, and gives no error.

use crate::root_with_nvrtc;
use cusafe::{Buffer, Complex64, Device, Generator, Matrix, Result};
use cusafe_tests::assert_fails;
use cusafe_tests::child::{in_child, in_children};
use cusafe_tests::tuning::{Tunable, following, tuned};

fn warnings(log: &str) -> Vec<&str> {
    log.lines().filter(|line| line.contains("WARN")).collect()
}

fn invert(n: usize) -> Result<()> {
    Matrix::<f32>::zeros(&Device::cuda(0)?, (n, n))?.into_inverse().map(drop).map_err(Into::into)
}

#[test]
fn a_kernel_that_cannot_be_loaded_or_launched_warns_once() {
    let root = root_with_nvrtc();
    let refusals = [
        ("FAKE_REFUSES_TO_LOAD", "eliminate", 4),
        ("FAKE_REFUSES_TO_LAUNCH", "eliminate", 4),
        ("FAKE_REFUSES_TO_LOAD", "update", 160),
    ];
    let variables = refusals.map(|(name, kernel, _)| [("CUSAFE_CUDA_ROOT", &*root), (name, kernel)]);
    let logs = in_children(&variables.each_ref().map(|each| &each[..]), |case| {
        (0..3).try_for_each(|_| following("lu: Vendor", || invert(refusals[case].2)))
    });
    for (log, (_, kernel, _)) in logs.iter().zip(refusals) {
        assert!(matches!(warnings(log)[..], [only] if only.contains(kernel)), "{log}");
    }
}

#[test]
fn a_kernel_that_does_not_compile_warns_once() {
    let log = in_child(&[("CUSAFE_CUDA_ROOT", &root_with_nvrtc())], || {
        let a = Matrix::<f32>::zeros(&Device::cuda(0)?, (50, 50))?;
        let factor_thrice =
            || (0..3).try_for_each(|_| following("cholesky: Vendor", || a.cholesky().map(drop)));
        // SAFETY: a panel without columns does not compile, so no such kernel runs.
        unsafe { tuned(&[&[(Tunable::CholeskyWidth, 0)]], factor_thrice) }
    });
    assert!(matches!(warnings(&log)[..], [only] if only.contains("cholesky_in_block.cu")), "{log}");
}

#[test]
fn an_expression_then_runs_one_node_at_a_time() {
    let root = root_with_nvrtc();
    let variables = ["FAKE_REFUSES_TO_LOAD", "FAKE_REFUSES_TO_LAUNCH"]
        .map(|name| [("CUSAFE_CUDA_ROOT", &*root), (name, "fused")]);
    let logs = in_children(&variables.each_ref().map(|each| &each[..]), |_| {
        let a = Matrix::<f32>::zeros(&Device::cuda(0)?, (4, 4))?;
        (0..3).try_for_each(|_| {
            following("expression: Any(Function, Exp)", || a.map(|a| (a * 2.0).exp()).map(drop))
        })
    });
    for log in logs {
        assert!(matches!(warnings(&log)[..], [only] if only.contains("fused kernel")), "{log}");
    }
}

#[test]
fn a_half_overwritten_input_is_not_used_again() {
    in_child(&[("CUSAFE_CUDA_ROOT", &root_with_nvrtc()), ("FAKE_REFUSES_TO_LAUNCH", "update")], || {
        assert_fails!(invert(160), Cuda, "LAUNCH_OUT_OF_RESOURCES");
        following("lu: Vendor", || invert(160))
    });
}

/// At this order, the look-ahead ends with an update of no columns, whose plan differs from all the others.
#[test]
fn a_blocked_inverse_compiles_its_updates_before_it_begins() {
    let log = in_child(&[("CUSAFE_CUDA_ROOT", &root_with_nvrtc()), ("CUSAFE_MAX_DISK_CACHE", "0")], || {
        let a = Matrix::<f64>::zeros(&Device::cuda(0)?, (1330, 1330))?;
        let shows_plans = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).finish();
        tracing::subscriber::with_default(shows_plans, || a.inverse().map(drop))
    });
    let (before, after) = log.split_once("the plan for inverse is Blocked").unwrap_or_default();
    assert!(before.contains("compiled update.cu") && !after.contains("compiled update.cu"), "{log}");
}

/// The batch is mirrored in two runs, and only the short second one needs the refused kernel.
#[test]
fn a_sum_of_products_meets_a_refusal_before_it_adds_anything() {
    let refusal = ("FAKE_REFUSES_TO_LOAD", "product");
    let log = in_child(&[("CUSAFE_CUDA_ROOT", &root_with_nvrtc()), refusal], || {
        let device = &Device::cuda(0)?;
        let a = Matrix::<Complex64>::zeros(device, (8193, 8, 64))?;
        let shared = Matrix::zeros(device, (64, 64))?;
        let mut c = Matrix::zeros(device, a.shape())?;
        following("product: Mirrored", || c.gemm(Complex64::ONE, &a, &shared, Complex64::ONE))
    });
    assert!(matches!(warnings(&log)[..], [only] if only.contains("direct_product.cu")), "{log}");
}

#[test]
fn random_numbers_then_come_from_the_host() {
    let log =
        in_child(&[("CUSAFE_CUDA_ROOT", &root_with_nvrtc()), ("FAKE_REFUSES_TO_LAUNCH", "fill")], || {
            let draw = |device: Device| {
                let mut values = Buffer::<f32>::zeros(&device, 9)?;
                Generator::new(&device, 1)?.fill_normal(&mut values, 0, 1)?;
                values.to_vec()
            };
            assert_eq!(draw(Device::cuda(0)?)?, draw(Device::cpu()?)?);
            Ok(())
        });
    assert!(matches!(warnings(&log)[..], [only] if only.contains("philox.cu")), "{log}");
}

#[test]
fn a_card_that_the_compiler_has_dropped_runs_the_committed_ptx() {
    let log = in_child(&[("CUSAFE_CUDA_ROOT", &root_with_nvrtc()), ("FAKE_IS_VOLTA", "1")], || {
        following("lu: Vendor", || invert(4))?;
        let mut a = Matrix::<f64>::zeros(&Device::cuda(0)?, (4, 4))?;
        Generator::new(a.device(), 1)?.fill_normal(&mut a, 0, 1)?;
        a.add(&a.t().to_matrix()?)?.norm(cusafe::Norm::One).map(drop)
    });
    assert!(log.contains("sm_70 is too old") && !log.contains("compiled "), "{log}");
}
