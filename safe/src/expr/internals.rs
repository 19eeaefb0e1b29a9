//! For this project's own tests. It is no part of the API.

use super::call::Recorded;
use super::{Inputs, Outputs};
use crate::Result;
use crate::backend::Planner;
use crate::backend::gpu::internals::planner_for;
use crate::cuda::{Architecture, Source};

/// What [`explain`](crate::explain) says on a card of this architecture, with the kernels' sources. The
/// inputs may be on the CPU.
///
/// # Errors
/// The closure's first mistake.
pub fn plan_for<I: Inputs, O: Outputs>(
    architecture: Architecture,
    inputs: I,
    formula: impl FnOnce(I::Exprs) -> O,
) -> Result<(String, Vec<Source>)> {
    let (recorded, _) = Recorded::of_inputs(&inputs, formula)?;
    let program = recorded.call(recorded.device()?, |_| Planner::Gpu(planner_for(architecture))).program()?;
    let sources = program.kernels().filter_map(|kernel| kernel.source().cloned()).collect();
    Ok((program.to_string(), sources))
}

/// Runs `work`. Meanwhile, this thread's formulas on the CPU go through the stages and the kernel IR that a
/// card of this architecture would get on this route, under the present tuning.
#[cfg(feature = "cpu")]
pub fn emulating<R>(
    architecture: Architecture,
    route: crate::settings::Route,
    work: impl FnOnce() -> R,
) -> R {
    use crate::backend::EMULATED;
    let planner = planner_for(architecture);
    let is_fusing = route == crate::settings::Route::Auto;
    let before =
        EMULATED.replace(Some(if is_fusing { planner } else { planner.without_generated_kernels() }));
    let outcome = work();
    EMULATED.set(before);
    outcome
}
