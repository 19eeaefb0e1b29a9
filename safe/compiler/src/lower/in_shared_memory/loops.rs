//! Writes the loops of a formula. A step is the phases of its body, and one more that replaces the states.

use super::Writer;
use crate::ir::{Instruction, Repeat, Value};
use crate::kernel::{Local, Origin, Statement};
use crate::lower::loops::predictable_takes;
use crate::lower::lowering::Lowering;

impl Writer<'_> {
    /// Returns the results that the rest of the kernel can read.
    pub(super) fn repeat(
        self,
        lowering: &mut Lowering<'_>,
        instruction: Instruction,
        repeat: Repeat<'_>,
    ) -> Vec<(Value, Local)> {
        let ends = self.graph.results(instruction).take(repeat.states.len());
        let states: Vec<_> = ends.clone().map(|end| self.declare(lowering, end)).collect();
        states.iter().zip(repeat.starts).for_each(|(&state, &start)| self.fill(lowering, state, start));
        let histories = lowering.begin_histories(instruction, repeat, self.threads);
        lowering.builder.push(Statement::Barrier, 1);

        let start = self.start + self.phases.workspaces[&instruction];
        let body = Writer { phases: &self.phases.bodies[&instruction], start, ..self };
        let ahead = |lowering: &mut Lowering<'_>| self.prefetch(lowering, repeat);
        lowering.repeat((repeat, &states), ahead, |lowering| {
            body.all_phases(lowering);
            for &history in &histories {
                self.share_elements(lowering, history.kept, |lowering, _, at| {
                    lowering.keep((history, repeat), at, Some(Origin::IsInBatch));
                });
            }
            // A kept value may be computed from any state.
            if !histories.is_empty() {
                lowering.builder.push(Statement::Barrier, 1);
            }
            for ((&local, state), &next) in states.iter().zip(repeat.states).zip(repeat.nexts) {
                if next != *state {
                    self.fill(lowering, local, next);
                }
            }
            lowering.builder.push(Statement::Barrier, 1);
        });

        let copies = histories.into_iter().filter_map(|history| Some((history.value, history.scratch?)));
        ends.zip(states).chain(copies).collect()
    }

    /// Asks the caches for the slices of inputs that the next step takes.
    fn prefetch(self, lowering: &mut Lowering<'_>, repeat: Repeat<'_>) {
        let (graph, region) = (self.graph, lowering.region);
        for take in predictable_takes(graph, repeat) {
            let (value, source) = (graph.result(take), graph.operands(take)[0]);
            if region.input_index(source).is_some() && !lowering.held.contains_key(&source) {
                self.share_elements(lowering, value, |lowering, _, at| {
                    let position = lowering.in_problem(at);
                    lowering.prefetch(take, position);
                });
            }
        }
    }
}
