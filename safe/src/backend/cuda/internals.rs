//! For this project's own tests and sweeps; no part of the API.

use super::catalogue::{Kernel, SUPPORT_PTX};
use super::{blocked, philox, small, tensor};
use crate::cuda::{Architecture, Source};
use crate::element::Kind;
use std::cell::RefCell;

const KINDS: [Kind; 4] = [Kind::F32, Kind::F64, Kind::C32, Kind::C64];

thread_local! {
    static OVERRIDES: RefCell<Vec<(String, usize)>> = const { RefCell::new(Vec::new()) };
}

/// Replaces values of the tuning table on the calling thread, so that a sweep needs no rebuild.
///
/// # Safety
/// The values suit the kernels that they shape; nothing checks them.
pub unsafe fn override_tuning(values: Vec<(String, usize)>) {
    OVERRIDES.set(values);
}

pub(super) fn overridden(name: &str) -> Option<usize> {
    OVERRIDES.try_with(|all| Some(all.borrow().iter().find(|(key, _)| key == name)?.1)).ok().flatten()
}

/// The name of each committed PTX file, with its source.
pub fn precompiled() -> Vec<(&'static str, Source)> {
    KINDS.map(|kind| (SUPPORT_PTX[kind as usize].0, Kernel::support(kind).source())).into()
}

/// Each kernel for this architecture in each of its forms, with a description.
pub fn kernels(architecture: Architecture) -> Vec<(String, Source)> {
    let of_kind = |kind| {
        let on_tensor_cores = tensor::variants(kind).filter(move |_| architecture.major() >= 9);
        small::variants(kind)
            .chain(blocked::variants(kind))
            .chain(on_tensor_cores)
            .chain([Kernel::support(kind)])
    };
    let all = KINDS.into_iter().flat_map(of_kind).chain(philox::variants());
    all.map(|kernel| (format!("{kernel:?}"), kernel.source())).collect()
}
