//! For this project's own tests and benchmarks. It is no part of the API.

pub use super::card::Tunable;
pub use super::card::hooks::{DESCRIBED_ARCHITECTURE, override_tuning, with_plans};

use super::card::{Card, current_overrides};
use super::expression::GpuPlanner;
use super::launch::{Kernel, distinct};
use super::warm::{self, NUMBER_TYPES, kernels_for, oblong_kernels_for, precompiled_kernels};
use crate::cuda::{Architecture, Source};

/// The name of each committed PTX file, with its source.
pub fn precompiled() -> Vec<(&'static str, Source)> {
    let kernels = NUMBER_TYPES.into_iter().flat_map(precompiled_kernels);
    kernels.filter_map(|kernel| Some((kernel.precompiled()?.0, kernel.source()))).collect()
}

/// The kernels of every size class that a card of this architecture is given, each with a description.
pub fn class_kernels(architecture: Architecture) -> Vec<(String, Source)> {
    described(warm::class_kernels(Card::typical(architecture, Some((13, 0)))))
}

/// The kernels that a card of this architecture is given for large batches of a few orders, which between
/// them reach every branch for exact sizes.
pub fn exact_kernels(architecture: Architecture) -> Vec<(String, Source)> {
    let card = Card::typical(architecture, Some((13, 0)));
    let of_dtype = |dtype| [2, 13, 32, 45, 128].map(|n| kernels_for(&card, dtype, (1 << 20, n, n).into()));
    let oblong = |dtype| {
        [(11, 11), (16, 16), (16, 4), (5, 40), (3, 3), (2, 4)]
            .map(|(m, n)| oblong_kernels_for(&card, dtype, (1 << 20, m, n).into()))
    };
    described(distinct(
        NUMBER_TYPES
            .into_iter()
            .flat_map(of_dtype)
            .chain(NUMBER_TYPES.into_iter().flat_map(oblong))
            .flatten(),
    ))
}

/// Plans formulas as a card of this architecture would.
pub(crate) fn planner_for(architecture: Architecture) -> GpuPlanner {
    GpuPlanner(Card { overrides: current_overrides(), ..Card::typical(architecture, Some((13, 0))) })
}

fn described(kernels: Vec<Kernel>) -> Vec<(String, Source)> {
    kernels.into_iter().map(|kernel| (format!("{kernel:?}"), kernel.source())).collect()
}
