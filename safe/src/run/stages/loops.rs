//! Drives a loop that has no kernel, over the stages of its body.

use super::{Run, Stage, lost};
use crate::Result;
use crate::backend::{StridedInput, Strides};
use crate::run::Arrays;
use crate::storage::{Array, Codes};
use compiler::ir::{Instruction, Repeat, Value};
use compiler::ops::{Course, Operation};

impl Run<'_> {
    /// Returns the last states and the histories.
    pub(super) fn repeat(
        &mut self,
        instruction: Instruction,
        body: &[Stage],
        mut codes: Option<&mut Codes>,
    ) -> Result<Arrays> {
        let graph = &self.program.graph;
        let repeat = graph.repeat(instruction).ok_or_else(|| lost(graph.result(instruction)))?;
        let is_outermost = self.spare.is_none();
        self.spare.get_or_insert_default();
        let mut histories =
            graph.histories(instruction).map(|own| self.scratch(own)).collect::<Result<Arrays>>()?;
        let mut states =
            repeat.starts.iter().map(|&start| self.copy_of(start)).collect::<Result<Arrays>>()?;

        let (count, mut next_test) = (self.numbers[repeat.id.count as usize].re as u32, 0);
        for turn in 0..count {
            // Only a test waits for the device. A step changes nothing for a problem that has left the loop,
            // so the tests grow rarer, and cost at most a quarter more steps.
            if repeat.course == Course::While && turn == next_test {
                if self.place.backend().count(&states[0].span)? == 0 {
                    break;
                }
                next_test = turn.saturating_add((turn / 4).max(1));
            }
            let step = if repeat.course == Course::Backward { count - 1 - turn } else { turn };
            self.numbers.to_mut()[repeat.id.step as usize] = f64::from(step).into();
            self.stored.extend(repeat.states.iter().copied().zip(states));
            self.aim_at_histories(repeat, &mut histories, step as usize);
            self.step(repeat, body, codes.as_deref_mut())?;
            self.keep(repeat, &mut histories, step as usize)?;
            states = self.next_states(repeat)?;
        }
        if is_outermost {
            self.spare = None;
        }
        Ok(states.into_iter().chain(histories).collect())
    }

    /// A kept value that is one matrix is a run of its history. Writing it there saves a launch.
    fn aim_at_histories(&mut self, repeat: Repeat<'_>, histories: &mut [Array], step: usize) {
        let graph = &self.program.graph;
        for (history, &kept) in histories.iter_mut().zip(repeat.kept) {
            let shape = graph.shape(kept);
            let is_only_kept = !repeat.nexts.contains(&kept) && graph.scope_of(kept) == Some(repeat.id);
            if shape.batch == 1 && is_only_kept {
                // SAFETY: nothing else uses this part of the history before the alias expires, at the end of
                // this step.
                let place = unsafe { history.alias(step * shape.len()..(step + 1) * shape.len(), shape) };
                self.destinations.insert(kept, place);
            }
        }
    }

    /// Copies each kept value to its history, unless it has been written there.
    fn keep(&mut self, repeat: Repeat<'_>, histories: &mut [Array], step: usize) -> Result<()> {
        for (history, kept) in histories.iter_mut().zip(repeat.kept) {
            self.destinations.remove(kept);
            let kept = self.value(*kept)?;
            if kept.span.address() != history.span.address() + (step * kept.span.bytes()) as u64 {
                let to = Strides::packed(history.shape).starting_at([0, 0, step * kept.shape.cols]);
                self.place.backend().copy(kept.shape, history, to, StridedInput::of(kept))?;
            }
        }
        Ok(())
    }

    fn step(&mut self, repeat: Repeat<'_>, body: &[Stage], mut codes: Option<&mut Codes>) -> Result<()> {
        for stage in body {
            if let Some((later, first)) = self.stage(stage)?.zip(codes.as_deref_mut()) {
                // Another batch than the loop's own has no problems that could have left.
                let applies = |bytes: usize| bytes == 1 || [1, bytes].contains(&later.span.bytes());
                let running = repeat.running().map(|own| self.value(own)).transpose()?;
                let running = running.map(|own| &own.span).filter(|span| applies(span.bytes()));
                self.place.backend().keep_first_failures(first, &later.span, running)?;
                self.spare.get_or_insert_default().keep_codes(later);
            }
        }
        Ok(())
    }

    /// Ends a step. A state takes over the memory of its next value, if nothing else has a claim to that.
    fn next_states(&mut self, repeat: Repeat<'_>) -> Result<Arrays> {
        let graph = &self.program.graph;
        let is_own = |value: &Value| graph.scope_of(*value) == Some(repeat.id);
        let next_state = |(index, next): (usize, &Value)| {
            let is_free = is_own(next) && !matches!(graph.source(*next), Operation::Reshape(_));
            match is_free && !repeat.nexts[index + 1..].contains(next) {
                true => self.stored.remove(next).ok_or_else(|| lost(*next)),
                false => self.copy_of(*next),
            }
        };
        let states = repeat.nexts.iter().enumerate().map(next_state).collect();
        repeat
            .states
            .iter()
            .copied()
            .chain(repeat.returned())
            .filter(is_own)
            .for_each(|own| self.expire(own));
        states
    }
}
