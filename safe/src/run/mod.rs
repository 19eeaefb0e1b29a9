//! Runs a recorded formula: finds or plans its program, and goes through the stages.

mod cache;
mod stages;

use crate::backend::Planner;
use crate::backend::expression::Program;
use crate::backend::gpu::is_refusal;
use crate::storage::{Array, Codes, Place};
use crate::{Complex64, Error, Result};
use compiler::ir::{Graph, Value};
use smallvec::SmallVec;
use stages::Run;
use std::sync::atomic::Ordering::Relaxed;

/// A recorded formula with its operands, which are all on one device.
pub(crate) struct Call<'a> {
    /// Where the work runs.
    pub(crate) place: &'a Place,
    pub(crate) planner: Planner,
    pub(crate) graph: &'a Graph,
    pub(crate) inputs: &'a [Array],
    pub(crate) numbers: &'a [Complex64],
}

pub(crate) type Arrays = SmallVec<[Array; 4]>;

pub(crate) struct Outcome {
    /// There are none if the graph overwrites its inputs.
    pub(crate) outputs: Arrays,
    /// The codes of each stage that can fail, in order.
    pub(crate) codes: Vec<Codes>,
    /// The batch that the status describes.
    pub(crate) batch: usize,
}

impl Call<'_> {
    /// The program that this call would follow, planned afresh so that it has this call's lines.
    pub(crate) fn program(&self) -> Result<Program> {
        let plans = cache::Plans::new(self.planner, self.graph, self.numbers)?;
        Ok(plans.merged.map_or(plans.general, |(_, program)| program))
    }

    /// Adds to a lack of memory the line of the loop with the largest history.
    fn blaming_a_history(&self, mut error: Error) -> Error {
        let (graph, Error::OutOfMemory { limit, .. }) = (self.graph, &mut error) else { return error };
        let histories = graph.instructions().flat_map(|at| graph.histories(at));
        let bytes = |&history: &Value| graph.type_of(history).bytes() as u64;
        if let Some(history) = histories.max_by_key(bytes).filter(|history| bytes(history) > 0) {
            let (own, line) = (graph.type_of(history), graph.line(graph.definition(history)));
            limit.push_str(&format!(
                "; the loop at {}:{} keeps a history of {own}",
                line.file(),
                line.line()
            ));
        }
        error
    }

    /// If the card refuses a generated kernel before an input is overwritten, this goes on without them.
    ///
    /// # Safety
    /// The inputs are those of the graph, and the ones that it overwrites are borrowed exclusively.
    pub(crate) unsafe fn run(&self) -> Result<Outcome> {
        let run_with = |plans: &cache::Plans| {
            let mut run = Run::new(self.place, plans.program_for(self.numbers), self.inputs, self.numbers);
            let outcome = plans.prepare(self.place).and_then(|()| run.all_stages(plans.batch_of_status));
            (outcome.map_err(|error| self.blaming_a_history(error)), run.has_overwritten)
        };
        let plans = cache::plans(self.planner, self.graph, self.numbers)?;
        if !plans.is_refused.load(Relaxed) {
            match run_with(&plans) {
                (Err(error), false) if is_refusal(&error) && plans.has_generated_kernels() => {
                    tracing::warn!(
                        "the GPU cannot run a fused kernel, so a slower route takes its place: {error}"
                    );
                    plans.is_refused.store(true, Relaxed);
                }
                (outcome, _) => return outcome,
            }
        }
        run_with(&*cache::plans(self.planner.without_generated_kernels(), self.graph, self.numbers)?).0
    }
}
