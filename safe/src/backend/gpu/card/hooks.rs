//! Lets this project's tests and benchmarks change plans and see which were followed.

use super::overrides::{Overrides, Tunable};
use crate::cuda::Architecture;
use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::sync::LazyLock;

/// With `CUSAFE_TEST_CARD=sm_75`, say, every card gets the plans and the code of that architecture.
pub static DESCRIBED_ARCHITECTURE: LazyLock<Option<Architecture>> = LazyLock::new(|| {
    let name = std::env::var("CUSAFE_TEST_CARD").ok()?;
    Some(name.parse().expect("CUSAFE_TEST_CARD names an architecture"))
});

thread_local! {
    pub(super) static OVERRIDES: Cell<Overrides> = const { Cell::new(Overrides::NONE) };
    static RECORDED: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Overrides tuning thresholds on the calling thread, so that tuning needs no rebuild.
///
/// # Safety
/// The values suit the kernels that they shape; nothing checks them.
pub unsafe fn override_tuning(values: &[(Tunable, u32)]) {
    OVERRIDES.set(Overrides::of(values));
}

/// Runs `work`, and lists the plans that it followed on this thread, such as `product: TensorCores(..)`.
pub fn with_plans<R>(work: impl FnOnce() -> R) -> (R, Vec<String>) {
    RECORDED.set(Some(Vec::new()));
    let result = work();
    (result, RECORDED.take().unwrap_or_default())
}

pub(super) fn record(operation: &str, plan: &dyn Debug) {
    // An operation may run while the thread's locals are being destroyed, and nothing records then.
    _ = RECORDED.try_with(|recorded| {
        if let Some(plans) = recorded.borrow_mut().as_mut() {
            plans.push(format!("{operation}: {plan:?}"));
        }
    });
}
