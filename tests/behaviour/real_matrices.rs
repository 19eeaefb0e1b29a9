//! Matrices of the SuiteSparse collection, from the folder that `CUSAFE_TEST_MATRICES` names.

use crate::accuracy::{check_definite, check_general};
use crate::matrix_market::{reader::read_file, to_host};
use cusafe::{Device, Error, Result};
use cusafe_tests::host::*;
use cusafe_tests::spectra::{check_eigh, check_svd};
use cusafe_tests::{assert_fails, for_each_type};
use std::path::Path;

#[test]
#[ignore = "needs the folder CUSAFE_TEST_MATRICES"]
fn on_the_cpu() -> Result<()> {
    for_each_type!(check(&Device::cpu()?))
}

#[test]
#[cfg(feature = "gpu")]
#[ignore = "needs the folder CUSAFE_TEST_MATRICES"]
fn on_the_gpu() -> Result<()> {
    for_each_type!(check(&Device::cuda(0)?))?;
    for_each_type!(check(&Device::cuda(0)?.with_route(cusafe::settings::Route::Vendor)))
}

fn read<T: Number>(name: &str) -> [(String, Host); 1] {
    let folder =
        std::env::var("CUSAFE_TEST_MATRICES").expect("CUSAFE_TEST_MATRICES names the matrices' folder");
    let a = to_host(read_file(&Path::new(&folder).join(format!("{name}.mtx"))).unwrap());
    [(name.to_owned(), rounded::<T>(&a))]
}

fn check<T: Number>(device: &Device) -> Result<()> {
    let general = ["cage5", "west0067", "west0479", "olm500", "LFAT5", "494_bus", "tumorAntiAngiogenesis_2"];
    for name in general.into_iter().chain(T::COMPLEX.then_some("young1c")) {
        check_general::<T>(device, &read::<T>(name))?;
    }
    for name in ["LFAT5", "494_bus"] {
        check_definite::<T>(device, &read::<T>(name))?;
    }
    for name in general.into_iter().chain(["gent113", "GD97_b"]).chain(T::COMPLEX.then_some("young1c")) {
        let named = read::<T>(name);
        check_svd::<T>(device, &named)?;
        let hermitian = named.map(|(name, a)| (name, rounded::<T>(&scaled(&(adjoint(&a) + a), 0.5))));
        check_eigh::<T>(device, &hermitian)?;
    }
    let on_device = |name| upload::<T>(device, &read::<T>(name).map(|(_, a)| a));
    assert_fails!(on_device("tumorAntiAngiogenesis_2")?.cholesky(), NotPositiveDefinite);
    for name in ["gent113", "GD97_b"] {
        let a = on_device(name)?;
        let rcond: f64 = a.lu_each()?.0.rcond()?[0].into();
        assert!(rcond < T::EPS, "{name}: rcond is {rcond:e}");
        assert!(
            matches!(a.inverse(), Ok(_) | Err(Error::Singular { .. })),
            "{name}, {a:?}: {:?}",
            a.inverse()
        );
    }
    Ok(())
}
