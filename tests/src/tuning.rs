//! Runs work under a changed tuning table, and checks which plans it followed.

pub use cusafe::__internals::{Tunable, with_plans};

use cusafe::__internals::override_tuning;

pub type Tuning = &'static [(Tunable, u32)];

/// # Safety
/// The values suit the kernels that `work` launches.
pub unsafe fn tuned<R>(parts: &[Tuning], work: impl FnOnce() -> R) -> R {
    // SAFETY: as the caller promises.
    unsafe { override_tuning(&parts.concat()) };
    let outcome = work();
    // SAFETY: this restores the table.
    unsafe { override_tuning(&[]) };
    outcome
}

/// Runs `work`, and asserts that it followed a plan that starts with `plan`, such as `lu: Blocked`.
#[track_caller]
pub fn following<R>(plan: &str, work: impl FnOnce() -> R) -> R {
    let (outcome, plans) = with_plans(work);
    assert!(plans.iter().any(|followed| followed.starts_with(plan)), "{plan} is not among {plans:#?}");
    outcome
}
