//! Lowers look-ups, scatters and cumulative sums.

use super::lowering::{Count, Lowering};
use super::position::Position;
use crate::functions::{Function, cast, select};
use crate::ir::{Instruction, Value};
use crate::kernel::{
    Element, Local, LocalMatrix, LoopKind, Primitive, Register, ScalarType, Space, Statement,
};
use crate::ops::Operation;
use crate::types::{Axis, Combination, DType};

/// A loop over a run of terms is unrolled up to this length, since they may be in registers.
const MOST_UNROLLED_TERMS: usize = 16;

impl Lowering<'_> {
    /// The extent of `value` along an axis.
    pub(super) fn extent(&mut self, value: Value, axis: Axis) -> Register {
        let extent = axis.extent(self.graph.shape(value));
        match axis {
            // A kernel serves every batch.
            Axis::Batch => self.argument((value, Count::Batch), ScalarType::Offset, extent as u64),
            Axis::Cols => self.count_along(extent, (value, Count::Cols), extent),
            Axis::Rows | Axis::All => self.rows(value),
        }
    }

    fn moved_to_index(&mut self, position: Position, axis: Axis, index: Register) -> Position {
        let address_type = if axis == Axis::Batch { ScalarType::Offset } else { ScalarType::Coordinate };
        position.moved_to(axis, self.compute(Primitive::Convert(address_type), &[index]))
    }

    /// The element of a look-up's first operand at `index` along the axis, and otherwise at `position`.
    fn entry_at(&mut self, look_up: Instruction, axis: Axis, index: Register, position: Position) -> Element {
        let (source, position) =
            (self.graph.operands(look_up)[0], self.moved_to_index(position, axis, index));
        match self.graph.table(look_up).and_then(|table| self.region.input_index(table)) {
            // Whatever the schedule holds of a table is the problem's own matrix.
            Some(input) => {
                self.can_overwrite[input] = false;
                self.input_element(input, position.within(self.graph.shape(source), self.zero))
            }
            None => self.element(source, position),
        }
    }

    /// The index of the slice that a take has at `position`. It is in range whatever was asked for.
    pub(super) fn taken_index(&mut self, take: Instruction, axis: Axis, position: Position) -> Register {
        let operands = self.graph.operands(take);
        let slice = if axis == Axis::Cols { position.col } else { position.row };
        let index = self.element(operands[1], position.with(slice, self.zero)).re;
        let extent = self.extent(operands[0], axis);
        let (extent, one) = (self.index_of(extent), self.builder.literal(ScalarType::U32, 1.0));
        let last = self.compute(Primitive::Subtract, &[extent, one]);
        self.compute(Primitive::Min, &[index, last])
    }

    pub(super) fn taken_element(&mut self, take: Instruction, axis: Axis, position: Position) -> Element {
        let index = self.taken_index(take, axis, position);
        self.entry_at(take, axis, index, position)
    }

    /// Announces the read that gives this element of a take from an input.
    pub(super) fn prefetch(&mut self, take: Instruction, position: Position) {
        let source = self.graph.operands(take)[0];
        if let (Operation::Take(axis), Some(input)) =
            (*self.graph.operation(take), self.region.input_index(source))
        {
            let index = self.taken_index(take, axis, position);
            let position = self.moved_to_index(position, axis, index);
            let offset = self.offset(source, position);
            self.builder.push(Statement::Prefetch { input, offset }, 3);
        }
    }

    /// A binary search in which each round halves the entries that are still in question.
    pub(super) fn searched_element(
        &mut self,
        search: Instruction,
        axis: Axis,
        position: Position,
    ) -> Element {
        let (value, operands) = (self.graph.result(search), self.graph.operands(search));
        let (point, extent) = (self.element(operands[1], position).re, self.extent(operands[0], axis));
        let rounds = axis.extent(self.graph.shape(operands[0])).ilog2() as usize + 1;
        let rounds = self.argument((value, Count::Terms), ScalarType::Coordinate, rounds as u64);
        let below = self.declare_single(DType::Index);
        self.for_each(rounds, LoopKind::Sequential { unroll: 1 }, |lowering, round| {
            let one = lowering.builder.coordinate(1);
            let in_question = lowering.compute(Primitive::ShiftRight, &[extent, round]);
            let upper_half = lowering.compute(Primitive::ShiftRight, &[in_question, one]);
            let lower_half = lowering.compute(Primitive::Subtract, &[in_question, upper_half]);
            let last_of_lower = lowering.compute(Primitive::Subtract, &[lower_half, one]);
            let so_far = lowering.latest(below).re;
            let [past_lower, probe] = [lower_half, last_of_lower].map(|distance| {
                let distance = lowering.index_of(distance);
                lowering.compute(Primitive::Add, &[so_far, distance])
            });
            let entry = lowering.entry_at(search, axis, probe, position).re;
            let is_below = lowering.compute(Primitive::Less, &[entry, point]);
            let next = lowering.compute(Primitive::Select, &[is_below, past_lower, so_far]);
            lowering.store(below, [lowering.zero; 2], next.into());
        });
        self.latest(below)
    }

    /// Goes through all terms in order, and combines those that have this element's index.
    pub(super) fn scattered_element(
        &mut self,
        (scatter, combination, axis): (Instruction, Combination, Axis),
        position: Position,
    ) -> Element {
        let (operands, dtype) = (self.graph.operands(scatter), self.graph.result_type(scatter).dtype);
        let own_index = self.index_of(if axis == Axis::Cols { position.col } else { position.row }.index);
        let total = self.declare_single(widened(dtype));
        self.for_each_term(operands[0], axis, |lowering, number| {
            let index = lowering.element(operands[1], position.with(number, lowering.zero)).re;
            let is_own = lowering.compute(Primitive::Equal, &[index, own_index]);
            let term = lowering.element(operands[0], position.moved_to(axis, number));
            let (so_far, term) = (lowering.latest(total), cast(&mut lowering.builder, term, widened(dtype)));
            let function = if combination == Combination::Sum { Function::Add } else { Function::Max };
            let combined = function.lower(&mut lowering.builder, &[so_far, term]);
            let next = select(&mut lowering.builder, is_own, combined, so_far);
            lowering.store(total, [lowering.zero; 2], next);
        });
        let total = self.latest(total);
        cast(&mut self.builder, total, dtype)
    }

    /// Stores one row or column of a cumulative sum in `result`.
    pub(super) fn sum_line(&mut self, (sum, axis): (Instruction, Axis), result: Local, line: Register) {
        let (terms, dtype) = (self.graph.operands(sum)[0], self.graph.result_type(sum).dtype);
        let total = self.declare_single(widened(dtype));
        self.for_each_term(terms, axis, |lowering, number| {
            let position = lowering.in_problem([line; 2]).moved_to(axis, number);
            let term = lowering.element(terms, position);
            let (so_far, term) = (lowering.latest(total), cast(&mut lowering.builder, term, widened(dtype)));
            let next = Function::Add.lower(&mut lowering.builder, &[so_far, term]);
            let rounded = cast(&mut lowering.builder, next, dtype);
            lowering.store(result, position.indices(), rounded);
            lowering.store(total, [lowering.zero; 2], next);
        });
    }

    fn for_each_term(&mut self, terms: Value, axis: Axis, body: impl FnOnce(&mut Self, Register)) {
        match axis.extent(self.graph.shape(terms)) {
            short @ ..=MOST_UNROLLED_TERMS => self.unrolled(short, body),
            _ => {
                let count = self.extent(terms, axis);
                self.for_each(count, LoopKind::Sequential { unroll: 4 }, body);
            }
        }
    }

    pub(super) fn index_of(&mut self, address: Register) -> Register {
        self.compute(Primitive::Convert(ScalarType::U32), &[address])
    }

    /// A variable that starts at zero.
    fn declare_single(&mut self, dtype: DType) -> Local {
        self.builder.declare(LocalMatrix { dtype, rows: 1, cols: 1, space: Space::Registers }, true)
    }

    /// The value that a variable has now.
    fn latest(&mut self, variable: Local) -> Element {
        self.builder.load_afresh(variable, [self.zero; 2])
    }
}

/// The type in which terms are added.
fn widened(dtype: DType) -> DType {
    match dtype {
        DType::F32 => DType::F64,
        DType::C32 => DType::C64,
        other => other,
    }
}
