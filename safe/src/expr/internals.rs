//! For this project's own tests. It is no part of the API.

use super::call::Recorded;
use super::{Inputs, Outputs};
use crate::Result;
use crate::backend::gpu::internals::program_for;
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
    let program = program_for(architecture, recorded.graph());
    Ok((program.to_string(), program.code().map(|code| code.source.clone()).collect()))
}
