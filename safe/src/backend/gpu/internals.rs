//! For this project's own tests and benchmarks. It is no part of the API.

pub use super::cards::Tunable;

use super::cards::Overrides;
use super::launch::Kernel;
use super::{cholesky, determinant, elementwise, lu, product, random, reduce, screening, substitute, vendor};
use crate::cuda::{Architecture, Source};
use crate::types::element::Kind;
use std::cell::{Cell, RefCell};
use std::fmt::Debug;

const KINDS: [Kind; 4] = [Kind::F32, Kind::F64, Kind::C32, Kind::C64];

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

fn precompiled_kernels(kind: Kind) -> impl Iterator<Item = Kernel> {
    let files = [
        &determinant::FILE,
        &elementwise::FILE,
        &reduce::FILE,
        &screening::FILE,
        &substitute::AROUND_VENDOR,
        &vendor::ADAPTERS,
        &vendor::UNBLOCKED_LU,
    ];
    files.into_iter().map(move |file| file.kernel(kind))
}

/// The name of each committed PTX file, with its source.
pub fn precompiled() -> Vec<(&'static str, Source)> {
    let kernels = KINDS.into_iter().flat_map(precompiled_kernels);
    kernels.filter_map(|kernel| Some((kernel.precompiled()?.0, kernel.source()))).collect()
}

/// Each kernel for this architecture in each of its forms, with a description.
pub fn kernels(architecture: Architecture) -> Vec<(String, Source)> {
    let of_kind = |kind| {
        let on_tensor_cores = product::tensor_variants(kind).filter(move |_| architecture.major() >= 9);
        lu::variants(kind)
            .chain(cholesky::variants(kind))
            .chain(substitute::variants(kind))
            .chain(product::tiled_variants(kind))
            .chain(on_tensor_cores)
            .chain(precompiled_kernels(kind))
    };
    let all = KINDS.into_iter().flat_map(of_kind).chain(random::variants());
    all.map(|kernel| (format!("{kernel:?}"), kernel.source())).collect()
}
