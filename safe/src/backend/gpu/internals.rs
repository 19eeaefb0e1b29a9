//! For this project's own tests and benchmarks. It is no part of the API.

pub use super::cards::Tunable;

use super::cards::{Card, Overrides};
use super::launch::{Kernel, distinct};
use super::warm::{self, KINDS, kernels_for, oblong_kernels_for, precompiled_kernels};
use crate::backend::expression::{Graph, Program};
use crate::cuda::{Architecture, Source};
use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::sync::LazyLock;

/// With `CUSAFE_TEST_CARD=sm_75`, say, every card gets the plans and the code of that architecture.
pub static DESCRIBED_ARCHITECTURE: LazyLock<Option<Architecture>> = LazyLock::new(|| {
    let name = std::env::var("CUSAFE_TEST_CARD").ok()?;
    Some(name.parse().expect("CUSAFE_TEST_CARD names an architecture"))
});

thread_local! {
    static OVERRIDES: Cell<Overrides> = const { Cell::new(Overrides::NONE) };
    static RECORDED: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Replaces entries of the tuning table on the calling thread, so that tuning needs no rebuild.
///
/// # Safety
/// The values suit the kernels that they shape; nothing checks them.
pub unsafe fn override_tuning(values: &[(Tunable, u32)]) {
    OVERRIDES.set(Overrides::of(values));
}

pub(super) fn current_overrides() -> Overrides {
    OVERRIDES.get()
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

/// The name of each committed PTX file, with its source.
pub fn precompiled() -> Vec<(&'static str, Source)> {
    let kernels = KINDS.into_iter().flat_map(precompiled_kernels);
    kernels.filter_map(|kernel| Some((kernel.precompiled()?.0, kernel.source()))).collect()
}

/// The kernels of every size class that a card of this architecture is given, each with a description.
pub fn class_kernels(architecture: Architecture) -> Vec<(String, Source)> {
    described(warm::class_kernels(Card::typical(architecture, Some((13, 0)))))
}

/// Its kernels for large batches of a few orders, which between them reach every branch for exact sizes.
pub fn exact_kernels(architecture: Architecture) -> Vec<(String, Source)> {
    let card = Card::typical(architecture, Some((13, 0)));
    let of_kind = |kind| [2, 13, 32, 45, 128].map(|n| kernels_for(&card, kind, (1 << 20, n, n).into()));
    let oblong = |kind| {
        [(11, 11), (16, 16), (16, 4), (5, 40), (3, 3), (2, 4)]
            .map(|(m, n)| oblong_kernels_for(&card, kind, (1 << 20, m, n).into()))
    };
    described(distinct(
        KINDS.into_iter().flat_map(of_kind).chain(KINDS.into_iter().flat_map(oblong)).flatten(),
    ))
}

/// The program that a card of this architecture is given for an expression.
pub(crate) fn program_for(architecture: Architecture, graph: &Graph) -> Program {
    super::expression::plan(
        Card { overrides: current_overrides(), ..Card::typical(architecture, Some((13, 0))) },
        graph,
    )
}

fn described(kernels: Vec<Kernel>) -> Vec<(String, Source)> {
    kernels.into_iter().map(|kernel| (format!("{kernel:?}"), kernel.source())).collect()
}
