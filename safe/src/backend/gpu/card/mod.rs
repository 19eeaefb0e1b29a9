//! What a card offers. Each operation adds its own thresholds to [`Card`], in the `tuning.rs` beside its
//! kernels. They were measured on an H100.
//!
//! Plans are pure functions of a card and a problem, so they can be made without a GPU.

#[cfg(feature = "__internals")]
pub(super) mod hooks;
mod overrides;

pub(super) use overrides::Overrides;
#[cfg_attr(not(feature = "__internals"), expect(unreachable_pub, reason = "only tests can name it"))]
pub use overrides::Tunable;

use crate::cuda::{Architecture, Context, compiler_version};
use crate::settings::Route;
use crate::types::DType;
use std::fmt::Debug;

/// The largest cluster of any card.
const MOST_BLOCKS_IN_CLUSTER: usize = 16;
/// The largest cluster that every card with clusters can run.
const PORTABLE_CLUSTER: usize = 8;

/// The 32-bit registers that one element takes.
pub(super) fn words(dtype: DType) -> usize {
    dtype.size() / 4
}

/// The length of each part when `extent` is cut into the fewest even parts of at most `most`.
pub(super) fn even_part(extent: usize, most: usize) -> usize {
    extent.div_ceil(extent.div_ceil(most))
}

/// Everything about a GPU, its compiler and the settings that a plan may depend on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Card {
    pub(super) multiprocessors: usize,
    /// The most shared memory that a block can ask for.
    pub(super) shared_bytes: usize,
    /// The most blocks in a cluster, which is 1 if the card or the compiler has no clusters.
    pub(super) largest_cluster: usize,
    pub(super) has_double_tensor_cores: bool,
    /// Whether the card and the compiler have sm_90a's products by warpgroups.
    pub(super) has_warpgroups: bool,
    /// Whether one block can wait for another's data, which needs the acquiring loads of sm_70.
    pub(super) has_acquiring_loads: bool,
    /// Whether there is a compiler for our specialised kernels, and the route permits them.
    pub(super) allows_own_kernels: bool,
    /// Whether large work may have a kernel for its exact size. It is false when planning for
    /// `warm_kernel_cache`.
    pub(super) allows_exact_kernels: bool,
    pub(super) allows_tf32: bool,
    pub(super) overrides: Overrides,
}

impl Card {
    /// A card of this architecture, by the CUDA programming guide's table of compute capabilities.
    /// `compiler` is the version of a compiler that knows the architecture.
    pub(super) fn typical(architecture: Architecture, compiler: Option<(u32, u32)>) -> Self {
        let shared_kibibytes = match (architecture.major(), architecture.minor()) {
            (..7, _) => 48,
            (7, 5) => 64,
            (7, _) => 96,
            (8, 0 | 7) => 163,
            (9..12, _) => 227,
            _ => 99,
        };
        let largest_cluster = match architecture.major() {
            _ if compiler < Some((12, 1)) => 1,
            ..9 => 1,
            9..12 => MOST_BLOCKS_IN_CLUSTER,
            _ => PORTABLE_CLUSTER,
        };
        Self {
            multiprocessors: 132,
            shared_bytes: shared_kibibytes << 10,
            largest_cluster,
            has_double_tensor_cores: architecture.major() == 9,
            has_warpgroups: architecture == Architecture::new(9, 0) && compiler >= Some((12, 1)),
            has_acquiring_loads: architecture.major() >= 7,
            allows_own_kernels: compiler.is_some(),
            allows_exact_kernels: true,
            allows_tf32: false,
            overrides: Overrides::NONE,
        }
    }

    #[cfg(test)]
    pub(super) fn h100() -> Self {
        Self::typical(Architecture::new(9, 0), Some((13, 0)))
    }

    pub(super) fn of(context: &Context, route: Route) -> Self {
        let (properties, settings) = (context.properties(), context.settings());
        let compiler = compiler_version(settings, properties.architecture).ok();
        let model = match described_architecture() {
            Some(architecture) => Self::typical(architecture, compiler),
            None => Self {
                shared_bytes: properties.max_shared_memory as usize,
                has_double_tensor_cores: context.has_double_tensor_cores(),
                ..Self::typical(properties.architecture, compiler)
            },
        };
        Self {
            multiprocessors: properties.multiprocessors as usize,
            allows_own_kernels: route == Route::Auto && compiler.is_some(),
            allows_tf32: settings.tf32(),
            overrides: current_overrides(),
            ..model
        }
    }

    /// The same card, for planning again when the driver cannot place a cluster of the size it claims.
    pub(super) fn with_smaller_clusters(self) -> Self {
        Self {
            largest_cluster: if self.largest_cluster > PORTABLE_CLUSTER { PORTABLE_CLUSTER } else { 1 },
            ..self
        }
    }

    /// Returns `value`, unless a test or a benchmark has overridden it.
    pub(super) fn tuned(&self, tunable: Tunable, value: usize) -> usize {
        self.overrides.get(tunable).unwrap_or(value)
    }

    /// Returns the first plan that one of the `candidates` gives. A benchmark may leave one out, through the
    /// tunable `without`, to time it against the next in line.
    pub(super) fn first_plan<Plan>(
        &self,
        without: Tunable,
        candidates: &[&dyn Fn() -> Option<Plan>],
    ) -> Option<Plan> {
        let left_out = self.overrides.get(without);
        let mut kept = (1..).zip(candidates).filter(|&(position, _)| Some(position) != left_out);
        kept.find_map(|(_, candidate)| candidate())
    }

    /// Whether work on this many elements repays compiling a kernel for its exact size. For `f64` inverses of
    /// order 20 on an H100, such a kernel saves 1 µs on 1000 matrices and 0.1 ms on 16,000, and takes some
    /// tenths of a second to compile.
    pub(super) fn repays_exact_kernel(&self, elements: usize) -> bool {
        self.allows_exact_kernels && elements >= self.tuned(Tunable::LeastExactElements, 1 << 22)
    }

    /// Whether a kernel may start before its predecessor has ended (programmatic dependent launch). The cards
    /// that have clusters support it.
    pub(crate) fn starts_early(&self) -> bool {
        self.largest_cluster > 1
    }

    /// Whether one of our kernels can run here with this much shared memory in a block.
    pub(super) fn can_run(&self, shared_bytes: usize) -> bool {
        self.allows_own_kernels && shared_bytes <= self.shared_bytes
    }
}

/// The architecture that this project's tests substitute for the card's real one. It is never set in a user's
/// build.
pub(super) fn described_architecture() -> Option<Architecture> {
    #[cfg(feature = "__internals")]
    return *hooks::DESCRIBED_ARCHITECTURE;
    #[cfg(not(feature = "__internals"))]
    None
}

/// The overrides that hold on the calling thread. A user's build has none.
pub(super) fn current_overrides() -> Overrides {
    #[cfg(feature = "__internals")]
    return hooks::OVERRIDES.get();
    #[cfg(not(feature = "__internals"))]
    Overrides::NONE
}

/// Logs the plan that `operation` is about to follow, and hands it back.
pub(super) fn logged<Plan: Debug>(operation: &'static str, plan: Plan) -> Plan {
    tracing::trace!("the plan for {operation} is {plan:?}");
    #[cfg(feature = "__internals")]
    hooks::record(operation, &plan);
    plan
}
