//! What the schedules have in common for the loops of a formula: the steps, the histories, and the reads that
//! can start a step early.

use super::lowering::Lowering;
use super::position::Position;
use crate::ir::{Graph, Instruction, Repeat, Value};
use crate::kernel::{Local, Origin, Primitive, Register, ScalarType, Statement};
use crate::ops::{Course, Operation};
use crate::types::{Axis, DType};
use std::collections::BTreeSet;

/// A history that a kernel is writing.
#[derive(Clone, Copy)]
pub(super) struct History {
    pub(super) value: Value,
    pub(super) kept: Value,
    /// Its copy for the rest of the kernel, if that reads it.
    pub(super) scratch: Option<Local>,
    /// Its number among the outputs, if it is one.
    pub(super) output: Option<usize>,
}

/// The takes in a loop's body that read from outside it, at indices that depend on no state.
pub(super) fn predictable_takes(graph: &Graph, repeat: Repeat<'_>) -> Vec<Instruction> {
    let is_fixed = |value: Value| graph.scope_of(value) != Some(repeat.id);
    let mut predictable = BTreeSet::new();
    for instruction in graph.block(Some(repeat.id)).filter(|&at| !graph.operation(at).is_heavy()) {
        let is_known = |&value: &Value| {
            is_fixed(value)
                || graph.constant(value).is_some()
                || predictable.contains(&graph.definition(value))
        };
        if graph.operands(instruction).iter().all(is_known) {
            predictable.insert(instruction);
        }
    }
    let is_take = |&at: &Instruction| {
        matches!(graph.operation(at), Operation::Take(_)) && is_fixed(graph.operands(at)[0])
    };
    predictable.into_iter().filter(is_take).collect()
}

impl Lowering<'_> {
    /// Declares the histories of a loop, of which `threads` threads share each scratch copy.
    pub(super) fn begin_histories(
        &mut self,
        instruction: Instruction,
        repeat: Repeat<'_>,
        threads: usize,
    ) -> Vec<History> {
        let (graph, region) = (self.graph, self.region);
        let begin = |(value, &kept): (Value, &Value)| {
            let output = region.output_index(value);
            let is_read =
                output.is_none() || region.instructions.iter().any(|&at| graph.operands(at).contains(&value));
            if output.is_some() {
                // The inputs are still being read when the first step is written.
                self.can_overwrite.fill(false);
            }
            History { value, kept, output, scratch: is_read.then(|| self.declare_scratch(value, threads)) }
        };
        graph.histories(instruction).zip(repeat.kept).map(begin).collect()
    }

    /// Adds an element of the current step's kept value to a history. The output gets it in the threads for
    /// which `writers` holds, or in none.
    pub(super) fn keep(
        &mut self,
        (history, repeat): (History, Repeat<'_>),
        [row, col]: [Register; 2],
        writers: Option<Origin>,
    ) {
        let position = self.in_problem([row, col]);
        let element = self.element(history.kept, position);
        let (step, cols) = (self.step_as_coordinate(repeat), self.extent(history.kept, Axis::Cols));
        let first_col = self.compute(Primitive::Multiply, &[step, cols]);
        let col = self.compute(Primitive::Add, &[first_col, col]);
        let position = Position::new(position.matrix, [row, col]);
        if let Some(scratch) = history.scratch {
            let at = self.place_in(scratch, history.value, position);
            self.store(scratch, at, element);
        }
        if let Some((output, writers)) = history.output.zip(writers) {
            let (is_writer, offset) =
                (self.is_writer(history.value, writers), self.offset(history.value, position));
            self.only_if(is_writer, |lowering| {
                lowering.builder.push(Statement::Write { output, offset, value: element }, 4);
            });
        }
    }

    pub(super) fn step_as_coordinate(&mut self, repeat: Repeat<'_>) -> Register {
        self.compute(Primitive::Convert(ScalarType::Coordinate), &[self.steps[&repeat.id]])
    }

    /// From here on, the loop's step is that of this turn, or of the last one if that comes sooner.
    pub(super) fn go_to_turn(&mut self, repeat: Repeat<'_>, turn: Register) {
        let (count, one) = (self.count_of(repeat), self.builder.literal(ScalarType::U32, 1.0));
        let last = self.compute(Primitive::Subtract, &[count, one]);
        let turn = self.compute(Primitive::Min, &[turn, last]);
        let step = if repeat.course == Course::Backward {
            self.compute(Primitive::Subtract, &[last, turn])
        } else {
            turn
        };
        self.steps.insert(repeat.id, step);
        let graph = self.graph;
        self.elements.retain(|&(value, _), _| graph.scope_of(value) != Some(repeat.id));
    }

    fn count_of(&mut self, repeat: Repeat<'_>) -> Register {
        self.number(repeat.id.count, DType::Index).re
    }

    /// Writes a loop whose states are in these matrices. `ahead` comes first in each turn, and sees the step
    /// of the next one.
    pub(super) fn repeat(
        &mut self,
        (repeat, states): (Repeat<'_>, &[Local]),
        ahead: impl FnOnce(&mut Self),
        body: impl FnOnce(&mut Self),
    ) {
        let count = self.count_of(repeat);
        self.builder.open(1);
        let (variable, one) =
            (self.builder.variable(ScalarType::U32), self.builder.literal(ScalarType::U32, 1.0));
        repeat.states.iter().zip(states).for_each(|(&state, &local)| self.hold(state, local));
        let next_turn = self.compute(Primitive::Add, &[variable, one]);
        self.go_to_turn(repeat, next_turn);
        ahead(self);
        self.go_to_turn(repeat, variable);
        body(self);
        let running = repeat.running().map(|_| states[0]);
        self.builder.close(|body| Statement::Repeat { variable, count, running, body });
    }
}
