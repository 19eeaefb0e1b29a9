//! What a card offers, and the tuning table that shapes each family of kernels for it.
//!
//! Plans are pure functions of a [`Card`] and a problem, so they can be made without a GPU.

mod overrides;
mod tuning;

pub(super) use overrides::Overrides;
#[cfg(feature = "__internals")]
pub use overrides::Tunable;
pub(super) use tuning::{Blocking, CholeskyShape, MOST_BLOCKED_IN_BATCH, UpdateShape};

use crate::cuda::{Context, compiler_version};
use crate::settings::Route;
use std::fmt::Debug;

/// The largest cluster of any card.
const MOST_BLOCKS_IN_CLUSTER: usize = 16;

/// Everything about a GPU, its compiler and the settings that a plan may depend on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Card {
    pub(super) multiprocessors: usize,
    /// The most shared memory that a block can ask for.
    pub(super) shared_bytes: usize,
    /// The most blocks in a cluster, which is 1 if the card or the compiler has no clusters.
    pub(super) largest_cluster: usize,
    pub(super) has_double_tensor_cores: bool,
    /// Whether there is a compiler for our specialised kernels, and the route permits them.
    pub(super) allows_own_kernels: bool,
    pub(super) allows_tf32: bool,
    pub(super) overrides: Overrides,
}

impl Card {
    #[cfg(any(test, feature = "__internals"))]
    pub(super) const H100: Self = Self {
        multiprocessors: 132,
        shared_bytes: 227 << 10,
        largest_cluster: MOST_BLOCKS_IN_CLUSTER,
        has_double_tensor_cores: true,
        allows_own_kernels: true,
        allows_tf32: false,
        overrides: Overrides::NONE,
    };

    pub(super) fn of(context: &Context, route: Route) -> Self {
        let (properties, settings) = (context.properties(), context.settings());
        let compiler = compiler_version(settings);
        let has_clusters = properties.architecture.major() >= 9 && compiler >= Some((12, 1));
        Self {
            multiprocessors: properties.multiprocessors as usize,
            shared_bytes: properties.max_shared_memory as usize,
            largest_cluster: if has_clusters { MOST_BLOCKS_IN_CLUSTER } else { 1 },
            has_double_tensor_cores: context.has_double_tensor_cores(),
            allows_own_kernels: route == Route::Auto && compiler.is_some(),
            allows_tf32: settings.tf32(),
            overrides: Overrides::current(),
        }
    }

    /// The same card, for planning again when the driver cannot place a cluster of the size it claims.
    pub(super) fn with_smaller_clusters(self) -> Self {
        const PORTABLE_CLUSTER: usize = 8;
        Self {
            largest_cluster: if self.largest_cluster > PORTABLE_CLUSTER { PORTABLE_CLUSTER } else { 1 },
            ..self
        }
    }

    /// Whether one of our kernels can run here with this much shared memory in a block.
    pub(super) fn can_run(&self, shared_bytes: usize) -> bool {
        self.allows_own_kernels && shared_bytes <= self.shared_bytes
    }
}

/// Logs the plan that `operation` is about to follow, and hands it back.
pub(super) fn logged<Plan: Debug>(operation: &'static str, plan: Plan) -> Plan {
    tracing::trace!("the plan for {operation} is {plan:?}");
    #[cfg(feature = "__internals")]
    super::internals::record(operation, &plan);
    plan
}
