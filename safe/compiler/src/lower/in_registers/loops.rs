//! Writes the loops of a formula. All problems of a warp take the same steps, so its lanes stay together.

use super::steps::Step;
use super::{INSTRUCTIONS_FOR_WINDOW, Writer};
use crate::ir::{Instruction, Repeat, Value};
use crate::kernel::{Local, LocalMatrix, Origin, Part, Primitive, Routine, ScalarType, Space, Statement};
use crate::lower::loops::{History, predictable_takes};
use crate::lower::lowering::Lowering;
use crate::ops::{Course, Operation};
use crate::types::{Axis, DType};

impl Writer<'_> {
    pub(super) fn repeat(
        self,
        lowering: &mut Lowering<'_>,
        instruction: Instruction,
        repeat: Repeat<'_>,
        body: &[Step],
    ) {
        let graph = self.graph;
        lowering.heading(&[instruction]);
        // The lanes share scratch memory, in which an earlier run of this loop may have left its results.
        let has_scratch = !repeat.kept.is_empty()
            || repeat.states.iter().any(|&state| !self.extents.is_small(graph.shape(state)));
        let wait_for_lanes = |lowering: &mut Lowering<'_>| {
            if has_scratch && self.layout.lanes_per_problem > 1 {
                lowering.builder.push(Statement::Barrier, 1);
            }
        };
        wait_for_lanes(lowering);
        let states: Vec<_> = repeat.starts.iter().map(|&start| self.copy_of(lowering, start)).collect();
        let histories = lowering.begin_histories(instruction, repeat, self.layout.lanes_per_problem);
        let takes = self.read_for_first_step(lowering, repeat);
        wait_for_lanes(lowering);

        let ahead = |lowering: &mut Lowering<'_>| self.read_ahead(lowering, &takes);
        lowering.repeat((repeat, &states), ahead, |lowering| {
            self.steps(lowering, body);
            if lowering.is_abandoned() {
                return;
            }
            histories.iter().for_each(|&history| self.keep(lowering, history, repeat));
            // A next value may be computed from any state, so all are complete before one is replaced.
            let changing = states.iter().zip(repeat.states).zip(repeat.nexts);
            let nexts: Vec<_> = changing
                .filter(|((_, state), next)| state != next)
                .map(|((&state, _), &next)| (state, next, self.next_of(lowering, next)))
                .collect();
            wait_for_lanes(lowering);
            nexts.into_iter().for_each(|(state, value, next)| self.replace(lowering, state, value, next));
            wait_for_lanes(lowering);
        });

        graph.results(instruction).zip(states).for_each(|(result, local)| lowering.hold(result, local));
        for History { value, scratch, .. } in histories {
            let Some(scratch) = scratch else { continue };
            lowering.hold(value, scratch);
            // The routines take a small operand from registers.
            if self.extents.is_small(graph.shape(value)) {
                let local = self.filled(lowering, value);
                lowering.hold(value, local);
            }
        }
    }

    /// A new matrix with the elements of `value`, in scratch memory if it is long.
    fn copy_of(self, lowering: &mut Lowering<'_>, value: Value) -> Local {
        if self.extents.is_small(self.graph.shape(value)) {
            return self.filled(lowering, value);
        }
        let scratch = lowering.declare_scratch(value, self.layout.lanes_per_problem);
        self.visit(lowering, value, |lowering, at| {
            let position = lowering.in_problem(at);
            let (element, at) =
                (lowering.element(value, position), lowering.place_in(scratch, value, position));
            lowering.store(scratch, at, element);
        });
        scratch
    }

    /// A matrix with a state's next value. One that is held is no other state, so it needs no copy.
    fn next_of(self, lowering: &mut Lowering<'_>, next: Value) -> Local {
        lowering.held.get(&next).copied().unwrap_or_else(|| self.copy_of(lowering, next))
    }

    fn replace(self, lowering: &mut Lowering<'_>, state: Local, value: Value, next: Local) {
        if !lowering.is_scratch(state) {
            return lowering.builder.push(Statement::Call(Routine::Copy { to: state, from: next }), 0);
        }
        self.visit(lowering, value, |lowering, at| {
            let position = lowering.in_problem(at);
            let at = lowering.place_in(state, value, position);
            let element = lowering.builder.load_afresh(next, at);
            lowering.store(state, at, element);
        });
    }

    fn keep(self, lowering: &mut Lowering<'_>, history: History, repeat: Repeat<'_>) {
        let kept = self.graph.shape(history.kept);
        let is_small = self.extents.is_small(kept);
        let flushed =
            history.output.filter(|_| is_small && self.has_parts(lowering, history.value, Axis::Cols));
        if let Some(output) = flushed {
            let count = lowering.number(repeat.id.count, DType::Index).re;
            let count = lowering.compute(Primitive::Convert(ScalarType::Coordinate), &[count]);
            let (part, local) = (
                Part { number: lowering.step_as_coordinate(repeat), count },
                self.next_of(lowering, history.kept),
            );
            let flush =
                Statement::FlushPart { local, output, part, is_backward: repeat.course == Course::Backward };
            lowering.builder.push(flush, kept.size() + INSTRUCTIONS_FOR_WINDOW);
        }
        if flushed.is_none() || history.scratch.is_some() {
            let writers = if is_small { Origin::IsLeader } else { Origin::IsInBatch };
            self.visit(lowering, history.kept, |lowering, at| {
                lowering.keep((history, repeat), at, flushed.is_none().then_some(writers));
            });
        }
    }

    /// Starts the takes that are read a step ahead, and returns each with the matrix that it arrives in.
    fn read_for_first_step(
        self,
        lowering: &mut Lowering<'_>,
        repeat: Repeat<'_>,
    ) -> Vec<(Instruction, Local)> {
        let graph = self.graph;
        let mut takes = if self.layout.reads_ahead { predictable_takes(graph, repeat) } else { Vec::new() };
        takes.retain(|&take| {
            let source = lowering.held.get(&graph.operands(take)[0]);
            self.extents.is_small(graph.result_type(take).shape)
                && source.is_none_or(|&own| lowering.is_scratch(own))
        });
        let first_turn = lowering.builder.literal(ScalarType::U32, 0.0);
        lowering.go_to_turn(repeat, first_turn);
        let start = |take: Instruction| {
            let arriving = lowering.declare_like(graph.result(take), Space::Registers, false);
            self.read(lowering, take, arriving);
            (take, arriving)
        };
        takes.into_iter().map(start).collect()
    }

    /// Holds what has arrived for this step, and starts the reads for the next.
    fn read_ahead(self, lowering: &mut Lowering<'_>, takes: &[(Instruction, Local)]) {
        let replace = |&(take, arriving): &(Instruction, Local)| {
            let arrived = lowering.declare_like(self.graph.result(take), Space::Registers, false);
            lowering.builder.push(Statement::Call(Routine::Copy { to: arrived, from: arriving }), 0);
            self.read(lowering, take, arriving);
            (self.graph.result(take), arrived)
        };
        // One take's indices may come from another, so none is held until all have been started.
        let arrived: Vec<_> = takes.iter().map(replace).collect();
        arrived.into_iter().for_each(|(value, local)| lowering.hold(value, local));
    }

    fn read(self, lowering: &mut Lowering<'_>, take: Instruction, result: Local) {
        if let Operation::Take(axis) = *self.graph.operation(take) {
            self.take(lowering, (take, axis), result);
        }
    }

    /// Fills `result`. Where a loop walks through a long input, each slice is a part of that.
    pub(super) fn take(self, lowering: &mut Lowering<'_>, (take, axis): (Instruction, Axis), result: Local) {
        let (graph, value) = (self.graph, self.graph.result(take));
        let (own, source, indices) = (graph.type_of(value), graph.operands(take)[0], graph.operands(take)[1]);
        let is_walked = graph.scope(take).is_some()
            && graph.shape(indices).batch == 1
            && !lowering.held.contains_key(&source)
            && self.has_parts(lowering, source, axis);
        let Some(input) = lowering.region.input_index(source).filter(|_| is_walked) else {
            return self.fill(lowering, result, value, own.shape, [0, 0]);
        };
        let (rows, count) = (axis.resized(own.shape, 1).rows, lowering.extent(source, axis));
        lowering.unrolled(axis.extent(own.shape), |lowering, slice| {
            let position = lowering.in_problem([lowering.zero; 2]).moved_to(axis, slice);
            let index = lowering.taken_index(take, axis, position);
            let number = lowering.compute(Primitive::Convert(ScalarType::Coordinate), &[index]);
            let matrix = LocalMatrix { dtype: own.dtype, rows, cols: 1, space: Space::Registers };
            let local = lowering.builder.declare(matrix, false);
            let fetch = Statement::FetchPart { local, input, part: Part { number, count } };
            lowering.builder.push(fetch, rows + INSTRUCTIONS_FOR_WINDOW / 4);
            lowering.unrolled(rows, |lowering, row| {
                let element = lowering.builder.load_afresh(local, [row, lowering.zero]);
                lowering.store(
                    result,
                    position.with(row, lowering.zero).moved_to(axis, slice).indices(),
                    element,
                );
            });
        });
    }
}
