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

/// [`fuse_each`](crate::fuse_each) on the CPU, through the stages and the kernel IR that a card of this
/// architecture would get.
///
/// # Errors
/// As for that function.
#[cfg(feature = "cpu")]
pub fn emulate<I: Inputs, O: Outputs>(
    architecture: Architecture,
    inputs: I,
    formula: impl FnOnce(I::Exprs) -> O,
) -> Result<(O::Stored, crate::Status)> {
    let (recorded, outputs) = Recorded::of_inputs(&inputs, formula)?;
    let device = recorded.device()?;
    device.expect_same(&crate::Device::cpu()?)?;
    recorded.run(device, |_| Planner::Emulated(planner_for(architecture)), &outputs)
}
